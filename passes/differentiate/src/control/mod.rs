//! The local rules for loops and branches. Enzyme differentiates their bodies; this decides what is stored in between.
//!
//! Enzyme has rules of its own for these ops, but it tapes whole arrays where one row changes, adds whole arrays where
//! one row is read, and needs to know the number of trips.

mod binomial;
mod branches;
mod checkpoints;
mod counting;
mod cut;
mod deferred;
mod loops;
mod residuals;
mod stacks;

pub use checkpoints::add_checkpoints;
pub use counting::prepare_loops;
use hloc_common::batch::stacked;
use hloc_dialects::error::Position;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Error, Result, keys, op};
pub use stacks::sum_inside;

use crate::Mode;
use crate::activity::Activity;
use crate::build::bytes_of;
use crate::engine::{Derivatives, Engine};

pub fn differentiate(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    activity: &Activity,
    found: &mut Derivatives,
    mode: Mode,
) -> Result<()> {
    match (op.name(), mode) {
        (op::WHILE, Mode::Forward) => loops::push_forward(engine, b, op, activity, found),
        (op::WHILE, Mode::Reverse) => loops::pull_back(engine, b, op, activity, found),
        (_, Mode::Forward) => branches::push_forward(engine, b, op, activity, found),
        (_, Mode::Reverse) => branches::pull_back(engine, b, op, activity, found),
    }
}

/// Prepares a copy of a region to run a second time: its effects have happened once already.
fn drop_effects(copy: Op) -> Result<()> {
    for op in copy.walk().into_iter().filter(|&op| op.has_own_effect()) {
        if !op.is_unused() {
            let error =
                Error::at(op.loc(), format!("the derivative would have to run this {} a second time", op.name()));
            return Err(error.note("move it out of the branch, or into a loop with a fixed number of trips"));
        }
        op.erase();
    }
    Ok(())
}

/// What one loop stores for the reverse sweep.
#[derive(Clone, Debug)]
pub struct Tape {
    pub position: Option<Position>,
    /// The trips or checkpoints that it has room for.
    pub rows: i64,
    pub bytes: i64,
}

/// The tapes of a module whose derivatives have been expanded, in program order.
pub fn tapes(module: Op) -> Vec<Tape> {
    let tape_of = |op: Op| {
        // The snapshots of a loop start with one row written.
        let start = |init: Value| init.made_by(op::DYNAMIC_UPDATE_SLICE).map_or(init, |write| write.operand(0));
        let is_tape = |value: &Value| value.defining_op().is_some_and(|start| start.has(keys::UNREAD));
        let starts: Vec<Value> = op.operands().into_iter().map(start).filter(is_tape).collect();
        let rows = starts.first()?.dims()[0];
        Some(Tape { position: op.loc().positions().into_iter().next(), rows, bytes: bytes_of(&starts) })
    };
    module.walk().into_iter().filter(|op| op.name() == op::WHILE).filter_map(tape_of).collect()
}

/// An empty tape for `rows` values like `row`.
fn new_tape(b: &Builder, row: Value, rows: i64) -> Value {
    let tape = b.full(&stacked(row, rows), 0.0);
    tape.defining_op().into_iter().for_each(|op| op.set(keys::UNREAD, ()));
    tape
}
