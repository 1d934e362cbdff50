//! Brings every loop into the one form that the rules take, without changing what it computes.
//!
//! - Carries that never change, and ops that depend on no carry, stand outside the loop. They need no tape.
//! - Carry 0 is an `i64` that counts trips from 0. Other evenly stepping integers are computed from it.
//! - If the number of trips is known, the condition is `counter < constant`. If a limit on it is known, so is [`BOUND`].

use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, types_of};

use super::loop_body;
use super::ranges::Range;
use crate::build::{inputs_of, made_by, pick};
use crate::scope::body_ops;
use crate::tidy::{has_effect, keep_results};

/// The most trips that a loop can make. Only a loop whose carry 0 counts its trips has it.
pub const BOUND: &str = "gradient.bound";

pub fn trip_bound(op: Op) -> Option<i64> {
    op.int_attr(BOUND)
}

pub fn set_trip_bound(op: Op, bound: i64) {
    op.set_attr(BOUND, Attr::int(bound));
}

/// The `limit` of a loop whose condition is `counter < limit`.
fn limit(op: Op) -> Option<Value> {
    let test = op.body().returned()[0].defining_op()?;
    let is_less = matches!(test.kind(), Kind::Compare { direction: Direction::Lt, .. });
    (is_less && test.operand(0) == op.body().argument(0)).then(|| test.operand(1))
}

pub fn exact_trips(op: Op) -> Option<i64> {
    trip_bound(op).filter(|&bound| limit(op).and_then(Value::splat_int) == Some(bound))
}

/// A loop of `trips` trips, at most `bound`, in this form.
pub fn counted_loop(
    b: &Builder,
    (trips, bound): (Value, i64),
    inits: &[Value],
    body: impl FnOnce(&Builder, Value, &[Value]) -> Vec<Value>,
) -> Op {
    let step = |b: &Builder, carries: &[Value]| {
        let next = body(b, carries[0], &carries[1..]);
        [vec![b.add(carries[0], b.index(1))], next].concat()
    };
    let op = b.while_loop(&[&[b.index(0)], inits].concat(), |b, carries| b.lt(carries[0], trips), step);
    set_trip_bound(op, bound);
    op
}

pub fn prepare_loops(root: Op) {
    let loops =
        || root.walk().into_iter().filter(|op| op.name() == "stablehlo.while" && is_reached_by_control(*op, root));
    for op in loops().rev() {
        op.remove_attr(BOUND);
        let op = drop_constant_carries(op);
        op.blocks().into_iter().for_each(|block| hoist_invariants(op, block));
    }
    // Outer loops come first, because the limit of an inner one may be an outer counter.
    loops().for_each(count_trips);
}

fn is_reached_by_control(op: Op, root: Op) -> bool {
    std::iter::successors(op.parent(), |outer| outer.parent()).take_while(|&outer| outer != root).all(super::is_control)
}

fn drop_constant_carries(op: Op) -> Op {
    let (body, inits) = (loop_body(op), op.operands());
    let returned = body.returned();
    let is_constant = |index: usize| returned[index] == body.argument(index) || returned[index] == inits[index];
    let (constant, kept): (Vec<usize>, Vec<usize>) = (0..inits.len()).partition(|&index| is_constant(index));
    if constant.is_empty() {
        return op;
    }
    body.terminator().set_operands(&pick(&returned, &kept));
    for index in constant {
        for value in [op.body().argument(index), body.argument(index), op.result(index)] {
            value.replace_uses_with(inits[index]);
        }
    }
    drop_constant_carries(keep_results(op, &kept))
}

/// A broadcast stays inside, so that its cotangent is summed on each trip and is not carried at full size.
fn hoist_invariants(op: Op, block: Block) {
    for inner in body_ops(block) {
        let grows = inner.name() == "stablehlo.broadcast_in_dim"
            && inner.result(0).shape().count() > inner.operand(0).shape().count();
        let is_invariant = || inputs_of(inner).into_iter().all(|input| !input.is_inside(op));
        let always_ends = || inner.walk().into_iter().all(|nested| nested.name() != "stablehlo.while");
        if !grows && is_invariant() && !has_effect(inner) && always_ends() {
            inner.move_before(op);
        }
    }
}

/// The constant that each trip adds to an integer scalar carry.
fn step_of(op: Op, index: usize) -> Option<i64> {
    let (carry, next) = (loop_body(op).argument(index), loop_body(op).terminator().operand(index));
    let update = next.defining_op().filter(|_| carry.rank() == 0 && carry.element().is_integer())?;
    let constant = |index: usize| i64::try_from(Range::of(update.operand(index)).exact()?).ok();
    match update.kind() {
        Kind::Binary(BinaryOp::Add) => (0..2).find(|&at| update.operand(at) == carry).and_then(|at| constant(1 - at)),
        Kind::Binary(BinaryOp::Sub) if update.operand(0) == carry => constant(1)?.checked_neg(),
        _ => None,
    }
}

/// The fewest and the most trips that one test of a stepping carry allows.
fn trips_allowed(op: Op, test: Value) -> Option<Range> {
    let compare = test.defining_op()?;
    let Kind::Compare { direction, .. } = compare.kind() else { return None };
    let is_carry = |value: Value| value.defining_op().is_none() && value.block() == Some(op.body());
    let side = (0..2).find(|&side| is_carry(compare.operand(side)) && !compare.operand(1 - side).is_inside(op))?;
    let (carry, direction) = (compare.operand(side), if side == 0 { direction } else { direction.swapped() });
    let step = i128::from(step_of(op, carry.index()).filter(|&step| step != 0)?);

    // A loop that counts down is turned into one that counts up.
    let upward = |x: Range| if step > 0 { x } else { Range { low: -x.high, high: -x.low } };
    let (start, end) = (upward(Range::of(op.operand(carry.index()))), upward(Range::of(compare.operand(1 - side))));
    let (direction, step) = (if step > 0 { direction } else { direction.swapped() }, step.abs());
    let past = match direction {
        Direction::Lt => 0,
        Direction::Le => 1,
        Direction::Ne if Some(end.exact()? - start.exact()?).is_some_and(|span| span >= 0 && span % step == 0) => 0,
        _ => return None,
    };
    let trips = |start: i128, end: i128| ((end + past - start).max(0) + step - 1) / step;
    let last = if start.exact().is_some() {
        start.low + trips(start.low, end.high) * step
    } else {
        end.high + past + step - 1
    };
    let wraps = last > upward(Range::of_type(carry.element())).high;
    (!wraps).then(|| Range { low: trips(start.high, end.low), high: trips(start.low, end.high) })
}

fn conjuncts(test: Value, depth: usize) -> Vec<Value> {
    match made_by(test, "stablehlo.and").filter(|_| depth > 0) {
        Some(and) => and.operands().into_iter().flat_map(|part| conjuncts(part, depth - 1)).collect(),
        None => vec![test],
    }
}

fn count_trips(op: Op) {
    let tests = conjuncts(op.body().returned()[0], 4);
    let allowed: Vec<Range> = tests.iter().filter_map(|&test| trips_allowed(op, test)).collect();
    let bound = allowed.iter().map(|range| range.high).min().and_then(|bound| i64::try_from(bound).ok());
    let is_exact = allowed.len() == tests.len() && allowed.iter().all(|range| Some(range.low) >= bound.map(i128::from));
    if bound == Some(0) && !has_effect(op) {
        return op.replace_with(&op.operands());
    }

    let (b, steps) = (Builder::before(op), (0..op.result_count()).map(|index| step_of(op, index)).collect::<Vec<_>>());
    let kept: Vec<usize> = (0..steps.len()).filter(|&index| steps[index].is_none()).collect();
    let (zero, one, inits) = (b.index(0), b.index(1), op.operands());
    let stepped = |b: &Builder, counter: Value, index: usize| {
        let (init, step) = (inits[index], steps[index]?);
        let trips = b.convert(counter, init.element());
        let moved = if step == 1 { trips } else { b.mul(trips, b.like_int(init, step)) };
        Some(if init.splat_int() == Some(0) { moved } else { b.add(init, moved) })
    };
    let body = loop_body(op);
    body.terminator().set_operands(&pick(&body.returned(), &kept));
    for block in op.blocks() {
        let counter = block.insert_argument(0, zero.ty(), op.loc());
        let inner = Builder::at_start(block, op.loc());
        for index in (0..steps.len()).rev() {
            if let Some(value) = stepped(&inner, counter, index) {
                block.argument(index + 1).replace_uses_with(value);
                block.erase_argument(index + 1);
            }
        }
    }
    let next = Builder::before(body.terminator()).add(body.argument(0), one);
    body.terminator().set_operands(&[vec![next], body.returned()].concat());
    let trips = bound.filter(|_| is_exact).map(|trips| b.index(trips));
    if let Some(trips) = trips {
        let end = op.body().terminator();
        end.set_operand(0, Builder::before(end).lt(op.body().argument(0), trips));
    }

    let operands = [vec![zero], pick(&inits, &kept)].concat();
    let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
    let counted = b.create(&Kind::While, &operands, &types_of(&operands), &regions);
    bound.into_iter().for_each(|bound| set_trip_bound(counted, bound));
    let (trips, mut carried) = (trips.unwrap_or(counted.result(0)), counted.results().into_iter().skip(1));
    op.replace_with(
        &(0..steps.len()).filter_map(|index| stepped(&b, trips, index).or_else(|| carried.next())).collect::<Vec<_>>(),
    );
}
