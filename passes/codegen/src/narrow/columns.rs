//! A panel's columns in the buffers that are addressed by strides.

use hloc_dialects::ir::Value;
use hloc_dialects::ops::contraction::merge;

use super::Nest;
use crate::builder::{Code, Pointer};
use crate::dense::access::{Lanes, locate};

#[derive(Clone, Copy)]
pub struct Panel {
    pub batch: Value,
    pub number: Value,
}

/// One vector of a panel: its first column, and how many of its lanes are columns.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: Value,
    pub count: i64,
}

impl Nest<'_> {
    /// Its number among the panels of the whole batch.
    pub(super) fn place_of(&self, b: &Code, panel: Panel) -> Value {
        b.add(b.mul(panel.batch, self.panels), panel.number)
    }

    pub(super) fn at_batch(&self, b: &Code, buffer: usize, batch: Value) -> Pointer {
        locate(b, self.buffers[buffer], self.roles.batch, buffer, batch)
    }

    /// Runs `body` on the panel's vectors. A last panel that is not full has code of its own.
    pub(super) fn with_spans(&self, b: &Code, panel: Panel, body: &dyn Fn(&Code, &[Span]) -> Vec<Value>) -> Vec<Value> {
        let width = self.packing.width;
        let run = |b: &Code, columns: i64| {
            let span = |at: i64| Span {
                first: b.add(b.mul(panel.number, width), at),
                count: (columns - at).clamp(0, self.lanes),
            };
            body(b, &(0..width).step_by(self.lanes as usize).map(span).collect::<Vec<_>>())
        };
        match self.columns % width {
            0 => run(b, width),
            rest if self.panels == 1 => run(b, rest),
            rest => b.if_else(b.eq(panel.number, self.panels - 1), |b| run(b, rest), |b| run(b, width)),
        }
    }

    /// The span's lanes in `buffer`, if they are evenly spaced there.
    fn lanes_in(&self, buffer: usize, span: Span) -> Option<Lanes> {
        let axes = merge(self.roles.columns, buffer..=buffer);
        let inner = axes.last().filter(|inner| axes.len() == 1 || inner.size % self.lanes == 0)?;
        Some(Lanes { lanes: self.lanes, count: span.count, stride: inner.strides[buffer] })
    }

    pub(super) fn column(&self, b: &Code, buffer: usize, start: Pointer, column: Value) -> Pointer {
        locate(b, start, self.roles.columns, buffer, column)
    }

    /// `start` is where column 0 is in `buffer`.
    pub(super) fn load_span(&self, b: &Code, buffer: usize, start: Pointer, span: Span) -> Value {
        let zeros = b.bits(0, start.element, self.lanes);
        let at = |lane: i64| self.column(b, buffer, start, b.add(span.first, lane));
        match self.lanes_in(buffer, span) {
            Some(lanes) if span.count > 0 => lanes.load(b, at(0)),
            _ => (0..span.count).fold(zeros, |vector, lane| b.insert(vector, lane, b.load(at(lane), 0, 1))),
        }
    }

    pub(super) fn store_span(&self, b: &Code, buffer: usize, start: Pointer, span: Span, x: Value) {
        let at = |lane: i64| self.column(b, buffer, start, b.add(span.first, lane));
        match self.lanes_in(buffer, span) {
            Some(lanes) => lanes.store(b, at(0), x),
            None => (0..span.count).for_each(|lane| b.store(at(lane), 0, b.extract(x, lane))),
        }
    }
}
