//! The `linalg` family: one factorisation or solve, over a batch of real or split complex matrices.
//!
//! Tiny matrices get straight-line code, with members of the batch in vector lanes. Others get loops whose
//! code does not depend on the size, and threads share a batch of those, or the steps of a single one.

mod divide;
mod elimination;
mod householder;
mod lu;
mod matrix;
mod product;
mod reductions;
mod rotations;
mod schur;
mod secular;
mod small;
mod spectral;

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::{Result, op};
use matrix::{Matrix, Space};
use small::Entries;

use crate::builder::Code;
use crate::formulas::{Array, Complex, Cursor, Lines, Number, distribute, lanes_for};
use crate::frame::Frame;

/// The most real multiply-adds that are written out without a loop.
const STRAIGHT_LINE_WORK: i64 = 512;
/// The least for which threads share one matrix.
const LEAST_SHARED_WORK: i64 = 1 << 23;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routine {
    Cholesky,
    TriangularSolve,
    Lu,
    Qr,
    HouseholderProduct,
    Eigh,
    Svd,
    TridiagonalSolve,
    Hessenberg,
    Schur,
    TriangularVectors,
}

/// An operand or a result, for each member of the batch.
#[derive(Clone, Copy)]
enum Form {
    Matrix,
    Vector,
    RealVector,
}

impl Routine {
    /// With the forms of its operands, then of its results.
    fn of(op: Op) -> (Self, &'static [Form], &'static [Form]) {
        use Form::{Matrix, RealVector, Vector};
        match op.name() {
            op::REAL_CHOLESKY => (Self::Cholesky, &[Matrix], &[Matrix]),
            op::REAL_TRIANGULAR_SOLVE => (Self::TriangularSolve, &[Matrix, Matrix], &[Matrix]),
            op::LU => (Self::Lu, &[Matrix], &[Matrix, RealVector]),
            op::QR => (Self::Qr, &[Matrix], &[Matrix, Vector]),
            op::HOUSEHOLDER_PRODUCT => (Self::HouseholderProduct, &[Matrix, Vector], &[Matrix]),
            op::EIGH => (Self::Eigh, &[Matrix], &[Matrix, RealVector]),
            op::SVD => (Self::Svd, &[Matrix], &[RealVector, Matrix, Matrix]),
            op::TRIDIAGONAL_SOLVE => (Self::TridiagonalSolve, &[Vector, Vector, Vector, Matrix], &[Matrix]),
            op::HESSENBERG => (Self::Hessenberg, &[Matrix], &[Matrix, Vector]),
            op::SCHUR_FORM => (Self::Schur, &[Matrix], &[Matrix, Matrix, RealVector, RealVector, RealVector]),
            op::TRIANGULAR_VECTORS => (Self::TriangularVectors, &[Matrix], &[Matrix]),
            name => unreachable!("`{name}` is not in the linalg family"),
        }
    }
}

/// The first member of each batch. A result that is not used has no buffer.
fn matrices<'a>(
    op: Op,
    values: Vec<Value>,
    forms: &[Form],
    buffer: impl Fn(Value) -> Option<Array<'a>>,
) -> Vec<Option<Matrix<'a>>> {
    let mut values = values.into_iter();
    let matrix = |&form: &Form| {
        let re = values.next()?;
        let im = if op.attr("split").is_some() && !matches!(form, Form::RealVector) { values.next() } else { None };
        let mut dims = re.dims();
        let columns = dims.pop()?;
        let rows = if matches!(form, Form::Matrix) { dims.pop()? } else { 1 };
        Some(Matrix::dense(buffer(re)?, im.and_then(&buffer), rows, columns))
    };
    forms.iter().map(matrix).collect()
}

struct Problem<'a> {
    op: Op,
    routine: Routine,
    operands: Vec<Matrix<'a>>,
    results: Vec<Option<Matrix<'a>>>,
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (cursor, op) = (Cursor::new(b), frame.kernel.ops()[0]);
    let (f, (routine, operand_forms, result_forms)) = (cursor.flow(), Routine::of(op));
    let operands = matrices(op, op.operands(), operand_forms, |value| Some(f.array(frame.input(b, value))));
    let results = matrices(op, op.results(), result_forms, |value| frame.result(value).map(|pointer| f.array(pointer)));
    let problem = Problem { op, routine, operands: operands.into_iter().flatten().collect(), results };
    let first = problem.operands[0];
    let (batch, work) = (op.operand(0).shape().count() / (first.rows * first.columns), problem.work());
    let (element, is_complex) = (first.re.element, first.im.is_some());
    if problem.is_tiny() && f.target().optimize {
        let lanes = lanes_for(batch, f.lanes(element));
        if batch == 1 {
            frame.inline();
        }
        let groups = (batch + lanes - 1) / lanes;
        distribute(f, frame, groups, 2 * work, |_, group| {
            problem.in_registers((group * lanes).min(batch - lanes), lanes)
        });
    } else {
        let side = problem.operands.iter().map(|matrix| matrix.rows.max(matrix.columns)).max().unwrap_or(0);
        let is_shared = batch == 1 && work >= LEAST_SHARED_WORK;
        let (pool, tasks) = (frame.pool, if is_shared { (side / 32).clamp(1, f.target().max_threads) } else { 1 });
        distribute(f, frame, batch, work, |workspace, member| {
            problem
                .in_memory(Space { f, workspace, element, is_complex, lanes: f.lanes(element), pool, tasks }, member);
        });
    }
    Ok(())
}

impl<'a> Problem<'a> {
    /// Roughly the multiply-adds for one member.
    fn work(&self) -> i64 {
        let (first, last) = (self.operands[0], self.operands[self.operands.len() - 1]);
        let side = first.rows.min(first.columns);
        let (entries, each) = match self.routine {
            Routine::Cholesky => (first.rows * first.columns, side / 2 + 1),
            Routine::TriangularSolve => (last.rows * last.columns, side / 2 + 1),
            Routine::TridiagonalSolve => (last.rows * last.columns, 16),
            Routine::Lu | Routine::Qr | Routine::HouseholderProduct => (first.rows * first.columns, 2 * side + 2),
            _ => (first.rows * first.columns, 4 * side + 100),
        };
        entries.saturating_mul(if first.im.is_some() { 4 * each } else { each })
    }

    fn is_tiny(&self) -> bool {
        use Routine::{Cholesky, HouseholderProduct, Lu, Qr, TriangularSolve};
        matches!(self.routine, Cholesky | TriangularSolve | Lu | Qr | HouseholderProduct)
            && self.work() <= STRAIGHT_LINE_WORK
    }

    /// Views in which any triangular solve is `lower x = right`.
    fn oriented(&self, mut all: [Matrix<'a>; 3]) -> [Matrix<'a>; 3] {
        let on_right = !self.op.flag("left_side");
        let is_turned = self.op.flag("transpose_a") != on_right;
        for (matrix, turn) in all.iter_mut().zip([is_turned, on_right, on_right]) {
            *matrix = if turn { matrix.transposed() } else { *matrix };
        }
        if self.op.flag("lower") == is_turned {
            all = all.map(Matrix::upside_down);
            all[0] = all[0].transposed().upside_down().transposed();
        }
        all
    }

    fn in_memory(&self, space: Space<'a>, member: Number<'a>) {
        let of_member = |matrix: Matrix<'a>| matrix.moved(member * (matrix.rows * matrix.columns));
        let x: Vec<Matrix> = self.operands.iter().copied().map(of_member).collect();
        let optional = |index: usize| self.results[index].map(of_member);
        let y = |index: usize| optional(index).expect("only the matrices of an eigenproblem may be left out");
        match self.routine {
            Routine::Cholesky => elimination::cholesky(space, x[0], y(0)),
            Routine::TriangularSolve => {
                elimination::triangular_solve(space, self.oriented([x[0], x[1], y(0)]), self.op.flag("unit_diagonal"));
            }
            Routine::Lu => lu::lu(space, x[0], y(0), y(1)),
            Routine::Qr => householder::qr(space, x[0], y(0), y(1)),
            Routine::HouseholderProduct => householder::product(space, x[0], x[1], y(0)),
            Routine::Eigh => spectral::eigh(space, x[0], optional(0), y(1)),
            Routine::Svd => spectral::svd(space, x[0], y(0), optional(1), optional(2)),
            Routine::TridiagonalSolve => elimination::tridiagonal_solve(space, [x[0], x[1], x[2]], x[3], y(0)),
            Routine::Hessenberg => schur::hessenberg(space, x[0], y(0), y(1)),
            Routine::Schur => schur::schur(space, x[0], [optional(0), optional(1)], [y(2), y(3)], y(4)),
            Routine::TriangularVectors => schur::triangular_vectors(space, x[0], y(0)),
        }
    }

    fn in_registers(&self, first_member: Number<'a>, lanes: i64) {
        let members = |matrix: Matrix<'a>, plane| Lines::rows(plane, first_member, matrix.rows * matrix.columns, lanes);
        let load = |&matrix: &Matrix<'a>| -> Entries<'a> {
            let im = matrix.im.map(|im| members(matrix, im).load_all());
            let entry = |(at, re): (usize, Number<'a>)| Complex { re, im: im.as_ref().map(|im| im[at]) };
            let entries: Vec<Complex> =
                members(matrix, matrix.re).load_all().into_iter().enumerate().map(entry).collect();
            (0..matrix.rows)
                .map(|row| entries[(row * matrix.columns) as usize..][..matrix.columns as usize].to_vec())
                .collect()
        };
        let x: Vec<Entries> = self.operands.iter().map(load).collect();
        let results = match self.routine {
            Routine::Cholesky => vec![small::cholesky(x[0].clone())],
            Routine::TriangularSolve => vec![self.small_triangular_solve(&x[0], &x[1])],
            Routine::Lu => small::lu(x[0].clone()).to_vec(),
            Routine::Qr => small::qr(x[0].clone()).to_vec(),
            _ => vec![small::householder_product(&x[0], &x[1][0])],
        };
        for (&matrix, entries) in self.results.iter().flatten().zip(results) {
            let part = |take: fn(Complex<'a>) -> Number<'a>| entries.concat().into_iter().map(take).collect::<Vec<_>>();
            members(matrix, matrix.re).store_all(&part(|entry| entry.re));
            if let Some(im) = matrix.im {
                members(matrix, im).store_all(&part(Complex::imaginary));
            }
        }
    }

    fn small_triangular_solve(&self, a: &Entries<'a>, right: &Entries<'a>) -> Entries<'a> {
        let on_right = !self.op.flag("left_side");
        let is_turned = self.op.flag("transpose_a") != on_right;
        let turned =
            |entries: &Entries<'a>, turn: bool| if turn { small::transposed(entries) } else { entries.clone() };
        let is_lower = self.op.flag("lower") != is_turned;
        turned(
            &small::triangular_solve(
                &turned(a, is_turned),
                turned(right, on_right),
                is_lower,
                self.op.flag("unit_diagonal"),
            ),
            on_right,
        )
    }
}
