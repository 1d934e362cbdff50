//! Householder reflectors `H = I - tau v v^H`, and QR.
//!
//! Matrices are held transposed, so that what a reflector acts on is contiguous. A group of rows takes a whole
//! run of reflectors while it stays in the first-level cache. A large matrix takes a block of them as two products.

use std::ops::Range;

use super::elimination::Elimination;
use super::matrix::{GROUP, Matrix, Space, round_up};
use super::product::{Effect, Product};
use crate::formulas::{Complex, ComplexVariable, Number};

/// Blocks pay from this many reflectors, and as many rows to apply them to.
const LEAST_BLOCKED: i64 = 128;

/// The scalars of a reflector for which `H^H (alpha, tail) = (beta, 0)` with a real `beta`, as in `larfg`.
pub struct Reflection<'a> {
    pub tau: Complex<'a>,
    pub beta: Number<'a>,
    /// A power of two that keeps the squares from overflowing or vanishing.
    scale: Number<'a>,
    factor: Complex<'a>,
}

impl<'a> Reflection<'a> {
    /// `largest` bounds the tail's entries, and `squares` sums their squares after scaling them.
    pub fn new(alpha: Complex<'a>, largest: Number<'a>, squares: impl FnOnce(Number<'a>) -> Number<'a>) -> Self {
        let (scale, unscale) = largest.at_least(alpha.largest_part()).normalising_powers();
        let (head, squares) = (alpha.scaled(scale), squares(scale));
        let is_identity = largest.eq(0.0) & squares.eq(0.0) & alpha.imaginary().eq(0.0);
        let beta = -(head.norm_squared() + squares).sqrt().copy_sign(head.re);
        let gap = head - beta.into();
        Self {
            tau: gap.map(|part| -part / beta).only_where(!is_identity),
            beta: is_identity.select(alpha.re, beta * unscale),
            scale,
            factor: gap.reciprocal().only_where(!is_identity),
        }
    }

    /// For a tail in registers, with the entries of `v`.
    pub fn of_entries(alpha: Complex<'a>, tail: &[Complex<'a>]) -> (Self, Vec<Complex<'a>>) {
        let zero = alpha.re.like(0.0);
        let largest = tail.iter().map(|x| x.largest_part()).fold(zero, Number::at_least);
        let reflection =
            Self::new(alpha, largest, |scale| tail.iter().fold(zero, |sum, x| sum + x.scaled(scale).norm_squared()));
        let direction = tail.iter().map(|&x| reflection.direction(x)).collect();
        (reflection, direction)
    }

    /// The entries of `v` for those of the tail.
    pub fn direction(&self, tail: Complex<'a>) -> Complex<'a> {
        tail.scaled(self.scale.splat(tail.re.lanes)) * self.factor.splat(tail.re.lanes)
    }
}

/// Row `j` of `vectors` is zero before column `j + shift`, and 1 there.
#[derive(Clone, Copy)]
pub struct Reflectors<'a> {
    space: Space<'a>,
    pub vectors: Matrix<'a>,
    pub taus: Matrix<'a>,
    shift: i64,
}

impl<'a> Reflectors<'a> {
    pub fn new(space: Space<'a>, count: i64, length: i64, shift: i64) -> Self {
        Self { space, vectors: space.matrix(count, length), taus: space.vector(count), shift }
    }

    /// Makes reflector `j`, which clears the vector `x` past column `j + shift`.
    pub fn generate(self, j: Number<'a>, x: Matrix<'a>) -> Reflection<'a> {
        let (space, start, length) = (self.space, j + self.shift, self.vectors.columns);
        let tail = |column| x.load(0, column, space.lanes).only_where(space.columns_past(column, start).gt(0));
        let largest = space.zeros().re.variable();
        space.each_vector(start, length, |column| largest.set(largest.get().at_least(tail(column).largest_part())));
        let reflection = Reflection::new(x.get(0, start), largest.get().fold_lanes(Number::at_least), |scale| {
            let sum = space.zeros().re.variable();
            space.each_vector(start, length, |column| {
                sum.set(sum.get() + tail(column).scaled(scale.splat(space.lanes)).norm_squared())
            });
            sum.get().sum_lanes()
        });
        space.each_vector(start, length, |column| self.vectors.set(j, column, reflection.direction(tail(column))));
        self.vectors.set(j, start, space.constant(1.0));
        self.taus.set(0, j, reflection.tau);
        reflection
    }

    /// `v^H x` for each row `x` of the group that starts at `rows`.
    pub fn projections(self, j: Number<'a>, rows: Matrix<'a>) -> Vec<Complex<'a>> {
        let (space, tile) = (self.space, self.space.tile());
        let sums: Vec<Vec<_>> =
            (0..GROUP).map(|_| space.tile_vectors().iter().map(|_| space.zeros().variable()).collect()).collect();
        space.f.stride((j + self.shift) & -tile, self.vectors.columns, tile, |column| {
            for (index, at) in space.tile_vectors().into_iter().enumerate() {
                let v = self.vectors.load(j, column + at, space.lanes).conjugate();
                for (row, sums) in (0..GROUP).zip(&sums) {
                    sums[index].set(sums[index].get().plus_product(v, rows.load(row, column + at, space.lanes)));
                }
            }
        });
        let total = |sums: &Vec<ComplexVariable<'a>>| {
            sums[1..].iter().fold(sums[0].get(), |total, sum| total + sum.get()).map(Number::sum_lanes)
        };
        sums.iter().map(total).collect()
    }

    fn tau(self, j: Number<'a>, adjoint: bool) -> Complex<'a> {
        if adjoint { self.taus.get(0, j).conjugate() } else { self.taus.get(0, j) }
    }

    /// Multiplies a group of rows by the adjoint of reflector `j`.
    pub fn apply_adjoint(self, j: Number<'a>, rows: Matrix<'a>) {
        let factors = self.projections(j, rows).into_iter().map(|projection| self.tau(j, true) * projection).collect();
        subtract_outer_products(self.space, rows, j + self.shift, &[(factors, self.vectors.row(j))], |_, _| {});
    }

    /// Multiplies a group of rows by the product of a run of reflectors, or by its adjoint.
    /// The pass that applies one reflector also projects onto the next.
    fn apply_run(self, run: Range<Number<'a>>, rows: Matrix<'a>, adjoint: bool) {
        let count = run.end - run.start;
        let (space, zero) = (self.space, self.space.zeros().map(|part| part.lane(0)));
        let factors = [zero; GROUP as usize].map(Complex::variable);
        let reflector =
            |step: Number<'a>| (if adjoint { step } else { count - 1 - step }).min(count - 1).max(0) + run.start;
        space.f.each(0, count + count.min(1), |step| {
            let (applied, next) = (reflector(step - 1), reflector(step));
            let sums = [space.zeros(); GROUP as usize].map(Complex::variable);
            let term = (factors.iter().map(|factor| factor.get()).collect(), self.vectors.row(applied));
            subtract_outer_products(space, rows, applied.min(next) + self.shift, &[term], |column, entries| {
                let v = self.vectors.load(next, column, space.lanes).conjugate();
                sums.iter().zip(entries).for_each(|(sum, &entries)| sum.set(sum.get().plus_product(v, entries)));
            });
            let tau = self.tau(next, adjoint);
            factors.iter().zip(sums).for_each(|(factor, sum)| factor.set(tau * sum.get().map(Number::sum_lanes)));
        });
    }

    /// Multiplies each row by `H_0 H_1 ...`. Rows of the identity are untouched by the later reflectors.
    pub fn apply_all(self, matrix: Matrix<'a>, is_identity: bool) {
        let (f, count) = (self.space.f, self.vectors.rows);
        if count.min(matrix.rows) >= LEAST_BLOCKED {
            let size = self.block_size();
            return f.down(0, round_up(count, size) / size, |block| {
                let first_row = if is_identity { block * size } else { f.int(0) };
                self.apply_block(block * size, matrix, first_row, false);
            });
        }
        let cycles = f.int(matrix.rows * count * matrix.columns / self.space.lanes);
        self.space.each_shared(f.int(round_up(matrix.rows, GROUP) / GROUP), cycles, |group| {
            let end = if is_identity { ((group + 1) * GROUP).min(count) } else { f.int(count) };
            self.apply_run(f.int(0)..end, matrix.row(group * GROUP), false);
        });
    }

    fn block_size(self) -> i64 {
        round_up(if self.vectors.rows < 320 { 32 } else { 48 }, self.space.padding())
    }

    /// Multiplies the rows from `first_row` on by the product of the block of reflectors at `first`, or by its adjoint.
    ///
    /// With the reflectors as the rows of `V`, a row `x` becomes `x - x V^H Y`, or `x - x Y^H V`. Row `i` of `Y` is
    /// `tau_i (V_i - sum over j < i of (V V^H)_ij Y_j)`.
    fn apply_block(self, first: Number<'a>, matrix: Matrix<'a>, first_row: Number<'a>, adjoint: bool) {
        let (space, f, size, length) = (self.space, self.space.f, self.block_size(), self.vectors.columns);
        let (count, rows) = ((f.int(self.vectors.rows) - first).min(size), f.int(matrix.rows) - first_row);
        let (v, tile) = (self.vectors.row(first), space.padding());
        space.workspace.scoped(|| {
            let [y, turned, overlaps, projections] =
                [(size, length), (round_up(length, tile), size), (size, size), (matrix.rows, size)]
                    .map(|(rows, columns)| space.uninitialised(rows, columns, tile));
            let project = |x: Matrix<'a>, rows: Number<'a>, target: Matrix<'a>| {
                let product = Product::new(
                    x.moved(first),
                    turned.row(first),
                    [rows, f.int(length) - first],
                    f.int(0)..f.int(size),
                );
                product.write(space, Effect::Overwrite, target);
            };
            let turn = || {
                f.stride(first, length, tile, |column| {
                    let part = Matrix { rows: tile, ..turned.row(column) };
                    part.copy_from(Matrix { columns: tile, ..y.moved(column) }.transposed());
                    space.conjugate(part);
                });
            };
            f.each(0, size, |line| {
                space.each_vector(first, round_up(length, tile), |column| {
                    y.set(line, column, v.load(line.min(count - 1), column, space.lanes).only_where(line.lt(count)));
                });
            });
            turn();
            project(y, f.int(size), overlaps);
            let elimination = Elimination { space, matrix: y, coefficient: |row, k| overlaps.get(row, k) };
            let tau = |line: Number<'a>| Some(self.taus.get(0, first + line.min(count - 1)));
            elimination.solve_rows(f.int(0)..count, first..f.int(length), tau);
            if adjoint {
                turn();
            }
            project(matrix.row(first_row), rows, projections);
            let product = Product::new(projections, if adjoint { v } else { y }, [rows, count], first..f.int(length));
            product.write(space, Effect::Subtract, matrix.row(first_row));
        });
    }

    /// Puts each reflector's tail after its 1, as LAPACK packs them.
    pub fn pack_into(self, columns: Matrix<'a>) {
        let space = self.space;
        space.f.each(0, self.vectors.rows, |j| {
            space.each_vector(j, columns.columns, |column| {
                let [above, below] = [columns, self.vectors].map(|matrix| matrix.load(j, column, space.lanes));
                columns.set(j, column, Complex::select(space.columns_past(column, j + self.shift).gt(0), below, above));
            });
        });
    }
}

/// Each row of a group loses its own multiple of each vector, from column `start` on. `inspect` sees the new entries.
pub fn subtract_outer_products<'a>(
    space: Space<'a>,
    rows: Matrix<'a>,
    start: Number<'a>,
    terms: &[(Vec<Complex<'a>>, Matrix<'a>)],
    inspect: impl FnOnce(Number<'a>, &[Complex<'a>]),
) {
    space.each_vector(start, rows.columns, |column| {
        let mut entries: Vec<_> = (0..GROUP).map(|row| rows.load(row, column, space.lanes)).collect();
        for (factors, vector) in terms {
            let vector = vector.load(0, column, space.lanes);
            for (entries, factor) in entries.iter_mut().zip(factors) {
                *entries = entries.minus_product(factor.splat(space.lanes), vector);
            }
        }
        inspect(column, &entries);
        (0..GROUP).zip(entries).for_each(|(row, entries)| rows.set(row, column, entries));
    });
}

/// Leaves the transpose of `R` on and under the diagonal of `columns`.
pub fn triangularise<'a>(space: Space<'a>, columns: Matrix<'a>) -> Reflectors<'a> {
    let (f, count) = (space.f, columns.rows.min(columns.columns));
    let (reflectors, diagonal) = (Reflectors::new(space, count, columns.columns, 0), space.vector(count));
    let size = if count >= LEAST_BLOCKED { reflectors.block_size() } else { round_up(columns.rows, GROUP) };
    f.stride(0, count, size, |block| {
        let end = (block + size).min(columns.rows);
        f.stride(block, end, GROUP, |group| {
            reflectors.apply_run(block..group.min(count), columns.row(group), true);
            f.each(group, (group + GROUP).min(count), |j| {
                diagonal.set(0, j, reflectors.generate(j, columns.row(j)).beta);
                reflectors.apply_adjoint(j, columns.row(group));
            });
        });
        if count >= LEAST_BLOCKED {
            f.when(end.lt(columns.rows), || reflectors.apply_block(block, columns, end, true));
        }
    });
    f.each(0, count, |j| columns.set(j, j, diagonal.get(0, j)));
    reflectors
}

pub fn qr<'a>(space: Space<'a>, a: Matrix<'a>, packed: Matrix<'a>, taus: Matrix<'a>) {
    let columns = space.copy_of(a.transposed());
    let reflectors = triangularise(space, columns);
    reflectors.pack_into(columns);
    space.copy(packed, columns.transposed());
    taus.copy_from(reflectors.taus);
}

pub fn product<'a>(space: Space<'a>, packed: Matrix<'a>, taus: Matrix<'a>, q: Matrix<'a>) {
    let reflectors = Reflectors::new(space, taus.columns, packed.rows, 0);
    let vectors = reflectors.vectors;
    vectors.copy_from(packed.transposed());
    reflectors.taus.copy_from(taus);
    space.f.each(0, taus.columns, |j| {
        space.each_vector(0, packed.rows, |column| {
            vectors.set(
                j,
                column,
                vectors.load(j, column, space.lanes).only_where(space.columns_past(column, j).gt(0)),
            );
        });
        vectors.set(j, j, space.constant(1.0));
    });
    let columns = space.matrix(q.columns, q.rows);
    space.f.each(0, q.columns, |j| columns.set(j, j, space.constant(1.0)));
    reflectors.apply_all(columns, true);
    space.copy(q, columns.transposed());
}
