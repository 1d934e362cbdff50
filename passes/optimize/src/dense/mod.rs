//! Dots and convolutions. They become `hloc.contract` ops, take in their neighbours, and get a schedule.

mod chains;
mod convolution;
mod cost;
mod epilogue;
mod form;
mod long_sums;
mod plan;
mod schedule;
pub(crate) mod view;
mod winograd;

use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::contraction::CONTRACT;
use hloc_dialects::ops::{Builder, Kind, types_of};
use hloc_dialects::pass::{Pass, pass};

pub const BLOCK_CHAINS: Pass =
    pass("block-chains", "Run chains of dots in blocks of rows, where a huge tensor lies between them", chains::run);

pub const APPLY_WINOGRAD: Pass =
    pass("apply-winograd", "Compute convolutions with small kernels as transforms around a batched dot", winograd::run);

pub const SPLIT_LONG_SUMS: Pass = pass(
    "split-long-sums",
    "Cut the long sum of a dot or scatter with few results into parts for threads",
    long_sums::run,
);

pub const FORM_CONTRACTIONS: Pass =
    pass("form-contractions", "Turn dots and convolutions into strided contractions", form::run);

pub const FUSE_EPILOGUES: Pass =
    pass("fuse-epilogues", "Move elementwise ops and transposes into the contraction that they follow", epilogue::run);

pub const SCHEDULE_CONTRACTIONS: Pass = pass(
    "schedule-contractions",
    "Choose tiles, cache blocks and packing, and make each contraction a kernel",
    schedule::run,
);

/// A constant with other uses is copied by packing, which is only worth it while it is small.
const MOST_COPIED_CONSTANT_BYTES: i64 = 1 << 20;

/// Wraps a new op in a kernel, together with the dynamic slices that it can read where they lie.
pub(crate) fn into_kernel(op: Op) -> Op {
    let (b, given) = (Builder::after(op), op.operands());
    let contracts = [CONTRACT, op::NARROW_CONTRACT].contains(&op.name());
    let window = |value: Value| value.defining_op().filter(|&slice| contracts && is_window(slice));
    let operands: Vec<Value> =
        given.iter().flat_map(|&value| window(value).map_or(vec![value], Op::operands)).collect();
    let body = b.region(&types_of(&operands), |inner, arguments| {
        let mut arguments = arguments.iter().copied();
        let mut inside = |&value: &Value| match window(value) {
            Some(slice) => {
                let operands: Vec<Value> = arguments.by_ref().take(slice.operand_count()).collect();
                inner.recreate(slice, &operands, &slice.result_types()).result(0)
            }
            None => arguments.next().expect("an argument for each operand"),
        };
        let operands: Vec<Value> = given.iter().map(&mut inside).collect();
        inner.insert(op).set_operands(&operands);
        op.results()
    });
    let family = if op.name() == op::NARROW_CONTRACT { "narrow" } else { "dense" };
    b.op(op::KERNEL, &operands, &op.result_types(), &[("family", Attr::string(family))], &[body])
}

/// Whether `op` takes a contiguous part of a tensor that nothing updates in place, like one layer of stacked weights.
fn is_window(op: Op) -> bool {
    let Kind::DynamicSlice { sizes } = op.kind() else { return false };
    let source = op.operand(0);
    let is_contiguous =
        sizes.iter().zip(source.dims()).skip_while(|(size, _)| **size == 1).skip(1).all(|(&a, b)| a == b);
    let only_reads = |user: Op| matches!(user.kind(), Kind::DynamicSlice { .. } | Kind::Return);
    let stays = outermost_loop_within(source, op).is_some() || source.uses().iter().all(|at| only_reads(at.op));
    is_contiguous && stays && source.literal().is_none_or(|literal| !literal.is_splat())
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
