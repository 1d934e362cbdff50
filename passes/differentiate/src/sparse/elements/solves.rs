//! Small triangular solves, by substitution. A mass matrix in each stage makes these.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{BinaryOp, TransposeA, TriangularSolve};

use super::{Cell, Cells, Domain, Interpreter};

const LARGEST_ORDER: i64 = 32;

pub fn is_small(op: Op) -> bool {
    op.operand(0).element().is_float() && op.operand(0).dims().last().is_some_and(|&order| order <= LARGEST_ORDER)
}

impl<D: Domain> Interpreter<D> {
    pub(super) fn solve(&mut self, op: Op, solve: TriangularSolve, x: &[Cells]) -> Option<Vec<Cell>> {
        let (dims, element) = (op.operand(1).dims(), op.result(0).element());
        let [rows, columns] = [2, 1].map(|from_end| dims[dims.len() - from_end] as usize);
        // From the right, the transposed system is solved for each row.
        let (order, systems, strides) =
            if solve.left_side { (rows, columns, [columns, 1]) } else { (columns, rows, [1, columns]) };
        let is_transposed = (solve.transpose_a != TransposeA::No) == solve.left_side;
        let mut steps: Vec<usize> = (0..order).collect();
        if solve.lower == is_transposed {
            steps.reverse();
        }
        let [multiply, subtract, divide] =
            [BinaryOp::Mul, BinaryOp::Sub, BinaryOp::Div].map(|op| self.binary(op, element));
        let mut cells = x[1].to_vec();
        for (matrix, sides) in x[0].chunks(order * order).zip(cells.chunks_mut(rows * columns)) {
            let entry = |i: usize, j: usize| matrix[if is_transposed { j * order + i } else { i * order + j }];
            for (system, (done, &i)) in
                (0..systems).flat_map(|system| steps.iter().enumerate().map(move |step| (system, step)))
            {
                let place = |i: usize| i * strides[0] + system * strides[1];
                let mut rest = sides[place(i)];
                for &j in &steps[..done] {
                    let product = self.scalar(&multiply, &[entry(i, j), sides[place(j)]])?;
                    rest = self.scalar(&subtract, &[rest, product])?;
                }
                sides[place(i)] = if solve.unit_diagonal { rest } else { self.scalar(&divide, &[rest, entry(i, i)])? };
            }
        }
        Some(cells)
    }
}
