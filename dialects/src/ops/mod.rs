//! The ops of the `stablehlo`, `chlo`, `check`, `gradient` and `hloc` dialects.
//!
//! To add an op, add a line to the table in [`op`](crate::op). If passes need its attributes, give it a [`Kind`] too.

mod arrays;
mod axes;
mod builder;
pub mod contraction;
mod control;
mod decode;
mod elementwise;
mod encode;
mod extent;
mod facts;
mod function;
pub mod gradient;
mod infer;
mod kernel;
mod kind;
mod loop_root;
mod matrices;
pub mod narrow;
mod record;
mod shaping;
pub mod stages;

pub use axes::{Fate, long_axes, other_axes, squeezed};
pub use builder::Builder;
pub use control::types_of;
pub use elementwise::{BinaryOp, Direction, UnaryOp};
pub use extent::{Extent, Term};
pub use facts::pick;
pub use kernel::{Kernel, wrap_in_kernel};
pub use kind::*;
pub use loop_root::{COSTLY, Root, SMALL_REDUCTION};
pub use record::{Record, enum_attr, enum_value};
