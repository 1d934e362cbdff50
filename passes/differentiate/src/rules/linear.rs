//! The linear ops that Enzyme lacks or gets wrong. They are holes in what it sees, and this file transposes them.

use hloc_dialects::ir::{Element, Op, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::op::ATTACH;
use hloc_dialects::ops::{BinaryOp, Builder, FftKind, Kind};

use super::indexing::{Targets, overwrites};
use super::{solves, windows};
use crate::activity::Activity;
use crate::engine::Derivatives;

/// Whether the op is linear in its active operands, in one of the forms below.
pub fn is_hole(op: Op, activity: &Activity) -> bool {
    let only_last_is_active = || op.operands().iter().rev().skip(1).all(|&operand| !activity.has(operand));
    let keeps_type = |index: usize| op.operand(index).element() == op.result(0).element();
    let adds = |region: usize| op.region(region).block().as_combiner() == Some(BinaryOp::Add);
    match op.kind() {
        Kind::Other(ATTACH) | Kind::Fft { .. } => true,
        Kind::TriangularSolve(_) | Kind::Other(op::TRIDIAGONAL_SOLVE) => only_last_is_active(),
        Kind::Binary(BinaryOp::Div) => !activity.has(op.operand(1)),
        Kind::Scatter(_) => (adds(0) || overwrites(op)) && keeps_type(0) && keeps_type(2),
        Kind::ReduceWindow(window) => {
            keeps_type(0) && (adds(0) && op.operand(1).is_zero() || windows::is_pool(op, &window))
        }
        Kind::SelectAndScatter(_) => adds(1) && op.operand(2).is_zero() && keeps_type(1),
        _ => false,
    }
}

/// The operands in which a hole is linear.
fn linear_operands(op: Op) -> Vec<usize> {
    match op.kind() {
        Kind::Scatter(_) => vec![0, 2],
        Kind::Binary(BinaryOp::Div) | Kind::ReduceWindow(_) => vec![0],
        Kind::SelectAndScatter(_) => vec![1],
        _ => vec![op.operand_count() - 1],
    }
}

fn is_pool(op: Op) -> bool {
    op.name() == op::REDUCE_WINDOW && op.body().as_combiner() != Some(BinaryOp::Add)
}

pub fn push_forward(b: &Builder, op: Op, tangents: &mut Derivatives) {
    let mut operands = op.operands();
    linear_operands(op).into_iter().for_each(|index| operands[index] = tangents.get_or_zeros(b, operands[index]));
    let tangent = match op.name() {
        ATTACH => operands[1],
        _ if is_pool(op) => windows::gather_selected(b, op, operands[0]),
        _ => b.recreate(op, &operands, &op.result_types()).result(0),
    };
    tangents.add(b, op.result(0), tangent);
}

pub fn pull_back(b: &Builder, op: Op, activity: &Activity, cotangents: &mut Derivatives) {
    let Some(cotangent) = cotangents.take(op.result(0)) else { return };
    // A scatter's updates come first, so that the cotangent is read before it is changed in place.
    for index in linear_operands(op).into_iter().rev().filter(|&index| activity.has(op.operand(index))) {
        cotangents.add(b, op.operand(index), transpose(b, op, index, cotangent));
    }
}

fn transpose(b: &Builder, op: Op, index: usize, cotangent: Value) -> Value {
    if let Some(targets) = Targets::of(op) {
        return match (index, overwrites(op)) {
            (0, false) => cotangent,
            (0, true) => targets.set(b, cotangent, b.zeros(op.operand(2))),
            (_, true) if !targets.are_unique() => {
                b.masked(targets.survivors(b, &cotangent.dims()), targets.read(b, cotangent))
            }
            _ => targets.read(b, cotangent),
        };
    }
    match op.kind() {
        Kind::Binary(BinaryOp::Div) => b.div(cotangent, op.operand(1)),
        Kind::Fft { kind, lengths } => transpose_fft(b, kind, lengths, op.operand(0), cotangent),
        Kind::TriangularSolve(solve) => solves::transpose_triangular(b, op.operand(0), solve, cotangent),
        Kind::Other(op::TRIDIAGONAL_SOLVE) => solves::transpose_tridiagonal(b, op, cotangent),
        Kind::ReduceWindow(_) if is_pool(op) => windows::scatter_selected(b, op, cotangent),
        Kind::ReduceWindow(window) => windows::spread_sums(b, cotangent, &window, &op.operand(0).dims()),
        Kind::SelectAndScatter(_) => windows::gather_selected(b, op, cotangent),
        _ => cotangent,
    }
}

/// A complex transform is symmetric. A real one keeps half of the spectrum, in which most bins stand for two.
fn transpose_fft(b: &Builder, kind: FftKind, lengths: Vec<i64>, input: Value, cotangent: Value) -> Value {
    let transform =
        |kind: FftKind, x: Value| b.value(&Kind::Fft { kind, lengths: lengths.clone() }, &[x], &input.shape());
    let size = lengths.iter().product::<i64>() as f64;
    let weigh = |spectrum: Value, single: f64, double: f64| {
        let (axis, dims) = (spectrum.rank() - 1, spectrum.dims());
        let bin = b.iota(&Shape::new(&dims[axis..], Element::I64), 0);
        let last = b.like_int(bin, lengths[lengths.len() - 1]);
        let is_single = b.or(b.eq(bin, b.like_int(bin, 0)), b.eq(b.add(bin, bin), last));
        let weight = |value: f64| b.full(&bin.shape().with_element(spectrum.element().real()), value);
        let weights = b.broadcast_to(b.select(is_single, weight(single), weight(double)), &dims);
        b.complex(b.mul(b.real(spectrum), weights), b.neg(b.mul(b.imag(spectrum), weights)))
    };
    match kind {
        FftKind::Fft | FftKind::Ifft => transform(kind, cotangent),
        FftKind::Rfft => transform(FftKind::Irfft, weigh(cotangent, size, size / 2.0)),
        FftKind::Irfft => weigh(transform(FftKind::Rfft, cotangent), 1.0 / size, 2.0 / size),
    }
}
