//! Fetches what later tiles will read while the present ones compute.
//!
//! The hardware finds long sequential streams by itself, but not the many short rows of a block.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::contraction::ceil_div;

use super::access::{divide, step};
use crate::builder::{Code, Pointer};

pub const LINE_BYTES: i64 = 64;
/// More prefetches than this in a row only wait for each other.
const MOST_AT_ONCE: i64 = 96;
/// Each takes a load slot and a register in the innermost loop.
const MOST_STREAMS: i64 = 2;

/// Runs of elements at equal distances.
pub struct Runs {
    pub start: Pointer,
    pub count: i64,
    pub stride: i64,
    pub length: i64,
}

/// A byte address that a tile prefetches as it goes, and how far it moves at each step of depth.
pub type Stream = (Pointer, i64);

impl Runs {
    /// Fetches the share that falls to tile number `tile` of `tiles`. If the tile is one loop of `steps`, that is left
    /// to the streams returned, which spread it out and so never stall; otherwise it is done here.
    pub fn fetch(&self, b: &Code, tile: Value, tiles: i64, steps: Option<i64>) -> Vec<Stream> {
        let bytes = self.start.element.bytes();
        let parts = (tiles / self.count).clamp(1, ceil_div(self.length * bytes, LINE_BYTES));
        let (pieces, length) = (self.count * parts, ceil_div(self.length, parts));
        let share = ceil_div(pieces, tiles);
        let piece = |b: &Code, index: Value| {
            let (run, part) = divide(b, b.min(b.add(b.mul(tile, share), index), pieces - 1), parts);
            step(b, step(b, self.start, run, self.stride), part, length).cast(Element::I8)
        };
        let is_aligned = (self.stride * bytes) % LINE_BYTES == 0 && (length * bytes) % LINE_BYTES == 0;
        let lines = ceil_div(length * bytes, LINE_BYTES) + i64::from(!is_aligned);
        if let Some(steps) = steps.filter(|&steps| share <= MOST_STREAMS && share * lines >= 8 && lines <= steps) {
            return (0..share).map(|index| (piece(b, b.index(index)), ceil_div(length * bytes, steps))).collect();
        }
        if share * lines <= MOST_AT_ONCE {
            b.repeat(share, |b, index| {
                let piece = piece(b, index);
                match lines {
                    ..=4 => (0..lines).for_each(|line| b.prefetch_far(piece, line * LINE_BYTES)),
                    _ => b.for_range(0, lines * LINE_BYTES, LINE_BYTES, |b, at| b.prefetch_far(piece, at)),
                }
            });
        }
        vec![]
    }

    /// For runs that a tile meets one at each step: the streams with which tile number `tile` of `tiles` fetches its
    /// share of the lines of each. A tile with no share asks for its `present` runs, which costs nothing.
    pub fn fetch_down(&self, b: &Code, tile: Value, tiles: i64, present: Pointer) -> Vec<Stream> {
        let bytes = self.start.element.bytes();
        let lines = ceil_div(self.length * bytes, LINE_BYTES);
        let share = ceil_div(lines, tiles).min(MOST_STREAMS);
        let last = b.offset(self.start.cast(Element::I8), self.length * bytes - 1);
        let start = |index: i64| {
            let line = b.add(b.mul(tile, share), index);
            let later = step(b, last, line, -LINE_BYTES);
            Pointer { address: b.select(b.lt(line, lines), later.address, present.address), ..later }
        };
        (0..share).map(|index| (start(index), self.stride * bytes)).collect()
    }
}
