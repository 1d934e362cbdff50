//! Square-root checkpointing for a loop of `n` known trips: it becomes two nested loops of about `sqrt(n)` trips.
//!
//! The outer loop then tapes only its carries, and its reverse runs the inner loop again with a short tape. That costs
//! one more forward pass.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{keys, op};

use super::counting::{counted_loop, exact_trips};
use super::residuals::update_chain;
use crate::build::bytes_of;

/// Shorter loops gain too little.
const FEWEST_TRIPS: i64 = 16;
/// A loop whose carries alone would make a tape this large is checkpointed without being asked.
const LARGEST_TAPE: i64 = 1 << 31;

/// About what one trip adds to a tape: the carries, or the parts of them that it overwrites.
pub fn bytes_per_trip(op: Op) -> i64 {
    let body = op.loop_body();
    let written = |index: usize| match update_chain(body, index) {
        Some(links) => links.iter().map(|link| link.update()).collect(),
        None => vec![body.argument(index)],
    };
    bytes_of(&(0..op.result_count()).flat_map(written).collect::<Vec<Value>>())
}

/// Says whether it changed the loop.
pub fn add_checkpoints(op: Op, is_wanted: bool) -> bool {
    let is_plain_loop = op.name() == op::WHILE && !op.has(keys::CHECKPOINTED);
    let Some(trips) = is_plain_loop.then(|| exact_trips(op)).flatten().filter(|&trips| trips >= FEWEST_TRIPS) else {
        return false;
    };
    let full_tape = bytes_per_trip(op).saturating_mul(trips);
    let length = (trips - 1).isqrt() + 1;
    // A checkpoint holds the arrays that are updated in place and read, where a tape holds only their rows.
    let body = op.loop_body();
    let state: Vec<Value> = (0..op.result_count())
        .filter(|&index| super::stacks::stacking_update(op, index).is_none())
        .map(|index| body.argument(index))
        .collect();
    let saves = bytes_of(&state).saturating_mul(length) < full_tape;
    if !(is_wanted || full_tape > LARGEST_TAPE) || !saves || !op.is_pure() {
        return false;
    }

    let b = Builder::before(op);
    let (segments, total, stride) = ((trips + length - 1) / length, b.index(trips), b.index(length));
    let outer = counted_loop(&b, (b.index(segments), segments), &op.operands()[1..], |b, segment, carries| {
        let first = b.mul(segment, stride);
        let count = if trips % length == 0 { stride } else { b.min(b.sub(total, first), stride) };
        let inner = counted_loop(b, (count, length), carries, |b, trip, carries| {
            // The minimum changes nothing, but shows that the counter stays in its old range.
            let counter = b.min(b.add(first, trip), b.index(trips - 1));
            b.inline(body, &[&[counter], carries].concat()).split_off(1)
        });
        inner.set(keys::CHECKPOINTED, ());
        inner.results().split_off(1)
    });
    outer.set(keys::CHECKPOINTED, ());
    op.replace_with(&[&[total], &outer.results()[1..]].concat());
    true
}
