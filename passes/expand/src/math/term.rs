//! A tensor with operators, so that a formula reads as it does on paper.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, UnaryOp};

#[derive(Clone, Copy)]
pub struct Term {
    b: Builder,
    pub value: Value,
}

/// A term, or a number that takes the type of the term beside it.
pub trait Operand {
    fn beside(self, model: Term) -> Value;
}

impl Operand for Term {
    fn beside(self, _: Term) -> Value {
        self.value
    }
}

impl Operand for f64 {
    fn beside(self, model: Term) -> Value {
        model.b.like(model.value, self)
    }
}

impl Operand for u64 {
    fn beside(self, model: Term) -> Value {
        model.b.like_int(model.value, self as i64)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $u:ident),*; binary: $($binary:ident $b:ident),*; compare: $($compare:ident $c:ident),*;) => {
        $(pub fn $unary(self) -> Self { self.with(self.b.unary(UnaryOp::$u, self.value)) })*
        $(pub fn $binary(self, other: impl Operand) -> Self { self.binary(BinaryOp::$b, other) })*
        $(pub fn $compare(self, other: impl Operand) -> Self { self.compare(Direction::$c, other) })*
    };
}

impl Term {
    pub fn new(b: &Builder, value: Value) -> Self {
        Self { b: *b, value }
    }

    fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn element(self) -> Element {
        self.value.element()
    }

    pub fn like(self, number: impl Operand) -> Self {
        self.with(number.beside(self))
    }

    pub fn is_double(self) -> bool {
        self.element() == Element::F64
    }

    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand) -> Self {
        self.with(self.b.binary(op, self.value, other.beside(self)))
    }

    pub fn compare(self, direction: Direction, other: impl Operand) -> Self {
        self.with(self.b.compare(direction, self.value, other.beside(self)))
    }

    methods! {
        unary: abs Abs, cbrt Cbrt, cos Cos, exp Exp, exp2 Exp2, expm1 Expm1, floor Floor, is_finite IsFinite, log Log,
            log1p Log1p, round RoundEven, rsqrt Rsqrt, sin Sin, sqrt Sqrt, tan Tan;
        binary: atan2 Atan2, max Max, min Min, pow Pow, shr_arithmetic ShrArithmetic;
        compare: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge;
    }

    pub fn fma(self, factor: Self, addend: impl Operand) -> Self {
        self.with(self.b.fma(self.value, factor.value, addend.beside(self)))
    }

    /// A square that no later addition can be fused with.
    pub fn rounded_square(self) -> Self {
        self.fma(self, 0.0)
    }

    pub fn select(self, yes: Self, no: impl Operand) -> Self {
        self.with(self.b.select(self.value, yes.value, no.beside(yes)))
    }

    /// This, but `other` where `condition` holds.
    pub fn except(self, condition: Self, other: impl Operand) -> Self {
        condition.select(self.like(other), self)
    }

    pub fn negate_if(self, condition: Self) -> Self {
        self.except(condition, -self)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    /// The sign bit of a number, found without a bitcast, which has no derivative.
    pub fn is_negative(self) -> Self {
        self.lt(0.0) | (1.0 / self).lt(0.0)
    }

    /// For a term that is not negative.
    pub fn with_sign_of(self, other: Self) -> Self {
        self.negate_if(other.is_negative())
    }

    pub fn convert(self, element: Element) -> Self {
        self.with(self.b.convert(self.value, element))
    }

    pub fn bitcast(self, element: Element) -> Self {
        self.with(self.b.bitcast(self.value, element))
    }

    /// The unsigned integer with the same bits.
    pub fn bits(self) -> Self {
        Element::unsigned(self.element().bits()).map_or(self, |unsigned| self.bitcast(unsigned))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Operand> $trait<T> for Term {
            type Output = Term;
            fn $method(self, other: T) -> Term {
                self.binary(BinaryOp::$op, other)
            }
        }

        impl $trait<Term> for f64 {
            type Output = Term;
            fn $method(self, other: Term) -> Term {
                other.like(self).binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr ShrLogical
);

impl Neg for Term {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.b.neg(self.value))
    }
}

impl Not for Term {
    type Output = Self;
    fn not(self) -> Self {
        self.with(self.b.not(self.value))
    }
}
