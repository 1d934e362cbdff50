//! Optimization: simplifies `@main` and groups its ops into kernels.
//!
//! Internal to hloc: this API changes without notice.

use hloc_dialects::pass::Pass;

/// The `optimize` stage, in order. Under `-O0` each pass does only what code generation needs.
pub const OPTIMIZE: &[Pass] = &[];

pub const PASSES: &[Pass] = OPTIMIZE;
