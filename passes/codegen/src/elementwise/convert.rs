//! Conversions between element types. Floats saturate into integers, and NaN becomes 0.
//! `f16` and `bf16` are bit patterns in 16-bit integers.

use hloc_dialects::ir::Element;

use crate::formulas::Number;

pub fn convert(x: Number, to: Element) -> Number {
    match (x.element, to) {
        (from, to) if from == to => x,
        (Element::BF16, _) => convert((x.bits().cast(Element::U32) << 16).bitcast(Element::F32), to),
        (Element::F16, _) => convert(widen_half(x.bits()), to),
        (_, Element::BF16) => narrow_to_brain(to_odd_single(x)).bitcast(to),
        (_, Element::F16) => narrow_to_half(to_odd_single(x)).bitcast(to),
        (_, Element::I1) => x.ne(0),
        (Element::F32 | Element::F64, _) if !to.is_float() => saturate(x, to),
        _ => x.cast(to),
    }
}

fn saturate<'a>(x: Number<'a>, to: Element) -> Number<'a> {
    let value_bits = to.bits() as i32 - i32::from(to.is_signed());
    let limit = 2f64.powi(value_bits);
    let least = if to.is_signed() { -limit } else { 0.0 };
    let largest = (u64::MAX >> (64 - value_bits)) as i64;
    let inside = |x: Number<'a>| x.is_nan().select(x.like(0.0), x).at_least(least);
    if to.bits() < 32 {
        // Only 32-bit signed conversions have vector instructions everywhere. The largest value is exact as a float.
        let Some(rounding) = x.value.made_by("llvm.intr.rint").filter(|_| x.rounds_as_it_converts()) else {
            return inside(x).at_most(limit - 1.0).cast(Element::I32).cast(to);
        };
        // The limits are whole, so rounding can come last.
        return inside(x.with(rounding.operand(0))).at_most(limit - 1.0).round_to_integer().cast(to);
    }
    let whole = inside(x).cast(to);
    x.ge(limit).select(whole.like(largest), whole)
}

/// An `f32` that rounds to 16 bits as `x` itself would: an inexact one gets an odd mantissa.
fn to_odd_single(x: Number) -> Number {
    if x.is_single() || x.element.bits() <= 16 {
        return x.cast(Element::F32);
    }
    let x = x.cast(Element::F64);
    let nearest = x.cast(Element::F32);
    let (exact, rounded) = (x.abs(), nearest.cast(Element::F64).abs());
    let truncated = nearest.bits() - rounded.gt(exact).cast(Element::U32);
    (truncated | rounded.ne(exact).cast(Element::U32)).bitcast(Element::F32)
}

/// Drops `count` bits, rounding to nearest and ties to even.
fn round_off(bits: Number, count: i64) -> Number {
    (bits + ((bits >> count) & 1) + ((1i64 << (count - 1)) - 1)) >> count
}

fn narrow_to_brain(x: Number) -> Number {
    x.is_nan().select((x.bits() >> 16) | 0x40, round_off(x.bits(), 16)).cast(Element::U16)
}

/// The difference between the exponent biases of `f32` and `f16`, in place.
const HALF_REBIAS: i64 = (127 - 15) << 23;
const HALF_SMALLEST_NORMAL: f64 = 1.0 / 16384.0;

fn narrow_to_half(x: Number) -> Number {
    if x.converts_half() {
        return x.narrow_to_half();
    }
    let magnitude = x.abs().at_most(65536.0);
    // At 0.5 an ulp of f32 is the step between subnormal halves, so the sum does the rounding.
    let subnormal = (magnitude + 0.5).bits() - x.pattern(0.5);
    let finite = magnitude.lt(HALF_SMALLEST_NORMAL).select(subnormal, round_off(magnitude.bits() - HALF_REBIAS, 13));
    (x.is_nan().select(finite.like(0x7E00), finite) | (x.sign_bit() >> 16)).cast(Element::U16)
}

fn widen_half(bits: Number) -> Number {
    if bits.converts_half() {
        return bits.widen_half();
    }
    let bits = bits.cast(Element::I32);
    let magnitude = bits & 0x7FFF;
    let rebias = magnitude.ge(0x7C00).select(bits.like(2 * HALF_REBIAS), HALF_REBIAS);
    let normal = ((magnitude << 13) + rebias).bitcast(Element::F32);
    let subnormal = magnitude.cast(Element::F32) * (HALF_SMALLEST_NORMAL / 1024.0);
    magnitude.lt(0x400).select(subnormal, normal).flip_sign(((bits & 0x8000) << 16).bits())
}
