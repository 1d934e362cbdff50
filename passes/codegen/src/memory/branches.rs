//! Turns `if` and `case` into `hloc.branch`, which hands a dying buffer to its branches as an argument. They can then
//! update it in place, or return it with no copy.
//!
//! ```mlir
//! %y = "hloc.branch"(%which, %x) ({ ^bb0(%x0: !T): ... }, { ^bb0(%x1: !T): ... }) {tied = array<i64: 0, 1>}
//! ```

use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{keys, op};

use super::ties;

pub(super) fn is_plain_branch(op: Op) -> bool {
    matches!(op.name(), op::IF | op::CASE)
}

/// The buffer from outside `branch` that `value` continues.
fn origin(value: Value, branch: Op) -> Option<Value> {
    let value = value.base();
    if !value.is_inside(branch) {
        return Some(value);
    }
    let op = value.defining_op()?;
    if is_plain_branch(op) {
        return op.blocks().into_iter().find_map(|block| origin(origin(block.returned()[value.index()], op)?, branch));
    }
    origin(op.operand(ties(op).into_iter().find(|tie| tie.0 == value.index())?.1), branch)
}

/// `is_spent` says whether a buffer may be overwritten from this op on.
pub(super) fn hand_over_buffers(op: Op, is_spent: impl Fn(Value) -> bool) -> Op {
    let (mut operands, mut tied) = (vec![op.operand(0)], Vec::new());
    for result in 0..op.result_count() {
        let mut origins = op.blocks().into_iter().filter_map(|block| origin(block.returned()[result], op));
        let Some(buffer) = origins.find(|&buffer| is_spent(buffer) && !operands.iter().any(|&x| x.base() == buffer))
        else {
            continue;
        };
        // A reshape outside would be another way to the same buffer.
        if op.captures().into_iter().any(|captured| captured != buffer && captured.base() == buffer) {
            continue;
        }
        for block in op.blocks() {
            buffer.replace_uses_if(block.add_argument(buffer.ty(), buffer.loc()), |at| {
                at.op.ancestor_in(block).is_some()
            });
        }
        tied.extend([result as i64, operands.len() as i64]);
        operands.push(buffer);
    }
    let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
    let branch = Builder::before(op).op(
        op::BRANCH,
        &operands,
        &op.result_types(),
        &[(keys::TIED.name, Attr::ints(&tied))],
        &regions,
    );
    op.replace_with(&branch.results());
    branch
}
