//! Arrays in memory, and files of them: NumPy's, and safetensors.

mod npy;
mod print;
mod safetensors;

use std::fmt;
use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use anyhow::{Context, Result};
use hloc_dialects::ir::{Element, Shape};
use memmap2::MmapMut;
pub use npy::{read_arrays, read_file, write_named, write_npy};
pub use print::print_values;

/// Several arrays in one file: a `.safetensors` if `path` ends so, and else an `.npz`.
pub fn write_archive<'a>(path: &Path, file: &File, arrays: impl Iterator<Item = (String, &'a Array)>) -> Result<()> {
    match path.extension().is_some_and(|extension| extension == "safetensors") {
        true => safetensors::write(file, arrays.collect()),
        false => write_named(file, arrays),
    }
}

/// Zeroed memory that is aligned to a page, and costs nothing until it is touched.
#[derive(Debug)]
pub struct Buffer {
    pages: MmapMut,
    length: usize,
}

impl Buffer {
    pub fn zeroed(length: usize) -> Result<Self> {
        let pages = MmapMut::map_anon(length.max(1)).with_context(|| format!("cannot allocate {length} bytes"))?;
        Ok(Self { pages, length })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages[..self.length]
    }
}

/// NumPy's element type: one of the kinds `biufcV`, and a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dtype {
    pub kind: char,
    pub size: usize,
    /// Which of the opaque types it is, where that is known.
    pub opaque: Option<Element>,
}

impl Dtype {
    /// How NumPy saves an element. It has no bfloat16 and no small floats, which travel as opaque bytes.
    pub fn of(element: Element) -> Self {
        let kind = match element {
            Element::I1 => 'b',
            Element::F16 | Element::F32 | Element::F64 => 'f',
            _ if element.is_signed() => 'i',
            _ if element.is_unsigned() => 'u',
            _ if element.is_complex() => 'c',
            _ => 'V',
        };
        Self { kind, size: element.bytes() as usize, opaque: (kind == 'V').then_some(element) }
    }

    /// Whether an array of this type can stand for `element`. ml_dtypes saves its one-byte types as `V1` or `f1`.
    pub fn holds(self, element: Element) -> bool {
        let is_small_float = element.is_float() && element.bytes() == 1;
        let is_small_integer = element.is_integer() && element.bits() < 8;
        if let Some(known) = self.opaque {
            return known == element;
        }
        self == Self { opaque: None, ..Self::of(element) }
            || self.size == 1 && (self.kind == 'V' && is_small_integer || self.kind == 'f' && is_small_float)
    }

    /// The element type that this names, if it names just one.
    pub fn element(self) -> Option<Element> {
        let is_plain = |element: &Element| *element != Element::Index && (element.bits() >= 8 || element.is_bool());
        let is_same = |&element: &Element| Self { opaque: None, ..Self::of(element) } == self;
        let found = Element::ALL.iter().copied().filter(is_plain).find(is_same);
        self.opaque.or(found.filter(|_| (self.kind, self.size) != ('V', 1)))
    }
}

/// A dense, row-major, little-endian array.
#[derive(Debug)]
pub struct Array {
    /// Its name in the file that it came from, or nothing.
    pub key: String,
    pub dtype: Dtype,
    pub dims: Vec<i64>,
    pub data: Buffer,
}

impl Array {
    pub fn zeroed(shape: &Shape) -> Result<Self> {
        let data = Buffer::zeroed(shape.bytes() as usize)?;
        Ok(Self { key: String::new(), dtype: Dtype::of(shape.element), dims: shape.dims.clone(), data })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut data = Buffer::zeroed(self.data.len())?;
        data.copy_from_slice(&self.data);
        Ok(Self { key: self.key.clone(), dtype: self.dtype, dims: self.dims.clone(), data })
    }

    pub fn from_bytes(shape: &Shape, bytes: &[u8]) -> Result<Self> {
        let mut array = Self::zeroed(shape)?;
        array.data.copy_from_slice(bytes);
        Ok(array)
    }
}

/// The array's type, in MLIR's spelling where there is one.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.dtype.element() {
            Some(element) => Shape::new(&self.dims, element).fmt(f),
            None => write!(f, "{}{} of shape {:?}", self.dtype.kind, self.dtype.size, self.dims),
        }
    }
}
