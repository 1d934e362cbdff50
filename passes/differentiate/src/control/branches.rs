//! `if` and `case`. The derivative takes the same branch; in reverse it first computes that branch again.

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{Builder, pick, types_of};

use super::drop_effects;
use crate::activity::Activity;
use crate::engine::{Derivatives, Engine, Input};
use crate::scope::also_return;

fn active_results(op: Op, activity: &Activity) -> Vec<usize> {
    (0..op.result_count()).filter(|&index| activity.has(op.result(index))).collect()
}

/// The call back into Python, if any, that makes a call fail once it takes this branch.
fn callback_in(branch: Block) -> Option<Op> {
    branch.body_ops().into_iter().find(|op| op.is_python_callback())
}

/// The derivatives of a failing branch come from its callback too, so that they fail where the values are not used.
fn return_failing(callback: Op, branch: Block, derivatives: &[Value]) {
    let target = callback.attrs().into_iter().filter(|(name, _)| *name == "call_target_name").collect::<Vec<_>>();
    let b = Builder::before(branch.terminator()).with_loc(callback.loc());
    also_return(branch, &b.op(callback.name(), &[], &types_of(derivatives), &target, &[]).results());
}

pub fn push_forward(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    activity: &Activity,
    tangents: &mut Derivatives,
) -> Result<()> {
    let (outputs, captures) = (active_results(op, activity), activity.captures(op));
    let inputs: Vec<Input> = captures.into_iter().map(|value| (value, tangents.get(value))).collect();
    let active = pick(&op.results(), &outputs);
    let joint = b.recreate(op, &op.operands(), &types_of(&[op.results(), active.clone()].concat()));
    for branch in joint.blocks() {
        match callback_in(branch) {
            Some(callback) => return_failing(callback, branch, &active),
            None => engine.forward(branch, &inputs, &outputs)?,
        }
    }
    let mut results = joint.results();
    active
        .into_iter()
        .zip(results.split_off(op.result_count()))
        .for_each(|(value, tangent)| tangents.add(b, value, tangent));
    tangents.replace(op, &results);
    Ok(())
}

pub fn pull_back(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    activity: &Activity,
    cotangents: &mut Derivatives,
) -> Result<()> {
    let seeded = |index: usize| Some((index, cotangents.take(op.result(index))?));
    let seeds: Vec<(usize, Value)> = active_results(op, activity).into_iter().filter_map(seeded).collect();
    // Each branch adds to the running sums, so that one which reads a single row updates a single row.
    let captures = activity.captures(op);
    let inputs: Vec<Input> = captures.iter().map(|&value| (value, cotangents.take(value))).collect();
    let adjoint = b.recreate(op, &op.operands(), &types_of(&captures));
    drop_effects(adjoint)?;
    for branch in adjoint.blocks() {
        match callback_in(branch) {
            Some(callback) => return_failing(callback, branch, &captures),
            None => engine.reverse(branch, &inputs, &seeds)?,
        }
        branch.terminator().set_operands(&branch.returned()[op.result_count()..]);
    }
    captures.into_iter().zip(adjoint.results()).for_each(|(value, sum)| cotangents.add(b, value, sum));
    Ok(())
}
