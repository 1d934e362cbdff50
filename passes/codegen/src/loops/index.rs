//! Symbolic indices: sums of atoms with constant coefficients, each with the range it is known to lie in.
//!
//! A remainder is `x - c * (x / c)`, so an index that is taken apart and put together again cancels to what it was.

use std::hash::{Hash, Hasher};

pub type AtomId = usize;

#[derive(Clone)]
pub struct Index {
    /// Sorted by atom, with no zero coefficient.
    pub terms: Vec<(AtomId, i64)>,
    pub offset: i64,
    /// Both ends are included. Not part of the index's identity.
    pub range: (i64, i64),
}

impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset && self.terms == other.terms
    }
}

impl Eq for Index {}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.terms.iter().try_for_each(|(atom, step)| write!(f, "{step}*a{atom} + "))?;
        write!(f, "{}", self.offset)
    }
}

impl Hash for Index {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.terms, self.offset).hash(state);
    }
}

impl Index {
    pub fn constant(value: i64) -> Self {
        Self { terms: Vec::new(), offset: value, range: (value, value) }
    }

    pub fn of_atom(atom: AtomId, range: (i64, i64)) -> Self {
        Self { terms: vec![(atom, 1)], offset: 0, range }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.offset)
    }

    pub fn coefficient(&self, atom: AtomId) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    pub fn shifted(&self, by: i64) -> Self {
        let range = (self.range.0.saturating_add(by), self.range.1.saturating_add(by));
        Self { terms: self.terms.clone(), offset: self.offset.wrapping_add(by), range }
    }

    pub fn scaled(&self, by: i64) -> Self {
        if by == 0 {
            return Self::constant(0);
        }
        let ends = [self.range.0, self.range.1].map(|end| end.saturating_mul(by));
        let terms = self.terms.iter().map(|&(atom, coefficient)| (atom, coefficient.wrapping_mul(by))).collect();
        Self { terms, offset: self.offset.wrapping_mul(by), range: (ends[0].min(ends[1]), ends[0].max(ends[1])) }
    }

    /// The sum, with the range that interval arithmetic gives.
    pub fn plus(&self, other: &Self) -> Self {
        let mut terms = self.terms.clone();
        for &(atom, coefficient) in &other.terms {
            match terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(coefficient),
                Err(at) => terms.insert(at, (atom, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        let range = (self.range.0.saturating_add(other.range.0), self.range.1.saturating_add(other.range.1));
        Self { terms, offset: self.offset.wrapping_add(other.offset), range }
    }

    pub fn within(mut self, (low, high): (i64, i64)) -> Self {
        self.range = (self.range.0.max(low), self.range.1.min(high));
        if self.range.0 == self.range.1 { Self::constant(self.range.0) } else { self }
    }

    pub fn lies_in(&self, count: i64) -> bool {
        self.range.0 >= 0 && self.range.1 < count
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
