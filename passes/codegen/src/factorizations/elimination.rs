//! Cholesky, and triangular and tridiagonal solves.
//!
//! The first two and [LU](super::lu) are one process: each row loses a combination of the rows above it. Groups of rows do that together
//! in registers, and in a large matrix most of it is one product for each block of rows.

use std::ops::Range;

use hloc_dialects::ir::Element;

use super::matrix::{GROUP, Matrix, Space};
use super::product::{Effect, Product};
use crate::formulas::{Complex, ComplexVariable, Number};

/// The rows that Cholesky finishes one by one, and the least columns of an LU panel.
pub const PANEL: i64 = 16;
pub const BLOCK: i64 = 96;

/// Row `i` of `matrix` loses `coefficient(i, k)` times row `k`.
pub struct Elimination<'a, F> {
    pub space: Space<'a>,
    pub matrix: Matrix<'a>,
    pub coefficient: F,
}

impl<'a, F: Fn(Number<'a>, Number<'a>) -> Complex<'a>> Elimination<'a, F> {
    /// The entries of a tile, by row, after they have lost the rows `sources`.
    fn reduced(
        &self,
        row: Number<'a>,
        height: i64,
        column: Number<'a>,
        sources: Range<Number<'a>>,
    ) -> Vec<Vec<Complex<'a>>> {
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
        sums.into_iter().map(|sums| sums.into_iter().map(ComplexVariable::get).collect()).collect()
    }

    fn store(&self, row: Number<'a>, column: Number<'a>, tile: &[Vec<Complex<'a>>]) {
        for (line, entries) in (0i64..).zip(tile) {
            let vectors = self.space.tile_vectors().into_iter().zip(entries);
            vectors.for_each(|(at, &entries)| self.matrix.set(row + line, column + at, entries));
        }
    }

    pub fn tile(&self, row: Number<'a>, height: i64, column: Number<'a>, sources: Range<Number<'a>>) {
        self.store(row, column, &self.reduced(row, height, column, sources));
    }

    pub fn each_tile(&self, columns: Range<Number<'a>>, body: impl FnOnce(Number<'a>)) {
        self.space.f.stride(columns.start & -self.space.tile(), columns.end, self.space.tile(), body);
    }

    /// Eliminates among `rows` from the top down, and multiplies each by its `scale` once it is complete.
    /// The columns start at a tile. The last group may reach into the rows of padding.
    pub fn solve_rows(
        &self,
        rows: Range<Number<'a>>,
        columns: Range<Number<'a>>,
        scale: impl Fn(Number<'a>) -> Option<Complex<'a>>,
    ) {
        let (space, tile, height) = (self.space, self.space.tile(), rows.end - rows.start);
        let tiles = (columns.end - columns.start + (tile - 1)).max(0) / tile;
        space.each_shared(tiles, tiles * height * height / 2, |number| {
            let column = columns.start + number * tile;
            space.f.stride(rows.start, rows.end, GROUP, |row| {
                let mut group = self.reduced(row, GROUP, column, rows.start..row);
                for line in 0..GROUP as usize {
                    let (own, (above, below)) = (row + line as i64, group.split_at_mut(line));
                    for (other, source) in (0i64..).zip(above) {
                        let factor = (self.coefficient)(own, (row + other).min(rows.end - 1)).splat(space.lanes);
                        below[0].iter_mut().zip(source).for_each(|(x, y)| *x = x.minus_product(factor, *y));
                    }
                    if let Some(scale) = scale(own.min(rows.end - 1)) {
                        below[0].iter_mut().for_each(|x| *x = *x * scale.splat(space.lanes));
                    }
                }
                self.store(row, column, &group);
            });
        });
    }
}

/// The size of the blocks that `size` rows are taken in. A small matrix is one block.
fn block_size(size: i64) -> i64 {
    if size > 2 * BLOCK { BLOCK } else { size }
}

/// The root of a Cholesky pivot. Its NaN for one that is not positive spreads to all later columns.
fn pivot_root(pivot: Number) -> Number {
    pivot.gt(0.0).select(pivot.sqrt(), f64::NAN)
}

/// Works on the transpose, so that the factor's columns are contiguous.
pub fn cholesky<'a>(space: Space<'a>, a: Matrix<'a>, factor: Matrix<'a>) {
    let (f, n, size) = (space.f, a.rows, block_size(a.rows));
    let upper = space.copy_of(a.transposed());
    let elimination = Elimination { space, matrix: upper, coefficient: |row, k| upper.get(k, row).conjugate() };
    f.stride(0, n, size, |block| {
        let end = (block + size).min(n);
        if size < n {
            let product = Product::new(upper.transposed().row(block), upper, [end - block, block], block..f.int(n));
            Product { conjugates_left: true, ..product }.write(space, Effect::Subtract, upper.row(block));
        }
        f.stride(block, end, PANEL, |panel| {
            let stop = (panel + PANEL).min(end);
            elimination.each_tile(panel..end, |column| {
                f.stride(panel, stop, GROUP, |row| elimination.tile(row, GROUP, column, block..panel));
            });
            f.each(panel, stop, |row| {
                elimination.each_tile(row..end, |column| elimination.tile(row, 1, column, panel..row));
                let root = pivot_root(upper.get(row, row).re);
                let reciprocal = root.reciprocal().splat(space.lanes);
                f.stride(0, end, space.lanes, |column| {
                    let scaled = upper.load(row, column, space.lanes).scaled(reciprocal);
                    upper.set(row, column, scaled.only_where(space.columns_past(column, row).gt(0)));
                });
                upper.set(row, row, root);
            });
        });
        if size < n {
            elimination.solve_rows(block..end, end..f.int(n), |row| Some(upper.get(row, row).re.reciprocal().into()));
        }
    });
    space.copy(factor, upper.transposed());
}

/// Solves `lower x = right`.
pub fn triangular_solve<'a>(space: Space<'a>, [lower, right, x]: [Matrix<'a>; 3], unit_diagonal: bool) {
    let (f, n, size, matrix) = (space.f, lower.rows, block_size(lower.rows), space.copy_of(right));
    let elimination = Elimination { space, matrix, coefficient: |row: Number<'a>, k| lower.get(row.min(n - 1), k) };
    f.stride(0, n, size, |block| {
        let (end, columns) = ((block + size).min(n), f.int(0)..f.int(matrix.columns));
        if size < n {
            let product = Product::new(lower.row(block), matrix, [end - block, block], columns.clone());
            product.write(space, Effect::Subtract, matrix.row(block));
        }
        elimination.solve_rows(block..end, columns, |row| (!unit_diagonal).then(|| lower.get(row, row).reciprocal()));
    });
    space.copy(x, matrix);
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
