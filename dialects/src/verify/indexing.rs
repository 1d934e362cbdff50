//! Slices, gathers and scatters.

use super::checked::{Checked, common_dims, dims_fit, distinct_axes, size_fits, sorted_axes};
use super::reduction::combiner;
use super::shaping::index_vector;
use super::{Verdict, require};
use crate::ir::{DYNAMIC, Shape};

fn at_most(size: i64, limit: i64) -> bool {
    limit == DYNAMIC || size <= limit
}

fn sliced(op: &Checked, operand: &Shape, [starts, limits, strides]: [Vec<i64>; 3]) -> Verdict {
    for (axis, &size) in operand.dims.iter().enumerate() {
        let (start, limit, stride) = (starts[axis], limits[axis], strides[axis]);
        let is_inside = 0 <= start && start <= limit && at_most(limit, size);
        require!(is_inside, "takes {start}:{limit}, which is not a range within axis {axis} of {operand}");
        require!(stride > 0, "needs positive strides, not {stride}");
    }
    op.gives_inferred()
}

pub fn slice(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    let [starts, limits, strides] =
        ["start_indices", "limit_indices", "strides"].map(|name| op.per_axis(name, operand.rank()));
    sliced(op, &operand, [starts?, limits?, strides?])
}

/// JAX writes `dynamic_slice` of a symbolic shape as this op, so even constant starts may be out of range.
pub fn real_dynamic_slice(op: &Checked) -> Verdict {
    let [operand, _, _, _] = op.inputs()?;
    (1..4).try_for_each(|index| index_vector(op, index, "its starts, limits and strides", operand.rank()).map(drop))?;
    op.gives(&vec![DYNAMIC; operand.rank()], operand.element)
}

fn start_indices(starts: &[Shape], rank: usize) -> Verdict {
    require!(starts.len() == rank, "needs {rank} start indices, one for each axis, not {}", starts.len());
    for start in starts {
        require!(start.rank() == 0 && start.element.is_integer(), "needs scalar integer start indices, not {start}");
        require!(*start == starts[0], "needs start indices of one type, but has {} and {start}", starts[0]);
    }
    Ok(())
}

fn sizes_within(what: &str, sizes: &[i64], operand: &Shape) -> Verdict {
    let fits = |(&size, &limit): (&i64, &i64)| size == DYNAMIC || size >= 0 && at_most(size, limit);
    let all_fit = sizes.len() == operand.rank() && sizes.iter().zip(&operand.dims).all(fits);
    require!(all_fit, "has {what} of {}, which does not fit in {operand}", operand.with_dims(sizes));
    Ok(())
}

fn slice_sizes(op: &Checked, operand: &Shape) -> Verdict<Vec<i64>> {
    let sizes = op.per_axis("slice_sizes", operand.rank())?;
    require!(sizes.iter().all(|&size| size >= 0), "has a negative size in slice_sizes {sizes:?}");
    Ok(sizes)
}

pub fn dynamic_slice(op: &Checked) -> Verdict {
    let inputs = op.input_list()?;
    let [operand, starts @ ..] = &inputs[..] else { return Err("needs an operand".into()) };
    start_indices(starts, operand.rank())?;
    let sizes = slice_sizes(op, operand)?;
    sizes_within("a slice", &sizes, operand)?;
    op.gives(&sizes, operand.element)
}

pub fn dynamic_update_slice(op: &Checked) -> Verdict {
    let inputs = op.input_list()?;
    let [operand, update, starts @ ..] = &inputs[..] else { return Err("needs an operand and an update".into()) };
    require!(update.element == operand.element, "cannot write {update} into {operand}");
    sizes_within("an update", &update.dims, operand)?;
    start_indices(starts, operand.rank())?;
    op.gives(&operand.dims, operand.element)
}

/// The dimension numbers of a gather or a scatter, which differ only in their names.
struct Numbers {
    names: [&'static str; 5],
    /// Axes of the result or the updates that run along a window.
    window: Vec<usize>,
    /// Axes of the operand that a window lacks.
    collapsed: Vec<usize>,
    operand_batching: Vec<usize>,
    index_batching: Vec<usize>,
    index_map: Vec<usize>,
    index_vector: usize,
}

impl Numbers {
    fn of(op: &Checked, attribute: &str, kind: &str, names: [&'static str; 5]) -> Verdict<Self> {
        let record = op.record(attribute, kind)?;
        let [window, collapsed, operand_batching, index_batching, index_map] = names.map(|name| record.axes(name));
        let index_vector = record.axis("index_vector_dim");
        Ok(Self { names, window, collapsed, operand_batching, index_batching, index_map, index_vector })
    }

    /// Checks the numbers, and gives the dimensions of the result or the updates for a window of these `sizes`.
    fn windows(&self, operand: &Shape, indices: &Shape, sizes: &[i64]) -> Verdict<Vec<i64>> {
        let ([window, collapsed, batching, index_batching, map], rank) = (self.names, operand.rank());
        require!(indices.element.is_integer(), "needs integer indices, not {indices}");
        let listed = self.window.len() + self.collapsed.len() + self.operand_batching.len();
        require!(listed == rank, "has {listed} axes in {window}, {collapsed} and {batching}, but {operand} has {rank}");
        let vector = self.index_vector;
        require!(
            vector <= indices.rank(),
            "has index_vector_dim {}, which is out of range for {indices}",
            vector as i64
        );
        let (mapped, given) = (self.index_map.len() as i64, indices.dims.get(vector).copied().unwrap_or(1));
        require!(size_fits(mapped, given), "has {mapped} axes in {map}, but each index has {given} components");
        sorted_axes(collapsed, &self.collapsed, rank)?;
        sorted_axes(batching, &self.operand_batching, rank)?;
        let dropped = [&self.collapsed[..], &self.operand_batching].concat();
        distinct_axes(&format!("{collapsed} and {batching}"), &dropped, rank)?;
        distinct_axes(&format!("{map} and {batching}"), &[&self.index_map[..], &self.operand_batching].concat(), rank)?;
        distinct_axes(index_batching, &self.index_batching, indices.rank())?;
        require!(!self.index_batching.contains(&vector), "has index_vector_dim among its {index_batching}");
        let pick = |shape: &Shape, axes: &[usize]| axes.iter().map(|&axis| shape.dims[axis]).collect::<Vec<_>>();
        let batches_match = dims_fit(&pick(operand, &self.operand_batching), &pick(indices, &self.index_batching));
        require!(batches_match, "needs {batching} of {operand} to match {index_batching} of {indices}");

        let mut dims: Vec<i64> =
            (0..indices.rank()).filter(|&axis| axis != vector).map(|axis| indices.dims[axis]).collect();
        sorted_axes(window, &self.window, dims.len() + self.window.len())?;
        let kept = (0..rank).filter(|axis| !dropped.contains(axis));
        self.window.iter().zip(kept).for_each(|(&position, axis)| dims.insert(position, sizes[axis]));
        Ok(dims)
    }
}

fn gathered(op: &Checked, operand: &Shape, indices: &Shape, sizes: &[i64]) -> Verdict {
    let names = [
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
    ];
    let numbers = Numbers::of(op, "dimension_numbers", "gather", names)?;
    op.optional_flags(&["indices_are_sorted"])?;
    sizes_within("a slice", sizes, operand)?;
    let dims = numbers.windows(operand, indices, sizes)?;
    for &axis in numbers.collapsed.iter().chain(&numbers.operand_batching) {
        require!(sizes[axis] <= 1, "drops axis {axis}, so its slice size must be 1, not {}", sizes[axis]);
    }
    op.gives(&dims, operand.element)
}

pub fn gather(op: &Checked) -> Verdict {
    let [operand, indices] = op.inputs()?;
    gathered(op, &operand, &indices, &slice_sizes(op, &operand)?)
}

pub fn dynamic_gather(op: &Checked) -> Verdict {
    let [operand, indices, _] = op.inputs()?;
    let sizes = index_vector(op, 2, "slice_sizes", operand.rank())?;
    gathered(op, &operand, &indices, &sizes.unwrap_or(vec![DYNAMIC; operand.rank()]))
}

pub fn scatter(op: &Checked) -> Verdict {
    let all = op.input_list()?;
    require!(all.len() >= 3 && all.len() % 2 == 1, "needs inputs, indices, and an update for each input");
    let (inputs, indices, updates) = (&all[..all.len() / 2], &all[all.len() / 2], &all[all.len() / 2 + 1..]);
    let operand = inputs[0].with_dims(&common_dims("inputs", inputs)?);
    let update = updates[0].with_dims(&common_dims("updates", updates)?);
    for (input, update) in inputs.iter().zip(updates) {
        require!(input.element == update.element, "cannot update {input} with {update}");
    }
    let names = [
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
    ];
    let numbers = Numbers::of(op, "scatter_dimension_numbers", "scatter", names)?;
    op.optional_flags(&["indices_are_sorted", "unique_indices"])?;
    let largest = numbers.windows(&operand, indices, &operand.dims)?;
    let fits = |axis: usize| match numbers.window.contains(&axis) {
        true => at_most(update.dims[axis], largest[axis]),
        false => size_fits(update.dims[axis], largest[axis]),
    };
    let all_fit = update.rank() == largest.len() && (0..update.rank()).all(fits);
    require!(all_fit, "needs updates shaped as {}, or with smaller windows, not {update}", update.with_dims(&largest));
    let elements = combiner(op, 0, inputs)?;
    op.gives_all(&elements.into_iter().map(|element| operand.with_element(element)).collect::<Vec<_>>())
}

pub fn torch_index_select(op: &Checked) -> Verdict {
    let [operand, index] = op.inputs()?;
    require!(index.element.is_integer(), "needs integer indices, not {index}");
    let from_end = |axis: i64, rank: usize| if axis < 0 { axis + rank as i64 } else { axis } as usize;
    let (axis, batch) = (from_end(op.int("dim")?, operand.rank()), from_end(op.int("batch_dims")?, index.rank()));
    require!(axis < operand.rank() && batch <= axis.min(index.rank()), "has dim or batch_dims out of range");
    require!(dims_fit(&operand.dims[..batch], &index.dims[..batch]), "needs {operand} and {index} to share batch axes");
    op.gives(&[&operand.dims[..axis], &index.dims[batch..], &operand.dims[axis + 1..]].concat(), operand.element)
}
