//! Symmetric eigenvalues and singular values.
//!
//! Reflectors reduce the matrix to a real band, and later carry the band's vectors back. Rotations diagonalise a small
//! band, or one whose vectors the program does not use; a large one is divided and conquered.

use hloc_dialects::ir::Element;

use super::divide;
use super::householder::{Reflectors, triangularise};
use super::matrix::{Matrix, Space};
use super::reductions::{bidiagonalise, tridiagonalise};
use super::rotations::Basis;
use crate::formulas::{Complex, Number};

/// The least order for divide and conquer.
const LEAST_DIVIDED: i64 = 48;

/// The vectors of a band, as rows.
enum Vectors<'a> {
    Rotated(Basis<'a>),
    Merged(Matrix<'a>),
}

impl<'a> Vectors<'a> {
    /// Writes a multiple of one row to the first `size` entries of the vector `target`.
    fn copy_row(&self, space: Space<'a>, size: i64, row: Number<'a>, factor: Number<'a>, target: Matrix<'a>) {
        space.each_vector(0, size, |column| {
            let entries = match self {
                Self::Rotated(basis) => basis.load(row, column),
                Self::Merged(matrix) => matrix.load(row, column, space.lanes).re,
            };
            target.set(0, column, entries * factor.splat(space.lanes));
        });
    }
}

/// Scales the largest entry to about 1, and gives the factor that undoes it: NaN if an entry is not finite.
fn normalise<'a>(space: Space<'a>, matrix: Matrix<'a>) -> Number<'a> {
    let each = |body: &dyn Fn(Number<'a>, Number<'a>, Complex<'a>)| {
        space.f.each(0, matrix.rows, |row| {
            space.each_vector(0, matrix.columns, |column| body(row, column, matrix.load(row, column, space.lanes)))
        });
    };
    let [largest, poison] = [space.zeros().re; 2].map(Number::variable);
    each(&|_, _, entries| {
        largest.set(largest.get().at_least(entries.largest_part()));
        poison.set(poison.get() + entries.scaled(space.zeros().re).norm1());
    });
    let (scale, unscale) = largest.get().fold_lanes(Number::at_least).normalising_powers();
    each(&|row, column, entries| matrix.set(row, column, entries.scaled(scale.splat(space.lanes))));
    (unscale + poison.get().sum_lanes()).cast(Element::F64)
}

pub fn eigh<'a>(space: Space<'a>, a: Matrix<'a>, vectors: Option<Matrix<'a>>, values: Matrix<'a>) {
    let (f, n) = (space.f, a.rows);
    let columns = space.copy_of(a.transposed());
    f.each(0, n, |row| {
        // The reduction reads only the blocks on the diagonal.
        f.stride(0, row & -space.padding(), space.lanes, |column| columns.set(row, column, space.zeros()));
        f.each(row & -space.padding(), row, |column| columns.set(row, column, a.get(row, column).conjugate()));
        columns.set(row, row, a.get(row, row).re);
    });
    let unscale = normalise(space, columns);
    let (band, reflectors) = tridiagonalise(space, columns);
    let basis = if vectors.is_some() && n >= LEAST_DIVIDED {
        Some(Vectors::Merged(divide::symmetric_vectors(space, band)))
    } else {
        let basis = vectors.map(|_| Basis::identity(space, n));
        band.diagonalise_symmetric(basis.as_ref());
        basis.map(Vectors::Rotated)
    };
    let order = band.order_by(|value| value);
    f.each(0, n, |at| values.set(0, at, (band.d.get(order.get(at)) * unscale).cast(space.element)));
    if let Some((vectors, basis)) = vectors.zip(basis) {
        f.each(0, n, |at| basis.copy_row(space, n, order.get(at), space.constant(1.0), columns.row(at)));
        reflectors.apply_all(columns, false);
        space.copy(vectors, columns.transposed());
    }
}

pub fn svd<'a>(space: Space<'a>, a: Matrix<'a>, values: Matrix<'a>, u: Option<Matrix<'a>>, vt: Option<Matrix<'a>>) {
    if a.rows < a.columns {
        return svd(space, a.transposed(), values, vt.map(Matrix::transposed), u.map(Matrix::transposed));
    }
    let (f, n) = (space.f, a.columns);
    let mut columns = space.copy_of(a.transposed());
    let unscale = normalise(space, columns);
    // A tall matrix is cheaper to reduce by way of its triangular factor.
    let outer = (a.rows >= 3 * n && n >= LEAST_DIVIDED).then(|| {
        let (reflectors, triangle) = (triangularise(space, columns), space.matrix(n, n));
        f.each(0, n, |row| f.each(0, row + 1, |column| triangle.set(row, column, columns.get(row, column))));
        columns = triangle;
        reflectors
    });
    let (band, [left, right]) = bidiagonalise(space, columns);
    let [left_basis, right_basis] = if u.or(vt).is_some() && n >= LEAST_DIVIDED {
        let (left, right) = divide::singular_vectors(space, band, u.is_some());
        [left, Some(right)].map(|vectors| vectors.map(Vectors::Merged))
    } else {
        let [left, right] = [u, vt].map(|vectors| vectors.map(|_| Basis::identity(space, n)));
        band.diagonalise_bidiagonal(left.as_ref(), right.as_ref());
        [left, right].map(|basis| basis.map(Vectors::Rotated))
    };
    let order = band.order_by(|value| -value.abs());
    let value = |at| band.d.get(order.get(at));
    f.each(0, n, |at| values.set(0, at, (value(at).abs() * unscale).cast(space.element)));
    let one = space.constant(1.0);
    if let Some((u, basis)) = u.zip(left_basis) {
        let rows = space.matrix(u.columns, u.rows);
        f.each(0, n, |at| basis.copy_row(space, n, order.get(at), one, rows.row(at)));
        f.each(n, u.columns, |at| rows.set(at, at, one));
        left.apply_all(if outer.is_some() { Matrix { rows: n, columns: n, ..rows } } else { rows }, false);
        outer.into_iter().for_each(|outer: Reflectors| outer.apply_all(rows, false));
        space.copy(u, rows.transposed());
    }
    if let Some((vt, basis)) = vt.zip(right_basis) {
        let rows = space.matrix(n, n);
        f.each(0, n, |at| basis.copy_row(space, n, order.get(at), value(at).lt(0.0).select(-one, one), rows.row(at)));
        right.apply_all(rows, false);
        space.conjugate(rows);
        space.copy(vt, rows);
    }
}
