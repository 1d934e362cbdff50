//! `if` and `case`. The derivative takes the same branch; in reverse it first computes that branch again.

use hloc_dialects::Result;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Builder, pick, types_of};

use super::drop_effects;
use crate::activity::Activity;
use crate::engine::{Derivatives, Engine, Input};

fn active_results(op: Op, activity: &Activity) -> Vec<usize> {
    (0..op.result_count()).filter(|&index| activity.has(op.result(index))).collect()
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
    joint.blocks().into_iter().try_for_each(|branch| engine.forward(branch, &inputs, &outputs))?;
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
        engine.reverse(branch, &inputs, &seeds)?;
        branch.terminator().set_operands(&branch.returned()[op.result_count()..]);
    }
    captures.into_iter().zip(adjoint.results()).for_each(|(value, sum)| cotangents.add(b, value, sum));
    Ok(())
}
