//! Prints arrays as nested lists, with the fewest digits that tell each float from its neighbours.

use std::io::{Result, Write};

use hloc_dialects::ir::{Element, Shape};

/// Small float types are decoded by MLIR, so the thread needs a context.
pub fn print_values(out: &mut impl Write, shape: &Shape, bytes: &[u8]) -> Result<()> {
    if shape.count() == 0 {
        return write!(out, "[]");
    }
    print_nested(out, shape.element, &shape.dims, bytes)
}

fn print_nested(out: &mut impl Write, element: Element, dims: &[i64], bytes: &[u8]) -> Result<()> {
    let Some((&count, inner)) = dims.split_first() else { return write!(out, "{}", scalar(element, bytes)) };
    for (index, part) in bytes.chunks_exact(bytes.len() / count as usize).enumerate() {
        write!(out, "{}", if index == 0 { "[" } else { ", " })?;
        print_nested(out, element, inner, part)?;
    }
    write!(out, "]")
}

fn scalar(element: Element, bytes: &[u8]) -> String {
    if element.is_complex() {
        let (real, imaginary) = bytes.split_at(bytes.len() / 2);
        return format!("({}, {})", scalar(element.real(), real), scalar(element.real(), imaginary));
    }
    let bits = element.truncate(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    match element {
        Element::I1 => (bits != 0).to_string(),
        Element::F64 => format!("{:?}", f64::from_bits(bits)),
        _ if element.is_float() => format!("{:?}", element.decode(bits) as f32),
        _ if element.is_signed() => element.extend(bits).to_string(),
        _ => bits.to_string(),
    }
}
