//! `simplify`: rewrites that make a program smaller or cheaper without changing any result, a zero's sign included.
//!
//! Each round goes through the ops in order, rewriting each until no rule applies and merging equal ones, and then
//! deletes what is unused. Nothing looks through an `optimization_barrier`. Does nothing under `-O0`.

mod algebra;
mod control;
mod views;

use hloc_common::dead::prune;
use hloc_common::fold::fold;
use hloc_common::identity::{Identity, identity};
use hloc_common::loops::hoist_invariants;
use hloc_dialects::ir::{Block, Literal, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Result, op};
use rustc_hash::FxHashMap;

/// Rounds stop earlier, once one changes nothing.
const ROUNDS: usize = 5;
/// The most elements that are folded one by one.
const MOST_FOLDED: i64 = 256;

#[derive(Default)]
struct Round {
    /// The pure ops seen so far in each open block.
    seen: Vec<FxHashMap<Identity, Op>>,
    changed: bool,
}

pub fn simplify(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    for body in module.functions().into_iter().flat_map(Op::blocks) {
        prune(body);
        for _ in 0..ROUNDS {
            let mut round = Round::default();
            round.visit_block(body);
            prune(body);
            if !round.changed {
                break;
            }
        }
    }
    Ok(())
}

/// Constants leave branches too, so that equal ones are merged.
fn hoist(op: Op) -> bool {
    hoist_invariants(op, |inner| inner.name() == op::CONSTANT || op.name() == op::WHILE && !inner.is_control())
}

impl Round {
    fn visit_block(&mut self, block: Block) {
        self.seen.push(FxHashMap::default());
        // Going on from the last op that stayed visits whatever a rewrite has built.
        let mut settled: Option<Op> = None;
        while let Some(op) = settled.map_or(block.first_op(), Op::next) {
            let kind = op.kind();
            if let Some(values) = rewrite(op, &kind).or_else(|| self.earlier_twin(op, &kind)) {
                op.replace_with(&values);
                self.changed = true;
                continue;
            }
            if op.is_control() {
                self.changed |= kind == Kind::While && control::bypass_idle_carries(op);
                op.blocks().into_iter().for_each(|inner| self.visit_block(inner));
                self.changed |= hoist(op);
            }
            settled = Some(op);
        }
        self.seen.pop();
    }

    fn earlier_twin(&mut self, op: Op, kind: &Kind) -> Option<Vec<Value>> {
        if op.result_count() == 0 || op.is_control() || *kind == Kind::Barrier || !op.is_pure() {
            return None;
        }
        let key = identity(op);
        let twin = self.seen.iter().find_map(|scope| scope.get(&key)).map(|twin| twin.results());
        if twin.is_none() {
            self.seen.last_mut()?.insert(key, op);
        }
        twin
    }
}

fn rewrite(op: Op, kind: &Kind) -> Option<Vec<Value>> {
    let b = Builder::before(op);
    if op.is_control() {
        return control::rewrite(&b, op, kind);
    }
    if op.result_count() != 1 || matches!(kind, Kind::Constant(_) | Kind::Barrier) || !op.is_pure() {
        return None;
    }
    let shape = op.result(0).ty().shape().filter(|shape| shape.is_static())?;
    if shape.count() == 0 {
        return Some(vec![b.full(&shape, 0.0)]);
    }
    let folded = folded(op, kind, &shape).map(|literal| b.constant(literal));
    folded
        .or_else(|| views::rewrite(&b, op, kind, &shape))
        .or_else(|| algebra::rewrite(&b, op, kind, &shape))
        .map(|value| vec![value])
}

fn folded(op: Op, kind: &Kind, shape: &Shape) -> Option<Literal> {
    match *kind {
        Kind::Iota { axis } => (shape.dims[axis] == 1).then(|| Literal::splat(shape, 0.0)),
        // Kernels compute these for less than a table would cost.
        Kind::Broadcast { .. } | Kind::DynamicSlice { .. } | Kind::Reduce { .. } => fold(op, kind, shape, 0),
        _ => fold(op, kind, shape, MOST_FOLDED),
    }
}

/// The op that defines a value, with its view.
fn producer(value: Value) -> Option<(Op, Kind)> {
    value.defining_op().map(|op| (op, op.kind()))
}
