//! `expand-linalg-portably`: writes each `hloc` factorisation as loops of plain StableHLO, for other compilers.
//!
//! Every step updates whole matrices under a mask, which suits an accelerator. The results follow the same
//! conventions as the kernels', except for the signs of eigenvectors and singular vectors.

mod eigenvectors;
mod general;
mod jacobi;
mod reductions;
mod schur;
mod tensor;
mod triangular;

pub use general::GENERAL;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::Direction::{Eq, Ge, Gt, Lt};
use hloc_dialects::ops::{BinaryOp, Builder};
use hloc_dialects::pass::Pass;
use hloc_dialects::{Result, keys, op};
use tensor::Axis::{Columns, Rows};
use tensor::{Tensor, repeat};
pub use triangular::TRIANGULAR;

use super::expand::{FACTORISATIONS, of_nothing, working_element};
use super::matrix::first_set;

pub const PORTABLE: Pass =
    Pass { name: "expand-linalg-portably", summary: "Write hloc's factorisations as plain StableHLO", run };

fn run(module: Op) -> Result<()> {
    general::run(module)?;
    for op in module.walk() {
        if op.name() == op::CHOLESKY {
            op.take(keys::KEEP_LEADING);
        } else if FACTORISATIONS.contains(&op.name()) {
            let b = &Builder::before(op);
            let is_empty = op.operand(0).shape().count() == 0 || op.result(0).shape().count() == 0;
            let results = if is_empty { of_nothing(b, op) } else { expand(b, op) };
            let converted: Vec<Value> =
                results.iter().zip(op.results()).map(|(&new, old)| b.convert(new, old.element())).collect();
            op.replace_with(&converted);
        }
    }
    Ok(())
}

fn expand(b: &Builder, op: Op) -> Vec<Value> {
    let operand = |index: usize| b.convert(op.operand(index), working_element(op.operand(index).element()));
    let (matrix, column) = (|index| Tensor::new(b, operand(index)), |index| Tensor::column(b, operand(index)));
    match op.name() {
        op::LU | op::QR => {
            let [factors, scalars] = if op.name() == op::LU { lu(matrix(0)) } else { qr(matrix(0)) };
            vec![factors.value, scalars.vectors()]
        }
        op::HOUSEHOLDER_PRODUCT => vec![householder_product(matrix(0), column(1), matrix(0).size(Columns)).value],
        op::EIGH => {
            let [vectors, values] = jacobi::eigh(matrix(0));
            vec![vectors.value, values.vectors()]
        }
        op::SVD => {
            let is_full = op.result(1).dims() != op.operand(0).dims() && op.result(2).dims() != op.operand(0).dims();
            let [values, u, vt] = jacobi::svd(matrix(0), is_full);
            vec![values.vectors(), u.value, vt.value]
        }
        _ => vec![tridiagonal_solve([0, 1, 2].map(column), matrix(3), false).value],
    }
}

fn eye(model: Tensor, rows: i64, columns: i64) -> Tensor {
    model.with(model.b.identity(&model.shape().each(&[rows, columns], model.value.element())))
}

fn lu(a: Tensor) -> [Tensor; 2] {
    let steps = a.shape().shorter_side();
    let swaps = a.with(a.b.full(&a.shape().each(&[steps, 1], Element::I32), 0.0));
    repeat(steps, [a, swaps], |step, [a, swaps]| {
        let (j, rows, columns) = (a.counter(step), a.positions(Rows), a.positions(Columns));
        let sizes = a.line(Columns, step).norm1().only_where(rows.is(Ge, j));
        let is_smaller = sizes.is(Lt, sizes.fold(BinaryOp::Max, Rows));
        let candidates = is_smaller.map(Builder::not) & rows.is(Ge, j);
        let best = j.with(a.b.reshape(first_set(&a.b, candidates.vectors()), &j.value.dims()));
        let pivot_row = a.only_where(rows.is(Eq, best)).sum(Rows);
        let a = rows.is(Eq, best).select(a.line(Rows, step), a).with_line(Rows, step, pivot_row);
        let multipliers = a.line(Columns, step) / pivot_row.line(Columns, step).one_if_zero();
        let eliminated = columns.is(Gt, j).select(a - multipliers * pivot_row, multipliers);
        [(rows.is(Gt, j) & columns.is(Ge, j)).select(eliminated, a), swaps.with_line(Rows, step, best)]
    })
}

/// Multiplies `a` by `I - tau v v^H`, where `v` is the part of `column` under row `j`, below a 1.
fn reflect(a: Tensor, column: Tensor, tau: Tensor, j: Tensor) -> Tensor {
    let rows = a.positions(Rows);
    let v = rows.is(Eq, j).select(a.constant(1.0), column.only_where(rows.is(Gt, j)));
    a - v * (tau * (v.conjugate() * a).sum(Rows))
}

/// The reflector that clears `column` under row `step`: the column as LAPACK packs it, and `tau`.
fn reflector(column: Tensor, step: Value) -> [Tensor; 2] {
    let (j, rows) = (column.counter(step), column.positions(Rows));
    let lower = column.only_where(rows.is(Ge, j));
    // A norm that is subnormal has too few digits to make the reflector orthogonal, and a huge one overflows.
    let largest = lower.norm1().fold(BinaryOp::Max, Rows);
    let range = if largest.value.element() == Element::F64 { 500 } else { 60 };
    let power = |sign: i32| largest.constant(2f64.powi(sign * range));
    let scale = largest.is(Lt, power(-1)).select(power(1), largest.is(Gt, power(1)).select(power(-1), power(0)));
    let x = lower * scale;
    let (alpha, norm) = (x.line(Rows, step), reductions::column_norms(x));
    let beta = alpha.real().is(Lt, norm.constant(0.0)).select(norm, -norm);
    let is_identity = x.only_where(rows.is(Gt, j)).norm1().sum(Rows).is_zero() & (alpha - alpha.real()).is_zero();
    let reflected = rows.is(Eq, j).select(beta / scale, rows.is(Gt, j).select(x / (alpha - beta), column));
    [is_identity.select(column, reflected), is_identity.select(column.constant(0.0), (beta - alpha) / beta)]
}

fn qr(a: Tensor) -> [Tensor; 2] {
    let steps = a.shape().shorter_side();
    repeat(steps, [a, a.filled(steps, 1, 0.0)], |step, [a, taus]| {
        let (j, [packed, tau]) = (a.counter(step), reflector(a.line(Columns, step), step));
        let a = a.positions(Columns).is(Gt, j).select(reflect(a, packed, tau.conjugate(), j), a);
        [a.with_line(Columns, step, packed), taus.with_line(Rows, step, tau)]
    })
}

fn householder_product(packed: Tensor, taus: Tensor, columns: i64) -> Tensor {
    let (count, start) = (taus.size(Rows), eye(packed, packed.size(Rows), columns));
    if count == 0 {
        return start;
    }
    repeat(count, [start], |trip, [q]| {
        let step = q.b.sub(q.b.index(count - 1), trip);
        [reflect(q, q.with(packed.value).line(Columns, step), q.with(taus.value).line(Rows, step), q.counter(step))]
    })[0]
}

/// A finite answer even for a singular matrix, as inverse iteration needs.
pub(super) fn perturbed_tridiagonal_solve(b: &Builder, bands: [Value; 3], right: Value) -> Value {
    if right.shape().count() == 0 {
        return right;
    }
    let working = |x: Value| b.convert(x, working_element(x.element()));
    let x = tridiagonal_solve(bands.map(|band| Tensor::column(b, working(band))), Tensor::new(b, working(right)), true);
    b.convert(x.value, right.element())
}

/// Moves `pivot` away from zero, by a rounding error of `scale`, if dividing `row` by it would overflow.
fn perturbed(pivot: Tensor, row: Tensor, scale: Tensor) -> Tensor {
    let (epsilon, tiny) = match scale.value.element() {
        Element::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        _ => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
    };
    let least =
        row.abs().fold(BinaryOp::Max, Columns).binary(BinaryOp::Max, scale.constant(1.0)) * scale.constant(tiny);
    let step = (scale * scale.constant(epsilon)).binary(BinaryOp::Max, least);
    pivot.abs().is(Lt, least).select(pivot + pivot.real().is(Lt, scale.constant(0.0)).select(-step, step), pivot)
}

/// Elimination with partial pivoting. Each row of the system is three entries from its diagonal on, then its right side.
fn tridiagonal_solve([below, main, above]: [Tensor; 3], right: Tensor, perturbs: bool) -> Tensor {
    let (n, width) = (right.size(Rows), 3 + right.size(Columns));
    let above = Tensor::join(&[above.slice(Rows, 0, n - 1), above.constant(0.0)], Rows);
    let system = Tensor::join(&[below, main, above, right], Columns);
    let advance = |row: Tensor| {
        Tensor::join(&[row.slice(Columns, 1, 3), row.constant(0.0), row.slice(Columns, 3, width)], Columns)
    };
    let lead = |row: Tensor| row.slice(Columns, 0, 1);
    let [upper, last] = repeat(n - 1, [system, advance(system.slice(Rows, 0, 1))], |step, [system, this]| {
        let next = system.line(Rows, this.b.add(step, this.b.index(1)));
        let swap = lead(this).norm1().is(Lt, lead(next).norm1());
        let (pivot, other) = (swap.select(next, this), swap.select(this, next));
        [system.with_line(Rows, step, pivot), advance(other - lead(other) / lead(pivot).one_if_zero() * pivot)]
    });
    let upper = upper.with_line(Rows, upper.b.index(n - 1), last);
    let scale =
        perturbs.then(|| upper.slice(Columns, 0, 3).abs().fold(BinaryOp::Max, Rows).fold(BinaryOp::Max, Columns));
    let zero = right.filled(1, width - 3, 0.0);
    let [x, ..] = repeat(n, [right, zero, zero], |trip, [x, next, after]| {
        let step = x.b.sub(x.b.index(n - 1), trip);
        let row = x.with(upper.value).line(Rows, step);
        let rest = row.slice(Columns, 3, width) - row.slice(Columns, 1, 2) * next - row.slice(Columns, 2, 3) * after;
        let here = rest / scale.map_or(lead(row), |scale| perturbed(lead(row), rest, x.with(scale.value)));
        [x.with_line(Rows, step, here), here, next]
    });
    if perturbs { x } else { lead(upper).is_zero().fold(BinaryOp::Or, Rows).select(x.constant(f64::NAN), x) }
}
