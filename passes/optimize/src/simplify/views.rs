//! Shortens chains of ops that only move elements.

use hloc_dialects::ir::{Op, Shape, Value};
use hloc_dialects::ops::{Builder, Kind, Padding, Slice, long_axes, squeezed};

use super::producer;

pub fn rewrite(b: &Builder, op: Op, kind: &Kind, shape: &Shape) -> Option<Value> {
    let x = *op.operands().first()?;
    match kind {
        Kind::Reshape => reshape(b, x, shape),
        Kind::Broadcast { axes } => broadcast(b, x, axes, shape),
        Kind::Transpose { permutation } => transpose(b, x, permutation, shape),
        Kind::Reverse { axes } => reverse(b, x, axes),
        Kind::Slice(slice) => self::slice(b, x, slice, shape),
        Kind::Pad(padding) => pad(b, op, padding, shape),
        Kind::Concatenate { axis } => concatenate(b, op, *axis),
        Kind::DynamicSlice { sizes } => {
            let starts = constant_starts(&op.operands()[1..], sizes, &x.dims())?;
            Some(b.slice(x, &starts, &starts.iter().zip(sizes).map(|(start, size)| start + size).collect::<Vec<_>>()))
        }
        Kind::DynamicUpdateSlice if op.operand(1).ty() == x.ty() => Some(op.operand(1)),
        Kind::DynamicUpdateSlice => (op.operand(1).shape().count() == 0).then_some(x),
        _ => None,
    }
}

fn constant_starts(starts: &[Value], sizes: &[i64], whole: &[i64]) -> Option<Vec<i64>> {
    let start = |axis: usize| {
        let room = whole[axis] - sizes[axis];
        let start = if room == 0 { 0 } else { starts[axis].splat_int()? };
        Some(if starts[axis].element().is_unsigned() && start < 0 { room } else { start.clamp(0, room) })
    };
    (0..sizes.len()).map(start).collect()
}

/// `x` broadcast so that each of its axes longer than 1 goes where `target` says.
fn broadcast_long_axes(b: &Builder, x: Value, dims: &[i64], target: impl Fn(usize) -> usize) -> Value {
    let axes: Vec<usize> = long_axes(&x.dims()).into_iter().map(target).collect();
    b.broadcast(b.reshape(x, &squeezed(&x.dims())), dims, &axes)
}

fn reshape(b: &Builder, x: Value, shape: &Shape) -> Option<Value> {
    if x.dims() == shape.dims {
        return Some(x);
    }
    match producer(x)? {
        (inner, Kind::Reshape) => Some(b.reshape(inner.operand(0), &shape.dims)),
        (inner, Kind::Broadcast { axes }) if squeezed(&x.dims()) == squeezed(&shape.dims) => {
            let (before, after) = (long_axes(&x.dims()), long_axes(&shape.dims));
            let target = |axis: usize| after[before.iter().position(|&at| at == axes[axis]).unwrap_or(0)];
            Some(broadcast_long_axes(b, inner.operand(0), &shape.dims, target))
        }
        (inner, Kind::Broadcast { .. }) if inner.operand(0).rank() == 0 => {
            Some(b.broadcast(inner.operand(0), &shape.dims, &[]))
        }
        _ => None,
    }
}

fn broadcast(b: &Builder, x: Value, axes: &[usize], shape: &Shape) -> Option<Value> {
    if x.dims().contains(&1) {
        return Some(broadcast_long_axes(b, x, &shape.dims, |axis| axes[axis]));
    }
    if x.shape().count() == shape.count() {
        let mut permutation: Vec<usize> = (0..axes.len()).collect();
        permutation.sort_by_key(|&axis| axes[axis]);
        return Some(b.reshape(b.transpose(x, &permutation), &shape.dims));
    }
    let (inner, inner_axes) = match producer(x)? {
        (inner, Kind::Broadcast { axes }) => (inner, axes),
        _ => return None,
    };
    Some(broadcast_long_axes(b, inner.operand(0), &shape.dims, |axis| axes[inner_axes[axis]]))
}

fn transpose(b: &Builder, x: Value, permutation: &[usize], shape: &Shape) -> Option<Value> {
    if long_axes(&shape.dims).into_iter().map(|axis| permutation[axis]).is_sorted() {
        return Some(b.reshape(x, &shape.dims));
    }
    match producer(x)? {
        (inner, Kind::Transpose { permutation: first }) => {
            Some(b.transpose(inner.operand(0), &permutation.iter().map(|&axis| first[axis]).collect::<Vec<_>>()))
        }
        (inner, Kind::Broadcast { axes }) => {
            let target = |axis: usize| permutation.iter().position(|&from| from == axes[axis]).unwrap_or(0);
            Some(broadcast_long_axes(b, inner.operand(0), &shape.dims, target))
        }
        _ => None,
    }
}

fn reverse(b: &Builder, x: Value, axes: &[usize]) -> Option<Value> {
    let dims = x.dims();
    if let Some((inner, Kind::Reverse { axes: first })) = producer(x) {
        let net: Vec<usize> = (0..dims.len()).filter(|axis| axes.contains(axis) != first.contains(axis)).collect();
        return Some(b.reverse(inner.operand(0), &net));
    }
    axes.iter().all(|&axis| dims[axis] == 1).then_some(x)
}

fn slice(b: &Builder, x: Value, slice: &Slice, shape: &Shape) -> Option<Value> {
    if x.dims() == shape.dims {
        return Some(x);
    }
    let each = |field: &dyn Fn(usize) -> i64| (0..shape.rank()).map(field).collect::<Vec<_>>();
    let last = each(&|axis| slice.starts[axis] + (shape.dims[axis] - 1) * slice.strides[axis]);
    let moved = |by: &[i64]| Slice {
        starts: each(&|axis| slice.starts[axis] - by[axis]),
        limits: each(&|axis| last[axis] + 1 - by[axis]),
        strides: slice.strides.clone(),
    };
    let (inner, kind) = producer(x)?;
    match kind {
        Kind::Slice(first) => Some(b.strided_slice(
            inner.operand(0),
            Slice {
                starts: each(&|axis| first.starts[axis] + slice.starts[axis] * first.strides[axis]),
                limits: each(&|axis| first.starts[axis] + last[axis] * first.strides[axis] + 1),
                strides: each(&|axis| {
                    if shape.dims[axis] == 1 { 1 } else { first.strides[axis] * slice.strides[axis] }
                }),
            },
        )),
        Kind::Broadcast { axes } if !inner.operand(0).dims().contains(&1) => {
            let pick = |list: &[i64]| axes.iter().map(|&axis| list[axis]).collect();
            let own = Slice { starts: pick(&slice.starts), limits: pick(&slice.limits), strides: pick(&slice.strides) };
            Some(b.broadcast(b.strided_slice(inner.operand(0), own), &shape.dims, &axes))
        }
        Kind::Concatenate { axis } => {
            let mut corner = vec![0; shape.rank()];
            for part in inner.operands() {
                let end = corner[axis] + part.dims()[axis];
                if slice.starts[axis] < end {
                    return (last[axis] < end).then(|| b.strided_slice(part, moved(&corner)));
                }
                corner[axis] = end;
            }
            None
        }
        Kind::Pad(padding) if padding.interior.iter().all(|&gap| gap == 0) => {
            let ends = each(&|axis| padding.low[axis] + inner.operand(0).dims()[axis]);
            if (0..shape.rank()).any(|axis| last[axis] < padding.low[axis] || slice.starts[axis] >= ends[axis]) {
                return Some(b.broadcast_to(inner.operand(1), &shape.dims));
            }
            let is_inside =
                (0..shape.rank()).all(|axis| slice.starts[axis] >= padding.low[axis] && last[axis] < ends[axis]);
            is_inside.then(|| b.strided_slice(inner.operand(0), moved(&padding.low)))
        }
        _ => None,
    }
}

fn pad(b: &Builder, op: Op, padding: &Padding, shape: &Shape) -> Option<Value> {
    let x = op.operand(0);
    if x.shape().count() == 0 {
        return Some(b.broadcast_to(op.operand(1), &shape.dims));
    }
    let only_crops = padding.low.iter().chain(&padding.high).chain(&padding.interior).all(|&amount| amount <= 0);
    let starts: Vec<i64> = padding.low.iter().map(|low| -low).collect();
    only_crops.then(|| {
        b.slice(x, &starts, &starts.iter().zip(&shape.dims).map(|(start, size)| start + size).collect::<Vec<_>>())
    })
}

fn concatenate(b: &Builder, op: Op, axis: usize) -> Option<Value> {
    let flattened = |part: Value| match producer(part) {
        _ if part.dims()[axis] == 0 => Vec::new(),
        Some((inner, Kind::Concatenate { axis: same })) if same == axis && part.uses().len() == 1 => inner.operands(),
        _ => vec![part],
    };
    let parts: Vec<Value> = op.operands().into_iter().flat_map(flattened).collect();
    (parts.len() == 1 || parts != op.operands()).then(|| b.concatenate(&parts, axis))
}
