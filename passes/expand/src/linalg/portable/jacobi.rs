//! Eigenvalues and singular values by Jacobi's method, which rotates many pairs of columns at once.
//!
//! Column `i` of the first half is paired with column `i` of the second. Between rounds the columns move as in
//! a round-robin tournament, so after a sweep each pair has met and every column is back in its place.

use hloc_dialects::ir::Element;
use hloc_dialects::ops::Direction::{Eq, Ge, Gt, Lt};
use hloc_dialects::ops::{BinaryOp, Builder};

use super::tensor::Axis::{self, Columns, Rows};
use super::tensor::{Tensor, repeat};
use super::{eye, householder_product, qr};

const MOST_SWEEPS: i64 = 40;

/// One rotation for each pair, in a row.
#[derive(Clone, Copy)]
struct Rotations {
    cos: Tensor,
    sin: Tensor,
}

impl Rotations {
    /// The smallest that diagonalise the Hermitian matrices `[[first, coupling], [.., second]]`.
    fn diagonalising(first: Tensor, second: Tensor, coupling: Tensor) -> Self {
        let (size, one) = (coupling.abs(), first.constant(1.0));
        let ratio = (second - first) / (size + size).one_if_zero();
        let tangent = one / (ratio.abs() + (ratio * ratio + one).map(Builder::sqrt));
        // A subnormal coupling has no accurate phase, and is far too small to matter.
        let tangent =
            ratio.is(Lt, one.constant(0.0)).select(-tangent, tangent).only_where(size.is(Gt, one.constant(1e-30)));
        let cos = one / (tangent * tangent + one).map(Builder::sqrt);
        Self { cos, sin: (coupling / size.is(Gt, one.constant(1e-30)).select(size, one)) * (tangent * cos) }
    }

    /// Rotates the columns of `a`, and moves them on to the next round.
    fn apply(self, a: Tensor) -> Tensor {
        let [x, y] = halves(a, Columns);
        let (x, y) = (x * self.cos - y * self.sin.conjugate(), x * self.sin + y * self.cos);
        let half = x.size(Columns);
        if half == 1 {
            return Tensor::join(&[x, y], Columns);
        }
        let moved = [(x, 0, 1), (y, 0, 1), (x, 1, half - 1), (y, 1, half), (x, half - 1, half)];
        Tensor::join(&moved.map(|(part, start, limit)| part.slice(Columns, start, limit)), Columns)
    }
}

fn halves(a: Tensor, axis: Axis) -> [Tensor; 2] {
    let half = a.size(axis) / 2;
    [a.slice(axis, 0, half), a.slice(axis, half, 2 * half)]
}

/// Adds a line of zeros if the size is odd. No rotation mixes it with another.
fn evened(a: Tensor, axis: Axis) -> Tensor {
    let zeros = a.slice(axis, 0, a.size(axis) % 2).map(|b, line| b.like(line, 0.0));
    Tensor::join(&[a, zeros], axis)
}

/// The diagonal, as a row.
fn diagonal(a: Tensor) -> Tensor {
    a.only_where(a.positions(Rows).is(Eq, a.positions(Columns))).sum(Rows)
}

fn largest(a: Tensor) -> Tensor {
    a.norm1().fold(BinaryOp::Max, Rows).fold(BinaryOp::Max, Columns)
}

/// Sweeps until no coupling counts beside its scale. `pairs` gives the Hermitian 2x2 matrices and that scale.
fn sweep(
    a: Tensor,
    pairs: impl Fn(Tensor) -> [Tensor; 4],
    rotate: impl Fn(Rotations, Tensor) -> Tensor,
) -> [Tensor; 2] {
    let (b, n) = (a.b, a.size(Columns));
    let epsilon = if a.value.element().real() == Element::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let carries = [a.value, eye(a, n, n).value, b.index(0), b.scalar(Element::I1, 1.0)];
    let goes_on = |b: &Builder, carries: &[_]| b.and(carries[3], b.lt(carries[2], b.index(MOST_SWEEPS)));
    let results = b.while_loop(&carries, goes_on, |b, carries| {
        let [a, basis] = [0, 1].map(|at| Tensor::new(b, carries[at]));
        let none = a.with(b.full(&a.shape().each(&[1, n / 2], Element::I1), 0.0));
        let [a, basis, coupled] = repeat(n - 1, [a, basis, none], |_, [a, basis, coupled]| {
            let [first, second, coupling, scale] = pairs(a);
            let rotations = Rotations::diagonalising(first, second, coupling);
            let counts = coupling.abs().is(Gt, scale * scale.constant(4.0 * epsilon) + scale.constant(epsilon.powi(4)));
            [rotate(rotations, a), rotations.apply(basis), coupled | counts]
        });
        let axes: Vec<usize> = (0..coupled.value.rank()).collect();
        let any = b.reduce_with(BinaryOp::Or, coupled.value, b.scalar(Element::I1, 0.0), &axes);
        vec![a.value, basis.value, b.add(carries[2], b.index(1)), any]
    });
    [0, 1].map(|at| a.with(results.result(at)))
}

/// The columns of `a` by ascending `keys`.
fn sorted_by(keys: Tensor, a: Tensor) -> Tensor {
    let operands = [keys.stretched(&a.value.dims()).value, a.value];
    a.with(a.b.sort(&operands, a.axis(Columns), |b, x| b.lt(x[0], x[1]))[1])
}

pub fn eigh(a: Tensor) -> [Tensor; 2] {
    let (n, rows, columns) = (a.size(Rows), a.positions(Rows), a.positions(Columns));
    let a = rows.is(Eq, columns).select(a.real(), rows.is(Ge, columns).select(a, a.transposed().conjugate()));
    let scale = largest(a).one_if_zero();
    let pairs = |a: Tensor| {
        let [first, second] = halves(diagonal(a).real(), Columns);
        [first, second, diagonal(halves(halves(a, Rows)[0], Columns)[1]), first.constant(1.0)]
    };
    let both_sides = |rotations: Rotations, a: Tensor| rotations.apply(rotations.apply(a).transposed().conjugate());
    let [a, vectors] = sweep(evened(evened(a / scale, Rows), Columns), pairs, both_sides);
    let values = diagonal(a).real().slice(Columns, 0, n) * scale;
    [sorted_by(values, vectors.slice(Rows, 0, n).slice(Columns, 0, n)), sorted_by(values, values)]
}

/// Rotates the columns until they are orthogonal. Their QR then normalises them, zero columns included.
pub fn svd(a: Tensor, is_full: bool) -> [Tensor; 3] {
    let (m, n) = (a.size(Rows), a.size(Columns));
    if m < n {
        let [values, u, vt] = svd(a.transposed(), is_full);
        return [values, vt.transposed(), u.transposed()];
    }
    let scale = largest(a).one_if_zero();
    let pairs = |a: Tensor| {
        let [x, y] = halves(a, Columns);
        let (first, second) = (x.squared().sum(Rows), y.squared().sum(Rows));
        [first, second, (x.conjugate() * y).sum(Rows), first.map(Builder::sqrt) * second.map(Builder::sqrt)]
    };
    let [a, v] = sweep(evened(a / scale, Columns), pairs, Rotations::apply).map(|x| x.slice(Columns, 0, n));
    let norms = a.squared().sum(Rows).map(Builder::sqrt);
    let [packed, taus] = qr(sorted_by(-norms, a));
    let pivots = diagonal(packed).real();
    let v = sorted_by(-norms, v.slice(Rows, 0, n));
    let v = pivots.is(Lt, pivots.constant(0.0)).select(-v, v);
    [
        sorted_by(-norms, norms) * scale,
        householder_product(packed, taus, if is_full { m } else { n }),
        v.transposed().conjugate(),
    ]
}
