//! What programs are: MLIR handles, op definitions, typed views, verifiers and readers.
//!
//! Internal to hloc: this API changes without notice.

pub mod error;
pub mod ir;
pub mod ops;
pub mod pass;
pub mod target;

pub use error::{Error, Result};
