//! Real inverse trigonometric and hyperbolic functions in f32 and f64, good to about 2 ulps over the whole range.
//!
//! Odd functions fold their argument with `select`, not with `abs` and `sign`, so that their derivative is right at 0.

use std::f64::consts::LN_2;

use super::term::Term;

/// `f(|x|)` with the sign of `x`.
fn odd(x: Term, f: impl FnOnce(Term) -> Term) -> Term {
    let negative = x.lt(0.0);
    f(x.negate_if(negative)).negate_if(negative)
}

/// Above this, `x^2 + 1` rounds to `x^2`.
pub fn large(x: Term) -> f64 {
    x.by_precision(2f64.powi(13), 2f64.powi(28))
}

/// `exp(x)` as two factors, so that a small multiple of it need not overflow.
pub fn exp_factors(x: Term) -> (Term, Term) {
    let near_overflow = x.gt(x.by_precision(88.0, 709.0));
    let first = x.except(near_overflow, x * 0.5).exp();
    (first, near_overflow.select(first, 1.0))
}

pub fn asin(x: Term) -> Term {
    x.atan2(((1.0 - x) * (1.0 + x)).sqrt())
}

pub fn acos(x: Term) -> Term {
    ((1.0 - x) * (1.0 + x)).sqrt().atan2(x)
}

pub fn atan(x: Term) -> Term {
    x.atan2(x.like(1.0))
}

pub fn asinh(x: Term) -> Term {
    odd(x, |x| {
        let is_large = x.gt(large(x));
        let modest = x.except(is_large, 0.0);
        let square = modest * modest;
        let logarithm = (modest + square / (1.0 + (1.0 + square).sqrt())).except(is_large, x - 1.0).log1p();
        logarithm.except(is_large, logarithm + LN_2)
    })
}

pub fn acosh(x: Term) -> Term {
    let is_large = x.gt(large(x));
    let modest = x.except(is_large, 2.0);
    let excess = modest - 1.0;
    let logarithm = (excess + (excess * (modest + 1.0)).sqrt()).except(is_large, x - 1.0).log1p();
    logarithm.except(is_large, logarithm + LN_2).except(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Term) -> Term {
    odd(x, |x| 0.5 * ((x + x) / (1.0 - x)).log1p())
}

pub fn sinh(x: Term) -> Term {
    odd(x, |x| {
        let near_overflow = x.gt(x.by_precision(88.0, 709.0));
        let t = x.except(near_overflow, x * 0.5).expm1();
        (0.5 * (t + t / (t + 1.0))).except(near_overflow, (0.5 * t) * t)
    })
}

pub fn cosh(x: Term) -> Term {
    let (first, second) = exp_factors(x.negate_if(x.lt(0.0)));
    (0.5 * first) * second + (0.5 / first) / second
}
