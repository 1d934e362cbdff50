//! Ops that make a tensor from nothing, or rearrange one.

use super::checked::{Checked, bounded, constant_ints, dims_fit, distinct_axes, is_quantized, shape_of, size_fits};
use super::elementwise::{Domain, common_element};
use super::{Verdict, require};
use crate::ir::{Attr, DYNAMIC, Element, Shape};

pub fn constant(op: &Checked) -> Verdict {
    let [] = op.inputs()?;
    let (value, result) = (op.required("value", "a dense constant", Attr::as_literal)?.shape(), op.output()?);
    let is_storage = is_quantized(op.result(0).ty()) && value.dims == result.dims;
    require!(value == result || is_storage, "holds {value}, but its result is declared as {result}");
    Ok(())
}

pub fn iota(op: &Checked) -> Verdict {
    let ([], result) = (op.inputs()?, op.output()?);
    require!(result.is_static(), "needs a static shape; use dynamic_iota");
    op.axis("iota_dimension", result.rank())?;
    Domain::Number.admit(result.element)
}

/// Operand `index` holds an integer for each of `rank` axes. Gives them if they are constant.
pub fn index_vector(op: &Checked, index: usize, what: &str, rank: usize) -> Verdict<Option<Vec<i64>>> {
    let shape = shape_of(op.operand(index).ty())?;
    let fits = shape.element.is_integer() && dims_fit(&shape.dims, &[rank as i64]);
    require!(fits, "needs {what} to be a vector of {rank} integers, not {shape}");
    Ok(constant_ints(op.operand(index)))
}

/// Operand `index` gives the result's dimensions.
pub fn output_shape(op: &Checked, index: usize) -> Verdict {
    let result = op.output()?;
    if let Some(dims) = index_vector(op, index, "its shape operand", result.rank())? {
        let fits = dims.iter().all(|&size| size >= 0) && dims_fit(&dims, &result.dims);
        require!(fits, "is given the shape {dims:?}, but its result is declared as {result}");
        crate::limits::check_shape(&dims, result.element.bytes() as u64).map_err(|why| format!("is refused: {why}"))?;
    }
    Ok(())
}

pub fn dynamic_iota(op: &Checked) -> Verdict {
    let ([_], result) = (op.inputs()?, op.output()?);
    op.axis("iota_dimension", result.rank())?;
    output_shape(op, 0)
}

pub fn broadcast(op: &Checked) -> Verdict {
    let ([operand], sizes) = (op.inputs()?, op.ints("broadcast_sizes")?);
    require!(sizes.iter().all(|&size| size >= 0), "has a negative size in {sizes:?}");
    op.gives(&[sizes, operand.dims].concat(), operand.element)
}

fn broadcasts(op: &Checked, operand: &Shape, result: &Shape) -> Verdict {
    op.per_axis("broadcast_dimensions", operand.rank())?;
    for (from, to) in op.axes("broadcast_dimensions", result.rank())?.into_iter().enumerate() {
        let fits = operand.dims[from] == 1 || size_fits(operand.dims[from], result.dims[to]);
        require!(fits, "cannot stretch axis {from} of {operand} to axis {to} of {result}");
    }
    op.gives(&result.dims, operand.element)
}

pub fn broadcast_in_dim(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    broadcasts(op, &operand, &op.output()?)
}

pub fn dynamic_broadcast_in_dim(op: &Checked) -> Verdict {
    let [operand, _] = op.inputs()?;
    output_shape(op, 1)?;
    let declared = op.output()?;
    broadcasts(op, &operand, &constant_ints(op.operand(1)).map_or(declared.clone(), |dims| declared.with_dims(&dims)))?;
    let mut known = Vec::new();
    for name in ["known_expanding_dimensions", "known_nonexpanding_dimensions"] {
        known.extend(op.optional_ints(name)?.unwrap_or_default().into_iter().map(|axis| axis as usize));
    }
    distinct_axes("its known dimensions", &known, operand.rank())
}

fn keeps_count(op: &Checked, operand: &Shape, result: &Shape) -> Verdict {
    if operand.is_static() && result.is_static() {
        let (from, to) = (operand.count(), result.count());
        require!(from == to, "cannot turn {operand} ({from} elements) into {result} ({to} elements)");
    }
    op.gives(&result.dims, operand.element)
}

pub fn reshape(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    keeps_count(op, &operand, &op.output()?)
}

pub fn dynamic_reshape(op: &Checked) -> Verdict {
    let ([operand, _], result) = (op.inputs()?, op.output()?);
    keeps_count(op, &operand, &result)?;
    output_shape(op, 1)?;
    constant_ints(op.operand(1)).map_or(Ok(()), |dims| keeps_count(op, &operand, &result.with_dims(&dims)))
}

pub fn transpose(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    op.per_axis("permutation", operand.rank())?;
    op.axes("permutation", operand.rank())?;
    op.gives_inferred()
}

pub fn reverse(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    op.axes("dimensions", operand.rank())?;
    op.gives_all(&[operand])
}

pub fn concatenate(op: &Checked) -> Verdict {
    let inputs = op.input_list()?;
    let element = common_element(&inputs)?;
    let axis = op.axis("dimension", inputs[0].rank())?;
    let (mut dims, mut total) = (inputs[0].dims.clone(), Some(0i128));
    for input in &inputs {
        dims[axis] = DYNAMIC;
        require!(dims_fit(&dims, &input.dims), "cannot join {} and {input} along axis {axis}", inputs[0]);
        dims.iter_mut().zip(&input.dims).for_each(|(known, &size)| *known = size.max(*known));
        total = total.filter(|_| input.dims[axis] != DYNAMIC).map(|total| total + i128::from(input.dims[axis]));
    }
    dims[axis] = total.map_or(Ok(DYNAMIC), bounded)?;
    op.gives(&dims, element)
}

fn padded(op: &Checked, operand: &Shape, value: &Shape, amounts: Option<[Vec<i64>; 3]>) -> Verdict {
    require!(*value == Shape::scalar(operand.element), "needs a scalar {} to pad with, not {value}", operand.element);
    let mut dims = vec![DYNAMIC; operand.rank()];
    let Some([low, high, interior]) = amounts else { return op.gives(&dims, operand.element) };
    require!(interior.iter().all(|&amount| amount >= 0), "has negative interior padding {interior:?}");
    for (axis, &size) in operand.dims.iter().enumerate() {
        let [low, high, interior] = [low[axis], high[axis], interior[axis]].map(|amount| bounded(amount.into()));
        let (edges, interior) = (low? + high?, i128::from(interior?));
        if size != DYNAMIC {
            dims[axis] = bounded(i128::from(size) + i128::from((size - 1).max(0)) * interior)? + edges;
            require!(dims[axis] >= 0, "takes more off axis {axis} of {operand} than there is");
        }
    }
    op.gives(&dims, operand.element)
}

pub fn pad(op: &Checked) -> Verdict {
    let [operand, value] = op.inputs()?;
    let amounts = ["edge_padding_low", "edge_padding_high", "interior_padding"];
    let [low, high, interior] = amounts.map(|name| op.per_axis(name, operand.rank()));
    padded(op, &operand, &value, Some([low?, high?, interior?]))
}

pub fn dynamic_pad(op: &Checked) -> Verdict {
    let [operand, value, _, _, _] = op.inputs()?;
    let [low, high, interior] = [2, 3, 4].map(|index| index_vector(op, index, "each padding", operand.rank()));
    let interior = interior?;
    require!(interior.iter().flatten().all(|&amount| amount >= 0), "has negative interior padding");
    let amounts = low?.zip(high?).zip(interior).map(|((low, high), interior)| [low, high, interior]);
    padded(op, &operand, &value, amounts)
}

pub fn get_dimension_size(op: &Checked) -> Verdict {
    let [operand] = op.inputs()?;
    op.axis("dimension", operand.rank())?;
    op.gives(&[], Element::I32)
}

pub fn set_dimension_size(op: &Checked) -> Verdict {
    let [mut operand, size] = op.inputs()?;
    require!(size == Shape::scalar(Element::I32), "needs a size of type tensor<i32>, not {size}");
    let axis = op.axis("dimension", operand.rank())?;
    operand.dims[axis] = DYNAMIC;
    op.gives_all(&[operand])
}
