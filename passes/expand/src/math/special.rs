//! Error, gamma, zeta and Bessel functions in f32 and f64.
//!
//! Every range of a function is evaluated and the right one selected, so ranges share their logarithms and divisions.

use std::f64::consts::{PI, TAU};

use super::coefficients::{self, Polynomial};
use super::term::Term;

/// B2, B4, B6, ...
const BERNOULLI: [f64; 12] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
    -174611.0 / 330.0,
    854513.0 / 138.0,
    -236364091.0 / 2730.0,
];

/// Lowest degree first.
fn horner(x: Term, coefficients: &[f64]) -> Term {
    let terms = coefficients.iter().rev().map(|&coefficient| x.like(coefficient));
    terms.reduce(|sum, coefficient| sum.fma(x, coefficient)).unwrap_or_else(|| x.like(0.0))
}

fn evaluate(polynomial: &Polynomial, x: Term) -> Term {
    horner(x, x.by_precision(polynomial.single, polynomial.double))
}

/// The even and the odd terms apart, which halves the chain. The leading terms decide the error, and stay in order.
fn evaluate_in_halves(polynomial: &Polynomial, x: Term) -> Term {
    let (leading, rest) = x.by_precision(polynomial.single, polynomial.double).split_at(2);
    let half = |first: usize| horner(x * x, &rest.iter().copied().skip(first).step_by(2).collect::<Vec<_>>());
    leading.iter().rev().fold(half(1).fma(x, half(0)), |sum, &coefficient| sum.fma(x, coefficient))
}

fn balanced_product(factors: &[Term]) -> Term {
    let (first, second) = factors.split_at(factors.len() / 2);
    if first.is_empty() { second[0] } else { balanced_product(first) * balanced_product(second) }
}

/// The polynomial in `x` whose coefficients are `B(2k) / divisor(2k)`.
fn bernoulli_series(x: Term, terms: usize, divisor: impl Fn(f64) -> f64) -> Term {
    let coefficients: Vec<f64> = (0..terms).map(|k| BERNOULLI[k] / divisor(2.0 * k as f64 + 2.0)).collect();
    horner(x, &coefficients)
}

/// For consumers of plain StableHLO; hloc's own code generator has a faster one.
pub fn erf(x: Term) -> Term {
    let mut factorial = 1.0;
    let taylor: Vec<f64> = (0..x.by_precision(11, 19))
        .map(|n| {
            let coefficient = std::f64::consts::FRAC_2_SQRT_PI / (factorial * f64::from(2 * n + 1));
            factorial *= -f64::from(n + 1);
            coefficient
        })
        .collect();
    let is_small = x.abs().lt(1.0);
    let small = is_small.select(x, 0.0);
    is_small.select(small * horner(small * small, &taylor), (1.0 - erfc_of_positive(x.abs())).negate_if(x.lt(0.0)))
}

fn erfc_of_positive(x: Term) -> Term {
    let x = x.min(x.by_precision(10.4, 27.5));
    let t = 2.0 / (2.0 + x);
    let scaled = t * evaluate(&coefficients::ERFC, t - 0.5);
    // The rounding error of the square would be magnified by the exponential.
    let square = x.rounded_square();
    let correction = (-x).fma(x, square);
    scaled.fma(correction, scaled) * (-square).exp()
}

pub fn erfc(x: Term) -> Term {
    let negative = x.lt(0.0);
    let tail = erfc_of_positive(x.negate_if(negative));
    tail.except(negative, 2.0 - tail).except(x.eq(0.0), 1.0 - x * std::f64::consts::FRAC_2_SQRT_PI)
}

pub fn erf_inv(x: Term) -> Term {
    let w = -((1.0 - x) * (1.0 + x)).log();
    let root = w.max(5.0).sqrt();
    let mut tail = evaluate(&coefficients::ERF_INV_TAIL, root - 3.0);
    if x.is_double() {
        tail = tail.except(w.ge(16.0), evaluate(&coefficients::ERF_INV_FAR_TAIL, root - 5.0));
    }
    let ratio = w.lt(5.0).select(evaluate(&coefficients::ERF_INV_CENTRE, w - 2.5), tail);
    x * ratio.except(x.abs().eq(1.0), f64::INFINITY)
}

/// Where the asymptotic series of the gamma functions take over.
fn asymptotic_start(x: Term) -> u32 {
    x.by_precision(6, 10)
}

/// `sin(pi r) / pi` for `|r| <= 1/2`, which needs no range reduction.
fn sin_pi_over_pi(r: Term) -> Term {
    let next = |&(n, term): &(f64, f64)| Some((n + 2.0, -term * PI * PI / ((n + 1.0) * (n + 2.0))));
    let taylor = std::iter::successors(Some((1.0, 1.0)), next).map(|(_, term)| term);
    r * horner(r * r, &taylor.take(r.by_precision(7, 11)).collect::<Vec<_>>())
}

pub fn lgamma(x: Term) -> Term {
    let reflect = x.lt(-0.5);
    let y = x.except(reflect, 1.0 - x);
    let start = asymptotic_start(x);
    let is_large = y.ge(f64::from(start));

    // Move to 2 + z, where the zeros at 1 and 2 keep their relative accuracy.
    let nearest = y.round();
    let z = y - nearest;
    let factor = |k: u32| nearest.ge(f64::from(k + 2)).select(y - f64::from(k), 1.0);
    let product = balanced_product(&(1..start - 1).map(factor).collect::<Vec<_>>());
    let product = product.except(nearest.eq(1.0) | is_large, y).except(nearest.eq(0.0), y.fma(y, y).abs());
    let logarithm = product.log();
    let near = z * evaluate_in_halves(&coefficients::LGAMMA, z) + logarithm.negate_if(nearest.lt(2.0));

    let inverse = 1.0 / y;
    let series = inverse * bernoulli_series(inverse * inverse, x.by_precision(3, 8), |n| n * (n - 1.0));
    let stirling = (y - 0.5).fma(logarithm - 1.0, series + (0.5 * TAU.ln() - 0.5));

    let positive = is_large.select(stirling, near);
    let reflected = -sin_pi_over_pi(x - x.round()).abs().log() - positive;
    let is_pole = x.le(0.0) & x.eq(x.round());
    positive.except(reflect, reflected).except(is_pole | x.is_infinite(), f64::INFINITY)
}

pub fn digamma(x: Term) -> Term {
    // The positive zero, split so that the first part is exact in f32.
    const ROOT: (f64, f64) = (1.4616321325302124, 1.2438149938918909e-08);
    let reflect = x.lt(0.0);
    let y = x.except(reflect, 1.0 - x);
    let start = asymptotic_start(x);

    // Move to 1 + fraction; the sum of reciprocals that this costs is kept as one quotient.
    let whole = y.floor();
    let fraction = y - whole;
    let below_one = whole.lt(1.0);
    let (mut numerator, mut denominator) = (below_one.select(y.like(-1.0), 0.0), below_one.select(y, 1.0));
    for k in 1..start - 1 {
        let (applies, step) = (whole.gt(f64::from(k)), y - f64::from(k));
        numerator = numerator.except(applies, numerator.fma(step, denominator));
        denominator = denominator.except(applies, denominator * step);
    }
    let from_root = (fraction - (ROOT.0 - 1.0)) - ROOT.1;
    let near =
        from_root * evaluate(&coefficients::DIGAMMA, fraction - 0.5) / (1.0 + fraction) + numerator / denominator;

    let inverse = 1.0 / y;
    let square = inverse * inverse;
    let far = y.log() - inverse.fma(x.like(0.5), square * bernoulli_series(square, x.by_precision(3, 8), |n| n));

    let positive = y.ge(f64::from(start)).select(far, near);
    let is_pole = x.le(0.0) & x.eq(x.round());
    positive.except(reflect, positive - PI / (PI * (x - x.round())).tan()).except(is_pole, f64::NAN)
}

/// Hurwitz's zeta function, by Euler-Maclaurin summation.
pub fn zeta(s: Term, q: Term) -> Term {
    const DIRECT_TERMS: u32 = 10;
    let mut sum = q.pow(-s);
    for k in 1..DIRECT_TERMS {
        sum = sum + (q + f64::from(k)).pow(-s);
    }
    let end = q + f64::from(DIRECT_TERMS);
    let inverse_square = 1.0 / (end * end);
    let mut series = s.like(0.0);
    for k in (0..s.by_precision(6, BERNOULLI.len())).rev() {
        let n = 2.0 * k as f64 + 2.0;
        series = BERNOULLI[k] + series * ((s + (n - 1.0)) * (s + n) * inverse_square * (1.0 / ((n + 1.0) * (n + 2.0))));
    }
    let power = end.pow(-s);
    let tail = power * (end / (s - 1.0) + 0.5 + 0.5 * s / end * series);
    let sum = sum.except(power.ne(0.0), sum + tail);

    let is_integer = s.eq(s.floor());
    let is_even = (s * 0.5).eq((s * 0.5).floor());
    let is_pole = q.le(0.0) & q.eq(q.floor());
    sum.except(s.lt(1.0) | (q.le(0.0) & !is_integer), f64::NAN)
        .except(is_pole, is_even.select(s.like(f64::INFINITY), f64::NAN))
        .except(s.eq(1.0), f64::INFINITY)
}

pub fn polygamma(n: Term, x: Term) -> Term {
    let is_even = (n * 0.5).eq((n * 0.5).floor());
    let factorial = lgamma(n + 1.0).exp().round();
    let higher = (factorial * zeta(n + 1.0, x)).negate_if(is_even);
    higher.except(n.eq(0.0), digamma(x)).except(n.ne(n.floor()) | n.lt(0.0), f64::NAN)
}

/// `exp(-|x|) I1(x)`: the power series, whose terms are all positive, and then the asymptotic one.
pub fn bessel_i1e(x: Term) -> Term {
    let (limit, power_terms, asymptotic_terms) = x.by_precision((9.0, 16, 12), (19.0, 35, 28));
    let running_product = |terms: u32, first: f64, ratio: fn(f64) -> f64| -> Vec<f64> {
        let next =
            |coefficient: &mut f64, k: u32| Some(std::mem::replace(coefficient, *coefficient * ratio(f64::from(k))));
        (1..=terms).scan(first, next).collect()
    };
    let magnitude = x.abs();

    // The argument is scaled so that no coefficient underflows in f32.
    let small = x.except(magnitude.gt(limit), 0.0);
    let power = running_product(power_terms, 0.5, |k| 16.0 / (k * (k + 1.0)));
    let near = small * horner(small * small * (1.0 / 64.0), &power) * (-small.abs()).exp();

    let large = magnitude.max(limit);
    let asymptotic =
        running_product(asymptotic_terms, 1.0 / TAU.sqrt(), |k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k));
    let far = horner(1.0 / large, &asymptotic) / large.sqrt();
    near.except(magnitude.gt(limit), far.negate_if(x.lt(0.0)))
}
