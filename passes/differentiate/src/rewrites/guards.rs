//! Keeps a NaN in the branch that a `select` did not take out of the cotangents.
//!
//! That branch gets a zero cotangent, but zero times an infinite slope is NaN. Frontends write special functions as
//! selects between formulas that each blow up somewhere, and erase the rules that kept their derivatives finite.
//! So the cotangent is masked once more where it leaves the ops that only this branch uses:
//!
//! ```text
//! select(c, sqrt(x), y)     becomes     select(c, sqrt(select(c, x, freeze(x))), y)
//! ```
//!
//! That costs one select for each input of a branch, where Enzyme's `strong_zero` costs one for each product. Only
//! an op that several branches share gets that: its adjoint is zero wherever its cotangent is.

use hloc_dialects::ir::{Block, Mapping, Op, Use, Value};
use hloc_dialects::op;
use hloc_dialects::op::ATTACH;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::activity::Activity;
use crate::build::Build;

/// Says whether it changed anything.
pub fn guard_selects(block: Block, activity: &Activity) -> bool {
    let selects = block.ops().into_iter().filter(|&op| op.name() == op::SELECT && activity.has_op(op));
    // All branches are found first, because a guard adds uses.
    let branches: Vec<(Use, Vec<Op>)> = selects
        .flat_map(|op| [1, 2].map(|index| Use { op, index }))
        .map(|branch| (branch, private_ops(branch, activity)))
        .filter(|(_, ops)| ops.iter().any(|&op| may_have_infinite_slope(op)))
        .collect();
    let mut guards = FxHashSet::default();
    // Outer selects come first, so that an inner guard is built among ops that have already moved.
    for (branch, ops) in branches.iter().rev() {
        guard(*branch, ops, activity, &mut guards);
    }
    !branches.is_empty()
}

/// The ops with a slope that may be infinite which reach nothing but branches of selects, and more than one of those.
pub fn shared_by_branches(block: Block, activity: &Activity) -> FxHashSet<Op> {
    // For each op that reaches only branches, the branch if there is just one.
    let mut owners: FxHashMap<Op, Option<Use>> = FxHashMap::default();
    let is_candidate = |&op: &Op| activity.has_op(op) && (op.name() == ATTACH || is_elementwise(op));
    for op in block.ops().into_iter().rev().filter(is_candidate) {
        let passes_on = |at: &Use| at.op.name() == op::RETURN || activity.users(op.result(0)).contains(&at.op);
        let owner = |at: Use| if at.op.name() == op::SELECT { Some(Some(at)) } else { owners.get(&at.op).copied() };
        let found: Option<Vec<Option<Use>>> = op.result(0).uses().into_iter().filter(passes_on).map(owner).collect();
        if let Some([first, others @ ..]) = found.as_deref() {
            owners.insert(op, first.filter(|_| others.iter().all(|other| other == first)));
        }
    }
    owners.into_iter().filter(|&(op, owner)| owner.is_none() && may_have_infinite_slope(op)).map(|(op, _)| op).collect()
}

fn is_elementwise(op: Op) -> bool {
    let same_size = || op.operands().iter().all(|operand| operand.dims() == op.result(0).dims());
    op.result_count() == 1
        && op.result(0).is_inexact()
        && op.name() != op::BITCAST_CONVERT
        && (op.kind().is_elementwise() || op.dialect() == "chlo")
        && op.regions().is_empty()
        && same_size()
}

/// The active elementwise ops whose results reach nothing but `branch`. Users come before what they use.
fn private_ops(branch: Use, activity: &Activity) -> Vec<Op> {
    let (mut ops, mut members) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![branch.op.operand(branch.index)];
    while let Some(value) = pending.pop() {
        let Some(op) = value.defining_op().filter(|op| op.parent_block() == branch.op.parent_block()) else { continue };
        let is_private = || value.uses().into_iter().all(|at| at == branch || members.contains(&at.op));
        if activity.has(value) && is_elementwise(op) && is_private() && members.insert(op) {
            ops.push(op);
            pending.extend(op.operands());
        }
    }
    ops
}

fn may_have_infinite_slope(op: Op) -> bool {
    let constant = |index: usize| op.operand(index).splat_float();
    match op.kind() {
        Kind::Binary(BinaryOp::Mul) => !(0..2).any(|index| constant(index).is_some_and(f64::is_finite)),
        Kind::Binary(BinaryOp::Div) => !constant(1).is_some_and(f64::is_normal),
        Kind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Max | BinaryOp::Min | BinaryOp::Complex) => false,
        Kind::Unary(UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag) => false,
        Kind::Select | Kind::Clamp | Kind::Convert => false,
        _ => true,
    }
}

fn guard(branch: Use, ops: &[Op], activity: &Activity, guards: &mut FxHashSet<Value>) {
    let (b, condition) = (Builder::before(branch.op), branch.op.operand(0));
    let members: FxHashSet<Op> = ops.iter().copied().collect();
    // The condition may be computed after the branch, so the branch moves down to the select.
    let mut guarded = Mapping::default();
    for &op in ops.iter().rev() {
        let is_masked = |index: usize| op.name() == op::SELECT && op.operand(0) == condition && index == branch.index;
        for (index, input) in op.operands().into_iter().enumerate() {
            let is_outside = !input.defining_op().is_some_and(|source| members.contains(&source));
            if is_outside && !is_masked(index) && (activity.has(input) || guards.contains(&input)) {
                let value = *guarded.entry(input).or_insert_with(|| match branch.index {
                    1 => b.select(condition, input, b.freeze(input)),
                    _ => b.select(condition, b.freeze(input), input),
                });
                guards.insert(value);
                op.set_operand(index, value);
            }
        }
        b.insert(op);
    }
}
