//! Sizes at run time inside a kernel, and the `layout` family, which moves the caller's arrays in and out.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::Extent;
use hloc_dialects::{Result, keys, op};

use crate::builder::{Arg, Code, Pointer};
use crate::frame::Frame;

/// The sizes that a kernel has been passed, by their numbers.
#[derive(Clone, Default)]
pub struct Sizes(Vec<(i64, Value)>);

impl Sizes {
    pub fn load(b: &Code, kernel: Op, operands: &[Pointer]) -> Self {
        let numbers = kernel.get(keys::SIZES).unwrap_or_default();
        Self(
            numbers
                .into_iter()
                .rev()
                .zip(operands.iter().rev())
                .map(|(number, &size)| (number, b.load(size, 0, 1)))
                .collect(),
        )
    }

    /// How many of `whole` positions are needed.
    pub fn count(&self, b: &Code, limit: Option<&Extent>, whole: i64) -> Value {
        let Some(Extent(terms)) = limit else { return b.index(whole) };
        let least = terms.iter().filter(|term| term.scale == 0).map(|term| term.offset).fold(0, i64::max).min(whole);
        let most = terms.iter().filter(|term| term.scale != 0).fold(b.index(least), |most, term| {
            let size = self.0.iter().find(|size| size.0 == term.number).expect("limit-kernels has passed it").1;
            b.max(b.div(b.add(b.mul(size, term.scale), term.offset), term.divisor), most)
        });
        if most.known().is_some() { most } else { b.min(most, whole) }
    }
}

/// The limit of each axis of a kernel's domain or results, or of a reduction's input. Empty where there is none.
pub fn limits_of(op: Op) -> Vec<Option<Extent>> {
    op.get(keys::LIMITS).unwrap_or_default().into_iter().map(Extent::from_attr).collect()
}

/// The pool, unless the live part of the work is too small for it. Each share is a count and its most.
pub fn pool_for(b: &Code, pool: Value, tasks_worth: i64, shares: &[(Value, i64)]) -> Value {
    if tasks_worth < 2 || shares.is_empty() || b.target().max_threads == 1 {
        return pool;
    }
    let worth =
        shares.iter().fold(b.index(tasks_worth * 16), |worth, &(count, most)| b.udiv(b.mul(worth, count), most));
    b.select(b.ge(worth, 2 * 16), pool, b.null())
}

/// How many of a sort's or a factorisation's `count` items are needed. They go through its batch in order.
pub fn live_items(b: &Code, frame: &Frame, count: i64) -> Value {
    let (kernel, own_axes) = (frame.kernel.0, if frame.kernel.family() == "sort" { 1 } else { 2 });
    let dims = kernel.result(0).dims();
    match limits_of(kernel).first().filter(|_| dims.len() > own_axes) {
        Some(Some(limit)) => {
            let live = Sizes::load(b, kernel, &frame.operands).count(b, Some(limit), dims[0]);
            b.udiv(b.add(b.mul(live, count), dims[0] - 1), dims[0])
        }
        _ => b.index(count),
    }
}

pub fn emit_layout(b: &Code, frame: &Frame) -> Result<()> {
    let op = frame.kernel.ops().pop().expect("one op");
    let (shape, axes) = (op.result(0).shape(), op.axes_attr("axes").unwrap_or_default());
    let mut counts: Vec<Value> = shape.dims.iter().map(|&size| b.index(size)).collect();
    for (&axis, size) in axes.iter().zip(op.operands().into_iter().skip(1)) {
        counts[axis] = b.min(b.max(b.load(frame.input(b, size), 0, 1), 0), shape.dims[axis]);
    }
    let (from, to) = (frame.input(b, op.operand(0)), frame.results[0]);
    let Some(&last) = axes.last() else {
        b.copy(to, from, shape.count());
        return Ok(());
    };
    let (strides, is_inward) = (shape.strides(), op.name() == op::SPREAD);
    let run = b.mul(counts[last], strides[last]);
    rows(b, &counts[..last], &strides, [b.index(0); 2], &|b, [row, place]| {
        let dense = b.mul(row, run);
        let (source, target) = if is_inward { (dense, place) } else { (place, dense) };
        b.copy(b.offset(to, target), b.offset(from, source), run);
    });
    Ok(())
}

/// Runs `body` on the number of each live row, and its place in the largest shape.
fn rows(b: &Code, counts: &[Value], strides: &[i64], [row, place]: [Value; 2], body: &dyn Fn(&Code, [Value; 2])) {
    let Some((&count, inner)) = counts.split_first() else { return body(b, [row, place]) };
    b.repeat(count, |b, at| {
        rows(b, inner, &strides[1..], [b.add(b.mul(row, count), at), b.add(b.mul(at, strides[0]), place)], body)
    });
}
