//! Brings every loop into the one form that the rules take, without changing what it computes.
//!
//! - Carries that never change, and ops that depend on no carry, stand outside the loop. They need no tape.
//! - Carry 0 is an `i64` that counts trips from 0. Other evenly stepping integers are computed from it.
//! - If the number of trips is known, the condition is `counter < constant`. If a limit on it is known, so is [`keys::BOUND`].

use hloc_common::loops::{drop_constant_carries, hoist_invariants, step_of, trips_allowed};
use hloc_common::ranges::Range;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Builder, Direction, Kind, pick, types_of};
use hloc_dialects::{keys, op};

/// The `limit` of a loop whose condition is `counter < limit`.
fn limit(op: Op) -> Option<Value> {
    let test = op.body().returned()[0].defining_op()?;
    let is_less = matches!(test.kind(), Kind::Compare { direction: Direction::Lt, .. });
    (is_less && test.operand(0) == op.body().argument(0)).then(|| test.operand(1))
}

pub fn exact_trips(op: Op) -> Option<i64> {
    op.get(keys::BOUND).filter(|&bound| limit(op).and_then(Value::splat_int) == Some(bound))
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
    op.set(keys::BOUND, bound);
    op
}

pub fn prepare_loops(root: Op) {
    let loops = || root.walk().into_iter().filter(|op| op.name() == op::WHILE && is_reached_by_control(*op, root));
    for op in loops().rev() {
        op.take(keys::BOUND);
        let op = drop_constant_carries(op);
        hoist_invariants(op, |inner| !grows(inner));
    }
    // Outer loops come first, because the limit of an inner one may be an outer counter.
    loops().for_each(count_trips);
}

fn is_reached_by_control(op: Op, root: Op) -> bool {
    std::iter::successors(op.parent(), |outer| outer.parent()).take_while(|&outer| outer != root).all(Op::is_control)
}

/// A broadcast stays inside, so that its cotangent is summed on each trip and is not carried at full size.
fn grows(op: Op) -> bool {
    op.name() == op::BROADCAST_IN_DIM && op.result(0).shape().count() > op.operand(0).shape().count()
}

fn conjuncts(test: Value, depth: usize) -> Vec<Value> {
    match test.made_by(op::AND).filter(|_| depth > 0) {
        Some(and) => and.operands().into_iter().flat_map(|part| conjuncts(part, depth - 1)).collect(),
        None => vec![test],
    }
}

fn count_trips(op: Op) {
    let tests = conjuncts(op.body().returned()[0], 4);
    let allowed: Vec<Range> = tests.iter().filter_map(|&test| Some(trips_allowed(op, test)?.1)).collect();
    let bound = allowed.iter().map(|range| range.high).min().and_then(|bound| i64::try_from(bound).ok());
    let is_exact = allowed.len() == tests.len() && allowed.iter().all(|range| Some(range.low) >= bound.map(i128::from));
    if bound == Some(0) && op.is_pure() {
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
    let body = op.loop_body();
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
    bound.into_iter().for_each(|bound| counted.set(keys::BOUND, bound));
    let (trips, mut carried) = (trips.unwrap_or(counted.result(0)), counted.results().into_iter().skip(1));
    op.replace_with(
        &(0..steps.len()).filter_map(|index| stepped(&b, trips, index).or_else(|| carried.next())).collect::<Vec<_>>(),
    );
}
