//! Shorter forms for what Enzyme's general rules write in common cases. Only derivative ops are changed.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, DotDims, Kind, Slice, UnaryOp};

use crate::build::Build;

/// What stands for `op` of Enzyme's answer on these operands, if there is something better than a copy.
pub fn polished(b: &Builder, op: Op, operands: &[Value]) -> Option<Value> {
    let (x, dims) = (*operands.first()?, op.result(0).dims());
    let negated = x.made_by(op::NEGATE).map(|negation| negation.operand(0));
    match op.kind() {
        Kind::Other(op::CONJ) => Some(b.conj(x)),
        Kind::Binary(BinaryOp::Add) => (0..2).find(|&side| operands[side].is_zero()).map(|side| operands[1 - side]),
        Kind::Unary(UnaryOp::Neg) => negated,
        // Enzyme clears an updated part before it reads it, which in that order would take a copy.
        Kind::DynamicSlice { sizes } => {
            let clears = |user: &Op| user.name() == op::DYNAMIC_UPDATE_SLICE && user.operands()[2..] == operands[1..];
            let mut users = x.uses().into_iter().filter(|at| at.index == 0).map(|at| at.op);
            let update = users.find(|user| clears(user) && user.parent_block() == Some(b.block()))?;
            Some(Builder::before(update).dynamic_slice(x, &operands[1..], &sizes))
        }
        Kind::Reverse { axes } => Some(b.reverse(x, &axes)),
        Kind::Reshape => Some(reshape(b, x, &dims)),
        Kind::Transpose { permutation } => {
            let keeps_order = permutation.iter().filter(|&&axis| x.dims()[axis] != 1).is_sorted();
            if keeps_order { Some(reshape(b, x, &dims)) } else { swap_factors(b, x.defining_op()?, &permutation) }
        }
        Kind::Reduce { .. } if x.shape().count() == op.result(0).shape().count() => Some(reshape(b, x, &dims)),
        // The negated tensor is then never made, and the two sides of a difference read the same one.
        Kind::Reduce { axes } => negated.map(|x| b.neg(b.sum(x, &axes))),
        Kind::Slice(slice) if is_sole_reader(op) => slice_factors(b, x.defining_op()?, &slice),
        Kind::Convolution(mut conv) if conv.reversal.contains(&true) => {
            let reversed = conv.dims.kernel_spatial.iter().zip(&conv.reversal).filter(|(_, reversed)| **reversed);
            let axes: Vec<usize> =
                reversed.map(|(&axis, _)| axis).filter(|&axis| operands[1].dims()[axis] > 1).collect();
            conv.reversal.fill(false);
            Some(b.value(&Kind::Convolution(conv), &[x, b.reverse(operands[1], &axes)], &op.result(0).shape()))
        }
        _ => None,
    }
}

/// Whether a product in the answer, which Enzyme follows by a transpose, goes to this op alone.
fn is_sole_reader(op: Op) -> bool {
    let product = op.operand(0).made_by(op::TRANSPOSE).map(|transpose| transpose.operand(0));
    product.is_some_and(|product| product.made_by(op::DOT_GENERAL).is_some() && product.uses().len() == 1)
        && op.operand(0).uses().len() == 1
}

fn reshape(b: &Builder, x: Value, dims: &[i64]) -> Value {
    b.reshape(x.made_by(op::RESHAPE).map_or(x, |inner| inner.operand(0)), dims)
}

/// A transpose that exchanges the free axes of a dot's two sides is the dot of the exchanged sides.
fn swap_factors(b: &Builder, dot: Op, permutation: &[usize]) -> Option<Value> {
    let Kind::Dot(dims) = dot.kind() else { return None };
    let (batch, middle) = (dims.lhs_batch.len(), dot.operand(0).rank() - dims.lhs_contracting.len());
    let exchanges = (0..batch).chain(middle..permutation.len()).chain(batch..middle).eq(permutation.iter().copied());
    let swapped = DotDims {
        lhs_batch: dims.rhs_batch,
        rhs_batch: dims.lhs_batch,
        lhs_contracting: dims.rhs_contracting,
        rhs_contracting: dims.lhs_contracting,
    };
    exchanges.then(|| like_dot(b, dot, [dot.operand(1), dot.operand(0)], &swapped))
}

/// Part of a product, as for the one active half of a concatenation, is the product of parts.
fn slice_factors(b: &Builder, dot: Op, slice: &Slice) -> Option<Value> {
    let Kind::Dot(dims) = dot.kind() else { return None };
    let (lhs, rhs) = (dot.operand(0), dot.operand(1));
    let (batch, lhs_free) = (dims.lhs_batch.len(), dims.lhs_free(lhs.rank()));
    let part = |x: Value, batch_axes: &[usize], free: &[usize], first_free: usize| {
        let mut own = Slice { starts: vec![0; x.rank()], limits: x.dims(), strides: vec![1; x.rank()] };
        for (&axis, from) in batch_axes.iter().zip(0..).chain(free.iter().zip(first_free..)) {
            (own.starts[axis], own.limits[axis], own.strides[axis]) =
                (slice.starts[from], slice.limits[from], slice.strides[from]);
        }
        b.strided_slice(x, own)
    };
    let factors = [
        part(lhs, &dims.lhs_batch, &lhs_free, batch),
        part(rhs, &dims.rhs_batch, &dims.rhs_free(rhs.rank()), batch + lhs_free.len()),
    ];
    Some(like_dot(b, dot, factors, &dims))
}

fn like_dot(b: &Builder, dot: Op, factors: [Value; 2], dims: &DotDims) -> Value {
    let shape = dot.result(0).shape().with_dims(&dims.result_dims(&factors[0].dims(), &factors[1].dims()));
    let new = b.with_loc(dot.loc()).recreate(dot, &factors, &[shape.ty()]);
    new.set_attr("dot_dimension_numbers", dims.attr());
    new.result(0)
}
