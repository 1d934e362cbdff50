//! `meet-precision`: spells out a dot's `algorithm` and a function's `result_accuracy`, or refuses them.
//!
//! ```text
//! exponential %x {result_accuracy = <HIGHEST>} : f32    =>    convert (exponential (convert %x) : f64) : f32
//! ```
//!
//! XLA knows both attributes, so a module for it keeps them.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{Builder, Kind, Record, UnaryOp};
use hloc_dialects::{Result, keys, refuse};

pub fn meet_precision(module: Op) -> Result<()> {
    if module.has(keys::FOR_XLA) {
        return Ok(());
    }
    replace_ops(module, |b, op| {
        let record = |name: &str| op.attr(name).and_then(Record::from_attr);
        match (record("algorithm"), record("result_accuracy")) {
            (Some(algorithm), _) if matches!(op.kind(), Kind::Dot(_)) => follow(b, op, &algorithm),
            (_, Some(accuracy)) if op.operand_count() == 1 && op.result_count() == 1 => reach(b, op, &accuracy),
            _ => Ok(None),
        }
    })
}

/// Operands are rounded as asked, and sums are at least as wide as asked.
fn follow(b: &Builder, op: Op, algorithm: &Record) -> Replacement {
    let is_double = |field: &str| algorithm.text(field) == Some("f64");
    let is_wide = ["accumulation_type", "lhs_precision_type", "rhs_precision_type"].into_iter().any(is_double);
    match op.result(0).element() {
        Element::C64 if is_wide => refuse!(op, "a dot of complex<f32> cannot follow an algorithm in f64"),
        // Integers are exact, and complex numbers keep all their digits.
        element if !element.is_float() => return Ok(None),
        _ => {}
    }
    let sums = if is_wide { Element::F64 } else { Element::F32 };
    let operand = |(x, side): (Value, &str)| {
        let named = algorithm.text(&format!("{side}_precision_type")).unwrap_or_default();
        // Several components together stand for an f32.
        let is_whole = algorithm.axis(&format!("{side}_component_count")) == 1;
        match Element::from_name(named) {
            _ if !is_whole => b.convert(x, sums),
            Some(element) if element == sums => b.convert(x, sums),
            Some(element) => b.convert(b.convert(x, element), sums),
            None => {
                let x = b.convert(x, sums);
                b.value(&Kind::ReducePrecision { exponent_bits: 8, mantissa_bits: 10 }, &[x], &x.shape())
            }
        }
    };
    let operands = [(op.operand(0), "lhs"), (op.operand(1), "rhs")].map(operand);
    let result = op.result(0).shape();
    one(b.convert(b.value(&op.kind(), &operands, &result.with_element(sums)), result.element))
}

/// The bound in `docs/numerics.md`, rounded up.
fn tested_ulps(op: Op) -> Option<f64> {
    use UnaryOp::*;
    match op.kind() {
        _ if op.operand(0).element().is_complex() => None,
        Kind::Unary(Sqrt | Log | Log2 | Log1p | Cbrt) => Some(1.0),
        Kind::Unary(Exp | Exp2 | Expm1 | Sin | Cos | Rsqrt) => Some(2.0),
        _ => Some(3.0),
    }
}

fn reach(b: &Builder, op: Op, accuracy: &Record) -> Replacement {
    let (x, mode) = (op.operand(0), accuracy.text("mode").unwrap_or_default());
    let [atol, rtol, ulps] =
        ["atol", "rtol", "ulps"].map(|name| accuracy.text(name).and_then(|text| text.parse().ok()).unwrap_or(0.0));
    op.remove_attr("result_accuracy");
    let part = x.element().real();
    let wide = match x.element() {
        Element::F32 => Some(Element::F64),
        Element::C64 => Some(Element::C128),
        _ => None,
    };
    if mode.contains("TOLERANCE") && part.is_float() {
        let epsilon = part.decode(part.encode(1.0) + 1) - 1.0;
        let is_bounded =
            matches!(op.kind(), Kind::Unary(UnaryOp::Sin | UnaryOp::Cos | UnaryOp::Tanh | UnaryOp::Logistic));
        let allowed =
            (rtol / epsilon).max(ulps).max(if is_bounded && part == x.element() { atol / epsilon } else { 0.0 });
        // Narrow types are computed in f32 as it is.
        let own = if part.bits() < 32 { Some(1.0) } else { tested_ulps(op) };
        if own.is_some_and(|own| own <= allowed) {
            return Ok(None);
        }
        match wide.map(|_| 1.0).or(own) {
            Some(best) if best <= allowed => {}
            Some(best) => {
                refuse!(op, "this result_accuracy cannot be met: hloc keeps {} within {best} ulps", op.name())
            }
            None => refuse!(op, "this result_accuracy cannot be met: hloc states no bound for {}", x.element()),
        }
    } else if !mode.contains("HIGHEST") {
        return Ok(None);
    }
    let Some(wide) = wide else { return Ok(None) };
    one(b.convert(b.value(&op.kind(), &[b.convert(x, wide)], &x.shape().with_element(wide)), x.element()))
}
