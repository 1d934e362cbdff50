//! Rewrites the ops and forms that XLA takes but IREE does not, for output whose consumer is unknown.

mod fourier;

use hloc_common::rewrite::{one, replace_ops};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, Padding, Scatter, Slice, Window};
use hloc_dialects::{Result, op};

/// Beyond this, a window's places are too many to write out.
const MOST_PLACES: i64 = 256;

pub fn expand(module: Op) -> Result<()> {
    replace_ops(module, |b, op| match op.kind() {
        Kind::Fft { kind, lengths } => Ok(fourier::expand(b, op, kind, &lengths).map(|result| vec![result])),
        Kind::SelectAndScatter(window) => Ok(select_and_scatter(b, op, &window).map(|result| vec![result])),
        Kind::Scatter(dims) if !picks_rows(&dims) => Ok(Some(scatter_points(b, op, &dims))),
        // IREE miscompiles a scalar that changes both its width and its signedness.
        Kind::Convert if op.operand(0).element().is_signed() && op.result(0).element().is_unsigned() => {
            let (x, to) = (op.operand(0), op.result(0).element());
            match Element::signed(to.bits()).filter(|&signed| signed != x.element()) {
                Some(signed) => one(b.bitcast(b.convert(x, signed), to)),
                None => Ok(None),
            }
        }
        _ => Ok(None),
    })
}

/// Whether each index picks whole rows: no axis is batched, or both indexed and part of the window.
fn picks_rows(dims: &Scatter) -> bool {
    dims.input_batching_dims.is_empty()
        && dims.scatter_dims_to_operand_dims.iter().all(|axis| dims.inserted_window_dims.contains(axis))
}

/// Gives every element of the updates its own full index. A window that does not fit is moved wholly outside.
fn scatter_points(b: &Builder, op: Op, dims: &Scatter) -> Vec<Value> {
    let (operands, count) = (op.operands(), op.result_count());
    let (rank, indices, updates) = (operands[0].rank(), operands[count], &operands[count + 1..]);
    let (shape, vector_axis) = (updates[0].shape().with_element(Element::I64), dims.index_vector_dim);
    let scatter_axes: Vec<usize> = (0..shape.rank()).filter(|axis| !dims.update_window_dims.contains(axis)).collect();
    let (mut coordinates, sizes) = (vec![b.full_int(&shape, 0); rank], dims.window_sizes(rank, &shape.dims));
    for (position, &axis) in dims.scatter_dims_to_operand_dims.iter().enumerate() {
        let at = position as i64;
        let start = if vector_axis < indices.rank() { b.slice_axis(indices, vector_axis, at, at + 1) } else { indices };
        let start = b.reshape(start, &scatter_axes.iter().map(|&axis| shape.dims[axis]).collect::<Vec<_>>());
        let (start, size) = (b.convert(start, Element::I64), operands[0].dims()[axis]);
        let fits = b.and(b.ge(start, b.like_int(start, 0)), b.le(start, b.like_int(start, size - sizes[axis])));
        coordinates[axis] = b.broadcast(b.select(fits, start, b.like_int(start, size)), &shape.dims, &scatter_axes);
    }
    for (&axis, &along) in dims.input_batching_dims.iter().zip(&dims.scatter_indices_batching_dims) {
        coordinates[axis] = b.iota(&shape, scatter_axes[along - usize::from(along > vector_axis)]);
    }
    for (axis, &along) in dims.window_axes(rank).into_iter().zip(&dims.update_window_dims) {
        coordinates[axis] = b.add(coordinates[axis], b.iota(&shape, along));
    }
    let columns: Vec<Value> = coordinates.into_iter().map(|column| b.reshape(column, &[shape.count(), 1])).collect();
    let points = Scatter {
        update_window_dims: Vec::new(),
        inserted_window_dims: (0..rank).collect(),
        input_batching_dims: Vec::new(),
        scatter_indices_batching_dims: Vec::new(),
        scatter_dims_to_operand_dims: (0..rank).collect(),
        index_vector_dim: 1,
        unique_indices: false,
    };
    let flat: Vec<Value> = updates.iter().map(|&update| b.reshape(update, &[shape.count()])).collect();
    b.scatter(&operands[..count], b.concatenate(&columns, 1), &flat, points, b.copy_region(op.region(0)))
}

/// The derivative of a pool: one comparison selects, and the sources are added. Each place in the window becomes a
/// strided slice on the way in, and a pad on the way out.
fn select_and_scatter(b: &Builder, op: Op, window: &Window) -> Option<Value> {
    let (x, source, selector) = (op.operand(0), op.operand(1), op.body());
    let [comparison, _] = selector.ops()[..] else { return None };
    let is_plain = comparison.name() == op::COMPARE
        && (comparison.operands(), comparison.results()) == (selector.arguments(), selector.returned())
        && op.loop_body().as_combiner() == Some(BinaryOp::Add)
        && source.element() == op.result(0).element();
    let places = window.sizes.iter().try_fold(1i64, |places, &size| places.checked_mul(size))?;
    if !is_plain || places > MOST_PLACES || x.shape().count() == 0 || source.shape().count() == 0 {
        return None;
    }
    let (axes, counts, numbers) = (0..x.rank(), source.dims(), source.shape().with_element(Element::I32));
    let (low, high): (Vec<i64>, Vec<i64>) = window.padding.iter().copied().unzip();
    let padding = Padding { low: low.clone(), high, interior: vec![0; x.rank()] };
    let padded = |x: Value| b.pad(x, b.scalar(x.element(), 0.0), padding.clone());
    let (values, is_inside) = (padded(x), padded(b.full(&x.shape().with_element(Element::I1), 1.0)));
    let strides = source.shape().with_dims(&window.sizes).strides();
    let slice_at = |place: i64| {
        let starts: Vec<i64> = axes.clone().map(|axis| place / strides[axis] % window.sizes[axis]).collect();
        let limits = axes.clone().map(|axis| starts[axis] + (counts[axis] - 1) * window.strides[axis] + 1).collect();
        Slice { starts, limits, strides: window.strides.clone() }
    };

    let (mut best, mut chosen) = (b.full(&x.shape().with_dims(&counts), 0.0), b.full_int(&numbers, -1));
    for place in 0..places {
        let [next, is_there] = [values, is_inside].map(|whole| b.strided_slice(whole, slice_at(place)));
        let stays = b.value(&comparison.kind(), &[best, next], &is_there.shape());
        let takes = b.and(is_there, b.not(b.and(b.ge(chosen, b.like_int(chosen, 0)), stays)));
        (best, chosen) = (b.select(takes, next, best), b.select(takes, b.like_int(chosen, place), chosen));
    }
    Some((0..places).fold(b.broadcast(op.operand(2), &x.dims(), &[]), |sum, place| {
        let (slice, dims) = (slice_at(place), x.dims());
        let spread = Padding {
            low: axes.clone().map(|axis| slice.starts[axis] - low[axis]).collect(),
            high: axes.clone().map(|axis| dims[axis] + low[axis] - slice.limits[axis]).collect(),
            interior: window.strides.iter().map(|stride| stride - 1).collect(),
        };
        let own = b.select(b.eq(chosen, b.like_int(chosen, place)), source, b.like(source, 0.0));
        b.add(sum, b.pad(own, b.scalar(source.element(), 0.0), spread))
    }))
}
