//! What is known of a `while`: how its counters step, how many trips it makes, and what does not change in it.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Direction, Kind, pick};

use crate::dead::keep_results;
use crate::ranges::Range;

/// A loop whose carry `counter` goes from `start` by `step`, a known number of times, and whose test has no effect.
pub struct CountedLoop {
    pub counter: usize,
    pub start: i64,
    pub step: i64,
    pub trips: i64,
}

impl CountedLoop {
    pub fn of(op: Op) -> Option<Self> {
        let (counter, trips) = trips_allowed(op, op.body().returned()[0])?;
        let (start, trips) =
            (Range::of(op.operand(counter)).exact()?.try_into().ok()?, trips.exact()?.try_into().ok()?);
        let is_quiet = op.body().body_ops().into_iter().all(Op::is_pure);
        is_quiet.then_some(Self { counter, start, step: step_of(op, counter)?, trips })
    }
}

/// For a carry that never changes, its first value; any other value is its own.
fn before(op: Op, value: Value) -> Value {
    let is_carry = value.defining_op().is_none() && value.block().and_then(Block::parent_op) == Some(op);
    let stays = || op.loop_body().terminator().operand(value.index()) == op.loop_body().argument(value.index());
    if is_carry && stays() { op.operand(value.index()) } else { value }
}

/// The constant that each trip adds to an integer scalar carry.
pub fn step_of(op: Op, index: usize) -> Option<i64> {
    let (carry, next) = (op.loop_body().argument(index), op.loop_body().terminator().operand(index));
    let update = next.defining_op().filter(|_| carry.rank() == 0 && carry.element().is_integer())?;
    let constant = |index: usize| i64::try_from(Range::of(before(op, update.operand(index))).exact()?).ok();
    match update.kind() {
        Kind::Binary(BinaryOp::Add) => (0..2).find(|&at| update.operand(at) == carry).and_then(|at| constant(1 - at)),
        Kind::Binary(BinaryOp::Sub) if update.operand(0) == carry => constant(1)?.checked_neg(),
        _ => None,
    }
}

/// The stepping carry that a test is about, and the fewest and the most trips that it allows.
pub fn trips_allowed(op: Op, test: Value) -> Option<(usize, Range)> {
    let compare = test.defining_op()?;
    let Kind::Compare { direction, .. } = compare.kind() else { return None };
    let is_carry = |value: Value| value.defining_op().is_none() && value.block() == Some(op.body());
    let is_fixed = |value: Value| !before(op, value).is_inside(op) || value.splat().is_some();
    let side = (0..2).find(|&side| is_carry(compare.operand(side)) && is_fixed(compare.operand(1 - side)))?;
    let (carry, direction) = (compare.operand(side), if side == 0 { direction } else { direction.swapped() });
    let step = i128::from(step_of(op, carry.index()).filter(|&step| step != 0)?);

    // A loop that counts down is turned into one that counts up.
    let upward = |x: Range| if step > 0 { x } else { Range { low: -x.high, high: -x.low } };
    let (start, end) =
        (upward(Range::of(op.operand(carry.index()))), upward(Range::of(before(op, compare.operand(1 - side)))));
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
    (!wraps).then(|| (carry.index(), Range { low: trips(start.high, end.low), high: trips(start.low, end.high) }))
}

/// Gives the loop that takes its place.
pub fn drop_constant_carries(op: Op) -> Op {
    let (body, inits) = (op.loop_body(), op.operands());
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

/// Moves the `wanted` ops that depend on nothing inside `op` in front of it, and says whether there were any.
/// Inner loops stay: they might not end.
pub fn hoist_invariants(op: Op, wanted: impl Fn(Op) -> bool) -> bool {
    let can_move = |inner: &Op| {
        wanted(*inner)
            && inner.inputs().into_iter().all(|input| !input.is_inside(op))
            && inner.walk().into_iter().all(|nested| nested.name() != op::WHILE && !nested.has_own_effect())
    };
    op.blocks().into_iter().flat_map(Block::body_ops).filter(can_move).map(|inner| inner.move_before(op)).count() > 0
}
