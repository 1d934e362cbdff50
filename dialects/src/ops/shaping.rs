//! Builder methods for the ops that move, select or contract elements. Those that would change nothing build nothing.

use super::*;
use crate::ir::{Element, Shape, Value};

impl Builder {
    /// An op whose result has the element type of its first operand, and dimensions that follow from its operands.
    pub fn inferred(&self, kind: Kind, operands: &[Value]) -> Value {
        let dims = kind.result_dims(&operands.iter().map(|x| x.dims()).collect::<Vec<_>>()).expect("an inferable op");
        self.value(&kind, operands, &operands[0].shape().with_dims(&dims))
    }

    /// `axes` gives the result axis of each axis of `x`.
    pub fn broadcast(&self, x: Value, dims: &[i64], axes: &[usize]) -> Value {
        if x.dims() == dims && axes.is_sorted() {
            return x;
        }
        self.value(&Kind::Broadcast { axes: axes.to_vec() }, &[x], &x.shape().with_dims(dims))
    }

    /// Broadcasts as NumPy does, lining up the last axes.
    pub fn broadcast_to(&self, x: Value, dims: &[i64]) -> Value {
        self.broadcast(x, dims, &(dims.len() - x.rank()..dims.len()).collect::<Vec<_>>())
    }

    pub fn reshape(&self, x: Value, dims: &[i64]) -> Value {
        if x.dims() == dims { x } else { self.value(&Kind::Reshape, &[x], &x.shape().with_dims(dims)) }
    }

    /// Result axis `i` is axis `permutation[i]` of `x`.
    pub fn transpose(&self, x: Value, permutation: &[usize]) -> Value {
        if permutation.is_sorted() {
            x
        } else {
            self.inferred(Kind::Transpose { permutation: permutation.to_vec() }, &[x])
        }
    }

    pub fn reverse(&self, x: Value, axes: &[usize]) -> Value {
        if axes.is_empty() { x } else { self.value(&Kind::Reverse { axes: axes.to_vec() }, &[x], &x.shape()) }
    }

    pub fn strided_slice(&self, x: Value, slice: Slice) -> Value {
        let kind = Kind::Slice(slice);
        if kind.result_dims(&[x.dims()]) == Some(x.dims()) { x } else { self.inferred(kind, &[x]) }
    }

    pub fn slice(&self, x: Value, starts: &[i64], limits: &[i64]) -> Value {
        self.strided_slice(
            x,
            Slice { starts: starts.to_vec(), limits: limits.to_vec(), strides: vec![1; starts.len()] },
        )
    }

    pub fn slice_axis(&self, x: Value, axis: usize, start: i64, limit: i64) -> Value {
        let (mut starts, mut limits) = (vec![0; x.rank()], x.dims());
        (starts[axis], limits[axis]) = (start, limit);
        self.slice(x, &starts, &limits)
    }

    pub fn pad(&self, x: Value, value: Value, padding: Padding) -> Value {
        if [&padding.low, &padding.high, &padding.interior].into_iter().flatten().all(|&amount| amount == 0) {
            return x;
        }
        self.inferred(Kind::Pad(padding), &[x, value])
    }

    pub fn concatenate(&self, parts: &[Value], axis: usize) -> Value {
        if let [only] = parts { *only } else { self.inferred(Kind::Concatenate { axis }, parts) }
    }

    pub fn dynamic_slice(&self, x: Value, starts: &[Value], sizes: &[i64]) -> Value {
        self.value(&Kind::DynamicSlice { sizes: sizes.to_vec() }, &[&[x], starts].concat(), &x.shape().with_dims(sizes))
    }

    pub fn dynamic_update_slice(&self, x: Value, update: Value, starts: &[Value]) -> Value {
        self.value(&Kind::DynamicUpdateSlice, &[&[x, update], starts].concat(), &x.shape())
    }

    pub fn gather(&self, x: Value, indices: Value, gather: Gather) -> Value {
        self.inferred(Kind::Gather(gather), &[x, indices])
    }

    /// A `dot_general` whose result has the element type of `lhs`.
    pub fn dot(&self, lhs: Value, rhs: Value, dims: DotDims) -> Value {
        self.inferred(Kind::Dot(dims), &[lhs, rhs])
    }

    /// Multiplies the matrices in the last two axes, batched over the others.
    pub fn matmul(&self, lhs: Value, rhs: Value) -> Value {
        let batch: Vec<usize> = (0..lhs.rank() - 2).collect();
        let (lhs_contracting, rhs_contracting) = (vec![batch.len() + 1], vec![batch.len()]);
        self.dot(lhs, rhs, DotDims { lhs_batch: batch.clone(), rhs_batch: batch, lhs_contracting, rhs_contracting })
    }

    pub fn convolution(&self, input: Value, kernel: Value, mut conv: Convolution, element: Element) -> Value {
        let kernel_dims = kernel.dims();
        conv.window.sizes = conv.dims.kernel_spatial.iter().map(|&axis| kernel_dims[axis]).collect();
        let shape = Shape::new(&conv.result_dims(&input.dims(), &kernel_dims), element);
        self.value(&Kind::Convolution(Box::new(conv)), &[input, kernel], &shape)
    }
}
