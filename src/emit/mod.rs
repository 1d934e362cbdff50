//! The files that hloc writes.

pub mod depfile;
pub mod header;
pub mod library;
pub mod outputs;
pub mod rust;
