//! The files that hloc writes.

mod catalog;
pub mod depfile;
pub mod header;
pub mod library;
pub mod outputs;
pub mod rust;
