//! Spreads independent items over the pool, giving each task its own workspace.

use crate::sizes::live_items;
use std::cell::Cell;
use std::ops::Range;

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::machine::MachineModel;

use super::{Array, Flow, Number};
use crate::frame::Frame;

/// Formulas count rough cycles, of which the hardware overlaps several.
pub fn tasks_worth(machine: &MachineModel, cycles: i64) -> i64 {
    machine.tasks_for(cycles.saturating_mul(3) / 10)
}

/// One task's memory, which grows as its code is written.
pub struct Workspace<'a> {
    start: Array<'a>,
    used: Cell<i64>,
    peak: Cell<i64>,
}

impl<'a> Workspace<'a> {
    pub fn new(start: Array<'a>) -> Self {
        Self { start, used: Cell::new(0), peak: Cell::new(0) }
    }

    /// Uninitialised, and aligned to a cache line.
    pub fn array(&self, element: Element, count: i64) -> Array<'a> {
        let offset = self.used.get();
        self.used.set(offset.saturating_add(count.saturating_mul(element.bytes())).saturating_add(63) & !63);
        self.peak.set(self.peak.get().max(self.used.get()));
        self.start.at(offset).cast(element)
    }

    /// What `body` allocates is free again after it.
    pub fn scoped<T>(&self, body: impl FnOnce() -> T) -> T {
        let before = self.used.get();
        let result = body();
        self.used.set(before);
        result
    }
}

/// Runs `body` on each of `count` items that take about `cycles` each.
pub fn distribute<'a>(
    f: Flow<'a>,
    frame: &Frame,
    count: i64,
    cycles: i64,
    body: impl FnOnce(&Workspace<'a>, Number<'a>),
) {
    let limit =
        tasks_worth(f.target(), count.saturating_mul(cycles)).min(count).clamp(1, f.target().max_threads.max(1));
    let (outer, mut bytes) = (f.code(), 0);
    let memory = f.array(frame.workspace(&outer, Element::I8, 0));
    outer.distribute(frame.pool, live_items(&outer, frame, count), limit, |b, task, first, end| {
        f.inside(b, || {
            // The size of a slice is filled in once the body is written.
            let offset = (limit > 1).then(|| b.op("llvm.mul", &[task, task], &[Type::integer(64)], &[]));
            let start = offset.map_or(memory, |offset| memory.at(f.number(offset.result(0), Element::I64)));
            let workspace = Workspace::new(start);
            f.each(f.number(first, Element::I64), f.number(end, Element::I64), |item| body(&workspace, item));
            bytes = workspace.peak.get();
            if let Some(offset) = offset {
                offset.set_operand(1, b.index(bytes));
            }
        })
    });
    frame.workspace(&outer, Element::I8, bytes.saturating_mul(limit));
}

impl<'a> Flow<'a> {
    /// Shares `0..count` among at most `limit` tasks, if work of this many `cycles` pays for that.
    /// `body` gets the number of a task and its items.
    pub fn share(
        self,
        (pool, limit): (Value, i64),
        count: Number<'a>,
        cycles: Number<'a>,
        body: impl FnOnce(Number<'a>, Range<Number<'a>>),
    ) {
        if limit <= 1 {
            return body(self.int(0), self.int(0)..count);
        }
        let (b, index) = (self.code(), |value| self.number(value, Element::I64));
        let pool = b.select(cycles.ge(2 * self.target().wake_cycles).value, pool, b.null());
        b.distribute(pool, count.value, limit, |b, task, first, end| {
            self.inside(b, || body(index(task), index(first)..index(end)))
        });
    }
}
