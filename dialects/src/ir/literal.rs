//! The contents of a constant tensor, held by MLIR as a dense attribute.

use std::borrow::Cow;

use mlir_sys::*;

use super::{Attr, Element, Shape};

/// Elements are numbered in row-major order. In a complex literal, [`bits`](Self::bits), [`float`](Self::float) and
/// the `from_*` constructors count parts: the real part of element `i` is at `2 * i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    attr: Attr,
    element: Element,
    count: usize,
}

impl Literal {
    pub(super) fn from_attr(attr: Attr) -> Option<Self> {
        let shape = unsafe { mlirAttributeIsADenseElements(attr.raw()) }.then(|| attr.ty().shape())??;
        Some(Self { attr, element: shape.element, count: shape.count() as usize })
    }

    /// From little-endian bytes, one byte for each element under 9 bits. The bytes of one element make a splat.
    pub fn from_bytes(shape: &Shape, bytes: &[u8]) -> Self {
        let bytes = if shape.count() == 0 { &[] } else { bytes };
        assert!([shape.element.bytes(), shape.bytes()].contains(&(bytes.len() as i64)), "wrong size for {shape}");
        let stored: Cow<[u8]> = match shape.element {
            // MLIR packs booleans, and spells their splat as a full byte.
            Element::I1 if !bytes.is_empty() && bytes.iter().all(|&byte| (byte != 0) == (bytes[0] != 0)) => {
                vec![if bytes[0] == 0 { 0 } else { 0xff }].into()
            }
            Element::I1 => {
                let pack = |eight: &[u8]| eight.iter().rev().fold(0, |packed, &byte| packed << 1 | u8::from(byte != 0));
                bytes.chunks(8).map(pack).collect()
            }
            narrow if narrow.bits() < 8 => bytes.iter().map(|&byte| narrow.truncate(byte.into()) as u8).collect(),
            _ => bytes.into(),
        };
        let raw = unsafe { mlirDenseElementsAttrRawBufferGet(shape.ty().raw(), stored.len(), stored.as_ptr().cast()) };
        let attr = Attr::from_raw(raw).expect("a buffer of the right size");
        Self { attr, element: shape.element, count: shape.count() as usize }
    }

    pub fn from_bits(shape: &Shape, bits: impl IntoIterator<Item = u64>) -> Self {
        let width = shape.element.real().bytes() as usize;
        let mut bytes = Vec::new();
        bits.into_iter().for_each(|bits| bytes.extend_from_slice(&bits.to_le_bytes()[..width]));
        Self::from_bytes(shape, &bytes)
    }

    pub fn from_floats(shape: &Shape, values: &[f64]) -> Self {
        Self::from_bits(shape, values.iter().map(|&value| shape.element.real().encode(value)))
    }

    pub fn from_ints(shape: &Shape, values: &[i64]) -> Self {
        let part = shape.element.real();
        let encode = |&value: &i64| if part.is_integer() { value as u64 } else { part.encode(value as f64) };
        Self::from_bits(shape, values.iter().map(encode))
    }

    /// Every element set to one real number.
    pub fn splat(shape: &Shape, value: f64) -> Self {
        Self::from_floats(shape, &[value, 0.0][..1 + usize::from(shape.element.is_complex())])
    }

    pub fn attr(self) -> Attr {
        self.attr
    }

    pub fn shape(self) -> Shape {
        self.attr.ty().shape().expect("a literal has a shape")
    }

    pub fn element(self) -> Element {
        self.element
    }

    pub fn count(self) -> usize {
        self.count
    }

    /// Whether there is at least one element and all are the same.
    pub fn is_splat(self) -> bool {
        self.count == 1 || self.count > 1 && unsafe { mlirDenseElementsAttrIsSplat(self.attr.raw()) }
    }

    /// The same elements under other dimensions. A splat may change its size.
    pub fn reshaped(self, dims: &[i64]) -> Self {
        let shape = Shape::new(dims, self.element);
        if self.is_splat() {
            return Self::from_bits(&shape, (0..self.parts()).map(|part| self.bits(part)));
        }
        Self::from_bytes(&shape, &self.bytes())
    }

    pub fn bits(self, index: usize) -> u64 {
        let index = if self.is_splat() { index % self.parts() } else { index };
        let stored = self.stored();
        if self.element.is_bool() {
            return u64::from(stored[index / 8] >> (index % 8) & 1);
        }
        let width = self.element.real().bytes() as usize;
        let mut bytes = [0; 8];
        bytes[..width].copy_from_slice(&stored[index * width..][..width]);
        self.element.real().truncate(u64::from_le_bytes(bytes))
    }

    /// An element of an integer or boolean literal.
    pub fn int(self, index: usize) -> i64 {
        self.element.extend(self.bits(index))
    }

    /// An element of any literal, as the nearest `f64`.
    pub fn float(self, index: usize) -> f64 {
        self.element.real().decode(self.bits(index))
    }

    pub fn ints(self) -> Vec<i64> {
        (0..self.count).map(|index| self.int(index)).collect()
    }

    pub fn floats(self) -> Vec<f64> {
        (0..self.count * self.parts()).map(|index| self.float(index)).collect()
    }

    /// Every element, laid out as [`from_bytes`](Self::from_bytes) takes them. Borrowed unless splat or boolean.
    pub fn bytes(self) -> Cow<'static, [u8]> {
        if self.element.is_bool() {
            (0..self.count).map(|index| self.bits(index) as u8).collect()
        } else if self.is_splat() {
            self.stored().repeat(self.count).into()
        } else {
            self.stored().into()
        }
    }

    fn parts(self) -> usize {
        1 + usize::from(self.element.is_complex())
    }

    fn stored(self) -> &'static [u8] {
        let count = if self.is_splat() { 1 } else { self.count };
        let length = if self.element.is_bool() { count.div_ceil(8) } else { count * self.element.bytes() as usize };
        if length == 0 {
            return &[];
        }
        unsafe { std::slice::from_raw_parts(mlirDenseElementsAttrGetRawData(self.attr.raw()).cast(), length) }
    }
}
