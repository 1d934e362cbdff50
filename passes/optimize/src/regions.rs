//! Helpers for the regions of ops.

use hloc_dialects::ir::{Block, Op};

/// The ops on whole tensors that no kernel holds yet, in order.
pub fn ops_outside_kernels(module: Op) -> Vec<Op> {
    fn collect(op: Op, ops: &mut Vec<Op>) {
        for inner in op.blocks().into_iter().flat_map(Block::ops) {
            ops.push(inner);
            if inner.is_control() {
                collect(inner, ops);
            }
        }
    }
    let mut ops = Vec::new();
    module.functions().into_iter().for_each(|function| collect(function, &mut ops));
    ops
}
