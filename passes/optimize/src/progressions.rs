//! `expand-progressions`: evenly spaced integers that are broadcast into a sum, as in `starts[:, None] + offsets`,
//! become arithmetic on an iota. A loop kernel can then see that the sum steps through memory, where a table hides it.
//!
//! It runs after the last `simplify`, which would move the arithmetic back under the broadcast.

use hloc_common::dead::prune;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use hloc_dialects::{Result, op};

use crate::regions::ops_outside_kernels;

pub fn expand_progressions(module: Op) -> Result<()> {
    if MachineModel::of(module).optimize {
        for op in ops_outside_kernels(module).into_iter().filter(|op| op.name() == op::BROADCAST_IN_DIM) {
            if let Some(value) = expand(op) {
                op.replace_with(&[value]);
            }
        }
        module.functions().into_iter().flat_map(Op::blocks).for_each(prune);
    }
    Ok(())
}

/// The first element and the step of a vector, which may have more axes of size 1.
fn progression(x: Value, depth: usize) -> Option<(i64, i64)> {
    let op = x.defining_op().filter(|_| depth > 0)?;
    let of_operand = |index: usize| progression(op.operand(index), depth - 1);
    match op.kind() {
        Kind::Constant(literal) => {
            let (start, step) = (literal.int(0), literal.int(1).wrapping_sub(literal.int(0)));
            let is_even = |at: usize| literal.int(at) == start.wrapping_add(step.wrapping_mul(at as i64));
            (literal.is_splat() || (2..literal.count()).all(is_even)).then_some((start, step))
        }
        Kind::Iota { axis } => Some((0, i64::from(x.dims()[axis] > 1))),
        Kind::Reshape | Kind::Broadcast { .. } if long_axis(op.operand(0)).is_some() => of_operand(0),
        Kind::Binary(binary) => match (binary, of_operand(0)?, of_operand(1)?) {
            (BinaryOp::Add, x, y) => Some((x.0.wrapping_add(y.0), x.1.wrapping_add(y.1))),
            (BinaryOp::Mul, x, (factor, 0)) | (BinaryOp::Mul, (factor, 0), x) => {
                Some((x.0.wrapping_mul(factor), x.1.wrapping_mul(factor)))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The only axis longer than 1.
fn long_axis(x: Value) -> Option<usize> {
    x.dims().iter().position(|&size| size > 1 && size == x.shape().count())
}

fn expand(op: Op) -> Option<Value> {
    let Kind::Broadcast { axes } = op.kind() else { return None };
    let (b, shape) = (Builder::before(op), &op.result(0).shape());
    let is_summed = || op.result(0).sole_user().is_some_and(|user| user.kind() == Kind::Binary(BinaryOp::Add));
    if !matches!(shape.element, Element::I32 | Element::I64) || !is_summed() {
        return None;
    }
    let axis = axes[long_axis(op.operand(0))?];
    let (start, step) = progression(op.operand(0), 8)?;
    let is_iota = op.operand(0).kind().is_some_and(|kind| matches!(kind, Kind::Iota { .. }));
    (!is_iota).then(|| b.add(b.mul(b.iota(shape, axis), b.full_int(shape, step)), b.full_int(shape, start)))
}
