//! The eigenproblem of a general matrix, where no eigenvalue is repeated.
//!
//! With `P = V^-1 dA V`, the diagonal of `P` moves the values, and the rest turns the vectors.

use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder};

use super::factorizations::inverse_gaps;
use super::matrices::{Matrices, UNIT_LOWER, UPPER};
use super::{Site, Surrogates};
use crate::build::Build;

pub(super) fn eig(site: &Site) -> Surrogates {
    let (b, values) = (&site.b, site.y(0));
    let da = b.cast(site.op.operand(0), values.element());
    let moved = in_basis(b, site.y(2), da);
    // The left vectors are the right ones of the adjoint.
    let left = || vectors(b, b.conj(values), site.y(1), in_basis(b, site.y(1), b.adjoint(da)));
    vec![
        site.wants(0).then(|| b.diagonal(moved)),
        site.wants(1).then(left),
        site.wants(2).then(|| vectors(b, values, site.y(2), moved)),
    ]
}

/// `basis^-1 x basis`.
fn in_basis(b: &Builder, basis: Value, x: Value) -> Value {
    let pivots = Shape::new(&basis.dims()[..basis.rank() - 1], Element::I32);
    let lu = b.op(op::LU, &[basis], &[basis.ty(), pivots.ty()], &[], &[]);
    let rhs = b.pivoted(b.matmul(x, basis), lu.result(1));
    b.solve(lu.result(0), b.solve(lu.result(0), rhs, UNIT_LOWER), UPPER)
}

/// Each vector also moves along itself, so that it keeps a length of 1 and its largest entry stays real.
fn vectors(b: &Builder, values: Value, v: Value, moved: Value) -> Value {
    let rows = v.rank() - 2;
    let turned = b.matmul(v, b.mul(inverse_gaps(b, values, v), moved));
    let is_anchor = largest_real_entries(b, b.stop(v));
    let at_anchor = |x: Value| b.sum(b.masked(is_anchor, x), &[rows]);
    let stretch = b.sum(b.real(b.mul(b.conj(v), turned)), &[rows]);
    let phase = b.div(at_anchor(b.imag(turned)), at_anchor(b.real(v)));
    b.sub(turned, b.mul(v, b.along_columns(b.complex(stretch, phase), v)))
}

/// One in each column. Entries of equal size are told apart by which of them was made real.
fn largest_real_entries(b: &Builder, v: Value) -> Value {
    let (rows, imaginary) = (v.rank() - 2, b.imag(v));
    let sizes = b.masked(b.eq(imaginary, b.zeros(imaginary)), b.abs(b.real(v)));
    let is_largest = |x: Value| {
        let largest = b.reduce_with(BinaryOp::Max, x, b.scalar(x.element(), 0.0), &[rows]);
        b.eq(x, b.along_columns(largest, x))
    };
    let places = b.iota(&v.shape().with_element(Element::I32), rows);
    is_largest(b.masked(is_largest(sizes), b.sub(b.like_int(places, v.dims()[rows]), places)))
}
