//! Diffrax keeps its choice of step sizes out of derivatives, with a `stop_gradient` that lowering erases.
//!
//! This puts it back where the whole formula of that controller stands. Other integrators are differentiated as written.

use std::iter::successors;

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Direction, Kind};

use crate::build::Build;

/// Changes no value, and nothing the second time. `root` holds no calls.
pub fn stop_step_sizes(root: Op) {
    let ops = root.walk();
    let controllers: Vec<Op> = ops.iter().copied().filter(|&op| is_next_step(op)).collect();
    let starts_one = |first: &Op| {
        let around = |controller: &Op| successors(Some(*controller), |op| op.parent());
        controllers.iter().flat_map(around).any(|op| op.parent_block() == first.parent_block() && first.is_before(op))
    };
    let firsts: Vec<Op> = ops.iter().copied().filter(|&op| is_first_step(op)).filter(starts_one).collect();
    for op in [controllers, firsts].concat() {
        let b = Builder::before(op);
        op.set_operands(&op.operands().into_iter().map(|x| b.stop(x)).collect::<Vec<_>>());
    }
}

/// `x` before JAX gave it its type and shape.
fn source(x: Value) -> Value {
    let adapted = x.made_by(op::CONVERT).or(x.made_by(op::BROADCAST_IN_DIM));
    adapted.map_or(x, |op| source(op.operand(0)))
}

fn is_number(x: Value, number: f64) -> bool {
    source(x).splat_float() == Some(number)
}

/// `clip(safety * (1 / error) ** k * p * d, where(keep, 1, least), where(keep, most, safety))`, with `keep = error < 1`.
fn is_next_step(op: Op) -> bool {
    let matched = || {
        let made_by = |x: Value, name| source(x).made_by(name);
        let upper = Some(op).filter(|op| op.name() == op::MINIMUM)?;
        let (most, lower) = (made_by(upper.operand(0), op::SELECT)?, made_by(upper.operand(1), op::MAXIMUM)?);
        let least = made_by(lower.operand(0), op::SELECT).filter(|least| is_number(least.operand(1), 1.0))?;
        let keep = Some(source(most.operand(0))).filter(|&keep| keep == source(least.operand(0)))?;
        // A step of the least size is kept too.
        let test = keep.made_by(op::OR).map_or(keep, |either| either.operand(0)).defining_op()?;
        matches!(test.kind(), Kind::Compare { direction: Direction::Lt, .. }).then_some(())?;
        let mut products =
            successors(made_by(lower.operand(1), op::MULTIPLY), |op| made_by(op.operand(0), op::MULTIPLY));
        let is_gain = |gain: Op| is_number(gain.operand(0), 1.0) && source(gain.operand(1)) == source(test.operand(0));
        let has_gain = products.any(|product| {
            made_by(product.operand(1), op::POWER)
                .and_then(|op| made_by(op.operand(0), op::DIVIDE))
                .is_some_and(is_gain)
        });
        Some(is_number(test.operand(1), 1.0) && has_gain)
    };
    matched().unwrap_or(false)
}

/// Hairer's `min(100 * h0, h1)`, where `h1` is a power unless the slopes vanish.
fn is_first_step(op: Op) -> bool {
    let is_guess = |product: Op| is_number(product.operand(0), 100.0);
    let is_estimate = |select: Op| source(select.operand(2)).made_by(op::POWER).is_some();
    op.name() == op::MINIMUM
        && op.operand(0).made_by(op::MULTIPLY).is_some_and(is_guess)
        && op.operand(1).made_by(op::SELECT).is_some_and(is_estimate)
}
