//! Merges equal ops and removes dead ones, loop carries included.
//!
//! It runs before a sweep, so that Enzyme sees less, and after one, so that tapes are planned on what is really used.
//! It changes no result by a single bit, and no derivative.

use hloc_dialects::ir::{Attr, Block, Op, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, types_of};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{inputs_of, pick};
use crate::control::is_control;
use crate::scope::body_ops;

pub fn tidy(block: Block) {
    merge(block, &mut FxHashMap::default());
    let mut live = Liveness::of(block, &block.returned());
    live.keep_effects();
    live.prune(block);
}

/// Whether the op itself, apart from its regions, does more than compute its results.
pub fn has_own_effect(op: Op) -> bool {
    op.regions().is_empty() && op.dialect() != "gradient" && op.name() != "stablehlo.return" && !op.is_pure()
}

pub fn has_effect(op: Op) -> bool {
    op.walk().into_iter().any(has_own_effect)
}

type Key = (&'static str, Vec<Value>, Vec<(&'static str, Attr)>, Vec<Type>, Option<BinaryOp>);

fn key(op: Op) -> Option<Key> {
    let combiner = match op.blocks()[..] {
        [] if !has_own_effect(op) => None,
        [block] if !is_control(op) => Some(block.as_combiner()?),
        _ => return None,
    };
    Some((op.name(), op.operands(), op.attrs(), op.result_types(), combiner))
}

fn merge(block: Block, known: &mut FxHashMap<Key, Op>) {
    let mut added = Vec::new();
    for mut op in body_ops(block) {
        if is_control(op) {
            op.blocks().into_iter().for_each(|inner| merge(inner, known));
            continue;
        }
        if let Some(value) = passed_through(op) {
            op.replace_with(&[value]);
            continue;
        }
        if matches!(op.name(), "stablehlo.broadcast_in_dim" | "stablehlo.reshape")
            && let Some(literal) = op.result(0).splat()
        {
            let constant = Builder::before(op).constant(literal.reshaped(&op.result(0).dims()));
            op.replace_with(&[constant]);
            op = constant.defining_op().expect("a constant");
        }
        let Some(key) = key(op) else { continue };
        match known.get(&key) {
            Some(earlier) => op.replace_with(&earlier.results()),
            None => {
                known.insert(key.clone(), op);
                added.push(key);
            }
        }
    }
    added.iter().for_each(|key| _ = known.remove(key));
}

fn passed_through(op: Op) -> Option<Value> {
    let same_type = || (op.operand(0).ty() == op.result(0).ty()).then(|| op.operand(0));
    match op.name() {
        "stablehlo.select" if op.operand(1) == op.operand(2) => Some(op.operand(1)),
        "stablehlo.reshape" | "stablehlo.convert" | "stablehlo.slice" => same_type(),
        "stablehlo.transpose" | "stablehlo.broadcast_in_dim" => match op.kind() {
            Kind::Transpose { permutation: axes } | Kind::Broadcast { axes } if axes.is_sorted() => same_type(),
            _ => None,
        },
        _ => None,
    }
}

/// What some values of a block need, following each carry of a loop and each result of a branch on its own.
pub struct Liveness {
    root: Op,
    values: FxHashSet<Value>,
    ops: FxHashSet<Op>,
    pending: Vec<Value>,
}

impl Liveness {
    pub fn of(block: Block, needed: &[Value]) -> Self {
        let root = block.parent_op().expect("a block in an op");
        let mut live = Self { root, values: FxHashSet::default(), ops: FxHashSet::default(), pending: needed.to_vec() };
        live.settle();
        live
    }

    pub fn has(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    fn keep_effects(&mut self) {
        self.root.walk().into_iter().skip(1).filter(|&op| has_own_effect(op)).for_each(|op| self.keep_op(op));
        self.settle();
    }

    fn keep_op(&mut self, op: Op) {
        if op == self.root || !self.ops.insert(op) {
            return;
        }
        match op.name() {
            "stablehlo.while" => self.pending.extend(op.body().returned()),
            "stablehlo.if" | "stablehlo.case" => self.pending.push(op.operand(0)),
            _ => self.pending.extend(inputs_of(op)),
        }
        op.parent().into_iter().for_each(|parent| self.keep_op(parent));
    }

    fn settle(&mut self) {
        while let Some(value) = self.pending.pop() {
            if !self.values.insert(value) || !value.is_inside(self.root) {
                continue;
            }
            let Some(op) = value.defining_op().or_else(|| value.block()?.parent_op()) else { continue };
            if op == self.root {
                continue;
            }
            self.keep_op(op);
            let index = value.index();
            if op.name() == "stablehlo.while" {
                self.pending.extend([
                    op.operand(index),
                    op.result(index),
                    op.region(1).block().terminator().operand(index),
                ]);
            } else if is_control(op) {
                self.pending.extend(op.blocks().into_iter().map(|branch| branch.terminator().operand(index)));
            }
        }
    }

    fn prune(&self, block: Block) {
        for op in body_ops(block).into_iter().rev() {
            if !self.ops.contains(&op) {
                op.erase();
            } else if is_control(op) {
                self.prune_control(op);
            }
        }
    }

    fn prune_control(&self, op: Op) {
        let kept: Vec<usize> = (0..op.result_count()).filter(|&index| self.has(op.result(index))).collect();
        let is_loop = op.name() == "stablehlo.while";
        for block in op.blocks().into_iter().skip(usize::from(is_loop)) {
            block.terminator().set_operands(&pick(&block.returned(), &kept));
        }
        op.blocks().into_iter().for_each(|block| self.prune(block));
        if kept.len() < op.result_count() {
            keep_results(op, &kept);
        }
    }
}

/// Rebuilds a loop or branch with only some results. Its terminators are already cut, and the rest is unused.
pub fn keep_results(op: Op, kept: &[usize]) -> Op {
    let mut operands = op.operands();
    if op.name() == "stablehlo.while" {
        operands = pick(&operands, kept);
        for index in (0..op.result_count()).rev().filter(|index| kept.binary_search(index).is_err()) {
            op.blocks().into_iter().for_each(|block| block.erase_argument(index));
        }
    }
    let results = pick(&op.results(), kept);
    let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
    let new = Builder::before(op).op(op.name(), &operands, &types_of(&results), &op.attrs(), &regions);
    results.into_iter().zip(new.results()).for_each(|(old, new)| old.replace_uses_with(new));
    op.erase();
    new
}
