//! Where each axis of an op's operands goes.

use super::{Gather, Kind, Window};
use crate::ir::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// To this axis of the results, each position to the same one.
    Same(usize),
    /// To this axis of the results, but to other positions, or mixed with its neighbours.
    Moved(usize),
    /// It is summed or otherwise folded.
    Reduced,
    /// It is picked from by indices, regrouped with other axes, or has size 1 and is dropped or stretched.
    Lost,
}

pub fn squeezed(dims: &[i64]) -> Vec<i64> {
    dims.iter().copied().filter(|&size| size != 1).collect()
}

pub fn long_axes(dims: &[i64]) -> Vec<usize> {
    (0..dims.len()).filter(|&axis| dims[axis] != 1).collect()
}

pub fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

fn among(axes: &[usize], axis: usize) -> Option<usize> {
    axes.iter().position(|&other| other == axis)
}

impl Window {
    fn leaves_alone(&self, axis: usize) -> bool {
        [self.sizes[axis], self.strides[axis], self.base_dilations[axis]] == [1; 3] && self.padding[axis] == (0, 0)
    }
}

impl Gather {
    /// The axis of the result that an axis of the indices becomes.
    fn batch_axis(&self, axis: usize) -> Option<usize> {
        let number = axis - usize::from(axis > self.index_vector_dim);
        (0..).filter(|at| !self.offset_dims.contains(at)).nth(number).filter(|_| axis != self.index_vector_dim)
    }
}

impl Op {
    /// The fate of one axis of one operand. The shapes must be static, and `kind` the op's own.
    pub fn fate(self, kind: &Kind, operand: usize, axis: usize) -> Fate {
        let (from, to) = (self.operand(operand).dims(), self.result(0).dims());
        let unless = |is_moved: bool, at: usize| {
            if is_moved || from[axis] != to[at] { Fate::Moved(at) } else { Fate::Same(at) }
        };
        let same = |at: Option<usize>| at.filter(|&at| from[axis] == to[at]).map_or(Fate::Lost, Fate::Same);
        match kind {
            Kind::Broadcast { axes } => same(Some(axes[axis])),
            Kind::Transpose { permutation } => same(among(permutation, axis)),
            Kind::Reshape => {
                let before = |dims: &[i64], axis: usize| dims[..axis].iter().product::<i64>();
                same((0..to.len()).find(|&at| to[at] == from[axis] && before(&to, at) == before(&from, axis)))
            }
            Kind::Reverse { axes } => unless(axes.contains(&axis), axis),
            Kind::Pad(padding) => unless(padding.low[axis] != 0 || padding.interior[axis] != 0, axis),
            Kind::Slice(_) | Kind::Concatenate { .. } | Kind::DynamicSlice { .. } => unless(false, axis),
            Kind::DynamicUpdateSlice => unless(self.operand(1).dims()[axis] != to[axis], axis),
            Kind::Reduce { axes } => among(&other_axes(from.len(), axes), axis).map_or(Fate::Reduced, Fate::Same),
            Kind::ReduceWindow(window) | Kind::SelectAndScatter(window) => unless(!window.leaves_alone(axis), axis),
            Kind::Sort { axis: sorted, .. } => unless(axis == *sorted, axis),
            Kind::TopK { .. } => unless(axis + 1 == from.len(), axis),
            Kind::Fft { lengths, .. } => unless(axis + lengths.len() >= from.len(), axis),
            Kind::Cholesky { .. } | Kind::TriangularSolve(_) => unless(axis + 2 >= from.len(), axis),
            Kind::Gather(gather) if operand == 1 => same(gather.batch_axis(axis)),
            Kind::Gather(gather) => match among(&gather.operand_batching_dims, axis) {
                Some(at) => same(gather.batch_axis(gather.start_indices_batching_dims[at])),
                None => same(among(&gather.window_axes(), axis).map(|at| gather.offset_dims[at])),
            },
            Kind::Dot(dot) => {
                let (lhs_free, rhs_free) = (dot.lhs_free(self.operand(0).rank()), dot.rhs_free(self.operand(1).rank()));
                let (batch, free, skipped) = if operand == 0 {
                    (&dot.lhs_batch, &lhs_free, 0)
                } else {
                    (&dot.rhs_batch, &rhs_free, lhs_free.len())
                };
                let kept = among(batch, axis).or_else(|| Some(batch.len() + skipped + among(free, axis)?));
                kept.map_or(Fate::Reduced, Fate::Same)
            }
            Kind::Convolution(conv) => match (operand, &conv.dims) {
                (0, dims) if axis == dims.input_batch => unless(false, dims.output_batch),
                (0, dims) => {
                    among(&dims.input_spatial, axis).map_or(Fate::Reduced, |at| Fate::Moved(dims.output_spatial[at]))
                }
                (_, dims) if axis == dims.kernel_output_feature => Fate::Same(dims.output_feature),
                _ => Fate::Reduced,
            },
            _ if self.is_elementwise() && axis < to.len() => same(Some(axis)),
            _ => Fate::Lost,
        }
    }

    /// The axis of an operand that goes unchanged to `axis` of the results.
    pub fn source_axis(self, kind: &Kind, operand: usize, axis: usize) -> Option<usize> {
        (0..self.operand(operand).rank()).find(|&from| self.fate(kind, operand, from) == Fate::Same(axis))
    }
}
