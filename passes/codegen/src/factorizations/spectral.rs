//! Symmetric eigenvalues and singular values.
//!
//! Reflectors reduce the matrix to a real band, rotations diagonalise that, and the reflectors then carry the
//! band's vectors back. Vectors that the program does not use are not computed.

use hloc_dialects::ir::Element;

use super::householder::{Reflectors, subtract_outer_products};
use super::matrix::{GROUP, Matrix, Space};
use super::rotations::{Band, Basis};
use crate::formulas::{Complex, Number};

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

/// The entries of a vector that go with the group of rows at `row`.
fn group_of<'a>(vector: Matrix<'a>, row: Number<'a>) -> impl Iterator<Item = Complex<'a>> {
    (0..GROUP).map(move |line| vector.get(0, row + line))
}

pub fn eigh<'a>(space: Space<'a>, a: Matrix<'a>, vectors: Option<Matrix<'a>>, values: Matrix<'a>) {
    let (f, n) = (space.f, a.rows);
    let columns = space.copy_of(a.transposed());
    f.each(0, n, |row| {
        f.each(0, row, |column| columns.set(row, column, a.get(row, column).conjugate()));
        columns.set(row, row, a.get(row, row).re);
    });
    let unscale = normalise(space, columns);
    let (band, reflectors) = tridiagonalise(space, columns);
    let basis = vectors.map(|_| Basis::identity(space, n));
    band.diagonalise_symmetric(basis.as_ref());
    let order = band.order_by(|value| value);
    f.each(0, n, |at| values.set(0, at, (band.d.get(order.get(at)) * unscale).cast(space.element)));
    if let Some((vectors, basis)) = vectors.zip(basis) {
        f.each(0, n, |at| basis.copy_row(order.get(at), space.constant(1.0), columns.row(at)));
        reflectors.apply_all(columns, false);
        vectors.copy_from(columns.transposed());
    }
}

/// As `hetd2`, but on both triangles, so that every access is along a row.
fn tridiagonalise<'a>(space: Space<'a>, columns: Matrix<'a>) -> (Band<'a>, Reflectors<'a>) {
    let (f, n, lanes) = (space.f, columns.rows, space.lanes);
    let (band, reflectors, w) = (Band::new(space, n), Reflectors::new(space, n - 1, n, 1), space.vector(n));
    f.each(0, n - 1, |j| {
        band.d.set(j, columns.get(j, j).re.cast(Element::F64));
        band.e.set(j, reflectors.generate(j, columns.row(j)).cast(Element::F64));
        let (v, tau, first_group) = (reflectors.vectors.row(j), reflectors.taus.get(0, j), (j + 1) & -GROUP);
        f.stride(first_group, n, GROUP, |row| {
            let products = reflectors.projections(j, columns.row(row));
            (0..GROUP).zip(products).for_each(|(line, product)| w.set(0, row + line, tau * product.conjugate()));
        });
        let overlap = space.zeros().variable();
        space.each_vector(j + 1, n, |column| {
            overlap.set(overlap.get().plus_product(w.load(0, column, lanes).conjugate(), v.load(0, column, lanes)));
        });
        let half = (tau * overlap.get().map(Number::sum_lanes)).scaled(space.constant(0.5)).splat(lanes);
        space.each_vector(j + 1, n, |column| {
            w.set(0, column, w.load(0, column, lanes).minus_product(half, v.load(0, column, lanes)))
        });
        f.stride(first_group, n, GROUP, |row| {
            let factors = |vector| group_of(vector, row).map(Complex::conjugate).collect();
            subtract_outer_products(space, columns.row(row), j + 1, &[(factors(w), v), (factors(v), w)], |_, _| {});
        });
    });
    band.d.set(n - 1, columns.get(n - 1, n - 1).re.cast(Element::F64));
    (band, reflectors)
}

pub fn svd<'a>(space: Space<'a>, a: Matrix<'a>, values: Matrix<'a>, u: Option<Matrix<'a>>, vt: Option<Matrix<'a>>) {
    if a.rows < a.columns {
        return svd(space, a.transposed(), values, vt.map(Matrix::transposed), u.map(Matrix::transposed));
    }
    let (f, n) = (space.f, a.columns);
    let columns = space.copy_of(a.transposed());
    let unscale = normalise(space, columns);
    let (band, [left, right]) = bidiagonalise(space, columns);
    let [left_basis, right_basis] = [u, vt].map(|vectors| vectors.map(|_| Basis::identity(space, n)));
    band.diagonalise_bidiagonal(left_basis.as_ref(), right_basis.as_ref());
    let order = band.order_by(|value| -value.abs());
    let value = |at| band.d.get(order.get(at));
    f.each(0, n, |at| values.set(0, at, (value(at).abs() * unscale).cast(space.element)));
    let one = space.constant(1.0);
    if let Some((u, basis)) = u.zip(left_basis) {
        let rows = space.matrix(u.columns, u.rows);
        f.each(0, n, |at| basis.copy_row(order.get(at), one, rows.row(at)));
        f.each(n, u.columns, |at| rows.set(at, at, one));
        left.apply_all(rows, false);
        u.copy_from(rows.transposed());
    }
    if let Some((vt, basis)) = vt.zip(right_basis) {
        let rows = space.matrix(n, n);
        f.each(0, n, |at| basis.copy_row(order.get(at), value(at).lt(0.0).select(-one, one), rows.row(at)));
        right.apply_all(rows, false);
        if space.is_complex {
            f.each(0, n, |row| {
                space.each_vector(0, n, |column| rows.set(row, column, rows.load(row, column, space.lanes).conjugate()))
            });
        }
        vt.copy_from(rows);
    }
}

/// As `gebd2`, for a matrix that is at least as tall as it is wide.
fn bidiagonalise<'a>(space: Space<'a>, columns: Matrix<'a>) -> (Band<'a>, [Reflectors<'a>; 2]) {
    let (f, n, m, lanes) = (space.f, columns.rows, columns.columns, space.lanes);
    let (band, left, right) =
        (Band::new(space, n), Reflectors::new(space, n, m, 0), Reflectors::new(space, n - 1, n, 1));
    let (across, image) = (space.vector(n), space.vector(m));
    f.each(0, n, |j| {
        band.d.set(j, left.generate(j, columns.row(j)).cast(Element::F64));
        f.when(j.lt(n - 1), || {
            let first_group = (j + 1) & -GROUP;
            f.stride(first_group, n, GROUP, |row| {
                left.apply_adjoint(j, columns.row(row));
                (0..GROUP).for_each(|line| across.set(0, row + line, columns.get(row + line, j).conjugate()));
            });
            band.e.set(j, right.generate(j, across).cast(Element::F64));
            let (v, tau) = (right.vectors.row(j), right.taus.get(0, j));
            space.each_vector(j + 1, m, |column| image.set(0, column, space.zeros()));
            f.stride(first_group, n, GROUP, |row| {
                let weights: Vec<_> = group_of(v, row).map(|weight| weight.splat(lanes)).collect();
                space.each_vector(j + 1, m, |column| {
                    let add = |sum: Complex<'a>, (line, &weight)| {
                        sum.plus_product(weight, columns.load(row + line, column, lanes))
                    };
                    image.set(0, column, (0..GROUP).zip(&weights).fold(image.load(0, column, lanes), add));
                });
            });
            f.stride(first_group, n, GROUP, |row| {
                let factors = group_of(v, row).map(|weight| tau * weight.conjugate()).collect();
                subtract_outer_products(space, columns.row(row), j + 1, &[(factors, image)], |_, _| {});
            });
        });
    });
    (band, [left, right])
}
