//! The encodings of MLIR's builtin attributes, types and locations.

use super::cursor::{Cursor, member};
use super::damaged;
use super::entries::{Entries, dense};
use crate::ir::{Attr, Element, Loc, Type};
use crate::{Error, Result};

pub fn attribute(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Attr>> {
    Ok(Some(match code {
        0 => Attr::array(&entries.attributes(data)?),
        1 => entries.dictionary(data)?,
        2 => Attr::string(entries.string(data)?),
        3 => (Attr::string(entries.string(data)?), entries.ty(data)?).0,
        4 => Attr::symbol(entries.name(data)?),
        6 => Attr::of_type(entries.ty(data)?),
        7 => Attr::unit(),
        8 => entries.integer(data)?,
        9 => entries.float(data)?,
        16 => resource(entries, data)?,
        17 => return array(entries, data),
        18 => dense(entries.ty(data)?, data.blob()?.rest())?,
        _ => return Ok(None),
    }))
}

/// `dense_resource<name>`, which becomes a plain constant.
fn resource(entries: &mut Entries, data: &mut Cursor) -> Result<Attr> {
    let ty = entries.ty(data)?;
    let (name, mut blob) = *member(&entries.file.resources, data.unsigned()?, "resource")?;
    if blob.is_empty() {
        return Err(Error::new(format!("the constant `{name}` was elided: the file does not hold its values")));
    }
    let (alignment, length) = (blob.unsigned()?, blob.unsigned()?);
    blob.align(alignment)?;
    dense(ty, blob.take(length)?.rest())
}

/// `array<i64: ...>` and its kin.
fn array(entries: &mut Entries, data: &mut Cursor) -> Result<Option<Attr>> {
    let (element, _count, raw) = (entries.ty(data)?.as_element(), data.unsigned()?, data.blob()?.rest());
    Ok(match element {
        Some(Element::I1) => Some(Attr::bools(&raw.iter().map(|&byte| byte != 0).collect::<Vec<_>>())),
        Some(Element::I32) => Some(Attr::ints32(&words(raw, i32::from_le_bytes))),
        Some(Element::I64) => Some(Attr::ints(&words(raw, i64::from_le_bytes))),
        _ => None,
    })
}

fn words<T, const N: usize>(raw: &[u8], decode: fn([u8; N]) -> T) -> Vec<T> {
    raw.chunks_exact(N).filter_map(|word| word.try_into().ok()).map(decode).collect()
}

pub fn ty(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Type>> {
    Ok(Some(match code {
        0 => {
            let both = data.unsigned()?;
            let prefix = member(&["i", "si", "ui"], both & 3, "signedness")?;
            Type::parse(&format!("{prefix}{}", both >> 2))?
        }
        1 => Type::parse("index")?,
        2 => Type::function(&entries.types(data)?, &entries.types(data)?),
        3 => Element::BF16.ty(),
        4 => Element::F16.ty(),
        5 => Element::F32.ty(),
        6 => Element::F64.ty(),
        9 => entries.complex_type(data)?,
        12 => Type::none(),
        13 | 14 => entries.tensor_type(data, code == 14)?,
        15 => Type::tuple(&entries.types(data)?),
        18 => Type::unranked_tensor(entries.element_type(data)?),
        21..=32 => Type::parse(SMALL_FLOATS[code as usize - 21])?,
        _ => return Ok(None),
    }))
}

/// Older writers store these as text.
#[rustfmt::skip]
const SMALL_FLOATS: [&str; 12] = [
    "tf32", "f8E5M2", "f8E4M3", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4", "f4E2M1FN",
    "f6E2M3FN", "f6E3M2FN", "f8E8M0FNU",
];

pub fn location(entries: &mut Entries, data: &mut Cursor) -> Result<Loc> {
    // Paths need not be UTF-8, and are only ever shown.
    let mut text = |data: &mut Cursor| match entries.attribute(data)?.as_bytes() {
        Some(bytes) => Ok(String::from_utf8_lossy(bytes)),
        None => Err(damaged("a location's name is not a string")),
    };
    Ok(match data.unsigned()? {
        10 => Loc::call_site(entries.location(data)?, entries.location(data)?),
        11 => Loc::file(&text(data)?, data.unsigned()? as u32, data.unsigned()? as u32),
        12 | 13 => Loc::fused(&data.list(|data| entries.location(data))?),
        14 => Loc::named(&text(data)?, entries.location(data)?),
        22 => {
            let (file, range) = (text(data)?, data.list(Cursor::unsigned)?);
            let part = |index: usize| range.get(index).map_or(0, |&number| number as u32);
            Loc::file(&file, part(0), part(1))
        }
        _ => Loc::unknown(),
    })
}
