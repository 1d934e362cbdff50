//! The ops of the `stablehlo`, `chlo`, `check`, `gradient` and `hloc` dialects.
//!
//! To add an op, add a line to [`table`]. If passes need its attributes, give it a [`Kind`] too.

mod builder;
pub mod contraction;
mod control;
mod decode;
mod elementwise;
mod encode;
mod function;
pub mod gradient;
mod kernel;
mod kind;
mod loop_root;
mod record;
mod shaping;
pub mod table;

pub use builder::Builder;
pub use control::types_of;
pub use elementwise::{BinaryOp, Direction, UnaryOp};
pub use kernel::{Kernel, wrap_in_kernel};
pub use kind::*;
pub use loop_root::{COSTLY, Root, SMALL_REDUCTION, squeezed};
pub use record::{Record, enum_attr, enum_value};
