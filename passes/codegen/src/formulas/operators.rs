//! Rust's operators on [`Number`]. They take signedness from the left operand, and fold constant indices.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use hloc_dialects::ir::Element;

use super::{Number, Operand};
use crate::builder::{Arg, Code};

impl Number<'_> {
    fn as_index(self) -> Option<i64> {
        if self.element == Element::I64 && self.lanes == 1 { self.value.known() } else { None }
    }

    pub(super) fn folded(self, other: Self, fold: impl FnOnce(i64, i64) -> Option<i64>) -> Option<Self> {
        Some(self.like(fold(self.as_index()?, other.as_index()?)?))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $signed:ident $unsigned:ident, $fold:expr;)*) => {$(
        impl<'a, Right: Operand<'a>> $trait<Right> for Number<'a> {
            type Output = Self;
            fn $method(self, other: Right) -> Self {
                let other = other.beside(self);
                debug_assert_eq!(self.value.ty(), other.value.ty());
                let emit = if self.element.is_signed() { Code::$signed } else { Code::$unsigned };
                self.folded(other, $fold).unwrap_or_else(|| self.with(emit(&self.code(), self.value, other.value)))
            }
        }
    )*};
}

operators! {
    Add add: add add, i64::checked_add;
    Sub sub: sub sub, i64::checked_sub;
    Mul mul: mul mul, i64::checked_mul;
    Div div: div udiv, i64::checked_div;
    Rem rem: rem urem, i64::checked_rem;
    BitAnd bitand: and and, |x, y| Some(x & y);
    BitOr bitor: or or, |x, y| Some(x | y);
    BitXor bitxor: xor xor, |x, y| Some(x ^ y);
    Shl shl: shl shl, |x, y| x.checked_shl(y.try_into().ok()?);
    Shr shr: ashr lshr, |x, y| x.checked_shr(y.try_into().ok()?);
}

impl Neg for Number<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.code().neg(self.value))
    }
}

impl Not for Number<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ -1
    }
}
