//! A chunk of rows, each as one run in the type that the products take.

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::contraction::{Axis, LHS, count, merge, round_up};
use hloc_dialects::ops::narrow::{MIDDLE_CODE, Product};

use super::{Nest, Workspace};
use crate::builder::{Code, Pointer};
use crate::dense::access::{Lanes, for_pieces, locate, locate_live, step, widen};

#[derive(Clone, Copy)]
pub struct Chunk {
    pub batch: Value,
    pub first: Value,
    pub rows: Value,
}

impl Nest<'_> {
    pub(super) fn activation_element(&self) -> Element {
        match self.packing.product {
            Product::Float => Element::F32,
            Product::Pairs => Element::I16,
            Product::Quads | Product::Short | Product::Bytes => self.buffers[LHS].element,
        }
    }

    pub(super) fn copies_activations(&self) -> bool {
        let depth = merge(&[self.roles.groups, self.roles.within].concat(), LHS..=LHS);
        self.buffers[LHS].element != Element::F32 || depth.len() > 1 || depth.iter().any(|axis| axis.strides[LHS] != 1)
    }

    /// An odd number of cache lines keeps the rows of a strip in different sets.
    pub(super) fn row_bytes(&self) -> i64 {
        round_up(4 * self.groups * self.steps(), 64) | 64
    }

    /// Where `row` of the chunk is in a buffer that is addressed by strides.
    pub(super) fn at_row(&self, b: &Code, buffer: usize, chunk: Chunk, row: Value) -> Pointer {
        locate_live(
            b,
            &self.sizes,
            self.at_batch(b, buffer, chunk.batch),
            self.roles.rows,
            buffer,
            b.add(row, chunk.first),
        )
    }

    /// A row as the products read it, with four bytes for each step.
    pub(super) fn activations(&self, b: &Code, chunk: Chunk, row: Value, workspace: &Workspace) -> Pointer {
        match self.copies_activations() {
            true => step(b, workspace.activations, row, self.row_bytes()).cast(workspace.decoded.element),
            false => self.at_row(b, LHS, chunk, row),
        }
    }

    pub(super) fn has_corrections(&self) -> bool {
        self.plan.zero != 0 || self.packing.product == Product::Bytes
    }

    /// Also works out, for each row and group, what the weights' zero takes from its sums.
    pub(super) fn copy_activations(&self, b: &Code, chunk: Chunk, workspace: &Workspace) {
        if !self.copies_activations() {
            return;
        }
        let padded = self.steps() * self.packing.product.depth();
        b.repeat(chunk.rows, |b, row| {
            let from = self.at_row(b, LHS, chunk, row);
            let to = self.activations(b, chunk, row, workspace).cast(self.activation_element());
            b.repeat(self.groups, |b, group| {
                let to = step(b, to, group, padded);
                self.copy_run(
                    b,
                    locate(b, from, self.roles.groups, LHS, group),
                    to,
                    &merge(self.roles.within, LHS..=LHS),
                );
                (self.group..padded).for_each(|at| b.store(to, at, b.bits(0, to.element, 1)));
                if self.has_corrections() {
                    let zero = self.plan.zero - if self.packing.product == Product::Bytes { MIDDLE_CODE } else { 0 };
                    let correction =
                        if zero == 0 { b.bits(0, Element::I32, 1) } else { b.mul(self.total(b, to, padded), -zero) };
                    b.store(step(b, workspace.corrections, row, self.groups), group, correction);
                }
            });
        });
        if self.packing.product == Product::Bytes {
            self.survey_activations(b, chunk, workspace);
        }
    }

    fn copy_run(&self, b: &Code, from: Pointer, to: Pointer, axes: &[Axis]) {
        match axes {
            [] => b.store(to, 0, widen(b, b.load(from, 0, 1), from.element, to.element)),
            [only] => {
                let (stride, most) = (only.strides[LHS], b.target().lanes(to.element));
                let lanes = if stride == 1 { most.min(1 << only.size.ilog2()) } else { 1 };
                for_pieces(b, b.index(only.size), lanes, only.size % lanes, &|b, at, count| {
                    let lanes = Lanes::contiguous(lanes, count);
                    lanes.store(b, b.offset(to, at), lanes.load_as(b, step(b, from, at, stride), to.element));
                });
            }
            [outer, inner @ ..] => b.repeat(outer.size, |b, at| {
                self.copy_run(b, step(b, from, at, outer.strides[LHS]), step(b, to, at, count(inner)), inner);
            }),
        }
    }

    pub(super) fn total(&self, b: &Code, run: Pointer, length: i64) -> Value {
        let (lanes, whole) = (self.lanes, length / self.lanes * self.lanes);
        let part = |b: &Code, at: Value, count: i64| {
            Lanes::contiguous(lanes, count).load_as(b, b.offset(run, at), Element::I32)
        };
        let zeros = b.int(0, Type::vector(lanes, Type::integer(32)));
        let rest = if whole < length { part(b, b.index(whole), length - whole) } else { zeros };
        b.sum_lanes(b.fold_range((0, whole, lanes), &[rest], |b, at, sum| vec![b.add(sum[0], part(b, at, lanes))])[0])
    }
}
