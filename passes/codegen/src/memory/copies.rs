//! `insert-copies`: makes every tie safe. An operand is copied first unless its buffer is this block's to overwrite
//! and nothing else reads it from there on.

use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::ops::Builder;

use super::{base, is_owned, last_reads, main_function, reads, ties};

pub fn insert_copies(module: Op) -> Result<()> {
    for block in main_function(module)?.walk().into_iter().flat_map(Op::blocks) {
        let ops = block.ops();
        let last_read = last_reads(&ops);
        for (position, &op) in ops.iter().enumerate() {
            let tied = ties(op);
            let mut read = if tied.is_empty() { Vec::new() } else { reads(op) };
            for (_, operand) in tied {
                let buffer = base(op.operand(operand));
                let is_sole_read = read.iter().filter(|&&other| other == buffer).count() == 1;
                if !(is_owned(block, buffer) && last_read[&buffer] == position && is_sole_read) {
                    tracing::trace!(at = %op.loc(), operand, is_sole_read, "copying a tied operand");
                    read[operand] = copy_before(op, op.operand(operand));
                    op.set_operand(operand, read[operand]);
                }
            }
        }
    }
    Ok(())
}

pub(super) fn copy_before(op: Op, value: Value) -> Value {
    Builder::before(op).op("hloc.copy", &[value], &[value.ty()], &[("reusable", Attr::ints(&[0, 0]))], &[]).result(0)
}
