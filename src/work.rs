//! Counts the floating-point operations of one call: two for each multiply-add of a dot or a convolution, one for
//! each element of an elementwise op, and the textbook figure for an FFT or a factorisation.

use std::collections::HashMap;

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{BinaryOp, Direction, FftKind, Kind};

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
            Kind::While => match (self.regions(op), trip_count(op)) {
                (work, Some(trips)) => work.times(trips),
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

fn arithmetic(op: Op, kind: &Kind) -> f64 {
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
        Kind::Other("hloc.lu") => count * short * (1.0 - short / long / 3.0),
        Kind::Other("hloc.qr" | "hloc.householder_product") => 2.0 * count * short * (1.0 - short / long / 3.0),
        Kind::Other("hloc.eigh") => 9.0 * count * side,
        Kind::Other("hloc.svd") => count * short * (14.0 + 8.0 * short / long),
        Kind::Other("hloc.tridiagonal_solve") => 8.0 * elements(op.result(0)),
        Kind::Other(name) if name.starts_with("chlo.") => return count,
        _ => 0.0,
    };
    if first.element.is_complex() { 4.0 * real } else { real }
}

/// For a loop that steps a counter from one constant to another.
fn trip_count(op: Op) -> Option<f64> {
    let (condition, body) = (op.region(0).block(), op.region(1).block());
    let carry = |value: Value, block: Block| block.arguments().iter().position(|&argument| argument == value);
    let invariant = |value: Value, block: Block| match carry(value, block) {
        Some(index) if body.returned()[index] == body.argument(index) => op.operand(index).splat_int(),
        _ => value.splat_int(),
    };
    let test = condition.returned()[0].defining_op()?;
    let Kind::Compare { direction, .. } = test.kind() else { return None };
    let (index, limit) = (carry(test.operand(0), condition)?, invariant(test.operand(1), condition)?);
    let next = body.returned()[index].defining_op()?;
    let [left, right] = next.operands()[..] else { return None };
    let step = match next.kind() {
        Kind::Binary(BinaryOp::Add) if right == body.argument(index) => invariant(left, body)? as f64,
        Kind::Binary(BinaryOp::Add) if left == body.argument(index) => invariant(right, body)? as f64,
        Kind::Binary(BinaryOp::Sub) if left == body.argument(index) => -(invariant(right, body)? as f64),
        _ => return None,
    };
    let steps = (limit as f64 - op.operand(index).splat_int()? as f64) / step;
    match direction {
        Direction::Lt | Direction::Le if step <= 0.0 => None,
        Direction::Gt | Direction::Ge if step >= 0.0 => None,
        Direction::Lt | Direction::Gt => Some(steps.ceil().max(0.0)),
        Direction::Le | Direction::Ge => Some((steps.floor() + 1.0).max(0.0)),
        Direction::Eq | Direction::Ne => None,
    }
}
