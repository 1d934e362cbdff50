//! Elementwise ops on integers and booleans. Arithmetic wraps.

use hloc_dialects::ir::Element;
use hloc_dialects::ops::{BinaryOp, UnaryOp};

use crate::formulas::Number;

pub fn unary(op: UnaryOp, x: Number) -> Number {
    match op {
        UnaryOp::Abs if x.element.is_signed() => x.max(-x),
        UnaryOp::Abs | UnaryOp::Real => x,
        UnaryOp::Neg => -x,
        UnaryOp::Not => !x,
        UnaryOp::Sign if x.element.is_signed() => x.min(1).max(-1),
        UnaryOp::Sign => x.min(1),
        UnaryOp::Clz => x.count_zeros("ctlz"),
        UnaryOp::Popcnt => x.intrinsic("ctpop", &[]),
        _ => unreachable!("`{}` takes floats", op.name()),
    }
}

pub fn binary<'a>(op: BinaryOp, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let last_bit = i64::from(x.element.bits() - 1);
    let within_width = |shifted: Number<'a>| y.bits().le(last_bit).select(shifted, 0);
    match op {
        BinaryOp::Add if x.element == Element::I1 => x | y,
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Max => x.max(y),
        BinaryOp::Min => x.min(y),
        BinaryOp::Div => y.eq(0).select(x.like(-1), x / safe_divisor(x, y)),
        BinaryOp::Rem => y.eq(0).select(x, x % safe_divisor(x, y)),
        BinaryOp::Shl => within_width(x << y),
        BinaryOp::ShrLogical => within_width(x.bits() >> y),
        BinaryOp::ShrArithmetic => x.signed() >> y.bits().min(last_bit),
        BinaryOp::Pow => power(x, y),
        BinaryOp::Atan2 | BinaryOp::Complex => unreachable!("`{}` takes floats", op.name()),
    }
}

/// 1 where dividing would trap, which gives the least integer over -1 its wrapped quotient and remainder.
fn safe_divisor<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let traps =
        if x.element.is_signed() { y.eq(0) | (y.eq(-1) & x.eq(-1i64 << (x.element.bits() - 1))) } else { y.eq(0) };
    traps.select(y.like(1), y)
}

/// By squaring. A negative exponent gives 0 unless the base is 1 or -1.
fn power<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let [product, square, exponent] = [x.like(1), x, y.lt(0).select(y & 1, y).bits()].map(Number::variable);
    x.flow().repeat_while(
        || exponent.get().ne(0).any(),
        || {
            product.set((exponent.get() & 1).ne(0).select(product.get() * square.get(), product.get()));
            square.set(square.get() * square.get());
            exponent.set(exponent.get() >> 1);
        },
    );
    (y.lt(0) & x.ne(1) & x.ne(-1)).select(x.like(0), product.get())
}
