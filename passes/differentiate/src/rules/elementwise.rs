//! Elementwise ops: the partial derivatives, with JAX's conventions at kinks and for complex numbers.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

use hloc_dialects::ir::Value;
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp, enum_value};

use super::Site;
use crate::build::Build;
use crate::enzyme::allowed::{is_logistic, logistic_exponent};

/// `None` if the op is not one of these.
pub(super) fn surrogate(site: &Site) -> Option<Option<Value>> {
    let (b, op) = (&site.b, site.op);
    let kind = op.kind();
    if let Some(slope) = slope(site, &kind) {
        return Some(site.dx(op.operand_count() - 1).map(|dx| b.mul(dx, slope)));
    }
    let is_complex = op.operands().first()?.element().is_complex();
    let times = |index: usize, partial: &dyn Fn() -> Value| site.dx(index).map(|dx| b.mul(dx, partial()));
    let nonzero = |x: Value| b.select(b.eq(x, b.zeros(x)), b.like(x, 1.0), x);
    Some(match kind {
        Kind::Binary(BinaryOp::Div) if is_logistic(op) => {
            let slope = b.mul(site.y(0), b.sub(site.y(0), b.like(site.y(0), 1.0)));
            logistic_exponent(op).map(|exponent| b.mul(exponent, slope))
        }
        Kind::Binary(BinaryOp::Div) => {
            let by_divisor = times(1, &|| b.neg(site.y(0)));
            b.total([site.dx(0), by_divisor]).map(|numerator| b.div(numerator, site.x(1)))
        }
        Kind::Binary(BinaryOp::Pow) => {
            let by_exponent = || b.mul(site.y(0), b.log(nonzero(site.x(0))));
            b.total([times(0, &|| power_slope(site)), times(1, &by_exponent)])
        }
        Kind::Binary(BinaryOp::Atan2) => {
            let ([y, x], scale) = scaled_down(b, [site.x(0), site.x(1)]);
            let over_square = |side: Value| b.div(b.div(side, b.add(b.mul(x, x), b.mul(y, y))), scale);
            b.total([times(0, &|| over_square(x)), times(1, &|| b.neg(over_square(y)))])
        }
        Kind::Binary(BinaryOp::Rem) if !is_complex => {
            // The quotient is taken from the remainder, so that the two never round differently.
            let quotient = || b.unary(UnaryOp::RoundEven, b.div(b.sub(site.y(0), site.x(0)), site.x(1)));
            b.total([site.dx(0), times(1, &quotient)])
        }
        Kind::Binary(extreme @ (BinaryOp::Max | BinaryOp::Min)) if !is_complex => extremum(site, extreme),
        Kind::Clamp if !is_complex => clamp(site),
        Kind::Fma => b.total([site.bilinear(|x, y| b.mul(x, y)), site.dx(2)]),
        Kind::Unary(UnaryOp::Abs) => {
            let (z, size) = (site.x(0), nonzero(site.y(0)));
            let direction = b.complex(b.div(b.real(z), size), b.neg(b.div(b.imag(z), size)));
            site.dx(0).map(|dz| b.real(b.mul(dz, direction)))
        }
        Kind::Unary(UnaryOp::Sign) => site.dx(0).map(|dz| {
            let turn = b.div(b.imag(b.mul(dz, b.conj(site.y(0)))), nonzero(b.abs(site.x(0))));
            b.mul(b.complex(b.zeros(turn), turn), site.y(0))
        }),
        Kind::Other(op::CONJ) if is_complex => site.dx(0).map(|dz| b.complex(b.real(dz), b.neg(b.imag(dz)))),
        Kind::Unary(UnaryOp::Imag) => None,
        Kind::Convert => site.dx(0).map(|dx| b.cast(dx, op.result(0).element())),
        Kind::Unary(UnaryOp::Real) | Kind::ReducePrecision { .. } | Kind::Other(op::CONJ | op::NEXT_AFTER) => {
            site.dx(0)
        }
        Kind::Other(op::RNG) => random_sample(site),
        _ => return None,
    })
}

/// Two numbers over the larger of their sizes, so that their squares neither overflow nor vanish, and that size.
/// A formula in which the size cancels stays right to every order.
fn scaled_down(b: &Builder, pair: [Value; 2]) -> ([Value; 2], Value) {
    let size = b.max(b.abs(b.stop(pair[0])), b.abs(b.stop(pair[1])));
    let scale = b.cast(b.select(b.is_finite(size), size, b.like(size, 1.0)), pair[0].element());
    (pair.map(|x| b.div(x, scale)), scale)
}

/// Whether `x` is the sum of two squares as JAX writes it for a modulus: plain, or with a scale that it has selected.
fn is_two_squares(x: Value) -> bool {
    let Some(sum) = x.made_by(op::ADD) else { return false };
    let scale = |term: Value| {
        let square = term.made_by(op::MULTIPLY).filter(|square| square.operand(0) == square.operand(1))?;
        square.operand(0).made_by(op::MULTIPLY)?.operand(1).made_by(op::SELECT)
    };
    sum.operands().iter().all(|&term| term.made_by(op::SQUARE).is_some())
        || scale(sum.operand(0)).is_some_and(|first| scale(sum.operand(1)) == Some(first))
}

/// The derivative of an op by its last operand, if only that one is active and the op is holomorphic.
fn slope(site: &Site, kind: &Kind) -> Option<Value> {
    let b = &site.b;
    let last = site.op.operand_count().checked_sub(1)?;
    let (x, y) = (|| site.x(last), || site.y(0));
    let number = |value: f64| b.like(site.op.result(0), value);
    let square = |x: Value| b.mul(x, x);
    let over = |numerator: f64, x: Value| b.div(number(numerator), x);
    let one_minus_square = || b.mul(b.sub(number(1.0), x()), b.add(number(1.0), x()));
    let bell = || b.exp(b.neg(square(x())));
    Some(match kind {
        // JAX writes a modulus out like this, and gives it a derivative of zero at zero.
        Kind::Unary(UnaryOp::Sqrt) if is_two_squares(site.op.operand(0)) => {
            let is_off_zero = b.ne(y(), number(0.0));
            b.masked(is_off_zero, over(0.5, b.select(is_off_zero, y(), number(1.0))))
        }
        Kind::Unary(UnaryOp::Sqrt) => over(0.5, y()),
        Kind::Unary(UnaryOp::Rsqrt) => b.mul(square(y()), b.scale(y(), -0.5)),
        Kind::Unary(UnaryOp::Cbrt) => over(1.0 / 3.0, square(y())),
        Kind::Unary(UnaryOp::Exp2) => b.scale(y(), LN_2),
        Kind::Unary(UnaryOp::Log2) => over(1.0 / LN_2, x()),
        Kind::Unary(UnaryOp::Tan) | Kind::Other(op::CHLO_TAN) => b.add(number(1.0), square(y())),
        Kind::Unary(UnaryOp::Erf) => b.scale(bell(), FRAC_2_SQRT_PI),
        Kind::Other(op::ERFC) => b.scale(bell(), -FRAC_2_SQRT_PI),
        Kind::Other(op::ERF_INV) => b.scale(b.exp(square(y())), 1.0 / FRAC_2_SQRT_PI),
        Kind::Other(op::SQUARE) => b.scale(x(), 2.0),
        Kind::Other(op::ASIN) => b.rsqrt(one_minus_square()),
        Kind::Other(op::ACOS) => b.neg(b.rsqrt(one_minus_square())),
        Kind::Other(op::ATAN) => over(1.0, b.add(number(1.0), square(x()))),
        Kind::Other(op::ATANH) => over(1.0, one_minus_square()),
        Kind::Other(op::ASINH) => {
            let ([x, one], scale) = scaled_down(b, [x(), number(1.0)]);
            b.div(b.rsqrt(b.add(square(x), square(one))), scale)
        }
        Kind::Other(op::ACOSH) => b.mul(b.rsqrt(b.sub(x(), number(1.0))), b.rsqrt(b.add(x(), number(1.0)))),
        Kind::Other(op::SINH) => b.chlo(op::COSH, &[x()]),
        Kind::Other(op::COSH) => b.chlo(op::SINH, &[x()]),
        Kind::Other(op::LGAMMA) => b.chlo(op::DIGAMMA, &[x()]),
        Kind::Other(op::DIGAMMA) => b.chlo(op::POLYGAMMA, &[number(1.0), x()]),
        Kind::Other(op::POLYGAMMA) if site.dx(0).is_none() => {
            b.chlo(op::POLYGAMMA, &[b.add(site.x(0), number(1.0)), x()])
        }
        Kind::Other(op::ZETA) if site.dx(0).is_none() => {
            b.mul(b.neg(site.x(0)), b.chlo(op::ZETA, &[b.add(site.x(0), number(1.0)), x()]))
        }
        _ => return None,
    })
}

/// `n * x^(n - 1)`, which is 0 for `n = 0` also where `x = 0`.
fn power_slope(site: &Site) -> Value {
    let (b, x, n) = (&site.b, site.x(0), site.x(1));
    match n.splat_float() {
        Some(0.0) => b.zeros(x),
        Some(1.0) => n,
        Some(2.0) => b.mul(n, x),
        Some(exponent) => b.mul(n, b.pow(x, b.like(n, exponent - 1.0))),
        None => {
            let (zero, one) = (b.zeros(x), b.like(x, 1.0));
            let base = b.select(b.and(b.eq(n, zero), b.eq(x, zero)), one, x);
            b.mul(n, b.pow(base, b.sub(n, one)))
        }
    }
}

/// A tie shares the derivative evenly, except that a tie with a constant zero, as in ReLU, gives none.
fn extremum(site: &Site, extreme: BinaryOp) -> Option<Value> {
    let (b, y) = (&site.b, site.y(0));
    if let Some(zero) = (0..2).find(|&index| site.op.operand(index).is_zero()) {
        // The result tells as well as the operand does, and the next layer keeps it anyway.
        let passes = if extreme == BinaryOp::Max { b.gt(y, b.zeros(y)) } else { b.lt(y, b.zeros(y)) };
        return site.dx(1 - zero).map(|dx| b.masked(passes, dx));
    }
    let share = |index: usize| {
        let dx = site.dx(index)?;
        let weight = b.select(b.eq(site.x(1 - index), y), b.like(y, 0.5), b.like(y, 1.0));
        Some(b.masked(b.eq(site.x(index), y), b.mul(dx, weight)))
    };
    b.total([share(0), share(1)])
}

/// On an edge no operand has a derivative, as in JAX.
fn clamp(site: &Site) -> Option<Value> {
    let (b, dims) = (&site.b, site.op.result(0).dims());
    let [low, x, high] = [0, 1, 2].map(|index| b.broadcast_to(site.x(index), &dims));
    let part = |index: usize, chosen: &dyn Fn() -> Value| {
        site.dx(index).map(|dx| b.masked(chosen(), b.broadcast_to(dx, &dims)))
    };
    b.total([
        part(0, &|| b.and(b.gt(low, x), b.lt(low, high))),
        part(1, &|| b.and(b.gt(x, low), b.lt(x, high))),
        part(2, &|| b.or(b.lt(high, x), b.lt(high, low))),
    ])
}

/// The sample is a fixed draw, shifted and scaled by the operands.
fn random_sample(site: &Site) -> Option<Value> {
    let (b, y) = (&site.b, site.y(0));
    let spread = |x: Value| b.broadcast_to(x, &y.dims());
    let is_uniform = site.op.attr("rng_distribution").and_then(enum_value) == Some("UNIFORM");
    let scale = if is_uniform { b.sub(site.x(1), site.x(0)) } else { site.x(1) };
    let draw = b.div(b.sub(y, spread(site.x(0))), spread(scale));
    let by_low = if is_uniform { b.sub(b.like(y, 1.0), draw) } else { b.like(y, 1.0) };
    b.total([site.dx(0).map(|dx| b.mul(spread(dx), by_low)), site.dx(1).map(|dx| b.mul(spread(dx), draw))])
}
