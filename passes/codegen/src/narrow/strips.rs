//! Cuts a chunk of rows into strips, and runs each on one panel.

use hloc_dialects::ir::Value;
use hloc_dialects::ops::contraction::ceil_div;
use hloc_dialects::ops::narrow::CODES;

use super::activations::Chunk;
use super::columns::Panel;
use super::tile::{Source, Strip};
use super::{Nest, Workspace};
use crate::builder::{Arg, Code, Pointer};

/// So many independent sums keep the multiply-add units busy.
const BUSY_SUMS: i64 = 8;

impl Nest<'_> {
    pub(super) fn run_strips(&self, b: &Code, chunk: Chunk, (panel, codes): (Panel, Pointer), workspace: &Workspace) {
        let decodes_ahead = !self.is_ready() && !self.widens_in_tiles();
        if decodes_ahead {
            self.decode_panel(b, panel, codes, workspace.decoded);
        }
        let weights = if decodes_ahead { workspace.decoded } else { codes };
        let strips = b.udiv(b.add(chunk.rows, self.height - 1), self.height);
        let steps = b.mul(strips, self.groups * self.steps());
        let pace = match chunk.rows.known() {
            Some(rows) => {
                b.index(ceil_div(self.panel_bytes(), ceil_div(rows, self.height) * self.groups * self.steps()))
            }
            None => b.udiv(b.add(steps, self.panel_bytes() - 1), steps),
        };
        let strip = |b: &Code, first: Value, height: i64| {
            let done = b.mul(b.udiv(first, self.height), self.groups * self.steps());
            let next = b.offset(codes, b.add(b.mul(done, pace), self.panel_bytes()));
            let source = Source::Decoded { next: self.plan.is_packed(CODES).then_some((next, pace)) };
            let source = if self.widens_in_tiles() { Source::Codes } else { source };
            self.run_tile(b, Strip { chunk, first, height }, &[(panel, weights)], source, workspace);
            let live =
                if self.rows.known().is_some() { b.index(height) } else { b.min(b.sub(chunk.rows, first), height) };
            self.run_epilogue(b, (chunk, first, live), panel, workspace.sums);
        };
        let least = ceil_div(BUSY_SUMS, self.vectors);
        let thin =
            if self.is_float() && least < self.height && self.height + least / 2 <= 2 * least { least / 2 } else { 0 };
        // A last strip of unknown height takes the next tile up, whose spare rows are not used.
        let mut short: Vec<i64> = match self.rows.known().map(|rows| (rows - 1) % self.chunk_rows() + 1) {
            Some(rows) if rows > self.height && (1..=thin).contains(&(rows % self.height)) => {
                vec![rows % self.height + self.height - least, least]
            }
            Some(rows) => [rows % self.height].into_iter().filter(|&rest| rest > 0).collect(),
            None => (2..self.height).step_by(2).collect(),
        };
        short.dedup();
        let tallest = short.last().copied().unwrap_or(0);
        let whole = b.mul(b.udiv(b.add(chunk.rows, self.height - 1 - tallest), self.height), self.height);

        // A thin last strip would wait for its own sums, so it shares the rows of the one before.
        let rest = b.sub(chunk.rows, whole);
        let shares = b.and(b.and(b.gt(rest, 0), b.le(rest, thin)), b.gt(whole, 0));
        let whole = b.select(shares, b.sub(whole, self.height), whole);
        let last = b.select(shares, b.add(whole, least), whole);
        if self.most_rows > tallest {
            b.for_range(0, whole, self.height, |b, first| strip(b, first, self.height));
        }
        let rest = b.sub(chunk.rows, last);
        for (above, &height) in [0].iter().chain(&short).zip(&short) {
            let end = b.select(b.and(b.gt(rest, *above), b.le(rest, height)), b.add(last, height), last);
            b.for_range(if height == least { whole } else { last }, end, height, |b, first| strip(b, first, height));
        }
    }
}
