//! Cholesky, LU, and triangular and tridiagonal solves.
//!
//! The first three are one process: each row loses a combination of the rows above it. Blocks of rows do
//! most of that together, as a register-tiled matrix product.

use std::ops::Range;

use hloc_dialects::ir::Element;

use super::matrix::{GROUP, Matrix, Space, round_up};
use crate::formulas::{Complex, Number};

/// The rows of a block, and the least columns of an LU panel.
const BLOCK: i64 = 16;

/// Row `i` of `matrix` loses `coefficient(i, k)` times row `k`.
struct Elimination<'a, F> {
    space: Space<'a>,
    matrix: Matrix<'a>,
    coefficient: F,
}

impl<'a, F: Fn(Number<'a>, Number<'a>) -> Complex<'a>> Elimination<'a, F> {
    fn tile(&self, row: Number<'a>, height: i64, column: Number<'a>, sources: Range<Number<'a>>) {
        let Self { space, matrix, .. } = *self;
        let load = |row: Number<'a>| {
            space.tile_vectors().into_iter().map(move |at| matrix.load(row, column + at, space.lanes))
        };
        let sums: Vec<Vec<_>> = (0..height).map(|line| load(row + line).map(Complex::variable).collect()).collect();
        space.f.each(sources.start, sources.end, |k| {
            let source: Vec<_> = load(k).collect();
            for (line, sums) in (0..height).zip(&sums) {
                let factor = (self.coefficient)(row + line, k).splat(space.lanes);
                sums.iter().zip(&source).for_each(|(sum, &entries)| sum.set(sum.get().minus_product(factor, entries)));
            }
        });
        for (line, sums) in (0..height).zip(&sums) {
            space
                .tile_vectors()
                .into_iter()
                .zip(sums)
                .for_each(|(at, sum)| matrix.set(row + line, column + at, sum.get()));
        }
    }

    fn each_tile(&self, start: Number<'a>, body: impl FnOnce(Number<'a>)) {
        self.space.f.stride(start & -self.space.tile(), self.matrix.columns, self.space.tile(), body);
    }

    /// Eliminates from the top down. A row is complete, from `first_column(row)` on, when `finish` gets it.
    fn all_rows(&self, first_column: impl Fn(Number<'a>) -> Number<'a>, finish: impl FnOnce(Number<'a>)) {
        let f = self.space.f;
        f.stride(0, self.matrix.rows, BLOCK, |block| {
            let end = (block + BLOCK).min(self.matrix.rows);
            self.each_tile(first_column(block), |column| {
                f.stride(block, end, GROUP, |row| self.tile(row, GROUP, column, f.int(0)..block));
            });
            f.each(block, end, |row| {
                self.each_tile(first_column(row), |column| self.tile(row, 1, column, block..row));
                finish(row);
            });
        });
    }
}

/// The root of a Cholesky pivot. Its NaN for one that is not positive spreads to all later columns.
fn pivot_root(pivot: Number) -> Number {
    pivot.gt(0.0).select(pivot.sqrt(), f64::NAN)
}

/// Works on the transpose, so that the factor's columns are contiguous.
pub fn cholesky<'a>(space: Space<'a>, a: Matrix<'a>, factor: Matrix<'a>) {
    let upper = space.copy_of(a.transposed());
    let elimination = Elimination { space, matrix: upper, coefficient: |row, k| upper.get(k, row).conjugate() };
    elimination.all_rows(
        |row| row,
        |row| {
            let root = pivot_root(upper.get(row, row).re);
            let reciprocal = root.reciprocal().splat(space.lanes);
            space.each_vector(0, upper.columns, |column| {
                let scaled = upper.load(row, column, space.lanes).scaled(reciprocal);
                upper.set(row, column, scaled.only_where(space.columns_past(column, row).gt(0)));
            });
            upper.set(row, row, root);
        },
    );
    factor.copy_from(upper.transposed());
}

/// Solves `lower x = right`.
pub fn triangular_solve<'a>(space: Space<'a>, [lower, right, x]: [Matrix<'a>; 3], unit_diagonal: bool) {
    let matrix = space.copy_of(right);
    let elimination =
        Elimination { space, matrix, coefficient: |row: Number<'a>, k| lower.get(row.min(lower.rows - 1), k) };
    elimination.all_rows(
        |_| space.f.int(0),
        |row| {
            if !unit_diagonal {
                let reciprocal = lower.get(row, row).reciprocal().splat(space.lanes);
                space.each_vector(0, matrix.columns, |column| {
                    matrix.set(row, column, matrix.load(row, column, space.lanes) * reciprocal)
                });
            }
        },
    );
    x.copy_from(matrix);
}

/// What the entries under an LU pivot are divided by. Under a zero pivot they are all zero.
pub fn pivot_divisor(pivot: Complex) -> Complex {
    Complex::select(pivot.norm1().eq(0.0), pivot.re.like(1.0).into(), pivot)
}

pub fn lu<'a>(space: Space<'a>, a: Matrix<'a>, factors: Matrix<'a>, swaps: Matrix<'a>) {
    let (f, width, steps) = (space.f, space.tile().max(BLOCK), a.rows.min(a.columns));
    let matrix = Matrix { rows: a.rows, ..space.padded_to(a.rows.max(2), a.columns, width) };
    matrix.copy_from(a);
    let elimination = Elimination { space, matrix, coefficient: |row, k| matrix.get(row, k) };
    let panel_vectors: Vec<i64> =
        (0..width.min(round_up(a.columns, space.lanes))).step_by(space.lanes as usize).collect();
    f.stride(0, steps, width, |panel| {
        let end = (panel + width).min(steps);
        f.each(panel, end, |step| {
            swaps.set(0, step, swap_in_pivot(space, matrix, step).cast(Element::I32));
            let divisor = pivot_divisor(matrix.get(step, step));
            let pivot_row: Vec<_> =
                panel_vectors.iter().map(|&at| matrix.load(step, panel + at, space.lanes)).collect();
            f.each(step + 1, a.rows, |row| {
                let multiplier = matrix.get(row, step) / divisor;
                for (&at, &above) in panel_vectors.iter().zip(&pivot_row) {
                    let old = matrix.load(row, panel + at, space.lanes);
                    let new = old.minus_product(multiplier.splat(space.lanes), above);
                    matrix.set(row, panel + at, Complex::select(space.columns_past(panel + at, step).gt(0), new, old));
                }
                matrix.set(row, step, multiplier);
            });
        });
        if a.columns > width {
            let beside = |row, height, sources: Range<_>| {
                elimination.each_tile(panel + width, |column| elimination.tile(row, height, column, sources));
            };
            f.each(panel + 1, end, |row| beside(row, 1, panel..row));
            f.stride(panel + width, a.rows, GROUP, |row| beside(row, GROUP, panel..panel + width));
        }
    });
    factors.copy_from(matrix);
}

/// Exchanges row `step` with the first row, from there on, that is largest in column `step`, and gives that row.
fn swap_in_pivot<'a>(space: Space<'a>, matrix: Matrix<'a>, step: Number<'a>) -> Number<'a> {
    let (best, largest) = (step.variable(), matrix.get(step, step).norm1().variable());
    space.f.each(step + 1, matrix.rows, |row| {
        let size = matrix.get(row, step).norm1();
        best.set(size.gt(largest.get()).select(row, best.get()));
        largest.set(largest.get().at_least(size));
    });
    let best = best.get();
    space.each_vector(0, matrix.columns, |column| {
        let [upper, lower] = [step, best].map(|row| matrix.load(row, column, space.lanes));
        matrix.set(step, column, lower);
        matrix.set(best, column, upper);
    });
    best
}

/// Elimination with partial pivoting, as in `gtsv`. A singular system gives NaN.
pub fn tridiagonal_solve<'a>(
    space: Space<'a>,
    [below, main, above]: [Matrix<'a>; 3],
    right: Matrix<'a>,
    x: Matrix<'a>,
) {
    let space = Space { lanes: if right.columns < space.lanes { 1 } else { space.lanes }, ..space };
    let (f, n, lanes) = (space.f, right.rows, space.lanes);
    // Two rows of zeros end the back substitution.
    let solution = space.padded_to(n + 2, right.columns, lanes);
    solution.copy_from(right);
    let upper = Space { lanes: 1, ..space }.padded_to(n.max(2), 3, 1);
    let zero = main.get(0, 0).map(|part| part.like(0.0));
    let superdiagonal = |row: Number<'a>| above.get(0, row).only_where(row.lt(n - 1));
    let current = [main.get(0, 0), superdiagonal(f.int(0))].map(Complex::variable);
    let singular = f.constant(Element::I1, 0).variable();
    f.each(0, n - 1, |row| {
        let this = [current[0].get(), current[1].get(), zero];
        let next = [below.get(0, row + 1), main.get(0, row + 1), superdiagonal(row + 1)];
        let swap = this[0].norm1().lt(next[0].norm1());
        let ordered = |this, next| (Complex::select(swap, next, this), Complex::select(swap, this, next));
        let pairs = [0, 1, 2].map(|at| ordered(this[at], next[at]));
        let multiplier = pairs[0].1 / pairs[0].0;
        singular.set(singular.get() | pairs[0].0.norm1().eq(0.0));
        (0..3).zip(pairs).for_each(|(at, (pivot, _))| upper.set(row, at, pivot));
        current
            .iter()
            .zip(&pairs[1..])
            .for_each(|(entry, &(pivot, other))| entry.set(other.minus_product(multiplier, pivot)));
        space.each_vector(0, right.columns, |column| {
            let (pivot, other) = ordered(solution.load(row, column, lanes), solution.load(row + 1, column, lanes));
            solution.set(row, column, pivot);
            solution.set(row + 1, column, other.minus_product(multiplier.splat(lanes), pivot));
        });
    });
    let last = current[0].get();
    upper.set(n - 1, 0, Complex::select(singular.get() | last.norm1().eq(0.0), last.re.like(f64::NAN).into(), last));
    f.down(0, n, |row| {
        let [pivot, first, second] = [0, 1, 2].map(|at| upper.get(row, at).splat(lanes));
        space.each_vector(0, right.columns, |column| {
            let [here, next, after] = [0, 1, 2].map(|at| solution.load(row + at, column, lanes));
            solution.set(row, column, here.minus_product(second, after).minus_product(first, next) / pivot);
        });
    });
    x.copy_from(solution);
}
