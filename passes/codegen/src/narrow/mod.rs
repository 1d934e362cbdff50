//! The `narrow` family: kernels of one `hloc.narrow_contract`.
//!
//! ```text
//! for each point of the batch, and each chunk of rows:
//!     copy the chunk's activations, unless they can be read where they lie      (stays in the second-level cache)
//!     for whole bytes on x86 without VNNI: set their outliers aside
//!     for each block of columns:
//!         lay its codes out in panels, unless they are a constant
//!         for each panel:
//!             with a row or two: decode each weight in a register, as it is multiplied
//!             with more: decode the panel once, into cache, and run a tile over it for each strip of rows
//!             run the epilogue on each tile
//! ```
//!
//! A tile sums the whole depth, and tasks take runs of blocks, so no sum depends on their number.

mod activations;
mod columns;
mod epilogue;
mod outliers;
mod pairs;
mod products;
mod runs;
mod strips;
mod tile;
mod weights;

use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::ops::narrow::{CODES, FIRST_SIDE, Packing, Plan, Product, Roles};
use hloc_dialects::{Error, Result};

use self::activations::Chunk;
use self::columns::Panel;
use self::tile::{Source, Strip};
use self::weights::RAISED_BITS;
use crate::builder::{Arg, Code, Pointer};
use crate::dense::access::{divide, live_count, step};
use crate::dense::find;
use crate::frame::Frame;
use crate::sizes::Sizes;

/// What a task may take of the second-level cache, for its activations and again for a block of codes.
const CACHED_BYTES: i64 = 256 << 10;
/// Up to this many rows, decoding a weight for each use costs less than storing it.
const FEW_ROWS: i64 = 2;
/// A sum in 16 bits of up to this many steps is finished before the next begins, so it needs no register of its own.
const MOST_STEPS_AT_ONCE: i64 = 2;

struct Nest<'a> {
    op: Op,
    plan: &'a Plan,
    packing: Packing,
    roles: Roles<'a>,
    buffers: Vec<Pointer>,
    /// The rows of this call, and the most that they can be.
    rows: Value,
    most_rows: i64,
    sizes: Sizes,
    lanes: i64,
    vectors: i64,
    /// The rows of a whole tile.
    height: i64,
    columns: i64,
    panels: i64,
    groups: i64,
    /// The depth of a group, and the words that hold one column's codes for it.
    group: i64,
    words: i64,
    sum: Element,
}

/// A task's own memory.
struct Workspace {
    activations: Pointer,
    corrections: Pointer,
    surveys: Pointer,
    codes: Pointer,
    decoded: Pointer,
    sums: Pointer,
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let emitted = || {
        let op = frame.kernel.ops().pop()?;
        let (nest, plan) = (Contraction::of(op)?, Plan::of(op)?);
        let operands = op.operands().into_iter().map(|operand| find(b, frame, operand)).collect::<Option<Vec<_>>>()?;
        let starts = operands.iter().chain(&frame.results).zip(&nest.offsets);
        let buffers = starts.map(|(&pointer, &offset)| b.offset(pointer, offset)).collect();
        let (roles, packing, lanes) = (plan.roles(&nest), plan.packing, b.target().lanes(Element::F32));
        let (columns, group, vectors) = (count(roles.columns), count(roles.within), packing.width / lanes);
        let sizes = Sizes::load(b, frame.kernel.0, &frame.operands);
        let mut kernel = Nest {
            op,
            plan: &plan,
            packing,
            buffers,
            rows: live_count(b, &sizes, roles.rows),
            sizes,
            most_rows: count(roles.rows),
            lanes,
            vectors,
            height: tile_height(b.target(), &plan, vectors, group),
            columns,
            panels: ceil_div(columns, packing.width),
            groups: count(roles.groups),
            group,
            words: ceil_div(group, packing.run),
            sum: op.body().argument(0).element(),
            roles,
        };
        kernel.allow_reuse(frame, &nest);
        let rows = kernel.rows;
        if rows.known().is_some() {
            kernel.run(b, frame);
        } else {
            // A single row, as when a language model decodes, has code of its own.
            b.when(b.gt(rows, 1), |b| kernel.run(b, frame));
            (kernel.rows, kernel.most_rows) = (b.index(1), 1);
            b.when(b.eq(rows, 1), |b| kernel.run(b, frame));
        }
        Some(())
    };
    emitted().ok_or_else(|| Error::at(frame.kernel.0.loc(), "a narrow kernel holds one op, with its strides and plan"))
}

/// The sums fill the registers that a step's weights, an activation and a product leave.
fn tile_height(target: &MachineModel, plan: &Plan, vectors: i64, group: i64) -> i64 {
    let rows = (target.vector_registers - vectors - 2) / vectors;
    match (plan.packing.product, plan.short_steps) {
        (Product::Short, steps @ ..=MOST_STEPS_AT_ONCE) => {
            ((target.vector_registers - steps * (vectors + 1) - 3) / vectors).min(6)
        }
        // Longer groups have sums of 16 bits and of 32.
        (Product::Short, steps) if group > 4 * steps => rows / 2,
        (Product::Short, _) => rows.min(4),
        // With no register to spare, LLVM spills some sums in each run.
        (Product::Bytes, _) => ((target.vector_registers - vectors - 4) / vectors).min(6),
        _ => rows.min(6),
    }
}

impl Nest<'_> {
    fn sides(&self) -> std::ops::Range<usize> {
        FIRST_SIDE..FIRST_SIDE + self.op.region(1).block().argument_count() - 1
    }

    fn is_float(&self) -> bool {
        self.packing.product == Product::Float
    }

    /// What holds one step of a row, or of a column.
    fn step_element(&self) -> Element {
        if self.is_float() { Element::F32 } else { Element::I32 }
    }

    /// The multiplications that a tile makes for one group, for each of its sums.
    fn steps(&self) -> i64 {
        if self.is_float() { self.group } else { self.words * self.packing.run / self.packing.product.depth() }
    }

    fn panel_bytes(&self) -> i64 {
        self.packing.panel_bytes(&self.roles)
    }

    /// Whether the words of a panel are what the products take, so that there is nothing to decode.
    fn is_ready(&self) -> bool {
        self.packing.bits * self.packing.product.depth() == 32
    }

    /// Widening again for a second strip costs less than storing the result.
    fn widens_in_tiles(&self) -> bool {
        let is_simple = self.is_float() && self.packing.run == 1 && self.groups == 1 && self.only_converts();
        is_simple && !self.is_ready() && self.most_rows <= 2 * self.height
    }

    fn has_few_rows(&self) -> bool {
        self.rows.known().is_some_and(|rows| rows <= FEW_ROWS)
    }

    fn chunk_rows(&self) -> i64 {
        // Each chunk reads all the weights again.
        let least = if self.copies_activations() { 24 } else { 132 };
        let most = (CACHED_BYTES / self.row_bytes()).clamp(least, 516);
        let rows = ceil_div(self.most_rows, ceil_div(self.most_rows, most).max(1)).max(1);
        round_up(rows, if self.has_few_rows() { 1 } else { self.height })
    }

    fn block_panels(&self) -> i64 {
        if self.runs_abreast() {
            // A core reads four streams from memory much faster than one. Nibbles take longer to decode than to
            // read, and need only enough to share each activation among four vectors.
            let streams = if self.is_float() && self.packing.bits == 4 { (4 / self.vectors).max(1) } else { 4 };
            return (streams / self.most_rows).clamp(1, self.panels);
        }
        // Codes that lie along the columns are read several cache lines at a time.
        let lies_across = !self.plan.is_packed(CODES) && self.roles.columns.iter().any(|axis| axis.strides[CODES] == 1);
        let wanted = if lies_across { 256 * 8 / (self.packing.width * self.packing.bits) } else { 1 };
        wanted.min(CACHED_BYTES / self.panel_bytes()).min(self.panels / 4).max(1)
    }

    /// Whether one tile takes all the panels of a block, which then lie far apart.
    fn runs_abreast(&self) -> bool {
        self.has_few_rows() && self.plan.is_packed(CODES)
    }

    fn run(&self, b: &Code, frame: &Frame) {
        let (chunk_rows, block_panels) = (self.chunk_rows(), self.block_panels());
        let (batch, blocks) = (count(self.roles.batch), ceil_div(self.panels, block_panels));
        let vector_steps = batch * self.panels * self.vectors * self.groups * self.steps();
        let cycles = vector_steps.saturating_mul(self.most_rows + 2) / 2;
        let most_units = batch * ceil_div(self.most_rows, chunk_rows) * blocks;
        let tasks = b.target().tasks_for(cycles).min(most_units).clamp(1, b.target().max_threads);

        let decodes_ahead = !self.is_ready() && !self.widens_in_tiles() && !self.has_few_rows();
        let sizes = [
            if self.copies_activations() { chunk_rows * self.row_bytes() } else { 0 },
            if self.has_corrections() { chunk_rows * self.groups * 4 } else { 0 },
            self.survey_bytes(chunk_rows),
            if self.plan.is_packed(CODES) { 0 } else { block_panels * self.panel_bytes() },
            if decodes_ahead { self.groups * self.steps() * self.packing.width * 4 } else { 0 },
        ]
        .map(|bytes| round_up(bytes, 64));
        let memory = sizes.map(|bytes| frame.workspace(b, Element::U8, bytes * tasks));

        let is_one_chunk = self.most_rows <= chunk_rows && self.rows.known().is_some();
        let chunks = match self.rows.known() {
            Some(rows) => b.index(ceil_div(rows, chunk_rows)),
            None => b.udiv(b.add(self.rows, chunk_rows - 1), chunk_rows),
        };
        b.distribute(frame.pool, b.mul(chunks, batch * blocks), tasks, |b, task, low, high| {
            let [activations, corrections, surveys, codes, decoded] =
                [0, 1, 2, 3, 4].map(|at| step(b, memory[at], task, sizes[at]));
            let workspace = Workspace {
                activations,
                corrections: corrections.cast(Element::I32),
                surveys: surveys.cast(Element::I32),
                codes,
                decoded: decoded.cast(self.step_element()),
                sums: b.stack(self.sum, self.height.max(4) * self.packing.width),
            };
            let end = b.select(b.lt(low, high), b.udiv(b.add(high, blocks - 1), blocks), 0);
            b.for_range(divide(b, low, blocks).0, end, 1, |b, index| {
                let (batch, first) = (b.udiv(index, chunks), b.mul(b.urem(index, chunks), chunk_rows));
                let rows = if is_one_chunk { self.rows } else { b.min(b.sub(self.rows, first), chunk_rows) };
                let chunk = Chunk { batch, first: if is_one_chunk { b.index(0) } else { first }, rows };
                let before = b.mul(index, blocks);
                let first_block = b.max(b.sub(low, before), 0);
                if self.runs_abreast() {
                    self.abreast(b, batch, first_block)
                        .into_iter()
                        .for_each(|(at, codes)| self.fetch_start(b, at, codes));
                }
                self.copy_activations(b, chunk, &workspace);
                b.for_range(first_block, b.min(b.sub(high, before), blocks), 1, |b, block| {
                    self.run_block(b, chunk, block, &workspace);
                });
            });
        });
    }

    fn packed(&self, b: &Code, panel: Panel) -> Pointer {
        step(b, self.buffers[CODES].cast(Element::U8), self.place_of(b, panel), self.panel_bytes())
    }

    /// The panels of a block that runs abreast, and their codes.
    fn abreast(&self, b: &Code, batch: Value, block: Value) -> Vec<(Panel, Pointer)> {
        let (size, last) = (self.block_panels(), self.panels - 1);
        let numbers = (0..size).map(|at| b.min(b.add(block, at * ceil_div(self.panels, size)), last));
        numbers.map(|number| Panel { batch, number }).map(|panel| (panel, self.packed(b, panel))).collect()
    }

    fn run_block(&self, b: &Code, chunk: Chunk, block: Value, workspace: &Workspace) {
        let (size, batch) = (self.block_panels(), chunk.batch);
        if self.runs_abreast() {
            let blocks = ceil_div(self.panels, size);
            self.run_few_rows(b, chunk, &self.abreast(b, batch, block), workspace);
            // Those past the end only repeated the last one.
            let existing = b.udiv(b.sub(b.index(self.panels + blocks - 1), block), blocks);
            return b.repeat(existing, |b, at| {
                let panel = Panel { batch, number: b.add(b.mul(at, blocks), block) };
                let sums = step(b, workspace.sums, at, self.most_rows * self.packing.width);
                self.run_epilogue(b, (chunk, b.index(0), self.rows), panel, sums);
            });
        }
        let first = b.mul(block, size);
        let panels = if size == 1 { b.index(1) } else { b.min(b.sub(b.index(self.panels), first), size) };
        self.lay_out_codes(b, Panel { batch, number: first }, panels, workspace.codes);
        b.repeat(panels, |b, at| {
            let panel = Panel { batch, number: b.add(first, at) };
            let codes = if self.plan.is_packed(CODES) {
                self.packed(b, panel)
            } else {
                step(b, workspace.codes, at, self.panel_bytes())
            };
            if !self.has_few_rows() {
                return self.run_strips(b, chunk, (panel, codes), workspace);
            }
            self.run_few_rows(b, chunk, &[(panel, codes)], workspace);
            self.run_epilogue(b, (chunk, b.index(0), self.rows), panel, workspace.sums);
        });
    }

    fn run_few_rows(&self, b: &Code, chunk: Chunk, panels: &[(Panel, Pointer)], workspace: &Workspace) {
        let strip = Strip { chunk, first: b.index(0), height: self.most_rows };
        if !self.can_raise_codes(b.target()) {
            return self.run_tile(b, strip, panels, Source::Codes, workspace);
        }
        self.run_tile(b, strip, panels, Source::RaisedCodes, workspace);
        // Raised sums can overflow where the true ones do not.
        let sums = (0..panels.len() as i64 * strip.height * self.vectors).map(|at| at * self.lanes);
        let lower = |at: i64| {
            let sum = b.mul(b.load(workspace.sums, at, self.lanes), 0.5f64.powi(RAISED_BITS));
            b.store(workspace.sums, at, sum);
            b.not(b.lt(b.abs(sum), f64::INFINITY))
        };
        let overflowed = sums.map(lower).reduce(|any, other| b.or(any, other)).expect("a tile has sums");
        b.when(b.unlikely(b.any(overflowed)), |b| self.run_tile(b, strip, panels, Source::Codes, workspace));
    }
}
