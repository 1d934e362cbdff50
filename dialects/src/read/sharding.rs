//! Removes Shardy's ops and attributes, which mean nothing on one device. JAX writes them even there.
//!
//! A `manual_computation` that really splits its operands stays, and is refused as any unknown op is.

use crate::ir::{Attr, Op};
use crate::ops::types_of;

pub fn remove(module: Op) {
    for op in module.walk() {
        match op.name() {
            "sdy.mesh" | "sdy.sharding_group" if op.result_count() == 0 => op.erase(),
            "sdy.manual_computation" | "sdy.named_computation" => inline(op),
            "sdy.sharding_constraint" | "sdy.reshard" | "sdy.propagation_barrier" | "sdy.data_flow_edge"
                if types_of(&op.operands()) == op.result_types() =>
            {
                op.replace_with(&op.operands());
            }
            _ => remove_attributes(op),
        }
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
