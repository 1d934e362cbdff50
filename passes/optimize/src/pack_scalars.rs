//! `pack-scalars`: computes several independent calls of one costly function, on scalars, as one vector.
//!
//! ```mlir
//! %a = tanh %x; %b = tanh %y; ...    →    %all = tanh (concatenate %x, %y, ...); %a = slice %all; ...
//! ```

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, COSTLY, Kind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::regions::ops_outside_kernels;

/// Fewer are as quick side by side in scalar registers, where none waits for another.
const FEWEST: usize = 4;
const MOST: usize = 8;
/// How many ops may move to bring one pack's operands together.
const MOST_MOVED: usize = 400;

pub fn pack_scalars(module: Op) -> Result<()> {
    let target = MachineModel::of(module);
    if target.optimize && target.vector_bits > 0 {
        let nested = ops_outside_kernels(module).into_iter().filter(|&op| op.is_control());
        module.functions().into_iter().chain(nested).flat_map(Op::blocks).for_each(pack_block);
    }
    Ok(())
}

fn pack_block(block: Block) {
    // Ops with as many costly ops before them cannot depend on each other.
    let mut levels: FxHashMap<Op, usize> = FxHashMap::default();
    let (mut numbers, mut packs) = (FxHashMap::default(), Vec::<Vec<Op>>::new());
    for op in block.ops() {
        let inputs = op.inputs().into_iter().filter_map(Value::defining_op);
        let level = inputs.filter_map(|input| levels.get(&input)).max().copied().unwrap_or(0);
        let kind = op.kind();
        let is_candidate = matches!(kind, Kind::Unary(_)) && kind.cost() >= COSTLY && op.result(0).shape().count() == 1;
        levels.insert(op, level + usize::from(is_candidate));
        if is_candidate {
            let number = *numbers.entry((level, kind, op.result(0).element())).or_insert(packs.len());
            packs.resize(packs.len().max(number + 1), Vec::new());
            packs[number].push(op);
        }
    }
    packs.iter().flat_map(|ops| ops.chunks(MOST)).filter(|ops| ops.len() >= FEWEST).for_each(pack);
}

fn pack(ops: &[Op]) {
    let first = *ops.iter().reduce(|x, y| if x.is_before(*y) { x } else { y }).expect("several ops");
    let Some(mut moved) = needed_after(first, ops) else { return };
    moved.sort_by(|x, y| y.is_before(*x).cmp(&x.is_before(*y)));
    moved.into_iter().for_each(|op| op.move_before(first));
    let b = Builder::before(first);
    let operands = b.concatenate(&ops.iter().map(|op| b.reshape(op.operand(0), &[1])).collect::<Vec<_>>(), 0);
    let all = b.value(&first.kind(), &[operands], &operands.shape());
    let parts: Vec<Value> =
        (0..).zip(ops).map(|(at, op)| b.reshape(b.slice_axis(all, 0, at, at + 1), &op.result(0).dims())).collect();
    ops.iter().zip(parts).for_each(|(op, part)| op.replace_with(&[part]));
}

/// The ops behind `first` that the pack's operands need; `None` if they should not move.
fn needed_after(first: Op, ops: &[Op]) -> Option<Vec<Op>> {
    let (mut found, mut pending) = (FxHashSet::default(), ops.iter().map(|op| op.operand(0)).collect::<Vec<_>>());
    while let Some(value) = pending.pop() {
        let is_late = |op: &Op| op.parent_block() == first.parent_block() && !op.is_before(first);
        let Some(op) = value.defining_op().filter(is_late).filter(|&op| found.insert(op)) else { continue };
        if ops.contains(&op)
            || !op.is_pure()
            || op.is_control()
            || value.shape().count() > 64
            || found.len() > MOST_MOVED
        {
            return None;
        }
        pending.extend(op.inputs());
    }
    Some(found.into_iter().collect())
}
