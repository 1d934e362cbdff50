//! Finds and removes what no result or effect needs, loop carries and the results of branches included.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, pick, types_of};
use rustc_hash::FxHashSet;

pub fn prune(block: Block) {
    let mut live = Liveness::of(block, &block.returned());
    live.keep_effects(block);
    live.prune(block);
}

pub fn prune_module(module: Op) -> hloc_dialects::Result<()> {
    module.functions().into_iter().flat_map(Op::blocks).for_each(prune);
    Ok(())
}

/// Erases the op that defines `value` if nothing needs it, and likewise the ops that fed it.
pub fn erase_if_dead(value: Value) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if let Some(op) = value.defining_op().filter(|op| !op.is_erased() && op.is_unused() && op.is_pure()) {
            pending.extend(op.operands());
            op.erase();
        }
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

    fn keep_effects(&mut self, block: Block) {
        block
            .body_ops()
            .into_iter()
            .flat_map(Op::walk)
            .filter(|op| op.has_own_effect())
            .for_each(|op| self.keep_op(op));
        self.settle();
    }

    fn keep_op(&mut self, op: Op) {
        if op == self.root || !self.ops.insert(op) {
            return;
        }
        match op.name() {
            op::WHILE => self.pending.extend(op.body().returned()),
            op::IF | op::CASE => self.pending.push(op.operand(0)),
            _ => self.pending.extend(op.inputs()),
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
            if op.name() == op::WHILE {
                self.pending.extend([op.operand(index), op.result(index), op.loop_body().terminator().operand(index)]);
            } else if op.is_control() {
                self.pending.extend(op.blocks().into_iter().map(|branch| branch.terminator().operand(index)));
            }
        }
    }

    fn prune(&self, block: Block) {
        for op in block.body_ops().into_iter().rev() {
            if !self.ops.contains(&op) {
                op.erase();
            } else if op.is_control() {
                self.prune_control(op);
            } else {
                op.blocks().into_iter().for_each(prune);
            }
        }
    }

    fn prune_control(&self, op: Op) {
        let kept: Vec<usize> = (0..op.result_count()).filter(|&index| self.has(op.result(index))).collect();
        let is_loop = op.name() == op::WHILE;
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
    if op.name() == op::WHILE {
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
