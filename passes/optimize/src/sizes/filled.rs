//! Masks, and the values that they have filled with one number beyond a size.

use hloc_common::ranges::through_kernels;
use hloc_common::sizes::exactly;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Direction, Extent, Fate, Kind, UnaryOp};

const DEPTH: usize = 12;

/// Follows one axis of a value back through an op that only moves or repeats elements.
fn source(op: Op, kind: &Kind, axis: usize) -> Option<usize> {
    let is_view = matches!(
        kind,
        Kind::Broadcast { .. } | Kind::Reshape | Kind::Transpose { .. } | Kind::Slice(_) | Kind::DynamicSlice { .. }
    );
    is_view.then(|| op.source_axis(kind, 0, axis))?
}

/// The axis along which `value` is an iota.
fn counted_axis(value: Value) -> Option<usize> {
    let op = through_kernels(value).defining_op()?;
    match op.kind() {
        Kind::Iota { axis } => Some(axis),
        kind @ (Kind::Broadcast { .. } | Kind::Reshape) => match op.fate(&kind, 0, counted_axis(op.operand(0))?) {
            Fate::Same(axis) => Some(axis),
            _ => None,
        },
        _ => None,
    }
}

/// For a truth that holds exactly at the first positions of one axis, that axis and how many they are.
pub fn live_part(truth: Value) -> Option<(usize, Extent)> {
    let op = through_kernels(truth).defining_op()?;
    match op.kind() {
        Kind::Compare { direction: Direction::Lt, .. }
            if op.operand(0).element().is_signed() && op.operand(0).element().bits() >= 32 =>
        {
            Some((counted_axis(op.operand(0))?, exactly(op.operand(1)).filter(|term| term.scale > 0)?.into()))
        }
        kind @ (Kind::Broadcast { .. }
        | Kind::Reshape
        | Kind::Transpose { .. }
        | Kind::Slice(_)
        | Kind::DynamicSlice { .. }) => {
            let (axis, live) = live_part(op.operand(0))?;
            if let Fate::Same(axis) = op.fate(&kind, 0, axis) { Some((axis, live)) } else { None }
        }
        _ => None,
    }
}

pub fn is_mask(op: Op) -> bool {
    op.name() == op::SELECT && super::has_size_ops(op.root()) && live_part(op.operand(0)).is_some()
}

pub fn is_truth_of_mask(op: Op) -> bool {
    op.result_count() == 1 && live_part(op.result(0)).is_some()
}

/// How far along `axis` the value can be other than `fill`.
pub fn beyond(value: Value, axis: usize, fill: f64) -> Option<Extent> {
    search(value, axis, fill, DEPTH)
}

fn search(value: Value, axis: usize, fill: f64, depth: usize) -> Option<Extent> {
    let (op, depth) = (through_kernels(value).defining_op()?, depth.checked_sub(1)?);
    let of = |operand: usize| search(op.operand(operand), axis, fill, depth);
    match op.kind() {
        Kind::Select if through_kernels(op.operand(2)).splat_float() == Some(fill) => {
            live_part(op.operand(0)).filter(|part| part.0 == axis).map(|part| part.1).or_else(|| of(1))
        }
        // Zero times what is dead could be anything, so both sides must be filled.
        Kind::Binary(BinaryOp::Mul | BinaryOp::Add | BinaryOp::Sub) if fill == 0.0 => Some(of(0)?.union(&of(1)?)),
        Kind::Convert | Kind::Unary(UnaryOp::Neg) if fill == 0.0 => of(0),
        Kind::Convert if fill == -1.0 && [op.operand(0), op.result(0)].iter().all(|x| x.element().is_signed()) => of(0),
        kind => source(op, &kind, axis).and_then(|axis| search(op.operand(0), axis, fill, depth)),
    }
}

/// How far along one of its reduced axes a reduction has more to take in than what changes nothing.
pub fn reduced(op: Op, axis: usize) -> Option<Extent> {
    let inputs = op.result_count();
    let own = |input: usize| match op.body().as_combiner() {
        Some(BinaryOp::Add | BinaryOp::Xor) if !op.operand(0).element().is_bool() => beyond(op.operand(0), axis, 0.0),
        Some(BinaryOp::Mul) => beyond(op.operand(0), axis, 1.0),
        _ => {
            let init = through_kernels(op.operand(inputs + input)).splat_float();
            // Large integers that differ can be one float.
            let is_exact = |init: &f64| {
                op.operand(input).element().is_float() || init.abs() < 1e15 || op.operand(input).element().bits() < 64
            };
            beyond(op.operand(input), axis, init.filter(is_exact)?)
        }
    };
    (1..inputs).try_fold(own(0)?, |all, input| Some(all.union(&own(input)?)))
}

/// How far along one axis of its updates a scatter can change anything, and whether its indices are what say so.
pub fn scattered(op: Op, axis: usize) -> Option<(Extent, bool)> {
    let Kind::Scatter(scatter) = op.kind() else { return None };
    let (indices, updates) = (op.operand(op.result_count()), op.operand(op.result_count() + 1));
    let batch = hloc_dialects::ops::other_axes(updates.rank(), &scatter.update_window_dims)
        .into_iter()
        .position(|at| at == axis);
    let own = batch
        .map(|at| at + usize::from(at >= scatter.index_vector_dim))
        .filter(|_| !scatter.scatter_dims_to_operand_dims.is_empty());
    let adds_zeros = || (op.body().as_combiner() == Some(BinaryOp::Add)).then(|| beyond(updates, axis, 0.0))?;
    own.and_then(|own| Some((beyond(indices, own, -1.0)?, true))).or_else(|| Some((adds_zeros()?, false)))
}
