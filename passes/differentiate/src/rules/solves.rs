//! Triangular and tridiagonal solves: `A x = b` gives `A dx = db - dA x`.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Direction, Kind, TransposeA, TriangularSolve};

use super::Site;
use super::matrices::{Matrices, UNIT_LOWER, UPPER};
use crate::build::Build;

pub(super) fn triangular(site: &Site, solve: TriangularSolve) -> Option<Value> {
    let (b, x) = (&site.b, site.y(0));
    if let Some(surrogate) = through_lu(site, solve) {
        return Some(surrogate);
    }
    let by_matrix = site.dx(0).map(|da| {
        let read = match (solve.lower, solve.unit_diagonal) {
            (true, true) => Direction::Gt,
            (true, false) => Direction::Ge,
            (false, true) => Direction::Lt,
            (false, false) => Direction::Le,
        };
        let da = match solve.transpose_a {
            TransposeA::No => b.part(da, read),
            TransposeA::Transpose => b.transposed(b.part(da, read)),
            TransposeA::Adjoint => b.adjoint(b.part(da, read)),
        };
        b.neg(if solve.left_side { b.matmul(da, x) } else { b.matmul(x, da) })
    });
    Some(b.solve(site.x(0), b.total([site.dx(1), by_matrix])?, solve))
}

/// The second of the two solves with an LU factorization. Going by the matrix that was factorized takes quadratic
/// time, where the derivative of the factors takes cubic.
fn through_lu(site: &Site, solve: TriangularSolve) -> Option<Value> {
    let (b, factors) = (&site.b, site.op.operand(0));
    let is_first_solve = |op: &Op| op.kind() == Kind::TriangularSolve(UNIT_LOWER) && op.operand(0) == factors;
    let first = site.op.operand(1).defining_op().filter(|op| solve == UPPER && is_first_solve(op))?;
    let lu = factors.made_by(op::LU).filter(|lu| lu.parent_block() == site.op.parent_block())?;
    let by_matrix = b.neg(b.pivoted(b.matmul(lu.operand(0), site.y(0)), lu.result(1)));
    let by_rhs = Some(first.operand(1)).filter(|&rhs| site.activity.has(rhs));
    Some(b.solve(site.x(0), b.solve(site.x(0), b.total([by_rhs, Some(by_matrix)])?, UNIT_LOWER), UPPER))
}

pub(super) fn transpose_triangular(b: &Builder, a: Value, solve: TriangularSolve, cotangent: Value) -> Value {
    let (a, transpose_a) = match solve.transpose_a {
        TransposeA::No => (a, TransposeA::Transpose),
        TransposeA::Transpose => (a, TransposeA::No),
        TransposeA::Adjoint => (b.conj(a), TransposeA::No),
    };
    b.solve(a, cotangent, TriangularSolve { transpose_a, ..solve })
}

/// Moves the elements one place up an axis if `by` is 1, or down if it is -1, and fills in a zero.
fn shifted(b: &Builder, x: Value, axis: usize, by: i64) -> Value {
    b.pad_axis(x, axis, by, -by)
}

pub(super) fn tridiagonal(site: &Site) -> Option<Value> {
    let (b, x) = (&site.b, site.y(0));
    let by_diagonal = |(index, by): (usize, i64)| {
        site.dx(index).map(|diagonal| b.neg(b.mul(b.along_rows(diagonal, x), shifted(b, x, x.rank() - 2, by))))
    };
    let rhs = b.total([(0, 1), (1, 0), (2, -1)].map(by_diagonal).into_iter().chain([site.dx(3)]))?;
    Some(b.recreate(site.op, &[site.x(0), site.x(1), site.x(2), rhs], &[x.ty()]).result(0))
}

pub(super) fn transpose_tridiagonal(b: &Builder, op: Op, cotangent: Value) -> Value {
    let axis = cotangent.rank() - 2;
    let operands = [shifted(b, op.operand(2), axis, 1), op.operand(1), shifted(b, op.operand(0), axis, -1), cotangent];
    b.recreate(op, &operands, &[cotangent.ty()]).result(0)
}
