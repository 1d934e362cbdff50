//! On a GPU or TPU, a dot with no `precision_config` rounds its f32 operands to 11 or 8 bits. hloc's own code never
//! does, so its passes pay the attribute no heed. These steps keep that from costing accuracy elsewhere.

use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::ops::{enum_attr, enum_value};
use hloc_dialects::{Result, keys, op};

const CONFIG: &str = "precision_config";

fn unspecified(module: Op) -> Vec<Op> {
    let is_product = |op: &Op| matches!(op.name(), op::DOT_GENERAL | op::CONVOLUTION);
    module
        .walk()
        .into_iter()
        .filter(is_product)
        .filter(|op| op.attr(CONFIG).or(op.attr("algorithm")).is_none())
        .collect()
}

fn set(ops: Vec<Op>, precision: &str) {
    ops.into_iter().for_each(|op| op.set_attr(CONFIG, Attr::array(&[enum_attr("precision", precision); 2])));
}

/// Notes on a module, as read, the highest precision that it asks for.
pub fn remember(module: Op) {
    let configs = module.walk().into_iter().filter_map(|op| op.attr(CONFIG)?.as_array());
    let asked: Vec<&str> = configs.flatten().filter_map(enum_value).collect();
    if let Some(highest) = ["HIGHEST", "HIGH"].into_iter().find(|precision| asked.contains(precision)) {
        module.set(keys::PRECISION, highest.to_owned());
    }
}

/// Gives that precision to the products that have none: derivatives, and ops that a pass has rebuilt.
pub fn restore(module: Op) -> Result<()> {
    if let Some(precision) = module.get(keys::PRECISION) {
        set(unspecified(module), &precision);
    }
    Ok(())
}

/// Runs a pass, and gives the products that it makes the highest precision.
pub(crate) fn highest_within(module: Op, pass: fn(Op) -> Result<()>) -> Result<()> {
    let before: std::collections::HashSet<Op> = unspecified(module).into_iter().collect();
    pass(module)?;
    set(unspecified(module).into_iter().filter(|op| !before.contains(op)).collect(), "HIGHEST");
    Ok(())
}
