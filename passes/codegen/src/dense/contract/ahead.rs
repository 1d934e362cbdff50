//! Chooses what a contraction's tiles fetch ahead of its use.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::contraction::*;

use super::{Block, Nest};
use crate::builder::{Code, Pointer};
use crate::dense::access::{divide, step};
use crate::dense::prefetch::{LINE_BYTES, Runs, Stream};

/// A buffer of this size is unlikely to be in the second-level cache already.
const FAR_BYTES: i64 = 256 << 10;
const STREAMED_AHEAD: i64 = 2048;
/// The vector operations that fit in the time of a read from memory.
const MULTIPLY_ADDS_PER_MISS: i64 = 1000;

impl Nest<'_> {
    /// `sums` has the start of each row of a tile.
    pub(super) fn prefetch_sums(&self, b: &Code, sums: &[Pointer], width: i64) {
        if let Some(buffer) = self.sums.filter(|&buffer| self.is_far(buffer)) {
            let line = LINE_BYTES / self.element.bytes();
            let deep = self.schedule.block_steps(self.contraction) >= 64;
            let ahead = if deep { 0 } else { self.ahead(buffer) };
            let lines = (0..width).step_by(line as usize).chain(deep.then_some(width - 1));
            lines.for_each(|at| sums.iter().for_each(|&row| b.prefetch(row, ahead + at)));
        }
    }

    /// The epilogue's short rows with gaps between them. `row` gives the present one in any buffer.
    pub(super) fn prefetch_epilogue(&self, b: &Code, row: &dyn Fn(usize) -> Pointer) {
        for buffer in (2..self.buffers.len()).filter(|&buffer| self.sums != Some(buffer) && self.is_far(buffer)) {
            let (line, length) = (LINE_BYTES / self.buffers[buffer].element.bytes(), self.column.size);
            let is_scattered = self.rows.last().is_some_and(|rows| rows.strides[buffer] > length);
            if is_scattered && self.column.strides[buffer] == 1 && length <= 4 * line {
                let later = b.offset(row(buffer), self.ahead(buffer));
                (0..length).step_by(line as usize).for_each(|at| b.prefetch_far(later, at));
            }
        }
    }

    fn is_far(&self, buffer: usize) -> bool {
        let moving = self.contraction.all_axes().filter(|axis| axis.strides[buffer] != 0);
        moving.map(|axis| axis.size).product::<i64>() * self.buffers[buffer].element.bytes() >= FAR_BYTES
    }

    /// How far `buffer` moves in the strips that take as long as a read from memory.
    fn ahead(&self, buffer: usize) -> i64 {
        let Schedule { tile_rows, block_columns, lanes, .. } = *self.schedule;
        let multiply_adds = tile_rows * ceil_div(block_columns, lanes) * self.schedule.block_steps(self.contraction);
        let strips = ceil_div(MULTIPLY_ADDS_PER_MISS, multiply_adds);
        match (self.rows.last(), self.outer.last()) {
            // The first strips of each point would go without, which counts where there are few.
            (Some(rows), outer) if self.strips > strips * if outer.is_some() { 3 } else { 1 } => {
                strips * tile_rows * rows.strides[buffer]
            }
            (_, Some(outer)) => ceil_div(strips, self.strips) * outer.strides[buffer],
            _ => 0,
        }
    }

    /// Has the tile at `column` fetch its share of what comes next. `lhs` is this strip's first row.
    pub(super) fn prefetch(
        &self,
        b: &Code,
        block: &Block,
        strip: Value,
        column: Value,
        lhs: Pointer,
        is_one_loop: bool,
    ) -> Vec<Stream> {
        let Schedule { tile_columns, block_columns, along_depth, .. } = *self.schedule;
        let (tile, tiles) = (divide(b, column, tile_columns).0, block_columns / tile_columns);
        let steps = (is_one_loop && !along_depth).then(|| self.schedule.block_steps(self.contraction));
        let in_block = b.add(b.mul(strip, tiles), tile);
        let shares = [(self.next_block(block), in_block, self.strips * tiles), (self.later_strip(b, lhs), tile, tiles)];
        let mut streams: Vec<Stream> = shares
            .into_iter()
            .filter_map(|(runs, tile, tiles)| Some(runs?.fetch(b, tile, tiles, steps)))
            .flatten()
            .collect();
        for (side, present) in [(LHS, lhs), (RHS, b.offset(block.buffers[RHS], column))] {
            let runs = self.next_steps(block, side).filter(|_| steps.is_some());
            streams
                .extend(runs.into_iter().flat_map(|runs| runs.fetch_down(b, in_block, self.strips * tiles, present)));
        }
        streams.extend(self.fetch_short_rows(b, block, column, steps.is_some()));
        streams
    }

    /// A right factor of short adjacent rows that is read once and in place, as a cache of keys or values is. Each piece
    /// ends before the hardware has found its stride.
    fn fetch_short_rows(&self, b: &Code, block: &Block, column: Value, can_stream: bool) -> Vec<Stream> {
        let is_read_once = self.strips == 1 && self.schedule.rhs == Source::InPlace && self.rhs_bytes >= FAR_BYTES;
        let Some(depth) = self.block_depth(RHS).filter(|_| is_read_once) else { return vec![] };
        let (along, across) = if self.schedule.along_depth { (&depth, self.column) } else { (self.column, &depth) };
        let row_bytes = along.size * self.buffers[RHS].element.bytes();
        if along.strides[RHS] != 1
            || across.strides[RHS] != along.size
            || !(LINE_BYTES..=8 * LINE_BYTES).contains(&row_bytes)
        {
            return vec![];
        }
        let ahead = b.offset(block.buffers[RHS].cast(Element::I8), STREAMED_AHEAD);
        let lines = |bytes: i64| (0..bytes).step_by(LINE_BYTES as usize);
        if self.schedule.along_depth {
            let ahead = step(b, ahead, column, row_bytes);
            lines(self.schedule.tile_columns * row_bytes).for_each(|at| b.prefetch_far(ahead, at));
        }
        lines(row_bytes).filter(|_| can_stream).map(|at| (b.offset(ahead, at), row_bytes)).collect()
    }

    /// A factor that is read in place, a short run at each step, with the runs far apart.
    fn next_steps(&self, block: &Block, side: usize) -> Option<Runs> {
        let depth = self.block_depth(side).filter(|_| self.is_far(side))?;
        let length = match (side, &merge(self.rows, side..=side)[..]) {
            (LHS, [rows]) if rows.strides[LHS] == 1 && self.column.strides[LHS] == 0 && !self.schedule.pack_lhs => {
                rows.size
            }
            (RHS, _) if self.schedule.rhs == Source::InPlace && self.column.strides[RHS] == 1 => {
                self.schedule.block_columns.min(self.column.size)
            }
            _ => return None,
        };
        let (stride, bytes) = (depth.strides[side], self.buffers[side].element.bytes());
        (stride >= 2 * length && length * bytes <= 8 * LINE_BYTES).then_some(Runs {
            start: block.next[side],
            count: depth.size,
            stride,
            length,
        })
    }

    /// The depth of a block, if it is one axis in this factor.
    fn block_depth(&self, side: usize) -> Option<Axis> {
        let mut depth = self.contraction.depth[self.schedule.block_axis..].to_vec();
        depth[0].size = self.schedule.block_depth;
        let [depth] = merge(&depth, side..=side).try_into().ok()?;
        Some(depth)
    }

    fn next_block(&self, block: &Block) -> Option<Runs> {
        let Schedule { tile_columns, block_columns, rhs, .. } = *self.schedule;
        let depth = self.block_depth(RHS).filter(|_| self.is_far(RHS))?;
        let (pitch, columns) = (depth.strides[RHS], block_columns.min(self.column.size));
        let (count, stride, length) = match (rhs, self.column.strides[RHS]) {
            (Source::Prepacked, _) => {
                (block_columns / tile_columns, self.steps() * tile_columns, depth.size * tile_columns)
            }
            (Source::Packed, 1) => (depth.size, pitch, columns),
            (Source::Packed, stride) if pitch == 1 => (columns, stride, depth.size),
            _ => return None,
        };
        Some(Runs { start: block.next[RHS], count, stride, length })
    }

    /// Only for short rows with gaps between them; the hardware does better on the rest.
    fn later_strip(&self, b: &Code, first_row: Pointer) -> Option<Runs> {
        let depth = self.block_depth(LHS).filter(|depth| depth.strides[LHS] == 1 && self.is_far(LHS))?;
        let (count, stride) = (self.schedule.tile_rows, self.rows.last()?.strides[LHS]);
        let is_scattered = stride > depth.size && depth.size * self.element.bytes() <= 4 * LINE_BYTES;
        is_scattered.then(|| Runs { start: b.offset(first_row, self.ahead(LHS)), count, stride, length: depth.size })
    }
}
