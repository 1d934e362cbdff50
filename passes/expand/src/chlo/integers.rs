//! The CHLO ops that work on bits.

use hloc_dialects::ir::{Element, Op};
use hloc_dialects::{Result, refuse};

use crate::math::term::Term;

/// The upper half of the double-width product.
pub fn multiply_high(x: Term, y: Term) -> Term {
    let element = x.element();
    let same_kind = if element.is_signed() { Element::signed } else { Element::unsigned };
    if let Some(wide) = same_kind((2 * element.bits()).max(8)) {
        return ((x.convert(wide) * y.convert(wide)) >> u64::from(element.bits())).convert(element);
    }
    const LOW: u64 = 0xffff_ffff;
    let (u, v) = (x.bits(), y.bits());
    let first = (u >> 32) * (v & LOW) + (((u & LOW) * (v & LOW)) >> 32);
    let second = (u & LOW) * (v >> 32) + (first & LOW);
    let high = ((u >> 32) * (v >> 32) + (first >> 32) + (second >> 32)).bitcast(element);
    if element.is_signed() { high - x.lt(0).select(y, 0) - y.lt(0).select(x, 0) } else { high }
}

/// The neighbour of `x` in the direction of `target`: its bits, one up or down.
pub fn next_after(op: Op, x: Term, target: Term) -> Result<Term> {
    let element = x.element();
    if !element.is_float() || Element::unsigned(element.bits()).is_none() {
        refuse!(op, "chlo.next_after is not supported for {}", element.name());
    }
    let (bits, sign_bit) = (x.bits(), 1u64 << (element.bits() - 1));
    let outwards = x.lt(target) ^ x.lt(0.0);
    let step = outwards.select(bits + 1, bits - 1);
    // Some 8-bit types use the code of negative zero for NaN.
    let step = if element.decode(sign_bit).is_nan() { step.except(step.eq(sign_bit), 0) } else { step };
    let neighbour = step.except(x.eq(0.0), (target.bits() & sign_bit) | 1).bitcast(element);
    Ok(neighbour.except(x.eq(target) | target.is_nan(), target).except(x.is_nan(), x))
}
