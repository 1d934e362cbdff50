//! The eigenvalues and eigenvectors of one general matrix, from the Schur form of a balanced copy.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::op;
use hloc_dialects::ops::Direction::{Eq, Gt, Lt};
use hloc_dialects::ops::{BinaryOp, Builder};

use super::eye;
use super::general::Steps;
use super::reductions::{adjoint, column_norms};
use super::schur::{bands, epsilon, power_of_two, scale_of, schur, sqrt, tiny};
use super::tensor::Axis::{Columns, Rows};
use super::tensor::{Tensor, repeat};
use crate::linalg::matrix::first_set;

const MOST_BALANCING_SWEEPS: i64 = 100;

/// As `geev`: the values, the left and the right vectors, all complex, and whether the iteration converged.
pub fn eig(a: Tensor, steps: Steps) -> ([Tensor; 3], Value) {
    let scale = scale_of(a);
    let [balanced, factors] = balance(a / scale);
    let rescale = scale_of(balanced);
    let ([t, z, values], converged) = schur(balanced / rescale, steps);
    let is_real = !a.value.element().is_complex();
    let [t, z] = if is_real { triangularize(t, z, values) } else { [t, z] };
    let reversed = |x: Tensor| x.map(|b, x| b.reverse(x, &[0, 1]));
    let left = product(z, reversed(triangular_vectors(reversed(adjoint(t)), steps))) / factors;
    let right = product(z, triangular_vectors(t, steps)) * factors;
    let [left, right] = [left, right].map(|vectors| normalize(vectors, is_real.then_some(values)));
    ([values * rescale * scale, left, right], converged)
}

fn product(x: Tensor, y: Tensor) -> Tensor {
    x.with(x.b.matmul(x.value, y.value))
}

fn imaginary(x: Tensor) -> Tensor {
    x.map(Builder::imag)
}

fn complex(re: Tensor, im: Tensor) -> Tensor {
    re.with(re.b.complex(re.value, im.value))
}

/// `d^-1 a d` and the column `d` of powers of two, which make each row about as long as its column.
fn balance(a: Tensor) -> [Tensor; 2] {
    let (b, n) = (a.b, a.size(Rows));
    let start = [a.value, a.real().filled(n, 1, 1.0).value, b.scalar(Element::I1, 1.0), b.index(0)];
    let unsettled = |b: &Builder, state: &[Value]| b.and(state[2], b.lt(state[3], b.index(MOST_BALANCING_SWEEPS)));
    let end = b.while_loop(&start, unsettled, |b, state| {
        let before = Tensor::new(b, state[1]);
        let [a, factors] = repeat(n, [Tensor::new(b, state[0]), before], |i, [a, factors]| {
            let (column, row) = (column_norms(a.line(Columns, i)), column_norms(a.line(Rows, i).transposed()));
            let factor = power_of_two(sqrt(row) / sqrt(column));
            // With an empty row or column the left side is NaN.
            let pays = (column * factor + row / factor).is(Lt, (column + row) * row.constant(0.95));
            let factor = pays.select(factor, row.constant(1.0));
            let a = a.with_line(Rows, i, a.line(Rows, i) / factor);
            [
                a.with_line(Columns, i, a.line(Columns, i) * factor),
                factors.with_line(Rows, i, factors.line(Rows, i) * factor),
            ]
        });
        let changed = factors.is(Eq, before).map(Builder::not).fold(BinaryOp::Or, Rows);
        vec![a.value, factors.value, b.reshape(changed.value, &[]), b.add(state[3], b.index(1))]
    });
    [a.with(end.result(0)), a.with(end.result(1))]
}

/// The complex Schur form of a real one. In a block `[[p, q], [r, p]]`, `p + i w` has the eigenvector `(q, i w)`.
fn triangularize(t: Tensor, z: Tensor, values: Tensor) -> [Tensor; 2] {
    let (n, zero, one) = (t.size(Rows), t.constant(0.0), t.constant(1.0));
    let (w, q) = (imaginary(values), Tensor::join(&[bands(t)[2], zero], Rows));
    let (starts_pair, length) = (w.is(Gt, zero), complex(q, w).abs());
    let (cosines, sines) = (starts_pair.select(q / length, one), starts_pair.select(w / length, zero));
    let cosines = w.is(Lt, zero).select(Tensor::join(&[one, cosines.slice(Rows, 0, n - 1)], Rows), cosines);
    let (rows, columns) = (t.positions(Rows), t.positions(Columns));
    // The rotation is symmetric and tridiagonal, with the cosines on its diagonal and `i` times the sines beside it.
    let rotate = |x: Tensor| {
        let (sines, edge) = (complex(sines.filled(n, 1, 0.0), sines).transposed(), x.filled(n, 1, 0.0));
        let next = Tensor::join(&[x.slice(Columns, 1, n), edge], Columns);
        x * cosines.transposed() + next * sines + Tensor::join(&[edge, (x * sines).slice(Columns, 0, n - 1)], Columns)
    };
    let [t, z] = [t, z].map(|x| rotate(complex(x, x.filled(n, n, 0.0))));
    let upper = adjoint(rotate(adjoint(t))).only_where(rows.is(Lt, columns));
    [rows.is(Eq, columns).select(values, upper), z]
}

/// Back substitution for all eigenvectors of an upper triangle at once. Columns shrink so that none overflows.
fn triangular_vectors(t: Tensor, steps: Steps) -> Tensor {
    if steps == Steps::Kernels {
        return t.with(t.b.op(op::TRIANGULAR_VECTORS, &[t.value], &[t.value.ty()], &[], &[]).result(0));
    }
    let n = t.size(Rows);
    let values = bands(t)[0].transposed();
    let sizes = values.norm1();
    let least = (sizes * sizes.constant(epsilon(t))).binary(BinaryOp::Max, sizes.constant(tiny(t)));
    repeat(n - 1, [eye(t, n, n)], |trip, [x]| {
        let i = x.b.sub(x.b.index(n - 2), trip);
        let (values, least, row) = (x.with(values.value), x.with(least.value), x.with(t.value).line(Rows, i));
        let gaps = values - row.line(Columns, i);
        let solved = product(row, x) / gaps.norm1().is(Lt, least).select(least, gaps);
        let x = x.with_line(Rows, i, x.positions(Columns).is(Gt, x.counter(i)).select(solved, x.line(Rows, i)));
        [x * (least.constant(1.0) / x.line(Rows, i).norm1().binary(BinaryOp::Max, least.constant(1.0)))]
    })[0]
}

/// Gives each column length 1 and a real largest entry. With the `values` of a real matrix, real eigenvalues get real
/// vectors and conjugate ones get conjugates.
fn normalize(vectors: Tensor, values: Option<Tensor>) -> Tensor {
    let (b, n) = (vectors.b, vectors.size(Rows));
    let unit = vectors / column_norms(vectors);
    let sizes = unit.squared();
    let largest = first_set(&b, sizes.is(Eq, sizes.fold(BinaryOp::Max, Rows)).transposed().value);
    let is_largest = unit.positions(Rows).is(Eq, unit.with(b.reshape(largest, &[1, n])));
    let pivot = unit.only_where(is_largest).sum(Rows);
    let turned = unit * (pivot.conjugate() / pivot.abs());
    let turned = is_largest.select(turned.real(), turned);
    let Some(w) = values.map(|values| imaginary(values).transposed()) else { return turned };
    let zero = w.constant(0.0);
    let turned = pivot.real().is(Lt, zero).select(-turned, turned);
    let partners = Tensor::join(&[turned.slice(Columns, 0, 1), turned.slice(Columns, 0, n - 1)], Columns).conjugate();
    w.is(Lt, zero).select(partners, w.is_zero().select(turned.real(), turned))
}
