//! `split-long-sums`: threads cannot share the few results of a long dot or scatter, so its sum is cut into parts.
//!
//! ```text
//! dot(a[m, k], b[k, n])   ->  sum over p of dot(a[m, p, k / p], b[p, k / p, n]), batched over p
//! ```
//!
//! The shapes alone fix the parts, so the result does not depend on the number of threads.

use hloc_common::batch::stacked;
use hloc_common::rewrite::replace_ops;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, DotDims, Kind, Scatter};
use hloc_dialects::{Result, keys, op};

use super::form::has_dense_types;
use crate::fuse::is_fusable;

const PARTS: i64 = 16;
const MOST_RESULTS: i64 = 4096;
/// The sum must be this long, and this many times as long as there are results.
const LEAST_LENGTH: i64 = 16_384;
const LEAST_RATIO: i64 = 16;
const LEAST_UPDATES: i64 = 1 << 17;

pub fn run(module: Op) -> Result<()> {
    // A sum whose length is known only at run time would cost as much as its bound.
    if MachineModel::of(module).optimize && !module.walk().into_iter().any(|op| op.has(keys::MASK)) {
        replace_ops(module, |b, op| Ok(split_dot(b, op).or_else(|| split_scatter(b, op)).map(|sum| vec![sum])))
    } else {
        Ok(())
    }
}

fn split_dot(b: &Builder, op: Op) -> Option<Value> {
    let Kind::Dot(dims) = op.kind() else { return None };
    let (factors, shape) = ([op.operand(0), op.operand(1)], op.result(0).shape());
    let pairs = dims.lhs_contracting.iter().zip(&dims.rhs_contracting);
    let axes = pairs.map(|(&lhs, &rhs)| [lhs, rhs]).find(|axes| factors[0].dims()[axes[0]] >= PARTS)?;
    let length = factors[0].dims()[axes[0]];
    let depth: i64 = dims.lhs_contracting.iter().map(|&axis| factors[0].dims()[axis]).product();
    let batch: i64 = shape.dims[..dims.lhs_batch.len()].iter().product();
    // A dot with no free axis becomes a loop kernel, which has parts of its own.
    let is_long = batch < PARTS
        && (batch + 1..=MOST_RESULTS).contains(&shape.count())
        && depth >= LEAST_LENGTH.max(LEAST_RATIO * shape.count());
    let is_masked = op.operand(0).made_by(op::SELECT).is_some() && op.root().has(keys::COUNTS_POSITIONS);
    if !is_long || is_masked || !has_dense_types(op) || factors.iter().any(|factor| factor.literal().is_some()) {
        return None;
    }
    let whole = length / PARTS * PARTS;
    let [lhs, rhs] = [0, 1].map(|side| {
        let mut cut = factors[side].dims();
        cut.splice(axes[side]..=axes[side], [PARTS, length / PARTS]);
        b.reshape(b.slice_axis(factors[side], axes[side], 0, whole), &cut)
    });
    let moved =
        |list: &[usize], side: usize| list.iter().map(|&at| at + usize::from(at >= axes[side])).collect::<Vec<_>>();
    let batched = DotDims {
        lhs_batch: [vec![axes[0]], moved(&dims.lhs_batch, 0)].concat(),
        rhs_batch: [vec![axes[1]], moved(&dims.rhs_batch, 1)].concat(),
        lhs_contracting: moved(&dims.lhs_contracting, 0),
        rhs_contracting: moved(&dims.rhs_contracting, 1),
    };
    let rest = |side: usize| b.slice_axis(factors[side], axes[side], whole, length);
    b.total([Some(b.sum(b.dot(lhs, rhs, batched), &[0])), (whole < length).then(|| b.dot(rest(0), rest(1), dims))])
}

/// Whether few ops lie between `x` and memory. Costly updates are better computed in one kernel with their neighbours.
fn is_light(x: Value, steps: usize) -> bool {
    let Some(op) = x.defining_op().filter(|op| is_fusable(&op.kind())) else { return true };
    steps > 0 && op.operands().into_iter().take(4).all(|operand| is_light(operand, steps - 1))
}

/// A scatter of many updates into a small array becomes a batch of scatters into arrays of their own.
fn split_scatter(b: &Builder, op: Op) -> Option<Value> {
    let (Kind::Scatter(scatter), Some(combiner)) = (op.kind(), op.blocks().first()?.as_combiner()) else { return None };
    let [target, indices, updates] = op.operands()[..] else { return None };
    let identity = match (combiner, target.element().is_float()) {
        (BinaryOp::Add, _) => -0.0,
        (BinaryOp::Max, true) => f64::NEG_INFINITY,
        (BinaryOp::Min, true) => f64::INFINITY,
        _ => return None,
    };
    let is_list = scatter.input_batching_dims.is_empty()
        && scatter.index_vector_dim > 0
        && !scatter.update_window_dims.contains(&0)
        && updates.element() == target.element();
    let (count, room) = (updates.shape().count(), target.shape().count());
    if !is_list || count < LEAST_UPDATES || room == 0 || !is_light(updates, 4) {
        return None;
    }
    let length = updates.dims()[0];
    let parts = 1i64 << (count / room / LEAST_RATIO).min(length).min(PARTS).checked_ilog2().filter(|&bits| bits > 0)?;
    let whole = length / parts * parts;
    let cut = |x: Value| b.reshape(b.slice_axis(x, 0, 0, whole), &[&[parts, length / parts], &x.dims()[1..]].concat());
    let moved = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect();
    let batched = Scatter {
        update_window_dims: moved(&scatter.update_window_dims),
        inserted_window_dims: moved(&scatter.inserted_window_dims),
        input_batching_dims: vec![0],
        scatter_indices_batching_dims: vec![0],
        scatter_dims_to_operand_dims: moved(&scatter.scatter_dims_to_operand_dims),
        index_vector_dim: scatter.index_vector_dim + 1,
        unique_indices: false,
    };
    let starts = b.full(&stacked(target, parts), identity);
    let each = b.scatter(&[starts], cut(indices), &[cut(updates)], batched, b.combiner(combiner, target.element()))[0];
    let total = b.binary(combiner, target, b.reduce_with(combiner, each, b.scalar(target.element(), identity), &[0]));
    let rest = |x: Value| b.slice_axis(x, 0, whole, length);
    Some(if whole == length {
        total
    } else {
        b.recreate(op, &[total, rest(indices), rest(updates)], &[total.ty()]).result(0)
    })
}
