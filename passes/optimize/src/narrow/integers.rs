//! Finds the small integers behind the factors of a contraction, and the instruction that multiplies them.

use hloc_common::ranges::Range;
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::narrow::Product;
use hloc_dialects::ops::{BinaryOp, Builder, Kind};

use super::decoding::Place;
use crate::regions::ops_outside_kernels;

/// Smaller products are fused loops, which are best left in their own type.
const LEAST_WIDENED_FACTOR: i64 = 256;

/// `widen-integer-sums`: the low bits of a sum of products depend only on the low bits of the factors.
pub fn widen_sums(module: Op) -> Result<()> {
    use Element::*;
    for op in ops_outside_kernels(module).into_iter().filter(|_| MachineModel::of(module).optimize) {
        let kind @ (Kind::Dot(_) | Kind::Convolution(_)) = op.kind() else { continue };
        let (b, shape) = (Builder::before(op), op.result(0).shape());
        let is_large = op.operands().iter().any(|x| x.shape().count() >= LEAST_WIDENED_FACTOR);
        if is_large && matches!(shape.element, I8 | U8 | I16 | U16 | U32) {
            let factors = [0, 1].map(|side| b.convert(op.operand(side), I32));
            op.replace_with(&[b.convert(b.value(&kind, &factors, &shape.with_element(I32)), shape.element)]);
        }
    }
    Ok(())
}

fn range(value: Value) -> Range {
    match value.defining_op().map(|op| (op, op.kind())) {
        Some((op, Kind::Pad(_))) => {
            let [inside, around] = [0, 1].map(|operand| range(op.operand(operand)));
            Range { low: inside.low.min(around.low), high: inside.high.max(around.high) }
        }
        _ => Range::of(value),
    }
}

/// An integer factor, and the narrowest type that holds all its values.
#[derive(Clone, Copy)]
pub struct Small {
    pub place: Place,
    pub element: Element,
}

impl Small {
    pub fn of(mut place: Place, nest: &mut Contraction) -> Option<Self> {
        loop {
            place = place.behind_views(nest);
            let keeps_values = |source: &Value| {
                source.element().is_integer()
                    && source.element().bits() >= 8
                    && Range::of_type(place.value.element()).contains(range(*source))
            };
            let converted = place.value.defining_op().filter(|op| op.kind() == Kind::Convert).map(|op| op.operand(0));
            let Some(source) = converted.filter(keeps_values) else { break };
            place.value = source;
        }
        let holds = |element: &Element| Range::of_type(*element).contains(range(place.value));
        let own = Some(place.value.element()).filter(|element| element.bits() == 8);
        Some(Self { place, element: own.or([Element::I8, Element::U8, Element::I16].into_iter().find(holds))? })
    }

    /// Weights may be stored integers less one zero point, which then leaves the sum.
    pub fn less_zero(place: Place, nest: &mut Contraction) -> Option<(Self, i64)> {
        let place = place.behind_views(nest);
        if let Some(op) = place.value.made_by(BinaryOp::Sub.name()).filter(|_| place.value.element() == Element::I32)
            && let Some(zero) = op.operand(1).splat_int()
        {
            return Some((Self::of(Place { value: op.operand(0), ..place }, nest)?, zero));
        }
        Some((Self::of(place, nest)?, 0))
    }

    pub fn narrowed(self, b: &Builder) -> Place {
        Place { value: b.convert(self.place.value, self.element), ..self.place }
    }
}

/// Float activations that are bytes, perhaps times a smaller tensor of scales.
pub fn rounded(place: Place, nest: &mut Contraction) -> Option<(Place, Option<Place>)> {
    let bytes = |place: Place, nest: &mut Contraction| {
        let mut place = place.behind_views(nest);
        if let Some(op) = place.value.defining_op().filter(|op| op.kind() == Kind::Convert && op.result(0).is_inexact())
        {
            place = Place { value: op.operand(0), ..place }.behind_views(nest);
        }
        matches!(place.value.element(), Element::I8 | Element::U8).then_some(place)
    };
    let source = place.behind_views(nest);
    let product = source.value.made_by(BinaryOp::Mul.name()).filter(|_| source.value.is_inexact());
    let Some(product) = product else { return Some((bytes(source, nest)?, None)) };
    (0..2).find_map(|at| {
        let codes = bytes(Place { value: product.operand(at), ..source }, nest)?;
        let mut scale = Place { value: product.operand(1 - at), ..source }.behind_views(nest);
        if scale.value.splat().is_some() {
            scale.layout = nest.offsets.len();
            nest.offsets.push(0);
            nest.axes.iter_mut().chain(&mut nest.depth).for_each(|axis| axis.strides.push(0));
        }
        (!scale.is_as_large_as(place.layout, nest)).then_some((codes, Some(scale)))
    })
}

/// The best exact product for these activations and weights of `bits`, and whether it takes the weights signed.
/// `None` is either.
pub fn product(target: &MachineModel, activations: Element, bits: i64) -> (Product, Option<bool>) {
    let has_vnni = target.has_feature(if target.vector_bits == 512 { "avx512vnni" } else { "avxvnni" })
        || target.has_feature("avx512vnni") && target.has_feature("avx512vl") && target.vector_bits == 256;
    let has_bytes = match target.vector_bits {
        512 => target.has_feature("avx512bw"),
        256 => target.has_feature("avx2"),
        _ => target.has_feature("ssse3"),
    };
    let (is_signed, is_nibble) = (activations == Element::I8, bits == 4);
    match () {
        _ if activations.bits() > 8 || bits > 8 => (Product::Pairs, is_nibble.then_some(false)),
        // One of `vpdpbusd`'s operands is unsigned, and nibbles can pass for either.
        _ if has_vnni && target.vector_bits >= 256 => (Product::Quads, Some(!is_signed && !is_nibble)),
        _ if target.has_feature("dotprod") && target.is_aarch64() => (Product::Quads, Some(is_signed && !is_nibble)),
        _ if target.is_x86() && has_bytes && is_signed && is_nibble => (Product::Nibbles, Some(false)),
        _ => (Product::Pairs, is_nibble.then_some(false)),
    }
}
