//! The matrix product in which the factorisations of large matrices do most of their work.
//!
//! It is one function with run-time sizes, shared by a whole module. A strip of the right factor is packed into the
//! first-level cache, and a block of the left one passes over it from the second. Each entry is summed in one order.

use std::ops::Range;

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::types_of;

use super::matrix::{Matrix, Space, round_up};
use crate::builder::{Inlining, Pointer};
use crate::formulas::{Array, Cursor, Number, Workspace};

/// What becomes of the entries that a product is written to.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Overwrite,
    Subtract,
}

/// `left[..rows, ..inner]` times `right[..inner, columns]`. `right` and the target are padded and have contiguous rows.
pub struct Product<'a> {
    pub left: Matrix<'a>,
    pub conjugates_left: bool,
    pub right: Matrix<'a>,
    pub rows: Number<'a>,
    pub inner: Number<'a>,
    pub columns: Range<Number<'a>>,
}

impl<'a> Product<'a> {
    pub fn new(
        left: Matrix<'a>,
        right: Matrix<'a>,
        [rows, inner]: [Number<'a>; 2],
        columns: Range<Number<'a>>,
    ) -> Self {
        Self { left, conjugates_left: false, right, rows, inner, columns }
    }

    pub fn write(self, space: Space<'a>, effect: Effect, target: Matrix<'a>) {
        let (left, right, real) = (self.left, self.right, space.real());
        let sign = if effect == Effect::Subtract { -1.0 } else { 1.0 };
        let turned = if self.conjugates_left { -sign } else { sign };
        let keeps = effect == Effect::Subtract;
        let mut terms = vec![([target.re, left.re, right.re], sign, keeps)];
        if let (Some(target_im), Some(left_im), Some(right_im)) = (target.im, left.im, right.im) {
            terms.push(([target.re, left_im, right_im], -turned, true));
            terms.push(([target_im, left.re, right_im], sign, keeps));
            terms.push(([target_im, left_im, right.re], turned, true));
        }
        let strips = space.workspace.scoped(|| space.workspace.array(space.element, strip_size(real) * space.tasks));
        let strides =
            [target.row_stride, left.row_stride, left.column_stride, right.row_stride].map(|x| space.f.int(x));
        let sizes = [self.rows, self.inner, self.columns.start, self.columns.end];
        for (planes, sign, keeps) in terms {
            let options = [space.constant(sign), space.f.constant(Element::I1, i32::from(keeps))];
            let numbers = strides.iter().chain(&sizes).chain(&options).map(|x| x.value);
            let pointers = planes.into_iter().chain([strips]).map(Array::address).chain([space.pool]);
            call(real, &pointers.chain(numbers).collect::<Vec<_>>());
        }
    }
}

/// How many terms of each sum are taken at a time.
fn depth(space: Space) -> i64 {
    (space.f.target().l1_bytes / 2 / (space.tile() * space.element.bytes())).clamp(32, 256)
}

pub fn strip_size(space: Space) -> i64 {
    round_up(depth(space) * space.tile(), 64)
}

fn call(space: Space, arguments: &[Value]) {
    let (b, element) = (space.f.code(), space.element);
    let name = format!("product.{}x{}.{}", element.ty(), space.lanes, space.tasks);
    if !b.unit.has_symbol(&name) {
        let types: Vec<Type> = types_of(arguments);
        b.unit.define(&name, &types, Inlining::Never, arguments[0].loc(), |b, given| {
            let cursor = Cursor::new(b);
            let f = cursor.flow();
            let [target, left, right, strips] = [0, 1, 2, 3].map(|at| f.array(Pointer { address: given[at], element }));
            let four = |first: usize| [0, 1, 2, 3].map(|at| f.number(given[first + at], Element::I64));
            let (workspace, Space { is_complex, lanes, tasks, .. }) = (&Workspace::new(strips), space);
            let space = Space { f, workspace, element, is_complex, lanes, pool: given[4], tasks };
            let (sign, keeps) = (f.number(given[13], element), f.number(given[14], Element::I1));
            Call { space, target, left, right, strides: four(5), sizes: four(9), sign, keeps }.run(strips);
            None
        });
    }
    b.call(&name, arguments, None);
}

/// The function's arguments.
struct Call<'a> {
    space: Space<'a>,
    target: Array<'a>,
    left: Array<'a>,
    right: Array<'a>,
    /// Between the target's rows, the left factor's rows and columns, and the right factor's rows.
    strides: [Number<'a>; 4],
    /// The rows, the terms of a sum, the first column and the end of the columns.
    sizes: [Number<'a>; 4],
    sign: Number<'a>,
    keeps: Number<'a>,
}

impl<'a> Call<'a> {
    fn height(&self) -> i64 {
        (self.space.f.target().vector_registers / 2 - 2).clamp(2, 8)
    }

    fn run(&self, strips: Array<'a>) {
        let (space, height, tile, [rows, inner, first, end]) =
            (self.space, self.height(), self.space.tile(), self.sizes);
        let (f, start) = (space.f, first & -tile);
        let by_rows = (rows * 2).ge(end - first);
        let count = by_rows.select((rows + (height - 1)) / height, (end - start + (tile - 1)) / tile).max(0);
        let cycles = rows * inner * (end - first) / tile;
        let area = f.target().l2_bytes / 2 / space.element.bytes();
        space.share(count, cycles, |task, share| {
            let strip = strips.at(task * strip_size(space));
            let (top, bottom) =
                (by_rows.select(share.start * height, 0), by_rows.select(share.end * height, rows).min(rows));
            let columns =
                by_rows.select(start, start + share.start * tile)..by_rows.select(end, start + share.end * tile);
            // An empty sum still overwrites.
            f.stride(0, inner.max(1), depth(space), |term| {
                let terms = term..(term + depth(space)).min(inner);
                let block = (f.int(area / height) / (terms.end - term).max(96)).max(1) * height;
                f.each(0, (bottom - top + block - 1) / block, |number| {
                    let row = top + number * block;
                    f.stride(columns.start, columns.end, tile, |column| {
                        self.pack(strip, &terms, column);
                        f.stride(row, (row + block).min(bottom), height, |row| self.tile(strip, &terms, row, column));
                    });
                });
            });
        });
    }

    fn pack(&self, strip: Array<'a>, terms: &Range<Number<'a>>, column: Number<'a>) {
        let space = self.space;
        space.f.each(terms.start, terms.end, |k| {
            let source = self.right.at(k * self.strides[3] + column);
            for at in space.tile_vectors() {
                strip.set((k - terms.start) * space.tile() + at, source.load(at, space.lanes));
            }
            source.prefetch(space.f.int(space.tile()));
        });
    }

    fn tile(&self, strip: Array<'a>, terms: &Range<Number<'a>>, row: Number<'a>, column: Number<'a>) {
        let (space, lanes, [rows, _, first, end]) = (self.space, self.space.lanes, self.sizes);
        // Rows past the last repeat it, and all are read before any is written.
        let lines: Vec<Number> = (0..self.height()).map(|line| (row + line).min(rows - 1)).collect();
        let lefts: Vec<Array> = lines
            .iter()
            .map(|&line| self.left.at((line * self.strides[1] + terms.start * self.strides[2]).opaque()))
            .collect();
        let target = |line: Number<'a>| self.target.at(line * self.strides[0] + column);
        lines.iter().for_each(|&line| target(line).claim(space.f.int(0)));
        let sums: Vec<[_; 2]> = lines.iter().map(|_| [space.zeros().re; 2].map(Number::variable)).collect();
        let offset = space.f.int(0).variable();
        space.f.stride(0, (terms.end - terms.start) * space.tile(), space.tile(), |k| {
            let right = [0, lanes].map(|at| strip.load(k + at, lanes));
            for (left, sums) in lefts.iter().zip(&sums) {
                let factor = left.get(offset.get()).splat(lanes);
                sums.iter().zip(right).for_each(|(sum, right)| sum.set(factor.mul_add(right, sum.get())));
            }
            offset.set(offset.get() + self.strides[2]);
        });
        let (sign, keeps) = (self.sign.splat(lanes), self.keeps | terms.start.gt(0));
        let store = |combine: &dyn Fn(i64, Number<'a>, Number<'a>) -> Number<'a>| {
            for (index, at) in [0, lanes].into_iter().enumerate() {
                let new = |(&line, sums): (_, &[crate::formulas::Variable<'a>; 2])| {
                    combine(at, sums[index].get(), target(line).load(at, lanes))
                };
                let entries: Vec<Number> = lines.iter().zip(&sums).map(new).collect();
                lines.iter().zip(entries).for_each(|(&line, entries)| target(line).set(at, entries));
            }
        };
        let in_general = |at: i64, sum: Number<'a>, old: Number<'a>| {
            let is_inside = space.columns_past(column + at, first).ge(0) & space.columns_past(column + at, end).lt(0);
            is_inside.select(sum.mul_add(sign, keeps.select(old, 0.0)), old)
        };
        let is_plain = keeps & column.ge(first) & (column + space.tile()).le(end);
        space.f.either(is_plain, || store(&|_, sum, old| sum.mul_add(sign, old)), || store(&in_general));
    }
}
