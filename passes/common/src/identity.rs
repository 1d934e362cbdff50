//! A key that is equal for ops that compute the same. MLIR interns names, types and attributes, so addresses will do.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::BinaryOp;
use rustc_hash::FxHashMap;

pub type Identity = Vec<usize>;

/// Of the values that an op gives.
pub fn identity(op: Op) -> Identity {
    let mut key: Identity = op.operands().into_iter().map(|operand| operand.raw().ptr as usize).collect();
    if BinaryOp::from_name(op.name()).is_some_and(BinaryOp::is_commutative) {
        key.sort_unstable();
    }
    key.extend(identity_as_function(op));
    key
}

/// Of what an op does, whatever its operands are.
pub fn identity_as_function(op: Op) -> Identity {
    let (mut local, mut key) = (FxHashMap::default(), Vec::new());
    for inner in op.walk() {
        let (attrs, defined) = (inner.attrs(), inner.defined_values());
        key.extend([inner.name().as_ptr() as usize, inner.operand_count(), attrs.len(), defined.len()]);
        key.extend(attrs.into_iter().flat_map(|(name, value)| [name.as_ptr() as usize, value.raw().ptr as usize]));
        let number = |operand: Value| local.get(&operand).copied().unwrap_or(operand.raw().ptr as usize);
        key.extend(inner.operands().into_iter().filter(|_| inner != op).map(number));
        for value in defined {
            key.push(value.ty().raw().ptr as usize);
            local.insert(value, local.len());
        }
    }
    key
}
