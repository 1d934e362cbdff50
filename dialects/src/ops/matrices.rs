//! Builder methods for batches of matrices, which sit in the last two axes.

use super::{Builder, Direction};
use crate::ir::{Element, Shape, Value};

impl Builder {
    pub fn transposed(&self, a: Value) -> Value {
        let mut permutation: Vec<usize> = (0..a.rank()).collect();
        permutation.swap(a.rank() - 2, a.rank() - 1);
        self.transpose(a, &permutation)
    }

    /// Where `row direction column` holds.
    pub fn triangle(&self, dims: &[i64], direction: Direction) -> Value {
        let shape = Shape::new(dims, Element::I32);
        self.compare(direction, self.iota(&shape, dims.len() - 2), self.iota(&shape, dims.len() - 1))
    }

    pub fn identity(&self, shape: &Shape) -> Value {
        self.select(self.triangle(&shape.dims, Direction::Eq), self.full(shape, 1.0), self.full(shape, 0.0))
    }
}
