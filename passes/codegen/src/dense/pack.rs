//! Copies a block of the right operand into panels one tile wide, so that a tile reads it as a single stream.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::contraction::{Axis, Contraction, ceil_div, count};

use super::access::*;
use crate::builder::{Arg, Code, Pointer};

/// Rows copied together: each panel gets a run of this many, not one line at a time.
const ROWS_AT_ONCE: i64 = 8;

pub struct Panels {
    pub lanes: i64,
    pub width: i64,
    /// The width of the last panel if it is narrower, else 0.
    pub rest: i64,
    pub column_stride: i64,
}

/// `hloc.pack`: all of an operand at once.
pub fn emit(b: &Code, op: Op, nest: &Contraction, from: Pointer, to: Pointer) -> Option<()> {
    let (column, outer) = nest.axes.split_last()?;
    let (lanes, width) = (op.int_attr("lanes")?, op.int_attr("panel")?);
    let panels = Panels { lanes, width, rest: column.size % width, column_stride: column.strides[0] };
    let matrix = ceil_div(column.size, width) * width * count(&nest.depth);
    b.repeat(count(outer), |b, index| {
        let at = [locate(b, from, outer, 0, index), step(b, to, index, matrix)];
        panels.pack(b, at, &Depth::whole(b, &nest.depth), 0, b.index(column.size));
    });
    Some(())
}

impl Panels {
    /// Packs `columns` columns from `at[0]`, which `buffer`'s strides address, to `at[1]`.
    pub fn pack(&self, b: &Code, at: [Pointer; 2], depth: &Depth, buffer: usize, columns: Value) {
        let axes = depth.axes.iter().map(|axis| Axis::new(axis.size, vec![axis.strides[buffer], 0]));
        let depth = Depth { axes: axes.collect(), outermost: depth.outermost }.packed(1, self.width);
        let loops = depth.loops(b, [0, 1]);
        let (&(steps, strides), outer) = loops.split_last().expect("a depth axis");
        let for_panels = |b: &Code, [from, to]: [Pointer; 2], body: &dyn Fn(&Code, [Pointer; 2], i64)| {
            for_pieces(b, columns, self.width, self.rest, &|b, column, width| {
                body(b, [step(b, from, column, self.column_stride), step(b, to, column, count(&depth.axes))], width);
            });
        };
        for_nest(b, outer, at, &|b, at| {
            if self.column_stride != 1 && strides[0] == 1 && self.lanes > 1 {
                return for_panels(b, at, &|b, at, width| self.transpose(b, at, steps, width));
            }
            b.for_range(0, steps, ROWS_AT_ONCE, |b, first| {
                let rows = match steps.known() {
                    Some(steps) => piece(b, first, ROWS_AT_ONCE, steps),
                    None => b.min(b.sub(steps, first), ROWS_AT_ONCE),
                };
                for_panels(b, [0, 1].map(|side| step(b, at[side], first, strides[side])), &|b, at, width| {
                    for_nest(b, &[(rows, strides)], at, &|b, at| self.copy_row(b, at, width));
                });
            });
        });
    }

    fn copy_row(&self, b: &Code, [from, to]: [Pointer; 2], width: i64) {
        let copy = |b: &Code, start: Value, count: i64| {
            let lanes = Lanes { lanes: self.lanes, count, stride: self.column_stride };
            b.store(to, start, lanes.load_as(b, step(b, from, start, self.column_stride), to.element));
        };
        if self.column_stride == 1 {
            vectors(width, self.lanes).for_each(|(start, lanes)| copy(b, b.index(start), lanes.count));
        } else {
            for_pieces(b, b.index(width), self.lanes, width % self.lanes, &copy);
        }
    }

    /// One panel from columns that are each contiguous.
    ///
    /// Shuffles are cheap only inside 128-bit groups, so the loads do the rest: each vector is put together from the
    /// same few steps of as many columns as it has groups, and then every group is transposed in itself.
    fn transpose(&self, b: &Code, [from, to]: [Pointer; 2], steps: Value, width: i64) {
        let group = (16 / to.element.bytes()).min(self.lanes);
        let whole = steps.known().map_or_else(|| b.and(steps, -group), |steps| b.index(steps & -group));
        let zip = |half: i64| -> Vec<i32> {
            let pick = |lane: i64| lane / group * group + half * group / 2 + lane % group / 2 + lane % 2 * self.lanes;
            (0..self.lanes).map(|lane| pick(lane) as i32).collect()
        };
        for_pieces(b, b.index(width), self.lanes, width % self.lanes, &|b, start, count| {
            let (from, to) = (step(b, from, start, self.column_stride), b.offset(to, start));
            b.for_range(0, whole, group, |b, k| {
                let (from, to) = (b.offset(from, k), step(b, to, k, self.width));
                let part = |column: i64| b.load(from, column.min(count - 1) * self.column_stride, group);
                let row = |first: i64| {
                    let parts: Vec<Value> = (first..self.lanes).step_by(group as usize).map(part).collect();
                    widen(b, b.concatenate(&parts), from.element, to.element)
                };
                let mut rows: Vec<Value> = (0..group).map(row).collect();
                for _ in 0..group.ilog2() {
                    let pairs = rows.iter().zip(&rows[rows.len() / 2..]);
                    rows = pairs.flat_map(|(&x, &y)| [0, 1].map(|half| b.shuffle(x, y, &zip(half)))).collect();
                }
                (0..).zip(rows).for_each(|(k, row): (i64, Value)| b.store(to, k * self.width, row));
            });
            b.for_range(whole, steps, 1, |b, k| {
                let lanes = Lanes { lanes: self.lanes, count, stride: self.column_stride };
                b.store(step(b, to, k, self.width), 0, lanes.load_as(b, b.offset(from, k), to.element));
            });
        });
    }
}
