//! The stages between reading and optimizing. `normalize` runs before differentiation and keeps calls, CHLO and every
//! element type; `legalize` runs after it and leaves one function in the core set that code generation takes.

pub mod arguments;
pub mod chlo;
pub mod entry;
pub mod inline;
mod legalize;
mod lift;
pub mod linalg;
mod math;
mod normalize;
pub mod regions;
pub mod rewrite;
mod split;
pub mod support;

use hloc_dialects::{Result, ir::Op, pass::Pass};
pub use legalize::checks::{Checks, Record as CheckRecord, is_check};
pub use legalize::externs::ALLOWED as ALLOWED_EXTERNS;
pub use legalize::random::add_seed;
pub use support::{custom_call_refusal, unsupported};

/// A module with this attribute goes to a vendor's plugin, so its sharding markers and device numbers stay.
pub const KEEP_SHARDING: &str = "hloc.keep_sharding";

const fn pass(name: &'static str, summary: &'static str, run: fn(Op) -> Result<()>) -> Pass {
    Pass { name, summary, run }
}

/// What the command's flags ask of the entry function. These passes read their requests from the module.
pub const PREPARE: &[Pass] = &[
    pass("select-entry", "Make the chosen function @main, and drop what it cannot reach", entry::select_entry),
    pass("number-arguments", "Lay the arguments out as flags number them", arguments::number_arguments),
    pass("shape-arguments", "Apply --shape", arguments::shape_arguments),
    pass("bind-arguments", "Apply --bind", arguments::bind_arguments),
    pass("shape-like-inputs", "Take open shapes from the arrays that will be passed", arguments::shape_like_inputs),
];

pub const NORMALIZE: &[Pass] = &[
    pass("refuse-unknown-types", "Refuse unknown types, infeed and outfeed", support::refuse_unknown_types),
    pass("remove-shardings", "Remove Shardy's ops and attributes", normalize::shardings::remove_shardings),
    pass("flatten-tuples", "Replace tuples by their members, and drop tokens", normalize::tuples::flatten_tuples),
    pass("expand-composites", "Turn composites into known ops or calls", normalize::composites::expand_composites),
    pass("lift-constants", "Apply --lift-constants", lift::lift_constants),
    pass("fix-shapes", "Make shapes static, and lower dynamic and upstream ops", normalize::shapes::fix_shapes),
    pass("expand-shorthands", "Expand batch norm, map and deprecated ops", normalize::shorthands::expand_shorthands),
    pass(
        "expand-custom-calls",
        "Replace the custom calls that stand for ops",
        normalize::custom_calls::expand_custom_calls,
    ),
    pass("meet-precision", "Spell out dot algorithms and accuracies", normalize::precision::meet_precision),
    linalg::NAME,
    pass("remove-dead-functions", "Remove the functions that nothing reaches", inline::remove_dead_functions),
];

pub const LEGALIZE: &[Pass] = &[
    pass("inline-calls", "Inline every call into @main", inline::inline_calls),
    pass("remove-dead-ops", "Remove the pure ops that nothing uses", remove_dead_ops),
    pass("refuse-unsupported", "Refuse collectives, callbacks and unknown custom calls", support::refuse_unsupported),
    pass("prepare-externs", "Give externs real, row-major operands", legalize::externs::prepare_externs),
    linalg::GENERAL,
    pass("expand-chlo", "Expand CHLO, except erf and top_k", chlo::expand_chlo),
    pass("expand-bitcasts", "Turn bitcasts between widths into shifts", legalize::bitcasts::expand_bitcasts),
    pass(
        "unify-operand-types",
        "Spell out implied conversions and broadcasts",
        legalize::operand_types::unify_operand_types,
    ),
    pass(
        "expand-reducers",
        "Turn ops with regions that are not elementwise into loops",
        legalize::reducers::expand_reducers,
    ),
    pass("expand-random", "Expand rng and rng_bit_generator", legalize::random::expand_random),
    pass("expand-checks", "Turn check ops into one more result", legalize::checks::expand_checks),
    linalg::EXPAND,
    pass("remove-complex", "Replace complex tensors by pairs of real ones", legalize::complex::remove_complex),
    pass("widen-arithmetic", "Compute on narrow types in f32 or a byte", legalize::narrow_arithmetic::widen_arithmetic),
    pass("store-narrow-types", "Store types under 9 bits in bytes", legalize::narrow_storage::store_narrow_types),
    pass("check-core-set", "Remove dead ops, and refuse what code generation does not take", |module| {
        remove_dead_ops(module).and_then(|()| support::check_core_set(module))
    }),
];

/// Every pass, for `hloc opt`.
pub const PASSES: &[Pass] = &{
    let mut all = [linalg::PORTABLE; NORMALIZE.len() + LEGALIZE.len() + 1];
    let (first, second) = all.split_at_mut(NORMALIZE.len());
    first.copy_from_slice(NORMALIZE);
    second.split_at_mut(LEGALIZE.len()).0.copy_from_slice(LEGALIZE);
    all
};

fn remove_dead_ops(module: Op) -> Result<()> {
    rewrite::remove_dead_ops(module);
    Ok(())
}
