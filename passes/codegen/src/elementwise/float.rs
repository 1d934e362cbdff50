//! What the vector math shares: the two float formats, polynomials and exact arithmetic.
//!
//! A function is the same sequence of operations at every vector width, so a value that two kernels
//! both compute has the same bits in each.

use hloc_dialects::ir::Element;

use super::coefficients::Polynomial;
use crate::formulas::{Number, Operand};

impl<'a> Number<'a> {
    pub(crate) fn is_single(self) -> bool {
        self.element == Element::F32
    }

    /// `single` for `f32` and `double` for `f64`.
    pub(crate) fn by_format<T>(self, single: T, double: T) -> T {
        if self.is_single() { single } else { double }
    }

    pub(super) fn mantissa_bits(self) -> i64 {
        self.by_format(23, 52)
    }

    pub(super) fn exponent_bias(self) -> i64 {
        self.by_format(127, 1023)
    }

    pub(crate) fn smallest_normal(self) -> f64 {
        self.by_format(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    /// The bit pattern of `constant` in this number's format.
    pub(super) fn pattern(self, constant: f64) -> i64 {
        self.by_format((constant as f32).to_bits().into(), constant.to_bits() as i64)
    }

    pub(super) fn sign_bit(self) -> Self {
        self.bits() & self.pattern(-0.0)
    }

    /// Flips the sign where `sign` has its top bit set. `sign` has no other bit.
    pub(super) fn flip_sign(self, sign: Self) -> Self {
        (self.bits() ^ sign).bitcast(self.element)
    }

    /// Like `min`, but a NaN in `self` stays. One instruction on x86.
    pub(crate) fn at_most(self, limit: impl Operand<'a>) -> Self {
        let limit = limit.beside(self);
        limit.lt(self).select(limit, self)
    }

    /// Like `max`, but a NaN in `self` stays.
    pub(crate) fn at_least(self, limit: impl Operand<'a>) -> Self {
        let limit = limit.beside(self);
        limit.gt(self).select(limit, self)
    }

    /// A power of two that brings this magnitude near 1, and its reciprocal. Both are normal numbers.
    pub(crate) fn normalising_powers(self) -> (Self, Self) {
        let clamped = self.at_least(self.smallest_normal()).at_most(1.0 / self.smallest_normal());
        let exponent = clamped.bits() & self.pattern(f64::INFINITY);
        let inverse = exponent.like(2 * self.pattern(1.0)) - exponent;
        (inverse.bitcast(self.element), exponent.bitcast(self.element))
    }

    /// Horner's rule for the fewest operations, or for long polynomials Estrin's for the shortest chain.
    pub(super) fn polynomial(self, polynomial: &Polynomial) -> Self {
        self.scaled_polynomial(polynomial, 1.0)
    }

    pub(super) fn scaled_polynomial(self, polynomial: &Polynomial, scale: f64) -> Self {
        let coefficients: Vec<f64> =
            self.by_format(polynomial.single, polynomial.double).iter().map(|x| x * scale).collect();
        if self.is_single() {
            return self.horner(&coefficients);
        }
        // The leading terms decide the rounding error, which is least under Horner's rule.
        let (leading, rest) = coefficients.split_at(if coefficients.len() > 8 { 2 } else { 0 });
        leading.iter().rev().fold(self.estrin(rest), |sum, &coefficient| sum.mul_add(self, coefficient))
    }

    pub(super) fn horner(self, coefficients: &[f64]) -> Self {
        let (&last, rest) = coefficients.split_last().expect("a polynomial has a term");
        rest.iter().rev().fold(self.like(last), |sum, &coefficient| sum.mul_add(self, coefficient))
    }

    fn estrin(self, coefficients: &[f64]) -> Self {
        let mut terms: Vec<Self> = coefficients.iter().map(|&coefficient| self.like(coefficient)).collect();
        let mut power = self;
        loop {
            terms =
                terms.chunks(2).map(|pair| pair.get(1).map_or(pair[0], |high| high.mul_add(power, pair[0]))).collect();
            if let [sum] = terms[..] {
                return sum;
            }
            power = power * power;
        }
    }

    /// `r + r^3 P(r^2)`.
    pub(super) fn odd_polynomial(self, polynomial: &Polynomial) -> Self {
        let square = self * self;
        (square * self).mul_add(square.polynomial(polynomial), self)
    }

    /// The rounded product and its rounding error.
    pub(super) fn exact_product(self, other: impl Operand<'a>) -> (Self, Self) {
        let other = other.beside(self);
        let product = self * other;
        if self.has_fma() {
            return (product, self.mul_add(other, -product));
        }
        let halves = |x: Self| {
            let high = (x.bits() & (-1i64 << x.by_format(12, 27))).bitcast(x.element);
            (high, x - high)
        };
        let ((a, a_low), (b, b_low)) = (halves(self), halves(other));
        (product, a * b - product + a * b_low + a_low * b + a_low * b_low)
    }

    /// The rounded sum and its rounding error, where `self` is zero or the larger in magnitude.
    pub(super) fn exact_sum(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, smaller - (sum - self))
    }
}

/// The integer nearest to a product, found by adding a number so large that the fraction is lost.
#[derive(Clone, Copy)]
pub(super) struct Nearest<'a> {
    pub float: Number<'a>,
    /// The low bits hold the integer plus the offset, in two's complement.
    pub low_bits: Number<'a>,
}

impl<'a> Nearest<'a> {
    pub fn to_product(x: Number<'a>, factor: f64, offset: i64) -> Self {
        let shift = ((3i64 << (x.mantissa_bits() - 1)) + offset) as f64;
        let shifted = if factor == 1.0 { x + shift } else { x.mul_add(factor, shift) };
        Self { float: shifted - shift, low_bits: shifted.bits() }
    }

    /// The float whose exponent field is the integer plus the offset.
    pub fn power_of_two(self) -> Number<'a> {
        (self.low_bits << self.float.mantissa_bits()).bitcast(self.float.element)
    }
}
