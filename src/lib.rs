//! The driver behind the `hloc` command and its PJRT plugin. This API is internal and changes without notice.
//!
//! [`pipeline`] takes a [`Source`] to a module of the `llvm` dialect, [`Lowered`] takes that to an object, and
//! [`Executable`] loads an object into this process. Call them on a big stack: see [`with_big_stack`].

pub mod arguments;
pub mod arrays;
mod casadi;
mod check_grad;
pub mod commands;
pub mod device;
pub mod emit;
mod entry;
mod execute;
pub mod flops;
mod foreign;
mod glue;
mod guard;
pub mod interface;
mod llvm;
mod lowered;
mod options;
pub mod pipeline;
mod profile;
mod quantization;
mod sizes;
mod source;
mod sparse;
mod stack;
pub mod status;
pub mod target;
pub mod tools;
mod trap;
mod weights;

pub use execute::{Executable, Pool};
pub use lowered::{Artifact, Lowered};
pub use options::{Export, Options, PrintIr};
pub use source::{Bytes, Source};
pub use stack::with_big_stack;

/// Compiles a module to an object in memory.
pub fn compile(source: Source, options: &Options) -> anyhow::Result<Artifact> {
    pipeline::lower(source, options)?.to_artifact()
}
