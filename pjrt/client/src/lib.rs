//! A client of the PJRT C API, and what vendors' plugins need to be told.
//!
//! A plugin may abort, and none unloads safely, so the driver uses [`Plugin`] only in a child process.

mod device;
mod gpus;
mod options;
mod placement;
mod plugin;

pub use device::{Device, Vendor};
pub use options::Parallelism;
pub use placement::Placement;
pub use plugin::{Buffer, Client, Loaded, Plugin, Setting};
