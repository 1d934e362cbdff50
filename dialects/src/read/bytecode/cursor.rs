//! The bytecode's primitives: bytes, variable-width integers, lists and sections.

use super::damaged;
use crate::Result;

#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    /// Where `rest` starts in the file, which is what padding aligns.
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(self) -> bool {
        self.rest.is_empty()
    }

    pub fn take(&mut self, length: u64) -> Result<Self> {
        let parts = usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length));
        let (taken, rest) =
            parts.ok_or_else(|| damaged(format!("it lacks {length} bytes at offset {}", self.offset)))?;
        let taken = Self { rest: taken, offset: self.offset };
        *self = Self { rest, offset: self.offset + taken.rest.len() };
        Ok(taken)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The zeros that end the first byte count the bytes that follow.
    pub fn unsigned(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let following = first.trailing_zeros();
        let high = self.take(following.into())?.rest.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (following + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(u64, bool)> {
        let both = self.unsigned()?;
        Ok((both >> 1, both & 1 == 1))
    }

    /// The bit pattern of an integer or a float.
    pub fn bits(&mut self, width: u32) -> Result<u64> {
        if width <= 8 { self.byte().map(u64::from) } else { self.signed().map(|bits| bits as u64) }
    }

    pub fn double(&mut self) -> Result<f64> {
        self.bits(64).map(f64::from_bits)
    }

    /// Checks the length of a list whose members take at least a byte each.
    pub fn fitting(self, count: u64) -> Result<usize> {
        if count > self.rest.len() as u64 {
            return Err(damaged(format!("a list of {count} does not fit at offset {}", self.offset)));
        }
        Ok(count as usize)
    }

    pub fn count(&mut self) -> Result<usize> {
        let count = self.unsigned()?;
        self.fitting(count)
    }

    pub fn list<T>(&mut self, mut member: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| member(self)).collect()
    }

    pub fn integers(&mut self) -> Result<Vec<i64>> {
        self.list(Self::signed)
    }

    /// Bytes with their length in front.
    pub fn blob(&mut self) -> Result<Self> {
        let length = self.unsigned()?;
        self.take(length)
    }

    /// Text that ends with a zero byte.
    pub fn terminated(&mut self) -> Result<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == 0).ok_or_else(|| damaged("a text has no end"))?;
        utf8(&self.take(length as u64 + 1)?.rest[..length])
    }

    pub fn align(&mut self, alignment: u64) -> Result<()> {
        if !alignment.is_power_of_two() {
            return Err(damaged(format!("{alignment} is no alignment")));
        }
        self.take((self.offset as u64).wrapping_neg() & (alignment - 1)).map(drop)
    }

    /// A section's number and its contents.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        let (tag, length) = (self.byte()?, self.unsigned()?);
        if tag & 0x80 != 0 {
            let alignment = self.unsigned()?;
            self.align(alignment)?;
        }
        Ok((tag & 0x7f, self.take(length)?))
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| damaged("a name is not UTF-8"))
}

/// The member of one of the file's tables.
pub fn member<'t, T>(table: &'t [T], index: u64, what: &str) -> Result<&'t T> {
    let member = usize::try_from(index).ok().and_then(|index| table.get(index));
    member.ok_or_else(|| damaged(format!("there is no {what} number {index}")))
}

#[cfg(test)]
mod tests {
    use super::Cursor;

    #[test]
    fn reads_integers_of_every_width() {
        assert_eq!(Cursor::new(&[0xff]).unsigned().unwrap(), 127);
        assert_eq!(Cursor::new(&[0x02, 0x02]).unsigned().unwrap(), 128);
        assert_eq!(Cursor::new(&[0x80, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]).unsigned().unwrap(), (1 << 56) - 1);
        assert_eq!(Cursor::new(&[0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]).signed().unwrap(), i64::MIN);
        assert_eq!(Cursor::new(&[0x03]).signed().unwrap(), -1);
    }

    #[test]
    fn refuses_what_is_not_there() {
        assert!(Cursor::new(&[0x04, 0x00]).unsigned().is_err());
        assert!(Cursor::new(&[0x07, 0x01, 0x01]).integers().is_err());
    }
}
