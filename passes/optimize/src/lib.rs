//! Optimization: simplifies `@main` and groups its ops into kernels.
//!
//! Internal to hloc: this API changes without notice.

mod batch_trips;
mod dense;
mod externs;
mod fuse;
mod library;
mod multiply_add;
mod pack_scalars;
mod pooling;
mod progressions;
mod regions;
mod scans;
mod simplify;
mod small_dots;
mod tiles;

use hloc_dialects::pass::Pass;

const SIMPLIFY: Pass =
    Pass { name: "simplify", summary: "Fold, merge and delete ops, and tidy loops", run: simplify::simplify };

/// The `optimize` stage, in order. Under `-O0` each pass does only what code generation needs.
pub const OPTIMIZE: &[Pass] = &[
    SIMPLIFY,
    dense::BLOCK_CHAINS,
    dense::APPLY_WINOGRAD,
    Pass { name: "form-scan-kernels", summary: "Give each running sum a kernel", run: scans::form_scan_kernels },
    Pass {
        name: "expand-select-and-scatter",
        summary: "Rewrite select_and_scatter as a window and a scatter",
        run: pooling::expand_select_and_scatter,
    },
    dense::FORM_CONTRACTIONS,
    dense::FUSE_EPILOGUES,
    dense::SCHEDULE_CONTRACTIONS,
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
    Pass {
        name: "expand-small-dots",
        summary: "Write the remaining dots as products and sums",
        run: small_dots::expand_small_dots,
    },
    SIMPLIFY,
    Pass {
        name: "batch-trips",
        summary: "Do a loop's small, carry-free work for all trips at once",
        run: batch_trips::batch_trips,
    },
    SIMPLIFY,
    Pass {
        name: "expand-progressions",
        summary: "Write evenly spaced integers as arithmetic on an iota",
        run: progressions::expand_progressions,
    },
    Pass {
        name: "form-multiply-adds",
        summary: "Fuse products into the sums that use them",
        run: multiply_add::form_multiply_adds,
    },
    Pass {
        name: "pack-scalars",
        summary: "Compute independent costly scalar functions as one vector",
        run: pack_scalars::pack_scalars,
    },
    Pass { name: "fuse-loops", summary: "Group all other ops into loop kernels", run: fuse::fuse_loops },
    Pass { name: "tile-rows", summary: "Run sequences of loop kernels a few rows at a time", run: tiles::tile_rows },
];

pub const PASSES: &[Pass] = OPTIMIZE;
