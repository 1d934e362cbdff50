//! Rewrites that look at more than one op. They restore what frontends lose when they erase their own derivative rules.

mod guards;
mod kinks;
pub mod library;
mod probe;
mod shifts;
mod step_sizes;

pub use guards::{guard_selects, shared_by_branches};
pub use kinks::{align_kinks, align_magnitudes};
pub use shifts::freeze_shifts;
pub use step_sizes::stop_step_sizes;
