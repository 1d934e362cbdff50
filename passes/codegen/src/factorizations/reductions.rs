//! Householder reductions to tridiagonal, bidiagonal and Hessenberg form, of a matrix that is held transposed.
//!
//! Memory bounds these. So the first two read and write the matrix once a step: the pass that applies one step's
//! update also forms the next step's products. Its rows are dealt to a fixed number of parts, which threads share.

use hloc_dialects::ir::Element;

use super::householder::{Reflectors, subtract_outer_products};
use super::matrix::{GROUP, Matrix, Space};
use super::rotations::Band;
use crate::formulas::{Complex, Number};

/// The entries of a vector that go with the group of rows at `row`.
fn group_of<'a>(vector: Matrix<'a>, row: Number<'a>) -> impl Iterator<Item = Complex<'a>> {
    (0..GROUP).map(move |line| vector.get(0, row + line))
}

/// A vector to which every row of a matrix adds something.
#[derive(Clone, Copy)]
struct Sums<'a> {
    space: Space<'a>,
    matrix: Matrix<'a>,
    parts: Matrix<'a>,
}

impl<'a> Sums<'a> {
    fn new(space: Space<'a>, matrix: Matrix<'a>) -> Self {
        let parts = 1 << (matrix.rows / 128).clamp(1, 8).ilog2();
        Self { space, matrix, parts: space.padded_to(parts, matrix.columns, space.padding()) }
    }

    fn each_part(&self, j: Number<'a>, before: impl FnOnce(Matrix<'a>), body: impl FnOnce(Number<'a>, Matrix<'a>)) {
        let (Self { space, matrix, parts }, f) = (*self, self.space.f);
        let (first, cycles) =
            ((j + 1) & -GROUP, (f.int(matrix.rows) - j) * (f.int(matrix.columns) - j) * 2 / space.lanes);
        Space { tasks: space.tasks.min(parts.rows), ..space }.each_shared(f.int(parts.rows), cycles, |part| {
            before(parts.row(part));
            let own = first + ((part * GROUP - first) & (parts.rows * GROUP - 1));
            f.stride(own, matrix.rows, parts.rows * GROUP, |row| body(row, parts.row(part)));
        });
    }

    /// Runs `body` on each group of rows after row `j`, with the vector to add to from column `start` on.
    fn add_rows(&self, j: Number<'a>, start: Number<'a>, body: impl FnOnce(Number<'a>, Matrix<'a>)) {
        let clear = |sums: Matrix<'a>| {
            self.space.each_vector(start, self.matrix.columns, |column| sums.set(0, column, self.space.zeros()))
        };
        self.each_part(j, clear, body);
    }

    /// The vector at `column`, and zero up to column `j`.
    fn total(&self, j: Number<'a>, column: Number<'a>) -> Complex<'a> {
        let part = |part: i64| self.parts.load(part, column, self.space.lanes);
        let sum = (1..self.parts.rows).fold(part(0), |sum, other| sum + part(other));
        sum.only_where(self.space.columns_past(column, j).gt(0))
    }
}

/// Writes `row`, less multiples of two vectors, to `target`, from column `j` on.
fn updated_row<'a>(
    space: Space<'a>,
    row: Matrix<'a>,
    j: Number<'a>,
    terms: [(Complex<'a>, Matrix<'a>); 2],
    target: Matrix<'a>,
) {
    space.each_vector(j, row.columns, |column| {
        let load = |vector: Matrix<'a>| vector.load(0, column, space.lanes);
        let less = |sum: Complex<'a>, &(factor, vector): &(Complex<'a>, _)| {
            sum.minus_product(factor.splat(space.lanes), load(vector))
        };
        target.set(0, column, terms.iter().fold(load(row), less));
    });
}

/// `x^H y`, from the vector that holds column `start`.
fn inner_product<'a>(space: Space<'a>, start: Number<'a>, x: Matrix<'a>, y: Matrix<'a>) -> Complex<'a> {
    let sum = space.zeros().variable();
    space.each_vector(start, x.columns, |column| {
        sum.set(sum.get().plus_product(x.load(0, column, space.lanes).conjugate(), y.load(0, column, space.lanes)));
    });
    sum.get().map(Number::sum_lanes)
}

/// As `hetd2`. It keeps the upper triangle and the whole blocks on the diagonal, so that no loop needs a mask.
pub fn tridiagonalise<'a>(space: Space<'a>, columns: Matrix<'a>) -> (Band<'a>, Reflectors<'a>) {
    let (f, n, lanes, side) = (space.f, columns.rows, space.lanes, space.lanes.max(GROUP));
    let (band, reflectors) = (Band::new(space, n), Reflectors::new(space, n - 1, n, 1));
    let (x, w, sums) = (space.vector(n), space.vector(n), Sums::new(space, columns));
    f.each(0, n, |j| {
        let (last, v) = (reflectors.vectors.row((j - 1).max(0)), reflectors.vectors.row(j));
        let terms = [(w.get(0, j).conjugate(), last), (last.get(0, j).conjugate(), w)];
        updated_row(space, columns.row(j), j, terms, x);
        band.d.set(j, x.get(0, j).re.cast(Element::F64));
        f.when(j.lt(n - 1), || {
            band.e.set(j, reflectors.generate(j, x).beta.cast(Element::F64));
            sums.add_rows(j, j & -GROUP, |row, sums| {
                let factors = |vector| group_of(vector, row).map(Complex::conjugate).collect();
                let (terms, weights) = ([(factors(w), last), (factors(last), w)], group_of(v, row).collect::<Vec<_>>());
                let products = [space.zeros(); GROUP as usize].map(Complex::variable);
                let project = |column, entries: &[Complex<'a>]| {
                    let v = v.load(0, column, lanes);
                    products.iter().zip(entries).for_each(|(sum, x)| sum.set(sum.get().plus_product(x.conjugate(), v)));
                };
                let (rows, corner) = (columns.row(row), row & -side);
                let block = Matrix { columns: side, ..rows.moved(corner) };
                let moved = terms.clone().map(|(factors, vector): (Vec<_>, Matrix)| (factors, vector.moved(corner)));
                subtract_outer_products(space, block, f.int(0), &moved, |at, entries| project(corner + at, entries));
                if n > side {
                    subtract_outer_products(space, rows, corner + side, &terms, |column, entries| {
                        project(column, entries);
                        add_multiples(sums, column, &weights, entries);
                    });
                }
                for (line, product) in (0..GROUP).zip(products) {
                    sums.set(0, row + line, sums.get(0, row + line) + product.get().map(Number::sum_lanes));
                }
            });
            let tau = reflectors.taus.get(0, j);
            space.each_vector(j, n, |column| w.set(0, column, tau.splat(lanes) * sums.total(j, column)));
            let half = (tau * inner_product(space, j, w, v)).scaled(space.constant(0.5)).splat(lanes);
            space.each_vector(j, n, |column| {
                w.set(0, column, w.load(0, column, lanes).minus_product(half, v.load(0, column, lanes)))
            });
        });
    });
    (band, reflectors)
}

fn add_multiples<'a>(sums: Matrix<'a>, column: Number<'a>, weights: &[Complex<'a>], entries: &[Complex<'a>]) {
    let lanes = entries[0].re.lanes;
    let add = |sum: Complex<'a>, (weight, &x): (&Complex<'a>, _)| sum.plus_product(weight.splat(lanes), x);
    sums.set(0, column, weights.iter().zip(entries).fold(sums.load(0, column, lanes), add));
}

/// Adds multiples of a group of rows to `sums`, from column `start` on.
fn add_rows<'a>(space: Space<'a>, sums: Matrix<'a>, start: Number<'a>, weights: &[Complex<'a>], rows: Matrix<'a>) {
    space.each_vector(start, rows.columns, |column| {
        let entries: Vec<_> = (0..GROUP).map(|line| rows.load(line, column, space.lanes)).collect();
        add_multiples(sums, column, weights, &entries);
    });
}

/// As `gebd2`, for a matrix that is at least as tall as it is wide and whose largest entry is near 1.
///
/// The image of the right reflector is summed before that reflector is known, from the row that it will clear.
pub fn bidiagonalise<'a>(space: Space<'a>, columns: Matrix<'a>) -> (Band<'a>, [Reflectors<'a>; 2]) {
    let (f, n, m, lanes) = (space.f, columns.rows, columns.columns, space.lanes);
    let (band, left, right) =
        (Band::new(space, n), Reflectors::new(space, n, m, 0), Reflectors::new(space, n - 1, n, 1));
    let ([x, image], [across, of_left, of_right]) = ([m; 2].map(|m| space.vector(m)), [n; 3].map(|n| space.vector(n)));
    let sums = Sums::new(space, columns);
    // A smaller entry is far below rounding, and its products would underflow.
    let negligible = if space.element == Element::F32 { 1e-17 } else { 1e-140 };
    f.each(0, n, |j| {
        let (last, u) = (left.vectors.row((j - 1).max(0)), left.vectors.row(j));
        updated_row(space, columns.row(j), j, [(of_left.get(0, j), last), (of_right.get(0, j), image)], x);
        band.d.set(j, left.generate(j, x).beta.cast(Element::F64));
        f.when(j.lt(n - 1), || {
            let tau = left.taus.get(0, j).conjugate();
            sums.add_rows(j, j & -GROUP, |row, sums| {
                let terms = [(group_of(of_left, row).collect(), last), (group_of(of_right, row).collect(), image)];
                let products = [space.zeros(); GROUP as usize].map(Complex::variable);
                subtract_outer_products(space, columns.row(row), j, &terms, |column, entries| {
                    let u = u.load(0, column, lanes).conjugate();
                    products.iter().zip(entries).for_each(|(sum, &x)| sum.set(sum.get().plus_product(u, x)));
                });
                let weight = |line: i64| {
                    let (row, product) = (row + line, products[line as usize].get().map(Number::sum_lanes));
                    let entry = (columns.get(row, j) - tau * product).conjugate();
                    let entry = entry.only_where(!entry.norm1().lt(negligible));
                    of_left.set(0, row, (tau * product).only_where(row.gt(j)));
                    across.set(0, row, entry);
                    entry.only_where(row.gt(j + 1))
                };
                add_rows(space, sums, j + 1, &(0..GROUP).map(weight).collect::<Vec<_>>(), columns.row(row));
            });
            let reflection = right.generate(j, across);
            band.e.set(j, reflection.beta.cast(Element::F64));
            let (v, tau) = (right.vectors.row(j), right.taus.get(0, j).splat(lanes));
            let overlap = space.zeros().variable();
            space.each_vector(j, n, |column| {
                let v = v.load(0, column, lanes);
                overlap.set(overlap.get().plus_product(v, of_left.load(0, column, lanes)));
                of_right.set(0, column, tau * v.conjugate());
            });
            let overlap = overlap.get().map(Number::sum_lanes).splat(lanes);
            space.each_vector(j, m, |column| {
                let sum = reflection.direction(sums.total(j, column)) + columns.load(j + 1, column, lanes);
                let sum = sum.minus_product(overlap, u.load(0, column, lanes));
                image.set(0, column, sum.only_where(space.columns_past(column, j).gt(0)));
            });
        });
    });
    (band, [left, right])
}

/// As `gehd2`. It leaves zeros under the subdiagonal.
pub fn reduce_to_hessenberg<'a>(space: Space<'a>, columns: Matrix<'a>) -> Reflectors<'a> {
    let (f, n, lanes) = (space.f, columns.rows, space.lanes);
    let (reflectors, sums) = (Reflectors::new(space, n - 1, n, 1), Sums::new(space, columns));
    let [image, of_left] = [n; 2].map(|n| space.vector(n));
    f.each(0, n - 1, |j| {
        let beta = reflectors.generate(j, columns.row(j)).beta;
        let (v, tau) = (reflectors.vectors.row(j), reflectors.taus.get(0, j));
        space.each_vector(j, n, |column| {
            columns.set(j, column, columns.load(j, column, lanes).only_where(space.columns_past(column, j).le(0)));
        });
        columns.set(j, j + 1, beta);
        sums.add_rows(j, f.int(0), |row, sums| {
            for (line, product) in (0..GROUP).zip(reflectors.projections(j, columns.row(row))) {
                of_left.set(0, row + line, (tau.conjugate() * product).only_where((row + line).gt(j)));
            }
            add_rows(space, sums, f.int(0), &group_of(v, row).collect::<Vec<_>>(), columns.row(row));
        });
        let overlap = space.zeros().variable();
        space.each_vector(j + 1, n, |column| {
            overlap.set(overlap.get().plus_product(v.load(0, column, lanes), of_left.load(0, column, lanes)));
        });
        let overlap = overlap.get().map(Number::sum_lanes).splat(lanes);
        space.each_vector(0, n, |column| {
            image.set(0, column, sums.total(f.int(-1), column).minus_product(overlap, v.load(0, column, lanes)));
        });
        sums.each_part(
            j,
            |_| {},
            |row, _| {
                let of_right = group_of(v, row).map(|weight| tau * weight.conjugate()).collect();
                let terms = [(group_of(of_left, row).collect(), v), (of_right, image)];
                subtract_outer_products(space, columns.row(row), f.int(0), &terms, |_, _| {});
            },
        );
    });
    reflectors
}
