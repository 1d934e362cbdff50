//! Convolutions as contractions. Over a padded input, an output position and a kernel tap both move the input's
//! address by a fixed stride, so no matrix of patches is ever built.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::contraction::{Axis, Contraction, ceil_div};
use hloc_dialects::ops::{Builder, Convolution, Kind, Padding, Slice};

use super::view::row_major;

/// Each phase is a kernel of its own; past this many, multiplying by the zeros is the lesser evil.
const MOST_PHASES: i64 = 16;
/// Smaller convolutions are not worth the code of their phases.
const LEAST_PHASED_MULTIPLY_ADDS: f64 = 20_000.0;

/// The zeros to put around and between the input's elements: only those that some window reaches.
fn padding(input: &[i64], conv: &Convolution) -> Padding {
    let none = vec![0; input.len()];
    let mut padding = Padding { low: none.clone(), high: none.clone(), interior: none };
    let window = &conv.window;
    for (spatial, &axis) in conv.dims.input_spatial.iter().enumerate() {
        let dilated = (input[axis] - 1) * window.base_dilations[spatial] + 1;
        let last_window = (window.count(spatial, input[axis]) - 1) * window.strides[spatial];
        let reached = last_window + (window.sizes[spatial] - 1) * window.window_dilations[spatial] + 1;
        padding.low[axis] = window.padding[spatial].0.max(0);
        padding.high[axis] = (reached - window.padding[spatial].0 - dilated).max(0);
        padding.interior[axis] = if input[axis] > 1 { window.base_dilations[spatial] - 1 } else { 0 };
    }
    padding
}

/// The left operand of [`contraction`].
pub fn padded_input(b: &Builder, input: Value, conv: &Convolution) -> Value {
    let padding = padding(&input.dims(), conv);
    if [&padding.low, &padding.high, &padding.interior].into_iter().flatten().all(|&amount| amount == 0) {
        return input;
    }
    b.pad(input, b.scalar(input.element(), 0.0), padding)
}

pub fn contraction(op: Op, conv: &Convolution) -> Contraction {
    let (input, kernel, output) = (op.operand(0).dims(), op.operand(1).dims(), op.result(0).dims());
    let Padding { low, high, interior } = padding(&input, conv);
    let padded: Vec<i64> =
        (0..input.len()).map(|d| low[d] + input[d] + (input[d] - 1) * interior[d] + high[d]).collect();
    let (x, w, y) = (row_major(&padded), row_major(&kernel), row_major(&output));
    let (dims, window) = (&conv.dims, &conv.window);
    let axis = |size: i64, strides: [i64; 3]| Axis::new(size, strides.to_vec());

    let (batch, channels) = (output[dims.output_batch], kernel[dims.kernel_input_feature]);
    let groups = conv.feature_groups * conv.batch_groups;
    let group_stride =
        if conv.batch_groups > 1 { batch * x[dims.input_batch] } else { channels * x[dims.input_feature] };
    let filters = output[dims.output_feature] / groups;
    let (filter_stride, feature_stride) = (w[dims.kernel_output_feature], y[dims.output_feature]);
    let mut axes = vec![
        axis(groups, [group_stride, filters * filter_stride, filters * feature_stride]),
        axis(batch, [x[dims.input_batch], 0, y[dims.output_batch]]),
        axis(filters, [0, filter_stride, feature_stride]),
    ];
    let mut depth = vec![axis(channels, [x[dims.input_feature], w[dims.kernel_input_feature], 0])];
    let mut offsets = vec![0; 3];
    for spatial in 0..window.sizes.len() {
        let (pixel, mut tap) = (x[dims.input_spatial[spatial]], w[dims.kernel_spatial[spatial]]);
        let (positions, taps) = (output[dims.output_spatial[spatial]], window.sizes[spatial]);
        offsets[0] += (-window.padding[spatial].0).max(0) * pixel;
        if conv.reversal[spatial] {
            offsets[1] += (taps - 1) * tap;
            tap = -tap;
        }
        // A stride or a dilation that is never taken may be of any size.
        let step = |size: i64, by: i64| if size > 1 { by * pixel } else { 0 };
        axes.push(axis(positions, [step(positions, window.strides[spatial]), 0, y[dims.output_spatial[spatial]]]));
        depth.push(axis(taps, [step(taps, window.window_dilations[spatial]), tap, 0]));
    }
    Contraction { axes, depth, offsets }
}

/// Rewrites a convolution over a dilated input (a transposed convolution, or the gradient of a strided one) so that it
/// does not multiply by the zeros in between.
///
/// Along a dilated axis, the taps that meet real elements repeat with a short period. The output positions of one
/// phase of that period are a plain convolution with a strided slice of the kernel; the phases are then interleaved.
pub fn remove_input_dilation(op: Op) {
    let Kind::Convolution(conv) = op.kind() else { return };
    let window = &conv.window;
    let phases = (0..window.sizes.len()).map(|spatial| period(window.strides[spatial], window.base_dilations[spatial]));
    if window.base_dilations.iter().all(|&dilation| dilation == 1)
        || phases.fold(1, i64::saturating_mul) > MOST_PHASES
        || contraction(op, &conv).multiply_adds() < LEAST_PHASED_MULTIPLY_ADDS
    {
        return;
    }
    let b = Builder::before(op);
    let reversed = conv.dims.kernel_spatial.iter().zip(&conv.reversal).filter(|(_, reversed)| **reversed);
    let kernel = b.reverse(op.operand(1), &reversed.map(|(&axis, _)| axis).collect::<Vec<_>>());
    let conv = Convolution { reversal: vec![false; conv.reversal.len()], ..*conv };
    op.replace_with(&[interleave_phases(&b, op.operand(0), kernel, conv)]);
}

/// After how many steps of this size a position is at the same place between multiples of `dilation`.
fn period(step: i64, dilation: i64) -> i64 {
    let (mut divisor, mut rest) = (dilation, step % dilation);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    dilation / divisor
}

fn interleave_phases(b: &Builder, input: Value, kernel: Value, conv: Convolution) -> Value {
    let window = &conv.window;
    let Some(spatial) = window.base_dilations.iter().position(|&dilation| dilation > 1) else {
        return b.convolution(input, kernel, conv, input.element());
    };
    let (dilation, stride) = (window.base_dilations[spatial], window.strides[spatial]);
    let (spacing, taps) = (window.window_dilations[spatial], window.sizes[spatial]);
    let (phases, tap_period) = (period(stride, dilation), period(spacing, dilation));
    let (tap_axis, axis) = (conv.dims.kernel_spatial[spatial], conv.dims.output_spatial[spatial]);
    let mut dims = conv.result_dims(&input.dims(), &kernel.dims());
    let positions = dims[axis];
    dims[axis] = ceil_div(positions, phases);
    let mut stacked = dims.clone();
    stacked.insert(axis + 1, 1);

    let phase = |phase: i64| {
        let place = |tap: i64| phase * stride + tap * spacing - window.padding[spatial].0;
        let Some(first) = (0..taps.min(tap_period)).find(|&tap| place(tap) % dilation == 0) else {
            return b.full(&input.shape().with_dims(&stacked), 0.0);
        };
        let mut slice =
            Slice { starts: vec![0; kernel.rank()], limits: kernel.dims(), strides: vec![1; kernel.rank()] };
        (slice.starts[tap_axis], slice.strides[tap_axis]) = (first, tap_period);
        let kernel = b.strided_slice(kernel, slice);

        let mut part = conv.clone();
        let window = &mut part.window;
        window.base_dilations[spatial] = 1;
        window.sizes[spatial] = kernel.dims()[tap_axis];
        window.strides[spatial] = phases * stride / dilation;
        window.window_dilations[spatial] = tap_period * spacing / dilation;
        let span = (window.sizes[spatial] - 1) * window.window_dilations[spatial] + 1;
        let reached = (dims[axis] - 1) * window.strides[spatial] + span;
        let low = -place(first) / dilation;
        window.padding[spatial] = (low, reached - low - input.dims()[conv.dims.input_spatial[spatial]]);
        b.reshape(interleave_phases(b, input, kernel, part), &stacked)
    };
    let interleaved = b.concatenate(&(0..phases).map(phase).collect::<Vec<_>>(), axis + 1);
    dims[axis] *= phases;
    b.slice_axis(b.reshape(interleaved, &dims), axis, 0, positions)
}
