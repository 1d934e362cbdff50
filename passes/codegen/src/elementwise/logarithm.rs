//! Logarithms, powers and the cube root.
//!
//! With `x = 2^k (1 + f)` and `s = f / (2 + f)`, `log(1 + f) = 2 atanh(s)`, whose series is short.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use hloc_dialects::ir::Element;

use super::coefficients::{LOG, LOG_PRECISE};
use super::exponential::{exp_for_single, exp_of_sum, split_ln2};
use crate::formulas::Number;

/// `k` and `f` of a positive normal number, with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
fn split_normal(x: Number) -> (Number, Number) {
    let (width, least) = (x.mantissa_bits(), x.pattern(FRAC_1_SQRT_2));
    let moved = x.bits() + (x.pattern(1.0) - least);
    let mantissa = ((moved & ((1i64 << width) - 1)) + least).bitcast(x.element);
    // Placing the exponent in the mantissa of 2^width converts it; AVX2 cannot convert an i64.
    let unit = (1i64 << width) as f64;
    let k = ((moved >> width) | x.pattern(unit)).bitcast(x.element) - (unit + x.exponent_bias() as f64);
    (k, mantissa - 1.0)
}

fn split(x: Number) -> (Number, Number) {
    let subnormal = x.lt(x.smallest_normal());
    let (k, f) = split_normal(x * subnormal.select(x.like(2f64.powi(60)), 1.0));
    (k - subnormal.select(x.like(60.0), 0.0), f)
}

/// `f - log(1 + f)`, which is small enough for its rounding errors to vanish.
fn deficit(f: Number) -> Number {
    let s = f / (f + 2.0);
    let (square, half_f_squared) = (s * s, f * f * 0.5);
    (-s).mul_add(square.polynomial(&LOG).mul_add(square, half_f_squared), half_f_squared)
}

/// `result` where `x` is positive and finite, and the logarithm of `x` elsewhere.
fn with_special_cases<'a>(x: Number<'a>, result: Number<'a>) -> Number<'a> {
    let not_positive = x.eq(0.0).select(x.like(f64::NEG_INFINITY), f64::NAN);
    x.gt(0.0).select(x.lt(f64::INFINITY).select(result, x), not_positive)
}

fn assemble<'a>(k: Number<'a>, f: Number<'a>, deficit: Number<'a>) -> Number<'a> {
    let (high, low) = split_ln2(k);
    k.mul_add(high, f - k.mul_add(-low, deficit))
}

pub fn log(x: Number) -> Number {
    let (k, f) = split(x);
    with_special_cases(x, assemble(k, f, deficit(f)))
}

pub fn log2(x: Number) -> Number {
    let (k, f) = split(x);
    let (product, error) = f.exact_product(LOG2_E);
    let error = f.mul_add(x.by_format(1.925963033500011e-8, 2.0355273740931033e-17), error);
    let (sum, lost) = k.exact_sum(product);
    with_special_cases(x, sum + deficit(f).mul_add(-LOG2_E, error + lost))
}

pub fn log1p(x: Number) -> Number {
    let sum = x + 1.0;
    let (k, f) = split_normal(sum);
    let lost = (x - (sum - 1.0)) / sum;
    sum.eq(1.0).select(x, with_special_cases(sum, assemble(k, f, deficit(f) - lost)))
}

/// The logarithm of a positive finite `f64` as a sum of two, good to 66 bits.
fn precise_log(x: Number) -> (Number, Number) {
    let (k, f) = split(x);
    let (divisor, divisor_low) = x.like(2.0).exact_sum(f);
    let reciprocal = x.like(1.0) / divisor;
    let s = f * reciprocal;
    let (back, back_low) = s.exact_product(divisor);
    let s_low = (-s).mul_add(divisor_low, f - back - back_low) * reciprocal;

    let (square, square_low) = s.exact_product(s);
    let (cube, cube_low) = square.exact_product(s);
    let (third, third_low) = cube.exact_product(2.0 / 3.0);
    let third_low = square_low.mul_add(s, cube_low).mul_add(2.0 / 3.0, cube.mul_add(3.700743415417188e-17, third_low));
    let rest = (cube * square).mul_add(square.polynomial(&LOG_PRECISE), third_low);
    // The slope of 2 atanh(s) is 2 (1 + s^2 + s^4 + ...).
    let rest = (s_low * 2.0).mul_add(square.mul_add(square, square) + 1.0, rest);

    let (ln2_high, ln2_low) = split_ln2(x);
    let (series, series_low) = (s * 2.0).exact_sum(third);
    let (sum, sum_low) = (k * ln2_high).exact_sum(series);
    sum.exact_sum(k.mul_add(ln2_low, sum_low + series_low) + rest)
}

fn pow_of_magnitude<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    if x.is_single() {
        let (x, y) = (x.cast(Element::F64), y.cast(Element::F64));
        let (k, f) = split_normal(x);
        let s = f / (f + 2.0);
        let square = s * s;
        let series = square.horner(LOG_PRECISE.single).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
        return exp_for_single(y * with_special_cases(x, k.mul_add(LN_2, s * series))).cast(Element::F32);
    }
    let (high, low) = precise_log(x);
    let (product, error) = y.exact_product(with_special_cases(x, high));
    exp_of_sum(product, y.mul_add(low, error))
}

/// With the special cases of C's `pow`.
pub fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    match y.as_constant() {
        Some(0.0) => return x.like(1.0),
        Some(1.0) => return x,
        Some(2.0) => return x * x,
        Some(-1.0) => return x.like(1.0) / x,
        Some(0.5) => return x.eq(f64::NEG_INFINITY).select(-x, x.sqrt().abs()),
        _ => {}
    }
    let magnitude = x.abs();
    let is_one = y.eq(0.0) | x.eq(1.0) | (magnitude.eq(1.0) & !y.is_nan());
    let result = is_one.select(x.like(1.0), pow_of_magnitude(magnitude, y));
    let (whole, half) = (y.floor().eq(y), y * 0.5);
    let odd = whole & half.floor().ne(half) & y.abs().ge(1.0);
    let signed = result.flip_sign(odd.select(x.sign_bit(), 0));
    (x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !whole).select(x.like(f64::NAN), signed)
}

/// Newton's method, from a third of the bit pattern.
pub fn cbrt(x: Number) -> Number {
    let subnormal = x.abs().lt(x.smallest_normal());
    let magnitude = x.abs() * subnormal.select(x.like(2f64.powi(60)), 1.0);
    let dropped = x.by_format(0, 32);
    let top = (magnitude.bits() >> dropped).cast(Element::I32);
    let third = (top.cast(Element::F32) * (1.0 / 3.0)).cast(Element::I32);
    // Two thirds of the pattern of 1 restore the bias. A little less centres the error, at 3%.
    let bias =
        ((x.pattern(1.0) >> dropped) as f64 * (2.0 / 3.0)) as i64 - ((x.pattern(2.0) - x.pattern(1.0)) >> dropped) / 30;
    let mut root = ((third + bias).cast(x.bits().element) << dropped).bitcast(x.element);
    for _ in 0..x.by_format(3, 4) {
        root = (magnitude / (root * root) - root).mul_add(1.0 / 3.0, root);
    }
    let root = root * subnormal.select(x.like(2f64.powi(-20)), 1.0);
    (magnitude.gt(0.0) & magnitude.lt(f64::INFINITY)).select(root.flip_sign(x.sign_bit()), x)
}
