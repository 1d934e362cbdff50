//! How far an axis is needed, in terms of the sizes known at run time.

use crate::ir::Attr;

/// `(size * scale + offset) / divisor`, rounded down, where `size` is the `hloc.size` of this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub number: i64,
    pub scale: i64,
    pub offset: i64,
    pub divisor: i64,
    /// The least that the size can be.
    pub least: i64,
}

impl Term {
    pub fn constant(offset: i64) -> Self {
        Self { number: -1, scale: 0, offset, divisor: 1, least: 0 }
    }

    /// `self * by + then`. Where it has been divided, that may round up.
    pub fn stepped(self, by: i64, then: i64) -> Self {
        let offset = self.offset.saturating_mul(by).saturating_add(then.saturating_mul(self.divisor));
        Self { scale: self.scale.saturating_mul(by), offset, ..self }.reduced()
    }

    /// Rounds up.
    pub fn divided(self, by: i64) -> Self {
        let shifted = self.stepped(1, by - 1);
        Self { divisor: self.divisor.saturating_mul(by), ..shifted }.reduced()
    }

    fn reduced(self) -> Self {
        let (mut common, mut rest) = (self.divisor, self.scale.abs());
        while rest != 0 {
            (common, rest) = (rest, common % rest);
        }
        Self {
            scale: self.scale / common,
            offset: self.offset.div_euclid(common),
            divisor: self.divisor / common,
            ..self
        }
    }

    /// Whether it is never more than `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        let (own, theirs) = (i128::from(other.divisor), i128::from(self.divisor));
        let slope = i128::from(other.scale) * theirs - i128::from(self.scale) * own;
        let lead = i128::from(other.offset) * theirs - i128::from(self.offset) * own;
        (self.number == other.number || self.scale == 0) && slope >= 0 && slope * i128::from(other.least) + lead >= 0
    }
}

/// The first positions of an axis, as many as the largest of these terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extent(pub Vec<Term>);

impl From<Term> for Extent {
    fn from(term: Term) -> Self {
        Self(vec![term])
    }
}

impl Extent {
    pub fn stepped(&self, by: i64, then: i64) -> Self {
        Self(self.0.iter().map(|term| term.stepped(by, then)).collect())
    }

    pub fn divided(&self, by: i64) -> Self {
        Self(self.0.iter().map(|term| term.divided(by)).collect())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|term| other.0.iter().any(|theirs| term.is_within(theirs)))
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut all = self.clone();
        for &term in &other.0 {
            if !Self::from(term).is_within(&all) {
                all.0.retain(|known| !known.is_within(&term));
                all.0.push(term);
            }
        }
        all
    }

    /// Whether it is ever less than `size`, and short enough to be worth following.
    pub fn can_be_under(&self, size: i64) -> bool {
        self.0.len() <= 6 && self.0.iter().all(|term| !Term::constant(size).is_within(term) && term.scale < 1 << 24)
    }

    pub fn numbers(&self) -> impl Iterator<Item = i64> {
        self.0.iter().filter(|term| term.scale != 0).map(|term| term.number)
    }

    /// Five numbers for each term, and none for a whole axis.
    pub fn attr(extent: Option<&Self>) -> Attr {
        let terms = extent.into_iter().flat_map(|extent| &extent.0);
        Attr::ints(&terms.flat_map(|it| [it.number, it.scale, it.offset, it.divisor, it.least]).collect::<Vec<_>>())
    }

    pub fn from_attr(attr: Attr) -> Option<Self> {
        let term = |&[number, scale, offset, divisor, least]: &[i64; 5]| Term {
            number,
            scale,
            offset,
            divisor: divisor.max(1),
            least,
        };
        Some(Self(attr.as_ints()?.as_chunks().0.iter().map(term).collect())).filter(|extent| !extent.0.is_empty())
    }
}
