//! What programs are: MLIR handles, op definitions, typed views, verifiers and readers.
//!
//! Internal to hloc: this API changes without notice.

mod context;
pub mod error;
pub mod ir;
pub mod keys;
pub mod limits;
pub mod machine;
pub mod op;
pub mod ops;
pub mod pass;
mod print;
pub mod read;
mod syntax;
pub mod verify;

pub use error::{Error, Result};
