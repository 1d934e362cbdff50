//! `reduce_window` and `select_and_scatter`: pools and cumulative reductions.

use hloc_dialects::ir::{Block, Element, Op, Region, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, Padding, Slice, Window};
use hloc_dialects::{Result, op, refuse};

use super::reductions::{combine, inputs_and_inits, wanted};
use super::{Site, Surrogates};

/// A window of more elements than this is walked by a loop.
const MOST_UNROLLED: i64 = 32;

pub(super) fn reduce_window(site: &Site, window: &Window) -> Surrogates {
    let (b, op) = (&site.b, site.op);
    let (inputs, inits) = inputs_and_inits(site);
    let dims = op.result(0).dims();
    if op.body().as_combiner() == Some(BinaryOp::Add) {
        let sum = |x: Value| sum_windows(b, x, window.clone());
        let by_init = site.dx(1).map(|_| {
            // Padding holds the initial value too.
            let pads = b.sub(
                b.full(&op.result(0).shape(), window.sizes.iter().product::<i64>() as f64 + 1.0),
                sum(b.like(inputs[0], 1.0)),
            );
            b.mul(b.broadcast_to(inits[0], &dims), pads)
        });
        return vec![b.total([site.dx(0).map(|_| sum(inputs[0])), by_init])];
    }
    let starts: Vec<Value> = inits.iter().map(|&init| b.broadcast_to(init, &dims)).collect();
    let results = match cumulative_axis(window, &inputs[0].dims()) {
        Some((axis, is_reversed)) => {
            let flip = |x: Value| if is_reversed { b.reverse(x, &[axis]) } else { x };
            let scanned = scan(b, op.body(), inputs.into_iter().map(flip).collect(), axis);
            combine(b, op.body(), &starts, &scanned.into_iter().map(flip).collect::<Vec<_>>())
        }
        None => {
            let padded: Vec<Value> =
                inputs.iter().zip(&inits).map(|(&x, &init)| pad_input(b, x, init, window)).collect();
            fold(b, window, &padded, starts, |b, so_far, next| combine(b, op.body(), so_far, next))
        }
    };
    wanted(site, results)
}

pub(super) fn select_and_scatter(site: &Site) -> Result<Option<Value>> {
    let (b, op) = (&site.b, site.op);
    if op.loop_body().as_combiner() != Some(BinaryOp::Add) {
        refuse!(op, "select_and_scatter has a derivative only if it scatters by adding");
    }
    let shape = op.result(0).shape();
    let by_source = site.dx(1).map(|source| scatter_selected(b, op, b.cast(source, shape.element)));
    Ok(b.total([by_source, site.dx(2).map(|init| b.broadcast_to(b.cast(init, shape.element), &shape.dims))]))
}

/// Whether the op is a max or min pool, whose derivative goes to the first extreme of each window.
pub(super) fn is_pool(op: Op, window: &Window) -> bool {
    let init = op.operand(1).splat_float();
    let never_wins = match op.body().as_combiner() {
        Some(BinaryOp::Max) => init.is_some_and(|init| init <= f64::from(f32::MIN)),
        Some(BinaryOp::Min) => init.is_some_and(|init| init >= f64::from(f32::MAX)),
        _ => false,
    };
    never_wins
        && window.base_dilations.iter().chain(&window.window_dilations).all(|&dilation| dilation == 1)
        && window.padding.iter().all(|&(low, high)| low >= 0 && high >= 0)
        && cumulative_axis(window, &op.operand(0).dims()).is_none()
}

/// The region that chooses between two elements as the pool or `select_and_scatter` does.
fn selector(b: &Builder, op: Op) -> Region {
    if op.name() == op::SELECT_AND_SCATTER {
        return b.copy_region(op.region(0));
    }
    let is_max = op.body().as_combiner() == Some(BinaryOp::Max);
    let types = [Shape::scalar(op.operand(0).element()).ty(); 2];
    b.region(&types, |b, x| vec![if is_max { b.ge(x[0], x[1]) } else { b.le(x[0], x[1]) }])
}

fn window_of(op: Op) -> Window {
    match op.kind() {
        Kind::ReduceWindow(window) | Kind::SelectAndScatter(window) => window,
        _ => unreachable!("only windowed ops have these rules"),
    }
}

/// Adds each element of `source` at the place that its window of `op` selects.
pub(super) fn scatter_selected(b: &Builder, op: Op, source: Value) -> Value {
    let operands = [op.operand(0), source, b.scalar(source.element(), 0.0)];
    let regions = [selector(b, op), b.combiner(BinaryOp::Add, source.element())];
    let shape = op.operand(0).shape().with_element(source.element());
    b.create(&Kind::SelectAndScatter(window_of(op)), &operands, &[shape.ty()], &regions).result(0)
}

/// For each window of `op`, the element of `payload` at the place that it selects.
pub(super) fn gather_selected(b: &Builder, op: Op, payload: Value) -> Value {
    let (window, x) = (window_of(op), op.operand(0));
    let dims: Vec<i64> = x.dims().into_iter().enumerate().map(|(axis, size)| window.count(axis, size)).collect();
    let inputs = [x, payload, b.full(&x.shape().with_element(Element::I1), 1.0)];
    let padded = inputs.map(|x| pad_input(b, x, b.scalar(x.element(), 0.0), &window));
    let starts = inputs.iter().map(|x| b.full(&x.shape().with_dims(&dims), 0.0)).collect();
    let holder = b.op(op::SCOPE, &[], &[], &[], &[selector(b, op)]);
    let chosen = fold(b, &window, &padded, starts, |b, best, next| {
        let keeps = b.and(best[2], combine(b, holder.body(), &best[..1], &next[..1])[0]);
        let takes = b.and(next[2], b.not(keeps));
        best.iter().zip(next).map(|(&best, &next)| b.select(takes, next, best)).collect()
    });
    holder.erase();
    chosen[1]
}

pub(super) fn sum_windows(b: &Builder, x: Value, window: Window) -> Value {
    b.reduce_window(&[x], &[b.scalar(x.element(), 0.0)], window, b.combiner(BinaryOp::Add, x.element()))[0]
}

/// The transpose of [`sum_windows`] on an input of these dimensions.
pub(super) fn spread_sums(b: &Builder, cotangent: Value, window: &Window, input: &[i64]) -> Value {
    let (output, rank) = (cotangent.dims(), input.len());
    let tiles =
        |axis: usize| window.sizes[axis] == window.strides[axis] && output[axis] * window.sizes[axis] == input[axis];
    let is_plain = window.base_dilations.iter().chain(&window.window_dilations).all(|&dilation| dilation == 1);
    if is_plain && (0..rank).all(|axis| tiles(axis) && window.padding[axis].0 == 0) {
        let blocks: Vec<i64> = (0..rank).flat_map(|axis| [output[axis], window.sizes[axis]]).collect();
        return b.reshape(b.broadcast(cotangent, &blocks, &(0..rank).map(|axis| 2 * axis).collect::<Vec<_>>()), input);
    }
    let dilated = |size: i64, by: i64| (size - 1) * by + 1;
    let padding = (0..rank).map(|axis| {
        let span = dilated(window.sizes[axis], window.window_dilations[axis]);
        let low = span - 1 - window.padding[axis].0;
        let needed = dilated(input[axis], window.base_dilations[axis]) + span - 1;
        (low, needed - dilated(output[axis], window.strides[axis]) - low)
    });
    let transposed = Window {
        padding: padding.collect(),
        strides: window.base_dilations.clone(),
        base_dilations: window.strides.clone(),
        ..window.clone()
    };
    sum_windows(b, cotangent, transposed)
}

/// The axis along which each window covers all that came before, or if reversed, all that follows.
fn cumulative_axis(window: &Window, dims: &[i64]) -> Option<(usize, bool)> {
    let axis = window.sizes.iter().position(|&size| size > 1)?;
    [false, true].into_iter().map(|is_reversed| (axis, is_reversed)).find(|&(_, is_reversed)| {
        let mut cumulative = Window::new(&vec![1; dims.len()]);
        cumulative.sizes[axis] = dims[axis];
        cumulative.padding[axis] = if is_reversed { (0, dims[axis] - 1) } else { (dims[axis] - 1, 0) };
        *window == cumulative
    })
}

/// All prefixes in linear work: neighbours are combined, the half-length scan is taken, and the gaps are filled.
fn scan(b: &Builder, reducer: Block, inputs: Vec<Value>, axis: usize) -> Vec<Value> {
    let size = inputs[0].dims()[axis];
    if size < 2 {
        return inputs;
    }
    let part = |values: &[Value], start: i64, limit: i64, stride: i64| {
        let slice = |&x: &Value| {
            let mut slice = Slice { starts: vec![0; x.rank()], limits: x.dims(), strides: vec![1; x.rank()] };
            (slice.starts[axis], slice.limits[axis], slice.strides[axis]) = (start, limit, stride);
            b.strided_slice(x, slice)
        };
        values.iter().map(slice).collect::<Vec<_>>()
    };
    let odd = scan(b, reducer, combine(b, reducer, &part(&inputs, 0, size - 1, 2), &part(&inputs, 1, size, 2)), axis);
    let mut even = part(&inputs, 0, 1, 1);
    if size > 2 {
        let later = combine(b, reducer, &part(&odd, 0, (size - 1) / 2, 1), &part(&inputs, 2, size, 2));
        even = even.iter().zip(later).map(|(&first, later)| b.concatenate(&[first, later], axis)).collect();
    }
    let interleave = |(even, odd): (Value, Value)| {
        let (mut paired, mut flat) = (even.dims(), even.dims());
        paired.insert(axis + 1, 1);
        flat[axis] *= 2;
        let pairs = [even, b.pad_axis(odd, axis, 0, size % 2)].map(|x| b.reshape(x, &paired));
        b.slice_axis(b.reshape(b.concatenate(&pairs, axis + 1), &flat), axis, 0, size)
    };
    even.into_iter().zip(odd).map(interleave).collect()
}

fn pad_input(b: &Builder, x: Value, fill: Value, window: &Window) -> Value {
    let (low, high) = window.padding.iter().copied().unzip();
    b.pad(x, fill, Padding { low, high, interior: window.base_dilations.iter().map(|dilation| dilation - 1).collect() })
}

/// Folds `step` over the places of the window in row-major order, for all windows at once.
fn fold(
    b: &Builder,
    window: &Window,
    padded: &[Value],
    starts: Vec<Value>,
    step: impl Fn(&Builder, &[Value], &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let (dims, places) = (starts[0].dims(), Shape::new(&window.sizes, Element::I64));
    let axes = 0..dims.len();
    let extents: Vec<i64> = axes.clone().map(|axis| (dims[axis] - 1) * window.strides[axis] + 1).collect();
    let strided = |b: &Builder, x: Value, starts: Vec<i64>| {
        let limits = starts.iter().zip(&extents).map(|(start, extent)| start + extent).collect();
        b.strided_slice(x, Slice { starts, limits, strides: window.strides.clone() })
    };
    let periods = places.strides();
    if places.count() <= MOST_UNROLLED {
        return (0..places.count()).fold(starts, |so_far, place| {
            let offset = |axis: usize| place / periods[axis] % window.sizes[axis] * window.window_dilations[axis];
            let next: Vec<Value> = padded.iter().map(|&x| strided(b, x, axes.clone().map(offset).collect())).collect();
            step(b, &so_far, &next)
        });
    }
    b.for_loop(b.index(places.count()), &starts, |b, place, so_far| {
        let offset = |axis: usize| {
            let position = b.rem(b.div(place, b.index(periods[axis])), b.index(window.sizes[axis]));
            b.mul(position, b.index(window.window_dilations[axis]))
        };
        let offsets: Vec<Value> = axes.clone().map(offset).collect();
        let next = padded.iter().map(|&x| strided(b, b.dynamic_slice(x, &offsets, &extents), vec![0; dims.len()]));
        step(b, so_far, &next.collect::<Vec<_>>())
    })
}
