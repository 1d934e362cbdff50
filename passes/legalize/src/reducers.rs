//! Leaves only constants and elementwise ops on single elements in the regions of reductions, scatters and sorts.
//!
//! An op whose region holds anything else, or uses a value computed outside, becomes a `while` loop around it.

use hloc_common::regions::{self, map};
use hloc_common::rewrite::{Replacement, apply, replace_ops};
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::ops::{Builder, Gather, Kind, Padding, Scatter, Slice, Window};
use hloc_expand::math::term::Term;

pub fn expand_reducers(module: Op) -> Result<()> {
    replace_ops(module, expand)
}

fn has_scalar_regions(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Reduce { .. } | Kind::ReduceWindow(_) | Kind::Scatter(_) | Kind::SelectAndScatter(_) | Kind::Sort { .. }
    )
}

fn expand(b: &Builder, op: Op) -> Replacement {
    let kind = op.kind();
    if !has_scalar_regions(&kind) {
        return Ok(None);
    }
    op.blocks().into_iter().for_each(regions::tidy);
    let selects_complex =
        matches!(kind, Kind::SelectAndScatter(_)) && op.operands().iter().any(|x| x.element().is_complex());
    if op.blocks().into_iter().all(regions::is_elementwise) && op.captures().is_empty() && !selects_complex {
        return Ok(None);
    }
    Ok(Some(match kind {
        Kind::Reduce { axes } => reduce(b, op, &axes),
        Kind::ReduceWindow(window) => reduce_window(b, op, &window),
        Kind::Scatter(dims) => scatter(b, op, &dims),
        Kind::Sort { axis, .. } => sort(b, op, axis),
        Kind::SelectAndScatter(window) => select_and_scatter(b, op, &window)?,
        _ => return Ok(None),
    }))
}

/// Combines the initial values with the `count` sets of tensors that `next` gives.
fn accumulate(b: &Builder, op: Op, count: i64, next: impl FnOnce(&Builder, Value) -> Vec<Value>) -> Vec<Value> {
    let shape = op.result(0).shape();
    let inits: Vec<Value> =
        op.operands()[op.result_count()..].iter().map(|&init| b.broadcast(init, &shape.dims, &[])).collect();
    if count == 0 || shape.count() == 0 {
        return inits;
    }
    b.for_loop(b.index(count), &inits, |b, step, sums| map(b, op.body(), &[sums, &next(b, step)].concat()))
}

fn reduce(b: &Builder, op: Op, axes: &[usize]) -> Vec<Value> {
    let dims = op.operand(0).dims();
    let (mut order, kept): (Vec<usize>, Vec<usize>) = (0..dims.len()).partition(|axis| axes.contains(axis));
    let count = order.iter().map(|&axis| dims[axis]).product();
    order.extend(kept);
    let rows = |&x: &Value| b.reshape(b.transpose(x, &order), &[vec![count], op.result(0).dims()].concat());
    let inputs: Vec<Value> = op.operands()[..op.result_count()].iter().map(rows).collect();
    accumulate(b, op, count, |b, row| inputs.iter().map(|&x| b.read_at(x, 0, row)).collect())
}

fn padded(b: &Builder, x: Value, filling: Value, window: &Window) -> Value {
    let (low, high) = window.padding.iter().copied().unzip();
    b.pad(
        x,
        filling,
        Padding { low, high, interior: window.base_dilations.iter().map(|dilation| dilation - 1).collect() },
    )
}

/// The element at flat position `step` of each of the `counts` windows over a [`padded`] tensor.
fn window_elements(b: &Builder, x: Value, window: &Window, counts: &[i64], step: Value) -> Value {
    let start = |(axis, stride): (usize, i64)| {
        (Term::new(b, step) / stride as u64 % window.sizes[axis] as u64 * window.window_dilations[axis] as u64).value
    };
    let starts: Vec<Value> =
        Shape::new(&window.sizes, Element::I64).strides().into_iter().enumerate().map(start).collect();
    let spans: Vec<i64> = counts.iter().zip(&window.strides).map(|(count, stride)| (count - 1) * stride + 1).collect();
    let every = Slice { starts: vec![0; spans.len()], limits: spans.clone(), strides: window.strides.clone() };
    b.strided_slice(b.dynamic_slice(x, &starts, &spans), every)
}

fn reduce_window(b: &Builder, op: Op, window: &Window) -> Vec<Value> {
    let (count, dims) = (op.result_count(), op.result(0).dims());
    let inputs: Vec<Value> = (0..count).map(|at| padded(b, op.operand(at), op.operand(count + at), window)).collect();
    let steps = window.sizes.iter().product();
    accumulate(b, op, steps, |b, step| inputs.iter().map(|&x| window_elements(b, x, window, &dims, step)).collect())
}

/// Finds the flat position that each window selects, -1 for none, and scatters the source there.
fn select_and_scatter(b: &Builder, op: Op, window: &Window) -> Result<Vec<Value>> {
    let (x, source, shape) = (op.operand(0), op.operand(1), op.result(0).shape());
    let (dims, blank) = (source.dims(), b.broadcast(op.operand(2), &[shape.count()], &[]));
    if shape.count() == 0 || source.shape().count() == 0 {
        return Ok(vec![b.reshape(blank, &shape.dims)]);
    }
    let positions = b.reshape(b.iota(&Shape::new(&[shape.count()], Element::I64), 0), &shape.dims);
    let inputs = [padded(b, x, b.scalar(x.element(), 0.0), window), padded(b, positions, b.index(-1), window)];
    let nothing = [b.full(&x.shape().with_dims(&dims), 0.0), b.full(&Shape::new(&dims, Element::I64), -1.0)];
    let selected = b.for_loop(b.index(window.sizes.iter().product()), &nothing, |b, step, best| {
        let next = inputs.map(|x| window_elements(b, x, window, &dims, step));
        let is_preferred = Term::new(b, map(b, op.body(), &[best[0], next[0]])[0]);
        let stays = Term::new(b, next[1]).lt(0) | (Term::new(b, best[1]).ge(0) & is_preferred);
        best.iter().zip(next).map(|(&best, next)| b.select(stays.value, best, next)).collect()
    });
    let one_by_one = Scatter {
        inserted_window_dims: vec![0],
        scatter_dims_to_operand_dims: vec![0],
        index_vector_dim: 1,
        ..Scatter::default()
    };
    let scattered =
        b.scatter(&[blank], b.flatten(selected[1]), &[b.flatten(source)], one_by_one, b.copy_region(op.region(1)))[0];
    let result = b.value(&Kind::Reshape, &[scattered], &shape);
    scattered.defining_op().map(|scatter| apply(scatter, expand)).transpose()?;
    Ok(vec![result])
}

/// For each update, the flat position of its element in the input, and whether that is inside the input.
fn destinations(b: &Builder, op: Op, dims: &Scatter) -> (Value, Value) {
    let (input, count) = (op.operand(0).shape(), op.result_count());
    let updates = op.operand(count + 1).shape().with_element(Element::I64);
    let mut indices = op.operand(count);
    if dims.index_vector_dim == indices.rank() {
        indices = b.reshape(indices, &[indices.dims(), vec![1]].concat());
    }
    let batch_axes: Vec<usize> = (0..updates.rank()).filter(|axis| !dims.update_window_dims.contains(axis)).collect();
    let along = |axis: usize| Term::new(b, b.iota(&updates, axis));
    let mut position = Term::new(b, b.full(&updates, 0.0));
    let (mut inside, sizes) = (position.eq(0), dims.window_sizes(input.rank(), &updates.dims));
    for (axis, stride) in input.strides().into_iter().enumerate() {
        let find = |axes: &[usize]| axes.iter().position(|&other| other == axis);
        let mut coordinate = position.like(0);
        if let Some(component) = find(&dims.scatter_dims_to_operand_dims) {
            let starts = b.take(indices, dims.index_vector_dim, component as i64);
            coordinate = Term::new(b, b.broadcast(starts, &updates.dims, &batch_axes)).convert(Element::I64);
            inside = inside & coordinate.ge(0) & coordinate.lt((input.dims[axis] - sizes[axis] + 1) as u64);
        }
        if let Some(batch) = find(&dims.input_batching_dims).map(|pair| dims.scatter_indices_batching_dims[pair]) {
            coordinate = along(batch_axes[batch - usize::from(batch > dims.index_vector_dim)]);
        }
        if let Some(window) = find(&dims.window_axes(input.rank())) {
            coordinate = coordinate + along(dims.update_window_dims[window]);
        }
        position = position + coordinate * stride as u64;
    }
    (b.flatten(position.value), b.flatten(inside.value))
}

fn scatter(b: &Builder, op: Op, dims: &Scatter) -> Vec<Value> {
    let (operands, count) = (op.operands(), op.result_count());
    let flat = |values: &[Value]| values.iter().map(|&x| b.flatten(x)).collect::<Vec<_>>();
    let (inputs, updates) = (flat(&operands[..count]), flat(&operands[count + 1..]));
    if inputs[0].dims() == [0] || updates[0].dims() == [0] {
        return operands[..count].to_vec();
    }
    let (positions, inside) = destinations(b, op, dims);
    let results = b.for_loop(b.index(updates[0].dims()[0]), &inputs, |b, step, targets| {
        let (position, is_inside) = (b.read_at(positions, 0, step), b.read_at(inside, 0, step));
        let old: Vec<Value> = targets.iter().map(|&x| b.read_at(x, 0, position)).collect();
        let both: Vec<Value> = old.iter().copied().chain(updates.iter().map(|&x| b.read_at(x, 0, step))).collect();
        let new = b.if_else(is_inside, |b| b.inline(op.body(), &both), |_| old);
        targets.iter().zip(new).map(|(&x, new)| b.write_at(x, 0, position, new)).collect()
    });
    results.into_iter().map(|x| b.reshape(x, &operands[0].dims())).collect()
}

/// A bitonic network in which every comparison puts the lesser element first, so that it sorts any length.
/// Ties go by the original position.
fn sort(b: &Builder, op: Op, axis: usize) -> Vec<Value> {
    let shape = op.operand(0).shape();
    let length = shape.dims[axis];
    if length < 2 || shape.count() == 0 {
        return op.operands();
    }
    let levels = (length as u64).next_power_of_two().ilog2();
    let stage = |level: u32| [(2 << level) - 1].into_iter().chain((0..level).rev().map(|bit| 1 << bit));
    let masks: Vec<i64> = (0..levels).flat_map(stage).collect();
    let table = b.constant(Literal::from_ints(&Shape::new(&[masks.len() as i64], Element::I64), &masks));
    let mut slice_sizes = shape.dims.clone();
    slice_sizes[axis] = 1;
    let along_axis = Gather {
        offset_dims: (0..shape.rank()).filter(|&other| other != axis).collect(),
        collapsed_slice_dims: vec![axis],
        start_index_map: vec![axis],
        index_vector_dim: 1,
        slice_sizes,
        ..Gather::default()
    };
    let origins = b.iota(&shape.with_element(Element::I64), axis);
    let mut sorted =
        b.for_loop(b.index(masks.len() as i64), &[op.operands(), vec![origins]].concat(), |b, step, own| {
            let here = Term::new(b, b.iota(&Shape::new(&[length], Element::I64), 0));
            let there = here ^ Term::new(b, b.broadcast(b.read_at(table, 0, step), &[length], &[]));
            let there = there.except(there.ge(length as u64), here);
            let other: Vec<Value> = own.iter().map(|&x| b.gather(x, there.value, along_axis.clone())).collect();
            let precedes = |x: &[Value], y: &[Value]| {
                let sides: Vec<Value> = (0..op.operand_count()).flat_map(|index| [x[index], y[index]]).collect();
                Term::new(b, map(b, op.body(), &sides)[0])
            };
            let (forwards, backwards) = (precedes(own, &other), precedes(&other, own));
            let was_first = Term::new(b, b.lt(own[op.operand_count()], other[op.operand_count()]));
            let belongs_first = forwards.except(forwards.eq(backwards), was_first);
            let stays = belongs_first.eq(Term::new(b, b.broadcast(here.lt(there).value, &shape.dims, &[axis])));
            own.iter().zip(other).map(|(&own, other)| b.select(stays.value, own, other)).collect()
        });
    sorted.pop();
    sorted
}
