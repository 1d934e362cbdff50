//! The `tensor` dialect.

use hloc_dialects::ir::{Attr, DYNAMIC, Op, Value};
use hloc_dialects::ops::{Builder, Padding, Slice};
use hloc_dialects::{Result, refuse};

use crate::shapes::dynamic_ops::{known, known_dims};

pub const OPS: &[&str] = &[
    "tensor.bitcast",
    "tensor.cast",
    "tensor.collapse_shape",
    "tensor.concat",
    "tensor.dim",
    "tensor.empty",
    "tensor.expand_shape",
    "tensor.extract",
    "tensor.extract_slice",
    "tensor.from_elements",
    "tensor.insert",
    "tensor.insert_slice",
    "tensor.rank",
    "tensor.reshape",
    "tensor.splat",
];

/// A list of sizes, with each `?` taken from the next of `values`.
fn filled(op: Op, sizes: Vec<i64>, values: &mut impl Iterator<Item = Value>) -> Result<Vec<i64>> {
    let fill = |size| match (size == DYNAMIC).then(|| values.next()).flatten() {
        Some(value) => Ok(known_dims(op, value)?[0]),
        None => Ok(size),
    };
    sizes.into_iter().map(fill).collect()
}

pub fn lower(b: &Builder, op: Op) -> Result<Value> {
    let (x, result) = (op.operands(), op.result(0));
    let after = |count: usize| x.iter().copied().skip(count);
    Ok(match op.name() {
        "tensor.cast" => x[0],
        "tensor.bitcast" => b.bitcast(x[0], result.element()),
        "tensor.rank" => b.index(x[0].rank() as i64),
        "tensor.dim" => match x[0].dims().get(known(op, x[1])?[0] as usize) {
            Some(&size) => b.index(size),
            None => refuse!(op, "{} has no such dimension", x[0].ty()),
        },
        "tensor.empty" => b.full(&result.shape().with_dims(&filled(op, result.dims(), &mut after(0))?), 0.0),
        "tensor.splat" => b.broadcast(x[0], &filled(op, result.dims(), &mut after(1))?, &[]),
        "tensor.from_elements" if x.is_empty() => b.like(result, 0.0),
        "tensor.from_elements" if x.len() == 1 => b.reshape(x[0], &result.dims()),
        "tensor.from_elements" => b.reshape(b.stack(&x, 0), &result.dims()),
        "tensor.extract" if x.len() == 1 => x[0],
        "tensor.extract" => b.reshape(b.dynamic_slice(x[0], &x[1..], &vec![1; x.len() - 1]), &[]),
        "tensor.insert" => b.dynamic_update_slice(x[1], b.reshape(x[0], &vec![1; x.len() - 2]), &x[2..]),
        "tensor.concat" => b.concatenate(&x, op.int_attr("dim").unwrap_or(0) as usize),
        "tensor.reshape" => b.reshape(x[0], &known_dims(op, x[1])?),
        "tensor.expand_shape" => {
            b.reshape(x[0], &filled(op, op.ints_attr("static_output_shape").unwrap_or_default(), &mut after(1))?)
        }
        "tensor.collapse_shape" => {
            let (groups, dims) = (op.attr("reassociation").and_then(Attr::as_array).unwrap_or_default(), x[0].dims());
            let size = |group: Attr| group.as_ints().into_iter().flatten().map(|axis| dims[axis as usize]).product();
            b.reshape(x[0], &groups.into_iter().map(size).collect::<Vec<i64>>())
        }
        "tensor.extract_slice" => {
            let window = Window::of(b, op, after(1))?;
            let all = Slice { starts: vec![0; x[0].rank()], limits: window.spans(), strides: window.strides.clone() };
            let slice = b.strided_slice(b.dynamic_slice(x[0], &window.offsets, &window.spans()), all);
            // Dimensions of 1 may be dropped, which leaves the unknown ones in their order.
            let stated = op.ints_attr("static_sizes").unwrap_or_default();
            let mut unknown =
                stated.into_iter().zip(window.sizes).filter(|(stated, _)| *stated == DYNAMIC).map(|(_, size)| size);
            let size = |size| if size == DYNAMIC { unknown.next().unwrap_or(1) } else { size };
            b.reshape(slice, &result.dims().into_iter().map(size).collect::<Vec<_>>())
        }
        _ => {
            let window = Window::of(b, op, after(2))?;
            let mut update = b.reshape(x[0], &window.sizes);
            if window.spans() != window.sizes {
                let none = vec![0; update.rank()];
                let gaps = Padding {
                    low: none.clone(),
                    high: none,
                    interior: window.strides.iter().map(|stride| stride - 1).collect(),
                };
                let spread = |x: Value| b.pad(x, b.scalar(x.element(), 0.0), gaps.clone());
                let is_written = spread(b.full(&update.shape().with_element(hloc_dialects::ir::Element::I1), 1.0));
                update = b.select(is_written, spread(update), b.dynamic_slice(x[1], &window.offsets, &window.spans()));
            }
            b.dynamic_update_slice(x[1], update, &window.offsets)
        }
    })
}

/// The part of a tensor that `extract_slice` reads or `insert_slice` writes.
struct Window {
    offsets: Vec<Value>,
    sizes: Vec<i64>,
    strides: Vec<i64>,
}

impl Window {
    fn of(b: &Builder, op: Op, mut values: impl Iterator<Item = Value>) -> Result<Self> {
        let stated = |name: &str| op.ints_attr(name).unwrap_or_default();
        let offset = |offset| (offset == DYNAMIC).then(|| values.next()).flatten().unwrap_or_else(|| b.index(offset));
        let offsets = stated("static_offsets").into_iter().map(offset).collect();
        let (sizes, strides) =
            (filled(op, stated("static_sizes"), &mut values)?, filled(op, stated("static_strides"), &mut values)?);
        if strides.iter().any(|&stride| stride < 1) {
            refuse!(op, "{} is supported only with positive strides", op.name());
        }
        Ok(Self { offsets, sizes, strides })
    }

    fn spans(&self) -> Vec<i64> {
        self.sizes.iter().zip(&self.strides).map(|(size, stride)| ((size - 1) * stride + 1).max(0)).collect()
    }
}
