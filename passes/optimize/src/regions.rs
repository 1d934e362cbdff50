//! Helpers for the regions of ops.

use hloc_dialects::ir::{Block, Mapping, Op, Value};
use hloc_dialects::ops::{Builder, Kind};

/// The ops on whole tensors that no kernel holds yet, in order.
pub fn ops_outside_kernels(module: Op) -> Vec<Op> {
    fn collect(op: Op, ops: &mut Vec<Op>) {
        for inner in op.blocks().into_iter().flat_map(Block::ops) {
            ops.push(inner);
            if is_control_flow(inner) {
                collect(inner, ops);
            }
        }
    }
    let mut ops = Vec::new();
    module.functions().into_iter().for_each(|function| collect(function, &mut ops));
    ops
}

pub fn is_control_flow(op: Op) -> bool {
    matches!(op.name(), "stablehlo.while" | "stablehlo.if" | "stablehlo.case")
}

/// Applies a region of scalar ops to whole tensors. The arguments all have the same dimensions, and so do the results.
pub fn apply_elementwise(b: &Builder, region: Block, arguments: &[Value]) -> Vec<Value> {
    let dims = arguments[0].dims();
    let mut tensors: Mapping = region.arguments().into_iter().zip(arguments.iter().copied()).collect();
    for op in region.ops() {
        let tensor_of = |x: Value| tensors.get(&x).copied().unwrap_or_else(|| b.broadcast_to(x, &dims));
        let operands: Vec<Value> = op.operands().into_iter().map(tensor_of).collect();
        let tensor = match op.kind() {
            Kind::Return => return operands,
            Kind::Constant(literal) => b.constant(literal.reshaped(&dims)),
            Kind::Broadcast { .. } | Kind::Reshape => operands[0],
            kind => b.value(&kind, &operands, &op.result(0).shape().with_dims(&dims)),
        };
        tensors.insert(op.result(0), tensor);
    }
    unreachable!("a region ends with a return")
}
