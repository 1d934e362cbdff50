//! Code generation: from a `@main` of kernels and control flow to the `llvm` dialect.
//!
//! Internal to hloc: this API changes without notice.

pub mod builder;
mod dense;
pub mod elementwise;
mod externs;
mod factorizations;
pub mod formulas;
mod fourier;
mod frame;
mod kernel;
mod loops;
mod memory;
mod narrow;
mod scan;
mod sizes;
mod sort;
mod stages;
mod subnormals;

use hloc_dialects::pass::{Pass, pass, run_upstream};
pub use memory::takes_inputs;

/// The `lower` stage, in order.
pub const LOWER: &[Pass] = &[
    pass("emit-kernels", "Write a function for each distinct kernel", kernel::emit_kernels),
    pass("insert-copies", "Copy what is updated in place but still needed", memory::insert_copies),
    pass("plan-scratch", "Give every tensor a place in memory", memory::plan_scratch),
    pass("emit-entry", "Write the function that runs the kernels", memory::emit_entry),
    pass("flush-subnormals", "On request, take subnormals as zero during a call", subnormals::flush_subnormals),
    pass("flatten-control-flow", "Turn structured control flow into LLVM's branches", |module| {
        run_upstream(module, "convert-scf-to-cf,convert-arith-to-llvm,convert-cf-to-llvm")
    }),
];
