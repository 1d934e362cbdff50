//! Dots, einsums and convolutions. Their result's element type is free, as `preferred_element_type` needs.

use rustc_hash::FxHashMap;

use super::checked::{Checked, case_of, constant_ints, dims_fit, distinct_axes, size_fits};
use super::reduction::{window, window_counts};
use super::{Verdict, require};
use crate::ir::{Attr, DYNAMIC, Element, Shape};
use crate::ops::{ConvDims, DotDims, Record};

/// The op's `precision_config`.
pub fn precisions(op: &Checked) -> Verdict<Vec<&'static str>> {
    let decode = |attr: Attr| attr.as_array()?.into_iter().map(|member| case_of(member, "precision")).collect();
    let precisions: Vec<&str> = op.optional("precision_config", "a list of precisions", decode)?.unwrap_or_default();
    require!(precisions.len() <= 2, "has {} precisions for two operands", precisions.len());
    Ok(precisions)
}

/// The dimensions of the result.
pub fn contracted(lhs: &Shape, rhs: &Shape, dims: &DotDims) -> Verdict<Vec<i64>> {
    distinct_axes("the left dimension numbers", &[&dims.lhs_batch[..], &dims.lhs_contracting].concat(), lhs.rank())?;
    distinct_axes("the right dimension numbers", &[&dims.rhs_batch[..], &dims.rhs_contracting].concat(), rhs.rank())?;
    let pick = |shape: &Shape, axes: &[usize]| axes.iter().map(|&axis| shape.dims[axis]).collect::<Vec<_>>();
    let pairs =
        [("batching", &dims.lhs_batch, &dims.rhs_batch), ("contracting", &dims.lhs_contracting, &dims.rhs_contracting)];
    for (kind, left, right) in pairs {
        let fits = dims_fit(&pick(lhs, left), &pick(rhs, right));
        require!(fits, "needs {kind} axes {left:?} of {lhs} and {right:?} of {rhs} to have the same sizes");
    }
    let batch = pick(lhs, &dims.lhs_batch).into_iter().zip(pick(rhs, &dims.rhs_batch)).map(|(a, b)| a.max(b)).collect();
    Ok([batch, pick(lhs, &dims.lhs_free(lhs.rank())), pick(rhs, &dims.rhs_free(rhs.rank()))].concat())
}

pub fn dot_dims(record: &Record) -> DotDims {
    DotDims {
        lhs_batch: record.axes("lhs_batching_dimensions"),
        rhs_batch: record.axes("rhs_batching_dimensions"),
        lhs_contracting: record.axes("lhs_contracting_dimensions"),
        rhs_contracting: record.axes("rhs_contracting_dimensions"),
    }
}

pub fn dot(op: &Checked) -> Verdict {
    let [lhs, rhs] = op.inputs()?;
    require!(
        [&lhs, &rhs].iter().all(|side| matches!(side.rank(), 1 | 2)),
        "takes vectors and matrices; use dot_general"
    );
    precisions(op)?;
    let dims = DotDims { lhs_contracting: vec![lhs.rank() - 1], rhs_contracting: vec![0], ..DotDims::default() };
    op.gives(&contracted(&lhs, &rhs, &dims)?, op.output()?.element)
}

pub fn dot_general(op: &Checked) -> Verdict {
    let [lhs, rhs] = op.inputs()?;
    let precisions = precisions(op)?;
    if op.attr("algorithm").is_some() {
        require!(
            precisions.iter().all(|&precision| precision == "DEFAULT"),
            "takes an algorithm or precisions, not both"
        );
        algorithm(&op.record("algorithm", "dot_algorithm")?)?;
    }
    op.gives(&contracted(&lhs, &rhs, &dot_dims(&op.record("dot_dimension_numbers", "dot")?))?, op.output()?.element)
}

fn algorithm(record: &Record) -> Verdict {
    for name in ["lhs_precision_type", "rhs_precision_type", "accumulation_type"] {
        let ty = record.text(name).unwrap_or("nothing");
        let is_float = ty == "tf32" || Element::from_name(ty).is_some_and(Element::is_float);
        require!(is_float, "needs a float type for its algorithm's {name}, not {ty}");
    }
    for name in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
        require!(
            matches!(record.ints(name).as_deref(), Some([1..=i64::MAX])),
            "needs a positive {name} in its algorithm"
        );
    }
    Ok(())
}

/// An equation with `...` is left to the pass that expands it.
pub fn einsum(op: &Checked, operands: usize) -> Verdict {
    let (inputs, result) = (op.input_list()?, op.output()?);
    require!(inputs.len() == operands, "takes {operands} operands, not {}", inputs.len());
    let equation = op.required("einsum_config", "a string", Attr::as_str)?.replace(' ', "");
    let Some((left, right)) = equation.split_once("->").filter(|_| !equation.contains("...")) else { return Ok(()) };
    require!(left.split(',').count() == operands, "has the equation '{equation}' for {operands} operands");
    let mut sizes = FxHashMap::default();
    for (labels, input) in left.split(',').zip(&inputs) {
        require!(labels.chars().count() == input.rank(), "labels {input} with '{labels}'");
        for (label, &size) in labels.chars().zip(&input.dims) {
            let known = sizes.entry(label).or_insert(size);
            require!(size_fits(*known, size), "has sizes {known} and {size} for the label '{label}'");
            *known = size.max(*known);
        }
    }
    let size =
        |label| sizes.remove(&label).ok_or_else(|| format!("has a new or repeated label '{label}' in its result"));
    op.gives(&right.chars().map(size).collect::<Verdict<Vec<i64>>>()?, result.element)
}

pub fn convolution(op: &Checked) -> Verdict {
    let [lhs, rhs] = op.inputs()?;
    convolved(op, &lhs, &rhs, None)
}

pub fn dynamic_conv(op: &Checked) -> Verdict {
    let [lhs, rhs, padding] = op.inputs()?;
    let spatial = lhs.rank() as i64 - 2;
    let fits = padding.element.is_integer() && dims_fit(&padding.dims, &[spatial, 2]);
    require!(fits, "needs padding of {spatial}x2 integers, not {padding}");
    convolved(op, &lhs, &rhs, Some(constant_ints(op.operand(2))))
}

/// `padding` is that of an operand, if there is one, and its values if they are known.
fn convolved(op: &Checked, lhs: &Shape, rhs: &Shape, padding: Option<Option<Vec<i64>>>) -> Verdict {
    let rank = lhs.rank();
    require!(
        rank >= 2 && rhs.rank() == rank,
        "needs an input and a kernel of one rank, 2 or more, not {lhs} and {rhs}"
    );
    let is_narrow_float = |element: Element| element.is_float() && element.bits() <= 8;
    let are_alike = lhs.element == rhs.element || is_narrow_float(lhs.element) && is_narrow_float(rhs.element);
    require!(are_alike, "needs one element type, but has {} and {}", lhs.element, rhs.element);
    precisions(op)?;
    let dims = op.required("dimension_numbers", "#stablehlo.conv<...>", ConvDims::from_attr)?;
    let layouts = [
        ("the input layout", [dims.input_batch, dims.input_feature], &dims.input_spatial),
        ("the kernel layout", [dims.kernel_input_feature, dims.kernel_output_feature], &dims.kernel_spatial),
        ("the output layout", [dims.output_batch, dims.output_feature], &dims.output_spatial),
    ];
    for (what, named, spatial) in layouts {
        require!(spatial.len() + 2 == rank, "has {} axes in {what}, but operands of rank {rank}", spatial.len() + 2);
        distinct_axes(what, &[&named, &spatial[..]].concat(), rank)?;
    }
    let (batch, outputs) = groups(op, lhs, rhs, &dims)?;
    if op.optional_ints("window_reversal")?.is_some_and(|flags| !flags.is_empty()) {
        op.per_axis("window_reversal", rank - 2)?;
    }
    let sizes = dims.kernel_spatial.iter().map(|&axis| rhs.dims[axis]).collect();
    let mut window = window(op, sizes, ["lhs_dilation", "rhs_dilation"])?;
    match padding {
        Some(Some(pairs)) => window.padding = pairs.chunks(2).map(|pair| (pair[0], pair[1])).collect(),
        Some(None) => window.sizes.fill(DYNAMIC),
        None => {}
    }
    let counts = window_counts(&window, &dims.input_spatial.iter().map(|&axis| lhs.dims[axis]).collect::<Vec<_>>())?;
    let mut result = vec![0; rank];
    (result[dims.output_batch], result[dims.output_feature]) = (batch, outputs);
    dims.output_spatial.iter().zip(counts).for_each(|(&axis, count)| result[axis] = count);
    op.gives(&result, op.output()?.element)
}

/// The result's batch size and number of features.
fn groups(op: &Checked, lhs: &Shape, rhs: &Shape, dims: &ConvDims) -> Verdict<(i64, i64)> {
    let (feature_groups, batch_groups) = (op.int("feature_group_count")?, op.int("batch_group_count")?);
    require!(feature_groups > 0 && batch_groups > 0, "needs positive group counts");
    require!(feature_groups == 1 || batch_groups == 1, "cannot group both features and the batch");
    let divide = |what: &str, size: i64, groups: i64| {
        require!(size == DYNAMIC || size % groups == 0, "cannot split {size} {what} into {groups} groups");
        Ok(if size == DYNAMIC { size } else { size / groups })
    };
    let outputs = rhs.dims[dims.kernel_output_feature];
    divide("output features", outputs, feature_groups.max(batch_groups))?;
    let per_group = divide("input features", lhs.dims[dims.input_feature], feature_groups)?;
    let taken = rhs.dims[dims.kernel_input_feature];
    require!(size_fits(per_group, taken), "has {per_group} input features in each group, but a kernel for {taken}");
    Ok((divide("batch entries", lhs.dims[dims.input_batch], batch_groups)?, outputs))
}
