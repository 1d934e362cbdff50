//! The region of an `hloc.contract`, run along one row of finished sums.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::COSTLY;
use hloc_dialects::ops::contraction::{Axis, Schedule};

use super::access::{Lanes, step, whole_then_rest};
use crate::builder::{Code, Pointer};
use crate::elementwise;

/// How many vectors a product's epilogue takes in one step. A long chain of ops would wait for its own results.
pub fn vectors_at_once(b: &Code, product: Op) -> i64 {
    let cost: i64 = product.body().ops().iter().map(|op| op.kind().cost()).sum();
    if cost >= COSTLY && b.target().vector_bits > 0 { 2 } else { 1 }
}

pub struct Epilogue<'a> {
    op: Op,
    column: &'a Axis,
    /// The buffers of the region's arguments after the sum.
    inputs: Vec<usize>,
    /// The results that are not the sums where they already lie.
    written: Vec<usize>,
    /// Blocks begin at multiples of this.
    block_columns: i64,
}

impl<'a> Epilogue<'a> {
    /// `None` if there is nothing left to do once the sums are stored.
    pub fn of(op: Op, schedule: &Schedule, column: &'a Axis) -> Option<Self> {
        let (body, returned) = (op.body(), op.body().returned());
        let is_done = |result: usize| schedule.sums == Some(result) && returned[result] == body.argument(0);
        let written: Vec<usize> = (0..returned.len()).filter(|&result| !is_done(result)).collect();
        let inputs = (op.operand_count() + 1 - body.argument_count()..op.operand_count()).collect();
        (!written.is_empty()).then_some(Self { op, column, inputs, written, block_columns: schedule.block_columns })
    }

    /// `row` gives the start of this row in any buffer.
    pub fn run(&self, b: &Code, sums: Pointer, row: &dyn Fn(usize) -> Pointer, columns: Value) {
        let wanted = b.target().lanes(sums.element) * vectors_at_once(b, self.op);
        let mut lanes = wanted.min((self.column.size as u64).next_power_of_two() as i64);
        if self.block_columns < self.column.size {
            lanes = lanes.min(1 << self.block_columns.trailing_zeros());
        }
        let inputs: Vec<(usize, Pointer)> = self.inputs.iter().map(|&buffer| (buffer, row(buffer))).collect();
        let outputs: Vec<Pointer> = self.written.iter().map(|result| row(self.op.operand_count() + result)).collect();
        let piece = |b: &Code, column: Value, count: i64| {
            let place = |buffer: usize, row: Pointer| {
                let stride = self.column.strides[buffer];
                (Lanes { lanes, count, stride }, step(b, row, column, stride))
            };
            let mut arguments = vec![Lanes::contiguous(lanes, count).load(b, b.offset(sums, column))];
            arguments
                .extend(inputs.iter().map(|&(buffer, row)| place(buffer, row)).map(|(lanes, at)| lanes.load(b, at)));
            let values = elementwise::emit_region(b, self.op.region(0), &arguments);
            for (&result, &row) in self.written.iter().zip(&outputs) {
                let (lanes, at) = place(self.op.operand_count() + result, row);
                lanes.store(b, at, values[result]);
            }
        };
        let whole = |end: Value| b.for_independent(0, end, lanes, |b, column| piece(b, column, lanes));
        whole_then_rest(b, columns, lanes, self.column.size % lanes, whole, &piece);
    }
}
