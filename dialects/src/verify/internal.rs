//! hloc's own ops and attributes.

use super::{Verdict, require};
use crate::ir::Op;
use crate::op::Internal;
use crate::ops::contraction::{Contraction, Schedule};
use crate::ops::narrow::Plan;
use crate::ops::types_of;
use crate::{keys, op};

pub fn attributes(op: Op) -> Verdict {
    for (name, value) in
        op.attrs().into_iter().filter(|(name, _)| name.starts_with("hloc.") || name.starts_with("gradient."))
    {
        let Some(key) = keys::ALL.iter().find(|key| key.name == name) else { continue };
        require!(key.on.contains(&op.name()), "cannot have '{name}', which belongs on {}", key.on.join(" or "));
        require!((key.accepts)(value), "needs '{name}' to be {}", key.form);
    }
    Ok(())
}

pub fn verify(op: Op, definition: &Internal) -> Verdict {
    let parts = 1 + usize::from(op.attr("split").is_some());
    let counts =
        [("operands", op.operand_count(), &definition.operands), ("results", op.result_count(), &definition.results)];
    for (what, count, allowed) in counts {
        require!(
            count >= *allowed.start() && count <= allowed.end().saturating_mul(parts),
            "cannot have {count} {what}"
        );
    }
    let is_static = |ty: crate::ir::Type| ty.shape().is_some_and(|shape| shape.is_static());
    require!(
        types_of(&op.operands()).into_iter().chain(op.result_types()).all(is_static),
        "needs tensors of static shapes"
    );
    match op.name() {
        op::KERNEL => {
            require!(op.str_attr("family").is_some() && op.blocks().len() == 1, "needs a 'family' and one region");
            require!(
                types_of(&op.body().arguments()) == types_of(&op.operands()),
                "needs a body that takes its operands"
            );
            require!(types_of(&op.body().returned()) == op.result_types(), "needs a body that returns its results");
        }
        op::CONTRACT | op::PACK | op::TRANSFORM => {
            require!(Contraction::of(op).is_some(), "needs 'sizes', 'depth', 'strides' and 'offsets' that agree");
            require!(op.attr("schedule").is_some() == Schedule::of(op).is_some(), "has a malformed 'schedule'");
        }
        op::NARROW_CONTRACT => {
            let fits = |(nest, plan): (Contraction, Plan)| {
                plan.row_axes + plan.column_axes <= nest.axes.len() && plan.group_axes <= nest.depth.len()
            };
            require!(Contraction::of(op).zip(Plan::of(op)).is_some_and(fits), "needs strides and a 'plan' that agree");
            require!(op.blocks().len() == 2, "needs an epilogue and a region that decodes");
        }
        op::LAUNCH => {
            require!(op.attr("callee").and_then(|callee| callee.as_symbol()).is_some(), "needs a 'callee'");
        }
        op::COPY => {
            require!(op.operand(0).ty() == op.result(0).ty(), "returns the type of its operand");
        }
        _ => {}
    }
    Ok(())
}
