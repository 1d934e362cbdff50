//! Rewrites that look at more than one op. They restore what frontends lose when they erase their own derivative rules.

mod guards;
mod kinks;
mod shifts;

pub use guards::guard_selects;
pub use kinks::align_kinks;
pub use shifts::freeze_shifts;
