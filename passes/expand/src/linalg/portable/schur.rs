//! The Schur form of one matrix by the shifted QR algorithm (Golub and Van Loan, "Matrix Computations", 7.5).
//!
//! A real matrix takes double shifts and keeps a 2x2 block, with equal diagonal entries, for each conjugate pair.
//! Each round works on the last unreduced block. It takes a sweep, a rotation or neither, always in place: what it
//! does not need becomes a loop of no trips or the identity.

use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::Direction::{Eq, Ge, Gt, Le, Lt};
use hloc_dialects::ops::{BinaryOp, Builder, UnaryOp};

use super::general::Steps;
use super::reductions::{adjoint, unpacked_hessenberg};
use super::tensor::Axis::{self, Columns, Rows};
use super::tensor::Tensor;
use super::{reflect, reflector};
use crate::linalg::matrix::diagonal;

/// How many rounds an eigenvalue may take.
const PATIENCE: i64 = 300;

pub fn epsilon(a: Tensor) -> f64 {
    if a.value.element().real() == Element::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// Entries under this are negligible in a matrix that [`scale_of`] has divided.
pub fn tiny(a: Tensor) -> f64 {
    if a.value.element().real() == Element::F64 { 1e-290 } else { 1e-30 }
}

pub fn sqrt(x: Tensor) -> Tensor {
    x.map(Builder::sqrt)
}

/// A power of two near `x`.
pub fn power_of_two(x: Tensor) -> Tensor {
    x.map(|b, x| b.unary(UnaryOp::Exp2, b.unary(UnaryOp::RoundEven, b.unary(UnaryOp::Log2, x))))
}

/// A power of two near the largest entry.
pub fn scale_of(a: Tensor) -> Tensor {
    let halved = a * a.real().constant(0.25);
    power_of_two(halved.norm1().fold(BinaryOp::Max, Rows).fold(BinaryOp::Max, Columns).one_if_zero())
}

/// The diagonal, the subdiagonal and the superdiagonal, as columns.
pub fn bands(a: Tensor) -> [Tensor; 3] {
    let n = a.size(Rows);
    let band = |part: Tensor| Tensor::column(&a.b, diagonal(&a.b, part.value));
    let off = |axis| if n > 1 { band(a.slice(axis, 1, n)) } else { a.filled(0, 1, 0.0) };
    [band(a), off(Rows), off(Columns)]
}

fn offset(b: &Builder, index: Value, by: i64) -> Value {
    b.add(index, b.index(by))
}

fn entry(a: Tensor, row: Value, column: Value) -> Tensor {
    a.with(a.b.dynamic_slice(a.value, &[row, column], &[1, 1]))
}

/// The 2x2 block that starts on the diagonal at `at`, by rows.
fn block(a: Tensor, at: Value) -> [Tensor; 4] {
    [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| entry(a, offset(&a.b, at, i), offset(&a.b, at, j)))
}

fn scalar(x: Tensor) -> Value {
    x.b.reshape(x.value, &[])
}

/// Replaces `count` rows or columns from `start` on.
fn update(a: Tensor, axis: Axis, start: Value, count: i64, change: impl FnOnce(Tensor) -> Tensor) -> Tensor {
    let (mut starts, mut sizes) = ([a.b.index(0); 2], a.value.dims());
    (starts[axis as usize], sizes[axis as usize]) = (start, count);
    let changed = change(a.with(a.b.dynamic_slice(a.value, &starts, &sizes)));
    a.with(a.b.dynamic_update_slice(a.value, changed.value, &starts))
}

fn padded(a: Tensor, rows: i64, columns: i64) -> Tensor {
    let wide = Tensor::join(&[a, a.filled(a.size(Rows), columns, 0.0)], Columns);
    Tensor::join(&[wide, a.filled(rows, wide.size(Columns), 0.0)], Rows)
}

/// `[t, z, values]` such that `a = z t z^H`, for `a` of size about 1, and whether the iteration converged.
pub fn schur(a: Tensor, steps: Steps) -> ([Tensor; 3], Value) {
    let (b, n) = (a.b, a.size(Rows));
    if steps == Steps::Kernels {
        let (matrix, part) = (a.value.ty(), Shape::new(&[n], a.value.element().real()).ty());
        let types = [matrix, matrix, part, part, Shape::new(&[1], Element::I32).ty()];
        let x = b.op(op::SCHUR_FORM, &[a.value], &types, &[], &[]).results();
        let values = Tensor::column(&b, b.complex(x[2], x[3]));
        return ([a.with(x[0]), a.with(x[1]), values], b.reshape(b.eq(x[4], b.zeros(x[4])), &[]));
    }
    let is_finite = scalar(a.norm1().sum(Rows).sum(Columns).map(Builder::is_finite));
    let [h, z] = unpacked_hessenberg(a);
    // Spare rows and columns of zeros keep the last steps of a sweep inside the matrix.
    let start = [padded(h, 2, 2).value, padded(z, 0, 2).value, b.index(n - 1), b.index(0)];
    let unfinished = |b: &Builder, state: &[Value]| {
        b.and(b.and(b.gt(state[2], b.index(0)), b.lt(state[3], b.index(PATIENCE))), is_finite)
    };
    let end = b.while_loop(&start, unfinished, round).results();
    let square = |x: Value| a.with(x).slice(Rows, 0, n).slice(Columns, 0, n);
    ([square(end[0]), square(end[1]), eigenvalues(square(end[0]))], b.and(b.le(end[2], b.index(0)), is_finite))
}

/// The state is `h`, `z`, the last row that has not converged, and the rounds spent on it.
fn round(b: &Builder, state: &[Value]) -> Vec<Value> {
    let (h, z, last, spent) = (Tensor::new(b, state[0]), Tensor::new(b, state[1]), state[2], state[3]);
    let first = block_start(h, last);
    let before = b.max(offset(b, first, -1), b.index(0));
    let kept = entry(h, first, before).only_where(h.counter(first).is_zero());
    let mut both = [h.with(b.dynamic_update_slice(h.value, kept.value, &[first, before])), z];
    let size = offset(b, b.sub(last, first), 1);
    let (mut converged, mut sweeps) = (b.eq(size, b.index(1)), b.gt(size, b.index(1)));
    if !h.value.element().is_complex() {
        let is_pair = b.eq(size, b.index(2));
        let [p, q, r, s] = block(both[0], first);
        let opposite = (q.map(Builder::sign) * r.map(Builder::sign)).is(Lt, p.constant(0.0));
        let is_standard = scalar(p.is(Eq, s) & opposite);
        both = standardize(both, first, h.with(b.reshape(b.and(is_pair, b.not(is_standard)), &[1, 1])));
        (converged, sweeps) = (b.or(converged, b.and(is_pair, is_standard)), b.gt(size, b.index(2)));
    }
    let bulge = first_column(both[0], first, last, spent);
    let [h, z] = sweep(both, bulge, first, b.select(sweeps, b.sub(last, first), b.index(0)));
    let next = b.select(converged, offset(b, first, -1), last);
    vec![h.value, z.value, next, b.select(converged, b.index(0), offset(b, spent, 1))]
}

/// The first row of the unreduced block that ends at `last`. The test is Ahues and Tisseur's.
fn block_start(h: Tensor, last: Value) -> Value {
    let ([main, under, over], count) = (bands(h), h.size(Rows) - 1);
    let (upper, lower) = (main.slice(Rows, 0, count), main.slice(Rows, 1, count + 1));
    let (under, over) = (under.norm1(), over.norm1());
    let (ulp, floor, zero) = (under.constant(epsilon(h)), under.constant(tiny(h)), under.constant(0.0));
    let around = Tensor::join(&[zero, under.slice(Rows, 0, count - 1)], Rows)
        + Tensor::join(&[under.slice(Rows, 1, count), zero], Rows);
    let beside = upper.norm1() + lower.norm1();
    let is_small = under.is(Le, ulp * beside.is_zero().select(around, beside));
    let is_harmless =
        (under * over).is(Le, (ulp * lower.norm1() * (upper - lower).norm1()).binary(BinaryOp::Max, floor));
    let rows = under.positions(Rows);
    let splits = ((is_small & is_harmless) | under.is(Le, floor)) & rows.is(Lt, h.counter(last));
    h.b.convert(scalar((rows + rows.constant(1.0)).only_where(splits).fold(BinaryOp::Max, Rows)), Element::I64)
}

/// The direction of the first column of the shifted block. Every tenth round takes an unrelated shift, to end cycles.
fn first_column(h: Tensor, first: Value, last: Value, spent: Value) -> Tensor {
    let b = h.b;
    let corner = block(h, offset(&b, last, -1));
    let is_stuck = h.counter(b.rem(spent, b.index(10))).is(Eq, h.counter(b.index(9)));
    let scale = corner.map(Tensor::norm1).into_iter().reduce(|sum, size| sum + size).expect("four").one_if_zero();
    let [p, q, r, s] = corner.map(|x| x / scale);
    let half_gap = (p - s) * h.constant(0.5);
    let discriminant = half_gap * half_gap + q * r;
    let [h11, h12, h21, h22] = block(h, first);
    let unrelated = (s + r.norm1() * h.constant(0.75)) * scale;
    // The eigenvalue of the corner that is nearer to its last entry.
    let nearer = |root: Tensor| {
        let aligned = (half_gap.conjugate() * root).real().is(Lt, scale.constant(0.0)).select(-root, root);
        (s - q * r / (half_gap + aligned).one_if_zero()) * scale
    };
    if h.value.element().is_complex() {
        return Tensor::join(&[h11 - is_stuck.select(unrelated, nearer(sqrt(discriminant))), h21], Rows);
    }
    let (root, is_real) = (sqrt(discriminant.abs()), discriminant.is(Ge, h.constant(0.0)));
    let re = is_stuck.select(unrelated, is_real.select(nearer(root), (s + half_gap) * scale));
    let im = is_stuck.select(r.abs() * h.constant(0.4375_f64.sqrt()), is_real.select(h.constant(0.0), root)) * scale;
    let size = ((h11 - re).abs() + im + h21.abs()).one_if_zero();
    let (h32, lead) = (entry(h, offset(&b, first, 2), offset(&b, first, 1)), h21 / size);
    let top = lead * h12 + (h11 - re) * ((h11 - re) / size) + im * (im / size);
    Tensor::join(&[top, lead * ((h11 - re) + (h22 - re)), lead * h32], Rows)
}

/// Starts a bulge in the direction of `bulge` at row `first`, and chases it `steps` rows down.
fn sweep([h, z]: [Tensor; 2], bulge: Tensor, first: Value, steps: Value) -> [Tensor; 2] {
    let width = bulge.size(Rows);
    let swept = h.b.for_loop(steps, &[h.value, z.value], |b, trip, both| {
        let (h, z, row) = (Tensor::new(b, both[0]), Tensor::new(b, both[1]), b.add(first, trip));
        let column = offset(b, row, -1);
        let chased = h.with(b.dynamic_slice(h.value, &[row, column], &[width, 1]));
        let [packed, tau] = reflector(h.counter(trip).is_zero().select(h.with(bulge.value), chased), b.index(0));
        let from_left = |part: Tensor| reflect(part, packed, tau.conjugate(), part.counter(b.index(0)));
        let h = update(h, Rows, row, width, |rows| {
            let under_lead = rows.positions(Rows).is(Gt, rows.counter(b.index(0)));
            (under_lead & rows.positions(Columns).is(Eq, rows.counter(column)))
                .select(rows.constant(0.0), from_left(rows))
        });
        [h, z].map(|a| update(a, Columns, row, width, |columns| adjoint(from_left(adjoint(columns)))).value).to_vec()
    });
    [h.with(swept[0]), z.with(swept[1])]
}

/// If `wanted`, rotates the real 2x2 block at `at` until it is triangular or has equal diagonal entries.
fn standardize([h, z]: [Tensor; 2], at: Value, wanted: Tensor) -> [Tensor; 2] {
    let (zero, half, one) = (h.constant(0.0), h.constant(0.5), h.constant(1.0));
    let [p, q, r, s] = block(h, at);
    let scale = ((p - s).abs() + q.abs() + r.abs()).one_if_zero();
    let (half_gap, q, r) = ((p - s) * half / scale, q / scale, r / scale);
    let signed = |x: Tensor, by: Tensor| by.is(Lt, zero).select(-x, x);
    let discriminant = half_gap * half_gap + q * r;
    let is_real = discriminant.is(Ge, zero);

    let lead = half_gap + signed(sqrt(discriminant.abs()), half_gap);
    let mean = (q + r) * half;
    let radius = sqrt(mean * mean + half_gap * half_gap);
    let (x, y) = (is_real.select(lead, radius + mean.abs()), is_real.select(r, -signed(half_gap, mean)));
    let size = x.abs() + y.abs();
    let turns = wanted & size.is(Gt, zero);
    let (x, y) = (turns.select(x / size, one), turns.select(y / size, zero));
    let (cosine, sine) = (x / sqrt(x * x + y * y), y / sqrt(x * x + y * y));
    let rotate = |a: Tensor, axis: Axis| {
        update(a, axis, at, 2, |pair| {
            let (u, v) = (pair.slice(axis, 0, 1), pair.slice(axis, 1, 2));
            Tensor::join(&[cosine * u + sine * v, cosine * v - sine * u], axis)
        })
    };
    let h = rotate(rotate(h, Rows), Columns);

    // What the rotation was for must hold exactly.
    let [p, q, r, s] = block(h, at);
    let equalized = |x: Tensor| (wanted & is_real.map(Builder::not)).select((p + s) * half, x);
    let rows = [[equalized(p), q], [(wanted & is_real).select(zero, r), equalized(s)]];
    let exact = Tensor::join(&rows.map(|row| Tensor::join(&row, Columns)), Rows);
    [h.with(h.b.dynamic_update_slice(h.value, exact.value, &[at, at])), rotate(z, Columns)]
}

/// The eigenvalues of a Schur form, as a complex column. Of a conjugate pair, the one above the real axis is first.
fn eigenvalues(t: Tensor) -> Tensor {
    let [main, under, over] = bands(t);
    if t.value.element().is_complex() {
        return main;
    }
    let (zero, size) = (t.constant(0.0), if t.size(Rows) > 1 { sqrt(under.abs()) * sqrt(over.abs()) } else { under });
    let imaginary = Tensor::join(&[size, zero], Rows) - Tensor::join(&[zero, size], Rows);
    t.with(t.b.complex(main.value, imaginary.value))
}
