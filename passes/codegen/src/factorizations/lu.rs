//! LU with partial pivoting.

use std::ops::Range;

use hloc_dialects::ir::Element;

use super::elimination::{BLOCK, Elimination, PANEL};
use super::matrix::{GROUP, Matrix, Space, round_up};
use super::product::{Effect, Product, strip_size};
use crate::dense::prefetch::LINE_BYTES;
use crate::formulas::{Complex, Number, Workspace, lanes_for};

/// It works in blocks from this size on.
const LEAST_BLOCKED_LU: i64 = 64;
/// How early the rows of a swap are asked for. They lie anywhere, perhaps in another core's cache.
const SWAPS_AHEAD: i64 = 2;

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
    swap_rows(space, matrix, [step, best.get()], space.f.int(0)..space.f.int(matrix.columns));
    best.get()
}

fn swap_rows<'a>(space: Space<'a>, matrix: Matrix<'a>, rows: [Number<'a>; 2], columns: Range<Number<'a>>) {
    space.each_vector(columns.start, columns.end, |column| {
        let [upper, lower] = rows.map(|row| matrix.load(row, column, space.lanes));
        matrix.set(rows[0], column, lower);
        matrix.set(rows[1], column, upper);
    });
}

fn blocked_lu<'a>(space: Space<'a>, a: Matrix<'a>, factors: Matrix<'a>, swaps: Matrix<'a>) {
    let (f, width, steps) = (space.f, space.padding().max(PANEL), a.rows.min(a.columns));
    let size = if steps > 4 * BLOCK { BLOCK } else { 2 * PANEL };
    let (matrix, turned) = (space.padded_copy(a, width, width), space.matrix(width, round_up(a.rows, width)));
    let blocks = Blocks { space, matrix, turned, swaps, rows: a.rows, columns: a.columns, width, size };
    let in_turn = || {
        f.stride(0, steps, size, |block| {
            blocks.factor(block);
            blocks.update_beside(block, block + size..f.int(a.columns));
        })
    };
    // Looking ahead shares only columns, and leaves two blocks to the first task. Both ways give the same bits.
    if space.tasks > 1 && a.rows <= 2 * a.columns {
        let workers = f.number(f.code().workers(space.pool), Element::I64);
        f.either(workers.le(a.columns / (3 * size)), || blocks.factor_looking_ahead(), in_turn);
    } else {
        in_turn();
    }
    blocks.copy_out(factors);
}

/// Each panel of `width` columns updates the rest of its block of `size`, and each block the rest of the matrix.
#[derive(Clone, Copy)]
struct Blocks<'a> {
    space: Space<'a>,
    matrix: Matrix<'a>,
    /// The present panel, transposed.
    turned: Matrix<'a>,
    swaps: Matrix<'a>,
    rows: i64,
    columns: i64,
    width: i64,
    size: i64,
}

impl<'a> Blocks<'a> {
    fn steps(self, first: Number<'a>, most: i64) -> Range<Number<'a>> {
        first..(first + most).min(self.rows.min(self.columns))
    }

    /// Each task keeps to a run of columns, which stay in its cache. The first has fewer, and factors the next block
    /// meanwhile.
    fn factor_looking_ahead(self) {
        let Self { space, size, width, .. } = self;
        let (f, steps, strip) = (space.f, self.rows.min(self.columns), strip_size(space.real()));
        let strips = space.workspace.array(space.element, strip * space.tasks);
        f.stride(0, steps + size, size, |next| {
            // Factoring a block takes about as long as updating it.
            let (block, left) = (next - size, f.int(self.columns) - next);
            let cycles = next.gt(0).select((f.int(self.rows) - block) * left * size / space.tile(), 0);
            space.share((left.max(0) + (size + width - 1)) / width, cycles, |task, share| {
                let edge = |at: Number<'a>| (block + at * width).max(next + size).min(self.columns);
                let columns = task.eq(0).select(next, edge(share.start))..edge(share.end);
                let workspace = &Workspace::new(strips.at(task * strip));
                let own = Blocks { space: Space { workspace, tasks: 1, ..space }, ..self };
                f.when(next.gt(0) & columns.start.lt(columns.end), || own.update_beside(block, columns));
                f.when(task.eq(0) & next.lt(steps), || own.factor(next));
            });
        });
    }

    /// Changes only the block's own columns.
    fn factor(self, block: Number<'a>) {
        let Self { space, matrix, turned, rows, width, .. } = self;
        let (f, end) = (space.f, (block + self.size).min(self.columns));
        f.stride(block, self.steps(block, self.size).end, width, |panel| {
            let steps = self.steps(panel, width);
            let each_square = |body: &dyn Fn(Matrix<'a>, Matrix<'a>)| {
                f.stride(panel, rows, space.lanes, |row| {
                    let part = Matrix { rows: space.lanes, columns: width, ..matrix.row(row).moved(panel) };
                    body(part, Matrix { columns: space.lanes, ..turned.moved(row) });
                })
            };
            each_square(&|part, turned| turned.copy_from(part.transposed()));
            f.each(panel, steps.end, |step| {
                let best = eliminate_column(space, Matrix { columns: rows, ..turned }, step - panel, step);
                self.swaps.set(0, step, best.cast(Element::I32));
                f.when(best.ne(step), || swap_rows(space, matrix, [step, best], block..end));
            });
            each_square(&|part, turned| part.copy_from(turned.transposed()));
            self.update(steps, panel + width..end);
        });
    }

    fn pivot_row(self, step: Number<'a>) -> Number<'a> {
        self.swaps.get(0, step).re.cast(Element::I64)
    }

    fn update_beside(self, block: Number<'a>, columns: Range<Number<'a>>) {
        let (Self { space, matrix, .. }, steps) = (self, self.steps(block, self.size));
        space.f.each(steps.start, steps.end, |step| {
            let best = self.pivot_row(step);
            space.f.when(best.ne(step), || {
                let later = (step + SWAPS_AHEAD).min(steps.end - 1);
                let rows = [later, self.pivot_row(later)];
                space.f.stride(columns.start, columns.end, LINE_BYTES / space.element.bytes(), |column| {
                    rows.into_iter().for_each(|row| matrix.claim(row, column))
                });
                swap_rows(space, matrix, [step, best], columns.clone())
            });
        });
        self.update(steps, columns);
    }

    /// A block's columns still lack the swaps of later blocks, so its rows are taken from where those would find them.
    fn copy_out(self, factors: Matrix<'a>) {
        let Self { space, matrix, rows, columns, size, .. } = self;
        let (f, blocks) = (space.f, round_up(columns, size) / size);
        let origins = space.workspace.array(Element::I32, blocks * rows);
        f.each(0, blocks, |number| {
            let own = origins.at(number * rows);
            f.each(0, rows, |row| own.set(row, row.cast(Element::I32)));
            f.each((number + 1) * size, rows.min(columns), |step| {
                let best = self.pivot_row(step);
                let [upper, lower] = [step, best].map(|row| own.get(row));
                own.set(step, lower);
                own.set(best, upper);
            });
        });
        space.each_shared(f.int(rows), f.int(rows * columns), |row| {
            let copy = |number: Number<'a>, length: i64| {
                let [origin, next] =
                    [row, (row + 1).min(rows - 1)].map(|row| origins.get(number * rows + row).cast(Element::I64));
                let lanes = lanes_for(length, space.lanes);
                f.tiles(length, lanes, |at| {
                    let column = number * size + at;
                    matrix.prefetch(next, column);
                    factors.claim(row + 1, column);
                    factors.set(row, column, matrix.load(origin, column, lanes));
                });
            };
            f.each(0, columns / size, |number| copy(number, size));
            if columns % size > 0 {
                copy(f.int(columns / size), columns % size);
            }
        });
    }

    fn update(self, sources: Range<Number<'a>>, columns: Range<Number<'a>>) {
        let Self { space, matrix, .. } = self;
        let elimination = Elimination { space, matrix, coefficient: |row, k| matrix.get(row, k) };
        elimination.solve_rows(sources.clone(), columns.clone(), |_| None);
        let below = matrix.row(sources.end);
        let sizes = [space.f.int(self.rows) - sources.end, sources.end - sources.start];
        let product = Product::new(below.moved(sources.start), matrix.row(sources.start), sizes, columns);
        product.write(space, Effect::Subtract, below);
    }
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
