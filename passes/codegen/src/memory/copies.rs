//! `insert-copies`: makes every tie safe. An operand is copied first unless its buffer is this block's to overwrite
//! and nothing else reads it from there on.
//!
//! A counted loop whose large carry cannot be computed in place, such as a stencil's, gets two trips in its body, so
//! that two buffers take turns and neither is copied.

use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Result, keys, op};

use super::branches::{hand_over_buffers, is_plain_branch};
use super::chains::strays;
use super::{is_owned, last_reads, occupants, reads, ties};

/// A smaller carry is cheaper to copy than to double the loop for.
const ALTERNATED_BYTES: i64 = 2048;
const REGISTER_BYTES: i64 = 256;

pub fn insert_copies(module: Op) -> Result<()> {
    let main = hloc_common::rewrite::entry(module)?;
    main.walk().into_iter().filter(|op| op.name() == op::WHILE).for_each(isolate_small_carries);
    separate(main.body());
    let wasteful: Vec<Op> = main.walk().into_iter().filter(|&op| copies_large_carry(op)).collect();
    wasteful.into_iter().rev().for_each(double_body);
    separate(main.body());
    Ok(())
}

/// LLVM keeps a carry in registers only if its buffer is no output, and is seen by no kernel that stays a call.
fn isolate_small_carries(op: Op) {
    let is_inlined = |op: Op| op.name() != op::LAUNCH || op.attr("inlined").is_some();
    let keeps_private = |user: Op| user.name() != op::FUNCTION_RETURN && user.name() != op::RESHAPE && is_inlined(user);
    let copy = |b: Builder, x: Value| b.op(op::COPY, &[x], &[x.ty()], &[], &[]);
    if !op.walk().into_iter().any(|inner| inner.name() == op::LAUNCH && is_inlined(inner)) {
        return;
    }
    for result in op.results().into_iter().filter(|result| result.shape().bytes() <= REGISTER_BYTES) {
        let init = op.operand(result.index());
        if !init.base().defining_op().is_none_or(is_inlined) || !init.uses().iter().all(|at| keeps_private(at.op)) {
            op.set_operand(result.index(), copy(Builder::before(op), init).result(0));
        }
        if !result.uses().iter().all(|at| keeps_private(at.op)) {
            let apart = copy(Builder::after(op), result);
            result.replace_uses_if(apart.result(0), |at| at.op != apart);
        }
    }
}

fn separate(block: Block) {
    let ops = block.ops();
    let mut last_read = last_reads(&ops);
    for (position, mut op) in ops.into_iter().enumerate() {
        if is_plain_branch(op) {
            let ends: Vec<Option<usize>> = op.results().iter().map(|result| last_read.get(result).copied()).collect();
            op = hand_over_buffers(op, |buffer| is_owned(block, buffer) && last_read.get(&buffer) == Some(&position));
            last_read.extend(op.results().into_iter().zip(ends).filter_map(|(result, end)| Some((result, end?))));
        }
        let tied = ties(op);
        let mut read = if tied.is_empty() { Vec::new() } else { reads(op) };
        for (_, operand) in tied {
            let buffer = op.operand(operand).base();
            let is_sole_read = read.iter().filter(|&&other| other == buffer).count() == 1;
            if !(is_owned(block, buffer) && last_read[&buffer] == position && is_sole_read) {
                tracing::trace!(at = %op.loc(), operand, is_sole_read, "copied: updated in place, but not ours or read later");
                read[operand] = copy_before(op, op.operand(operand));
                op.set_operand(operand, read[operand]);
            }
        }
        op.blocks().into_iter().for_each(separate);
    }
}

pub(super) fn copy_before(op: Op, value: Value) -> Value {
    Builder::before(op)
        .op(op::COPY, &[value], &[value.ty()], &[(keys::REUSABLE.name, Attr::ints(&[0, 0]))], &[])
        .result(0)
}

fn copies_large_carry(op: Op) -> bool {
    if op.name() != op::WHILE || op.get(keys::TRIPS).is_none_or(|trips| trips < 4) || op.walk().len() > 200 {
        return false;
    }
    let body = op.loop_body();
    strays(body, &occupants(body)).iter().any(|&(carry, _)| op.result(carry).shape().bytes() >= ALTERNATED_BYTES)
}

fn double_body(op: Op) {
    let body = op.loop_body();
    if op.get(keys::TRIPS).is_some_and(|trips| trips % 2 == 1) {
        op.set_operands(&Builder::before(op).inline(body, &op.operands()));
    }
    body.terminator().set_operands(&Builder::before(body.terminator()).inline(body, &body.returned()));
    op.remove_attr(keys::TRIPS.name);
}
