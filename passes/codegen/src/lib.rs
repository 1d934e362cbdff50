//! Code generation: from a `@main` of kernels and control flow to the `llvm` dialect.
//!
//! Internal to hloc: this API changes without notice.

pub mod code;
mod fourier;
pub mod kernel;
mod linalg;
pub mod number;
pub mod scalar;
mod sort;

use hloc_dialects::pass::{Pass, run_upstream};

/// The `lower` stage, in order.
pub const LOWER: &[Pass] = &[
    Pass { name: "emit-kernels", summary: "Write a function for each distinct kernel", run: kernel::emit_kernels },
    Pass {
        name: "flatten-control-flow",
        summary: "Turn structured control flow into LLVM's branches",
        run: |module| run_upstream(module, "convert-scf-to-cf,convert-arith-to-llvm,convert-cf-to-llvm"),
    },
];

pub const PASSES: &[Pass] = LOWER;
