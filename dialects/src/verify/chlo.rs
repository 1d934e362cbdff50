//! CHLO: special functions, implicitly broadcasting ops, `top_k`, `ragged_dot` and `scan`.

use super::checked::{Checked, dims_fit, distinct_axes, shape_of, size_fits};
use super::contraction::{contracted, dot_dims, precisions};
use super::elementwise::{Domain, common_element, comparison, uniform};
use super::{Verdict, require, shaping};
use crate::ir::{DYNAMIC, Element, Shape};
use crate::ops::BinaryOp;

pub fn verify(op: &Checked, name: &str) -> Verdict {
    require!(op.regions().len() == usize::from(name == "scan"), "cannot have {} regions", op.regions().len());
    let same = |element| element;
    match name {
        "constant" => shaping::constant(op),
        "constant_like" => {
            let [like] = op.inputs()?;
            op.gives(
                &like.dims,
                op.required("value", "a number", |attr| {
                    attr.ty().element_type().as_element().filter(|_| attr.ty().dims().unwrap_or_default().is_empty())
                })?,
            )
        }
        "top_k" => top_k(op),
        "ragged_dot" => ragged_dot(op),
        "scan" => scan(op),
        "mulhi" => uniform::<2>(op, Domain::Integer, same),
        "next_after" | "polygamma" | "zeta" => uniform::<2>(op, Domain::Float, same),
        "is_inf" | "is_neg_inf" | "is_pos_inf" => uniform::<1>(op, Domain::Float, |_| Element::I1),
        "digamma" | "erf" | "erf_inv" | "erfc" | "lgamma" | "bessel_i1e" => uniform::<1>(op, Domain::Float, same),
        "square" => uniform::<1>(op, Domain::Number, same),
        _ => match name.strip_prefix("broadcast_") {
            Some(name) => broadcasting(op, name),
            None => uniform::<1>(op, Domain::Inexact, same),
        },
    }
}

/// NumPy's rule, once `dims` is placed along `axes` of `result`.
fn broadcast_into(result: &mut [i64], dims: &[i64], axes: impl Iterator<Item = usize>) -> bool {
    dims.iter().zip(axes).all(|(&size, axis)| {
        let known = result[axis];
        result[axis] = if known == 1 || known == DYNAMIC && size != 1 { size } else { known };
        known == 1 || size == 1 || size_fits(known, size)
    })
}

fn broadcasting(op: &Checked, name: &str) -> Verdict {
    let inputs = op.input_list()?;
    let is_select = name == "select";
    require!(inputs.len() == 2 + usize::from(is_select), "cannot have {} operands", inputs.len());
    require!(!is_select || inputs[0].element.is_bool(), "needs a predicate of i1, not {}", inputs[0]);
    let mut element = common_element(&inputs[usize::from(is_select)..])?;
    match BinaryOp::from_name(&format!("stablehlo.{name}")) {
        Some(binary) => Domain::of_binary(binary).admit(element)?,
        None if is_select => {}
        None if name == "compare" => comparison(op)?,
        None => Domain::Float.admit(element)?,
    }
    element = match name {
        "compare" => Element::I1,
        "complex" => element.complex().unwrap_or(element),
        _ => element,
    };
    let rank = inputs.iter().map(Shape::rank).max().unwrap_or(0);
    let has_axes = op.optional_ints("broadcast_dimensions")?.is_some_and(|axes| !axes.is_empty());
    let mut dims = vec![1; rank];
    for input in &inputs {
        let mut axes: Vec<usize> = (rank - input.rank()..rank).collect();
        if has_axes && input.rank() < rank {
            op.per_axis("broadcast_dimensions", input.rank())?;
            axes = op.axes("broadcast_dimensions", rank)?;
        }
        require!(
            broadcast_into(&mut dims, &input.dims, axes.into_iter()),
            "cannot broadcast {input} with its other operand"
        );
    }
    op.gives(&dims, element)
}

fn top_k(op: &Checked) -> Verdict {
    let ([mut values], k) = (op.inputs()?, op.int("k")?);
    let fits = values.dims.last().is_some_and(|&size| k >= 0 && (size == DYNAMIC || k <= size));
    require!(fits, "cannot take {k} values from the last axis of {values}");
    require!(!values.element.is_complex(), "cannot order complex numbers");
    values.dims.pop();
    values.dims.push(k);
    op.gives_all(&[values.clone(), values.with_element(Element::I32)])
}

fn ragged_dot(op: &Checked) -> Verdict {
    let ([lhs, rhs, groups], record) = (op.inputs()?, op.record("ragged_dot_dimension_numbers", "ragged_dot")?);
    precisions(op)?;
    require!(groups.element.is_integer() && groups.rank() > 0, "needs integer group sizes, not {groups}");
    let (count, dims) = (groups.dims[groups.rank() - 1], dot_dims(&record));
    let (ragged, grouped) = (record.axes("lhs_ragged_dimensions"), record.axes("rhs_group_dimensions"));
    require!(ragged.len() == 1, "needs exactly one ragged axis");
    distinct_axes("lhs_ragged_dimensions", &ragged, lhs.rank())?;
    distinct_axes(
        "the right dimension numbers",
        &[&grouped[..], &dims.rhs_batch, &dims.rhs_contracting].concat(),
        rhs.rank(),
    )?;
    let mut result = contracted(&lhs, &rhs, &dims)?;
    // Group sizes are one vector, or one for each index of the axes that come before the ragged one in its class.
    let free = dims.lhs_free(lhs.rank());
    let class = if free.contains(&ragged[0]) { &free } else { &dims.lhs_contracting };
    let outer = dims.lhs_batch.iter().chain(class).take_while(|&&axis| axis != ragged[0]).map(|&axis| lhs.dims[axis]);
    let batched: Vec<i64> = outer.chain([count]).collect();
    require!(
        groups.rank() == 1 || dims_fit(&groups.dims, &batched),
        "needs group sizes of {}",
        groups.with_dims(&batched)
    );
    let is_free = free.contains(&ragged[0]);
    require!(
        grouped.len() == usize::from(is_free),
        "needs a group axis on the right just when the ragged axis is free"
    );
    if let [axis] = grouped[..] {
        require!(size_fits(rhs.dims[axis], count), "has {count} group sizes for axis {axis} of {rhs}");
        let later = dims.rhs_free(rhs.rank()).into_iter().filter(|&free| free >= axis).count();
        result.remove(result.len() - later);
    } else if dims.lhs_contracting.contains(&ragged[0]) {
        result.insert(0, count);
    }
    op.gives(&result, op.output()?.element)
}

fn scan(op: &Checked) -> Verdict {
    let all = op.input_list()?;
    let inputs = match op.ints("operandSegmentSizes")?[..] {
        [inputs @ 0..1_000_000, carries @ 0..1_000_000] if (inputs + carries) as usize == all.len() => inputs as usize,
        _ => return Err("has operandSegmentSizes that do not add up to its operands".into()),
    };
    op.optional_flags(&["is_reverse", "is_associative"])?;
    let mut length =
        op.optional("scan_dim_size", "a size", |attr| attr.as_int().filter(|&size| size >= 0))?.unwrap_or(DYNAMIC);
    let (mut arguments, carries) = (all.clone(), &all[inputs..]);
    for input in &mut arguments[..inputs] {
        let size = input.dims.remove(op.axis("dimension", input.rank())?);
        require!(size_fits(length, size), "scans axes of sizes {length} and {size}");
        length = length.max(size);
    }
    let returned = op.region_type(0)?.1.into_iter().map(shape_of).collect::<Verdict<Vec<_>>>()?;
    let mut results = returned[..returned.len().saturating_sub(carries.len())].to_vec();
    let types = |shapes: &[Shape]| shapes.iter().map(Shape::ty).collect::<Vec<_>>();
    op.region_is(0, "body", &types(&arguments), &types(&[&results, carries].concat()))?;
    for output in &mut results {
        output.dims.insert(op.axis("dimension", output.rank() + 1)?, length);
    }
    op.gives_all(&[&results, carries].concat())
}
