//! Replaces the ops that take a shape as an operand, once that operand is a constant, and checks shape assertions.
//!
//! The static op is built with unknown result sizes, so that it is verified before they are worked out.

use hloc_common::rewrite::{Replacement, one};
use hloc_dialects::ir::{Attr, DYNAMIC, Element, Op, Shape, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Gather, Kind, Padding, Slice, Window, enum_attr, types_of};
use hloc_dialects::{Error, Result, op, refuse};

const OPS: &[&str] = &[
    op::DYNAMIC_BROADCAST_IN_DIM,
    op::DYNAMIC_CONV,
    op::DYNAMIC_GATHER,
    op::DYNAMIC_IOTA,
    op::DYNAMIC_PAD,
    op::DYNAMIC_RESHAPE,
    op::GET_DIMENSION_SIZE,
    op::REAL_DYNAMIC_SLICE,
    op::SET_DIMENSION_SIZE,
];

pub const CUSTOM_CALLS: &[&str] = &[
    "shape_assertion",
    "stablehlo.dynamic_approx_top_k",
    "stablehlo.dynamic_reduce_window",
    "stablehlo.dynamic_rng_bit_generator",
    "stablehlo.dynamic_top_k",
];

/// Which operands of a custom call are the shapes of its results.
const SHAPE_OPERANDS: &str = "indices_of_shape_operands";

pub fn is_dynamic(op: Op) -> bool {
    OPS.contains(&op.name())
        || op.name() == op::CUSTOM_CALL
            && (op.attr(SHAPE_OPERANDS).is_some()
                || op.str_attr("call_target_name").is_some_and(|name| CUSTOM_CALLS.contains(&name)))
}

/// The integers in an operand that must be a constant.
pub fn known(op: Op, value: Value) -> Result<Vec<i64>> {
    match value
        .literal()
        .filter(|literal| literal.element().real() == literal.element() && !literal.element().is_float())
    {
        Some(literal) if literal.count() <= 1 << 16 => Ok(literal.ints()),
        _ => {
            let name = op.str_attr("call_target_name").unwrap_or(op.name());
            let error = Error::at(op.loc(), format!("{name} has a size that depends on data, and no bound"));
            Err(error
                .note("give the most that it can be, as in --max-size 1024, or make its inputs constants with --bind"))
        }
    }
}

/// A list of sizes that must be a constant.
pub fn known_dims(op: Op, value: Value) -> Result<Vec<i64>> {
    let dims = known(op, value)?;
    if dims.iter().any(|&size| size < 0) {
        refuse!(op, "with these input shapes, {} is given the negative size in {dims:?}", op.name());
    }
    Ok(dims)
}

fn unknown_sizes(rank: usize, element: Element) -> Shape {
    Shape::new(&vec![DYNAMIC; rank], element)
}

pub fn lower(b: &Builder, op: Op) -> Replacement {
    if !is_dynamic(op) {
        return Ok(None);
    }
    if let Kind::CustomCall { target } = op.kind() {
        return custom_call(b, op, target).map(Some);
    }
    let (x, element) = (op.operands(), op.result(0).element());
    let ints = |index: usize| known(op, x[index]);
    let declared = op.result(0).ty().shape().filter(Shape::is_static);
    let result_shape = |index: usize| match (known_dims(op, x[index]), &declared) {
        (Err(_), Some(shape)) if x[index].literal().is_none() => Ok(shape.clone()),
        (dims, _) => dims.map(|dims| Shape::new(&dims, element)),
    };
    let axis = |name: &str| op.int_attr(name).unwrap_or(0) as usize;
    let like_operand = unknown_sizes(x[0].rank(), element);
    one(match op.name() {
        op::GET_DIMENSION_SIZE => b.full_int(&Shape::scalar(element), x[0].dims()[axis("dimension")]),
        op::SET_DIMENSION_SIZE => {
            let (axis, size) = (axis("dimension"), known_dims(op, x[1])?[0]);
            if size > x[0].dims()[axis] {
                refuse!(op, "the size {size} is beyond the bound {}", x[0].dims()[axis]);
            }
            b.slice_axis(x[0], axis, 0, size)
        }
        op::DYNAMIC_IOTA => b.iota(&result_shape(0)?, axis("iota_dimension")),
        op::DYNAMIC_RESHAPE => b.reshape(x[0], &result_shape(1)?.dims),
        op::DYNAMIC_BROADCAST_IN_DIM => {
            b.broadcast(x[0], &result_shape(1)?.dims, &op.axes_attr("broadcast_dimensions").unwrap_or_default())
        }
        op::DYNAMIC_PAD => {
            b.value(&Kind::Pad(Padding { low: ints(2)?, high: ints(3)?, interior: ints(4)? }), &x[..2], &like_operand)
        }
        op::DYNAMIC_GATHER => {
            let gather = Gather { slice_sizes: known_dims(op, x[2])?, ..op.gather_dims().unwrap_or_default() };
            let rank = gather.offset_dims.len() + x[1].rank() - usize::from(gather.index_vector_dim < x[1].rank());
            b.value(&Kind::Gather(gather), &x[..2], &unknown_sizes(rank, element))
        }
        op::DYNAMIC_CONV => {
            let Some(mut convolution) = op.convolution() else { refuse!(op, "dynamic_conv has no dimension numbers") };
            convolution.window.padding = pairs(&ints(2)?);
            b.value(&Kind::Convolution(Box::new(convolution)), &x[..2], &like_operand)
        }
        _ if x[1].literal().is_some() && x[2].literal().is_some() => b.value(
            &Kind::Slice(Slice { starts: ints(1)?, limits: ints(2)?, strides: ints(3)? }),
            &x[..1],
            &like_operand,
        ),
        _ => moving_slice(b, op, declared)?,
    })
}

fn pairs(flat: &[i64]) -> Vec<(i64, i64)> {
    flat.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
}

/// A `real_dynamic_slice` that starts anywhere, but has a known size.
fn moving_slice(b: &Builder, op: Op, declared: Option<Shape>) -> Result<Value> {
    let (x, start, limit, strides) = (op.operand(0), op.operand(1), op.operand(2), known(op, op.operand(3))?);
    let sum = limit.defining_op().filter(|sum| sum.kind() == Kind::Binary(BinaryOp::Add)).map(Op::operands);
    let spans = match (sum.as_deref(), declared) {
        (Some(&[first, span] | &[span, first]), _) if first == start => known_dims(op, span)?,
        (_, Some(shape)) => {
            shape.dims.iter().zip(&strides).map(|(&size, stride)| ((size - 1) * stride + 1).max(0)).collect()
        }
        _ => return Err(known(op, if start.literal().is_some() { limit } else { start }).expect_err("not a constant")),
    };
    let starts: Vec<Value> = (0..x.rank()).map(|axis| b.take(start, 0, axis as i64)).collect();
    let window = b.dynamic_slice(x, &starts, &spans);
    let slice = Slice { starts: vec![0; spans.len()], limits: spans, strides };
    Ok(b.value(&Kind::Slice(slice), &[window], &unknown_sizes(x.rank(), x.element())))
}

fn custom_call(b: &Builder, op: Op, target: &str) -> Result<Vec<Value>> {
    let x = op.operands();
    let malformed =
        || Error::at(op.loc(), format!("the operands, results or attributes of this custom call do not fit @{target}"));
    let with_dims = |result: Value, dims: &[i64]| Type::tensor(dims, result.ty().element_type(), None);
    if let Some(positions) = op.axes_attr(SHAPE_OPERANDS) {
        if positions.len() != op.result_count() || positions.iter().any(|&position| position >= x.len()) {
            return Err(malformed());
        }
        let typed = |(result, &position): (Value, &usize)| Ok(with_dims(result, &known_dims(op, x[position])?));
        let types: Vec<Type> = op.results().into_iter().zip(&positions).map(typed).collect::<Result<_>>()?;
        let kept = || (0..x.len()).filter(|index| !positions.contains(index));
        op.remove_attr(SHAPE_OPERANDS);
        if let Some(layouts) =
            op.attr("operand_layouts").and_then(Attr::as_array).filter(|layouts| layouts.len() == x.len())
        {
            op.set_attr("operand_layouts", Attr::array(&kept().map(|index| layouts[index]).collect::<Vec<_>>()));
        }
        return Ok(b.recreate(op, &kept().map(|index| x[index]).collect::<Vec<_>>(), &types).results());
    }
    let open_results = |rank: usize| {
        op.results().into_iter().map(|result| with_dims(result, &vec![DYNAMIC; rank])).collect::<Vec<_>>()
    };
    let single = |value: Value| known_dims(op, value)?.first().copied().ok_or_else(malformed);
    match (target, &x[..]) {
        ("shape_assertion", [holds, values @ ..]) if op.result_count() == 0 => {
            if known(op, *holds)?.contains(&0) {
                let mut message = op.str_attr("error_message").unwrap_or("a shape assertion failed").to_owned();
                for (index, &value) in values.iter().enumerate() {
                    message =
                        message.replace(&format!("{{{index}}}"), &known(op, value)?.first().unwrap_or(&0).to_string());
                }
                refuse!(op, "{message}");
            }
            Ok(Vec::new())
        }
        ("stablehlo.dynamic_top_k", &[input, k]) => {
            Ok(b.create(&Kind::TopK { k: single(k)? }, &[input], &open_results(input.rank()), &[]).results())
        }
        ("stablehlo.dynamic_approx_top_k", [operands @ .., k]) if !operands.is_empty() => {
            let axis = op.attr("mhlo.backend_config").and_then(|config| config.get("reduction_dim")?.as_int());
            let mut dims = operands[0].dims();
            *axis.and_then(|axis| dims.get_mut(axis as usize)).ok_or_else(malformed)? = single(*k)?;
            op.set_attr("call_target_name", Attr::string("ApproxTopK"));
            Ok(b.recreate(
                op,
                operands,
                &op.results().into_iter().map(|result| with_dims(result, &dims)).collect::<Vec<_>>(),
            )
            .results())
        }
        ("stablehlo.dynamic_rng_bit_generator", &[state, shape]) if op.result_count() == 2 => {
            let types = [state.ty(), with_dims(op.result(1), &known_dims(op, shape)?)];
            let algorithm = op.attr("rng_algorithm").unwrap_or_else(|| enum_attr("rng_algorithm", "DEFAULT"));
            Ok(b.op(op::RNG_BIT_GENERATOR, &[state], &types, &[("rng_algorithm", algorithm)], &[]).results())
        }
        ("stablehlo.dynamic_reduce_window", [operands @ .., sizes, strides, base, window, padding])
            if !operands.is_empty() =>
        {
            let window = Window {
                sizes: known(op, *sizes)?,
                strides: known(op, *strides)?,
                padding: pairs(&known(op, *padding)?),
                base_dilations: known(op, *base)?,
                window_dilations: known(op, *window)?,
            };
            let name = op.attr("called_computations").and_then(|names| names.as_array()?.first()?.as_symbol());
            let reducer = name
                .and_then(|name| op.root().function(name))
                .filter(|f| f.blocks().len() == 1)
                .ok_or_else(malformed)?;
            let body =
                b.region(&types_of(&reducer.body().arguments()), |b, arguments| b.inline(reducer.body(), arguments));
            Ok(b.create(&Kind::ReduceWindow(window), operands, &open_results(operands[0].rank()), &[body]).results())
        }
        _ => Err(malformed()),
    }
}
