//! Prepares the custom calls that the user allowed by name, which call a C function of the form
//! `void name(const void *const *inputs, void *const *outputs)`.
//!
//! Kernels see dense row-major real tensors, so other layouts become transposes, and complex numbers are interleaved.

use hloc_common::rewrite::{Replacement, replace_ops};
use hloc_dialects::ir::{Attr, Op, Shape, Type, Value};
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Result, keys, refuse};

pub fn prepare_externs(module: Op) -> Result<()> {
    replace_ops(module, prepare)
}

/// For each of `values`, its axes from the major to the minor one.
fn layouts(op: Op, name: &str, values: &[Value]) -> Result<Vec<Vec<usize>>> {
    let given = op.attr(name).and_then(Attr::as_array).unwrap_or_default();
    let layout = |(index, value): (usize, &Value)| {
        let row_major: Vec<usize> = (0..value.rank()).collect();
        let Some(minor_first) = given.get(index).and_then(|layout| layout.as_ints()) else { return Ok(row_major) };
        let axes: Vec<usize> = minor_first.into_iter().rev().map(|axis| axis as usize).collect();
        if axes.len() != row_major.len() || !row_major.iter().all(|axis| axes.contains(axis)) {
            refuse!(op, "{name} does not fit {}", value.ty());
        }
        Ok(axes)
    };
    values.iter().enumerate().map(layout).collect()
}

fn prepare(b: &Builder, op: Op) -> Replacement {
    let Kind::CustomCall { target } = op.kind() else { return Ok(None) };
    let is_empty =
        |config: Attr| config.as_bytes() == Some(&[]) || config.as_dictionary().is_some_and(|fields| fields.is_empty());
    if ["backend_config", "mhlo.backend_config"]
        .into_iter()
        .filter_map(|name| op.attr(name))
        .any(|config| !is_empty(config))
    {
        refuse!(
            op,
            "an extern cannot be given the attributes in the backend_config of @{target}; pass them as operands"
        );
    }
    let arrange = |(x, axes): (Value, Vec<usize>)| {
        let x = b.transpose(x, &axes);
        if x.element().is_complex() { b.interleave(x) } else { x }
    };
    let operands: Vec<Value> =
        op.operands().into_iter().zip(layouts(op, "operand_layouts", &op.operands())?).map(arrange).collect();
    let results: Vec<(Value, Vec<usize>)> =
        op.results().into_iter().zip(layouts(op, "result_layouts", &op.results())?).collect();
    let stored_type = |(result, axes): &(Value, Vec<usize>)| {
        let dims = axes.iter().map(|&axis| result.dims()[axis]).chain(result.element().is_complex().then_some(2));
        Shape::new(&dims.collect::<Vec<_>>(), result.element().real()).ty()
    };
    let kept = ["call_target_name", "has_side_effect"];
    let mut attrs: Vec<(&str, Attr)> = op.attrs().into_iter().filter(|(name, _)| kept.contains(name)).collect();
    attrs.extend(aliases(op)?.map(|pairs| (keys::INITIAL_CONTENTS.name, pairs)));
    let call = b.op(op.name(), &operands, &results.iter().map(stored_type).collect::<Vec<Type>>(), &attrs, &[]);
    let restore = |(stored, (result, axes)): (Value, &(Value, Vec<usize>))| {
        let x = if result.element().is_complex() { b.deinterleave(stored) } else { stored };
        let inverse: Vec<usize> =
            (0..axes.len()).filter_map(|axis| axes.iter().position(|&other| other == axis)).collect();
        b.transpose(x, &inverse)
    };
    Ok(Some(call.results().into_iter().zip(&results).map(restore).collect()))
}

fn aliases(op: Op) -> Result<Option<Attr>> {
    let mut pairs = Vec::new();
    for alias in op.attr("output_operand_aliases").and_then(Attr::as_array).unwrap_or_default() {
        let record = hloc_dialects::ops::Record::from_attr(alias)
            .filter(|record| record.axes("operand_tuple_indices").is_empty());
        let pair =
            record.map(|record| (record.axis("operand_index"), record.axes("output_tuple_indices").pop().unwrap_or(0)));
        match pair.filter(|&(operand, result)| operand < op.operand_count() && result < op.result_count()) {
            Some((operand, result)) if op.operand(operand).ty() == op.result(result).ty() => {
                pairs.extend([operand as i64, result as i64])
            }
            _ => refuse!(op, "the alias {alias} does not fit this call"),
        }
    }
    Ok((!pairs.is_empty()).then(|| Attr::ints(&pairs)))
}
