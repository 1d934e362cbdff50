//! Optimization: simplifies `@main` and groups its ops into kernels.
//!
//! Internal to hloc: this API changes without notice.

mod library;

use hloc_dialects::pass::Pass;

/// The `optimize` stage, in order. Under `-O0` each pass does only what code generation needs.
pub const OPTIMIZE: &[Pass] = &[Pass {
    name: "form-library-kernels",
    summary: "Give each sort, FFT and factorisation a kernel",
    run: library::form_library_kernels,
}];

pub const PASSES: &[Pass] = OPTIMIZE;
