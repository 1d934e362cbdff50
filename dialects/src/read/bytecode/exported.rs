//! The container that `jax.export.Exported.serialize` writes: a FlatBuffers table with the bytecode in one field.

use super::MAGIC;
use crate::{Error, Result};

const MODULE_FIELD: usize = 13;

fn word<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// Where the offset stored at `at` leads.
fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::from_le_bytes(word(bytes, at)?) as usize)
}

/// Where the root table stores the offset of its module.
fn module_field(bytes: &[u8]) -> Option<usize> {
    let table = follow(bytes, 0)?;
    let layout = table.checked_add_signed(-(i32::from_le_bytes(word(bytes, table)?) as isize))?;
    let half = |index: usize| word(bytes, layout + 2 * index).map(|half| usize::from(u16::from_le_bytes(half)));
    let (layout_size, table_size, field) = (half(0)?, half(1)?, half(2 + MODULE_FIELD)?);
    (layout_size > 2 * (2 + MODULE_FIELD) && (4..table_size).contains(&field)).then_some(table + field)
}

/// The format has no magic number. Its root table comes right after the table's layout, so it opens with a small
/// offset, and no text does.
pub fn recognizes(bytes: &[u8]) -> bool {
    matches!(bytes, [_, 0, 0, 0, ..]) && module_field(bytes).is_some()
}

pub fn module(bytes: &[u8]) -> Result<&[u8]> {
    let find = || {
        let vector = follow(bytes, module_field(bytes)?)?;
        let length = u32::from_le_bytes(word(bytes, vector)?) as usize;
        bytes[vector + 4..].get(..length).filter(|module| module.starts_with(MAGIC))
    };
    find()
        .ok_or_else(|| Error::new("this serialized `jax.export.Exported` is damaged or cut short: it holds no module"))
}
