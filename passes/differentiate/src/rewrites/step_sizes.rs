//! Diffrax keeps its choice of step sizes out of derivatives, with a `stop_gradient` that lowering erases.
//!
//! This puts it back. An integrator of the user's own has no such rule, so only `diffeqsolve` itself is looked at.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Direction, Kind};

use crate::build::Build;

/// Changes no value, and nothing the second time.
pub fn stop_step_sizes(function: Op) {
    if function.symbol_name().trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_') != "diffeqsolve"
    {
        return;
    }
    for op in function.walk().into_iter().filter(|&op| is_next_step(op) || is_first_step(op)) {
        let b = Builder::before(op);
        op.set_operands(&op.operands().into_iter().map(|x| b.stop(x)).collect::<Vec<_>>());
    }
}

fn is_number(x: Value, number: f64) -> bool {
    x.rank() == 0 && x.splat_float() == Some(number)
}

/// `1 / error`, where `error < 1` decides whether a step is kept.
fn is_next_step(op: Op) -> bool {
    let decides = |test: Op| {
        matches!(test.kind(), Kind::Compare { direction: Direction::Lt, .. }) && is_number(test.operand(1), 1.0)
    };
    let is_scaled = |power: Op| power.name() == op::POWER;
    op.name() == op::DIVIDE
        && is_number(op.operand(0), 1.0)
        && op.operand(1).uses().into_iter().any(|at| decides(at.op))
        && op.result(0).uses().into_iter().any(|at| is_scaled(at.op))
}

/// Hairer's `min(100 * h0, h1)`, before the loop.
fn is_first_step(op: Op) -> bool {
    let is_outside = op.parent().is_some_and(|parent| parent.name() == op::FUNCTION);
    let guess = || op.operand(0).made_by(op::MULTIPLY).is_some_and(|product| is_number(product.operand(0), 100.0));
    op.name() == op::MINIMUM && is_outside && guess() && op.operand(1).made_by(op::CALL).is_some()
}
