//! Collectives and host transfers, which only vendors' plugins compile. What depends on the number of devices is
//! left to them.

use rustc_hash::FxHashSet;

use super::checked::{Checked, bounded, list, shape_of};
use super::reduction::combiner;
use super::{Verdict, require};
use crate::ir::{Attr, DYNAMIC, Element, Shape};
use crate::op;
use crate::ops::{Record, types_of};

/// `None` for an op of another family.
pub fn verify(op: &Checked, name: &str) -> Option<Verdict> {
    Some(match name {
        "replica_id" | "partition_id" => op.inputs::<0>().and_then(|[]| op.gives(&[], Element::U32)),
        "all_gather"
        | "all_reduce"
        | "all_to_all"
        | "collective_broadcast"
        | "collective_reduce"
        | "cross-replica-sum"
        | "reduce_scatter" => collective(op, name),
        "collective_permute" => pairs(op).and_then(|()| op.gives_all(&op.inputs::<1>()?)),
        "infeed" | "recv" => transfer(op, false),
        "outfeed" | "send" => transfer(op, true),
        "async_start" => async_start(op),
        "async_done" => async_done(op),
        _ => return None,
    })
}

/// The size of a group, where the op lists its groups.
fn group_size(op: &Checked, name: &str) -> Verdict<Option<i64>> {
    let groups = op.required("replica_groups", "", Some)?;
    let (Some(shape), Some(mut ids)) = (groups.ty().shape(), groups.as_ints()) else { return Ok(None) };
    require!(shape.rank() == 2, "needs replica_groups of rank 2, not {shape}");
    if matches!(name, "all_reduce" | "collective_reduce" | "cross-replica-sum") {
        // Groups of different sizes are padded with -1.
        ids.retain(|&id| id != -1);
    }
    ids.sort_unstable();
    let is_subset = name.starts_with("collective_");
    let are_valid =
        if is_subset { are_distinct(ids.iter().copied()) } else { ids.iter().copied().eq(0..ids.len() as i64) };
    require!(are_valid, "needs replica_groups to hold each id from 0 up once");
    if op.attr("use_global_device_ids").is_some() {
        let channel =
            op.attr("channel_handle").and_then(Record::from_attr).map_or(0, |handle| handle.axis("handle") as i64);
        require!(
            channel > 0 && !ids.is_empty(),
            "needs a positive channel id and replica_groups to use global device ids"
        );
    }
    Ok((!ids.is_empty()).then_some(shape.dims[1]))
}

fn are_distinct(mut ids: impl Iterator<Item = i64>) -> bool {
    let mut seen = FxHashSet::default();
    ids.all(|id| id >= 0 && seen.insert(id))
}

fn collective(op: &Checked, name: &str) -> Verdict {
    let (group, mut expected) = (group_size(op, name)?, op.input_list()?);
    if op.attr("has_dynamic_root").is_some() {
        let (roots, wanted) = (expected.pop(), Shape::new(&[expected.len() as i64], Element::I32));
        require!(roots.as_ref() == Some(&wanted), "needs a last operand of {wanted}, with a root for each other one");
    }
    require!(!expected.is_empty(), "needs at least one operand");
    op.result_arity(expected.len())?;
    for (shape, declared) in expected.iter_mut().zip(op.output_list()?) {
        if !op.regions().is_empty() {
            shape.element = combiner(op, 0, std::slice::from_ref(shape))?[0];
        }
        match name {
            "all_gather" => scaled_axis(op, "all_gather_dim", shape, &declared, |from, to| (from, to))?,
            "reduce_scatter" => scaled_axis(op, "scatter_dimension", shape, &declared, |from, to| (to, from))?,
            "all_to_all" => exchange(op, shape, group)?,
            _ => {}
        }
    }
    op.gives_all(&expected)
}

/// One axis differs between operand and result by the number of devices. `order` puts the smaller size first.
fn scaled_axis(
    op: &Checked,
    name: &str,
    shape: &mut Shape,
    result: &Shape,
    order: fn(i64, i64) -> (i64, i64),
) -> Verdict {
    let axis = op.axis(name, shape.rank())?;
    let (part, whole) = order(shape.dims[axis], result.dims.get(axis).copied().unwrap_or(DYNAMIC));
    let divides = part == DYNAMIC || whole == DYNAMIC || part > 0 && whole > 0 && whole % part == 0;
    require!(divides, "needs {whole} to be a whole number of parts of {part} along axis {axis}");
    shape.dims[axis] = DYNAMIC;
    Ok(())
}

fn exchange(op: &Checked, shape: &mut Shape, group: Option<i64>) -> Verdict {
    let (split, joined) = (op.axis("split_dimension", shape.rank())?, op.axis("concat_dimension", shape.rank())?);
    let count = op.int("split_count")?;
    require!(count > 0 && group.is_none_or(|size| size == count), "needs split_count to be the size of a group");
    if shape.dims[split] != DYNAMIC {
        require!(shape.dims[split] % count == 0, "cannot split axis {split} of {shape} into {count} parts");
        shape.dims[split] /= count;
    }
    if shape.dims[joined] != DYNAMIC {
        shape.dims[joined] = bounded(i128::from(shape.dims[joined]) * i128::from(count))?;
    }
    Ok(())
}

fn pairs(op: &Checked) -> Verdict {
    let is_pairs = |attr: &Attr| matches!(attr.ty().dims().as_deref(), Some([_, 2]));
    let ids =
        op.required("source_target_pairs", "a tensor<Nx2xi64>", |attr| attr.as_ints().filter(|_| is_pairs(&attr)))?;
    let are_valid = (0..2).all(|side| are_distinct(ids.iter().copied().skip(side).step_by(2)));
    require!(are_valid, "needs distinct sources and distinct targets, none negative");
    Ok(())
}

fn transfer(op: &Checked, is_outgoing: bool) -> Verdict {
    let (operands, results) = (types_of(&op.operands()), op.result_types());
    let (mut data, other) = if is_outgoing { (operands, results) } else { (results, operands) };
    let has_tokens = data.pop().is_some_and(|last| last.is_token()) && matches!(other[..], [only] if only.is_token());
    require!(has_tokens, "needs a token after its data, and only a token on its other side");
    data.into_iter().try_for_each(|ty| shape_of(ty).map(drop))?;
    if matches!(op.name(), op::SEND | op::RECV) {
        op.record("channel_handle", "channel_handle")?;
    }
    let has_pairs = op.attr("source_target_pairs").and_then(Attr::as_literal).is_some_and(|pairs| pairs.count() > 0);
    if has_pairs { pairs(op) } else { Ok(()) }
}

/// Futures are types that MLIR keeps as text.
fn async_start(op: &Checked) -> Verdict {
    let ((takes, returns), given) = (op.region_type(0)?, types_of(&op.operands()));
    require!(takes == given, "needs its body to take {}, not {}", list(&given), list(&takes));
    require!(op.body().ops().len() == 2, "needs one op and a return in its body");
    let futures: Vec<String> = returns.iter().map(|ty| format!("!stablehlo.future<{ty}>")).collect();
    require!(op.result_types().iter().map(ToString::to_string).eq(futures), "must give a future of {}", list(&returns));
    Ok(())
}

fn async_done(op: &Checked) -> Verdict {
    let future = format!("(!stablehlo.future<{}>)", list(&op.result_types()).trim_matches(['(', ')']));
    require!(list(&types_of(&op.operands())) == future, "must take {future}");
    Ok(())
}
