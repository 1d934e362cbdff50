//! `block-chains`: runs a chain of dots a few rows at a time, so that a huge tensor between them never exists whole.
//!
//! ```mlir
//! %scores = dot %q, %k : tensor<4096x4096xf32>
//! %y = dot (softmax %scores), %v
//! // becomes
//! %y = while ... { dynamic_update_slice (dot (softmax (dot (dynamic_slice %q), %k)), %v) }
//! ```
//!
//! That is attention without its score matrix, and a wide layer over a long batch. Only axes that no op of the chain
//! mixes are cut. A last block that would be short overlaps the one before.

use crate::sizes::filled;
use crate::sizes::needs::{Needs, union};
use std::cmp::Ordering;
use std::collections::VecDeque;

use hloc_common::dead::erase_if_dead;
use hloc_dialects::ir::{Block, Mapping, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::{ceil_div, round_up};
use hloc_dialects::ops::{Builder, Extent, Kind};
use hloc_dialects::{Result, keys, op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::regions::ops_outside_kernels;

/// Smaller tensors stay in the last-level cache anyway.
const HUGE_BYTES: i64 = 8 << 20;
/// A factor that every block reads whole must stay in cache, or be worth this many rows.
const LEAST_ROWS_FOR_LARGE_FACTORS: i64 = 128;
const LEAST_ROWS: i64 = 32;
/// How many small ops may lie between two large ones, like the sum and the broadcast in a softmax.
const MOST_SMALL_STEPS: usize = 6;
const MOST_OPS: usize = 300;

pub fn run(module: Op) -> Result<()> {
    if MachineModel::of(module).optimize {
        ops_outside_kernels(module).into_iter().for_each(|op| block_around(op, HUGE_BYTES));
    }
    Ok(())
}

/// Blocks the chain of `op`, if that is a dot with a result of at least `large` bytes, then the block in its turn.
fn block_around(op: Op, large: i64) {
    if !matches!(op.kind(), Kind::Dot(_)) || op.result(0).shape().bytes() < large || op.is_erased() {
        return;
    }
    let (dims, cache) = (op.result(0).dims(), MachineModel::of(op).l2_bytes);
    let mut chains = (0..dims.len()).filter(|&axis| dims[axis] > 1).filter_map(|axis| Chain::find(op, axis, large));
    if let Some((rows, chain)) = chains.find_map(|chain| Some((chain.rows_per_block(cache)?, chain))) {
        chain.into_loop(rows).ops().into_iter().for_each(|op| block_around(op, 4 * cache));
    }
}

/// For rows along `axis` of `op`'s result, the axis of each operand that they come from; `None` for one needed whole.
fn operand_axes(op: Op, axis: usize) -> Option<Vec<Option<usize>>> {
    let kind = op.kind();
    let sources = || (0..op.operand_count()).map(|at| op.source_axis(&kind, at, axis)).collect::<Vec<_>>();
    match kind {
        _ if op.result_count() != 1 => None,
        // Cut along its own axis, a mask would no longer say how many blocks are needed.
        Kind::Select if filled::live_part(op.operand(0)).is_some_and(|part| part.0 == axis) => None,
        Kind::Broadcast { .. } | Kind::Transpose { .. } | Kind::Reduce { .. } | Kind::Dot(_) => Some(sources()),
        _ => (kind.is_elementwise() || kind == Kind::Reshape).then(sources).filter(|axes| !axes.contains(&None)),
    }
}

struct Chain {
    /// In program order.
    ops: Vec<Op>,
    /// The axis of each op's result that is cut.
    axes: FxHashMap<Op, usize>,
    /// Other ops among them that need their results, and so must wait for the loop.
    waiting: Vec<Op>,
    size: i64,
}

impl Chain {
    fn find(seed: Op, axis: usize, large: i64) -> Option<Self> {
        let is_large = |value: Value| value.shape().bytes() >= large / 4;
        let reachable = flood(seed, axis, &is_large)?;
        let mut chain =
            Self { ops: vec![], axes: FxHashMap::default(), waiting: vec![], size: seed.result(0).dims()[axis] };

        let first = reachable.keys().copied().reduce(|a, b| if b.is_before(a) { b } else { a })?;
        let last = reachable.keys().copied().reduce(|a, b| if a.is_before(b) { b } else { a })?;
        let mut waits = FxHashSet::default();
        for op in std::iter::successors(Some(first), |&op| op.next().filter(|_| op != last)) {
            let makers: Vec<Op> = op.inputs().into_iter().filter_map(Value::defining_op).collect();
            let is_free = !makers.iter().any(|maker| waits.contains(maker));
            let fits = |&&axis: &&usize| {
                let own = |operand: &Value| operand.defining_op().and_then(|maker| chain.axes.get(&maker).copied());
                let wanted = operand_axes(op, axis).unwrap_or_default();
                op.operands()
                    .iter()
                    .zip(wanted)
                    .all(|(operand, wanted)| own(operand).is_none_or(|own| Some(own) == wanted))
            };
            if let Some(&axis) = reachable.get(&op).filter(|_| is_free).filter(fits) {
                chain.axes.insert(op, axis);
                chain.ops.push(op);
            } else if !is_free || makers.iter().any(|maker| chain.axes.contains_key(maker)) {
                op.is_pure().then_some(())?;
                waits.insert(op);
                chain.waiting.push(op);
            }
        }
        // Small ops at the end gain nothing from the loop.
        for op in chain.ops.clone().into_iter().rev() {
            let is_needed = op.result(0).uses().iter().any(|at| chain.axes.contains_key(&at.op));
            if !is_needed && !op.operands().into_iter().chain(op.results()).any(is_large) {
                chain.axes.remove(&op);
                chain.waiting.push(op);
            }
        }
        chain.ops.retain(|op| chain.axes.contains_key(op));
        chain.waiting.sort_by(|&a, &b| {
            if a == b {
                Ordering::Equal
            } else if a.is_before(b) {
                Ordering::Less
            } else {
                Ordering::Greater
            }
        });
        chain.axes.contains_key(&seed).then_some(chain)
    }

    fn holds(&self, value: Value) -> bool {
        value.defining_op().is_some_and(|op| self.axes.contains_key(&op))
    }

    fn results(&self) -> Vec<Op> {
        let escapes = |op: &Op| op.result(0).uses().iter().any(|at| !self.axes.contains_key(&at.op));
        self.ops.iter().copied().filter(escapes).collect()
    }

    /// `None` if the loop would not pay.
    fn rows_per_block(&self, cache: i64) -> Option<i64> {
        let bytes = |op: &Op| op.result(0).shape().bytes();
        let (results, largest) = (self.results(), self.ops.iter().map(bytes).max()?);
        let dots: Vec<Op> = self.ops.iter().copied().filter(|op| matches!(op.kind(), Kind::Dot(_))).collect();
        let saved: i64 = dots.iter().filter(|dot| !results.contains(dot)).map(bytes).sum();
        let (mut copied, mut least) = (results.iter().map(bytes).sum::<i64>(), 1);
        for &dot in &dots {
            for (operand, axis) in dot.operands().into_iter().zip(operand_axes(dot, self.axes[&dot])?) {
                match axis {
                    None if operand.shape().bytes() > cache => least = LEAST_ROWS_FOR_LARGE_FACTORS,
                    None => least = least.max(LEAST_ROWS),
                    Some(axis) if axis > 0 && !self.holds(operand) => copied += operand.shape().bytes(),
                    Some(_) => {}
                }
            }
        }
        let wanted = (cache / (largest / self.size)).max(least);
        let rows = round_up(ceil_div(self.size, ceil_div(self.size, wanted)), least.min(8));
        let repeated = round_up(self.size, rows) - self.size;
        (saved >= 2 * copied && 2 * rows <= self.size && 16 * repeated <= self.size).then_some(rows)
    }

    /// Gives the body of the loop.
    fn into_loop(self, rows: i64) -> Block {
        let (last, results) = (self.ops[self.ops.len() - 1], self.results());
        let (b, needs) = (Builder::before(last), Needs::of(last.root()));
        let needed =
            results.iter().map(|op| needs.along(op.result(0), self.axes[op])).reduce(|x, y| union(&x, &y)).flatten();
        let most = ceil_div(self.size, rows);
        let live_trips = needed.as_ref().and_then(|needed| crate::sizes::value(last, &needed.divided(rows), most));
        let blank = |op: &Op| {
            let blank = b.like(op.result(0), 0.0);
            blank.defining_op().expect("a constant is an op").set(keys::UNREAD, ());
            blank
        };
        let (blanks, mut body): (Vec<Value>, _) = (results.iter().map(blank).collect(), None);
        let wholes = b.for_loop(live_trips.unwrap_or_else(|| b.index(most)), &blanks, |b, trip, wholes| {
            body = Some(b.block());
            let (first, zero) = (b.mul(trip, b.index(rows)), b.index(0));
            let starts = |value: Value, axis: usize| {
                (0..value.rank()).map(|at| if at == axis { first } else { zero }).collect::<Vec<_>>()
            };
            let cut = |value: Value, axis: usize| {
                let mut shape = value.shape();
                shape.dims[axis] = rows;
                shape
            };
            let mut blocks = Mapping::default();
            for &op in &self.ops {
                let (b, axis) = (b.with_loc(op.loc()), self.axes[&op]);
                let part = |(operand, axis): (Value, Option<usize>)| match (axis, operand.literal()) {
                    (None, _) => operand,
                    _ if self.holds(operand) => blocks[&operand],
                    (Some(axis), Some(splat)) if splat.is_splat() => {
                        b.constant(splat.reshaped(&cut(operand, axis).dims))
                    }
                    (Some(axis), _) => {
                        let block = b.dynamic_slice(operand, &starts(operand, axis), &cut(operand, axis).dims);
                        // Rows do not mix, so the last block's spare rows may hold anything.
                        if let Some(slice) = block.made_by(op::DYNAMIC_SLICE).filter(|_| needed.is_some()) {
                            let limit = |at: usize| Extent::attr(needed.as_ref().filter(|_| at == axis));
                            slice.set(keys::LIMITS, (0..operand.rank()).map(limit).collect());
                        }
                        block
                    }
                };
                let axes = operand_axes(op, axis).expect("the chain was found through it");
                let operands: Vec<Value> = op.operands().into_iter().zip(axes).map(part).collect();
                blocks.insert(op.result(0), b.recreate(op, &operands, &[cut(op.result(0), axis).ty()]).result(0));
            }
            let update = |(op, &whole): (&Op, &Value)| {
                b.dynamic_update_slice(whole, blocks[&op.result(0)], &starts(whole, self.axes[op]))
            };
            results.iter().zip(wholes).map(update).collect()
        });
        self.waiting.iter().filter(|op| op.is_before(last)).for_each(|op| op.move_before(last));
        results.iter().zip(wholes).for_each(|(op, whole)| op.result(0).replace_uses_with(whole));
        self.ops.iter().rev().for_each(|op| erase_if_dead(op.result(0)));
        body.expect("the loop has a body")
    }
}

/// The ops near large values that the rows of `seed` run through, each with the axis of its result.
fn flood(seed: Op, axis: usize, is_large: &dyn Fn(Value) -> bool) -> Option<FxHashMap<Op, usize>> {
    let mut found = FxHashMap::default();
    let mut pending = VecDeque::from([(seed, axis, 0)]);
    while let Some((op, axis, small_steps)) = pending.pop_front() {
        let is_new = op.parent_block() == seed.parent_block() && !found.contains_key(&op);
        let Some(axes) = is_new.then(|| operand_axes(op, axis)).flatten() else { continue };
        found.insert(op, axis);
        (found.len() <= MOST_OPS).then_some(())?;
        let sources = op.operands().into_iter().zip(axes).filter(|(operand, _)| is_large(*operand));
        pending.extend(sources.filter_map(|(operand, axis)| Some((operand.defining_op()?, axis?, 0))));

        let small_steps = if is_large(op.result(0)) { 0 } else { small_steps + 1 };
        for at in
            op.result(0).uses().into_iter().filter(|at| small_steps <= MOST_SMALL_STEPS && at.op.result_count() == 1)
        {
            let carries = |&to: &usize| operand_axes(at.op, to).is_some_and(|axes| axes[at.index] == Some(axis));
            pending.extend((0..at.op.result(0).rank()).find(carries).map(|to| (at.op, to, small_steps)));
        }
    }
    Some(found)
}
