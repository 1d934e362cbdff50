//! Softplus, logaddexp and their kin are smooth, but frontends write them with two kinks that cancel:
//!
//! ```text
//! max(a, b) + log1p(exp(-|a - b|))
//! ```
//!
//! At `a = b` the conventions for `max` and for `abs` do not cancel. Here both become a select on `a - b >= 0`. Each
//! side of that is the whole smooth function, so derivatives of every order are right, and the value is unchanged.

use std::collections::VecDeque;

use hloc_dialects::ir::{Op, Use, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, UnaryOp};
use rustc_hash::FxHashSet;

/// How many ops may stand between the parts of the pattern.
const REACH: usize = 4;

/// How many ops are followed from an `abs` in search of the select that it serves.
const MOST_FOLLOWED: usize = 1024;

/// In `select(x > 0, f(|x|), g(|x|))`, as in a stable sigmoid, `g` is taken at zero, so there `|x|` must be `-x`.
/// This runs before equal ops are merged, so that another `|x|` keeps its own slope.
pub fn align_magnitudes(root: Op) {
    for abs in root.walk().into_iter().filter(|op| op.name() == op::ABS && op.operand(0).element().is_float()) {
        let x = abs.operand(0);
        let puts_zero_below = |op: &Op| {
            matches!(op.kind(), Kind::Compare { direction: Direction::Gt | Direction::Le, .. })
                && op.operand(0) == x
                && op.operand(1).is_zero()
        };
        let tests = x.uses().into_iter().map(|at| at.op).filter(puts_zero_below);
        let selects: Vec<Op> = tests.flat_map(users).filter(|op| op.name() == op::SELECT).collect();
        if selects.is_empty() {
            continue;
        }
        let (mut reached, mut pending) = (FxHashSet::default(), VecDeque::from([abs.result(0)]));
        while let Some(value) = pending.pop_front().filter(|_| reached.len() < MOST_FOLLOWED) {
            if reached.insert(value) {
                pending.extend(value.uses().into_iter().flat_map(|at| at.op.results()));
            }
        }
        if selects.iter().any(|select| select.operands()[1..].iter().all(|branch| reached.contains(branch))) {
            let b = Builder::before(abs);
            abs.replace_with(&[b.select(b.gt(x, b.zeros(x)), x, b.sub(b.zeros(x), x))]);
        }
    }
}

/// Leaky ReLU is `max(x, 0) + a min(x, 0)`, and ELU and CELU have an exponential inside or around the `min`. Neither
/// part has a slope at zero, so the second is given one, as PyTorch does.
fn align_rectifiers(root: Op) {
    for min in root.walk().into_iter().filter(|op| op.name() == op::MINIMUM) {
        let Some(part) = other_than_zero(min).filter(|x| x.element().is_float()) else { continue };
        let (mut term, mut is_joined) = (min.result(0), false);
        for _ in 0..=REACH {
            let Some(user) = term.sole_user().filter(|user| user.kind().is_elementwise()) else { break };
            let sibling = user.operands().into_iter().find(|&other| other != term);
            is_joined |= matches!(user.kind(), Kind::Binary(BinaryOp::Add | BinaryOp::Sub))
                && sibling
                    .is_some_and(|sibling| rectified(sibling, REACH).is_some_and(|x| follows(part, x, REACH + 1)));
            term = user.result(0);
        }
        if is_joined {
            let b = Builder::before(min);
            min.replace_with(&[b.select(b.gt(part, b.zeros(part)), b.zeros(part), part)]);
        }
    }
}

fn other_than_zero(op: Op) -> Option<Value> {
    (0..2).find(|&side| op.operand(side).is_zero()).map(|side| op.operand(1 - side))
}

/// The `x` of a multiple of `max(x, 0)`.
fn rectified(term: Value, reach: usize) -> Option<Value> {
    let op = term.defining_op().filter(|_| reach > 0)?;
    match op.kind() {
        Kind::Binary(BinaryOp::Max) => other_than_zero(op),
        Kind::Binary(BinaryOp::Mul) => op.operands().into_iter().find_map(|factor| rectified(factor, reach - 1)),
        _ => None,
    }
}

/// Whether `value` is `x`, or comes from it through exponentials and constants.
fn follows(value: Value, x: Value, reach: usize) -> bool {
    let is_step = |op: &Op| match op.kind() {
        Kind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div) => has_constant(*op),
        kind => matches!(kind, Kind::Unary(UnaryOp::Exp | UnaryOp::Expm1)),
    };
    let step = value.defining_op().filter(|op| reach > 0 && is_step(op));
    value == x || step.is_some_and(|op| op.operands().into_iter().any(|operand| follows(operand, x, reach - 1)))
}

pub fn align_kinks(root: Op) {
    align_rectifiers(root);
    for abs in root.walk().into_iter().filter(|op| op.name() == op::ABS && op.operand(0).element().is_float()) {
        for first in abs.result(0).uses() {
            let difference = abs.operand(0);
            let logs = soft_logs(first.op, false, REACH + 1);
            let kinks: Vec<_> = logs.into_iter().filter_map(|log| kink_beside(log, difference, REACH)).collect();
            if kinks.is_empty() {
                continue;
            }
            let by_sign = |at: Use, ahead: Value, behind: Value| {
                let b = Builder::before(at.op);
                at.op.set_operand(at.index, b.select(b.ge(difference, b.zeros(difference)), ahead, behind));
            };
            by_sign(first, difference, Builder::before(first.op).neg(difference));
            kinks.into_iter().for_each(|(at, [ahead, behind])| by_sign(at, ahead, behind));
        }
    }
}

fn has_constant(op: Op) -> bool {
    op.operands().iter().any(|operand| operand.splat().is_some())
}

fn users(op: Op) -> impl Iterator<Item = Op> {
    op.result(0).uses().into_iter().map(|at| at.op)
}

/// The logarithms that `op` leads to through an exponential, and otherwise only through constant scales and offsets.
fn soft_logs(op: Op, is_exponential: bool, reach: usize) -> Vec<Value> {
    let onward = |is_exponential| users(op).flat_map(|user| soft_logs(user, is_exponential, reach - 1)).collect();
    match op.kind() {
        Kind::Unary(UnaryOp::Log | UnaryOp::Log1p | UnaryOp::Log2) if is_exponential => vec![op.result(0)],
        _ if reach == 0 => Vec::new(),
        Kind::Unary(UnaryOp::Exp | UnaryOp::Exp2) if !is_exponential => onward(true),
        Kind::Unary(UnaryOp::Neg) => onward(is_exponential),
        Kind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div) if has_constant(op) => {
            onward(is_exponential)
        }
        _ => Vec::new(),
    }
}

/// The use of the nearest matching `max` or `min` in the sum that `term` is part of, and its value on each side.
fn kink_beside(term: Value, difference: Value, reach: usize) -> Option<(Use, [Value; 2])> {
    term.uses().into_iter().filter(|_| reach > 0).find_map(|at| match at.op.kind() {
        Kind::Binary(BinaryOp::Add | BinaryOp::Sub) => {
            let sibling = Use { op: at.op, index: 1 - at.index };
            kink_within(sibling, difference, REACH).or_else(|| kink_beside(at.op.result(0), difference, reach - 1))
        }
        Kind::Unary(UnaryOp::Neg) => kink_beside(at.op.result(0), difference, reach - 1),
        Kind::Binary(BinaryOp::Mul | BinaryOp::Div) if has_constant(at.op) => {
            kink_beside(at.op.result(0), difference, reach - 1)
        }
        _ => None,
    })
}

fn kink_within(at: Use, difference: Value, reach: usize) -> Option<(Use, [Value; 2])> {
    let op = at.op.operand(at.index).defining_op().filter(|op| op.parent_block() == at.op.parent_block())?;
    match op.kind() {
        Kind::Binary(extreme @ (BinaryOp::Max | BinaryOp::Min)) => {
            let (x, y) = (op.operand(0), op.operand(1));
            let [larger, smaller] = [[x, y], [y, x]].into_iter().find(|&[x, y]| is_difference(difference, x, y))?;
            // The select goes in front of this use, where the difference must already be known.
            let source = difference.defining_op().filter(|source| source.parent_block() == at.op.parent_block());
            if let Some(late) = source.filter(|&source| at.op.is_before(source)) {
                late.move_before(at.op);
            }
            Some((at, if extreme == BinaryOp::Max { [larger, smaller] } else { [smaller, larger] }))
        }
        Kind::Binary(BinaryOp::Add | BinaryOp::Sub) | Kind::Unary(UnaryOp::Neg)
            if reach > 0 && op.result(0).uses().len() == 1 =>
        {
            (0..op.operand_count()).find_map(|index| kink_within(Use { op, index }, difference, reach - 1))
        }
        _ => None,
    }
}

/// Whether `difference` is `x - y`.
fn is_difference(difference: Value, x: Value, y: Value) -> bool {
    let negates = |a: Value, b: Value| a.made_by(op::NEGATE).is_some_and(|op| op.operand(0) == b);
    difference.made_by(op::SUBTRACT).is_some_and(|op| op.operands() == [x, y])
        || y.is_zero() && difference == x
        || x.is_zero() && (negates(difference, y) || negates(y, difference))
}
