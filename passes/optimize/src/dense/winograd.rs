//! `apply-winograd`: computes 2-D convolutions with small kernels in fewer multiplications.
//!
//! Tiles of the input and of the kernel are each transformed, multiplied position by position in one batched dot over
//! the channels, and transformed back. A 4x4 output tile of a 3x3 kernel takes 36 products instead of 144. A weight
//! gradient, which has a large kernel and a small output, is the same with the kernel cut into tiles.
//!
//! The transforms round some tens of times as much as a direct sum. So a convolution stays direct if it asks for more
//! than the default precision, or if many decisions hang on its result, like the masks in a ReLU's gradient.
//! Infinities and NaNs stay where they belong: the last transform recomputes what is not finite as a direct sum.

use crate::sizes::{self, needs::Needs};
use hloc_common::dead::erase_if_dead;
use hloc_dialects::Result;
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Extent;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::ops::{Builder, Convolution, DotDims, Kind, Padding, UnaryOp, enum_value};
use rustc_hash::FxHashSet;

use super::form::has_dense_types;
use super::view::row_major;
use super::{into_kernel, is_reused, outermost_loop_within};
use crate::regions::ops_outside_kernels;

const POINTS: [f64; 5] = [0.0, 1.0, -1.0, 2.0, -2.0];
const MANY_DECISIONS: i64 = 4096;

type Matrix = Vec<Vec<f64>>;

pub fn run(module: Op) -> Result<()> {
    let target = MachineModel::of(module);
    if !target.optimize {
        return Ok(());
    }
    let (sensitive, needs) = (sensitive_values(module), Needs::of(module));
    for op in ops_outside_kernels(module) {
        if let Kind::Convolution(conv) = op.kind()
            && has_dense_types(op)
            && op.result(0).is_inexact()
            && has_default_precision(op)
            && !sensitive.contains(&op.result(0))
            && let Some(tilings) = choose(op, &conv, target.lanes(op.result(0).element()))
            && let Some(live) = live_outputs(op, &conv, tilings, &needs)
        {
            rewrite(op, &conv, tilings, live);
        }
    }
    Ok(())
}

/// How far the batch, the height and the width are needed.
type Live = [Option<Extent>; 3];

/// `None` where sizes at run time let the direct sum skip work that tiles would do.
fn live_outputs(op: Op, conv: &Convolution, tilings: [Tiling; 2], needs: &Needs) -> Option<Live> {
    let (dims, result, kernel) = (&conv.dims, op.result(0), op.operand(1));
    let is_short = (0..kernel.rank()).any(|axis| sizes::filled::beyond(kernel, axis, 0.0).is_some());
    let cuts_kernel = tilings.iter().any(|tiling| tiling.tap_tiles > 1);
    if is_short || needs.along(result, dims.output_feature).is_some() || cuts_kernel && needs.is_partial(result) {
        return None;
    }
    let live =
        [dims.output_batch, dims.output_spatial[0], dims.output_spatial[1]].map(|axis| needs.along(result, axis));
    let is_known = |need: &Extent| need.0.len() == 1 && sizes::available(op, Some(need.clone())).is_some();
    live.iter().flatten().all(is_known).then_some(live)
}

/// A tile mixes all of its inputs, so those that no needed output reads must be harmless.
fn zero_beyond(op: Op, image: Value, live: &Live, conv: &Convolution) -> Value {
    let b = Builder::before(op);
    (1..3).fold(image, |image, axis| {
        let Some(Extent(terms)) = &live[axis] else { return image };
        let end = sizes::term_value(op, terms[0].stepped(1, conv.window.sizes[axis - 1] - 1));
        let positions = b.iota(&image.shape().with_element(Element::I32), axis);
        b.select(b.lt(positions, b.broadcast_to(b.convert(end, Element::I32), &image.dims())), image, b.zeros(image))
    })
}

fn has_default_precision(op: Op) -> bool {
    let precisions = op.attr("precision_config").and_then(Attr::as_array).unwrap_or_default();
    precisions.into_iter().all(|precision| enum_value(precision) == Some("DEFAULT"))
}

/// The values in which a small change can flip one of many comparisons or roundings.
fn sensitive_values(module: Op) -> FxHashSet<Value> {
    let mut sensitive = FxHashSet::default();
    for op in ops_outside_kernels(module).into_iter().rev() {
        let deciding = match op.kind() {
            Kind::Compare { .. } | Kind::Sort { .. } => op.operands(),
            Kind::Unary(UnaryOp::Sign | UnaryOp::Floor | UnaryOp::Ceil) => op.operands(),
            Kind::SelectAndScatter(_) => vec![op.operand(0)],
            Kind::Convert if !op.result(0).element().is_float() => op.operands(),
            _ => vec![],
        };
        sensitive.extend(deciding.into_iter().filter(|value| value.shape().count() >= MANY_DECISIONS));
        if op.results().iter().any(|result| sensitive.contains(result)) {
            sensitive.extend(op.operands());
        }
    }
    sensitive
}

/// How one spatial axis is cut. Either the outputs or the taps are a single tile.
#[derive(Clone, Copy)]
struct Tiling {
    outputs: i64,
    taps: i64,
    output_tiles: i64,
    tap_tiles: i64,
}

impl Tiling {
    fn new(positions: i64, taps: i64, products: i64, cuts_kernel: bool) -> Option<Self> {
        let whole = if cuts_kernel { positions } else { taps };
        let part = products + 1 - whole;
        (whole > 1 && part > 1).then(|| match cuts_kernel {
            true => Self { outputs: whole, taps: part, output_tiles: 1, tap_tiles: ceil_div(taps, part) },
            false => Self { outputs: part, taps: whole, output_tiles: ceil_div(positions, part), tap_tiles: 1 },
        })
    }

    fn products(self) -> i64 {
        self.outputs + self.taps - 1
    }

    fn input_size(self) -> i64 {
        self.outputs * self.output_tiles + self.taps * self.tap_tiles - 1
    }

    /// Toom-Cook's matrices for the input, the kernel and the output, at the first few `POINTS` and at infinity.
    fn matrices(self) -> [Matrix; 3] {
        let points = &POINTS[..self.products() as usize - 1];
        let others = |skipped: usize| points.iter().enumerate().filter(move |(i, _)| *i != skipped).map(|(_, &p)| p);
        let vanishing_at = |skipped: usize| {
            let mut coefficients = vec![0.0; points.len() + 1];
            coefficients[0] = 1.0;
            for root in others(skipped) {
                let shifted = [0.0].into_iter().chain(coefficients.iter().copied());
                coefficients = shifted.zip(&coefficients).map(|(lower, own)| lower - root * own).collect();
            }
            coefficients
        };
        let power = |at: usize, exponent: i64, size: i64| match points.get(at) {
            Some(point) => point.powi(exponent as i32),
            None => f64::from(exponent == size - 1),
        };
        let scale = |at: usize| points.get(at).map_or(1.0, |point| others(at).map(|other| point - other).product());
        let all = || 0..=points.len();
        [
            all().map(vanishing_at).collect(),
            all().map(|at| (0..self.taps).map(|tap| power(at, tap, self.taps) / scale(at)).collect()).collect(),
            (0..self.outputs).map(|output| all().map(|at| power(at, output, self.outputs)).collect()).collect(),
        ]
    }
}

/// The tiling that is cheapest, if it is clearly cheaper than the direct sum.
fn choose(op: Op, conv: &Convolution, lanes: i64) -> Option<[Tiling; 2]> {
    let (dims, window) = (&conv.dims, &conv.window);
    let steps = [&window.strides, &window.base_dilations, &window.window_dilations];
    if window.sizes.len() != 2
        || conv.feature_groups * conv.batch_groups > 1
        || steps.into_iter().flatten().any(|&s| s != 1)
    {
        return None;
    }
    let (kernel, output) = (op.operand(1).dims(), op.result(0).dims());
    let [batch, channels, filters] =
        [output[dims.output_batch], kernel[dims.kernel_input_feature], output[dims.output_feature]].map(|n| n as f64);
    let positions = [0, 1].map(|axis| output[dims.output_spatial[axis]]);
    let (lanes, bytes) = (lanes as f64, op.result(0).element().bytes() as f64);
    // Vectors of 512 bits lower the clock on some cores, and take two cycles on others.
    let rate = lanes * if lanes * bytes >= 64.0 { 1.3 } else { 2.0 };
    let direct = op.result(0).shape().count() as f64 * channels * (window.sizes[0] * window.sizes[1]) as f64 / rate;

    // A transformed tensor is written and read again, through whichever level of memory holds it.
    let moving = |vectors: f64, width: f64| {
        let size = vectors * width * bytes;
        vectors * (width / lanes).ceil() * 3.0 + size / if size > 6e6 { 2.5 } else { 6.0 }
    };
    let candidates =
        [(4, false), (6, false), (4, true), (6, true)].into_iter().filter_map(|(products, cuts_kernel)| {
            let tiling = |axis: usize| Tiling::new(positions[axis], window.sizes[axis], products, cuts_kernel);
            let [y, x] = [tiling(0)?, tiling(1)?];
            let planes = (products * products) as f64;
            let (output_tiles, tap_tiles) =
                ((y.output_tiles * x.output_tiles) as f64, (y.tap_tiles * x.tap_tiles) as f64);
            let (along, across) = if cuts_kernel { (batch, channels) } else { (channels, batch) };
            let kernel_share = if is_reused(op.operand(1), op) { 0.3 } else { 1.0 };
            let cycles = 1.15 * planes * output_tiles * tap_tiles * batch * channels * filters / rate
                + moving(planes * output_tiles * tap_tiles * across, along)
                + moving(planes * tap_tiles * channels, filters) * kernel_share
                + moving(planes * output_tiles * batch, filters);
            Some((cycles + 20_000.0, [y, x]))
        });
    let (cycles, tilings) = candidates.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (cycles < 0.85 * direct).then_some(tilings)
}

/// A tensor `[major, height, width, minor]` that is cut into tiles.
struct Image {
    value: Value,
    tiles: [i64; 2],
    /// From one tile to the next.
    steps: [i64; 2],
    /// How far the major axis and the tiles are needed.
    live: Live,
}

fn rewrite(op: Op, conv: &Convolution, tilings: [Tiling; 2], live: Live) {
    let (b, dims, given) = (Builder::before(op), &conv.dims, op.operands());
    let cuts_kernel = tilings.iter().any(|tiling| tiling.tap_tiles > 1);
    let [[input_y, kernel_y, output_y], [input_x, kernel_x, output_x]] = tilings.map(Tiling::matrices);

    // Vectors run along the last axis: the channels of an image, the filters of a kernel.
    let arranged =
        |b: &Builder, x: Value, [major, minor]: [usize; 2], spatial: &[usize], low: [i64; 2], sizes: [i64; 2]| {
            let x = b.transpose(x, &[major, spatial[0], spatial[1], minor]);
            let high = [0, 1].map(|axis| sizes[axis] - low[axis] - x.dims()[1 + axis]);
            let padding =
                Padding { low: vec![0, low[0], low[1], 0], high: vec![0, high[0], high[1], 0], interior: vec![0; 4] };
            b.pad(x, b.scalar(x.element(), 0.0), padding)
        };
    let input_axes =
        if cuts_kernel { [dims.input_feature, dims.input_batch] } else { [dims.input_batch, dims.input_feature] };
    let low = [0, 1].map(|axis| conv.window.padding[axis].0);
    let padded = arranged(&b, given[0], input_axes, &dims.input_spatial, low, tilings.map(Tiling::input_size));
    let per_tile = [1, tilings[0].outputs, tilings[1].outputs];
    let input = Image {
        value: zero_beyond(op, padded, &live, conv),
        live: [0, 1, 2].map(|axis| live[axis].as_ref().map(|live| live.divided(per_tile[axis]))),
        tiles: tilings.map(|tiling| tiling.output_tiles * tiling.tap_tiles),
        steps: tilings.map(|tiling| if cuts_kernel { tiling.taps } else { tiling.outputs }),
    };
    let early = outermost_loop_within(given[1], op).map_or(b, |around| Builder::before(around).with_loc(op.loc()));
    let reversed: Vec<usize> =
        (0..2).filter(|&axis| conv.reversal[axis]).map(|axis| dims.kernel_spatial[axis]).collect();
    let (kernel_axes, taps) =
        ([dims.kernel_input_feature, dims.kernel_output_feature], tilings.map(|t| t.taps * t.tap_tiles));
    let kernel = Image {
        value: arranged(&early, early.reverse(given[1], &reversed), kernel_axes, &dims.kernel_spatial, [0, 0], taps),
        tiles: tilings.map(|tiling| tiling.tap_tiles),
        steps: tilings.map(|tiling| tiling.taps),
        live: Live::default(),
    };

    let (lhs, rhs) = (to_planes(&b, &input, [input_y, input_x]), to_planes(&early, &kernel, [kernel_y, kernel_x]));
    let lhs_contracting = vec![if cuts_kernel { 1 } else { lhs.rank() - 1 }];
    let planes =
        b.dot(lhs, rhs, DotDims { lhs_batch: vec![0], rhs_batch: vec![0], lhs_contracting, rhs_contracting: vec![1] });
    let tiled = from_planes(&b, planes, [&input, &kernel], conv, tilings, [output_y, output_x]);

    let order = [dims.output_batch, dims.output_spatial[0], dims.output_spatial[1], dims.output_feature];
    let output = op.result(0).dims();
    let trimmed = b.slice(tiled, &[0; 4], &order.map(|axis| output[axis]));
    let back: Vec<usize> = (0..4).filter_map(|axis| order.iter().position(|&at| at == axis)).collect();
    op.replace_with(&[b.transpose(trimmed, &back)]);
    given.into_iter().for_each(erase_if_dead);
}

/// Gives `[position in the transformed tile, tile, minor]`. Where only some tiles are needed, they keep their axes.
fn to_planes(b: &Builder, image: &Image, matrices: [Matrix; 2]) -> Value {
    let dims = image.value.dims();
    let sizes = [matrices[0].len() as i64, matrices[1].len() as i64, dims[0], image.tiles[0], image.tiles[1], dims[3]];
    let (from, to) = (row_major(&dims), row_major(&sizes));
    let source = [from[1], from[2], from[0], from[1] * image.steps[0], from[2] * image.steps[1], 1];
    let axes = [2, 3, 4, 0, 1, 5].map(|at| Axis::new(sizes[at], vec![source[at], to[at]]));
    let mut nest = Contraction { axes: axes.to_vec(), depth: vec![], offsets: vec![0; 2] };
    nest.axes.iter_mut().zip(&image.live).for_each(|(axis, live)| axis.limit = live.clone());
    let tiles = if image.live.iter().any(Option::is_some) { &sizes[2..5] } else { &[sizes[2] * sizes[3] * sizes[4]] };
    let shape = image.value.shape().with_dims(&[&[sizes[0] * sizes[1]], tiles, &sizes[5..]].concat());
    let source = super::view::through_views(image.value, &mut nest, 0);
    match source.literal() {
        Some(literal) => b.constant(fold(literal, &nest, &matrices, &shape)),
        None => transform(b, &[source], &nest, &matrices, &shape),
    }
}

/// Gives `[batch, height, width, filters]` in whole tiles. `images` are those that the planes came from.
fn from_planes(
    b: &Builder,
    planes: Value,
    images: [&Image; 2],
    conv: &Convolution,
    tilings: [Tiling; 2],
    matrices: [Matrix; 2],
) -> Value {
    let ([y, x], factors) = (tilings, images.map(|image| image.value));
    let cuts_kernel = y.tap_tiles * x.tap_tiles > 1;
    let (input, kernel) = (row_major(&factors[0].dims()), row_major(&factors[1].dims()));
    let (batch_stride, channel_stride) = if cuts_kernel { (1, input[0]) } else { (input[0], 1) };
    let filters = planes.dims()[planes.rank() - 1];
    let batch = planes.shape().count() / (planes.dims()[0] * y.output_tiles * x.output_tiles * filters);
    let shape = planes.shape().with_dims(&[batch, y.outputs * y.output_tiles, x.outputs * x.output_tiles, filters]);
    let (from, to) =
        (row_major(&[y.products(), x.products(), batch, y.output_tiles, x.output_tiles, filters]), shape.strides());
    let axis = |size: i64, strides: [i64; 4]| Axis::new(size, strides.to_vec());
    let mut nest = Contraction {
        axes: vec![
            axis(batch, [from[2], batch_stride, 0, to[0]]),
            axis(y.output_tiles, [from[3], input[1] * y.outputs, 0, to[1] * y.outputs]),
            axis(x.output_tiles, [from[4], input[2] * x.outputs, 0, to[2] * x.outputs]),
            axis(y.outputs, [from[0], input[1], 0, to[1]]),
            axis(x.outputs, [from[1], input[2], 0, to[2]]),
            axis(filters, [1, 0, 1, 1]),
        ],
        depth: vec![
            axis(factors[1].dims()[0], [0, channel_stride, kernel[0], 0]),
            axis(conv.window.sizes[0], [0, input[1], kernel[1], 0]),
            axis(conv.window.sizes[1], [0, input[2], kernel[2], 0]),
        ],
        offsets: vec![0; 4],
    };
    nest.axes.iter_mut().zip(&images[0].live).for_each(|(axis, live)| axis.limit = live.clone());
    let [input, kernel] = [0, 1].map(|side| super::view::through_views(factors[side], &mut nest, 1 + side));
    let result = transform(b, &[planes, input, kernel], &nest, &matrices, &shape);
    factors.into_iter().for_each(erase_if_dead);
    result
}

fn transform(b: &Builder, operands: &[Value], nest: &Contraction, matrices: &[Matrix; 2], shape: &Shape) -> Value {
    let attr = |matrix: &Matrix| {
        let shape = Shape::new(&[matrix.len() as i64, matrix[0].len() as i64], Element::F64);
        Literal::from_floats(&shape, &matrix.concat()).attr()
    };
    let mut attrs = nest.attrs();
    attrs.push(("matrices", Attr::array(&matrices.each_ref().map(attr))));
    into_kernel(b.op(TRANSFORM, operands, &[shape.ty()], &attrs, &[])).result(0)
}

/// What `hloc.transform` would make of a constant.
fn fold(source: Literal, nest: &Contraction, [left, right]: &[Matrix; 2], shape: &Shape) -> Literal {
    let [outer @ .., y, x, lane] = &nest.axes[..] else { unreachable!("a transform has tile axes and a lane axis") };
    let (values, mut result) = (source.floats(), vec![0.0; shape.count() as usize]);
    let tiles = [outer, std::slice::from_ref(lane)].concat();
    let mut half = vec![0.0; left[0].len()];
    for (from, to) in offsets(&tiles, 0, nest.offsets[0]).into_iter().zip(offsets(&tiles, 1, nest.offsets[1])) {
        for (j, column) in right.iter().enumerate() {
            for (row, half) in half.iter_mut().enumerate() {
                let entry = |at: usize| values[(from + row as i64 * y.strides[0] + at as i64 * x.strides[0]) as usize];
                *half = column.iter().enumerate().filter(|(_, w)| **w != 0.0).map(|(at, w)| w * entry(at)).sum();
            }
            for (i, row) in left.iter().enumerate() {
                let sum = row.iter().zip(&half).filter(|(w, _)| **w != 0.0).map(|(w, entry)| w * entry).sum();
                result[(to + i as i64 * y.strides[1] + j as i64 * x.strides[1]) as usize] = sum;
            }
        }
    }
    Literal::from_floats(shape, &result)
}
