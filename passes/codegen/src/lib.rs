//! Code generation: from a `@main` of kernels and control flow to the `llvm` dialect.
//!
//! Internal to hloc: this API changes without notice.

pub mod code;
mod dense;
mod externs;
mod fourier;
pub mod kernel;
mod linalg;
mod loops;
mod memory;
pub mod number;
pub mod scalar;
mod scan;
mod sort;

use hloc_dialects::pass::{Pass, run_upstream};

/// The `lower` stage, in order.
pub const LOWER: &[Pass] = &[
    Pass { name: "emit-kernels", summary: "Write a function for each distinct kernel", run: kernel::emit_kernels },
    Pass {
        name: "insert-copies",
        summary: "Copy what is updated in place but still needed",
        run: memory::insert_copies,
    },
    Pass { name: "plan-scratch", summary: "Give every tensor a place in memory", run: memory::plan_scratch },
    Pass { name: "emit-entry", summary: "Write the function that runs the kernels", run: memory::emit_entry },
    Pass {
        name: "flatten-control-flow",
        summary: "Turn structured control flow into LLVM's branches",
        run: |module| run_upstream(module, "convert-scf-to-cf,convert-arith-to-llvm,convert-cf-to-llvm"),
    },
];

pub const PASSES: &[Pass] = LOWER;
