//! Dots and convolutions. They become `hloc.contract` ops, take in their neighbours, and get a schedule.

mod convolution;
mod cost;
mod epilogue;
mod form;
mod plan;
mod schedule;
mod view;
mod winograd;

use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::ops::{Builder, Kind, types_of};
use hloc_dialects::pass::Pass;

pub const APPLY_WINOGRAD: Pass = Pass {
    name: "apply-winograd",
    summary: "Compute convolutions with small kernels as transforms around a batched dot",
    run: winograd::run,
};

pub const FORM_CONTRACTIONS: Pass = Pass {
    name: "form-contractions",
    summary: "Turn float dots and convolutions into strided contractions",
    run: form::run,
};

pub const FUSE_EPILOGUES: Pass = Pass {
    name: "fuse-epilogues",
    summary: "Move elementwise ops and transposes into the contraction that they follow",
    run: epilogue::run,
};

pub const SCHEDULE_CONTRACTIONS: Pass = Pass {
    name: "schedule-contractions",
    summary: "Choose tiles, cache blocks and packing, and make each contraction a kernel",
    run: schedule::run,
};

/// A constant with other uses is copied by packing, which is only worth it while it is small.
const MOST_COPIED_CONSTANT_BYTES: i64 = 1 << 20;

/// The kernel's operands are the op's, one for one, even where they repeat or are constants.
fn into_kernel(op: Op) -> Op {
    let b = Builder::after(op);
    let operands = op.operands();
    let body = b.region(&types_of(&operands), |inner, arguments| {
        inner.insert(op).set_operands(arguments);
        op.results()
    });
    b.op("hloc.kernel", &operands, &op.result_types(), &[("family", Attr::string("dense"))], &[body])
}

/// The outermost loop around `user` that `value` comes from outside of.
fn outermost_loop_within(value: Value, user: Op) -> Option<Op> {
    let around = std::iter::successors(user.parent(), |op| op.parent()).take_while(|&op| !value.is_inside(op));
    around.filter(|op| op.kind() == Kind::While).last()
}

/// Whether one packed copy of `factor` can serve many runs of `user`.
fn is_reused(factor: Value, user: Op) -> bool {
    match factor.literal() {
        Some(literal) if literal.is_splat() => false,
        Some(_) => factor.sole_user().is_some() || factor.shape().bytes() <= MOST_COPIED_CONSTANT_BYTES,
        None => outermost_loop_within(factor, user).is_some(),
    }
}

/// Erases the op that defines `value` if nothing needs it, and likewise the ops that fed it.
fn erase_if_dead(value: Value) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if let Some(op) = value.defining_op().filter(|op| !op.is_erased() && op.is_unused() && op.is_pure()) {
            pending.extend(op.operands());
            op.erase();
        }
    }
}
