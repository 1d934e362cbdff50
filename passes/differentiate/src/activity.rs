//! Which values carry a derivative: those on a path from a chosen input to a chosen output.
//!
//! The analysis follows each carry of a loop and each result of a branch on its own. No derivative is computed for any
//! other value, so such a value can neither cause a refusal nor leak a NaN.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use hloc_dialects::ir::{Block, Op, Use, Value};
use hloc_dialects::op::{ATTACH, FREEZE, STOP};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};
use hloc_dialects::{Result, keys, op, refuse};
use rustc_hash::{FxHashMap, FxHashSet};

/// `op` makes some value depend on `from`.
#[derive(Clone, Copy)]
struct Edge {
    from: Value,
    op: Op,
}

pub struct Activity {
    /// The edges into each value that depends on an input, the first on a shortest path. An input has none.
    sources: FxHashMap<Value, Vec<Edge>>,
    active: FxHashSet<Value>,
    /// The ops through which each value reaches an active one.
    users: FxHashMap<Value, Vec<Op>>,
}

impl Activity {
    /// `inputs` are arguments of `block`, or values that it captures.
    pub fn of(block: Block, inputs: &[Value], outputs: &[Value]) -> Self {
        let inputs: Vec<Value> = inputs.iter().copied().filter(|input| input.shape().count() > 0).collect();
        let sources = spread(block, &inputs, derivative_flows);
        let (mut active, mut users) = (FxHashSet::default(), FxHashMap::<Value, Vec<Op>>::default());
        let mut pending = outputs.to_vec();
        while let Some(value) = pending.pop() {
            if let Some(edges) = sources.get(&value).filter(|_| active.insert(value)) {
                edges.iter().for_each(|edge| users.entry(edge.from).or_default().push(edge.op));
                pending.extend(edges.iter().map(|edge| edge.from));
            }
        }
        Self { sources, active, users }
    }

    pub fn has(&self, value: Value) -> bool {
        self.active.contains(&value)
    }

    pub fn has_op(&self, op: Op) -> bool {
        op.results().into_iter().any(|result| self.has(result))
    }

    /// The ops that pass the derivative of `value` on; for a result of a region, that is its terminator.
    pub fn users(&self, value: Value) -> &[Op] {
        self.users.get(&value).map_or(&[], Vec::as_slice)
    }

    /// The values from outside whose derivative matters inside the regions of `op`.
    pub fn captures(&self, op: Op) -> Vec<Value> {
        let is_inside =
            |&user: &Op| std::iter::successors(user.parent(), |outer| outer.parent()).any(|outer| outer == op);
        op.captures().into_iter().filter(|&value| self.users(value).iter().any(is_inside)).collect()
    }

    /// The input from which a derivative reaches the first active op that is `wanted`, and the ops between, in order.
    pub fn path_to(&self, candidates: &[Op], wanted: impl Fn(Op) -> bool) -> Option<(Value, Vec<Op>)> {
        let edges = |op: Op| self.users.iter().filter(move |(_, users)| users.contains(&op)).map(|(&from, _)| from);
        let path = |mut value: Value| {
            let mut ops = Vec::new();
            while let Some(edge) = self.sources[&value].first() {
                ops.insert(0, edge.op);
                value = edge.from;
            }
            (value, ops)
        };
        let target = candidates.iter().copied().find(|&op| wanted(op) && edges(op).next().is_some())?;
        edges(target).map(path).min_by_key(|(input, ops)| (ops.len(), input.index()))
    }
}

/// A quantized tensor stands for real numbers, so users expect a derivative through it, and would silently get zero.
pub fn refuse_quantization(block: Block, inputs: &[Value], outputs: &[Value]) -> Result<()> {
    let roundings = block.ops().into_iter().flat_map(Op::walk).filter(|op| op.has(keys::QUANTIZES));
    let varied = std::cell::LazyCell::new(|| spread(block, inputs, derivative_flows));
    for op in roundings.filter(|op| varied.contains_key(&op.operand(0))) {
        let reached = spread(block, &op.results(), |op, _| matches!(op.name(), FREEZE | STOP).then(Vec::new));
        if outputs.iter().any(|output| reached.contains_key(output)) {
            refuse!(
                op,
                "this rounds to a quantized type, which has no derivative; keep such values in floats, or stop the gradient"
            );
        }
    }
    Ok(())
}

/// Every value in `block` that depends on `inputs` in any way.
pub fn dependents(block: Block, inputs: &[Value]) -> FxHashSet<Value> {
    spread(block, inputs, |_, _| None).into_keys().collect()
}

/// Narrows the results that an operand reaches; `None` stands for all of them.
type Filter = fn(Op, Use) -> Option<Vec<Value>>;

fn spread(block: Block, inputs: &[Value], filter: Filter) -> FxHashMap<Value, Vec<Edge>> {
    let mut sources: FxHashMap<Value, Vec<Edge>> = inputs.iter().map(|&input| (input, Vec::new())).collect();
    let mut pending: VecDeque<Value> = inputs.iter().copied().collect();
    while let Some(from) = pending.pop_front() {
        for at in from.uses() {
            let Some(op) = outermost_plain_op(at.op, block) else { continue };
            let targets = control_flows(op, at, block).or_else(|| filter(op, at)).unwrap_or_else(|| op.results());
            for to in targets {
                let edges = match sources.entry(to) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        pending.push_back(to);
                        new.insert(Vec::new())
                    }
                };
                edges.push(Edge { from, op });
            }
        }
    }
    sources
}

/// `op`, or the op such as a reduction in whose region it stands. `None` outside `block`.
fn outermost_plain_op(op: Op, block: Block) -> Option<Op> {
    let (mut owner, mut current) = (op, op);
    while current.parent_block()? != block {
        current = current.parent()?;
        if !current.is_control() {
            owner = current;
        }
    }
    Some(owner)
}

/// Where a value goes when it enters a loop or leaves a region.
fn control_flows(op: Op, at: Use, root: Block) -> Option<Vec<Value>> {
    let slot = |op: Op, index: usize| {
        op.blocks().into_iter().map(move |block| block.argument(index)).chain([op.result(index)]).collect::<Vec<_>>()
    };
    match op.name() {
        op::WHILE => Some(slot(op, at.index)),
        op::RETURN if op.parent_block() != Some(root) => {
            let parent = op.parent()?;
            Some(match parent.name() {
                op::WHILE if op.parent_block() == Some(parent.body()) => {
                    (0..parent.result_count()).flat_map(|index| slot(parent, index)).collect()
                }
                op::WHILE => slot(parent, at.index),
                _ => vec![parent.result(at.index)],
            })
        }
        _ => None,
    }
}

fn derivative_flows(op: Op, at: Use) -> Option<Vec<Value>> {
    let floats =
        || op.results().into_iter().filter(|&result| result.is_inexact() && result.shape().count() > 0).collect();
    let kind = op.kind();
    if !at.op.operand(at.index).is_inexact() || kind == Kind::BitcastConvert {
        return Some(if at.op == op && keeps_bits(op, &kind) { op.results() } else { Vec::new() });
    }
    Some(match kind {
        Kind::Unary(UnaryOp::Ceil | UnaryOp::Floor | UnaryOp::RoundAway | UnaryOp::RoundEven) => Vec::new(),
        Kind::Unary(UnaryOp::Sign) if op.operand(0).element().is_float() => Vec::new(),
        Kind::Sort { .. } | Kind::Barrier if at.op == op => vec![op.result(at.index)],
        Kind::Sort { .. } | Kind::Other(FREEZE | STOP | op::CONSTANT_LIKE) => Vec::new(),
        Kind::SelectAndScatter(_) | Kind::Other(ATTACH) if at.op == op && at.index == 0 => Vec::new(),
        Kind::Other(op::NEXT_AFTER) if at.index == 1 => Vec::new(),
        _ => floats(),
    })
}

/// The bits of a float are followed through these ops, so that turning them back into a float is refused and does not
/// pass for a constant. What drops the lowest bits, a right shift or a mask, is a rounding, and ends the trail.
fn keeps_bits(op: Op, kind: &Kind) -> bool {
    use BinaryOp::{Add, And, Or, Sub, Xor};
    let is_even = |mask: &Value| mask.splat_int().is_some_and(|mask| mask % 2 == 0);
    if *kind == Kind::Binary(And) && op.operands().iter().any(is_even) {
        return false;
    }
    matches!(
        kind,
        Kind::BitcastConvert
            | Kind::Binary(Add | And | Or | Sub | Xor)
            | Kind::Select
            | Kind::Reshape
            | Kind::Broadcast { .. }
            | Kind::Transpose { .. }
            | Kind::Slice(_)
            | Kind::Concatenate { .. }
    )
}
