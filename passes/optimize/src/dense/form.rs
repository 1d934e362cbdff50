//! `form-contractions`: turns dots and convolutions into `hloc.contract`, reading through their operands' views.
//!
//! ```mlir
//! %t = stablehlo.transpose %w, dims = [1, 0]
//! %y = stablehlo.dot_general %x, %t, contracting_dims = [1] x [0]
//! // becomes
//! %y = "hloc.contract"(%x, %w) {strides = [array<i64: 16, 0, 1>, array<i64: 0, 16, 1>, ...], ...}
//! ```
//!
//! A view stays where reading through it would cost more than copying it. Products that are tiny, that sum nothing or
//! that keep no axis of one factor alone are left to loop fusion, which can merge them with their neighbours.

use crate::sizes::{self, filled, strided};
use hloc_common::dead::erase_if_dead;
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::ops::{Builder, DotDims, Kind};

use super::plan::{Planner, Problem};
use super::view::{self, row_major};
use super::{convolution, is_reused};
use crate::regions::ops_outside_kernels;

/// Up to here, a product is better unrolled inside the kernel of its neighbours.
const MOST_TINY_MULTIPLY_ADDS: f64 = 512.0;
/// And up to here for each product of a batch, with vectors along the batch.
const MOST_BATCHED_MULTIPLY_ADDS: f64 = 30.0;

pub fn run(module: Op) -> Result<()> {
    let target = MachineModel::of(module);
    if !target.optimize {
        return Ok(());
    }
    let is_convolution = |op: &Op| matches!(op.kind(), Kind::Convolution(_)) && has_dense_types(*op);
    ops_outside_kernels(module).into_iter().filter(is_convolution).for_each(convolution::remove_input_dilation);

    let mut planner = Planner::new(target);
    for op in ops_outside_kernels(module) {
        let mut contraction = match op.kind() {
            Kind::Dot(dims) if has_dense_types(op) => from_dot(op, &dims),
            Kind::Convolution(conv) if has_dense_types(op) => convolution::contraction(op, &conv),
            _ => continue,
        };
        if is_worth_tiling(op, &contraction) {
            limit_depth(op, &mut contraction);
            form(op, contraction, &mut planner);
        }
    }
    Ok(())
}

pub fn has_dense_types(op: Op) -> bool {
    let element = op.result(0).element();
    let suits = |value: Value| value.element() == element && value.shape().count() > 0;
    matches!(element, Element::F32 | Element::F64 | Element::I32 | Element::I64)
        && op.operands().into_iter().chain(op.results()).all(suits)
}

fn is_worth_tiling(op: Op, contraction: &Contraction) -> bool {
    let is_free = |axis: &Axis| axis.size > 1 && (axis.strides[LHS] == 0 || axis.strides[RHS] == 0);
    let has_shape = match op.kind() {
        Kind::Dot(dims) => {
            let batch: i64 = op.result(0).dims()[..dims.lhs_batch.len()].iter().product();
            let is_each_tiny = contraction.multiply_adds() <= MOST_BATCHED_MULTIPLY_ADDS * batch as f64;
            count(&contraction.depth) > 1 && contraction.axes.iter().any(is_free) && !is_each_tiny
        }
        _ => count(&contraction.axes) > 1,
    };
    has_shape && contraction.multiply_adds() > MOST_TINY_MULTIPLY_ADDS
}

/// Where masks have put zeros beyond a size, the sum stops there.
fn limit_depth(op: Op, contraction: &mut Contraction) {
    let zeros = |side: usize, axis: usize| filled::beyond(op.operand(side), axis, 0.0);
    let limits: Vec<_> = match op.kind() {
        _ if !sizes::has_sizes(op.root()) => return,
        Kind::Dot(dims) => {
            let both = |(&left, &right)| zeros(LHS, left).filter(|limit| zeros(RHS, right).as_ref() == Some(limit));
            dims.lhs_contracting.iter().zip(&dims.rhs_contracting).map(both).collect()
        }
        Kind::Convolution(conv) if !conv.reversal.contains(&true) => [conv.dims.kernel_input_feature]
            .iter()
            .chain(&conv.dims.kernel_spatial)
            .map(|&axis| zeros(RHS, axis))
            .collect(),
        _ => return,
    };
    contraction.depth.iter_mut().zip(limits).for_each(|(axis, limit)| axis.limit = sizes::available(op, limit));
}

fn from_dot(op: Op, dims: &DotDims) -> Contraction {
    let (lhs, rhs, result) = (op.operand(0).dims(), op.operand(1).dims(), op.result(0).dims());
    let (left, right) = (row_major(&lhs), row_major(&rhs));
    let batch = dims.lhs_batch.iter().zip(&dims.rhs_batch).map(|(&l, &r)| (left[l], right[r]));
    let rows = dims.lhs_free(lhs.len()).into_iter().map(|l| (left[l], 0));
    let columns = dims.rhs_free(rhs.len()).into_iter().map(|r| (0, right[r]));
    let kept = batch.chain(rows).chain(columns).zip(result.iter().zip(row_major(&result)));
    let summed = dims.lhs_contracting.iter().zip(&dims.rhs_contracting);
    Contraction {
        axes: kept.map(|((l, r), (&size, stride))| Axis::new(size, vec![l, r, stride])).collect(),
        depth: summed.map(|(&l, &r)| Axis::new(lhs[l], vec![left[l], right[r], 0])).collect(),
        offsets: vec![0; 3],
    }
}

fn form(op: Op, contraction: Contraction, planner: &mut Planner) {
    let b = Builder::before(op);
    let element = op.result(0).element();
    let mut factors = [op.operand(0), op.operand(1)];
    if let Kind::Convolution(conv) = op.kind() {
        factors[LHS] = convolution::padded_input(&b, factors[LHS], &conv);
    }
    let given = factors;

    let mut cycles = |contraction: &Contraction, factors: [Value; 2]| {
        let reused = factors.map(|factor| is_reused(factor, op));
        planner.plan(Problem { contraction: contraction.clone(), element, reused }).map_or(f64::MAX, |plan| plan.cycles)
    };
    let mut best = contraction;
    for side in [RHS, LHS] {
        let (mut reached, mut contraction) = (factors, best.clone());
        let copying = given[side].shape().count() as f64 / 2.0;
        let mut limit = None;
        while let Some((source, next)) = step_back(reached[side], &contraction, side, element) {
            let limit = *limit.get_or_insert_with(|| cycles(&best, factors) + copying);
            (reached[side], contraction) = (source, next);
            if cycles(&contraction, reached) <= limit {
                (factors, best) = (reached, contraction.clone());
            }
        }
    }

    let identity = b.region(&[hloc_dialects::ir::Shape::scalar(element).ty()], |_, sum| sum.to_vec());
    let formed = b.op(CONTRACT, &factors, &op.result_types(), &best.attrs(), &[identity]);
    op.replace_with(&formed.results());
    given.into_iter().for_each(erase_if_dead);
}

/// The value that `factor` is a view or an exact widening of, and the contraction that reads that instead.
fn step_back(factor: Value, contraction: &Contraction, side: usize, element: Element) -> Option<(Value, Contraction)> {
    let op = factor.defining_op()?;
    let source = *op.operands().first()?;
    match op.kind() {
        Kind::Convert => {
            let narrow = matches!(source.element(), Element::F16 | Element::BF16 | Element::I8 | Element::U8)
                && (element.is_float() || source.element().is_integer());
            (narrow && factor.element() == element).then(|| (source, contraction.clone()))
        }
        Kind::Select => {
            let (axis, live) = filled::live_part(source)?;
            strided::read(contraction, side, &factor.dims())[axis]
                .as_ref()?
                .is_within(&live)
                .then(|| (op.operand(1), contraction.clone()))
        }
        Kind::Broadcast { .. } if source.shape().count() != factor.shape().count() => None,
        // A narrow factor may have to be widened as a whole.
        Kind::Slice(_) if factor.element() != element && source.shape().count() > 4 * factor.shape().count() => None,
        _ => Some((source, view::of_source(op)?.redirect(contraction, side)?)),
    }
}
