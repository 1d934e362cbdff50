//! Sine, cosine, tangent and `atan2`.
//!
//! The first three write `|x| = n pi/2 + r`. Sine and cosine compute both polynomials in `r` with the same
//! operations, so LLVM keeps one copy when a program needs the two. Arguments too large for that go to libm.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4};

use hloc_dialects::ir::Element;

use super::coefficients::{ATAN, COS, SIN, TAN};
use super::float::Nearest;
use crate::formulas::Number;

/// Parts of pi/2. Without FMA all but the last are short, so that their products with `n` are exact.
const FUSED_SINGLE: [f64; 3] = [FRAC_PI_2, -4.371138828673793e-8, -1.7151245100058819e-15];
const FUSED_DOUBLE: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
const UNFUSED: [f64; 4] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

fn largest_reducible(x: Number) -> f64 {
    x.by_format(1e5, if x.has_fma() { 1e9 } else { 1e6 })
}

struct Reduced<'a> {
    /// Its two low bits are the quadrant.
    quadrant: Number<'a>,
    r: Number<'a>,
    /// `r` before the last, tiny correction: good enough for the higher terms, and ready sooner.
    early: Number<'a>,
}

impl<'a> Reduced<'a> {
    fn new(x: Number<'a>) -> Self {
        let n = Nearest::to_product(x.abs(), FRAC_2_PI, 0);
        let (parts, element) = if x.has_fma() {
            (x.by_format(&FUSED_SINGLE[..], &FUSED_DOUBLE[..]), x.element)
        } else {
            (&UNFUSED[..x.by_format(3, 4)], Element::F64)
        };
        let (multiple, mut r) = (n.float.cast(element), x.abs().cast(element));
        let mut early = r;
        for part in parts {
            (early, r) = (r, multiple.mul_add(-part, r));
        }
        Self { quadrant: n.low_bits, r: r.cast(x.element), early: early.cast(x.element) }
    }

    /// The sine and the cosine of `x`.
    fn sine_and_cosine(&self, x: Number<'a>) -> [Number<'a>; 2] {
        // Each polynomial goes to one of the two, so its sign can go on its terms while it is being evaluated.
        let (is_odd, second_half) = (self.sign(self.quadrant, 0), self.sign(self.quadrant, 1));
        let unit = |sign: Number<'a>| x.like(1.0).flip_sign(sign);
        let odd_unit = unit(second_half ^ (is_odd | x.sign_bit()));
        let even_unit = unit(second_half ^ (is_odd & x.sign_bit()));
        let square = self.early * self.early;
        let odd = (square * (self.early * odd_unit)).mul_add(square.polynomial(&SIN), self.r * odd_unit);
        let signed_square = square * even_unit;
        let even = (square * signed_square).mul_add(square.polynomial(&COS), signed_square.mul_add(-0.5, even_unit));
        [self.by_parity(odd, even), self.by_parity(even, odd)]
    }

    /// The same bits in fewer operations, where throughput counts and not latency.
    fn sine_and_cosine_of_vector(&self, x: Number<'a>) -> [Number<'a>; 2] {
        let square = self.early * self.early;
        let odd = (square * self.early).mul_add(square.polynomial(&SIN), self.r);
        let even = (square * square).mul_add(square.polynomial(&COS), square.mul_add(-0.5, 1.0));
        [
            self.by_parity(odd, even).flip_sign(self.sign(self.quadrant, 1) ^ x.sign_bit()),
            self.by_parity(even, odd).flip_sign(self.sign(self.quadrant + 1, 1)),
        ]
    }

    /// Bit `bit` of `count`, as a sign bit.
    fn sign(&self, count: Number<'a>, bit: i64) -> Number<'a> {
        (count << (self.r.by_format(31, 63) - bit)) & self.r.pattern(-0.0)
    }

    fn by_parity(&self, even: Number<'a>, odd: Number<'a>) -> Number<'a> {
        let sign = self.sign(self.quadrant, 0);
        // For scalars x86 blends by a comparison of floats, but branches on one of integers.
        let is_odd = if self.r.is_vector() { sign.signed().lt(0) } else { self.r.like(1.0).flip_sign(sign).lt(0.0) };
        is_odd.select(odd, even)
    }
}

fn sine_and_cosine(x: Number) -> [Number; 2] {
    let reduced = Reduced::new(x);
    if x.is_vector() { reduced.sine_and_cosine_of_vector(x) } else { reduced.sine_and_cosine(x) }
}

/// Replaces `result` by libm's `function` in the lanes where `x` is huge.
fn with_huge_arguments<'a>(x: Number<'a>, result: Number<'a>, function: &str) -> Number<'a> {
    let huge = x.abs().gt(largest_reducible(x));
    huge.any().rarely(result, || {
        huge.select(x.map_lanes(|lane| lane.cast(Element::F64).call_libm(function).cast(x.element)), result)
    })
}

pub fn sin(x: Number) -> Number {
    with_huge_arguments(x, sine_and_cosine(x)[0], "sin")
}

pub fn cos(x: Number) -> Number {
    with_huge_arguments(x, sine_and_cosine(x)[1], "cos")
}

pub fn tan(x: Number) -> Number {
    let reduced = Reduced::new(x);
    let tangent = reduced.r.odd_polynomial(&TAN);
    with_huge_arguments(x, reduced.by_parity(tangent, x.like(-1.0) / tangent).flip_sign(x.sign_bit()), "tan")
}

/// A multiple of pi/4 plus the arctangent of a ratio of at most 1/2.
pub fn atan2<'a>(y: Number<'a>, x: Number<'a>) -> Number<'a> {
    let steep = y.abs().gt(x.abs());
    let (small, large) = (steep.select(x.abs(), y.abs()), steep.select(y.abs(), x.abs()));
    let diagonal = (small + small).gt(large) & small.gt(large * 0.25) | small.eq(f64::INFINITY);
    // Halving keeps the sum finite.
    let scale = large.gt(1.0).select(x.like(0.5), 1.0);
    let numerator = diagonal.select((small - large) * scale, small);
    let denominator = diagonal.select(small.mul_add(scale, large * scale), large);
    let angle = small.eq(large).select(x.like(0.0), numerator / denominator).odd_polynomial(&ATAN);

    let mut octants = diagonal.select(x.like(1.0), 0.0);
    let backwards = x.bits().signed().lt(0);
    octants = steep.select(x.like(2.0) - octants, octants);
    octants = backwards.select(x.like(4.0) - octants, octants);
    let angle = (steep ^ backwards).select(-angle, angle);
    let (high, low) = x.by_format((0.7853982448577881, -8.146034247147327e-8), (FRAC_PI_4, 3.061616997868383e-17));
    octants.mul_add(high, octants.mul_add(low, angle)).flip_sign(y.sign_bit())
}
