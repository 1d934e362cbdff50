//! `batch-trips`: does a counted loop's small, carry-free work for all trips at once, in front of the loop.
//!
//! Random numbers drawn from a key per trip, or functions of a tape in a reverse sweep, depend only on the counter.
//! One trip's share fills few lanes of a vector; with the trips as a leading axis it fills them all. The loop then reads
//! its row of each result.

use hloc_common::batch::Batch;
use hloc_common::dead::prune;
use hloc_common::loops::CountedLoop;
use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, Kind};
use rustc_hash::{FxHashMap, FxHashSet};

const FEWEST_TRIPS: i64 = 16;
/// Larger values fill vectors by themselves.
const SMALL: i64 = 16;
/// The instructions that a value must save to be worth a store and a load.
const WORTH_A_ROW: i64 = 12;
const MOST_BYTES: i64 = 512 << 10;

pub fn batch_trips(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    for op in crate::regions::ops_outside_kernels(module).into_iter().filter(|op| op.kind() == Kind::While) {
        if let Some(counted) = CountedLoop::of(op)
            .filter(|counted| counted.trips >= FEWEST_TRIPS && counted.start >= 0 && counted.step > 0)
        {
            batch_loop(op, &counted);
        }
    }
    Ok(())
}

fn has_rule(op: Op, kind: &Kind, body: Block) -> bool {
    match kind {
        Kind::Broadcast { .. } | Kind::Reshape | Kind::Transpose { .. } | Kind::Slice(_) | Kind::Concatenate { .. } => {
            true
        }
        Kind::DynamicSlice { .. } => op.operand(0).block() != Some(body) && op.operand(1).element().is_signed(),
        Kind::Pad(_) => op.operand(1).block() != Some(body),
        Kind::Reduce { .. } => {
            op.result_count() == 1 && op.operand(1).block() != Some(body) && op.body().as_combiner().is_some()
        }
        kind => kind.is_elementwise(),
    }
}

/// The values of the body that follow from the counter alone, each with the instructions on its longest path.
fn carry_free_values(body: Block, counter: Value) -> FxHashMap<Value, i64> {
    let mut depths = FxHashMap::from_iter([(counter, 0)]);
    for op in body.ops() {
        let depth_of = |x: Value| if x.block() == Some(body) { depths.get(&x).copied() } else { Some(0) };
        if op.operands().iter().all(|x| x.block() != Some(body)) {
            continue;
        }
        let Some(operands) = op.operands().into_iter().map(depth_of).collect::<Option<Vec<i64>>>() else { continue };
        let kind = op.kind();
        if has_rule(op, &kind, body) && op.result(0).shape().count() <= SMALL {
            depths.insert(op.result(0), operands.into_iter().max().unwrap_or(0) + kind.cost());
        }
    }
    depths
}

fn batch_loop(op: Op, counted: &CountedLoop) {
    let body = op.loop_body();
    let counter = body.argument(counted.counter);
    let depths = carry_free_values(body, counter);
    let leaves = |value: &Value| {
        value.uses().iter().any(|at| at.op.results().first().is_none_or(|user| !depths.contains_key(user)))
    };
    let is_wanted = |value: &Value| depths.get(value).is_some_and(|&depth| depth >= WORTH_A_ROW) && leaves(value);
    let wanted: Vec<Value> = body.ops().into_iter().flat_map(Op::results).filter(is_wanted).collect();

    let (mut needed, mut pending) = (FxHashSet::default(), wanted.clone());
    while let Some(value) = pending.pop() {
        let inner = value.defining_op().filter(|&inner| inner.parent_block() == Some(body) && needed.insert(inner));
        pending.extend(inner.into_iter().flat_map(Op::operands));
    }
    let saved: i64 = needed.iter().map(|inner| inner.kind().cost()).sum();
    let bytes = wanted.iter().map(|value| value.shape().bytes()).sum::<i64>().saturating_mul(counted.trips);
    if wanted.is_empty() || saved < WORTH_A_ROW * wanted.len() as i64 || bytes > MOST_BYTES {
        return;
    }
    tracing::trace!(at = %op.loc(), saved, bytes, "batching a loop's carry-free work");

    let b = Builder::before(op);
    let numbers = b.iota(&Shape::new(&[counted.trips], counter.element()), 0);
    let counts = b.add(b.mul(numbers, b.like_int(numbers, counted.step)), b.like_int(numbers, counted.start));
    let ops: Vec<Op> = body.ops().into_iter().filter(|inner| needed.contains(inner)).collect();
    let dependent = ops.iter().map(|inner| inner.result(0)).chain([counter]).collect();
    let mut batch = Batch::new(counted.trips, &dependent);
    batch.map(counter, counts);
    batch.copy_ops(&b, &ops);

    let b = Builder::at_start(body, op.loc());
    let trip = b.div(b.sub(counter, b.like_int(counter, counted.start)), b.like_int(counter, counted.step));
    wanted.into_iter().for_each(|value| value.replace_uses_with(b.read_at(batch.batched(&b, value), 0, trip)));
    prune(body);
}
