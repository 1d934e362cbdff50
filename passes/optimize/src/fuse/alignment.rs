//! How far an op passes the leading axes of its index on to an operand unchanged. Axes of size 1 do not count.
//!
//! Two groups can share the loops over those axes without computing anything twice.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{Kind, squeezed};

/// For an update, a scatter and, with `as_root`, a reduction, the index is over the root's space, not its result.
pub fn aligned_axes(op: Op, kind: &Kind, operand: usize, as_root: bool) -> usize {
    let from = op.operand(operand).dims();
    let own = match kind {
        Kind::DynamicUpdateSlice => op.operand(1).dims(),
        Kind::Scatter(_) => op.operand(op.result_count() + 1).dims(),
        Kind::Reduce { .. } if as_root => op.operand(0).dims(),
        _ => op.result(0).dims(),
    };
    let skipping = |skipped: &[usize], axis: usize| (0..).filter(|at| !skipped.contains(at)).nth(axis);
    let batch_axis = |windows: &[usize], vector_axis: usize, axis: usize| {
        let number = (!windows.contains(&axis)).then(|| (0..axis).filter(|at| !windows.contains(at)).count())?;
        skipping(&[vector_axis], number)
    };
    let source = |axis: usize| match kind {
        Kind::Broadcast { axes } => axes.iter().position(|&at| at == axis),
        Kind::Transpose { permutation } => Some(permutation[axis]),
        Kind::Reverse { axes } => (!axes.contains(&axis)).then_some(axis),
        Kind::Pad(padding) => (padding.low[axis] == 0 && padding.interior[axis] == 0).then_some(axis),
        Kind::Reduce { axes } if !as_root => skipping(axes, axis),
        Kind::ReduceWindow(window) => (window.sizes[axis] == 1 && window.padding[axis] == (0, 0)).then_some(axis),
        Kind::Gather(gather) if operand == 1 => batch_axis(&gather.offset_dims, gather.index_vector_dim, axis),
        Kind::Gather(gather) => {
            let indices_axis = batch_axis(&gather.offset_dims, gather.index_vector_dim, axis)?;
            gather
                .start_indices_batching_dims
                .iter()
                .position(|&at| at == indices_axis)
                .map(|at| gather.operand_batching_dims[at])
        }
        Kind::Scatter(scatter) if operand == op.result_count() => {
            batch_axis(&scatter.update_window_dims, scatter.index_vector_dim, axis)
        }
        Kind::Dot(_) | Kind::Convolution(_) => None,
        _ => Some(axis),
    };
    if *kind == Kind::Reshape {
        return squeezed(&own).into_iter().zip(squeezed(&from)).take_while(|(x, y)| x == y).count();
    }
    let long = |dims: &[i64]| (0..dims.len()).filter(|&axis| dims[axis] != 1).collect::<Vec<_>>();
    let same = |&(axis, from_axis): &(usize, usize)| source(axis) == Some(from_axis) && own[axis] == from[from_axis];
    long(&own).into_iter().zip(long(&from)).take_while(same).count()
}
