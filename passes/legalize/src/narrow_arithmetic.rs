//! Moves all arithmetic on narrow types into f32, i8 or ui8, so that they are only moved, selected and converted.
//!
//! ```text
//! add %x, %y : bf16    =>    convert (add (convert %x), (convert %y) : f32) : bf16
//! ```
//!
//! Every op rounds its result, as the specification says, except that a plain reduction rounds once at its end.
//! `reduce_precision` is expanded here too, and ops that are the identity on real numbers are dropped.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_dialects::ir::{Element, Op, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp};
use hloc_dialects::{Result, op};
use hloc_expand::math::minifloat::reduce_precision;
use hloc_expand::math::term::Term;

/// The type that arithmetic on `element` is done in.
pub fn computed_in(element: Element) -> Element {
    match element {
        Element::I2 | Element::I4 => Element::I8,
        Element::U2 | Element::U4 => Element::U8,
        _ if element.is_float() && element.bits() < 32 => Element::F32,
        _ => element,
    }
}

fn is_narrow(value: Value) -> bool {
    computed_in(value.element()) != value.element()
}

pub fn widen_arithmetic(module: Op) -> Result<()> {
    // Reductions come first, while their regions are still plain.
    replace_ops(module, widen_reduction)?;
    replace_ops(module, widen)
}

fn widened(b: &Builder, op: Op) -> (Vec<Value>, Vec<Type>) {
    let operands = op.operands().into_iter().map(|x| b.convert(x, computed_in(x.element()))).collect();
    (operands, op.results().into_iter().map(|x| x.shape().with_element(computed_in(x.element())).ty()).collect())
}

fn narrowed(b: &Builder, op: Op, wide: Op) -> Replacement {
    Ok(Some(wide.results().into_iter().zip(op.results()).map(|(new, old)| b.convert(new, old.element())).collect()))
}

fn widen_reduction(b: &Builder, op: Op) -> Replacement {
    if !matches!(op.name(), op::REDUCE | op::REDUCE_WINDOW) || !is_narrow(op.result(0)) {
        return Ok(None);
    }
    use BinaryOp::*;
    let Some(combiner @ (Add | And | Max | Min | Mul | Or | Xor)) = op.body().as_combiner() else { return Ok(None) };
    let (operands, results) = widened(b, op);
    narrowed(b, op, b.op(op.name(), &operands, &results, &op.attrs(), &[b.combiner(combiner, operands[0].element())]))
}

fn widen(b: &Builder, op: Op) -> Replacement {
    let kind = op.kind();
    let x = || Term::new(b, op.operand(0));
    match kind {
        Kind::Unary(UnaryOp::Real) => return one(op.operand(0)),
        Kind::Unary(UnaryOp::Imag) => return one(b.like(op.operand(0), 0.0)),
        Kind::ReducePrecision { exponent_bits, mantissa_bits } => {
            let wide = if x().element() == Element::F16 { x() } else { x().convert(computed_in(x().element())) };
            let reduced = reduce_precision(wide, exponent_bits.into(), mantissa_bits.into());
            return one(reduced.convert(x().element()).value);
        }
        Kind::Unary(_) | Kind::Binary(_) | Kind::Compare { .. } | Kind::Clamp | Kind::Fma => {}
        Kind::Iota { .. } | Kind::TopK { .. } => {}
        _ => return Ok(None),
    }
    let Some(element) = op.operands().into_iter().chain(op.results()).find(|&x| is_narrow(x)).map(Value::element)
    else {
        return Ok(None);
    };
    // These ops see the zeros or copies of the sign that widening puts above the bits.
    let low_bits = || x().convert(computed_in(element)) & element.truncate(u64::MAX);
    let (amount, unused) =
        (|| Term::new(b, op.operand(1)).convert(computed_in(element)), || u64::from(8 - element.bits()));
    let result = match kind {
        Kind::Unary(UnaryOp::Popcnt) => Term::new(b, b.unary(UnaryOp::Popcnt, low_bits().value)),
        Kind::Unary(UnaryOp::Clz) => Term::new(b, b.unary(UnaryOp::Clz, low_bits().value)) - unused(),
        Kind::Binary(BinaryOp::ShrLogical) => low_bits() >> amount(),
        Kind::Binary(BinaryOp::ShrArithmetic) => {
            (low_bits() << unused()).shr_arithmetic(unused()).shr_arithmetic(amount())
        }
        _ => {
            let (operands, results) = widened(b, op);
            return narrowed(b, op, b.recreate(op, &operands, &results));
        }
    };
    one(result.convert(element).value)
}
