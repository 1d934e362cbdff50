//! Counts the floating-point operations of one call: two for each multiply-add of a dot or a convolution, one for
//! each element of an elementwise op, and the textbook figure for an FFT or a factorisation.

use std::collections::HashMap;

use hloc_common::loops::CountedLoop;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::stages::{Operator, Stage, Stages};
use hloc_dialects::ops::{FftKind, Kind};

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub flops: f64,
    /// Whether some loop's trip count depends on the inputs, and was taken as one.
    pub is_lower_bound: bool,
}

impl Work {
    fn times(self, count: f64) -> Self {
        Self { flops: self.flops * count, ..self }
    }

    fn plus(self, other: Self) -> Self {
        Self { flops: self.flops + other.flops, is_lower_bound: self.is_lower_bound || other.is_lower_bound }
    }
}

/// The work of `@main` in a module of static shapes.
pub fn count(module: Op) -> Work {
    let functions = module.functions().into_iter().map(|function| (function.symbol_name(), function)).collect();
    Counter { functions, counted: HashMap::new() }.function("main")
}

struct Counter {
    functions: HashMap<&'static str, Op>,
    counted: HashMap<&'static str, Work>,
}

fn elements(value: Value) -> f64 {
    value.dims().iter().map(|&size| size as f64).product()
}

impl Counter {
    fn function(&mut self, name: &'static str) -> Work {
        if let Some(&work) = self.counted.get(name) {
            return work;
        }
        let work = self.functions.get(name).copied().map_or_else(Work::default, |function| self.regions(function));
        self.counted.insert(name, work);
        work
    }

    fn block(&mut self, block: Block) -> Work {
        block.ops().into_iter().fold(Work::default(), |sum, op| sum.plus(self.op(op)))
    }

    fn regions(&mut self, op: Op) -> Work {
        op.blocks().into_iter().fold(Work::default(), |sum, block| sum.plus(self.block(block)))
    }

    fn op(&mut self, op: Op) -> Work {
        match op.kind() {
            Kind::Call { callee } | Kind::Composite { decomposition: callee, .. } => self.function(callee),
            Kind::While => match (self.regions(op), CountedLoop::of(op)) {
                (work, Some(counted)) => work.times(counted.trips as f64),
                (work, None) => Work { is_lower_bound: true, ..work },
            },
            Kind::If | Kind::Case => {
                let branches = op.blocks().into_iter().map(|block| self.block(block));
                branches.max_by(|a, b| a.flops.total_cmp(&b.flops)).unwrap_or_default()
            }
            Kind::Reduce { .. } => self.regions(op).times(elements(op.operand(0))),
            Kind::Scatter(_) => self.regions(op).times(elements(op.operand(op.operand_count() - 1))),
            Kind::ReduceWindow(window) => self
                .regions(op)
                .times(elements(op.result(0)) * window.sizes.iter().map(|&size| size as f64).product::<f64>()),
            Kind::SelectAndScatter(_) => self.regions(op).times(elements(op.operand(1))),
            kind => Work { flops: arithmetic(op, &kind), is_lower_bound: false },
        }
    }
}

fn of_stage(stage: &Stage) -> f64 {
    let each = stage.steps.iter().map(|step| match &stage.operators[step.operator] {
        Operator { kind: Kind::Fma, .. } => 2,
        Operator { kind: Kind::Unary(_) | Kind::Binary(_), from, .. } => usize::from(from.is_float()),
        _ => 0,
    });
    (each.sum::<usize>() * stage.instances) as f64
}

fn arithmetic(op: Op, kind: &Kind) -> f64 {
    if let Some(Stages { stages, .. }) = (op.name() == op::STAGES).then(|| Stages::of(op)).flatten() {
        return stages.iter().map(of_stage).sum();
    }
    let Some(first) = op.operands().first().and_then(|operand| operand.ty().shape()) else { return 0.0 };
    if !first.element.is_float() && !first.element.is_complex() || first.count() == 0 {
        return 0.0;
    }
    let size = |axis: &usize| first.dims[*axis] as f64;
    let (count, side) = (elements(op.operand(0)), first.dims.last().map_or(1.0, |&size| size as f64));
    let rows = first.dims.iter().rev().nth(1).map_or(1.0, |&size| size as f64);
    let (short, long) = (side.min(rows), side.max(rows));
    let real = match kind {
        Kind::Unary(_) | Kind::Binary(_) => return count * if first.element.is_complex() { 2.0 } else { 1.0 },
        Kind::Fma => 2.0 * count,
        Kind::Dot(dims) => 2.0 * elements(op.result(0)) * dims.lhs_contracting.iter().map(size).product::<f64>(),
        Kind::Convolution(convolution) => {
            let outputs = op.operand(1).dims()[convolution.dims.kernel_output_feature].max(1) as f64;
            2.0 * elements(op.result(0)) * elements(op.operand(1)) / outputs
        }
        Kind::Fft { kind, lengths } => {
            let points = lengths.iter().map(|&length| length.max(1) as f64).product::<f64>();
            let butterflies = if matches!(kind, FftKind::Rfft | FftKind::Irfft) { 2.5 } else { 5.0 };
            return butterflies * count.max(elements(op.result(0))) * points.log2();
        }
        Kind::Cholesky { .. } => count * side / 3.0,
        Kind::TriangularSolve(_) => elements(op.operand(1)) * side,
        Kind::Other(op::LU) => count * short * (1.0 - short / long / 3.0),
        Kind::Other(op::QR | op::HOUSEHOLDER_PRODUCT) => 2.0 * count * short * (1.0 - short / long / 3.0),
        Kind::Other(op::EIGH) => 9.0 * count * side,
        Kind::Other(op::SVD) => count * short * (14.0 + 8.0 * short / long),
        Kind::Other(op::TRIDIAGONAL_SOLVE) => 8.0 * elements(op.result(0)),
        Kind::Other(name) if name.starts_with("chlo.") => return count,
        _ => 0.0,
    };
    if first.element.is_complex() { 4.0 * real } else { real }
}
