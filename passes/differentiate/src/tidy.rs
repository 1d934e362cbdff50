//! Merges equal ops and removes dead ones, loop carries included.
//!
//! It runs before a sweep, so that Enzyme sees less, and after one, so that tapes are planned on what is really used.
//! It changes no result by a single bit, and no derivative.

use hloc_common::dead::prune;
use hloc_common::identity::{Identity, identity};
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Kind};
use rustc_hash::FxHashMap;

pub fn tidy(block: Block) {
    merge(block, &mut FxHashMap::default());
    prune(block);
}

fn merge(block: Block, known: &mut FxHashMap<Identity, Op>) {
    let mut added = Vec::new();
    for mut op in block.body_ops() {
        if op.is_control() {
            op.blocks().into_iter().for_each(|inner| merge(inner, known));
            continue;
        }
        if let Some(value) = passed_through(op) {
            op.replace_with(&[value]);
            continue;
        }
        if matches!(op.name(), op::BROADCAST_IN_DIM | op::RESHAPE)
            && let Some(literal) = op.result(0).splat()
        {
            let constant = Builder::before(op).constant(literal.reshaped(&op.result(0).dims()));
            op.replace_with(&[constant]);
            op = constant.defining_op().expect("a constant");
        }
        let Some(key) = (op.is_pure() && op.name() != op::CUSTOM).then(|| identity(op)) else { continue };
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
        op::SELECT if op.operand(1) == op.operand(2) => Some(op.operand(1)),
        op::RESHAPE | op::CONVERT | op::SLICE => same_type(),
        op::TRANSPOSE | op::BROADCAST_IN_DIM => match op.kind() {
            Kind::Transpose { permutation: axes } | Kind::Broadcast { axes } if axes.is_sorted() => same_type(),
            _ => None,
        },
        _ => None,
    }
}
