//! Reads and writes at computed places. An index that is not known may be any along its axis.

use std::collections::BTreeMap;
use std::rc::Rc;

use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Gather, Kind, Scatter, other_axes, pick};

use super::views::{along, offset, positions};
use super::{Cell, Cells, Domain, Interpreter, count_of};
use crate::rules::indexing::overwrites;

/// An index that is not known is followed to each of its values if it has at most this many, as a pivot does.
const MOST_CHOICES: i64 = 16;

/// Where a window starts.
#[derive(Clone)]
struct Corner {
    /// Zero on the open axes.
    index: Vec<i64>,
    /// The axes on which it may start anywhere.
    open: Vec<usize>,
    unknown: Vec<Cell>,
    element: Element,
    /// Whether it is known to reach outside, and was moved back in.
    is_clamped: bool,
}

/// An array and the size of the windows that are cut from it.
struct Windows {
    array: Value,
    dims: Vec<i64>,
    strides: Vec<i64>,
    sizes: Vec<i64>,
}

/// How a gather or a scatter finds the corners in its array of indices.
struct Indices<'a> {
    value: Value,
    vector_axis: usize,
    axes: &'a [usize],
    batching: [&'a [usize]; 2],
}

impl Windows {
    fn new(array: Value, sizes: Vec<i64>) -> Self {
        Self { array, dims: array.dims(), strides: array.shape().strides(), sizes }
    }

    fn corner(&self, element: Element, starts: impl Iterator<Item = (usize, Cell)>) -> Corner {
        let mut corner =
            Corner { index: vec![0; self.dims.len()], open: vec![], unknown: vec![], element, is_clamped: false };
        for (axis, start) in starts {
            let last = self.dims[axis] - self.sizes[axis];
            if let Cell::Known(bits) = start {
                let at = if element.is_signed() { element.extend(bits) } else { bits.min(i64::MAX as u64) as i64 };
                corner.index[axis] = at.clamp(0, last.max(0));
                corner.is_clamped |= corner.index[axis] != at;
            } else {
                corner.open.extend((last > 0).then_some(axis));
                corner.unknown.push(start);
            }
        }
        corner
    }

    fn corner_of_slice(&self, op: Op, starts: &[Cells]) -> Corner {
        self.corner(op.operand(op.operand_count() - 1).element(), starts.iter().map(|start| start[0]).enumerate())
    }

    fn corners(&self, indices: &Indices, cells: &[Cell]) -> Vec<Corner> {
        let (shape, strides) = (indices.value.shape(), indices.value.shape().strides());
        let step = strides.get(indices.vector_axis).map_or(0, |&step| step as usize);
        let corner = |first: usize| {
            let starts = indices.axes.iter().enumerate().map(|(at, &axis)| (axis, cells[first + at * step]));
            let mut corner = self.corner(shape.element, starts);
            for (&axis, &own) in indices.batching[0].iter().zip(indices.batching[1]) {
                corner.index[axis] = first as i64 / strides[own] % shape.dims[own];
            }
            corner
        };
        along(indices.value, &other_axes(shape.rank(), &[indices.vector_axis])).into_iter().map(corner).collect()
    }

    /// The window's positions, with zero on the open axes.
    fn positions(&self, corner: &Corner) -> Vec<usize> {
        let mut strides = self.strides.clone();
        corner.open.iter().for_each(|&axis| strides[axis] = 0);
        positions(&self.sizes, &strides, offset(&corner.index, &strides))
    }
}

impl<D: Domain> Interpreter<D> {
    /// Each corner that a single unknown index may give, with the outcome of comparing the index to it.
    fn choices(&mut self, windows: &Windows, corner: &Corner, direction: Direction) -> Option<Vec<(Cell, Corner)>> {
        let (&[axis], &[index]) = (&corner.open[..], &corner.unknown[..]) else { return None };
        let last = windows.dims[axis] - windows.sizes[axis];
        (last < MOST_CHOICES && corner.element.bits() >= 8).then_some(())?;
        let compare = self.prepare(Kind::Compare { direction, total_order: false }, corner.element, Element::I1);
        let choice = |at: i64| {
            let mut fixed = Corner { open: Vec::new(), unknown: Vec::new(), ..corner.clone() };
            fixed.index[axis] = at;
            Some((self.scalar(&compare, &[index, Cell::Known(at as u64)])?, fixed))
        };
        (0..=last).map(choice).collect()
    }

    /// `lines` remembers the blend along the open axes at each position.
    fn read(
        &mut self,
        (windows, cells): (&Windows, &[Cell]),
        corner: &Corner,
        lines: &mut BTreeMap<(Vec<usize>, usize), Cell>,
    ) -> Option<Vec<Cell>> {
        let places = windows.positions(corner).into_iter();
        if corner.open.is_empty() {
            return Some(places.map(|at| cells[at]).collect());
        }
        if let Some(choices) = self.choices(windows, corner, Direction::Ge) {
            let select = self.prepare(Kind::Select, windows.array.element(), windows.array.element());
            let mut window = pick(cells, &windows.positions(&choices[0].1));
            for (is_reached, fixed) in &choices[1..] {
                for (cell, at) in window.iter_mut().zip(windows.positions(fixed)) {
                    *cell = self.scalar(&select, &[*is_reached, cells[at], *cell])?;
                }
            }
            return Some(window);
        }
        let (index, mut line) = (self.domain.blend(&corner.unknown)?, None);
        let any = |at: usize| {
            let key = (corner.open.clone(), at);
            if !lines.contains_key(&key) {
                let line = line.get_or_insert_with(|| along(windows.array, &corner.open));
                lines.insert(key.clone(), self.domain.blend(&pick(&cells[at..], line))?);
            }
            self.domain.blend(&[lines[&key], index])
        };
        places.map(any).collect()
    }

    /// Blends each cell into all places along some open axes.
    fn smear(
        &mut self,
        array: Value,
        cells: &mut [Cell],
        lines: BTreeMap<(Vec<usize>, usize), Vec<Cell>>,
    ) -> Option<()> {
        for ((open, first), written) in lines {
            let written = self.domain.blend(&written)?;
            for at in along(array, &open) {
                cells[first + at] = self.domain.blend(&[cells[first + at], written])?;
            }
        }
        Some(())
    }

    pub(super) fn dynamic_slice(&mut self, op: Op, sizes: &[i64], x: &[Cells]) -> Option<Vec<Cell>> {
        let windows = Windows::new(op.operand(0), sizes.to_vec());
        self.read((&windows, &x[0]), &windows.corner_of_slice(op, &x[1..]), &mut BTreeMap::new())
    }

    pub(super) fn dynamic_update_slice(&mut self, op: Op, mut x: Vec<Cells>) -> Option<Vec<Cell>> {
        let windows = Windows::new(op.operand(0), op.operand(1).dims());
        let (corner, mut lines) = (windows.corner_of_slice(op, &x[2..]), BTreeMap::<_, Vec<Cell>>::new());
        let mut cells = Rc::unwrap_or_clone(std::mem::take(&mut x[0]));
        for (at, &new) in windows.positions(&corner).into_iter().zip(x[1].iter()) {
            if corner.open.is_empty() {
                cells[at] = new;
            } else {
                lines.entry((corner.open.clone(), at)).or_insert_with(|| corner.unknown.clone()).push(new);
            }
        }
        self.smear(op.operand(0), &mut cells, lines).map(|()| cells)
    }

    pub(super) fn gather(&mut self, op: Op, gather: &Gather, x: &[Cells]) -> Option<Vec<Cell>> {
        let (windows, result) = (Windows::new(op.operand(0), gather.slice_sizes.clone()), op.result(0));
        let mut cells = vec![Cell::Known(0); count_of(result)];
        if gather.slice_sizes.contains(&0) {
            return Some(cells);
        }
        let batching = [&gather.operand_batching_dims[..], &gather.start_indices_batching_dims];
        let indices = Indices {
            value: op.operand(1),
            vector_axis: gather.index_vector_dim,
            axes: &gather.start_index_map,
            batching,
        };
        let (inner, mut lines) = (along(result, &gather.offset_dims), BTreeMap::new());
        let firsts = along(result, &other_axes(result.rank(), &gather.offset_dims));
        for (first, corner) in firsts.into_iter().zip(windows.corners(&indices, &x[1])) {
            let window = self.read((&windows, &x[0]), &corner, &mut lines)?;
            inner.iter().zip(window).for_each(|(at, cell)| cells[first + at] = cell);
        }
        Some(cells)
    }

    pub(super) fn scatter(&mut self, op: Op, scatter: &Scatter, mut x: Vec<Cells>) -> Option<Vec<Cells>> {
        let (count, array, updates) = (op.result_count(), op.operand(0), op.operand(op.result_count() + 1));
        let mut sizes = vec![1; array.rank()];
        let spanned =
            other_axes(array.rank(), &[&scatter.inserted_window_dims[..], &scatter.input_batching_dims].concat());
        spanned.iter().zip(&scatter.update_window_dims).for_each(|(&axis, &own)| sizes[axis] = updates.dims()[own]);
        let windows = Windows::new(array, sizes);
        let batching = [&scatter.input_batching_dims[..], &scatter.scatter_indices_batching_dims];
        let axes = &scatter.scatter_dims_to_operand_dims;
        let indices = Indices { value: op.operand(count), vector_axis: scatter.index_vector_dim, axes, batching };

        let is_plain = count == 1 && updates.element() == op.result(0).element() && array.ty() == op.result(0).ty();
        let combiner = op.body().as_combiner().filter(|_| is_plain);
        let (combine, replaces) = (combiner.map(|op| self.binary(op, array.element())), is_plain && overwrites(op));
        let mut cells = match is_plain {
            true => Rc::unwrap_or_clone(std::mem::take(&mut x[0])),
            false => self.blend_arrays(&x[..count])?,
        };
        let mut news = if is_plain { x[2].to_vec() } else { self.blend_arrays(&x[count + 1..])? };
        for captured in self.captured_by_reducer(op)? {
            news = news.iter().map(|&new| self.domain.blend(&[new, captured])).collect::<Option<_>>()?;
        }
        let (inner, mut lines) = (along(updates, &scatter.update_window_dims), BTreeMap::<_, Vec<Cell>>::new());
        let firsts = along(updates, &other_axes(updates.rank(), &scatter.update_window_dims));
        for (first, corner) in firsts.into_iter().zip(windows.corners(&indices, &x[count])) {
            if corner.is_clamped {
                continue;
            }
            let is_followed = (combine.is_some() || replaces).then(|| self.choices(&windows, &corner, Direction::Eq));
            if let Some(choices) = is_followed.flatten() {
                let select = self.prepare(Kind::Select, array.element(), array.element());
                for (is_hit, fixed) in choices {
                    for (at, own) in windows.positions(&fixed).into_iter().zip(&inner) {
                        let (old, new) = (cells[at], news[first + own]);
                        let new = combine.as_ref().map_or(Some(new), |combine| self.scalar(combine, &[old, new]))?;
                        cells[at] = self.scalar(&select, &[is_hit, new, old])?;
                    }
                }
                continue;
            }
            for (at, own) in windows.positions(&corner).into_iter().zip(&inner) {
                let new = news[first + own];
                match &combine {
                    Some(add) if combiner == Some(BinaryOp::Add) && !self.is_exact && add.is_zero(new) => {}
                    _ if !corner.unknown.is_empty() => {
                        let line = lines.entry((corner.open.clone(), at)).or_default();
                        line.extend(corner.unknown.iter().chain([&new]));
                    }
                    Some(combine) => cells[at] = self.scalar(combine, &[cells[at], new])?,
                    None if replaces => cells[at] = new,
                    None => cells[at] = self.domain.blend(&[cells[at], new])?,
                }
            }
        }
        self.smear(array, &mut cells, lines)?;
        Some(std::iter::repeat_n(Rc::new(cells), count).collect())
    }

    fn blend_arrays(&mut self, arrays: &[Cells]) -> Option<Vec<Cell>> {
        let each = |at: usize| self.domain.blend(&arrays.iter().map(|array| array[at]).collect::<Vec<_>>());
        (0..arrays[0].len()).map(each).collect()
    }
}
