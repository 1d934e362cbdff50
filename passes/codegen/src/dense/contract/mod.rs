//! The loops of an `hloc.contract` around its tiles:
//!
//! ```text
//! for each point of the outer axes, and each block of columns:
//!     for each block of depth:
//!         pack the right operand's block                  (stays in the second-level cache)
//!         for each strip of rows:                         (stays in the first)
//!             for each tile across the block: add its sums to those of the earlier depth blocks
//!             after the last depth block, run the epilogue on the strip
//! ```
//!
//! Tasks take runs of consecutive strips. A last strip that is too short repeats its last row, so it needs no code of
//! its own: a tile reads all that it needs before it writes, and the copies write equal values.

mod ahead;

use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::contraction::*;

use super::access::*;
use super::epilogue::Epilogue;
use super::pack::Panels;
use super::prefetch::LINE_BYTES;
use super::tile::{Factor, Tile};
use crate::builder::{Arg, Code, Pointer};
use crate::frame::Frame;
use crate::sizes::{Sizes, pool_for};

struct Nest<'a> {
    contraction: &'a Contraction,
    schedule: &'a Schedule,
    outer: &'a [Axis],
    rows: &'a [Axis],
    column: &'a Axis,
    buffers: Vec<Pointer>,
    element: Element,
    has_addend: bool,
    /// The size of the whole array that the right factor lies in.
    rhs_bytes: i64,
    /// The buffer that holds the sums, unless they are staged in the workspace.
    sums: Option<usize>,
    epilogue: Option<Epilogue<'a>>,
    strips: i64,
    depth_blocks: i64,
    sizes: Sizes,
    live: Live,
}

/// The counts at run time. They are constants where no axis has a limit.
struct Live {
    rows: Value,
    strips: Value,
    /// In whole tiles.
    columns: Value,
    column_blocks: Value,
    /// Of the depth axis that is cut into blocks, and how many blocks that makes.
    cut: Value,
    chunks: Value,
    /// At least one, which stores the zeros of an empty sum.
    depth_blocks: Value,
}

impl Live {
    fn new(b: &Code, sizes: &Sizes, contraction: &Contraction, schedule: &Schedule, element: Element) -> Self {
        let (_, rows, column) = schedule.roles(contraction);
        let unit = (1..)
            .map(|tiles| tiles * schedule.tile_columns)
            .find(|unit| !schedule.along_depth || unit % b.target().lanes(element) == 0);
        let unit = unit.unwrap_or(1)
            * if schedule.along_depth { 1 } else { ceil_div(b.target().lanes(element), schedule.lanes) };
        let columns = sizes.count(
            b,
            column.limit.as_ref().map(|limit| limit.divided(unit).stepped(unit, 0)).as_ref(),
            column.size,
        );
        let (rows, (around, cut)) = (live_count(b, sizes, rows), contraction.depth.split_at(schedule.block_axis));
        let (around, mut cut) = (live_count(b, sizes, around), live_count(b, sizes, &cut[..1]));
        let at_least_one = |count: Value| count.known().map_or_else(|| b.max(count, 1), |count| b.index(count.max(1)));
        if around.known().is_none_or(|around| around == 0) {
            cut = b.select(b.gt(around, 0), cut, 0);
        }
        let chunks = at_least_one(pieces(b, cut, schedule.block_depth));
        let (strips, column_blocks) = (pieces(b, rows, schedule.tile_rows), pieces(b, columns, schedule.block_columns));
        Self {
            rows,
            strips,
            columns,
            column_blocks,
            cut,
            chunks,
            depth_blocks: at_least_one(product(b, [around, chunks])),
        }
    }
}

/// A task's own memory.
struct Workspace {
    panels: Pointer,
    strip: Pointer,
    staged: Pointer,
}

/// One block of columns and depth.
struct Block {
    /// Every buffer at the block's first column and, for the factors, its first step.
    buffers: Vec<Pointer>,
    columns: Value,
    depth: Depth,
    /// Its number among the depth blocks.
    number: Value,
    /// Each factor's next block.
    next: [Pointer; 2],
}

pub fn emit(b: &Code, frame: &Frame, op: Op, contraction: &Contraction, buffers: Vec<Pointer>) -> Option<()> {
    let schedule = &Schedule::of(op)?;
    let (outer, rows, column) = schedule.roles(contraction);
    let (operands, has_addend) = (op.operand_count(), op.attr("addend").is_some());
    let sizes = Sizes::load(b, frame.kernel.0, &frame.operands);
    let nest = Nest {
        contraction,
        schedule,
        outer,
        rows,
        column,
        buffers,
        element: op.body().argument(0).element(),
        has_addend,
        rhs_bytes: op.operand(RHS).shape().bytes(),
        sums: schedule.sums.map(|result| operands + result),
        epilogue: Epilogue::of(op, schedule, column),
        strips: ceil_div(count(rows), schedule.tile_rows),
        depth_blocks: schedule.depth_blocks(contraction),
        live: Live::new(b, &sizes, contraction, schedule, op.body().argument(0).element()),
        sizes,
    };
    nest.allow_reuse(frame, op);

    let steps = schedule.block_steps(contraction);
    let sizes = [
        if schedule.rhs == Source::Packed { steps * schedule.block_columns } else { 0 },
        if schedule.pack_lhs { steps * schedule.tile_rows } else { 0 },
        if schedule.sums.is_none() { schedule.tile_rows * schedule.block_columns } else { 0 },
    ]
    .map(|size| round_up(size, LINE_BYTES / nest.element.bytes()));
    let memory = sizes.map(|size| frame.workspace(b, nest.element, size * schedule.tasks));
    let limited = contraction.all_axes().filter(|axis| axis.limit.is_some());
    let shares: Vec<_> = limited.map(|axis| (nest.sizes.count(b, axis.limit.as_ref(), axis.size), axis.size)).collect();
    let worth = b.target().tasks_for(contraction.multiply_adds() as i64 / (2 * schedule.lanes)).max(schedule.tasks);
    let all = product(b, [live_count(b, &nest.sizes, outer), nest.live.column_blocks, nest.live.strips]);
    b.distribute(pool_for(b, frame.pool, worth, &shares), all, schedule.tasks, |b, task, low, high| {
        let [panels, strip, staged] = [0, 1, 2].map(|part| step(b, memory[part], task, sizes[part]));
        nest.run_task(b, low, high, &Workspace { panels, strip, staged });
    });
    Some(())
}

impl Nest<'_> {
    /// A result may take the place of an input of the same layout, as long as the input is read first.
    fn allow_reuse(&self, frame: &Frame, op: Op) {
        let operands = op.operand_count();
        for (result, operand) in (0..op.result_count()).flat_map(|result| (2..operands).map(move |at| (result, at))) {
            let (written, offsets) = (operands + result, &self.contraction.offsets);
            let same_layout = self.contraction.axes.iter().all(|axis| axis.strides[written] == axis.strides[operand]);
            let read_first = self.sums != Some(written) || self.has_addend && operand == ADDEND;
            let same_size = op.operand(operand).element() == op.result(result).element()
                && op.operand(operand).shape().count() == op.result(result).shape().count();
            let is_argument = op.operand(operand).defining_op().is_none();
            if same_layout && offsets[written] == offsets[operand] && same_size && read_first && is_argument {
                frame.may_reuse(result, op.operand(operand).index());
            }
        }
    }

    fn run_task(&self, b: &Code, low: Value, high: Value, workspace: &Workspace) {
        let strips = if self.live.strips.known().is_some() { self.live.strips } else { b.max(self.live.strips, 1) };
        b.for_range(divide(b, low, strips).0, pieces(b, high, strips), 1, |b, index| {
            let (first, last) = if self.strips == 1 || high.known().is_some() {
                (b.index(0), strips)
            } else {
                let before = b.mul(index, strips);
                (b.max(b.sub(low, before), 0), b.min(b.sub(high, before), strips))
            };
            b.repeat(self.live.depth_blocks, |b, number| {
                let block = self.block(b, index, number, workspace);
                b.for_range(first, last, 1, |b, strip| self.run_strip(b, &block, strip, workspace));
            });
        });
    }

    /// Where `buffer` is at the start of block `index` of the outer axes and columns, and block `number` of depth.
    fn start(&self, b: &Code, buffer: usize, index: Value, number: Value) -> Pointer {
        let Schedule { block_columns, block_axis, block_depth, .. } = *self.schedule;
        let (outer, column_block) = divide(b, index, self.live.column_blocks);
        let pointer = locate_live(b, &self.sizes, self.buffers[buffer], self.outer, buffer, outer);
        let pointer = step(b, pointer, column_block, block_columns * self.tile_stride(buffer, self.steps()));
        let cut = &self.contraction.depth[block_axis];
        let (around, chunk) = divide(b, number, self.live.chunks);
        let pointer = locate_live(b, &self.sizes, pointer, &self.contraction.depth[..block_axis], buffer, around);
        step(b, pointer, chunk, block_depth * cut.strides[buffer])
    }

    fn steps(&self) -> i64 {
        count(&self.contraction.depth)
    }

    /// The stride of a tile's first column, where panels of `panel_steps` are the right operand's own layout.
    fn tile_stride(&self, buffer: usize, panel_steps: i64) -> i64 {
        if buffer == RHS && self.schedule.rhs == Source::Prepacked { panel_steps } else { self.column.strides[buffer] }
    }

    /// Finds a block and packs it.
    fn block(&self, b: &Code, index: Value, number: Value, workspace: &Workspace) -> Block {
        let Schedule { block_columns, block_axis, block_depth, tile_columns, lanes, .. } = *self.schedule;
        let first_column = b.mul(divide(b, index, self.live.column_blocks).1, block_columns);
        let columns = piece(b, first_column, block_columns, self.live.columns);
        let mut axes = self.contraction.depth[block_axis..].to_vec();
        let chunk = divide(b, number, self.live.chunks).1;
        let outermost = piece(b, b.mul(chunk, block_depth), block_depth, self.live.cut);
        axes[0].size = block_depth;
        let mut depth = Depth { axes, outermost };

        let mut buffers: Vec<Pointer> =
            (0..self.buffers.len()).map(|buffer| self.start(b, buffer, index, number)).collect();
        if self.schedule.rhs == Source::Packed {
            let (rest, column_stride) = (self.column.size % tile_columns, self.column.strides[RHS]);
            let panels = Panels { lanes, width: tile_columns, rest, column_stride };
            panels.pack(b, [buffers[RHS], workspace.panels], &depth, RHS, columns);
            (buffers[RHS], depth) = (workspace.panels, depth.packed(RHS, tile_columns));
        }
        let (carry, following) = divide(b, b.add(number, 1), self.live.depth_blocks);
        let next = [LHS, RHS].map(|side| self.start(b, side, b.add(index, carry), following));
        Block { buffers, columns, depth, number, next }
    }

    /// Where each row of a strip is in `buffer`; a single pointer if that is the same for all.
    fn row_pointers(&self, b: &Code, block: &Block, buffer: usize, first_row: Value) -> Vec<Pointer> {
        let (height, rows) = (self.schedule.tile_rows, merge(self.rows, buffer..=buffer));
        let at = |row: Value| locate_live(b, &self.sizes, block.buffers[buffer], &rows, buffer, row);
        match rows.last() {
            _ if rows.iter().all(|axis| axis.strides[buffer] == 0) => vec![block.buffers[buffer]],
            Some(inner) if inner.size % height == 0 && inner.limit.is_none() => {
                let first = at(first_row);
                (0..height).map(|row| b.offset(first, row * inner.strides[buffer])).collect()
            }
            _ => {
                let known = self.live.rows.known();
                let past_the_end =
                    |row: i64| known.map_or(row > 0, |rows| (ceil_div(rows, height) - 1) * height + row >= rows);
                let last = known.map_or_else(|| b.sub(self.live.rows, 1), |rows| b.index(rows - 1));
                let clamped = |row: i64| b.min(b.add(first_row, row), last);
                (0..height)
                    .map(|row| at(if past_the_end(row) { clamped(row) } else { b.add(first_row, row) }))
                    .collect()
            }
        }
    }

    fn run_strip(&self, b: &Code, block: &Block, strip: Value, workspace: &Workspace) {
        let Schedule { tile_rows, tile_columns, block_columns, lanes, along_depth, .. } = *self.schedule;
        let first_row = if self.strips == 1 { b.index(0) } else { b.mul(strip, tile_rows) };
        let rows_of = |buffer: usize| self.row_pointers(b, block, buffer, first_row);
        let (mut lhs, rhs, mut depth) = (rows_of(LHS), rows_of(RHS), block.depth.clone());
        let unpacked = lhs[0];
        if self.schedule.pack_lhs {
            self.pack_strip(b, &lhs, first_row, &depth, workspace.strip);
            lhs = (0..tile_rows).map(|row| b.offset(workspace.strip, row)).collect();
            depth = depth.packed(LHS, tile_rows);
        }
        let staged = |b: &Code, row: Value| step(b, workspace.staged, row, block_columns);
        let sums = self.sums.map_or_else(|| (0..tile_rows).map(|row| staged(b, b.index(row))).collect(), rows_of);
        let addend = self.has_addend.then(|| rows_of(ADDEND));
        let loops = depth.loops(b, [LHS, RHS]);

        for_pieces(b, block.columns, tile_columns, self.column.size % tile_columns, &|b, column, width| {
            let streams = self.prefetch(b, block, strip, column, unpacked, loops.len() == 1);
            let moved = |rows: &[Pointer], stride: i64| {
                rows.iter().map(|&row| step(b, row, column, stride)).collect::<Vec<_>>()
            };
            let lhs_stride = self.column.strides[LHS];
            let (rhs, rhs_stride) = match self.schedule.rhs {
                Source::InPlace => (moved(&rhs, self.column.strides[RHS]), self.column.strides[RHS]),
                Source::Packed => (moved(&rhs, count(&depth.axes)), 1),
                Source::Prepacked => (moved(&rhs, self.steps()), 1),
            };
            let factors = [
                Factor { rows: moved(&lhs, lhs_stride), column_stride: lhs_stride, is_padded: false },
                Factor { rows: rhs, column_stride: rhs_stride, is_padded: self.schedule.rhs != Source::InPlace },
            ];
            let height = tile_rows as usize;
            let tile =
                Tile { factors, height, width, lanes, along_depth, element: self.element, loops: &loops, streams };
            let addend = addend.as_ref().map(|rows| moved(rows, self.column.strides[ADDEND]));
            self.accumulate(b, block, &tile, &moved(&sums, 1), addend.as_deref());
        });

        let Some(epilogue) = &self.epilogue else { return };
        let finish = |b: &Code| {
            b.repeat(piece(b, first_row, tile_rows, self.live.rows), |b, row| {
                let at = |buffer: usize| {
                    locate_live(b, &self.sizes, block.buffers[buffer], self.rows, buffer, b.add(first_row, row))
                };
                self.prefetch_epilogue(b, &at);
                epilogue.run(b, self.sums.map_or_else(|| staged(b, row), at), &at, block.columns);
            });
        };
        if self.depth_blocks == 1 {
            finish(b)
        } else {
            b.when(b.eq(b.add(block.number, 1), self.live.depth_blocks), finish)
        }
    }

    /// Runs a tile, and stores its sums on top of those of the earlier depth blocks or of the addend.
    fn accumulate(&self, b: &Code, block: &Block, tile: &Tile, sums: &[Pointer], addend: Option<&[Pointer]>) {
        let places =
            (0..tile.height).flat_map(|row| vectors(tile.width, tile.lanes).map(move |(at, lanes)| (row, at, lanes)));
        self.prefetch_sums(b, sums, tile.width);
        let own = tile.sums(b).concat();
        let plus = |b: &Code, rows: &[Pointer], stride: i64| -> Vec<Value> {
            let earlier = |(row, at, lanes): (usize, i64, Lanes)| {
                lanes.with_stride(stride).load(b, b.offset(rows[row % rows.len()], at * stride))
            };
            own.iter().zip(places.clone()).map(|(&sum, place)| b.add(sum, earlier(place))).collect()
        };
        let first = |b: &Code| addend.map_or_else(|| own.clone(), |rows| plus(b, rows, self.column.strides[ADDEND]));
        let totals = match self.depth_blocks {
            1 => first(b),
            _ => b.if_else(b.eq(block.number, 0), first, |b| plus(b, sums, 1)),
        };
        for (total, (row, at, lanes)) in totals.into_iter().zip(places.clone()) {
            lanes.store(b, b.offset(sums[row], at), total);
        }
    }

    /// Copies a strip of the left operand so that its rows are neighbours at each step.
    fn pack_strip(&self, b: &Code, rows: &[Pointer], first_row: Value, depth: &Depth, to: Pointer) {
        let height = self.schedule.tile_rows;
        let loops = depth.clone().packed(RHS, height).loops(b, [LHS, RHS]);
        let together = |b: &Code| {
            for_nest(b, &loops, [rows[0], to], &|b, [from, to]| {
                b.prefetch_far(from, LINE_BYTES / self.element.bytes());
                b.store(to, 0, b.load(from, 0, height));
            });
            vec![]
        };
        let apart = |b: &Code| {
            b.repeat(height, |b, row| {
                let pick = |chosen: Value, (at, other): (i64, &Pointer)| b.select(b.eq(row, at), other.address, chosen);
                let from = Pointer { address: (0..).zip(rows).skip(1).fold(rows[0].address, pick), ..rows[0] };
                for_nest(b, &loops, [from, b.offset(to, row)], &|b, [from, to]| b.store(to, 0, b.load(from, 0, 1)));
            });
            vec![]
        };
        let axes = merge(self.rows, LHS..=LHS);
        match axes.last().filter(|inner| inner.strides[LHS] == 1) {
            Some(inner) if inner.limit.is_some() => {
                let size = self.sizes.count(b, inner.limit.as_ref(), inner.size);
                b.if_else(b.le(b.add(b.urem(first_row, size), height), size), together, apart)
            }
            Some(inner) if inner.size % height == 0 => together(b),
            Some(inner) => b.if_else(b.le(b.urem(first_row, inner.size), inner.size - height), together, apart),
            None => apart(b),
        };
    }
}
