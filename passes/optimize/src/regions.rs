//! Applies a region of scalar ops to whole tensors.

use hloc_dialects::ir::{Block, Mapping, Value};
use hloc_dialects::ops::{Builder, Kind};

/// The arguments all have the same dimensions, and so do the results.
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
