//! Finds the small integers behind the factors of a contraction, and the instruction that multiplies them.

use hloc_common::ranges::Range;
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::narrow::{MOST_SHORT_STEPS, Product, SHORT_RUN};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp};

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
        Some((op, Kind::Convert)) if op.operand(0).element().is_float() => {
            // NaN becomes 0, and the rest saturates.
            let (whole, (low, high)) = (Range::of_type(value.element()), float_bounds(op.operand(0), 4));
            Range { low: (low.floor() as i128).clamp(whole.low, 0), high: (high.ceil() as i128).clamp(0, whole.high) }
        }
        _ => Range::of(value),
    }
}

/// What a float that is clipped lies between, unless it is NaN.
fn float_bounds(value: Value, depth: usize) -> (f64, f64) {
    let any = (f64::NEG_INFINITY, f64::INFINITY);
    if let Some(number) = value.splat_float().filter(|number| !number.is_nan()) {
        return (number, number);
    }
    let Some(op) = value.defining_op().filter(|_| depth > 0) else { return any };
    let of = |operand: usize| float_bounds(op.operand(operand), depth - 1);
    let each = |pick: fn(f64, f64) -> f64, x: (f64, f64), y: (f64, f64)| (pick(x.0, y.0), pick(x.1, y.1));
    match op.kind() {
        Kind::Binary(BinaryOp::Max) => each(f64::max, of(0), of(1)),
        Kind::Binary(BinaryOp::Min) => each(f64::min, of(0), of(1)),
        Kind::Clamp => each(f64::min, each(f64::max, of(0), of(1)), of(2)),
        Kind::Unary(UnaryOp::RoundEven) => {
            let (low, high) = of(0);
            (low.floor(), high.ceil())
        }
        _ => any,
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

/// An exact way to multiply two integer factors.
pub struct Choice {
    pub product: Product,
    /// What is added to the codes, and whether they then have a sign.
    pub bias: i64,
    pub is_signed: bool,
    pub short_steps: i64,
}

/// The best for these activations, and for weights of `bits` that lie in `codes`, and that have a sign or not.
/// They `fill_runs` if they are constant, and each group is whole long runs.
pub fn product(
    target: &MachineModel,
    activations: Small,
    (bits, has_sign): (i64, bool),
    codes: Range,
    fill_runs: bool,
) -> Choice {
    let has_vnni = target.has_feature(if target.vector_bits == 512 { "avx512vnni" } else { "avxvnni" })
        || target.has_feature("avx512vnni") && target.has_feature("avx512vl") && target.vector_bits == 256;
    let has_bytes = match target.vector_bits {
        512 => target.has_feature("avx512bw"),
        256 => target.has_feature("avx2"),
        _ => target.has_feature("ssse3"),
    };
    let (is_signed, is_nibble) = (activations.element == Element::I8, bits == 4);
    let choice = |product: Product, is_signed: bool| {
        // Nibbles are only masked, so they never have a sign.
        let is_signed = is_signed && !is_nibble;
        Choice { product, bias: (i64::from(has_sign) - i64::from(is_signed)) << (bits - 1), is_signed, short_steps: 1 }
    };
    let short = || {
        // One operand is unsigned, and the other signed.
        let factor = range(activations.place.value);
        let mut short = choice(Product::Short, factor.low >= 0);
        if factor.low < 0 && !is_nibble {
            short.bias = (-codes.low).max(0) as i64;
        }
        let stored = Range { low: codes.low + i128::from(short.bias), high: codes.high + i128::from(short.bias) };
        let result = factor.times(stored).times(Range::point(2));
        let fits = |steps: &i64| Range::of_type(Element::I16).contains(result.times(Range::point((*steps).into())));
        let mut steps = (0..=MOST_SHORT_STEPS.ilog2()).rev().map(|power| 1 << power);
        Some(Choice { short_steps: steps.find(fits)?, ..short })
    };
    match () {
        _ if activations.element.bits() > 8 || bits > 8 => choice(Product::Pairs, has_sign),
        _ if has_vnni && target.vector_bits >= 256 => choice(Product::Quads, !is_signed),
        _ if target.has_feature("dotprod") && target.is_aarch64() => choice(Product::Quads, is_signed),
        _ if !target.is_x86() || !has_bytes => choice(Product::Pairs, has_sign),
        _ => match short() {
            Some(short) if short.short_steps >= SHORT_RUN || is_nibble => short,
            _ if is_signed && fill_runs => choice(Product::Bytes, false),
            short => short.unwrap_or(choice(Product::Pairs, has_sign)),
        },
    }
}
