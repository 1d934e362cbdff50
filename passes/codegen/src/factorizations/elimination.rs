//! Cholesky, LU, and triangular and tridiagonal solves.
//!
//! The first three are one process: each row loses a combination of the rows above it. Groups of rows do that together
//! in registers, and in a large matrix most of it is one product for each block of rows.

use std::ops::Range;

use hloc_dialects::ir::Element;

use super::matrix::{GROUP, Matrix, Space, round_up};
use super::product::{Effect, Product};
use crate::formulas::{Complex, ComplexVariable, Number};

/// The rows that Cholesky finishes one by one, and the least columns of an LU panel.
const PANEL: i64 = 16;
const BLOCK: i64 = 96;
/// An LU factorisation works in blocks from this size on.
const LEAST_BLOCKED_LU: i64 = 64;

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

    fn tile(&self, row: Number<'a>, height: i64, column: Number<'a>, sources: Range<Number<'a>>) {
        self.store(row, column, &self.reduced(row, height, column, sources));
    }

    fn each_tile(&self, columns: Range<Number<'a>>, body: impl FnOnce(Number<'a>)) {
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

/// What the entries under an LU pivot are divided by. Under a zero pivot they are all zero.
pub fn pivot_divisor(pivot: Complex) -> Complex {
    Complex::select(pivot.norm1().eq(0.0), pivot.re.like(1.0).into(), pivot)
}

pub fn lu<'a>(space: Space<'a>, a: Matrix<'a>, factors: Matrix<'a>, swaps: Matrix<'a>) {
    let (f, width, steps) = (space.f, space.tile().max(PANEL), a.rows.min(a.columns));
    if a.rows >= LEAST_BLOCKED_LU && a.columns >= PANEL {
        return blocked_lu(space, a, factors, swaps);
    }
    let matrix = space.padded_copy(a, GROUP, width);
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
                elimination.each_tile(panel + width..f.int(a.columns), |column| {
                    elimination.tile(row, height, column, sources)
                });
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
    swap_rows(space, matrix, [step, best.get()]);
    best.get()
}

fn swap_rows<'a>(space: Space<'a>, matrix: Matrix<'a>, rows: [Number<'a>; 2]) {
    space.each_vector(0, matrix.columns, |column| {
        let [upper, lower] = rows.map(|row| matrix.load(row, column, space.lanes));
        matrix.set(rows[0], column, lower);
        matrix.set(rows[1], column, upper);
    });
}

/// Each panel updates the rest of its block, and each block the rest of the matrix.
fn blocked_lu<'a>(space: Space<'a>, a: Matrix<'a>, factors: Matrix<'a>, swaps: Matrix<'a>) {
    let (f, width, steps) = (space.f, space.padding().max(PANEL), a.rows.min(a.columns));
    let size = if steps > 4 * BLOCK { BLOCK } else { 2 * PANEL };
    let (matrix, turned) = (space.padded_copy(a, width, width), space.matrix(width, round_up(a.rows, width)));
    let update = |sources: Range<Number<'a>>, columns: Range<Number<'a>>| {
        let elimination = Elimination { space, matrix, coefficient: |row, k| matrix.get(row, k) };
        elimination.solve_rows(sources.clone(), columns.clone(), |_| None);
        let (below, sizes) = (matrix.row(sources.end), [f.int(a.rows) - sources.end, sources.end - sources.start]);
        Product::new(below.moved(sources.start), matrix.row(sources.start), sizes, columns).write(
            space,
            Effect::Subtract,
            below,
        );
    };
    f.stride(0, steps, size, |block| {
        f.stride(block, (block + size).min(steps), width, |panel| {
            let end = (panel + width).min(steps);
            let each_square = |body: &dyn Fn(Matrix<'a>, Matrix<'a>)| {
                f.stride(panel, a.rows, space.lanes, |row| {
                    let part = Matrix { rows: space.lanes, columns: width, ..matrix.row(row).moved(panel) };
                    body(part, Matrix { columns: space.lanes, ..turned.moved(row) });
                })
            };
            each_square(&|part, turned| turned.copy_from(part.transposed()));
            f.each(panel, end, |step| {
                let best = eliminate_column(space, Matrix { columns: a.rows, ..turned }, step - panel, step);
                swaps.set(0, step, best.cast(Element::I32));
                f.when(best.ne(step), || swap_rows(space, matrix, [step, best]));
            });
            each_square(&|part, turned| part.copy_from(turned.transposed()));
            update(panel..end, panel + width..(block + size).min(a.columns));
        });
        update(block..(block + size).min(steps), block + size..f.int(a.columns));
    });
    space.copy(factors, matrix);
}

/// One step of LU on a transposed panel, whose row `own` holds column `step`. Gives the pivot's row.
fn eliminate_column<'a>(space: Space<'a>, panel: Matrix<'a>, own: Number<'a>, step: Number<'a>) -> Number<'a> {
    let (f, lanes) = (space.f, space.lanes);
    let (largest, best) =
        (panel.get(own, step).norm1().splat(lanes).variable(), space.columns_past(step, step).like(0).variable());
    space.each_vector(step, panel.columns, |row| {
        let distance = space.columns_past(row, step);
        let size = distance.gt(0).select(panel.load(own, row, lanes).norm1(), 0.0);
        best.set(size.gt(largest.get()).select(distance, best.get()));
        largest.set(largest.get().at_least(size));
    });
    let is_best = !largest.get().lt(largest.get().fold_lanes(Number::at_least).splat(lanes));
    let best = step + is_best.select(best.get(), i32::MAX).fold_lanes(Number::min).cast(Element::I64);
    f.each(0, panel.rows, |line| {
        let [upper, lower] = [step, best].map(|row| panel.get(line, row));
        panel.set(line, step, lower);
        panel.set(line, best, upper);
    });
    // The vector that holds the pivot keeps the entries up to it.
    let change = |line: Number<'a>, new: &dyn Fn(Number<'a>, Complex<'a>) -> Complex<'a>| {
        let first = step & -lanes;
        let old = panel.load(line, first, lanes);
        panel.set(line, first, Complex::select(space.columns_past(first, step).gt(0), new(first, old), old));
        f.stride(first + lanes, panel.columns, lanes, |row| {
            panel.set(line, row, new(row, panel.load(line, row, lanes)))
        });
    };
    let divisor = pivot_divisor(panel.get(own, step)).splat(lanes);
    change(own, &|_, old| old / divisor);
    f.each(own + 1, panel.rows, |line| {
        let factor = panel.get(line, step).splat(lanes);
        change(line, &|row, old| old.minus_product(panel.load(own, row, lanes), factor));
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
