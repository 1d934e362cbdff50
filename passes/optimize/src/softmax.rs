//! `drop-tiny-weights`: a softmax that only weighs a dot gives 0 for weights far below rounding beside its largest, 1.
//!
//! Such weights and their products would be subnormal, which many cores take a hundred times as long over. A softmax
//! that anything else reads stays exact.

use hloc_common::rewrite::replace_ops;
use hloc_dialects::ir::{Element, Op, Use, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use hloc_dialects::{Result, op};

pub fn drop_tiny_weights(module: Op) -> Result<()> {
    if MachineModel::of(module).optimize {
        replace_ops(module, |b, op| Ok(cut_off(b, op).map(|x| vec![x])))
    } else {
        Ok(())
    }
}

fn cut_off(b: &Builder, exp: Op) -> Option<Value> {
    let shifted = (exp.name() == op::EXPONENTIAL).then(|| exp.operand(0))?.made_by(op::SUBTRACT)?;
    let spread = shifted.operand(1).made_by(op::BROADCAST_IN_DIM)?;
    let largest = spread.operand(0).base().made_by(op::REDUCE)?;
    let (Kind::Reduce { axes }, Kind::Broadcast { axes: kept }) = (largest.kind(), spread.kind()) else { return None };
    let [axis] = axes[..] else { return None };
    let (weights, exponent) = (exp.result(0), exp.operand(0));
    let is_softmax = largest.operand(0) == shifted.operand(0)
        && largest.body().as_combiner() == Some(BinaryOp::Max)
        && largest.operand(1).splat_float() == Some(f64::NEG_INFINITY)
        && kept.is_sorted()
        && !kept.contains(&axis);
    let feeds_dot = |x: Value| x.uses().iter().any(|at| at.op.name() != op::REDUCE);
    (is_softmax && only_summed(weights, axis) && feeds_dot(weights)).then(|| {
        // The bound leaves room to divide by the sum, and to multiply by a small value.
        let is_tiny = b.lt(exponent, b.like(exponent, if weights.element() == Element::F32 { -72.0 } else { -680.0 }));
        let zero = b.zeros(weights);
        b.select(is_tiny, zero, b.exp(b.select(is_tiny, zero, exponent)))
    })
}

/// Whether every use of `weights`, scaled by rows or not, adds them up along `axis`.
fn only_summed(weights: Value, axis: usize) -> bool {
    weights.uses().into_iter().all(|Use { op, index }| match op.kind() {
        Kind::Reduce { axes } => axes.contains(&axis) && op.body().as_combiner() == Some(BinaryOp::Add),
        Kind::Dot(dims) => [dims.lhs_contracting, dims.rhs_contracting][index].contains(&axis),
        Kind::Binary(BinaryOp::Div) => {
            let by_rows = matches!(op.operand(1).kind(), Some(Kind::Broadcast { axes }) if !axes.contains(&axis));
            index == 0 && by_rows && only_summed(op.result(0), axis)
        }
        _ => false,
    })
}
