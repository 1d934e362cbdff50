//! Optimization: simplifies `@main` and groups its ops into kernels.
//!
//! Internal to hloc: this API changes without notice.

mod attention;
mod batch_trips;
mod dense;
mod externs;
mod fuse;
mod library;
mod multiply_add;
mod narrow;
mod pack_scalars;
mod pooling;
mod progressions;
mod regions;
mod scans;
mod simplify;
mod sizes;
mod small_dots;
mod sparse_sums;
mod tiles;

use hloc_dialects::pass::{Pass, pass};

const SIMPLIFY: Pass = pass("simplify", "Fold, merge and delete ops, and tidy loops", simplify::simplify);

/// The `optimize` stage, in order. Under `-O0` each pass does only what code generation needs.
pub const OPTIMIZE: &[Pass] = &[
    sizes::LAY_OUT,
    SIMPLIFY,
    pass("add-in-place", "In loops, add a term only where it is not zero", sparse_sums::add_in_place),
    pass(
        "simplify-attention",
        "Leave out what a softmax that only weighs dots does not need",
        attention::simplify_attention,
    ),
    narrow::QUANTIZE_WEIGHTS,
    narrow::WIDEN_INTEGER_SUMS,
    sizes::DROP_MASKS,
    dense::BLOCK_CHAINS,
    dense::APPLY_WINOGRAD,
    pass("form-scan-kernels", "Give each running sum a kernel", scans::form_scan_kernels),
    pass(
        "expand-select-and-scatter",
        "Rewrite select_and_scatter as a window and a scatter",
        pooling::expand_select_and_scatter,
    ),
    dense::SPLIT_LONG_SUMS,
    dense::FORM_CONTRACTIONS,
    dense::FUSE_EPILOGUES,
    narrow::FORM_NARROW_KERNELS,
    dense::SCHEDULE_CONTRACTIONS,
    pass("form-extern-kernels", "Give each call of a C function a kernel", externs::form_extern_kernels),
    pass("form-library-kernels", "Give each sort, FFT and factorisation a kernel", library::form_library_kernels),
    pass("expand-small-dots", "Write the remaining dots as products and sums", small_dots::expand_small_dots),
    SIMPLIFY,
    pass("batch-trips", "Do a loop's small, carry-free work for all trips at once", batch_trips::batch_trips),
    SIMPLIFY,
    sizes::DROP_MASKS,
    pass(
        "expand-progressions",
        "Write evenly spaced integers as arithmetic on an iota",
        progressions::expand_progressions,
    ),
    pass("form-multiply-adds", "Fuse products into the sums that use them", multiply_add::form_multiply_adds),
    pass("pack-scalars", "Compute independent costly scalar functions as one vector", pack_scalars::pack_scalars),
    pass("fuse-loops", "Group all other ops into loop kernels", fuse::fuse_loops),
    sizes::LIMIT_KERNELS,
    pass("tile-rows", "Run sequences of loop kernels a few rows at a time", tiles::tile_rows),
];
