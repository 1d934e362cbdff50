//! Expands CHLO into StableHLO. Floats under 32 bits are computed in f32.
//!
//! The pass keeps `chlo.erf` and `chlo.top_k`, which have code generators; [`expand`] takes those too.

mod integers;
mod ragged_dot;
mod scan;

use hloc_common::rewrite::{Replacement, apply, one, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{Builder, Direction, Kind};
use hloc_dialects::{Result, op, refuse};

use crate::math::complex::Complex;
use crate::math::term::Term;
use crate::math::{elementary, special};
use crate::shorthands;

pub fn expand_chlo(module: Op) -> Result<()> {
    replace_ops(module, |b, op| if matches!(op.name(), op::ERF | op::TOP_K) { Ok(None) } else { expansion(b, op) })
}

/// Replaces one CHLO op with static shapes by StableHLO, and says whether `op` was one.
pub fn expand(op: Op) -> Result<bool> {
    apply(op, expansion)
}

fn expansion(b: &Builder, op: Op) -> Replacement {
    let Some(name) = op.name().strip_prefix("chlo.") else { return Ok(None) };
    if let Some(values) = shorthands::expand(b, op)? {
        let made = values[0].defining_op().filter(|made| made.dialect() == "chlo");
        let Some(made) = made else { return Ok(Some(values)) };
        let expanded = expansion(b, made)?;
        made.erase();
        return Ok(expanded);
    }
    let term = |index: usize| Term::new(b, op.operand(index));
    match name {
        "scan" => Ok(Some(scan::expand(b, op))),
        "ragged_dot" => one(ragged_dot::expand(b, op)?),
        "top_k" => Ok(Some(top_k(b, op))),
        "mulhi" => one(integers::multiply_high(term(0), term(1)).value),
        "next_after" => one(integers::next_after(op, term(0), term(1))?.value),
        _ if term(0).element().is_complex() => {
            let Some(function) = complex_function(name) else {
                refuse!(op, "chlo.{name} is not defined for complex numbers")
            };
            let result =
                function(Complex { re: Term::new(b, b.real(op.operand(0))), im: Term::new(b, b.imag(op.operand(0))) });
            one(b.complex(result.re.value, result.im.value))
        }
        "conj" => one(op.operand(0)),
        "square" => one((term(0) * term(0)).value),
        _ => one(real_function(b, op, name)?),
    }
}

fn complex_function(name: &str) -> Option<fn(Complex) -> Complex> {
    Some(match name {
        "_asin_acos_kernel" => Complex::asin_acos_kernel,
        "acos" => Complex::acos,
        "acosh" => Complex::acosh,
        "asin" => Complex::asin,
        "asinh" => Complex::asinh,
        "atan" => Complex::atan,
        "atanh" => Complex::atanh,
        "conj" => Complex::conj,
        "cosh" => Complex::cosh,
        "sinh" => Complex::sinh,
        "square" => Complex::square,
        "tan" => Complex::tan,
        _ => return None,
    })
}

fn real_function(b: &Builder, op: Op, name: &str) -> Result<Value> {
    let wide = if op.operand(0).element() == Element::F64 { Element::F64 } else { Element::F32 };
    let operand = |index: usize| Term::new(b, op.operand(index)).convert(wide);
    let x = operand(0);
    let result = match name {
        "acos" => elementary::acos(x),
        "acosh" => elementary::acosh(x),
        "asin" => elementary::asin(x),
        "asinh" => elementary::asinh(x),
        "atan" => elementary::atan(x),
        "atanh" => elementary::atanh(x),
        "cosh" => elementary::cosh(x),
        "sinh" => elementary::sinh(x),
        "tan" => x.tan(),
        "bessel_i1e" => special::bessel_i1e(x),
        "digamma" => special::digamma(x),
        "erf" => special::erf(x),
        "erf_inv" => special::erf_inv(x),
        "erfc" => special::erfc(x),
        "lgamma" => special::lgamma(x),
        "polygamma" => special::polygamma(x, operand(1)),
        "zeta" => special::zeta(x, operand(1)),
        "is_inf" => x.is_infinite(),
        "is_neg_inf" => x.eq(f64::NEG_INFINITY),
        "is_pos_inf" => x.eq(f64::INFINITY),
        _ => refuse!(op, "chlo.{name} is not defined for {}", op.operand(0).ty()),
    };
    Ok(result.convert(op.result(0).element()).value)
}

fn top_k(b: &Builder, op: Op) -> Vec<Value> {
    let (x, shape) = (op.operand(0), op.operand(0).shape());
    let (axis, k) = (shape.rank() - 1, op.int_attr("k").unwrap_or(0));
    let greater = Kind::Compare { direction: Direction::Gt, total_order: shape.element.is_float() };
    let positions = b.iota(&shape.with_element(op.result(1).element()), axis);
    let sorted = b.sort(&[x, positions], axis, |b, sides| {
        b.value(&greater, &sides[..2], &sides[0].shape().with_element(Element::I1))
    });
    sorted.into_iter().map(|x| b.slice_axis(x, axis, 0, k)).collect()
}
