//! The container that `jax.export.Exported.serialize` writes: a FlatBuffers table with the bytecode in one field.

use super::MAGIC;
use crate::ir::{Attr, Element, Op, Shape};
use crate::{Error, Result, keys, limits};

const ARGUMENTS: usize = 3;
const MODULE: usize = 13;
const KEPT_ARGUMENTS: usize = 15;
/// Newer versions list each type once, and number them.
const DISTINCT_TYPES: usize = 19;
const ARGUMENT_TYPES: usize = 22;

/// JAX's numbering. Its `float0` lowers to a boolean, and random keys follow these.
const ELEMENTS: [Element; 27] = {
    use Element::*;
    [
        I1,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        F16,
        F32,
        F64,
        C64,
        C128,
        BF16,
        I4,
        U4,
        F8E4M3B11FNUZ,
        F8E4M3FN,
        F8E4M3FNUZ,
        F8E5M2,
        F8E5M2FNUZ,
        I1,
        F8E4M3,
        F8E3M4,
        F8E8M0FNU,
        F4E2M1FN,
    ]
};

/// A position in the file.
#[derive(Clone, Copy)]
struct Place<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn word<const N: usize>(self) -> Option<[u8; N]> {
        self.bytes.get(self.at..)?.first_chunk().copied()
    }

    fn short(self) -> Option<usize> {
        self.word().map(|half| u16::from_le_bytes(half).into())
    }

    fn long(self) -> Option<usize> {
        self.word().map(|word| u32::from_le_bytes(word) as usize)
    }

    fn moved(self, by: usize) -> Self {
        Self { at: self.at + by, ..self }
    }

    /// Where the offset stored here leads.
    fn follow(self) -> Option<Self> {
        Some(self.moved(self.long()?))
    }

    /// A field of the table that starts here.
    fn field(self, number: usize) -> Option<Self> {
        let layout = Self { at: self.at.checked_add_signed(-(i32::from_le_bytes(self.word()?) as isize))?, ..self };
        let [layout_size, table_size, field] = [0, 1, 2 + number].map(|index| layout.moved(2 * index).short());
        (layout_size? > 2 * (2 + number) && (4..table_size?).contains(&field?)).then_some(self.moved(field?))
    }

    /// The contents of the vector that the offset stored here leads to.
    fn contents(self, width: usize) -> Option<&'a [u8]> {
        let vector = self.follow()?;
        self.bytes.get(vector.at + 4..)?.get(..vector.long()? * width)
    }

    fn members(self, width: usize) -> Option<Vec<Self>> {
        let (first, count) = (self.follow()?.moved(4), self.contents(width)?.len() / width);
        Some((0..count).map(|index| first.moved(index * width)).collect())
    }
}

fn root(bytes: &[u8]) -> Option<Place<'_>> {
    Place { bytes, at: 0 }.follow()
}

/// The format has no magic number. Its root table comes right after the table's layout, so it opens with a small
/// offset, and no text does.
pub fn recognizes(bytes: &[u8]) -> bool {
    matches!(bytes, [_, 0, 0, 0, ..]) && root(bytes).and_then(|table| table.field(MODULE)).is_some()
}

fn damaged(what: &str) -> Error {
    Error::new(format!("this serialized `jax.export.Exported` is damaged or cut short: {what}"))
}

pub fn module(bytes: &[u8]) -> Result<&[u8]> {
    let find = || root(bytes)?.field(MODULE)?.contents(1).filter(|module| module.starts_with(MAGIC));
    find().ok_or_else(|| damaged("it holds no module"))
}

/// Records on the module the arguments of the Python function that its `@main` lacks.
pub fn note_dropped_arguments(bytes: &[u8], module: Op) -> Result<()> {
    let dropped = dropped_arguments(bytes, module).ok_or_else(|| damaged("its list of arguments cannot be read"))?;
    if !dropped.is_empty() {
        module.set(keys::DROPPED, dropped);
    }
    Ok(())
}

fn dropped_arguments(bytes: &[u8], module: Op) -> Option<Vec<Attr>> {
    let table = root(bytes)?;
    let members = |field, width| table.field(field).map_or(Some(Vec::new()), |vector| vector.members(width));
    let mut arguments = members(ARGUMENTS, 4)?;
    if arguments.is_empty() {
        let distinct = members(DISTINCT_TYPES, 4)?;
        let look_up = |number: Place| distinct.get(number.long()?).copied();
        arguments = members(ARGUMENT_TYPES, 4)?.into_iter().map(look_up).collect::<Option<_>>()?;
    }
    let kept: Vec<usize> = members(KEPT_ARGUMENTS, 2)?.into_iter().map(Place::short).collect::<Option<_>>()?;
    let (count, is_kept) = (kept.len(), kept.into_iter().collect::<rustc_hash::FxHashSet<_>>());
    // The number of the platform and any tokens come first.
    let leading = module.function("main")?.signature().0.len().checked_sub(count)?;
    let describe = |(index, argument): (usize, &Place)| {
        let ty = Attr::of_type(shape(argument.follow()?)?.ty());
        Some(Attr::dictionary(&[("position", Attr::int((leading + index) as i64)), ("type", ty)]))
    };
    arguments.iter().enumerate().filter(|(index, _)| !is_kept.contains(index)).map(describe).collect()
}

fn shape(value: Place) -> Option<Shape> {
    // Nothing reads a dropped argument, so any size will do for a symbolic one.
    let size = |text: Place| Some(std::str::from_utf8(text.contents(1)?).ok()?.parse::<u32>().map_or(0, i64::from));
    let sizes = value.field(1).map_or(Some(Vec::new()), |sizes| sizes.members(4))?;
    let mut dims: Vec<i64> = sizes.into_iter().map(size).collect::<Option<_>>()?;
    let code = usize::from(value.field(2).map_or(Some([0]), Place::word)?[0]);
    let element = ELEMENTS.get(code).copied().unwrap_or_else(|| {
        dims.push(if code == ELEMENTS.len() { 2 } else { 4 });
        Element::U32
    });
    limits::check_shape(&dims, element.bytes() as u64).ok().map(|()| Shape { dims, element })
}
