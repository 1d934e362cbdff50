//! `tile-rows`: runs a sequence of loop and FFT kernels a few rows at a time, so that what one leaves for the next is still in
//! cache. A softmax then reads its input from memory once.
//!
//! The kernels move, as they are, into one kernel of the `tiles` family. They must share their first axis, and each
//! must read the others' results only in the row it is working on.

use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::keys;
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, Kernel, Kind, Root, wrap_in_kernel};
use rustc_hash::FxHashSet;

use crate::regions::ops_outside_kernels;

/// Smaller values stay in cache without tiles.
const LARGE_BYTES: i64 = 192 << 10;
/// What all the values of one tile may take.
const TILE_BYTES: i64 = 48 << 10;
/// An FFT takes a row in each vector lane.
const FFT_ROWS: i64 = 8;
const MOST_STAGES: usize = 24;

#[derive(Default)]
struct Run {
    stages: Vec<Op>,
    rows: i64,
    /// The stages' results, and reshapes of them.
    made: FxHashSet<Value>,
    /// Those results whose every row is complete when its tile ends.
    by_row: FxHashSet<Value>,
}

pub fn tile_rows(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    let nested = ops_outside_kernels(module).into_iter().filter(|&op| op.is_control());
    module.functions().into_iter().chain(nested).flat_map(Op::blocks).for_each(tile_block);
    Ok(())
}

fn tile_block(block: Block) {
    let mut run = Run::default();
    for op in block.ops() {
        let is_dependent = || op.inputs().into_iter().any(|value| run.made.contains(&value));
        let is_small = || op.results().iter().all(|result| result.shape().bytes() < LARGE_BYTES);
        if run.accepts(op) {
            run.push(op);
        } else if !run.stages.is_empty() && !is_dependent() && is_small() && op.is_pure() && !op.is_control() {
            op.move_before(run.stages[0]);
        } else {
            std::mem::take(&mut run).finish();
            if run.accepts(op) {
                run.push(op);
            }
        }
    }
}

fn rows_of(op: Op) -> Option<i64> {
    let updates = |value: &Value| Root::of(*value, true).target_count() > 0;
    let is_plain = op.kind() == Kind::Kernel
        && matches!(Kernel(op).family(), "loop" | "fft")
        && !op.body().returned().iter().any(updates);
    is_plain.then(|| op.ints_attr("domain")?.first().copied().filter(|&rows| rows > 0))?
}

/// The operands that a loop kernel reads only in its own row.
fn row_operands(op: Op) -> Vec<Value> {
    op.axes_attr("aligned").unwrap_or_default().into_iter().map(|at| op.operand(at)).collect()
}

fn keeps_rows(returned: Value) -> bool {
    let Root::Accumulate(op, _) = Root::of(returned, true) else { return true };
    let first = op.operand(0).dims().iter().position(|&size| size != 1);
    first.is_some_and(|first| !op.axes_attr("dimensions").unwrap_or_default().contains(&first))
}

impl Run {
    fn accepts(&self, op: Op) -> bool {
        let Some(rows) = rows_of(op) else { return false };
        let (aligned, limit) = (row_operands(op), |op: Op| op.get(keys::LIMITS)?.first().copied());
        if self.stages.first().is_some_and(|&first| limit(first) != limit(op)) {
            return false;
        }
        if self.stages.is_empty() {
            return aligned.iter().chain(&op.results()).any(|value| value.shape().bytes() >= LARGE_BYTES);
        }
        let is_ready =
            |value: &Value| !self.made.contains(value) || self.by_row.contains(value) && aligned.contains(value);
        rows == self.rows && self.stages.len() < MOST_STAGES && op.operands().iter().all(is_ready)
    }

    fn push(&mut self, op: Op) {
        self.rows = rows_of(op).unwrap_or(1);
        self.stages.push(op);
        self.made.extend(op.results());
        self.by_row.extend(
            op.results().into_iter().zip(op.body().returned()).filter(|pair| keeps_rows(pair.1)).map(|pair| pair.0),
        );
    }

    /// How many tiles to cut the rows into, if that saves a trip to memory.
    fn tile_count(&self) -> Option<i64> {
        let touched: Vec<Value> =
            self.stages.iter().flat_map(|&op| [row_operands(op), op.results()].concat()).collect();
        let distinct: FxHashSet<Value> = touched.iter().copied().collect();
        let bytes = |values: &mut dyn Iterator<Item = &Value>| values.map(|value| value.shape().bytes()).sum::<i64>();
        let (all, once) = (bytes(&mut touched.iter()), bytes(&mut distinct.iter()));
        let row_bytes = (once / self.rows).max(1);
        let most = (TILE_BYTES / row_bytes).max(1);
        let transforms = self.stages.iter().filter(|&&op| Kernel(op).family() == "fft").count();
        let unit = if transforms > 0 { FFT_ROWS } else { 1 };
        let fits = |height: &i64| self.rows % height == 0 && height % unit == 0 && transforms < self.stages.len();
        let height = (1..=most.max(2 * unit - 1).min(self.rows / 2)).rev().find(fits)?;
        (all - once >= LARGE_BYTES && height * row_bytes >= 2048 && row_bytes <= 8 * TILE_BYTES)
            .then_some(self.rows / height)
    }

    fn finish(self) {
        let Some(tiles) = (self.stages.len() > 1).then(|| self.tile_count()).flatten() else { return };
        // These may read a little outside their row, which a tile's own buffer does not have.
        let strays = |user: Op| {
            Kernel(user)
                .ops()
                .iter()
                .any(|op| matches!(op.kind(), Kind::Pad(_) | Kind::Concatenate { .. } | Kind::ReduceWindow(_)))
        };
        let is_local = |value: &Value| {
            self.by_row.contains(value) && value.uses().iter().all(|at| self.stages.contains(&at.op) && !strays(at.op))
        };
        let results: Vec<Value> =
            self.stages.iter().flat_map(|op| op.results()).filter(|value| !is_local(value)).collect();
        let kernel =
            wrap_in_kernel(&Builder::before(self.stages[self.stages.len() - 1]), "tiles", &self.stages, &results);
        tracing::trace!(at = %kernel.loc(), tiles, stages = self.stages.len(), "tiled: what the stages pass on stays in cache");
        kernel.set_attr("tiles", Attr::int(tiles));
        results.into_iter().zip(kernel.results()).for_each(|(old, new)| old.replace_uses_with(new));
        self.stages.into_iter().for_each(Op::erase);
    }
}
