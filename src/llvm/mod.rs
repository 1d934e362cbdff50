//! The back end: from MLIR's `llvm` dialect to an object file, and from an object file into this process.

mod elf;
pub(crate) mod jit;
pub(crate) mod module;
pub(crate) mod object;
