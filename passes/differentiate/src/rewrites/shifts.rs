//! Softmax and logsumexp subtract a maximum that their result does not depend on. Frontends stop its gradient, and
//! erase that on export. This proves that such a shift cancels and freezes it again, which saves a sweep through the
//! maximum and the rounding noise that it would add.
//!
//! The proof follows the shift `m` forward. A value is *offset* if it is `v + k m`, and *scaled* if it is `v exp(k m)`,
//! for some `v` that does not depend on `m`. The shift cancels if `k` comes to zero on every path.

use std::collections::BTreeSet;

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Fate, Kind, UnaryOp, long_axes};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::activity::Activity;
use crate::build::Build;

#[derive(Clone, PartialEq)]
struct Dependence {
    is_scaled: bool,
    factor: f64,
    /// For each axis of the shift that is longer than 1, the axis that it has become.
    axes: Vec<usize>,
}

/// Says whether it changed anything.
pub fn freeze_shifts(block: Block, activity: &Activity) -> bool {
    let ops = block.ops();
    let positions: FxHashMap<Op, usize> = ops.iter().enumerate().map(|(position, &op)| (op, position)).collect();
    let mut seen = FxHashSet::default();
    let candidates = ops.iter().filter_map(|&op| subtracted_before(op)).filter(|&shift| seen.insert(shift));
    let is_local = |shift: Value| shift.defining_op().is_some_and(|op| positions.contains_key(&op));
    let shifts: Vec<Value> = candidates
        .filter(|&shift| activity.has(shift) && is_local(shift) && cancels(shift, &ops, &positions, activity))
        .collect();
    for &shift in &shifts {
        let uses = shift.uses();
        let frozen = Builder::after(shift.defining_op().expect("checked above")).freeze(shift);
        uses.into_iter().for_each(|at| at.op.set_operand(at.index, frozen));
    }
    !shifts.is_empty()
}

/// The `m` of `exp(x - broadcast(m))`.
fn subtracted_before(op: Op) -> Option<Value> {
    let exponent = (op.name() == op::EXPONENTIAL).then(|| op.operand(0))?;
    let mut shift = exponent.made_by(op::SUBTRACT)?.operand(1);
    while let Some(spread) = shift.made_by(op::BROADCAST_IN_DIM).or(shift.made_by(op::RESHAPE)) {
        shift = spread.operand(0);
    }
    Some(shift)
}

fn cancels(shift: Value, ops: &[Op], positions: &FxHashMap<Op, usize>, activity: &Activity) -> bool {
    let (mut known, mut pending) = (FxHashMap::default(), BTreeSet::new());
    let mut found = Some((shift, Dependence { is_scaled: false, factor: 1.0, axes: long_axes(&shift.dims()) }));
    loop {
        if let Some((value, dependence)) = found.take().filter(|(_, dependence)| dependence.factor != 0.0) {
            let users: Option<Vec<usize>> =
                activity.users(value).iter().map(|user| positions.get(user).copied()).collect();
            let is_returned = value.uses().iter().any(|at| at.op.name() == op::RETURN);
            let Some(users) = users.filter(|_| !is_returned) else { return false };
            pending.extend(users);
            known.insert(value, dependence);
        }
        let Some(position) = pending.pop_first() else { return true };
        let op = ops[position];
        let Some(dependence) = follow(op, &known) else { return false };
        found = Some((op.result(0), dependence));
    }
}

/// How the result of `op` depends on the shift, if that is still in one of the two ways.
fn follow(op: Op, known: &FxHashMap<Value, Dependence>) -> Option<Dependence> {
    let operands: Vec<Option<&Dependence>> = op.operands().iter().map(|operand| known.get(operand)).collect();
    let side = operands.iter().position(Option::is_some)?;
    let first = operands[side]?.clone();
    if operands.iter().flatten().any(|other| other.is_scaled != first.is_scaled || other.axes != first.axes) {
        return None;
    }
    let factor = |index: usize| operands[index].map_or(0.0, |dependence| dependence.factor);
    let with_factor = |factor: f64| Some(Dependence { factor, ..first.clone() });
    let kind = op.kind();
    let moved = || {
        let to = |&axis: &usize| if let Fate::Same(to) = op.fate(&kind, side, axis) { Some(to) } else { None };
        Some(Dependence { axes: first.axes.iter().map(to).collect::<Option<_>>()?, ..first.clone() })
    };
    match (&kind, first.is_scaled) {
        (Kind::Broadcast { .. } | Kind::Transpose { .. } | Kind::Reshape, _) => moved(),
        (Kind::Convert, _) if op.operand(0).element().is_float() => Some(first),
        (Kind::Select, is_scaled) => {
            // Zero is any multiple of itself, and an infinity any offset.
            let absorbs =
                |x: Value| if is_scaled { x.is_zero() } else { x.splat_float().is_some_and(f64::is_infinite) };
            (factor(1) == factor(2) || absorbs(op.operand(3 - side))).then_some(first)
        }
        (Kind::Unary(UnaryOp::Exp), false) => Some(Dependence { is_scaled: true, ..first }),
        (Kind::Unary(UnaryOp::Log), true) => Some(Dependence { is_scaled: false, ..first }),
        (Kind::Unary(UnaryOp::Neg), false) => with_factor(-first.factor),
        (Kind::Unary(UnaryOp::Neg), true) => Some(first),
        (Kind::Unary(UnaryOp::Abs), true) if op.operand(0).element().is_float() => Some(first),
        (Kind::Binary(BinaryOp::Add), false) | (Kind::Binary(BinaryOp::Mul), true) => {
            with_factor(factor(0) + factor(1))
        }
        (Kind::Binary(BinaryOp::Sub), false) | (Kind::Binary(BinaryOp::Div), true) => {
            with_factor(factor(0) - factor(1))
        }
        (Kind::Binary(BinaryOp::Add | BinaryOp::Sub), true) => (factor(0) == factor(1)).then_some(first),
        (Kind::Reduce { .. }, true) if op.body().as_combiner() == Some(BinaryOp::Add) && op.operand(1).is_zero() => {
            moved()
        }
        (Kind::Dot(_), true) if operands[1 - side].is_none() => moved(),
        _ => None,
    }
}
