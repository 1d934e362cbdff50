//! Householder reductions of one matrix: to Hessenberg and tridiagonal form, and QR with column pivoting.

use hloc_dialects::ir::Element;
use hloc_dialects::op;
use hloc_dialects::ops::BinaryOp;
use hloc_dialects::ops::Direction::{Eq, Ge, Gt, Lt};

use super::general::Steps;
use super::tensor::Axis::{Columns, Rows};
use super::tensor::{Tensor, repeat};
use super::{eye, householder_product, reflect, reflector};
use crate::linalg::matrix::first_set;

pub fn adjoint(a: Tensor) -> Tensor {
    a.transposed().conjugate()
}

/// The Euclidean norm of each column, without overflow.
pub fn column_norms(a: Tensor) -> Tensor {
    let scale = a.norm1().fold(BinaryOp::Max, Rows).one_if_zero();
    (a / scale).squared().sum(Rows).map(hloc_dialects::ops::Builder::sqrt) * scale
}

/// As `gehrd`: the Hessenberg matrix with the reflectors under it, and their scalars.
pub fn hessenberg(a: Tensor, how: Steps) -> [Tensor; 2] {
    let steps = a.size(Rows) - 1;
    if steps == 0 {
        return [a, a.filled(0, 1, 0.0)];
    }
    if how == Steps::Kernels {
        let types = [a.value.ty(), a.value.shape().with_dims(&[steps]).ty()];
        let kernel = a.b.op(op::HESSENBERG, &[a.value], &types, &[], &[]);
        return [a.with(kernel.result(0)), Tensor::column(&a.b, kernel.result(1))];
    }
    repeat(steps, [a, a.filled(steps, 1, 0.0)], |step, [a, taus]| {
        let below = a.counter(a.b.add(step, a.b.index(1)));
        let [packed, tau] = reflector(a.line(Columns, step), a.b.add(step, a.b.index(1)));
        let from_right = adjoint(reflect(adjoint(a), packed, tau.conjugate(), below));
        let a = a.positions(Columns).is(Ge, below).select(reflect(from_right, packed, tau.conjugate(), below), a);
        [a.with_line(Columns, step, packed), taus.with_line(Rows, step, tau)]
    })
}

/// `[h, q]` such that `a = q h q^H`.
pub fn unpacked_hessenberg(a: Tensor) -> [Tensor; 2] {
    let (n, [packed, taus]) = (a.size(Rows), hessenberg(a, Steps::Loops));
    let shifted = Tensor::join(&[a.filled(n, 1, 0.0), packed.slice(Columns, 0, n - 1)], Columns);
    let q = householder_product(shifted, Tensor::join(&[a.constant(0.0), taus], Rows), n);
    let rows = a.positions(Rows);
    [packed.only_where((rows - rows.constant(2.0)).is(Lt, a.positions(Columns))), q]
}

/// As `sytrd` on the lower triangle; the upper one stays as it is.
pub fn tridiagonalize(a: Tensor, steps: Steps) -> [Tensor; 2] {
    let (rows, columns) = (a.positions(Rows), a.positions(Columns));
    let strict = a.only_where(rows.is(Gt, columns));
    let [packed, taus] = hessenberg(strict + adjoint(strict) + a.real() * eye(a, a.size(Rows), a.size(Rows)), steps);
    [rows.is(Gt, columns).select(packed, rows.is(Eq, columns).select(packed.real(), a)), taus]
}

/// As `geqp3`: the packed factors, the original number of each column counted from 0, and the scalars.
pub fn pivoted_qr(a: Tensor) -> [Tensor; 3] {
    let steps = a.shape().shorter_side();
    repeat(steps, [a, a.positions(Columns), a.filled(steps, 1, 0.0)], |step, [a, order, taus]| {
        let (b, j, columns) = (a.b, a.counter(step), a.positions(Columns));
        let norms = column_norms(a.only_where(a.positions(Rows).is(Ge, j))).only_where(columns.is(Ge, j));
        let is_longest = norms.is(Lt, norms.fold(BinaryOp::Max, Columns)).map(hloc_dialects::ops::Builder::not);
        let best = b.convert(first_set(&b, (is_longest & columns.is(Ge, j)).vectors()), Element::I64);
        let exchange = |x: Tensor| {
            x.with_line(Columns, best, x.line(Columns, step)).with_line(Columns, step, x.line(Columns, best))
        };
        let a = exchange(a);
        let [packed, tau] = reflector(a.line(Columns, step), step);
        let a = columns.is(Gt, j).select(reflect(a, packed, tau.conjugate(), j), a);
        [a.with_line(Columns, step, packed), exchange(order), taus.with_line(Rows, step, tau)]
    })
}

/// As `ormqr` from the left: `q c`, or `q^H c`.
pub fn apply_reflectors(packed: Tensor, taus: Tensor, c: Tensor, is_adjoint: bool) -> Tensor {
    let count = taus.size(Rows);
    if count == 0 {
        return c;
    }
    repeat(count, [c], |trip, [c]| {
        let step = if is_adjoint { trip } else { c.b.sub(c.b.index(count - 1), trip) };
        let tau = c.with(taus.value).line(Rows, step);
        let tau = if is_adjoint { tau.conjugate() } else { tau };
        [reflect(c, c.with(packed.value).line(Columns, step), tau, c.counter(step))]
    })[0]
}
