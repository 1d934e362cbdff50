//! MLIR bytecode: StableHLO's portable artifacts (VHLO), plain StableHLO, and the container of `jax.export`.
//!
//! [`file`] splits the bytes into tables, [`entries`] decodes an attribute or a type when it is first used, with one
//! file for each dialect's encodings, and [`operations`] walks the IR. VHLO ends here: [`upgrade`] turns each of its
//! ops into the StableHLO op that the text reader would have built. Every count and index is checked against the
//! bytes that are there, so a damaged file costs no more than a sound one.

mod builtin;
mod cursor;
mod entries;
mod exported;
mod file;
mod operations;
mod properties;
mod shardy;
mod stablehlo;
mod upgrade;
mod vhlo;

use crate::ir::Op;
use crate::{Error, Result};

/// The newest StableHLO whose portable artifacts hloc reads.
pub const NEWEST_VERSION: [u32; 3] = [1, 25, 3];

/// The oldest, which is the first that promised compatibility.
pub const OLDEST_VERSION: [u32; 3] = [0, 9, 0];

const MAGIC: &[u8] = b"ML\xefR";

pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || exported::recognizes(bytes)
}

/// The module, not yet verified.
pub fn read(name: &str, bytes: &[u8]) -> Result<Op> {
    let read = || {
        if bytes.starts_with(MAGIC) {
            return operations::read_module(name, &file::File::parse(bytes)?);
        }
        let module = operations::read_module(name, &file::File::parse(exported::module(bytes)?)?)?;
        exported::note_dropped_arguments(bytes, module).map(|()| module)
    };
    read().map_err(|error| Error { message: format!("cannot read {name}: {}", error.message), ..error })
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(format!("the bytecode is damaged or cut short: {what}"))
}
