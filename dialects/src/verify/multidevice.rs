//! Collectives and host transfers. Only vendors' plugins compile these, and they check the groups and channels.

use super::checked::{Checked, size_fits};
use super::reduction::combiner;
use super::{Verdict, require};
use crate::ir::{Attr, DYNAMIC, Element, Shape};

/// `None` for an op of another family.
pub fn verify(op: &Checked, name: &str) -> Option<Verdict> {
    Some(match name {
        "replica_id" | "partition_id" => op.inputs::<0>().and_then(|[]| op.gives(&[], Element::U32)),
        "all_gather" => resized(op, &["all_gather_dim"]),
        "all_to_all" => resized(op, &["split_dimension", "concat_dimension"]),
        "reduce_scatter" => resized(op, &["scatter_dimension"]),
        "all_reduce" | "cross-replica-sum" => resized(op, &[]),
        "collective_permute" => permute(op),
        "infeed" | "recv" => transfer(op, false),
        "outfeed" | "send" => transfer(op, true),
        _ => return None,
    })
}

/// Each result is its operand, with other sizes along the axes that these attributes name.
fn resized(op: &Checked, attributes: &[&str]) -> Verdict {
    require!(op.attr("replica_groups").is_some(), "needs the attribute 'replica_groups'");
    let mut expected = op.input_list()?;
    require!(!expected.is_empty(), "needs at least one operand");
    for shape in &mut expected {
        if !op.regions().is_empty() {
            shape.element = combiner(op, 0, std::slice::from_ref(shape))?[0];
        }
        for name in attributes {
            let axis = op.axis(name, shape.rank())?;
            shape.dims[axis] = DYNAMIC;
        }
    }
    op.gives_all(&expected)
}

fn permute(op: &Checked) -> Verdict {
    let pairs: Shape = op.required("source_target_pairs", "a dense constant", Attr::as_literal)?.shape();
    require!(matches!(pairs.dims[..], [_, width] if size_fits(width, 2)), "needs Nx2 source_target_pairs, not {pairs}");
    op.gives_all(&op.inputs::<1>()?)
}

fn transfer(op: &Checked, is_outgoing: bool) -> Verdict {
    let ends_with_token =
        [op.operands(), op.results()].iter().all(|values| values.last().is_some_and(|last| last.ty().is_token()));
    require!(ends_with_token, "needs a token as its last operand and its last result");
    require!(if is_outgoing { op.result_count() } else { op.operand_count() } == 1, "moves data in one direction only");
    Ok(())
}
