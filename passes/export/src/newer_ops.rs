//! Expands the ops that came after StableHLO 1.13, and drops the hints that did.
//!
//! ```mlir
//! %y = stablehlo.fma %a, %b, %c    // becomes %a * %b + %c, which every XLA backend fuses again
//! ```

use hloc_common::rewrite::{one, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, UnaryOp};
use hloc_dialects::{Result, op};

pub fn expand(module: Op) -> Result<()> {
    replace_ops(module, |b, op| match op.name() {
        op::FMA => one(widened(b, op, |x| b.add(b.mul(x[0], x[1]), x[2]))),
        // A power is exact at the integers, where `exp(x * ln 2)` is not.
        op::EXP2 => one(widened(b, op, |x| b.binary(BinaryOp::Pow, b.like(x[0], 2.0), x[0]))),
        op::LOG2 => one(widened(b, op, |x| log2(b, x[0]))),
        _ => {
            op.remove_attr("result_tilings");
            Ok(None)
        }
    })
}

/// Computes in at least f32, so that a narrow result is rounded once.
fn widened(b: &Builder, op: Op, compute: impl FnOnce(&[Value]) -> Value) -> Value {
    let element = op.result(0).element();
    let wide = if element.is_float() && element.bits() < 32 { Element::F32 } else { element };
    let operands: Vec<Value> = op.operands().into_iter().map(|x| b.convert(x, wide)).collect();
    b.convert(compute(&operands), element)
}

/// Exact at the powers of two, as `floor(log2(n))` needs.
fn log2(b: &Builder, x: Value) -> Value {
    let near = b.mul(b.unary(UnaryOp::Log, x), b.like(x, std::f64::consts::LOG2_E));
    if x.element().is_complex() {
        return near;
    }
    let whole = b.unary(UnaryOp::RoundEven, near);
    b.select(b.eq(b.binary(BinaryOp::Pow, b.like(x, 2.0), whole), x), whole, near)
}
