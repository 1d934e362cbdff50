//! Reductions, windows, dots and convolutions.

use std::rc::Rc;

use hloc_dialects::ir::{Element, Op};
use hloc_dialects::ops::{BinaryOp, Convolution, DotDims, Window, other_axes, pick};

use super::views::along;
use super::{Cell, Cells, Domain, Interpreter, Prepared, count_of, is_known};

/// For one window, each tap that falls on an element: its position in the kernel, and that in the input.
type Taps = Vec<(usize, usize)>;

/// One axis that a window slides along.
struct Slide {
    size: i64,
    input_stride: i64,
    kernel_stride: i64,
    is_reversed: bool,
}

/// The taps of each window, in row-major order.
fn windows(window: &Window, slides: &[Slide]) -> impl Iterator<Item = Taps> + use<> {
    let on_axis = |(axis, slide): (usize, &Slide)| {
        let (length, spacing) = (window.sizes[axis], window.base_dilations[axis]);
        let tap = |start: i64, tap: i64| {
            let at = start * window.strides[axis] + tap * window.window_dilations[axis] - window.padding[axis].0;
            let tap = if slide.is_reversed { length - 1 - tap } else { tap };
            let places = ((tap * slide.kernel_stride) as usize, (at / spacing * slide.input_stride) as usize);
            (at >= 0 && at % spacing == 0 && at / spacing < slide.size).then_some(places)
        };
        (0..window.count(axis, slide.size)).map(|start| (0..length).filter_map(|at| tap(start, at)).collect()).collect()
    };
    let axes: Vec<Vec<Taps>> = slides.iter().enumerate().map(on_axis).collect();
    (0..axes.iter().map(Vec::len).product()).map(move |mut number: usize| {
        axes.iter().rev().fold(vec![(0, 0)], |inner: Taps, axis| {
            let own = &axis[number % axis.len()];
            number /= axis.len();
            own.iter().flat_map(|outer| inner.iter().map(move |tap| (outer.0 + tap.0, outer.1 + tap.1))).collect()
        })
    })
}

fn slides_over_operand(op: Op) -> Vec<Slide> {
    let shape = op.operand(0).shape();
    let slide = |(&size, input_stride)| Slide { size, input_stride, kernel_stride: 0, is_reversed: false };
    shape.dims.iter().zip(shape.strides()).map(slide).collect()
}

/// A multiplication and an addition; `None` where the operands are of other types than the result.
type Arithmetic = Option<[Prepared; 2]>;

impl<D: Domain> Interpreter<D> {
    /// By halves, which keeps a long sum's partial results small.
    fn fold(&mut self, combine: &Prepared, cells: &[Cell]) -> Option<Cell> {
        if cells.len() <= 4 {
            return cells[1..].iter().try_fold(cells[0], |sum, &cell| self.scalar(combine, &[sum, cell]));
        }
        let (low, high) = cells.split_at(cells.len() / 2);
        let halves = [self.fold(combine, low)?, self.fold(combine, high)?];
        self.scalar(combine, &halves)
    }

    /// One element of the results for each group of positions.
    fn fold_groups(
        &mut self,
        op: Op,
        x: &[Cells],
        groups: impl Iterator<Item = Vec<usize>>,
        may_combine: impl Fn(&Prepared) -> bool,
    ) -> Option<Vec<Cells>> {
        let (count, element) = (op.result_count(), op.result(0).element());
        let combiner = op.body().as_combiner().filter(|op| op.is_commutative());
        let combiner = combiner.filter(|_| count == 1 && op.operand(0).element() == element);
        let combine = combiner.map(|combiner| self.binary(combiner, element)).filter(may_combine);
        let shared: Vec<Cell> = x[count..].iter().map(|init| init[0]).chain(self.captured_by_reducer(op)?).collect();
        let each = |group: Vec<usize>| {
            let mut cells = shared.clone();
            x[..count].iter().for_each(|array| cells.extend(group.iter().map(|&at| array[at])));
            match &combine {
                Some(combine) => self.fold(combine, &cells),
                None => self.domain.blend(&cells),
            }
        };
        Some(std::iter::repeat_n(Rc::new(groups.map(each).collect::<Option<_>>()?), count).collect())
    }

    pub(super) fn reduce(&mut self, op: Op, axes: &[usize], x: &[Cells]) -> Option<Vec<Cells>> {
        let input = op.operand(0);
        let (inner, outer) = (along(input, axes), along(input, &other_axes(input.rank(), axes)));
        self.fold_groups(op, x, outer.iter().map(|first| inner.iter().map(|at| first + at).collect()), |_| true)
    }

    pub(super) fn reduce_window(&mut self, op: Op, window: &Window, x: &[Cells]) -> Option<Vec<Cells>> {
        let groups = windows(window, &slides_over_operand(op)).map(|taps| taps.into_iter().map(|tap| tap.1).collect());
        // Padding repeats the initial value, which must then make no difference.
        let is_neutral = |combine: &Prepared| match op.body().as_combiner() {
            Some(BinaryOp::Add | BinaryOp::Xor) => combine.is_zero(x[1][0]),
            Some(BinaryOp::Mul) => x[1][0] == combine.one,
            _ => true,
        };
        self.fold_groups(op, x, groups, is_neutral)
    }

    /// Each element of the source may go anywhere in its window.
    pub(super) fn select_and_scatter(&mut self, op: Op, window: &Window, x: &[Cells]) -> Option<Vec<Cell>> {
        let start = self.domain.blend(&[&x[2][..], &self.captured_by_reducer(op)?].concat())?;
        let mut cells = vec![start; count_of(op.result(0))];
        for (taps, &source) in windows(window, &slides_over_operand(op)).zip(x[1].iter()) {
            let moved = self.domain.blend(&taps.iter().map(|tap| x[0][tap.1]).chain([source]).collect::<Vec<_>>())?;
            for (_, at) in taps {
                cells[at] = self.domain.blend(&[cells[at], moved])?;
            }
        }
        Some(cells)
    }

    fn arithmetic(&mut self, op: Op) -> Arithmetic {
        let element: Element = op.result(0).element();
        let is_uniform = op.operands().iter().all(|x| x.element() == element);
        is_uniform.then(|| [BinaryOp::Mul, BinaryOp::Add].map(|op| self.binary(op, element)))
    }

    fn sum_of_products(&mut self, arithmetic: &Arithmetic, left: &[Cell], right: &[Cell]) -> Option<Cell> {
        let Some([multiply, add]) = arithmetic else { return self.domain.blend(&[left, right].concat()) };
        let mut terms = Vec::new();
        for (&x, &y) in left.iter().zip(right) {
            terms.extend(Some(self.scalar(multiply, &[x, y])?).filter(|&term| !add.is_zero(term)));
        }
        if terms.is_empty() { Some(add.zeros[0]) } else { self.fold(add, &terms) }
    }

    pub(super) fn dot(&mut self, op: Op, dims: &DotDims, x: &[Cells]) -> Option<Vec<Cell>> {
        let (lhs, rhs, arithmetic) = (op.operand(0), op.operand(1), self.arithmetic(op));
        let free = [along(lhs, &dims.lhs_free(lhs.rank())), along(rhs, &dims.rhs_free(rhs.rank()))];
        let depth = [along(lhs, &dims.lhs_contracting), along(rhs, &dims.rhs_contracting)];
        let mut cells = Vec::new();
        for firsts in along(lhs, &dims.lhs_batch).into_iter().zip(along(rhs, &dims.rhs_batch)) {
            // Two lines without a zero need not be gone through for each pair, if the domain can blend them.
            let [rows, columns] = [(0, firsts.0), (1, firsts.1)].map(|(side, first)| {
                let line = |start: &usize| {
                    let line: Vec<Cell> = depth[side].iter().map(|at| x[side][first + start + at]).collect();
                    let is_full = arithmetic.as_ref().is_none_or(|[_, add]| !line.iter().any(|&x| add.is_zero(x)));
                    (is_full.then(|| self.domain.blend(&line)).flatten(), is_known(&line), line)
                };
                free[side].iter().map(line).collect::<Vec<_>>()
            });
            for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
                cells.push(match row.0.zip(column.0).filter(|_| !(row.1 && column.1)) {
                    Some((row, column)) => self.domain.blend(&[row, column])?,
                    None => self.sum_of_products(&arithmetic, &row.2, &column.2)?,
                });
            }
        }
        Some(cells)
    }

    pub(super) fn convolution(&mut self, op: Op, conv: &Convolution, x: &[Cells]) -> Option<Vec<Cell>> {
        let (input, kernel, result, axes) = (op.operand(0), op.operand(1), op.result(0), &conv.dims);
        let slide = |at: usize| Slide {
            size: input.dims()[axes.input_spatial[at]],
            input_stride: input.shape().strides()[axes.input_spatial[at]],
            kernel_stride: kernel.shape().strides()[axes.kernel_spatial[at]],
            is_reversed: conv.reversal[at],
        };
        let slides: Vec<Slide> = (0..axes.input_spatial.len()).map(slide).collect();
        let [batches, features] = [axes.input_batch, axes.input_feature].map(|axis| along(input, &[axis]));
        let [depths, filters] = [axes.kernel_input_feature, axes.kernel_output_feature].map(|at| along(kernel, &[at]));
        let [samples, channels] = [axes.output_batch, axes.output_feature].map(|axis| along(result, &[axis]));
        let (arithmetic, mut cells) = (self.arithmetic(op), vec![Cell::Known(0); count_of(result)]);
        for (taps, place) in windows(&conv.window, &slides).zip(along(result, &axes.output_spatial)) {
            for (channel, &filter) in filters.iter().enumerate() {
                let group = |groups: i64| channel / (filters.len() / groups as usize);
                let own = &features[group(conv.feature_groups) * depths.len()..];
                let pairs =
                    depths.iter().zip(own).flat_map(|(k, i)| taps.iter().map(move |tap| (k + tap.0, i + tap.1)));
                let (weights, places): (Vec<usize>, Vec<usize>) = pairs.unzip();
                let weights: Vec<Cell> = weights.iter().map(|at| x[1][filter + at]).collect();
                for (sample, batch) in samples.iter().zip(&batches[group(conv.batch_groups) * samples.len()..]) {
                    let patch = pick(x[0].get(*batch..).unwrap_or_default(), &places);
                    cells[place + channels[channel] + sample] = self.sum_of_products(&arithmetic, &patch, &weights)?;
                }
            }
        }
        Some(cells)
    }
}
