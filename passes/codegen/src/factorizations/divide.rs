//! Divide and conquer for the vectors of a tridiagonal or bidiagonal matrix (Cuppen, 1981; Gu and Eisenstat, 1995).
//!
//! The matrix is torn into single columns, and neighbours are merged level by level. Vectors are rows, and those of the
//! piece `start..end` are zero outside those columns. A bidiagonal piece has one more column than it has rows, so its
//! last right vector is a null vector; the whole matrix gets a column of zeros to match.
//!
//! No index depends on a NaN being absent.

use std::ops::Range;

use hloc_dialects::ir::Element;

use super::matrix::{Matrix, Space};
use super::product::{Effect, Product};
use super::rotations::{Band, rotation};
use super::secular::Secular;
use crate::formulas::{Array, Number};

/// In which halves of a piece's columns a vector has entries. One that is final has no mark.
const FIRST: i64 = 1;
const SECOND: i64 = 2;

struct Merger<'a> {
    space: Space<'a>,
    band: Band<'a>,
    is_bidiagonal: bool,
    /// The eigenvectors or right vectors, and under them the left ones.
    vectors: Matrix<'a>,
    sides: i64,
    size: i64,
    values: Array<'a>,
    weights: Array<'a>,
    halves: Array<'a>,
    /// A piece's rows by ascending value, and the place of each row among the poles or after them.
    order: Array<'a>,
    places: Array<'a>,
    secular: Secular<'a>,
    gathered: Matrix<'a>,
    mixing: Matrix<'a>,
}

/// Leaves the eigenvalues in the band's diagonal, and gives the eigenvectors.
pub fn symmetric_vectors<'a>(space: Space<'a>, band: Band<'a>) -> Matrix<'a> {
    diagonalise(space.real(), band, false, 1)
}

/// Leaves the singular values in the band's diagonal, and gives the left vectors, if wanted, and the right ones.
pub fn singular_vectors<'a>(space: Space<'a>, band: Band<'a>, wants_left: bool) -> (Option<Matrix<'a>>, Matrix<'a>) {
    let vectors = diagonalise(space.real(), band, true, 1 + i64::from(wants_left));
    (wants_left.then(|| vectors.row(band.size + 1)), vectors)
}

fn diagonalise<'a>(space: Space<'a>, band: Band<'a>, is_bidiagonal: bool, sides: i64) -> Matrix<'a> {
    let (f, size) = (space.f, band.size + i64::from(is_bidiagonal));
    let vectors = space.matrix(sides * size, size);
    space.workspace.scoped(|| {
        let [values, weights] = [(); 2].map(|()| space.workspace.array(Element::F64, size + f.lanes(Element::F64)));
        let [halves, order, places] = [(); 3].map(|()| space.workspace.array(Element::I64, size));
        let (secular, [gathered, mixing]) =
            (Secular::new(space, size, is_bidiagonal), [size; 2].map(|n| space.matrix(n, n)));
        let merger = Merger {
            space,
            band,
            is_bidiagonal,
            vectors,
            sides,
            size,
            values,
            weights,
            halves,
            order,
            places,
            secular,
            gathered,
            mixing,
        };
        f.each(0, size, |at| {
            (0..sides).for_each(|side| vectors.set(at + side * size, at, space.constant(1.0)));
            let torn = || band.d.get(at) - band.e.get(at - 1).abs() - band.e.get(at).abs();
            values.set(at, if is_bidiagonal { f.constant(Element::F64, 0.0) } else { torn() });
        });
        f.down(0, i64::from((size - 1).ilog2()) + 1, |level| {
            f.each(0, f.int(1) << level, |piece| {
                let bounds = [0, 1, 2].map(|half| ((piece * 2 + half) * size) >> (level + 1));
                f.when(bounds[0].lt(bounds[1]) & bounds[1].lt(bounds[2]), || merger.merge(bounds));
            });
        });
        f.each(0, band.size, |at| band.d.set(at, values.get(at)));
    });
    vectors
}

impl<'a> Merger<'a> {
    fn merge(&self, [start, middle, end]: [Number<'a>; 3]) {
        let Self { space: Space { f, element, .. }, values, weights, band, .. } = *self;
        let (joint, coupling) = (middle - 1, band.e.get(middle - 1));
        let root = coupling.abs().sqrt();
        let [upper, lower] =
            if self.is_bidiagonal { [band.d.get(joint), coupling] } else { [root, root.copy_sign(coupling)] };
        let largest =
            coupling.abs().at_least(if self.is_bidiagonal { upper.abs() } else { upper.like(0.0) }).variable();
        f.each(start, end, |row| {
            let is_first = row.lt(middle);
            let entry = self.vectors.get(row, is_first.select(joint, middle)).re.cast(Element::F64);
            weights.set(row, entry * is_first.select(upper, lower));
            self.halves.set(row, is_first.select(f.int(FIRST), SECOND));
            largest.set(largest.get().at_least(values.get(row).abs()));
        });
        let epsilon = if element == Element::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let tolerance = largest.get().mul_add(2.0 * epsilon, epsilon * epsilon);
        let rows = start..end - i64::from(self.is_bidiagonal);
        if self.is_bidiagonal {
            // The two null vectors become one that has all their weight and a pole of zero, and one that stays null.
            let [cos, sin, length] = rotation(weights.get(joint), weights.get(end - 1));
            self.rotate([joint, end - 1], [cos, sin], 1, start..end);
            weights.set(joint, length.abs().at_least(tolerance * 2.0).copy_sign(length));
            self.halves.set(joint, f.int(FIRST | SECOND));
            values.set(joint, length.like(-1.0));
        }
        self.sort(&rows);
        self.deflate(&rows, start..end, tolerance, if self.is_bidiagonal { root.like(1.0) } else { root * 1.5 });
        let [second_from, first_until, count] = self.place(&rows, tolerance);
        self.secular.solve(count);
        f.each(0, self.sides, |side| {
            let vectors = self.vectors.row(side * self.size);
            let copy = |to: Matrix<'a>, from: Matrix<'a>| {
                f.stride(start & -self.space.lanes, end, self.space.lanes, |at| {
                    to.set(0, at, from.load(0, at, self.space.lanes))
                })
            };
            f.each(rows.start, rows.end, |row| copy(self.gathered.row(self.places.get(row)), vectors.row(row)));
            f.each(count, rows.end - start, |place| copy(vectors.row(start + place), self.gathered.row(place)));
            self.secular.write_vectors(count, side.eq(1), self.mixing);
            for (terms, columns) in [(f.int(0)..first_until, start..middle), (second_from..count, middle..end)] {
                let (mixing, gathered) = (self.mixing.moved(terms.start), self.gathered.row(terms.start));
                let product = Product::new(mixing, gathered, [count, terms.end - terms.start], columns);
                product.write(self.space, Effect::Overwrite, vectors.row(start));
            }
        });
        f.each(rows.start, rows.end, |row| weights.set(start + self.places.get(row), values.get(row)));
        f.each(0, rows.end - start, |place| {
            values.set(start + place, place.lt(count).select(self.secular.root(place), weights.get(start + place)));
        });
    }

    /// Row `a` becomes `cos a + sin b`, and row `b` becomes `cos b - sin a`, on the first `sides` sides.
    fn rotate(&self, [a, b]: [Number<'a>; 2], angle: [Number<'a>; 2], sides: i64, columns: Range<Number<'a>>) {
        let Space { f, element, lanes, .. } = self.space;
        let [cos, sin] = angle.map(|part| part.cast(element).splat(lanes));
        f.each(0, sides, |side| {
            let vectors = self.vectors.row(side * self.size);
            f.stride(columns.start & -lanes, columns.end, lanes, |at| {
                let [x, y] = [a, b].map(|row| vectors.load(row, at, lanes).re);
                vectors.set(a, at, cos.mul_add(x, sin * y));
                vectors.set(b, at, (-sin).mul_add(x, cos * y));
            });
        });
    }

    /// Counts the smaller keys for each row. The keys are integers, so their order is total.
    fn sort(&self, rows: &Range<Number<'a>>) {
        let (f, lanes, keys) = (self.space.f, self.space.f.lanes(Element::F64), self.secular.above.cast(Element::I64));
        let count = rows.end - rows.start;
        f.each(0, count, |at| keys.set(at, crate::elementwise::total_order_key(self.values.get(rows.start + at))));
        keys.set(count, f.int(i64::MAX).splat(lanes));
        f.each(0, count, |own| {
            let (key, smaller) = (keys.get(own).splat(lanes), f.int(0).splat(lanes).variable());
            f.stride(0, count, lanes, |at| {
                let (others, is_earlier) =
                    (keys.load(at, lanes), f.iota(Element::I64, lanes).lt((own - at).splat(lanes)));
                smaller.set(smaller.get() + (others.lt(key) | others.eq(key) & is_earlier).cast(Element::I64));
            });
            self.order.set(rows.start + smaller.get().sum_lanes(), rows.start + own);
        });
    }

    /// Makes final the rows of negligible weight, and one of each two whose values are as good as equal.
    /// A weight times `reach` is what dropping it changes.
    fn deflate(&self, rows: &Range<Number<'a>>, columns: Range<Number<'a>>, tolerance: Number<'a>, reach: Number<'a>) {
        let Self { space: Space { f, .. }, values, weights, halves, .. } = *self;
        let kept = f.int(-1).variable();
        f.each(rows.start + i64::from(self.is_bidiagonal), rows.end, |at| {
            let (row, last) = (self.order.get(at), kept.get());
            let compare = || {
                let [cos, sin, length] = rotation(weights.get(row), weights.get(last));
                let gap = values.get(row) - values.get(last);
                f.when((if self.is_bidiagonal { gap } else { gap * cos * sin }).abs().le(tolerance), || {
                    self.rotate([row, last], [cos, sin], self.sides, columns);
                    weights.set(row, length);
                    values.set(row, values.get(row) - gap * sin * sin);
                    values.set(last, values.get(last) + gap * sin * sin);
                    halves.set(row, halves.get(row) | halves.get(last));
                    halves.set(last, f.int(0));
                });
            };
            let keep = || {
                f.when(last.ge(0), compare);
                kept.set(row);
            };
            f.either((weights.get(row) * reach).abs().gt(tolerance), keep, || halves.set(row, f.int(0)));
        });
    }

    /// Lines up the rows with entries in the first half, in both, in the second, and then the final ones, and sets up
    /// the secular equation. Gives where the last three kinds start.
    fn place(&self, rows: &Range<Number<'a>>, tolerance: Number<'a>) -> [Number<'a>; 3] {
        let Self { space: Space { f, .. }, secular, .. } = *self;
        let next = f.int(0).variable();
        let [_, starts @ ..] = [FIRST, FIRST | SECOND, SECOND, 0].map(|halves| {
            let start = next.get();
            f.each(rows.start, rows.end, |row| {
                f.when(self.halves.get(row).eq(halves), || {
                    self.places.set(row, next.get());
                    next.set(next.get() + 1);
                });
            });
            start
        });
        let below = f.int(-1).variable();
        f.each(rows.start, rows.end, |at| {
            let row = self.order.get(at);
            f.when(self.halves.get(row).ne(0), || {
                let (place, mut pole) = (self.places.get(row), self.values.get(row));
                if self.is_bidiagonal {
                    pole = pole.ge(0.0).select(pole.at_least(tolerance * 0.5), 0.0);
                }
                secular.poles.set(place, pole);
                secular.weights.set(place, self.weights.get(row));
                secular.above.set(place, pole);
                secular.above.set(below.get().ge(0).select(below.get(), place), pole);
                below.set(place);
            });
        });
        starts
    }
}
