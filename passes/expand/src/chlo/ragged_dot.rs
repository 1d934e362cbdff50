//! `chlo.ragged_dot` as a loop over the groups, each one a dense dot masked to the group's stretch of the ragged axis.

use hloc_dialects::ir::{Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, DotDims, Kind, Record};
use hloc_dialects::{Result, refuse};

pub fn expand(b: &Builder, op: Op) -> Result<Value> {
    let Some(numbers) = op.attr("ragged_dot_dimension_numbers").and_then(Record::from_attr) else {
        refuse!(op, "chlo.ragged_dot has no dimension numbers")
    };
    let (lhs, rhs, sizes) = (op.operand(0), op.operand(1), b.convert(op.operand(2), Element::I64));
    let group_axis = numbers.axes("rhs_group_dimensions").first().copied();
    let without_group = |field: &str| -> Vec<usize> {
        numbers
            .axes(field)
            .into_iter()
            .map(|axis| axis - usize::from(group_axis.is_some_and(|group| group < axis)))
            .collect()
    };
    let dims = DotDims {
        lhs_batch: numbers.axes("lhs_batching_dimensions"),
        rhs_batch: without_group("rhs_batching_dimensions"),
        lhs_contracting: numbers.axes("lhs_contracting_dimensions"),
        rhs_contracting: without_group("rhs_contracting_dimensions"),
    };
    let [ragged] = numbers.axes("lhs_ragged_dimensions")[..] else {
        refuse!(op, "chlo.ragged_dot needs one ragged dimension")
    };
    let element = op.result(0).element();
    let dot = |b: &Builder, lhs: Value, rhs: Value| {
        b.value(
            &Kind::Dot(dims.clone()),
            &[lhs, rhs],
            &Shape::new(&dims.result_dims(&lhs.dims(), &rhs.dims()), element),
        )
    };
    if dims.lhs_batch.contains(&ragged) {
        return Ok(dot(b, lhs, rhs));
    }

    // The sizes may differ for each index of the batch axes and of the axes of the ragged one's kind before it.
    let is_contracted = dims.lhs_contracting.contains(&ragged);
    let peers = if is_contracted { dims.lhs_contracting.clone() } else { dims.lhs_free(lhs.rank()) };
    let before: Vec<usize> =
        dims.lhs_batch.iter().copied().chain(peers.iter().copied().take_while(|&axis| axis != ragged)).collect();
    let (last, groups) = (sizes.rank().saturating_sub(1), sizes.dims().last().copied().unwrap_or(0));
    let leading: Vec<i64> = before.iter().map(|&axis| lhs.dims()[axis]).collect();
    if sizes.rank() == 0 || (last > 0 && sizes.dims()[..last] != leading) || group_axis.is_some() == is_contracted {
        refuse!(op, "the group sizes or the group dimension do not fit the ragged dimension");
    }
    let blank = b.full(&op.result(0).shape(), 0.0);
    if groups == 0 {
        return Ok(blank);
    }
    let first_start = b.full(&sizes.shape().with_dims(&sizes.dims()[..last]), 0.0);
    let results = b.for_loop(b.index(groups), &[blank, first_start], |b, group, carries| {
        let (result, start) = (carries[0], carries[1]);
        let end = b.add(start, b.read_at(sizes, last, group));
        // `x` within the group and `otherwise` outside, given the ragged axis and the `before` axes of `x`.
        let masked = |x: Value, otherwise: Value, axis: usize, leading: &[usize]| {
            let position = b.iota(&x.shape().with_element(Element::I64), axis);
            let spread = |bound: Value| b.broadcast(bound, &x.dims(), &leading[..last]);
            b.select(b.and(b.ge(position, spread(start)), b.lt(position, spread(end))), x, otherwise)
        };
        let result = match group_axis {
            Some(axis) => {
                let product = dot(b, lhs, b.read_at(rhs, axis, group));
                masked(product, result, before.len(), &(0..before.len()).collect::<Vec<_>>())
            }
            None => {
                let rhs_axes = [dims.rhs_batch.clone(), dims.rhs_contracting.clone()].concat();
                let lhs = masked(lhs, b.like(lhs, 0.0), ragged, &before);
                let rhs = masked(rhs, b.like(rhs, 0.0), rhs_axes[before.len()], &rhs_axes);
                b.write_at(result, 0, group, dot(b, lhs, rhs))
            }
        };
        vec![result, end]
    });
    Ok(results[0])
}
