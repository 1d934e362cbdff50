//! Arrays of floats as lists of real numbers, and random ones. A complex element is two numbers.

use anyhow::Result;
use hloc_dialects::ir::Element;

use crate::arrays::Array;
use crate::interface::Slot;

pub fn is_float(slot: &Slot) -> bool {
    slot.element.is_float() || slot.element.is_complex()
}

/// The distance from 1 to the next number of this type.
pub fn precision(element: Element) -> f64 {
    let real = element.real();
    real.decode(real.encode(1.0) + 1) - 1.0
}

pub fn numbers_per_element(slot: &Slot) -> usize {
    1 + usize::from(slot.element.is_complex())
}

pub fn read(slot: &Slot, array: &Array) -> Vec<f64> {
    let real = slot.element.real();
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    array.data.chunks_exact(real.bytes() as usize).map(|bytes| real.decode(bits(bytes))).collect()
}

pub fn write(slot: &Slot, array: &mut Array, index: usize, number: f64) {
    let real = slot.element.real();
    let size = real.bytes() as usize;
    array.data[index * size..][..size].copy_from_slice(&real.encode(number).to_le_bytes()[..size]);
}

/// How one number is named in a report, such as `input 1 (w)[2, 0]`.
pub fn place(what: &str, position: usize, slot: &Slot, index: usize) -> String {
    let (mut rest, mut coordinates) = (index / numbers_per_element(slot), Vec::new());
    for &size in slot.dims.iter().rev() {
        coordinates.insert(0, rest % size as usize);
        rest /= size as usize;
    }
    let name = slot.name.as_ref().map(|name| format!(" ({})", crate::interface::printable(name))).unwrap_or_default();
    let element = if coordinates.is_empty() { String::new() } else { format!(" at {coordinates:?}") };
    let part = if slot.element.is_complex() { [", real part", ", imaginary part"][index % 2] } else { "" };
    format!("{what} {position}{name}{element}{part}")
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    /// Uniform from 0 up to 1.
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Floats are uniform in the range. Integers, which are often indices or counts, are 0, 1 or 2.
    pub fn array(&mut self, slot: &Slot, (low, high): (f64, f64)) -> Result<Array> {
        let mut array = Array::zeroed(&slot.shape())?;
        let choices = if slot.element.bits() <= 2 { 2.0 } else { 3.0 };
        for index in 0..slot.shape().count() as usize * numbers_per_element(slot) {
            let number =
                if is_float(slot) { low + (high - low) * self.next() } else { (choices * self.next()).floor() };
            write(slot, &mut array, index, number);
        }
        Ok(array)
    }

    /// At most `wanted` different numbers below `count`, one from each of as many equal stretches.
    pub fn sample(&mut self, count: usize, wanted: usize) -> Vec<usize> {
        let stretches = count.min(wanted);
        let start = |stretch: usize| (stretch as u128 * count as u128 / stretches as u128) as usize;
        (0..stretches).map(|at| start(at) + (self.next() * (start(at + 1) - start(at)) as f64) as usize).collect()
    }
}
