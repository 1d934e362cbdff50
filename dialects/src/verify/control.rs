//! Branches, loops, tuples and tokens.

use super::checked::{Checked, list, types_fit};
use super::{Verdict, require};
use crate::ir::{Element, Shape, Type};
use crate::op;
use crate::ops::types_of;

fn gives_types(op: &Checked, expected: &[Type]) -> Verdict {
    let declared = op.result_types();
    require!(types_fit(&declared, expected), "gives {} here, but declares {}", list(expected), list(&declared));
    Ok(())
}

pub fn branches(op: &Checked) -> Verdict {
    let [selector] = op.inputs()?;
    let expected = Shape::scalar(if op.name() == op::IF { Element::I1 } else { Element::I32 });
    require!(selector == expected, "chooses its branch by a {expected}, not {selector}");
    require!(!op.regions().is_empty(), "needs at least one branch");
    (0..op.regions().len())
        .try_for_each(|index| op.region_is(index, &format!("branch {index}"), &[], &op.result_types()))
}

pub fn while_loop(op: &Checked) -> Verdict {
    let carried = types_of(&op.operands());
    op.region_is(0, "condition", &carried, &[Shape::scalar(Element::I1).ty()])?;
    op.region_is(1, "body", &carried, &carried)?;
    gives_types(op, &carried)
}

pub fn tuple(op: &Checked) -> Verdict {
    gives_types(op, &[Type::tuple(&types_of(&op.operands()))])
}

pub fn get_tuple_element(op: &Checked) -> Verdict {
    let [tuple] = types_of(&op.operands())[..] else { return Err("takes one operand".into()) };
    let (members, index) = (tuple.as_tuple().ok_or_else(|| format!("needs a tuple, not {tuple}"))?, op.int("index")?);
    let member =
        members.get(index as usize).ok_or_else(|| format!("has index {index}, which is out of range for {tuple}"))?;
    gives_types(op, &[*member])
}

pub fn optimization_barrier(op: &Checked) -> Verdict {
    gives_types(op, &types_of(&op.operands()))
}

pub fn token(op: &Checked) -> Verdict {
    require!(op.operands().iter().all(|operand| operand.ty().is_token()), "takes only tokens");
    gives_types(op, &[Type::token()])
}
