//! The `export` stage, which takes the place of code generation when another compiler does that.
//!
//! It takes what `normalize` and `differentiate` leave, and leaves StableHLO 1.13 with static shapes: no CHLO and
//! nothing of hloc's. A module for several devices keeps its shardings and collectives.

mod basic;
pub mod devices;
mod newer_ops;
pub mod precision;
mod replica_groups;

use hloc_common::{dead, inline};
use hloc_dialects::ir::Op;
use hloc_dialects::pass::{Pass, pass};
use hloc_dialects::{Result, keys, refuse};
use hloc_expand::{chlo, linalg};
use hloc_normalize::support::custom_call_refusal;

/// The StableHLO that the output needs: that of the oldest pinned plugin.
pub const VERSION: [i64; 2] = [1, 13];

pub const EXPORT: &[Pass] = &[
    pass("refuse-unportable", "Refuse what only hloc or JAX's own runtime can run", refuse_unportable),
    pass("restore-precision", "Give new dots the precision that the program asked for", precision::restore),
    pass("export-linalg", "Expand factorisations to StableHLO at full precision", expand_linalg),
    pass("expand-to-basic-ops", "Expand the ops that IREE lacks, unless the consumer is XLA", expand_to_basic_ops),
    pass("export-chlo", "Expand all of CHLO", expand_chlo),
    pass("expand-newer-ops", "Expand the ops and drop the hints that StableHLO 1.13 lacks", newer_ops::expand),
    pass("list-replica-groups", "List the devices of groups that are named by mesh axes", replica_groups::list),
    pass("strip-private-attributes", "Remove dead code, and attributes that only hloc knows", strip),
];

/// Other custom calls pass: a vendor's plugin has its own, and its host may register more.
fn refuse_unportable(module: Op) -> Result<()> {
    dead::prune_module(module)?;
    for op in module.walk() {
        let target = op.str_attr("call_target_name").unwrap_or_default();
        if op.dialect() == "check" {
            refuse!(op, "{} is not StableHLO: only `hloc run` for a CPU takes check ops", op.name());
        } else if target.contains("python")
            && target.contains("callback")
            && let Some(reason) = custom_call_refusal(op)
        {
            refuse!(op, "{reason}");
        }
    }
    Ok(())
}

fn expand_linalg(module: Op) -> Result<()> {
    precision::highest_within(module, linalg::PORTABLE.run)
}

fn expand_to_basic_ops(module: Op) -> Result<()> {
    if module.has(keys::FOR_XLA) {
        return Ok(());
    }
    (linalg::TRIANGULAR.run)(module)?;
    precision::highest_within(module, basic::expand)
}

fn expand_chlo(module: Op) -> Result<()> {
    module.walk().into_iter().rev().filter(|op| op.dialect() == "chlo").try_for_each(|op| chlo::expand(op).map(drop))
}

fn strip(module: Op) -> Result<()> {
    dead::prune_module(module)?;
    inline::remove_dead_functions(module)?;
    let is_private = |name: &str| ["hloc.", "enzyme", "gradient."].iter().any(|prefix| name.starts_with(prefix));
    hloc_dialects::keys::strip(module, is_private);
    match module.walk().into_iter().find(|op| !matches!(op.dialect(), "builtin" | "func" | "sdy" | "stablehlo")) {
        Some(op) => refuse!(op, "{} has no form in StableHLO", op.name()),
        None => Ok(()),
    }
}
