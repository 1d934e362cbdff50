//! Optimization: simplifies `@main` and groups its ops into kernels.
//!
//! Internal to hloc: this API changes without notice.

mod externs;
mod fuse;
mod library;
mod pooling;
mod regions;

use hloc_dialects::pass::Pass;

/// The `optimize` stage, in order. Under `-O0` each pass does only what code generation needs.
pub const OPTIMIZE: &[Pass] = &[
    Pass {
        name: "expand-select-and-scatter",
        summary: "Rewrite select_and_scatter as a window and a scatter",
        run: pooling::expand_select_and_scatter,
    },
    Pass {
        name: "form-extern-kernels",
        summary: "Give each call of a C function a kernel",
        run: externs::form_extern_kernels,
    },
    Pass {
        name: "form-library-kernels",
        summary: "Give each sort, FFT and factorisation a kernel",
        run: library::form_library_kernels,
    },
    Pass { name: "fuse-loops", summary: "Group all other ops into loop kernels", run: fuse::fuse_loops },
];

pub const PASSES: &[Pass] = OPTIMIZE;
