//! Pads, gathers, scatters and sorts. Indices out of range clamp or drop in a derivative just as they do in the op.

use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::keys;
use hloc_dialects::ops::{BinaryOp, Builder, Gather, Kind, Padding, Scatter, other_axes};

use super::reductions::{combine, wanted};
use super::{Site, Surrogates};
use crate::activity::Activity;
use crate::build::Build;

pub(super) fn pad(site: &Site, padding: &Padding) -> Option<Value> {
    let (b, dims) = (&site.b, site.op.result(0).dims());
    let outward = |sizes: &[i64]| sizes.iter().map(|&size| size.max(0)).collect();
    let spread = |x: Value| {
        let padding_outward = Padding { low: outward(&padding.low), high: outward(&padding.high), ..padding.clone() };
        let padded = b.pad(x, b.scalar(x.element(), 0.0), padding_outward);
        let starts: Vec<i64> = padding.low.iter().map(|&low| (-low).max(0)).collect();
        let limits: Vec<i64> = starts.iter().zip(&dims).map(|(start, size)| start + size).collect();
        // More may be cut off one side than the other side has, so that only padding is left.
        let missing: Vec<i64> = limits.iter().zip(padded.dims()).map(|(limit, size)| (limit - size).max(0)).collect();
        b.slice(b.pad_with_zeros(padded, &vec![0; dims.len()], &missing), &starts, &limits)
    };
    let by_value = site.dx(1).map(|value| {
        let inside = b.full(&site.op.operand(0).shape().with_element(Element::I1), 1.0);
        b.masked(b.not(spread(inside)), b.broadcast_to(value, &dims))
    });
    b.total([site.dx(0).map(spread), by_value])
}

pub(super) fn gather(site: &Site, gather: Gather) -> Option<Value> {
    let (b, x, indices) = (&site.b, site.dx(0)?, site.op.operand(1));
    let lasts: Vec<i64> =
        gather.start_index_map.iter().map(|&axis| x.dims()[axis] - gather.slice_sizes[axis]).collect();
    Some(gather_in_bounds(b, x, clamp_indices(b, indices, gather.index_vector_dim, &lasts), gather))
}

fn gather_in_bounds(b: &Builder, x: Value, indices: Value, gather: Gather) -> Value {
    let result = b.gather(x, indices, gather);
    result.defining_op().into_iter().for_each(|op| op.set(keys::IN_BOUNDS, ()));
    result
}

/// One number for each component of the index vectors, spread over all of them.
fn per_component(b: &Builder, indices: Value, vector_axis: usize, numbers: &[i64]) -> Value {
    match numbers {
        [] => indices,
        [only] => b.like_int(indices, *only),
        _ => {
            let shape = Shape::new(&[numbers.len() as i64], indices.element());
            b.broadcast(b.constant(Literal::from_ints(&shape, numbers)), &indices.dims(), &[vector_axis])
        }
    }
}

fn clamp_indices(b: &Builder, indices: Value, vector_axis: usize, lasts: &[i64]) -> Value {
    let element = indices.element();
    let largest = i64::MAX >> (64 - element.bits()).saturating_sub(u32::from(element.is_unsigned()));
    let lasts: Vec<i64> = lasts.iter().map(|&last| last.min(largest)).collect();
    b.min(b.max(indices, b.like_int(indices, 0)), per_component(b, indices, vector_axis, &lasts))
}

/// As NumPy's `take_along_axis`, for indices in range.
pub(super) fn take_along(b: &Builder, x: Value, indices: Value, axis: usize) -> Value {
    let batch = other_axes(x.rank(), &[axis]);
    let gather = Gather {
        collapsed_slice_dims: vec![axis],
        start_index_map: vec![axis],
        operand_batching_dims: batch.clone(),
        start_indices_batching_dims: batch,
        index_vector_dim: x.rank(),
        slice_sizes: vec![1; x.rank()],
        ..Gather::default()
    };
    gather_in_bounds(b, x, b.reshape(indices, &[indices.dims(), vec![1]].concat()), gather)
}

/// Makes the sort carry positions too, and takes the derivative from the elements at those positions.
pub(super) fn sort_by_gathering(op: Op, axis: usize, activity: &Activity) {
    let (b, inputs) = (Builder::before(op), op.operands());
    let element = if inputs[0].dims()[axis] <= i64::from(i32::MAX) { Element::I32 } else { Element::I64 };
    let frozen = inputs.iter().map(|&input| b.freeze(input));
    let operands: Vec<Value> = frozen.chain([b.iota(&inputs[0].shape().with_element(element), axis)]).collect();
    let mut results = b.sort(&operands, axis, |b, x| b.inline(op.body(), &x[..2 * inputs.len()])[0]);
    let positions = results.pop().expect("appended above");
    for (index, result) in results.iter_mut().enumerate().filter(|&(index, _)| activity.has(op.result(index))) {
        *result = b.attach(*result, take_along(&b, inputs[index], positions, axis));
    }
    op.replace_with(&results);
}

/// The places that a scatter writes to.
pub struct Targets {
    indices: Value,
    dims: Scatter,
    update_dims: Vec<i64>,
}

impl Targets {
    pub fn of(op: Op) -> Option<Self> {
        let Kind::Scatter(dims) = op.kind() else { return None };
        let count = op.result_count();
        Some(Self { indices: op.operand(count), dims, update_dims: op.operand(count + 1).dims() })
    }

    pub fn at(self, indices: Value) -> Self {
        Self { indices, ..self }
    }

    pub fn are_unique(&self) -> bool {
        let batch = other_axes(
            self.indices.rank(),
            &[&self.dims.scatter_indices_batching_dims[..], &[self.dims.index_vector_dim]].concat(),
        );
        self.dims.unique_indices || batch.into_iter().all(|axis| self.indices.dims()[axis] == 1)
    }

    pub fn add(&self, b: &Builder, x: Value, updates: Value) -> Value {
        b.scatter(&[x], self.indices, &[updates], self.dims.clone(), b.combiner(BinaryOp::Add, x.element()))[0]
    }

    pub fn set(&self, b: &Builder, x: Value, updates: Value) -> Value {
        let overwrite = b.region(&[Shape::scalar(x.element()).ty(); 2], |_, x| vec![x[1]]);
        b.scatter(&[x], self.indices, &[updates], self.dims.clone(), overwrite)[0]
    }

    /// The element of `x` at the target of each update, or zero for an update that is dropped.
    pub fn read(&self, b: &Builder, x: Value) -> Value {
        let dims = &self.dims;
        let slice_sizes = dims.window_sizes(x.rank(), &self.update_dims);
        let gather = Gather {
            offset_dims: dims.update_window_dims.clone(),
            collapsed_slice_dims: dims.inserted_window_dims.clone(),
            operand_batching_dims: dims.input_batching_dims.clone(),
            start_indices_batching_dims: dims.scatter_indices_batching_dims.clone(),
            start_index_map: dims.scatter_dims_to_operand_dims.clone(),
            index_vector_dim: dims.index_vector_dim,
            slice_sizes,
        };
        let component =
            |of: &dyn Fn(usize) -> i64| gather.start_index_map.iter().map(|&axis| of(axis)).collect::<Vec<_>>();
        let mut indices = self.indices;
        if indices.element() == Element::U64 {
            indices = b.min(indices, b.like_int(indices, i64::MAX));
        }
        let indices = b.convert(indices, Element::I64);
        let numbers = |of: &dyn Fn(usize) -> i64| per_component(b, indices, dims.index_vector_dim, &component(of));
        let mut lands = b.and(
            b.ge(indices, b.zeros(indices)),
            b.lt(indices, numbers(&|axis| x.dims()[axis] - gather.slice_sizes[axis] + 1)),
        );
        if dims.index_vector_dim < indices.rank() {
            lands = b.reduce_with(BinaryOp::And, lands, b.scalar(Element::I1, 1.0), &[dims.index_vector_dim]);
        }
        let lands =
            b.broadcast(lands, &self.update_dims, &other_axes(self.update_dims.len(), &dims.update_window_dims));
        b.masked(lands, b.gather(x, self.indices, gather))
    }

    /// Whether each update is the one that stays, where later ones overwrite earlier ones.
    pub fn survivors(&self, b: &Builder, input_dims: &[i64]) -> Value {
        let numbers = numbered_from_one(b, &self.update_dims);
        b.eq(self.read(b, self.set(b, b.full(&numbers.shape().with_dims(input_dims), 0.0), numbers)), numbers)
    }
}

fn numbered_from_one(b: &Builder, dims: &[i64]) -> Value {
    let numbers = b.iota(&Shape::new(&[dims.iter().product()], Element::I64), 0);
    b.reshape(b.add(numbers, b.like_int(numbers, 1)), dims)
}

/// Whether the scatter's region returns the update.
pub fn overwrites(op: Op) -> bool {
    op.result_count() == 1 && op.body().returned() == [op.body().argument(1)]
}

/// Scatters that neither add nor overwrite.
pub(super) fn scatter(site: &Site, dims: &Scatter) -> Surrogates {
    let (b, op, count) = (&site.b, site.op, site.op.result_count());
    let targets = Targets { indices: op.operand(count), dims: dims.clone(), update_dims: op.operand(count + 1).dims() };
    let promoted =
        |first: usize| (0..count).map(|at| b.cast(op.operand(first + at), op.result(at).element())).collect::<Vec<_>>();
    let (inputs, updates) = (promoted(0), promoted(count + 1));
    let is_extremum = matches!(op.body().as_combiner(), Some(BinaryOp::Max | BinaryOp::Min));
    if is_extremum && inputs[0].element().is_float() {
        // Equal extremes share the derivative evenly.
        let y = site.y(0);
        let input_wins = b.convert(b.eq(b.freeze(inputs[0]), y), y.element());
        let update_wins = b.convert(b.eq(b.freeze(updates[0]), targets.read(b, y)), y.element());
        let mut shares = site.dx(0).map_or_else(|| b.zeros(y), |_| b.mul(inputs[0], input_wins));
        if site.dx(2).is_some() {
            shares = targets.add(b, shares, b.mul(updates[0], update_wins));
        }
        return vec![Some(b.div(shares, targets.add(b, input_wins, update_wins)))];
    }
    if targets.are_unique() {
        let old: Vec<Value> = inputs.iter().map(|&input| targets.read(b, input)).collect();
        let new = combine(b, op.body(), &old, &updates);
        return wanted(site, inputs.iter().zip(new).map(|(&input, new)| targets.set(b, input, new)).collect());
    }
    wanted(site, one_at_a_time(b, op, &targets, &inputs, &updates))
}

/// The scatter as a loop over the elements of the updates. Those that are dropped go to a spare element in front.
fn one_at_a_time(b: &Builder, op: Op, targets: &Targets, inputs: &[Value], updates: &[Value]) -> Vec<Value> {
    let flat = |x: Value| b.reshape(x, &[x.shape().count()]);
    let (dims, count) = (inputs[0].dims(), updates[0].shape().count());
    let places = flat(targets.read(b, numbered_from_one(b, &dims)));
    let updates: Vec<Value> = updates.iter().copied().map(flat).collect();
    let starts: Vec<Value> = inputs.iter().map(|&input| b.pad_axis(flat(input), 0, 1, 0)).collect();
    let results = b.for_loop(b.index(count), &starts, |b, index, arrays| {
        let place = b.read_at(places, 0, index);
        let old = arrays.iter().map(|&array| b.read_at(array, 0, place));
        let arguments: Vec<Value> = old.chain(updates.iter().map(|&update| b.read_at(update, 0, index))).collect();
        arrays
            .iter()
            .zip(b.inline(op.body(), &arguments))
            .map(|(&array, new)| b.write_at(array, 0, place, new))
            .collect()
    });
    results.into_iter().map(|array| b.reshape(b.slice_axis(array, 0, 1, array.dims()[0]), &dims)).collect()
}
