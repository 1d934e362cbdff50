//! `expand-triangular`: writes `cholesky` and `triangular_solve` as loops, for compilers that lack them.

use hloc_common::rewrite::{one, replace_ops};
use hloc_dialects::Result;
use hloc_dialects::ir::Op;
use hloc_dialects::ops::Direction::{Ge, Gt, Lt};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, TransposeA, TriangularSolve};
use hloc_dialects::pass::Pass;

use super::tensor::Axis::{Columns, Rows};
use super::tensor::{Tensor, repeat};
use crate::linalg::expand::working_element;
use crate::linalg::matrix::adjoint;

pub const TRIANGULAR: Pass =
    Pass { name: "expand-triangular", summary: "Write cholesky and triangular_solve as loops", run };

fn run(module: Op) -> Result<()> {
    replace_ops(module, |b, op| {
        let operand = |index: usize| op.operand(index);
        let matrix = |index| Tensor::new(b, b.convert(operand(index), working_element(operand(index).element())));
        let result = match op.kind() {
            Kind::Cholesky { .. } | Kind::TriangularSolve(_) if op.result(0).shape().count() == 0 => {
                return one(operand(op.operand_count() - 1));
            }
            Kind::Cholesky { lower: true } => cholesky(matrix(0)),
            Kind::Cholesky { lower: false } => cholesky(matrix(0).map(adjoint)).map(adjoint),
            Kind::TriangularSolve(how) => solve(matrix(0), matrix(1), how),
            _ => return Ok(None),
        };
        one(b.convert(result.value, op.result(0).element()))
    })
}

/// Reads the lower triangle. A matrix that is not positive definite gives NaN.
fn cholesky(a: Tensor) -> Tensor {
    let [factor] = repeat(a.size(Rows), [a], |step, [a]| {
        let (j, column) = (a.counter(step), a.line(Columns, step));
        let pivot = column.line(Rows, step).real();
        let root = pivot.is(Gt, pivot.constant(0.0)).select(pivot.map(Builder::sqrt), pivot.constant(f64::NAN));
        let scaled = a.positions(Rows).is(Gt, j).select(column / root, root).only_where(a.positions(Rows).is(Ge, j));
        [a.positions(Columns).is(Gt, j).select(a - scaled * scaled.map(adjoint), a).with_line(Columns, step, scaled)]
    });
    let has_failed = factor.map(Builder::is_nan).fold(BinaryOp::Or, Rows).fold(BinaryOp::Or, Columns);
    has_failed.select(factor.constant(f64::NAN), factor)
}

fn solve(a: Tensor, right: Tensor, how: TriangularSolve) -> Tensor {
    // `x a = b` is `a^T x^T = b^T`.
    let is_transposed = (how.transpose_a != TransposeA::No) == how.left_side;
    let a = if how.transpose_a == TransposeA::Adjoint { a.conjugate() } else { a };
    let (a, is_lower) = if is_transposed { (a.transposed(), !how.lower) } else { (a, how.lower) };
    let turn = |x: Tensor| if how.left_side { x } else { x.transposed() };
    let n = a.size(Rows);
    let [x] = repeat(n, [turn(right)], |trip, [x]| {
        let step = if is_lower { trip } else { x.b.sub(x.b.index(n - 1), trip) };
        let (column, row) = (x.with(a.value).line(Columns, step), x.line(Rows, step));
        let solved = if how.unit_diagonal { row } else { row / column.line(Rows, step) };
        let is_ahead = x.positions(Rows).is(if is_lower { Gt } else { Lt }, x.counter(step));
        [is_ahead.select(x - column * solved, x).with_line(Rows, step, solved)]
    });
    turn(x)
}
