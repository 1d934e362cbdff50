//! The exponential and the functions made from it. Each writes `x = n ln 2 + r` and fits a polynomial in `r`.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{ERF, ERFC, EXP, EXP2, EXPM1, TANH};
use super::float::Nearest;
use crate::formulas::Number;

/// ln 2 in two parts. Any exponent times the first is exact.
pub(super) fn split_ln2(x: Number) -> (f64, f64) {
    x.by_format((0.693145751953125, 1.428606765330187e-6), (0.6931471805601177, -1.7239444525614835e-13))
}

fn reduce(x: Number, offset: i64) -> (Nearest, Number) {
    let n = Nearest::to_product(x, LOG2_E, offset);
    let (high, low) = split_ln2(x);
    (n, n.float.mul_add(-low, n.float.mul_add(-high, x)))
}

fn exp_of_remainder(r: Number) -> Number {
    r.polynomial(&EXP).mul_add(r, 1.0).mul_add(r, 1.0)
}

/// Multiplies by `2^n` in two steps, so that overflow and subnormal results come out right.
/// `n` is offset by twice the exponent's bias.
fn scale<'a>(x: Number<'a>, n: Nearest<'a>) -> Number<'a> {
    let first = (n.low_bits >> 1) << x.mantissa_bits();
    let second = (n.low_bits << x.mantissa_bits()) - first;
    x * first.bitcast(x.element) * second.bitcast(x.element)
}

/// Past this `exp` is zero or infinite, and up to it `scale` works.
pub(super) fn exp_limit(x: Number) -> f64 {
    x.by_format(170.0, 1400.0)
}

pub fn exp(x: Number) -> Number {
    let ([low, high], limit) = (x.bounds(), exp_limit(x));
    if high > 1.0 {
        let (n, r) = reduce(x.at_most(limit).at_least(-limit), 2 * x.exponent_bias());
        return scale(exp_of_remainder(r), n);
    }
    // No result is large, so a raised exponent has room for the subnormal ones. The bits are the same.
    let (least, raised) = (x.by_format(-120.0, -780.0), x.by_format(64, 128));
    let (n, r) = reduce(if low >= least { x } else { x.at_least(least) }, x.exponent_bias() + raised);
    let unit = 0.5f64.powi(raised as i32);
    r.scaled_polynomial(&EXP, unit).mul_add(r, unit).mul_add(r, unit) * n.power_of_two()
}

/// `exp(high + low)`, for a `low` of a few ulps of `high`.
pub(super) fn exp_of_sum<'a>(high: Number<'a>, low: Number<'a>) -> Number<'a> {
    let clamped = high.at_most(exp_limit(high)).at_least(-exp_limit(high));
    let (n, r) = reduce(clamped, 2 * high.exponent_bias());
    scale(exp_of_remainder(r + clamped.eq(high).select(low, 0.0)), n)
}

pub fn exp2(x: Number) -> Number {
    let limit = x.by_format(250.0, 2000.0);
    let x = x.at_most(limit).at_least(-limit);
    let n = Nearest::to_product(x, 1.0, 2 * x.exponent_bias());
    let r = x - n.float;
    scale(r.polynomial(&EXP2).mul_add(r, 1.0), n)
}

/// `exp` of an `f64`, to the accuracy and over the range of an `f32`.
pub(super) fn exp_for_single(x: Number) -> Number {
    let x = x.at_most(200.0).at_least(-200.0);
    let n = Nearest::to_product(x, LOG2_E, x.exponent_bias());
    let r = n.float.mul_add(-LN_2, x);
    r.horner(EXP.single).mul_add(r, 1.0).mul_add(r, 1.0) * n.power_of_two()
}

pub fn expm1(x: Number) -> Number {
    // Half of 2^n, since 2^n itself can overflow where the result does not.
    let (n, r) = reduce(x.at_most(x.by_format(89.0, 710.0)).at_least(-40.0), x.exponent_bias() - 1);
    let half = n.power_of_two();
    let tail = r * r * r.polynomial(&EXPM1);
    let result = half.mul_add(tail, half.mul_add(r, half - 0.5)) * 2.0;
    x.abs().lt(1e-30).select(x, result)
}

/// Results that would be subnormal may be zero.
pub fn logistic(x: Number) -> Number {
    // At the upper limit 2^n is infinite.
    let (n, r) = reduce((-x).at_most(x.by_format(88.7, 709.7)).at_least(-40.0), x.exponent_bias());
    x.like(1.0) / exp_of_remainder(r).mul_add(n.power_of_two(), 1.0)
}

/// The addition formula on `x = n ln(2)/2 + r`, in which `tanh(n ln(2)/2) = (2^n - 1) / (2^n + 1)`.
pub fn tanh(x: Number) -> Number {
    let magnitude = x.abs().at_most(20.0);
    let n = Nearest::to_product(magnitude, 2.0 * LOG2_E, x.exponent_bias());
    let r = if x.is_single() && x.has_fma() {
        n.float.mul_add(-LN_2 / 2.0, magnitude)
    } else {
        let (high, low) = split_ln2(x);
        n.float.mul_add(-low / 2.0, n.float.mul_add(-high / 2.0, magnitude))
    };
    let t = r.odd_polynomial(&TANH);
    let power = n.power_of_two();
    let (below, above) = (power - 1.0, power + 1.0);
    (t.mul_add(above, below) / t.mul_add(below, above)).flip_sign(x.sign_bit())
}

pub fn erf(x: Number) -> Number {
    let magnitude = x.abs().at_most(x.by_format(4.0, 6.0));
    let near = (magnitude * magnitude).polynomial(&ERF).mul_add(magnitude, magnitude);
    let exponent = (magnitude - 1.0).polynomial(&ERFC);
    let n = Nearest::to_product(exponent, 1.0, x.exponent_bias());
    let r = exponent - n.float;
    let far = (-n.power_of_two()).mul_add(r.polynomial(&EXP2).mul_add(r, 1.0), 1.0);
    magnitude.ge(1.0).select(far, near).flip_sign(x.sign_bit())
}
