//! The dimensions of an op's results, for the builder, the verifier and the refinement of shapes.

use super::*;

impl Kind {
    /// From valid attributes and the operands' dimensions. `None` where the result's type is the op's only source.
    pub fn result_dims(&self, operands: &[Vec<i64>]) -> Option<Vec<i64>> {
        let x = operands.first()?;
        let each = |size: &dyn Fn(usize) -> i64| (0..x.len()).map(size).collect();
        let with_last = |last: i64| each(&|axis| if axis + 1 == x.len() { last } else { x[axis] });
        Some(match self {
            Kind::Select | Kind::Clamp | Kind::TriangularSolve(_) => operands[1].clone(),
            Kind::BitcastConvert => return None,
            kind if kind.is_elementwise() => x.clone(),
            Kind::Reverse { .. } | Kind::DynamicUpdateSlice | Kind::Scatter(_) | Kind::SelectAndScatter(_) => x.clone(),
            Kind::Sort { .. } | Kind::Cholesky { .. } => x.clone(),
            Kind::Transpose { permutation } => pick(x, permutation),
            Kind::Slice(Slice { starts, limits, strides }) => {
                each(&|axis| ((limits[axis] - starts[axis]) as u64).div_ceil(strides[axis] as u64) as i64)
            }
            Kind::Pad(Padding { low, high, interior }) => {
                each(&|axis| x[axis] + (x[axis] - 1).max(0) * interior[axis] + low[axis] + high[axis])
            }
            Kind::Concatenate { axis } => {
                each(&|at| if at == *axis { operands.iter().map(|part| part[at]).sum() } else { x[at] })
            }
            Kind::DynamicSlice { sizes } => sizes.clone(),
            Kind::Gather(gather) => gather.result_dims(&operands[1]),
            Kind::Reduce { axes } => pick(x, &other_axes(x.len(), axes)),
            Kind::ReduceWindow(window) => each(&|axis| window.count(axis, x[axis])),
            Kind::Dot(dot) => dot.result_dims(x, &operands[1]),
            Kind::Convolution(convolution) => convolution.result_dims(x, &operands[1]),
            Kind::TopK { k } => with_last(*k),
            Kind::Fft { kind, lengths } => match (kind, *lengths.last()?) {
                (FftKind::Rfft, length) if length > 0 => with_last(length / 2 + 1),
                (_, length) => with_last(length),
            },
            _ => return None,
        })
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
