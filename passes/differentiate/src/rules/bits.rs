//! A float that is made from the bits of another. It has a derivative if only the sign and the exponent were changed.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::{BinaryOp, Kind};
use hloc_dialects::{Error, Result};

use super::Site;
use crate::build::Build;

/// How many ops are looked through.
const DEPTH: usize = 5;

pub(super) fn bitcast(site: &Site) -> Result<Option<Value>> {
    let (b, bits, y) = (&site.b, site.op.operand(0), site.op.result(0));
    if bits.ty() == y.ty() {
        return Ok(Some(bits));
    }
    let source = |kept: u64| source_keeping(bits, kept, DEPTH).filter(|x| x.ty() == y.ty());
    let sign = 1u64 << (y.element().bits().min(64) - 1);
    // This is how `copysign` and odd functions are written.
    if let Some(x) = source(sign - 1) {
        let sign_bit = b.like_int(bits, sign as i64);
        let flips = b.eq(b.and(b.xor(bits, b.bitcast(b.freeze(x), bits.element())), sign_bit), sign_bit);
        return Ok(Some(b.select(flips, b.neg(x), x)));
    }
    // And this is how a logarithm reduces its range. The factor is a power of two, and constant.
    if let Some(x) = mantissa_mask(y.element()).and_then(source) {
        return Ok(Some(b.mul(x, b.stop(b.div(site.y(0), b.freeze(x))))));
    }
    let error = Error::at(site.op.loc(), "a float that is made from the bits of another has no derivative");
    Err(error.note("give the function a custom rule, or use gradient.stop if the derivative is zero"))
}

fn mantissa_mask(element: Element) -> Option<u64> {
    element.is_float().then(|| element.encode(2.0) - element.encode(1.0) - 1)
}

/// The float that `bits` agree with in all of the `kept` ones.
fn source_keeping(bits: Value, kept: u64, depth: usize) -> Option<Value> {
    let op = bits.defining_op().filter(|_| depth > 0 && bits.element().is_integer())?;
    let is_neutral = |other: Value| match op.kind() {
        Kind::Binary(BinaryOp::And) => other.splat_int().is_some_and(|mask| mask as u64 & kept == kept),
        Kind::Binary(BinaryOp::Or | BinaryOp::Xor | BinaryOp::Add) => is_clear(other, kept, DEPTH),
        Kind::Binary(BinaryOp::Sub) => other == op.operand(1) && is_clear(other, kept, DEPTH),
        _ => false,
    };
    match op.kind() {
        Kind::BitcastConvert => Some(op.operand(0)).filter(|x| x.element().is_float()),
        Kind::Binary(_) => {
            source_keeping(op.operand(1 - (0..2).find(|&side| is_neutral(op.operand(side)))?), kept, depth - 1)
        }
        _ => None,
    }
}

/// Whether none of the low bits in `mask` can be set.
fn is_clear(bits: Value, mask: u64, depth: usize) -> bool {
    if let Some(constant) = bits.splat_int() {
        return constant as u64 & mask == 0;
    }
    bits.defining_op().filter(|_| depth > 0).is_some_and(|op| {
        let of = |index: usize| is_clear(op.operand(index), mask, depth - 1);
        match op.kind() {
            Kind::Binary(BinaryOp::And) => of(0) || of(1),
            Kind::Binary(BinaryOp::Or | BinaryOp::Xor) => of(0) && of(1),
            Kind::Binary(BinaryOp::Shl) => op.operand(1).splat_int().is_some_and(|by| by >= mask.count_ones().into()),
            Kind::Select => of(1) && of(2),
            Kind::Broadcast { .. } | Kind::Reshape => of(0),
            _ => false,
        }
    })
}
