//! Builder methods for the ops that move, select or contract elements. Those that would change nothing build nothing.

use super::*;
use crate::ir::{Element, Shape, Value};

impl Builder {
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
            return x;
        }
        let shape = x.shape();
        let dims: Vec<i64> = permutation.iter().map(|&axis| shape.dims[axis]).collect();
        self.value(&Kind::Transpose { permutation: permutation.to_vec() }, &[x], &shape.with_dims(&dims))
    }

    pub fn reverse(&self, x: Value, axes: &[usize]) -> Value {
        if axes.is_empty() { x } else { self.value(&Kind::Reverse { axes: axes.to_vec() }, &[x], &x.shape()) }
    }

    pub fn strided_slice(&self, x: Value, slice: Slice) -> Value {
        let size =
            |axis: usize| (slice.limits[axis] - slice.starts[axis] + slice.strides[axis] - 1) / slice.strides[axis];
        let dims: Vec<i64> = (0..slice.starts.len()).map(size).collect();
        if dims == x.dims() { x } else { self.value(&Kind::Slice(slice), &[x], &x.shape().with_dims(&dims)) }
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
        let size = |(axis, size): (usize, i64)| {
            size + (size - 1).max(0) * padding.interior[axis] + padding.low[axis] + padding.high[axis]
        };
        let dims: Vec<i64> = x.dims().into_iter().enumerate().map(size).collect();
        self.value(&Kind::Pad(padding), &[x, value], &x.shape().with_dims(&dims))
    }

    pub fn concatenate(&self, parts: &[Value], axis: usize) -> Value {
        if let [only] = parts {
            return *only;
        }
        let mut shape = parts[0].shape();
        shape.dims[axis] = parts.iter().map(|part| part.dims()[axis]).sum();
        self.value(&Kind::Concatenate { axis }, parts, &shape)
    }

    pub fn dynamic_slice(&self, x: Value, starts: &[Value], sizes: &[i64]) -> Value {
        self.value(&Kind::DynamicSlice { sizes: sizes.to_vec() }, &[&[x], starts].concat(), &x.shape().with_dims(sizes))
    }

    pub fn dynamic_update_slice(&self, x: Value, update: Value, starts: &[Value]) -> Value {
        self.value(&Kind::DynamicUpdateSlice, &[&[x, update], starts].concat(), &x.shape())
    }

    pub fn gather(&self, x: Value, indices: Value, gather: Gather) -> Value {
        let dims = gather.result_dims(&indices.dims());
        self.value(&Kind::Gather(gather), &[x, indices], &x.shape().with_dims(&dims))
    }

    /// A `dot_general` whose result has the element type of `lhs`.
    pub fn dot(&self, lhs: Value, rhs: Value, dims: DotDims) -> Value {
        let shape = Shape::new(&dims.result_dims(&lhs.dims(), &rhs.dims()), lhs.element());
        self.value(&Kind::Dot(dims), &[lhs, rhs], &shape)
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

impl Gather {
    /// The operand axes that the result's `offset_dims` run over.
    pub fn window_axes(&self) -> Vec<usize> {
        let dropped =
            |axis: &usize| self.collapsed_slice_dims.contains(axis) || self.operand_batching_dims.contains(axis);
        (0..self.slice_sizes.len()).filter(|axis| !dropped(axis)).collect()
    }

    pub fn result_dims(&self, indices: &[i64]) -> Vec<i64> {
        let batch = indices.iter().enumerate().filter(|&(axis, _)| axis != self.index_vector_dim);
        let mut dims: Vec<i64> = batch.map(|(_, &size)| size).collect();
        for (&at, axis) in self.offset_dims.iter().zip(self.window_axes()) {
            dims.insert(at, self.slice_sizes[axis]);
        }
        dims
    }
}

impl Scatter {
    /// The input axes that the updates' `update_window_dims` run over.
    pub fn window_axes(&self, input_rank: usize) -> Vec<usize> {
        let dropped =
            |axis: &usize| self.inserted_window_dims.contains(axis) || self.input_batching_dims.contains(axis);
        (0..input_rank).filter(|axis| !dropped(axis)).collect()
    }

    /// The size of a window along each axis of the input. A window that does not fit whole is dropped whole.
    pub fn window_sizes(&self, input_rank: usize, updates: &[i64]) -> Vec<i64> {
        let mut sizes = vec![1; input_rank];
        self.window_axes(input_rank)
            .into_iter()
            .zip(&self.update_window_dims)
            .for_each(|(axis, &from)| sizes[axis] = updates[from]);
        sizes
    }
}

impl DotDims {
    pub fn result_dims(&self, lhs: &[i64], rhs: &[i64]) -> Vec<i64> {
        let from_lhs = self.lhs_batch.iter().copied().chain(self.lhs_free(lhs.len())).map(|axis| lhs[axis]);
        from_lhs.chain(self.rhs_free(rhs.len()).into_iter().map(|axis| rhs[axis])).collect()
    }
}

impl Convolution {
    pub fn result_dims(&self, input: &[i64], kernel: &[i64]) -> Vec<i64> {
        let mut dims = vec![0; input.len()];
        dims[self.dims.output_batch] = input[self.dims.input_batch] / self.batch_groups;
        dims[self.dims.output_feature] = kernel[self.dims.kernel_output_feature];
        for (axis, (&from, &to)) in self.dims.input_spatial.iter().zip(&self.dims.output_spatial).enumerate() {
            dims[to] = self.window.count(axis, input[from]);
        }
        dims
    }
}
