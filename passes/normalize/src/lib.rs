//! The `prepare` and `normalize` stages, which run before differentiation and keep calls, CHLO and every element type.
//!
//! Internal to hloc: this API changes without notice.

mod arguments;
mod collectives;
mod composites;
mod custom_calls;
pub mod entry;
mod lift;
mod precision;
mod shapes;
mod shardings;
pub mod sizes;
pub mod support;
mod tuples;
mod upstream;

use hloc_common::inline;
use hloc_dialects::pass::{Pass, pass};
use hloc_expand::{linalg, quantized, shorthands};

/// What the command's flags ask of the entry function. These passes read their requests from the module.
pub const PREPARE: &[Pass] = &[
    pass("select-entry", "Make the chosen function @main, and drop what it cannot reach", entry::select_entry),
    // Here too, so that the flags see the integers that callers pass.
    quantized::EXPAND,
    pass("number-arguments", "Lay the arguments out as flags number them", arguments::number_arguments),
    pass("shape-arguments", "Apply --shape", arguments::shape_arguments),
    pass("bind-arguments", "Apply --bind", arguments::bind_arguments),
    pass("shape-like-inputs", "Take open shapes from the arrays that will be passed", arguments::shape_like_inputs),
];

/// How many of the first passes of [`NORMALIZE`] come before shapes are looked at.
pub const BEFORE_SHAPES: usize = 5;

pub const BOUND_SIZES: Pass =
    pass("bound-sizes", "Give tensors their largest shapes, and mask what is dead", sizes::bound_sizes);

pub const NORMALIZE: &[Pass] = &[
    quantized::EXPAND,
    pass("refuse-unknown-types", "Refuse unknown types, infeed and outfeed", support::refuse_unknown_types),
    pass("remove-shardings", "Remove Shardy's ops and attributes", shardings::remove_shardings),
    pass("flatten-tuples", "Replace tuples by their members, and drop tokens", tuples::flatten_tuples),
    pass("expand-composites", "Turn composites into known ops or calls", composites::expand_composites),
    pass("lift-constants", "Apply --lift-constants", lift::lift_constants),
    pass("fix-shapes", "Make shapes static, and lower dynamic and upstream ops", shapes::fix_shapes),
    pass("expand-shorthands", "Expand batch norm, map and deprecated ops", shorthands::expand_shorthands),
    pass("expand-custom-calls", "Replace the custom calls that stand for ops", custom_calls::expand_custom_calls),
    pass("meet-precision", "Spell out dot algorithms and accuracies", precision::meet_precision),
    linalg::NAME,
    pass("remove-dead-functions", "Remove the functions that nothing reaches", inline::remove_dead_functions),
];
