//! `expand-quantized-types`: stores each `!quant.uniform` tensor as its integers, and spells out what its ops mean.
//!
//! ```text
//! tanh %x : !quant.uniform<i8:f32, 0.5:3>    =>    round(tanh((convert %x - 3) * 0.5) / 0.5 + 3) : i8
//! ```
//!
//! Ops that only move elements keep the integers. A dot or a convolution of two 8-bit tensors sums integers and scales
//! once, and one with float activations decodes its weights: both are forms that get kernels of their own.
//! Shapes may still be dynamic here, so constants are broadcast by CHLO's ops.

use hloc_dialects::ir::{Attr, Element, Literal, Op, Quantized, Shape, Type, Value};
use hloc_dialects::ops::{Builder, Kind, UnaryOp};
use hloc_dialects::pass::{Pass, pass};
use hloc_dialects::{Result, keys, op, refuse};

pub const EXPAND: Pass = pass("expand-quantized-types", "Write quantized types as integers and scales", expand);

/// So many products of two differences of bytes fit in an `i32`.
const MOST_INTEGER_DEPTH: i64 = i32::MAX as i64 / (255 * 255);

/// An op, with how its operands and results were quantized.
struct Original {
    op: Op,
    operands: Vec<Option<Quantized>>,
    results: Vec<Option<Quantized>>,
}

fn expand(module: Op) -> Result<()> {
    let ops = module.walk();
    let retyped: Vec<Value> =
        ops.iter().flat_map(|op| op.defined_values()).filter(|x| stored(x.ty()) != x.ty()).collect();
    if retyped.is_empty() {
        return Ok(());
    }
    let of = |values: Vec<Value>| values.into_iter().map(|value| value.ty().quantized()).collect::<Vec<_>>();
    let originals = ops.iter().map(|&op| Original { op, operands: of(op.operands()), results: of(op.results()) });
    let originals: Vec<Original> = originals.filter(|x| x.types().next().is_some()).collect();
    ops.iter().try_for_each(|&op| check_axes(op))?;
    retyped.into_iter().for_each(|value| value.set_type(stored(value.ty())));
    originals.iter().try_for_each(Original::expand)?;
    module.functions().into_iter().filter(|function| !function.blocks().is_empty()).for_each(Op::update_signature);
    Ok(())
}

fn stored(ty: Type) -> Type {
    match (ty.as_tuple(), ty.quantized().zip(ty.dims().filter(|_| ty.is_tensor()))) {
        (Some(members), _) => Type::tuple(&members.into_iter().map(stored).collect::<Vec<_>>()),
        (_, Some((quantized, dims))) => Type::tensor(&dims, quantized.storage.ty(), ty.encoding()),
        _ => ty,
    }
}

fn check_axes(op: Op) -> Result<()> {
    for ty in op.defined_values().into_iter().map(Value::ty) {
        let Some(Quantized { axis, scales, .. }) = ty.quantized() else { continue };
        let Some(dims) = ty.dims().filter(|_| ty.is_tensor()) else { refuse!(op, "{ty} must be a tensor with a rank") };
        if let Some(axis) = axis.filter(|&axis| dims.get(axis) != Some(&(scales.len() as i64))) {
            refuse!(op, "a tensor has {} scales along axis {axis}, but its dimensions are {dims:?}", scales.len());
        }
    }
    Ok(())
}

impl Original {
    fn types(&self) -> impl Iterator<Item = &Quantized> {
        self.operands.iter().chain(&self.results).flatten()
    }

    fn keeps_integers(&self) -> bool {
        let Self { op, .. } = self;
        let first = self.types().next().expect("a quantized op");
        let meaning = |x: &Quantized| (x.storage, x.range, x.scales.clone(), x.zero_points.clone());
        let agree = self.types().all(|other| meaning(other) == meaning(first));
        let on_one_axis = self.types().all(|other| other.axis == first.axis);
        let name = op.name().trim_start_matches("stablehlo.");
        match name.trim_start_matches("real_").trim_start_matches("dynamic_") {
            "broadcast" | "broadcast_in_dim" | "reshape" | "transpose" => agree,
            "concatenate" | "gather" | "pad" | "reverse" | "select" | "slice" | "update_slice" => {
                agree && on_one_axis && first.axis.is_none()
            }
            "bitcast_convert" | "composite" | "custom_call" | "get_dimension_size" | "get_tuple_element" => true,
            "optimization_barrier" | "return" | "set_dimension_size" | "tuple" | "check.expect_eq_const" => true,
            _ => !op.regions().is_empty() || ["func", "gradient", "sdy", "shape", "tensor"].contains(&op.dialect()),
        }
    }

    fn expand(&self) -> Result<()> {
        let (op, b) = (self.op, Builder::before(self.op));
        if op.name() == op::CONSTANT {
            let (literal, shape) = (op.result(0).literal().expect("a constant"), op.result(0).shape());
            if !literal.element().is_integer() || literal.element().bits() != shape.element.bits() {
                refuse!(op, "a constant that is quantized to {} cannot hold {}", shape.element, literal.element());
            }
            if literal.element() != shape.element {
                op.set_attr("value", Literal::from_bytes(&shape, &literal.bytes()).attr());
            }
            return Ok(());
        }
        if self.keeps_integers() {
            self.promote_operands(&b);
            return Ok(());
        }
        let real =
            |(x, quantized): (Value, &Option<Quantized>)| quantized.as_ref().map_or(x, |ty| dequantize(&b, x, ty));
        let operands = || op.operands().into_iter().zip(&self.operands).map(real).collect::<Vec<_>>();
        let expressed = |(x, quantized): (Value, &Option<Quantized>)| {
            quantized.as_ref().map_or(x.ty(), |ty| holding(x, ty.expressed))
        };
        let types: Vec<Type> = op.results().into_iter().zip(&self.results).map(expressed).collect();
        let reals = match op.name() {
            op::UNIFORM_QUANTIZE | op::UNIFORM_DEQUANTIZE => operands(),
            _ => {
                self.integer_product(&b).map_or_else(|| b.recreate(op, &operands(), &types).results(), |sum| vec![sum])
            }
        };
        let finish = |((x, ty), quantized): ((Value, Type), &Option<Quantized>)| {
            let x = ty.shape().map_or(x, |shape| convert(&b, x, shape.element));
            quantized.as_ref().map_or(x, |ty| quantize(&b, x, ty))
        };
        op.replace_with(&reals.into_iter().zip(types.clone()).zip(&self.results).map(finish).collect::<Vec<_>>());
        Ok(())
    }

    /// Reductions and scatters compute in the type of their region, which is that of their results.
    fn promote_operands(&self, b: &Builder) {
        let count = self.results.len();
        for (index, given) in self.operands.iter().enumerate() {
            let result = match self.op.name() {
                op::REDUCE | op::REDUCE_WINDOW | op::SELECT_AND_SCATTER => index % count,
                op::SCATTER if index != count => index % (count + 1),
                _ => continue,
            };
            let is_selected = self.op.name() == op::SELECT_AND_SCATTER && index == 0;
            if let (Some(from), Some(to)) = (given, &self.results[result])
                && from != to
                && !is_selected
            {
                self.op.set_operand(index, quantize(b, dequantize(b, self.op.operand(index), from), to));
            }
        }
    }

    /// The real value of a dot or a convolution whose scales can wait until its integers are summed.
    fn integer_product(&self, b: &Builder) -> Option<Value> {
        let (op, [Some(lhs), Some(rhs)]) = (self.op, &self.operands[..]) else { return None };
        let (weights, result) = (op.operand(1).dims(), op.result(0));
        let (summed, place) = match op.kind() {
            Kind::Dot(dims) => {
                let free = dims.rhs_free(weights.len());
                let place = |axis| free.iter().position(|&at| at == axis).map(|at| result.rank() - free.len() + at);
                (dims.rhs_contracting.clone(), rhs.axis.map(place))
            }
            Kind::Convolution(conv) => {
                let place = |axis| (axis == conv.dims.kernel_output_feature).then_some(conv.dims.output_feature);
                ([&conv.dims.kernel_spatial[..], &[conv.dims.kernel_input_feature]].concat(), rhs.axis.map(place))
            }
            _ => return None,
        };
        let depth =
            summed.iter().try_fold(1i64, |depth, &axis| depth.checked_mul(weights[axis]).filter(|&size| size >= 0))?;
        let is_small = |ty: &Quantized| {
            ty.storage.bits() <= 8 && ty.zero_points.iter().all(|zero| (ty.range.0..=ty.range.1).contains(zero))
        };
        if !is_small(lhs) || !is_small(rhs) || lhs.axis.is_some() || place == Some(None) || depth > MOST_INTEGER_DEPTH {
            return None;
        }
        let factors = [centred(b, op.operand(0), lhs), centred(b, op.operand(1), rhs)];
        let sums = b.recreate(op, &factors, &[holding(result, Element::I32)]).result(0);
        let element = if lhs.expressed == Element::F64 { Element::F64 } else { Element::F32 };
        let scales: Vec<f64> = rhs.scales.iter().map(|scale| scale * lhs.scales[0]).collect();
        Some(apply(b, op::BROADCAST_MULTIPLY, convert(b, sums, element), &scales, place.flatten()))
    }
}

fn holding(x: Value, element: Element) -> Type {
    Type::tensor(&x.dims(), element.ty(), x.ty().encoding())
}

fn convert(b: &Builder, x: Value, element: Element) -> Value {
    if x.element() == element { x } else { b.create(&Kind::Convert, &[x], &[holding(x, element)], &[]).result(0) }
}

/// A binary op of `x` and one number, or one for each index of `axis`.
fn apply(b: &Builder, name: &str, x: Value, numbers: &[f64], axis: Option<usize>) -> Value {
    let dims = if axis.is_some() { vec![numbers.len() as i64] } else { vec![] };
    let constant = b.constant(Literal::from_floats(&Shape::new(&dims, x.element()), numbers));
    let attrs = axis.filter(|_| x.rank() > 1).map(|axis| ("broadcast_dimensions", Attr::ints(&[axis as i64])));
    b.op(name, &[x, constant], &[x.ty()], attrs.as_slice(), &[]).result(0)
}

fn shifted(b: &Builder, name: &str, x: Value, ty: &Quantized) -> Value {
    let zeros: Vec<f64> = ty.zero_points.iter().map(|&zero| zero as f64).collect();
    if zeros.iter().all(|&zero| zero == 0.0) { x } else { apply(b, name, x, &zeros, ty.axis) }
}

fn centred(b: &Builder, x: Value, ty: &Quantized) -> Value {
    let is_short = ty.storage.bits() < 32 || ty.storage == Element::I32 && ty.zero_points.iter().all(|&zero| zero == 0);
    shifted(b, op::BROADCAST_SUBTRACT, convert(b, x, if is_short { Element::I32 } else { Element::I64 }), ty)
}

fn dequantize(b: &Builder, x: Value, ty: &Quantized) -> Value {
    let whole = if ty.zero_points.iter().all(|&zero| zero == 0) { x } else { centred(b, x, ty) };
    apply(b, op::BROADCAST_MULTIPLY, convert(b, whole, ty.expressed), &ty.scales, ty.axis)
}

fn quantize(b: &Builder, x: Value, ty: &Quantized) -> Value {
    let steps = shifted(b, op::BROADCAST_ADD, apply(b, op::BROADCAST_DIVIDE, x, &ty.scales, ty.axis), ty);
    let nearest = b.create(&Kind::Unary(UnaryOp::RoundEven), &[steps], &[steps.ty()], &[]);
    nearest.set(keys::QUANTIZES, ());
    // The conversion saturates, and the bounds of a narrower range are exact only as integers.
    let mut whole = convert(b, nearest.result(0), ty.storage);
    if ty.range.1 - ty.range.0 < ty.storage.truncate(u64::MAX) as i64 {
        whole = apply(b, op::BROADCAST_MAXIMUM, whole, &[ty.range.0 as f64], None);
        whole = apply(b, op::BROADCAST_MINIMUM, whole, &[ty.range.1 as f64], None);
    }
    whole
}
