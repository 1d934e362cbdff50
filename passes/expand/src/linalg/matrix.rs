//! Tensor ops on batches of matrices, which sit in the last two axes.

use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Slice};

/// The shape of a batch of matrices.
#[derive(Clone)]
pub struct Matrices {
    pub batch: Vec<i64>,
    pub rows: i64,
    pub columns: i64,
    pub element: Element,
}

impl Matrices {
    pub fn of(a: Value) -> Self {
        let Shape { mut dims, element } = a.shape();
        let matrix = dims.split_off(dims.len() - 2);
        Self { batch: dims, rows: matrix[0], columns: matrix[1], element }
    }

    pub fn shorter_side(&self) -> i64 {
        self.rows.min(self.columns)
    }

    /// The same batch of arrays of another size.
    pub fn each(&self, dims: &[i64], element: Element) -> Shape {
        Shape::new(&[&self.batch, dims].concat(), element)
    }
}

pub fn conjugate(b: &Builder, x: Value) -> Value {
    if x.element().is_complex() { b.complex(b.real(x), b.neg(b.imag(x))) } else { x }
}

pub fn adjoint(b: &Builder, a: Value) -> Value {
    conjugate(b, b.transposed(a))
}

pub fn diagonal(b: &Builder, a: Value) -> Value {
    let shape = Matrices::of(a);
    let flat = b.reshape(a, &shape.each(&[shape.rows * shape.columns], shape.element).dims);
    let (mut limits, mut strides) = (flat.dims(), vec![1; flat.rank()]);
    limits[shape.batch.len()] = ((shape.shorter_side() - 1) * (shape.columns + 1) + 1).max(0);
    strides[shape.batch.len()] = shape.columns + 1;
    b.strided_slice(flat, Slice { starts: vec![0; flat.rank()], limits, strides })
}

/// The first position along the last axis where `flags` is set, as an `i32`; the axis' size if there is none.
pub fn first_set(b: &Builder, flags: Value) -> Value {
    let (shape, axis) = (flags.shape().with_element(Element::I32), flags.rank() - 1);
    let positions = b.select(flags, b.iota(&shape, axis), b.full_int(&shape, shape.dims[axis]));
    b.reduce_with(BinaryOp::Min, positions, b.full_int(&Shape::scalar(Element::I32), shape.dims[axis]), &[axis])
}
