//! The binary layout of the PJRT C API, version 0.81, as far as hloc uses it on either side.
//!
//! A plugin exports one table of functions. Each takes a pointer to a [`Versioned`] struct that holds both its
//! arguments and its answers, and returns null or an error. [`functions`] gives each one's place and its struct.

pub mod arguments;
pub mod functions;

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

pub const VERSION: [c_int; 2] = [0, 81];

/// A client, device, buffer or any other object, which only its plugin can look into.
pub type Handle = *mut c_void;

pub type RawFunction = unsafe extern "C" fn(*mut c_void) -> Handle;

/// A struct behind its own size, which lets later versions of the API add fields at its end.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Versioned<T> {
    pub size: usize,
    pub extensions: *const c_void,
    pub body: T,
}

impl<T> Versioned<T> {
    pub const fn new(body: T) -> Self {
        Self { size: size_of::<Self>(), extensions: null(), body }
    }
}

/// What `GetPjrtApi` points at. An older plugin's table is shorter than this.
#[repr(C)]
pub struct Table {
    pub version: Versioned<[c_int; 2]>,
    pub functions: [Option<RawFunction>; functions::COUNT],
}

/// A place in the [`Table`], and the struct that the function there takes.
pub struct Function<T> {
    pub index: usize,
    pub name: &'static str,
    arguments: PhantomData<T>,
}

/// A pointer and a count.
#[repr(C)]
pub struct Span<T> {
    pub data: *const T,
    pub length: usize,
}

impl<T> Clone for Span<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<T> {}

impl<T> Default for Span<T> {
    fn default() -> Self {
        Self { data: null(), length: 0 }
    }
}

impl<T> Span<T> {
    pub const fn of(members: &[T]) -> Self {
        Self { data: members.as_ptr(), length: members.len() }
    }

    /// A null span is empty.
    ///
    /// # Safety
    /// The members must be there, unchanged, for `'a`.
    pub unsafe fn get<'a>(self) -> &'a [T] {
        if self.data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.length) } }
    }
}

/// An option or an attribute.
pub type NamedValue = Versioned<Named>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Named {
    pub name: Span<u8>,
    pub kind: c_int,
    /// A pointer for text and lists, otherwise the value.
    pub value: u64,
    pub length: usize,
}

impl Named {
    pub const TEXT: c_int = 0;
    pub const INTEGER: c_int = 1;
    pub const INTEGERS: c_int = 2;
    pub const FLOAT: c_int = 3;
    pub const BOOLEAN: c_int = 4;

    fn value(name: &str, kind: c_int, value: u64, length: usize) -> NamedValue {
        Versioned::new(Self { name: Span::of(name.as_bytes()), kind, value, length })
    }

    pub fn text(name: &str, text: &str) -> NamedValue {
        Self::value(name, Self::TEXT, text.as_ptr() as u64, text.len())
    }

    pub fn integer(name: &str, integer: i64) -> NamedValue {
        Self::value(name, Self::INTEGER, integer as u64, 1)
    }

    pub fn boolean(name: &str, is_set: bool) -> NamedValue {
        Self::value(name, Self::BOOLEAN, is_set.into(), 1)
    }

    pub fn float(name: &str, float: f32) -> NamedValue {
        Self::value(name, Self::FLOAT, float.to_bits().into(), 1)
    }

    pub fn integers(name: &str, integers: &[i64]) -> NamedValue {
        Self::value(name, Self::INTEGERS, integers.as_ptr() as u64, integers.len())
    }
}

/// The error codes that hloc's plugin gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    InvalidArgument = 3,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Unimplemented = 12,
    Internal = 13,
}

/// The element types in MLIR's spelling, each at its number.
#[rustfmt::skip]
const ELEMENTS: [&str; 30] = [
    "", "i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "f32", "f64", "bf16", "complex<f32>",
    "complex<f64>", "f8E5M2", "f8E4M3FN", "f8E4M3B11FNUZ", "f8E5M2FNUZ", "f8E4M3FNUZ", "i4", "ui4", "token", "i2",
    "ui2", "f8E4M3", "f8E3M4", "f8E8M0FNU", "f4E2M1FN",
];

pub const TOKEN: c_int = 23;

pub fn element_number(name: &str) -> Option<c_int> {
    ELEMENTS.iter().position(|known| *known == name).map(|number| number as c_int)
}

pub fn element_name(number: c_int) -> Option<&'static str> {
    ELEMENTS.get(usize::try_from(number).ok()?).copied()
}

pub const NULL: Handle = null_mut();
