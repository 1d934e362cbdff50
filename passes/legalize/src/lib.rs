//! The `legalize` stage, which leaves one function of the ops and types that code generation takes.
//!
//! Internal to hloc: this API changes without notice.

mod bitcasts;
mod callbacks;
pub mod checks;
mod complex;
mod externs;
mod narrow_arithmetic;
mod narrow_storage;
mod operand_types;
pub mod random;
mod reducers;
mod state;

use hloc_common::{contract, dead, inline};
use hloc_dialects::pass::{Pass, pass};
use hloc_expand::{chlo, linalg};
use hloc_normalize::support;

pub const LEGALIZE: &[Pass] = &[
    pass("inline-calls", "Inline every call into @main", inline::inline_calls),
    pass("remove-dead-ops", "Remove the pure ops that nothing uses", dead::prune_module),
    pass("fail-at-callbacks", "Turn Python callbacks in branches into a status", callbacks::fail_at_callbacks),
    pass("refuse-unsupported", "Refuse collectives, callbacks and unknown custom calls", support::refuse_unsupported),
    pass("prepare-externs", "Give externs real, row-major operands", externs::prepare_externs),
    linalg::GENERAL,
    pass("expand-chlo", "Expand CHLO, except erf and top_k", chlo::expand_chlo),
    pass("expand-bitcasts", "Turn bitcasts between widths into shifts", bitcasts::expand_bitcasts),
    pass("unify-operand-types", "Spell out implied conversions and broadcasts", operand_types::unify_operand_types),
    pass("expand-reducers", "Turn ops with regions that are not elementwise into loops", reducers::expand_reducers),
    pass("expand-random", "Expand rng and rng_bit_generator", random::expand_random),
    pass("expand-checks", "Turn check ops into one more result", checks::expand_checks),
    linalg::EXPAND,
    pass("remove-complex", "Replace complex tensors by pairs of real ones", complex::remove_complex),
    pass("widen-arithmetic", "Compute on narrow types in f32 or a byte", narrow_arithmetic::widen_arithmetic),
    pass("store-narrow-types", "Store types under 9 bits in bytes", narrow_storage::store_narrow_types),
    pass("check-core-set", "Remove dead ops, and refuse what code generation does not take", |module| {
        dead::prune_module(module).and_then(|()| contract::refuse_beyond_core(module))
    }),
];
