//! Removes Shardy's ops and attributes, which mean nothing on one device. JAX writes them even there.
//!
//! A `manual_computation` that really splits its operands is refused. For a vendor's plugin, everything stays.

use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::ops::types_of;
use hloc_dialects::{Result, keys, refuse};

pub fn remove_shardings(module: Op) -> Result<()> {
    if module.has(keys::KEEP_SHARDING) {
        return Ok(());
    }
    for op in module.walk() {
        match op.name() {
            "sdy.mesh" | "sdy.sharding_group" if op.result_count() == 0 => op.erase(),
            "sdy.manual_computation" | "sdy.named_computation" => inline(op),
            "sdy.sharding_constraint" | "sdy.reshard" | "sdy.propagation_barrier"
                if types_of(&op.operands()) == op.result_types() =>
            {
                op.replace_with(&op.operands());
            }
            _ => remove_attributes(op),
        }
    }
    match module.walk().into_iter().find(|op| op.dialect() == "sdy") {
        Some(op) => refuse!(op, "{} splits its work over several devices, and a CPU object runs on one", op.name()),
        None => Ok(()),
    }
}

fn inline(op: Op) {
    let [body] = op.blocks()[..] else { return };
    let mut ops = body.ops();
    let Some(last) = ops.pop().filter(|last| last.name() == "sdy.return") else { return };
    if types_of(&body.arguments()) != types_of(&op.operands()) || types_of(&last.operands()) != op.result_types() {
        return;
    }
    body.arguments().into_iter().zip(op.operands()).for_each(|(inner, outer)| inner.replace_uses_with(outer));
    ops.into_iter().for_each(|inner| inner.move_before(op));
    op.replace_with(&last.operands());
}

fn remove_attributes(op: Op) {
    let without = |attributes: Attr| match attributes.as_dictionary() {
        Some(mut fields) => {
            fields.retain(|(name, _)| !name.starts_with("sdy."));
            Attr::dictionary(&fields)
        }
        None => attributes,
    };
    for (name, value) in op.attrs() {
        if name.starts_with("sdy.") {
            op.remove_attr(name);
        } else if let ("arg_attrs" | "res_attrs", Some(list)) = (name, value.as_array()) {
            op.set_attr(name, Attr::array(&list.into_iter().map(without).collect::<Vec<_>>()));
        }
    }
}
