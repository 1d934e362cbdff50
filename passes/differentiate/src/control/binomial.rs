//! The reverse sweep of a loop whose number of trips is known only once it has run, in memory of a fixed size.
//!
//! The trips are reversed a segment at a time, last first, each with a short tape. The state at the start of a segment
//! is recomputed from the nearest of a few snapshots, which are placed as in Griewank's binomial checkpointing:
//!
//! ```text
//! while some trips are not reversed:
//!     while the newest snapshot is more than a segment before them: advance from it, and push a snapshot
//!     reverse the segment that starts at the newest snapshot, and pop it
//! ```
//!
//! With `s` snapshots, `C(s + r, r)` segments take at most `r` more forward passes. A loop of one segment takes none.

use hloc_dialects::Result;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Builder, types_of};

use super::checkpoints::bytes_per_trip;
use super::counting::counted_loop;
use super::loops::{Flow, with_tape};
use super::{drop_effects, new_tape};
use crate::build::bytes_of;
use crate::engine::Engine;
use crate::scope::Scope;

/// About how many bytes the tape of a segment and the snapshots may each take, within the limits below.
const BUDGET: i64 = 2 << 20;
const SEGMENT_TRIPS: (i64, i64) = (4, 128);
const SNAPSHOTS: (i64, i64) = (12, 32);

/// Gives the cotangents before the first trip.
pub fn pull_back(engine: &mut Engine, b: &Builder, op: Op, flow: &Flow) -> Result<Vec<Value>> {
    let inits = op.operands().split_off(1);
    let length = (BUDGET / bytes_per_trip(op)).clamp(SEGMENT_TRIPS.0, SEGMENT_TRIPS.1);
    let slots = (BUDGET / bytes_of(&op.operands())).clamp(SNAPSHOTS.0, SNAPSHOTS.1);
    let trip = Scope::new(b, &types_of(&op.operands()), |b, carries| b.inline(op.loop_body(), carries));
    drop_effects(trip.holder)?;
    let run =
        |b: &Builder, counter: Value, state: &[Value]| b.inline(trip.block, &[&[counter], state].concat()).split_off(1);

    // A snapshot is a trip number and the carries before that trip.
    let (zero, one, segment) = (b.index(0), b.index(1), b.index(length));
    let store = |b: &Builder, stacks: &[Value], depth: Value, snapshot: &[Value]| -> Vec<Value> {
        stacks.iter().zip(snapshot).map(|(&stack, &value)| b.write_at(stack, 0, depth, value)).collect()
    };
    let load = |b: &Builder, stacks: &[Value], depth: Value| -> Vec<Value> {
        stacks.iter().map(|&stack| b.read_at(stack, 0, depth)).collect()
    };
    let first = [&[zero], &inits[..]].concat();
    let empty: Vec<Value> = first.iter().map(|&value| new_tape(b, value, slots)).collect();
    let stack_count = empty.len();

    let mut segment_loop = None;
    let starts = [vec![op.result(0), zero], store(b, &empty, zero, &first), flow.cotangents.clone()].concat();
    let sweep = b.while_loop(
        &starts,
        |b, state| b.gt(state[0], zero),
        |b, state| {
            let end = state[0];
            let advanced = b.while_loop(
                &state[1..2 + stack_count],
                |b, state| b.gt(b.sub(end, b.read_at(state[1], 0, state[0])), segment),
                |b, state| {
                    let (depth, from) = (state[0], load(b, &state[1..], state[0]));
                    let segments = b.div(b.add(b.sub(end, from[0]), b.index(length - 1)), segment);
                    let trips = b.mul(segments_to_advance(b, segments, b.sub(b.index(slots - 1), depth)), segment);
                    let carries =
                        b.for_loop(trips, &from[1..], |b, trip, carries| run(b, b.add(from[0], trip), carries));
                    let deeper = b.add(depth, one);
                    [vec![deeper], store(b, &state[1..], deeper, &[vec![b.add(from[0], trips)], carries].concat())]
                        .concat()
                },
            );
            let (depth, stacks) = (advanced.result(0), advanced.results().split_off(1));
            let from = load(b, &stacks, depth);
            let trips = b.min(b.sub(end, from[0]), segment);
            let body = |b: &Builder, trip: Value, carries: &[Value]| run(b, b.add(from[0], trip), carries);
            segment_loop = Some(counted_loop(b, (trips, length), &from[1..], body));
            [vec![from[0], b.sub(depth, one)], stacks].concat()
        },
    );
    trip.discard();

    let (body, segment_loop) = (sweep.loop_body(), segment_loop.expect("built above"));
    let flow = Flow { cotangents: body.arguments().split_off(2 + stack_count), ..flow.clone() };
    let (_, cotangents) =
        with_tape(engine, &Builder::before(body.terminator()).with_loc(b.loc), (segment_loop, length), &flow, |_| {
            true
        })?;
    segment_loop.erase();
    crate::scope::also_return(body, &cotangents);
    Ok(sweep.results().split_off(2 + stack_count))
}

/// How many of at least two `segments` to pass before the next snapshot, when `free` more can be stored.
fn segments_to_advance(b: &Builder, segments: Value, free: Value) -> Value {
    let one = b.index(1);
    let search = b.while_loop(
        &[b.index(0), one],
        |b, state| b.lt(state[1], segments),
        |b, state| {
            let passes = b.add(state[0], one);
            vec![passes, b.div(b.mul(state[1], b.add(free, passes)), passes)]
        },
    );
    let passes = search.result(0);
    b.clamp(one, b.div(b.mul(segments, passes), b.add(free, passes)), b.sub(segments, one))
}
