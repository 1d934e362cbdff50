//! Turns a composite into the op it names, if hloc has that op, and otherwise into a call of its decomposition.
//! Those named `hloc.*` are markers for differentiation, and stay.

use hloc_common::rewrite::{Replacement, replace_ops};
use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Result, op};

use super::custom_calls::as_chlo;

pub fn expand_composites(module: Op) -> Result<()> {
    replace_ops(module, expand)
}

fn expand(b: &Builder, op: Op) -> Replacement {
    let Kind::Composite { name, decomposition } = op.kind() else { return Ok(None) };
    if name.starts_with("hloc.") {
        return Ok(None);
    }
    let known = name.strip_prefix("chlo.").and_then(|name| as_chlo(b, op, name, op.attr("composite_attributes")));
    let call = || b.op(op::CALL, &op.operands(), &op.result_types(), &[("callee", Attr::symbol(decomposition))], &[]);
    Ok(Some(known.unwrap_or_else(|| call().results())))
}
