//! Matrix algebra on the last two axes, for the rules of solves and factorizations.

use hloc_dialects::ir::{Shape, Value};
use hloc_dialects::ops::{Builder, Direction, Kind, TransposeA, TriangularSolve};

use super::indexing::take_along;
use crate::build::Build;

pub const LOWER: TriangularSolve =
    TriangularSolve { left_side: true, lower: true, unit_diagonal: false, transpose_a: TransposeA::No };
pub const UNIT_LOWER: TriangularSolve = TriangularSolve { unit_diagonal: true, ..LOWER };
pub const UPPER: TriangularSolve = TriangularSolve { lower: false, ..LOWER };
pub const UPPER_ON_THE_RIGHT: TriangularSolve = TriangularSolve { left_side: false, ..UPPER };

pub fn rows_and_columns(x: Value) -> (i64, i64) {
    let dims = x.dims();
    (dims[dims.len() - 2], dims[dims.len() - 1])
}

pub trait Matrices {
    fn adjoint(&self, x: Value) -> Value;
    /// The elements whose row stands in `direction` to their column, and zeros elsewhere.
    fn part(&self, x: Value, direction: Direction) -> Value;
    fn diagonal(&self, x: Value) -> Value;
    /// The top left corner, padded with zeros where it is larger than `x`.
    fn corner(&self, x: Value, rows: i64, columns: i64) -> Value;
    /// The Hermitian matrix that the lower triangle of `x` stands for.
    fn hermitian(&self, x: Value) -> Value;
    /// A vector, repeated so that element `i` fills row `i` of a matrix like `like`.
    fn along_rows(&self, vector: Value, like: Value) -> Value;
    fn along_columns(&self, vector: Value, like: Value) -> Value;
    fn solve(&self, triangle: Value, rhs: Value, how: TriangularSolve) -> Value;
    /// The rows of `x` after the exchanges that LU's `pivots` list.
    fn pivoted(&self, x: Value, pivots: Value) -> Value;
}

impl Matrices for Builder {
    fn adjoint(&self, x: Value) -> Value {
        self.conj(self.transposed(x))
    }

    fn part(&self, x: Value, direction: Direction) -> Value {
        self.masked(self.triangle(&x.dims(), direction), x)
    }

    fn diagonal(&self, x: Value) -> Value {
        self.sum(self.part(x, Direction::Eq), &[x.rank() - 1])
    }

    fn corner(&self, x: Value, rows: i64, columns: i64) -> Value {
        [(x.rank() - 2, rows), (x.rank() - 1, columns)].into_iter().fold(x, |x, (axis, size)| match x.dims()[axis] {
            present if present < size => self.pad_axis(x, axis, 0, size - present),
            _ => self.slice_axis(x, axis, 0, size),
        })
    }

    fn hermitian(&self, x: Value) -> Value {
        let half =
            self.select(self.triangle(&x.dims(), Direction::Eq), self.scale(x, 0.5), self.part(x, Direction::Gt));
        self.add(half, self.adjoint(half))
    }

    fn along_rows(&self, vector: Value, like: Value) -> Value {
        self.broadcast(self.cast(vector, like.element()), &like.dims(), &(0..vector.rank()).collect::<Vec<_>>())
    }

    fn along_columns(&self, vector: Value, like: Value) -> Value {
        let axes: Vec<usize> = (0..vector.rank() - 1).chain([vector.rank()]).collect();
        self.broadcast(self.cast(vector, like.element()), &like.dims(), &axes)
    }

    fn solve(&self, triangle: Value, rhs: Value, how: TriangularSolve) -> Value {
        self.value(&Kind::TriangularSolve(how), &[triangle, rhs], &rhs.shape())
    }

    fn pivoted(&self, x: Value, pivots: Value) -> Value {
        let axis = x.rank() - 2;
        let dims = x.dims()[..=axis].to_vec();
        let places = self.iota(&Shape::new(&dims, pivots.element()), axis);
        let spread = |b: &Builder, x: Value| b.broadcast(x, &dims, &(0..x.rank()).collect::<Vec<_>>());
        let order = self.for_loop(self.index(pivots.dims()[axis]), &[places], |b, step, order| {
            let is_here = b.eq(places, spread(b, b.convert(step, pivots.element())));
            let is_there = b.eq(places, spread(b, b.read_at(pivots, axis, step)));
            let [here, there] = [is_here, is_there].map(|mask| spread(b, b.sum(b.masked(mask, order[0]), &[axis])));
            vec![b.select(is_here, there, b.select(is_there, here, order[0]))]
        })[0];
        take_along(self, x, self.broadcast(order, &x.dims(), &(0..=axis).collect::<Vec<_>>()), axis)
    }
}
