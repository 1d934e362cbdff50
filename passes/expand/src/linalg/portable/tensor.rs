//! Batches of matrices with arithmetic operators. Rows, columns and scalars are matrices with sides of 1,
//! which broadcast, and a real operand is promoted beside a complex one.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Sub};

use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction};

use crate::linalg::matrix::{Matrices, conjugate};

/// An axis of the matrices, counted from the batch's end.
#[derive(Clone, Copy)]
pub enum Axis {
    Rows,
    Columns,
}

#[derive(Clone, Copy)]
pub struct Tensor {
    pub b: Builder,
    pub value: Value,
}

impl Tensor {
    pub fn new(b: &Builder, value: Value) -> Self {
        Self { b: *b, value }
    }

    /// A batch of vectors as a batch of single columns.
    pub fn column(b: &Builder, vectors: Value) -> Self {
        Self::new(b, b.reshape(vectors, &[vectors.dims(), vec![1]].concat()))
    }

    /// The batch of vectors in single rows or columns.
    pub fn vectors(self) -> Value {
        let shape = self.shape();
        self.b.reshape(self.value, &shape.each(&[shape.rows * shape.columns], shape.element).dims)
    }

    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn map(self, op: impl FnOnce(&Builder, Value) -> Value) -> Self {
        self.with(op(&self.b, self.value))
    }

    pub fn shape(self) -> Matrices {
        Matrices::of(self.value)
    }

    pub fn axis(self, axis: Axis) -> usize {
        self.value.rank() - 2 + axis as usize
    }

    pub fn size(self, axis: Axis) -> i64 {
        self.value.dims()[self.axis(axis)]
    }

    pub fn filled(self, rows: i64, columns: i64, value: f64) -> Self {
        self.with(self.b.full(&self.shape().each(&[rows, columns], self.value.element()), value))
    }

    pub fn constant(self, value: f64) -> Self {
        self.filled(1, 1, value)
    }

    /// A `tensor<i64>` as an `i32` for each batch member.
    pub fn counter(self, index: Value) -> Self {
        self.with(self.b.broadcast(
            self.b.convert(index, Element::I32),
            &self.shape().each(&[1, 1], Element::I32).dims,
            &[],
        ))
    }

    /// The `i32` positions along `axis`.
    pub fn positions(self, axis: Axis) -> Self {
        let mut shape = self.shape().each(&[1, 1], Element::I32);
        shape.dims[self.axis(axis)] = self.size(axis);
        self.with(self.b.iota(&shape, self.axis(axis)))
    }

    pub fn stretched(self, dims: &[i64]) -> Self {
        self.with(self.b.broadcast_to(self.value, dims))
    }

    fn common_dims(all: &[Self]) -> Vec<i64> {
        (0..all[0].value.rank()).map(|axis| all.iter().map(|x| x.value.dims()[axis]).max().unwrap_or(1)).collect()
    }

    fn promoted(self, other: Self, dims: &[i64]) -> Value {
        let (b, x) = (self.b, self.value);
        let promotes = other.value.element().is_complex() && !x.element().is_complex();
        b.broadcast_to(if promotes { b.complex(x, b.like(x, 0.0)) } else { x }, dims)
    }

    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        let dims = Self::common_dims(&[self, other]);
        self.with(self.b.binary(op, self.promoted(other, &dims), other.promoted(self, &dims)))
    }

    pub fn is(self, direction: Direction, other: Self) -> Self {
        let dims = Self::common_dims(&[self, other]);
        self.with(self.b.compare(direction, self.promoted(other, &dims), other.promoted(self, &dims)))
    }

    pub fn is_zero(self) -> Self {
        self.is(Direction::Eq, self.constant(0.0))
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        let dims = Self::common_dims(&[self, yes, no]);
        self.with(self.b.select(self.stretched(&dims).value, yes.promoted(no, &dims), no.promoted(yes, &dims)))
    }

    /// Zero elsewhere.
    pub fn only_where(self, condition: Self) -> Self {
        condition.select(self, self.constant(0.0))
    }

    pub fn one_if_zero(self) -> Self {
        self.is_zero().select(self.constant(1.0), self)
    }

    pub fn real(self) -> Self {
        if self.value.element().is_complex() { self.map(Builder::real) } else { self }
    }

    pub fn conjugate(self) -> Self {
        self.map(conjugate)
    }

    pub fn transposed(self) -> Self {
        self.map(Builder::transposed)
    }

    pub fn abs(self) -> Self {
        self.map(Builder::abs)
    }

    /// `|re| + |im|`.
    pub fn norm1(self) -> Self {
        if self.value.element().is_complex() { self.real().abs() + self.map(Builder::imag).abs() } else { self.abs() }
    }

    pub fn squared(self) -> Self {
        (self * self.conjugate()).real()
    }

    /// Reduces `axis` to size 1, starting from zero.
    pub fn fold(self, op: BinaryOp, axis: Axis) -> Self {
        let (b, mut dims) = (self.b, self.value.dims());
        dims[self.axis(axis)] = 1;
        let zero = b.full(&Shape::scalar(self.value.element()), 0.0);
        self.with(b.reshape(b.reduce_with(op, self.value, zero, &[self.axis(axis)]), &dims))
    }

    pub fn sum(self, axis: Axis) -> Self {
        self.fold(BinaryOp::Add, axis)
    }

    pub fn slice(self, axis: Axis, start: i64, limit: i64) -> Self {
        self.with(self.b.slice_axis(self.value, self.axis(axis), start, limit))
    }

    pub fn join(parts: &[Self], axis: Axis) -> Self {
        let values: Vec<Value> = parts.iter().filter(|part| part.size(axis) > 0).map(|part| part.value).collect();
        parts[0].with(parts[0].b.concatenate(&values, parts[0].axis(axis)))
    }

    fn starts(self, axis: Axis, index: Value) -> Vec<Value> {
        (0..self.value.rank()).map(|at| if at == self.axis(axis) { index } else { self.b.index(0) }).collect()
    }

    /// One row or column.
    pub fn line(self, axis: Axis, index: Value) -> Self {
        let mut sizes = self.value.dims();
        sizes[self.axis(axis)] = 1;
        self.with(self.b.dynamic_slice(self.value, &self.starts(axis, index), &sizes))
    }

    pub fn with_line(self, axis: Axis, index: Value, line: Self) -> Self {
        self.with(self.b.dynamic_update_slice(self.value, line.value, &self.starts(axis, index)))
    }
}

/// A counted loop. A tensor from outside must be brought into `body` with [`Tensor::with`] on a carry.
pub fn repeat<const N: usize>(
    trips: i64,
    carries: [Tensor; N],
    body: impl FnOnce(Value, [Tensor; N]) -> [Tensor; N],
) -> [Tensor; N] {
    let b = carries[0].b;
    let results = b.for_loop(b.index(trips), &carries.map(|carry| carry.value), |b, counter, values| {
        body(counter, std::array::from_fn(|at| Tensor::new(b, values[at]))).map(|carry| carry.value).to_vec()
    });
    std::array::from_fn(|at| Tensor::new(&b, results[at]))
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl $trait for Tensor {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl Neg for Tensor {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Builder::neg)
    }
}
