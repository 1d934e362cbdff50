//! Cholesky, LU, QR, the symmetric eigenproblem and the SVD, by their closed-form tangents.
//!
//! An op that reads one triangle of its operand has a derivative by that triangle alone. Where eigenvectors or
//! singular vectors are fixed only up to a phase, the tangent is the one that JAX chooses.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::Direction::{Eq, Ge, Gt, Le, Lt};
use hloc_dialects::ops::{Builder, Kind, TransposeA, TriangularSolve};
use hloc_dialects::{Error, Result, op};

use super::indexing::take_along;
use super::matrices::{LOWER, Matrices, UNIT_LOWER, UPPER, UPPER_ON_THE_RIGHT, rows_and_columns};
use super::{Site, Surrogates};
use crate::build::Build;

/// `dL = L phi(L^-1 dA L^-H)`, where `phi` keeps the lower triangle and halves the diagonal.
pub(super) fn cholesky(site: &Site, lower: bool) -> Option<Value> {
    let b = &site.b;
    let as_lower = |x: Value| if lower { x } else { b.adjoint(x) };
    let (l, da) = (b.part(as_lower(site.y(0)), Ge), b.hermitian(as_lower(site.dx(0)?)));
    let adjoint_on_the_right = TriangularSolve { left_side: false, transpose_a: TransposeA::Adjoint, ..LOWER };
    let inner = b.solve(l, b.solve(l, da, adjoint_on_the_right), LOWER);
    Some(as_lower(b.matmul(l, b.select(b.triangle(&inner.dims(), Eq), b.scale(inner, 0.5), b.part(inner, Gt)))))
}

pub(super) fn lu(site: &Site) -> Option<Value> {
    let (b, factors) = (&site.b, site.y(0));
    let (rows, columns) = rows_and_columns(factors);
    let size = rows.min(columns);
    // Both factors are completed to square ones by an identity.
    let l = b.corner(b.corner(b.part(factors, Gt), rows, size), rows, rows);
    let l = b.add(l, b.identity(&l.shape()));
    let u = b.corner(b.corner(b.part(factors, Le), size, columns), columns, columns);
    let u = b.add(
        u,
        b.sub(b.identity(&u.shape()), b.corner(b.corner(b.identity(&u.shape()), size, size), columns, columns)),
    );
    let da = b.pivoted(site.dx(0)?, site.op.result(1));
    let inner = b.solve(u, b.solve(l, da, UNIT_LOWER), UPPER_ON_THE_RIGHT);
    Some(b.add(b.matmul(l, b.part(inner, Gt)), b.matmul(b.part(inner, Le), u)))
}

/// The matrix whose plain QR factorization the op gives.
fn factorized(b: &Builder, qr: Op) -> Value {
    let a = qr.operand(0);
    if qr.name() == op::QR {
        return a;
    }
    let order = b.along_columns(qr.result(1), b.full(&a.shape().with_element(qr.result(1).element()), 0.0));
    take_along(b, a, order, a.rank() - 1)
}

/// The tangents of the thin `Q`, which is given, and of `R`.
fn thin_qr(b: &Builder, qr: Op, q: Value) -> (Value, Value) {
    let (da, (rows, size)) = (factorized(b, qr), rows_and_columns(q));
    let r = b.part(b.corner(b.freeze(qr.result(0)), size, rows_and_columns(da).1), Le);
    let scaled = b.solve(b.corner(r, size, size), b.corner(da, rows, size), UPPER_ON_THE_RIGHT);
    let projected = b.matmul(b.adjoint(q), scaled);
    // The skew-Hermitian `Q^H dQ` that leaves `dR` triangular, with a real diagonal.
    let half = b.select(b.triangle(&projected.dims(), Eq), b.scale(projected, 0.5), b.part(projected, Gt));
    let turn = b.sub(half, b.adjoint(half));
    let dq = b.add(b.matmul(q, b.sub(turn, projected)), scaled);
    (dq, b.sub(b.matmul(b.adjoint(q), da), b.matmul(turn, r)))
}

/// With `E` the first columns of the identity, `E - Q = V U` is an LU factorization whose `V` holds the reflectors
/// and whose `U` has their scales on its diagonal. That gives their tangents from that of `Q`.
pub(super) fn qr(site: &Site) -> Surrogates {
    let (b, packed) = (&site.b, site.y(0));
    let last = site.op.result_count() - 1;
    let scales = site.y(last);
    let (rows, columns) = rows_and_columns(packed);
    let size = rows.min(columns);
    let reflectors = b.corner(packed, rows, size);
    let q = b.op(op::HOUSEHOLDER_PRODUCT, &[reflectors, scales], &[reflectors.ty()], &[], &[]).result(0);
    let (dq, dr) = thin_qr(b, site.op, q);

    let top = |x: Value| b.corner(x, size, size);
    let v = b.add(b.part(reflectors, Gt), b.identity(&reflectors.shape()));
    let u = b.part(b.solve(top(v), top(b.sub(b.identity(&q.shape()), q)), UNIT_LOWER), Le);
    // A reflector that does nothing, as the last of a square matrix, has a scale of zero.
    let is_idle = b.and(b.triangle(&u.dims(), Eq), b.eq(b.along_rows(scales, u), b.zeros(u)));
    let u = b.select(is_idle, b.like(u, 1.0), u);
    let scaled = b.solve(u, b.neg(dq), UPPER_ON_THE_RIGHT);
    let upper = b.part(b.solve(top(v), top(scaled), UNIT_LOWER), Le);
    let dv = b.corner(b.sub(scaled, b.matmul(v, upper)), rows, columns);
    let d_packed = b.select(b.triangle(&packed.dims(), Le), b.corner(dr, rows, columns), dv);
    let mut surrogates = vec![Some(d_packed), None, None];
    surrogates[last] = site.wants(last).then(|| b.mul(b.diagonal(upper), scales));
    surrogates
}

pub(super) fn householder_product(site: &Site) -> Option<Value> {
    let (b, packed, scales) = (&site.b, site.op.operand(0), site.op.operand(1));
    let columns = rows_and_columns(packed).1;
    let count = scales.dims()[scales.rank() - 1];
    if let Some(qr) = factorization_behind(site.op).filter(|_| columns == count) {
        return Some(thin_qr(b, qr, site.y(0)).0);
    }
    let v = reflectors(b, packed, count);
    Some(b.neg(reflected(b, [v, scales], b.adjoint(b.corner(v, columns, count)), false)))
}

pub(super) fn apply_reflectors(site: &Site) -> Option<Value> {
    let (b, scales, c) = (&site.b, site.op.operand(1), site.op.operand(2));
    let v = reflectors(b, site.op.operand(0), scales.dims()[scales.rank() - 1]);
    Some(b.sub(c, reflected(b, [v, scales], b.matmul(b.adjoint(v), c), site.op.flag("adjoint"))))
}

fn reflectors(b: &Builder, packed: Value, count: i64) -> Value {
    let columns = b.corner(packed, rows_and_columns(packed).0, count);
    b.add(b.part(columns, Gt), b.identity(&columns.shape()))
}

/// `V T x`, or `V T^H x`, where the product of the reflectors is `I - V T V^H`.
fn reflected(b: &Builder, [v, scales]: [Value; 2], x: Value, is_adjoint: bool) -> Value {
    let scaled = |scales: Value, x: Value| b.mul(b.along_rows(scales, x), x);
    let overlaps = scaled(scales, b.part(b.matmul(b.adjoint(v), v), Lt));
    let unit_upper = TriangularSolve { unit_diagonal: true, ..UPPER };
    let inner = if is_adjoint {
        scaled(b.conj(scales), b.solve(overlaps, x, TriangularSolve { transpose_a: TransposeA::Adjoint, ..unit_upper }))
    } else {
        b.solve(overlaps, scaled(scales, x), unit_upper)
    };
    b.matmul(v, inner)
}

/// The `hloc.qr` whose results a product of reflectors takes, perhaps without the columns past the last reflector.
fn factorization_behind(product: Op) -> Option<Op> {
    let qr = product.operand(1).defining_op().filter(|qr| matches!(qr.name(), op::QR | op::PIVOTED_QR));
    let qr = qr.filter(|qr| qr.parent_block() == product.parent_block())?;
    let mut packed = product.operand(0);
    if let Some(Kind::Slice(slice)) = packed.kind()
        && slice.starts.iter().all(|&start| start == 0)
        && slice.strides.iter().all(|&stride| stride == 1)
    {
        packed = packed.defining_op()?.operand(0);
    }
    (packed == qr.result(0) && rows_and_columns(packed).0 == rows_and_columns(product.operand(0)).0).then_some(qr)
}

/// `1 / (values[j] - values[i])` at row `i` and column `j`, and zero on the diagonal.
pub(super) fn inverse_gaps(b: &Builder, values: Value, like: Value) -> Value {
    let real = b.full(&like.shape().with_element(values.element()), 0.0);
    let (gaps, identity) =
        (b.sub(b.along_columns(values, real), b.along_rows(values, real)), b.identity(&real.shape()));
    b.cast(b.sub(b.div(b.like(real, 1.0), b.add(gaps, identity)), identity), like.element())
}

pub(super) fn eigh(site: &Site) -> Surrogates {
    let (b, vectors, values) = (&site.b, site.y(0), site.y(1));
    let moved = b.matmul(b.hermitian(site.op.operand(0)), vectors);
    let d_vectors = || b.matmul(vectors, b.mul(inverse_gaps(b, values, vectors), b.matmul(b.adjoint(vectors), moved)));
    vec![site.wants(0).then(d_vectors), site.wants(1).then(|| column_products(b, vectors, moved))]
}

/// The real part of the diagonal of `x^H y`.
fn column_products(b: &Builder, x: Value, y: Value) -> Value {
    b.cast(b.sum(b.mul(b.conj(x), y), &[x.rank() - 2]), x.element().real())
}

pub(super) fn svd(site: &Site) -> Result<Surrogates> {
    let (b, op, da, s) = (&site.b, site.op, site.op.operand(0), site.y(0));
    let (rows, columns) = rows_and_columns(da);
    let size = rows.min(columns);
    if site.wants(1) && rows_and_columns(op.result(1)).1 > size
        || site.wants(2) && rows_and_columns(op.result(2)).0 > size
    {
        let error = Error::at(op.loc(), "the full singular vectors of a matrix that is not square have no derivative");
        return Err(error.note("ask for the thin ones, as with full_matrices=False"));
    }
    let (u, v) = (b.corner(site.y(1), rows, size), b.adjoint(b.corner(site.y(2), size, columns)));
    let moved = b.matmul(da, v);
    let inner = b.matmul(b.adjoint(u), moved);
    let gaps = inverse_gaps(b, b.mul(s, s), inner);
    let turn = |x: Value| b.mul(gaps, b.add(x, b.adjoint(x)));
    // What leaves the span of `basis`, over the singular values.
    let outward =
        |basis: Value, x: Value| b.div(b.sub(x, b.matmul(basis, b.matmul(b.adjoint(basis), x))), b.along_columns(s, x));
    let du = || {
        let mut rotation = turn(b.mul(inner, b.along_columns(s, inner)));
        if da.element().is_complex() {
            let inverses = b.masked(b.ne(s, b.zeros(s)), b.div(b.like(s, 0.5), s));
            rotation =
                b.add(rotation, b.part(b.mul(b.sub(inner, b.adjoint(inner)), b.along_rows(inverses, inner)), Eq));
        }
        b.total([Some(b.matmul(u, rotation)), (rows > size).then(|| outward(u, moved))])
    };
    let dv = || {
        let within = b.matmul(v, turn(b.mul(b.along_rows(s, inner), inner)));
        b.total([Some(within), (columns > size).then(|| outward(v, b.matmul(b.adjoint(da), u)))])
    };
    let ds = site.wants(0).then(|| column_products(b, u, moved));
    Ok(vec![ds, site.wants(1).then(du).flatten(), site.wants(2).then(dv).flatten().map(|dv| b.adjoint(dv))])
}
