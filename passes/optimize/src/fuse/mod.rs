//! `fuse-loops`: puts every op that is not yet in a kernel into a `loop` kernel.
//!
//! Within each block, `inlining` decides which values reach memory; each of them, with the ops computed on the way to
//! it, is a group. `merging` joins groups that can share one loop nest, and `ordering` lines up what results.
//! Under `-O0` every op is a kernel of its own.

mod alignment;
mod graph;
mod inlining;
mod merging;
mod ordering;

use graph::Graph;
use hloc_common::loops::CountedLoop;
use hloc_dialects::ir::{Attr, Block, Mapping, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Builder, Kind, Root, wrap_in_kernel};
use hloc_dialects::{Result, keys, op};
use rustc_hash::FxHashMap;

/// Kernels in loops with at most this many points are inlined, so that their tensors stay in registers.
const INLINED_POINTS: i64 = 64;
/// The most operands of a concatenation inside a kernel.
const MOST_PARTS: usize = 16;

pub fn fuse_loops(module: Op) -> Result<()> {
    let optimize = MachineModel::of(module).optimize;
    for function in module.functions() {
        let barriers = function.walk().into_iter().filter(|op| op.name() == op::OPTIMIZATION_BARRIER);
        barriers.for_each(|op| op.replace_with(&op.operands()));
        for op in function.walk().into_iter().filter(|op| optimize && op.name() == op::WHILE) {
            CountedLoop::of(op).into_iter().for_each(|counted| op.set(keys::TRIPS, counted.trips));
        }
        function.blocks().into_iter().for_each(|block| fuse_block(block, optimize, false));
    }
    Ok(())
}

pub(crate) fn is_fusable(kind: &Kind) -> bool {
    use Kind::*;
    match kind {
        Constant(literal) => literal.is_splat(),
        Iota { .. }
        | Broadcast { .. }
        | Reshape
        | Transpose { .. }
        | Reverse { .. }
        | Slice(_)
        | Pad(_)
        | Concatenate { .. } => true,
        DynamicSlice { .. } | DynamicUpdateSlice | Gather(_) | Scatter(_) | Reduce { .. } | ReduceWindow(_) => true,
        Dot(_) | Convolution(_) => true,
        other => other.is_elementwise(),
    }
}

/// Ops that are never worth reading back from memory, so each user gets its own.
fn is_free(op: Op) -> bool {
    matches!(op.kind(), Kind::Iota { .. } | Kind::Broadcast { .. } | Kind::Reshape)
        || op.results().first().is_some_and(|x| x.literal().is_some_and(|x| x.is_splat()))
}

/// The operands that an op needs whole, in memory.
fn stored_operands(op: Op) -> usize {
    match op.kind() {
        Kind::DynamicUpdateSlice | Kind::Scatter(_) => op.result_count(),
        kind if is_fusable(&kind) => 0,
        _ => op.operand_count(),
    }
}

/// A copy of a free op and the free ops behind it, in front of `user`.
fn copy_free(value: Value, user: Op, copies: &mut FxHashMap<Value, Value>) -> Value {
    let Some(op) = value.defining_op().filter(|&op| is_free(op)) else { return value };
    if !copies.contains_key(&value) {
        op.operands().into_iter().for_each(|operand| _ = copy_free(operand, user, copies));
        Builder::before(user).copy(op, copies);
    }
    copies[&value]
}

/// Gives a free op's users in memory, and its users in inner regions, copies of their own.
fn separate_free_ops(block: Block) {
    let (mut outer, mut stored) = (FxHashMap::default(), FxHashMap::default());
    for op in block.ops() {
        let whole = stored_operands(op);
        for (index, operand) in op.operands().into_iter().enumerate() {
            if index < whole {
                // Kernels only read, so they can share one copy.
                let mut own = FxHashMap::default();
                op.set_operand(
                    index,
                    copy_free(operand, op, if op.name() == op::KERNEL { &mut stored } else { &mut own }),
                );
            } else if operand.block() != Some(block) {
                op.set_operand(index, copy_free(operand, op, &mut outer));
            }
        }
    }
}

/// Writes a concatenation of many parts as updates of one buffer, since a loop kernel would have to choose among them
/// all for each element.
fn split_long_concatenation(op: Op) {
    let Kind::Concatenate { axis } = op.kind() else { return };
    let (b, shape) = (Builder::before(op), op.result(0).shape());
    let mut whole = b.full(&shape, 0.0);
    whole.defining_op().expect("a constant").set(keys::UNREAD, ());
    let mut corner = vec![0; shape.rank()];
    for parts in op.operands().chunks(if shape.count() > 8 * op.operand_count() as i64 { 1 } else { MOST_PARTS }) {
        let part = b.concatenate(parts, axis);
        whole = b.dynamic_update_slice(whole, part, &corner.iter().map(|&start| b.index(start)).collect::<Vec<_>>());
        corner[axis] += part.dims()[axis];
    }
    op.replace_with(&[whole]);
}

fn fuse_block(block: Block, optimize: bool, in_loop: bool) {
    block.ops().into_iter().filter(|op| op.operand_count() > MOST_PARTS).for_each(split_long_concatenation);
    separate_free_ops(block);
    for op in block.ops().into_iter().filter(|&op| op.is_control()) {
        op.blocks().into_iter().for_each(|inner| fuse_block(inner, optimize, in_loop || op.name() == op::WHILE));
    }
    let mut graph = inlining::form_groups(block, optimize);
    if optimize {
        merging::merge_groups(&mut graph);
    }
    let (old, terminator) = (block.ops(), block.terminator());
    let mut replaced = Mapping::default();
    for id in ordering::order(&graph) {
        let node = &graph.nodes[id];
        match &node.group {
            Some(_) => build_kernel(&graph, id, &mut replaced, in_loop && optimize),
            None => graph.ops[node.position].move_before(terminator),
        }
    }
    let kept: rustc_hash::FxHashSet<Op> = graph.plain_ops().collect();
    old.into_iter().rev().filter(|op| *op != terminator && !kept.contains(op)).for_each(Op::erase);
}

fn build_kernel(graph: &Graph, id: usize, replaced: &mut Mapping, in_loop: bool) {
    let (group, terminator) = (graph.nodes[id].group.as_ref().expect("a group"), graph.ops[graph.ops.len() - 1]);
    let ops: Vec<Op> = group.members.iter().map(|&position| graph.ops[position]).collect();
    let roots: Vec<Op> = group.roots.iter().map(|&position| graph.ops[position]).collect();
    let is_written =
        |value: &Value| !matches!(Root::of(*value, true), Root::Store(_)) || graph.is_read_outside(*value, id);
    let results: Vec<Value> = roots.iter().flat_map(|root| root.results()).filter(is_written).collect();
    if results.is_empty() {
        return;
    }
    let b = Builder::before(terminator).with_loc(roots[roots.len() - 1].loc());
    // A target becomes an operand of its own, apart from any other read of it.
    let mut stand_ins = Vec::new();
    for &root in &roots {
        for index in 0..stored_operands(root) {
            let target = root.operand(index);
            stand_ins.push(b.create(&Kind::Barrier, &[target], &[target.ty()], &[]));
            root.set_operand(index, stand_ins[stand_ins.len() - 1].result(0));
        }
    }
    let kernel = wrap_in_kernel(&b, "loop", &ops, &results);
    stand_ins.into_iter().for_each(|stand_in| stand_in.replace_with(&stand_in.operands()));
    kernel.set_attr("domain", Attr::ints(&group.domain));
    let is_aligned = |operand: Value| {
        let mut reads = graph.nodes[id]
            .reads
            .iter()
            .filter(|read| *replaced.get(&read.value).unwrap_or(&read.value) == operand)
            .peekable();
        reads.peek().is_some() && reads.all(|read| read.aligned > 0)
    };
    let aligned: Vec<i64> =
        (0..).zip(kernel.operands()).filter(|operand| is_aligned(operand.1)).map(|operand| operand.0).collect();
    if !aligned.is_empty() {
        kernel.set_attr("aligned", Attr::ints(&aligned));
    }
    if in_loop && group.points <= INLINED_POINTS {
        kernel.set_attr("inline", Attr::unit());
    }
    for (old, new) in results.into_iter().zip(kernel.results()) {
        old.replace_uses_with(new);
        replaced.insert(old, new);
    }
}
