//! Expands the bitcasts that change the width of the elements, or that touch complex numbers, into shifts.
//! The first of the narrow elements holds the lowest bits.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use hloc_dialects::{Result, refuse};
use hloc_expand::math::term::Term;

pub fn expand_bitcasts(module: Op) -> Result<()> {
    replace_ops(module, expand)
}

fn expand(b: &Builder, op: Op) -> Replacement {
    if op.name() != Kind::BitcastConvert.name() {
        return Ok(None);
    }
    let (x, result) = (op.operand(0), op.result(0).shape());
    let (from, to) = (x.element(), result.element);
    if from == to {
        return one(x);
    }
    if from.bits() == to.bits() && !from.is_complex() && !to.is_complex() {
        return Ok(None);
    }
    let unsigned =
        |element: Element| if element.is_bool() { Some(element) } else { Element::unsigned(element.real().bits()) };
    let (Some(from_bits), Some(to_bits)) = (unsigned(from), unsigned(to)) else {
        refuse!(op, "a bitcast from {} to {} is not supported", from.name(), to.name())
    };
    let bits = b.bitcast(if from.is_complex() { b.interleave(x) } else { x }, from_bits);
    let dims = if to.is_complex() { [&result.dims[..], &[2]].concat() } else { result.dims };
    let regrouped =
        if from_bits.bits() < to_bits.bits() { pack(b, bits, to_bits, &dims) } else { unpack(b, bits, to_bits) };
    let parts = b.bitcast(b.reshape(regrouped, &dims), to.real());
    one(if to.is_complex() { b.deinterleave(parts) } else { parts })
}

/// The offset of each narrow element in its wide one, along the last axis of `model`.
fn offsets(b: &Builder, model: Value, narrow: Element) -> Term {
    Term::new(b, b.iota(&model.shape(), model.rank() - 1)) * u64::from(narrow.bits())
}

fn pack(b: &Builder, pieces: Value, wide: Element, dims: &[i64]) -> Value {
    let ratio = i64::from(wide.bits() / pieces.element().bits());
    let grouped = b.convert(b.reshape(pieces, &[dims, &[ratio]].concat()), wide);
    let shifted = Term::new(b, grouped) << offsets(b, grouped, pieces.element());
    b.reduce_with(BinaryOp::Or, shifted.value, b.scalar(wide, 0.0), &[dims.len()])
}

fn unpack(b: &Builder, words: Value, narrow: Element) -> Value {
    let ratio = i64::from(words.element().bits() / narrow.bits());
    if ratio == 1 {
        return words;
    }
    let copies = b.broadcast(words, &[words.dims(), vec![ratio]].concat(), &(0..words.rank()).collect::<Vec<_>>());
    ((Term::new(b, copies) >> offsets(b, copies, narrow)) & narrow.truncate(u64::MAX)).convert(narrow).value
}
