//! `expand-small-dots`: writes each dot that got no kernel of its own as a product and a sum, so that it fuses.

use hloc_dialects::Result;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, DotDims, Kind};

pub fn expand_small_dots(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    for op in crate::regions::ops_outside_kernels(module) {
        if let Kind::Dot(dims) = op.kind() {
            op.replace_with(&[expand(&Builder::before(op), op, &dims)]);
        }
    }
    Ok(())
}

fn expand(b: &Builder, op: Op, dims: &DotDims) -> Value {
    let result = op.result(0).shape();
    let [lhs, rhs] = [0, 1].map(|side| b.convert(op.operand(side), result.element));
    let (lhs_free, rhs_free) = (dims.lhs_free(lhs.rank()), dims.rhs_free(rhs.rank()));
    let (batches, depth) = (dims.lhs_batch.len(), dims.lhs_contracting.len());
    // The summed axes go last only if both operands hold them last, so that the innermost loop reads along rows.
    let sums_rows = dims.rhs_contracting.contains(&rhs.rank().wrapping_sub(1))
        && dims.lhs_contracting.contains(&lhs.rank().wrapping_sub(1));
    let first_summed = match () {
        () if sums_rows => result.rank(),
        () if rhs_free.is_empty() => batches,
        () => batches + lhs_free.len(),
    };
    let summed: Vec<usize> = (first_summed..first_summed + depth).collect();
    let mut space = result.dims.clone();
    space.splice(first_summed..first_summed, dims.lhs_contracting.iter().map(|&axis| lhs.dims()[axis]));
    let place = |axis: usize| if axis < first_summed { axis } else { axis + depth };
    let spread = |x: Value, batch: &[usize], free: &[usize], first_free: usize, contracting: &[usize]| {
        let mut axes = vec![0; x.rank()];
        batch.iter().zip(0..).chain(free.iter().zip(first_free..)).for_each(|(&axis, to)| axes[axis] = place(to));
        contracting.iter().zip(&summed).for_each(|(&axis, &to)| axes[axis] = to);
        b.broadcast(x, &space, &axes)
    };
    let lhs = spread(lhs, &dims.lhs_batch, &lhs_free, batches, &dims.lhs_contracting);
    let rhs = spread(rhs, &dims.rhs_batch, &rhs_free, batches + lhs_free.len(), &dims.rhs_contracting);
    b.sum(b.mul(lhs, rhs), &summed)
}
