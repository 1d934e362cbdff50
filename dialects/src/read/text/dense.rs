//! Constant tensors: `dense<...>` and `dense_resource<...>`.
//!
//! Weights come as hexadecimal, and are decoded straight into their bytes. MLIR parses lists of numbers.

use rustc_hash::FxHashMap;

use super::{Cursor, Parsed, Parser, fault};
use crate::ir::{Attr, Literal, Shape, Type};

pub const ELIDED: &str = "this constant's values were left out when the module was printed; print it again in full \
    (no large_elements_limit or --mlir-elide-elementsattrs-if-larger), or save it as bytecode";

fn decode_hex(text: &str, at: usize) -> Parsed<Vec<u8>> {
    const DIGITS: [u8; 256] = {
        let (mut digits, mut value) = ([0xff; 256], 0);
        while value < 16 {
            digits[b"0123456789abcdef"[value] as usize] = value as u8;
            digits[b"0123456789ABCDEF"[value] as usize] = value as u8;
            value += 1;
        }
        digits
    };
    let Some(digits) = text.strip_prefix("0x").map(str::as_bytes).filter(|digits| digits.len() % 2 == 0) else {
        return fault(
            at,
            if text.contains("...") { ELIDED } else { "expected \"0x\" and pairs of hexadecimal digits" },
        );
    };
    let (mut bytes, mut worst) = (vec![0; digits.len() / 2], 0);
    for (byte, pair) in bytes.iter_mut().zip(digits.chunks_exact(2)) {
        let (high, low) = (DIGITS[pair[0] as usize], DIGITS[pair[1] as usize]);
        worst |= high | low;
        *byte = high << 4 | low;
    }
    match worst {
        0..16 => Ok(bytes),
        _ if text.contains("...") => fault(at, ELIDED),
        _ => fault(at, "this string has a character that is not a hexadecimal digit"),
    }
}

fn from_bytes(shape: &Shape, bytes: &[u8], at: usize) -> Parsed<Attr> {
    let length = bytes.len() as i64;
    // MLIR packed booleans eight to a byte until 2026, and gives each a byte since.
    if shape.element.is_bool() && shape.count() > 1 && length == (shape.count() + 7) / 8 {
        let flags: Vec<u8> = (0..shape.count() as usize).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
        return Ok(Literal::from_bytes(shape, &flags).attr());
    }
    if length != shape.bytes() && length != shape.element.bytes() {
        return fault(at, format!("{shape} takes {} bytes, but this constant has {length}", shape.bytes()));
    }
    Ok(Literal::from_bytes(shape, bytes).attr())
}

impl<'a> Parser<'a> {
    /// `: type`
    fn constant_type(&mut self) -> Parsed<Type> {
        self.text.expect(":")?;
        let at = self.text.start();
        let ty = self.ty()?;
        match ty.dims() {
            Some(dims) if dims.iter().all(|&size| size >= 0) => Ok(ty),
            _ => fault(at, format!("a constant needs a tensor type of static shape, not {ty}")),
        }
    }

    fn constant_shape(&mut self) -> Parsed<Shape> {
        let at = self.text.start();
        let ty = self.constant_type()?;
        ty.shape().map_or_else(|| fault(at, format!("hloc cannot hold a constant of type {ty}")), Ok)
    }

    /// What follows `dense`, which stands at `start`.
    pub(super) fn dense(&mut self, start: usize) -> Parsed<Attr> {
        let mut ahead = self.text;
        ahead.expect("<")?;
        if ahead.peek() == b'"' {
            let (at, before) = (ahead.at, self.text);
            let hex = ahead.raw_string()?;
            ahead.expect(">")?;
            self.text = ahead;
            match self.constant_type()?.shape() {
                Some(shape) => return from_bytes(&shape, &decode_hex(hex, at)?, start),
                None => self.text = before,
            }
        }
        self.text.skip_brackets()?;
        let literal = self.text.since(start);
        let ty = self.constant_type()?;
        // Ops of other dialects hold tensors of strings.
        let is_strings = ty.element_type().to_string().starts_with('!') && literal.contains('"');
        if ty.element_type().as_element().is_none() && !is_strings {
            return fault(start, format!("hloc cannot hold a constant of type {ty}"));
        }
        self.typed_literal(literal, start, ty)
            .or_else(|error| if literal.contains("...") { fault(start, ELIDED) } else { Err(error) })
    }

    /// What follows `dense_resource`. The blob is at the file's end, after four bytes that give its alignment.
    pub(super) fn dense_resource(&mut self, start: usize) -> Parsed<Attr> {
        self.text.expect("<")?;
        let name = self.text.name("the name of a resource")?;
        self.text.expect(">")?;
        let shape = self.constant_shape()?;
        if self.resources.is_none() {
            self.resources = Some(resources(self.text.text)?);
        }
        let Some(&hex) = self.resources.as_ref().and_then(|resources| resources.get(&name)) else {
            let missing = format!(
                "the values of resource '{name}' are not in this file: its {{-# ... #-}} section was cut off or elided"
            );
            return fault(start, if name == "__elided__" { ELIDED.to_owned() } else { missing });
        };
        let bytes = decode_hex(hex, hex.as_ptr() as usize - self.text.text.as_ptr() as usize)?;
        let bytes = bytes.get(4..).unwrap_or_default();
        if bytes.len() as i64 != shape.bytes() {
            return fault(start, format!("{shape} takes {} bytes, but '{name}' has {}", shape.bytes(), bytes.len()));
        }
        Ok(Literal::from_bytes(&shape, bytes).attr())
    }
}

/// The `name: "0x..."` entries of the file's `{-# ... #-}` section.
fn resources(text: &str) -> Parsed<FxHashMap<String, &str>> {
    let mut blobs = FxHashMap::default();
    let Some(start) = memchr::memmem::rfind(text.as_bytes(), b"{-#") else { return Ok(blobs) };
    let mut text = Cursor { text, at: start + 3 };
    while !text.at_end() && !text.sees("#-}") {
        if text.peek() != b'"' && { text }.word().is_none() {
            text.skip_token()?;
            continue;
        }
        let name = text.name("the name of a resource")?;
        if text.eat(":") && text.peek() == b'"' {
            blobs.insert(name, text.raw_string()?);
        }
    }
    Ok(blobs)
}
