//! Chooses what a loop stores for its reverse sweep.
//!
//! The input is one block that holds a trip and its adjoint. Each primal value that the adjoint reads is either *taped*
//! or *recomputed* from others, whichever is cheaper overall; that is a minimum cut. An array that each trip changes in
//! a small part is instead *undone*: only the overwritten part is taped, and the reverse loop puts it back.

use hloc_common::dead::Liveness;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, UnaryOp};
use hloc_dialects::{keys, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cut::{Network, SINK, SOURCE, UNCUTTABLE};
use crate::build::bytes_of;
use crate::rules::indexing::Targets;

/// Costs are in tenths of what adding two elements costs. This one is for writing an element and reading it back.
const TAPE_COST: u64 = 80;
/// Past this many bytes a tape misses every cache, and its memory matters more than its time.
const LARGE_TAPE: i64 = 32 << 20;
const PROHIBITIVE: u64 = 1 << 50;

/// One update in place of a carried array.
pub struct Link(Op);

impl Link {
    fn of(value: Value) -> Option<Self> {
        let updates = |op: &Op| matches!(op.name(), op::DYNAMIC_UPDATE_SLICE | op::SCATTER);
        value.defining_op().filter(|op| updates(op) && op.result_count() == 1).map(Self)
    }

    pub fn before(&self) -> Value {
        self.0.operand(0)
    }

    pub fn after(&self) -> Value {
        self.0.result(0)
    }

    pub fn update(&self) -> Value {
        self.0.operand(if self.0.regions().is_empty() { 1 } else { 2 })
    }

    pub fn indices(&self) -> Vec<Value> {
        if self.0.regions().is_empty() { self.0.operands().split_off(2) } else { vec![self.0.operand(1)] }
    }

    fn read_overwritten(&self) -> Value {
        let b = Builder::before(self.0);
        match Targets::of(self.0) {
            Some(targets) => targets.read(&b, self.before()),
            None => b.dynamic_slice(self.before(), &self.indices(), &self.update().dims()),
        }
    }

    pub fn restore(&self, b: &Builder, array: Value, overwritten: Value, indices: &[Value]) -> Value {
        match Targets::of(self.0) {
            Some(targets) => targets.at(indices[0]).set(b, array, overwritten),
            None => b.dynamic_update_slice(array, overwritten, indices),
        }
    }
}

/// The updates, last first, that turn a carry into its next value, if they touch only a small part of it.
pub fn update_chain(body: Block, index: usize) -> Option<Vec<Link>> {
    let (mut value, mut links) = (body.terminator().operand(index), Vec::new());
    while value != body.argument(index) {
        let link =
            Link::of(value).filter(|link| link.0.parent_block() == Some(body) && link.before().ty() == value.ty())?;
        value = link.before();
        links.push(link);
    }
    let written = bytes_of(&links.iter().map(Link::update).collect::<Vec<_>>());
    (!links.is_empty() && written.saturating_mul(4) <= value.shape().bytes()).then_some(links)
}

/// A carry that the reverse loop restores. Each link comes with what it overwrote.
pub struct Undone {
    pub carry: usize,
    pub links: Vec<(Link, Value)>,
}

pub struct Plan {
    /// The ops that depend on a cotangent.
    pub adjoint: FxHashSet<Op>,
    pub recomputed: FxHashSet<Op>,
    pub taped: Vec<Value>,
    pub undone: Vec<Undone>,
    /// What the adjoint depends on at all. A recomputed inner loop may have operands that are not.
    pub live: Liveness,
}

/// `block` takes `carries` carries and then cotangents, and returns the next carries and then `outputs`.
pub fn plan(block: Block, carries: usize, outputs: &[Value], trips: i64) -> Plan {
    let mut late: FxHashSet<Value> = block.arguments().into_iter().skip(carries).collect();
    let (mut adjoint, mut needed) = (FxHashSet::default(), outputs.to_vec());
    for op in block.body_ops() {
        let inputs = op.inputs();
        if inputs.iter().any(|input| late.contains(input)) {
            adjoint.insert(op);
            late.extend(op.results());
            needed.extend(inputs);
        }
    }
    let live = Liveness::of(block, &needed);
    needed.retain(|value| !late.contains(value));

    let mut chooser = Chooser { block, trips, live: &live, given: FxHashSet::from_iter([block.argument(0)]) };
    let (mut recomputed, mut taped) = chooser.choose(&needed);
    let (mut undone, mut forced) = (Vec::new(), Vec::new());
    for (carry, links) in (1..carries).filter_map(|carry| Some((carry, update_chain(block, carry)?))) {
        let versions: Vec<Value> = links.iter().flat_map(|link| [link.before(), link.after()]).collect();
        let is_rebuilt = links.iter().any(|link| recomputed.contains(&link.0));
        // Also where something nearly as large as the array is taped, since that may follow from the array cheaply.
        let tapes_much = taped.iter().any(|value| value.shape().bytes() * 2 >= versions[0].shape().bytes());
        if is_rebuilt || tapes_much && versions.iter().any(|&version| live.has(version)) {
            chooser.given.extend(versions);
            let links: Vec<(Link, Value)> =
                links.into_iter().map(|link| (link.read_overwritten(), link)).map(|(old, link)| (link, old)).collect();
            forced.extend(links.iter().flat_map(|(link, old)| link.indices().into_iter().chain([*old])));
            undone.push(Undone { carry, links });
        }
    }
    if !undone.is_empty() {
        forced.retain(|&value| value.block() == Some(block) && chooser.given.insert(value));
        (recomputed, taped) = chooser.choose(&needed);
        taped.extend(forced);
    }
    Plan { adjoint, recomputed, taped, undone, live }
}

struct Chooser<'a> {
    block: Block,
    trips: i64,
    live: &'a Liveness,
    /// What the reverse loop has anyway.
    given: FxHashSet<Value>,
}

impl Chooser<'_> {
    fn is_free(&self, value: Value) -> bool {
        value.block() != Some(self.block) || self.given.contains(&value)
    }

    /// The ops to recompute and the values to tape. The source's side of the cut is what the reverse loop must have.
    fn choose(&self, needed: &[Value]) -> (FxHashSet<Op>, Vec<Value>) {
        let mut network = Network::new();
        let mut values = Vec::new();
        let mut nodes = FxHashMap::default();
        for argument in self.block.arguments().into_iter().filter(|&argument| !self.is_free(argument)) {
            let node = network.add_node();
            network.add_edge(node, SINK, self.tape_cost(argument));
            values.push((argument, node, SINK));
            nodes.insert(argument, node);
        }
        let (mut ops, mut invariant) = (Vec::new(), FxHashSet::default());
        for op in self.block.body_ops() {
            let (op_node, inputs) = (network.add_node(), op.inputs());
            // What is the same on every trip is hoisted out of the reverse loop later.
            let is_invariant =
                inputs.iter().all(|input| input.block() != Some(self.block) || invariant.contains(input));
            let cost = match is_invariant {
                _ if !op.is_pure() => UNCUTTABLE,
                true => 0,
                false => work(op).min(PROHIBITIVE / 2),
            };
            invariant.extend(op.results().into_iter().filter(|_| cost == 0 && is_invariant));
            network.add_edge(op_node, SINK, cost);
            for node in inputs.into_iter().filter(|&input| self.live.has(input)).filter_map(|input| nodes.get(&input)) {
                network.add_edge(op_node, *node, UNCUTTABLE);
            }
            for result in op.results().into_iter().filter(|&result| !self.is_free(result)) {
                let node = network.add_node();
                network.add_edge(node, op_node, self.tape_cost(result));
                values.push((result, node, op_node));
                nodes.insert(result, node);
            }
            ops.push((op, op_node));
        }
        needed.iter().filter_map(|value| nodes.get(value)).for_each(|&node| network.add_edge(SOURCE, node, UNCUTTABLE));
        let side = network.source_side();
        let taped = values.into_iter().filter(|&(_, node, op_node)| side[node] && !side[op_node]);
        (
            ops.into_iter().filter(|&(_, node)| side[node]).map(|(op, _)| op).collect(),
            taped.map(|(value, ..)| value).collect(),
        )
    }

    fn tape_cost(&self, value: Value) -> u64 {
        let shape = value.shape();
        if value.defining_op().is_some_and(|op| op.has(keys::CHECKPOINTED)) {
            return PROHIBITIVE;
        }
        let per_element = if shape.element.is_bool() { TAPE_COST / 2 } else { TAPE_COST };
        let scale = if shape.bytes().saturating_mul(self.trips) > LARGE_TAPE { 4 } else { 1 };
        // The constant makes one tape cheaper than several of the same total size.
        (shape.count() as u64 * per_element * scale + TAPE_COST / 4).min(PROHIBITIVE)
    }
}

/// A rough cost of running an op once.
fn work(op: Op) -> u64 {
    let count = |value: Value| value.shape().count() as u64;
    let size = op.results().into_iter().map(count).sum::<u64>();
    let inside = || op.blocks().into_iter().flat_map(Block::body_ops).map(work).fold(0, u64::saturating_add);
    let is_cheap = |op: UnaryOp| {
        use UnaryOp::*;
        matches!(op, Abs | Ceil | Floor | Imag | IsFinite | Neg | Not | Real | RoundEven | Sign)
    };
    let per_element = match op.kind() {
        Kind::Constant(_) | Kind::Iota { .. } | Kind::Broadcast { .. } | Kind::Reshape => 0,
        Kind::Slice(_) | Kind::DynamicSlice { .. } | Kind::Other(op::STOP) => 1,
        Kind::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) | Kind::Binary(BinaryOp::Div) => 60,
        Kind::Unary(unary) if !is_cheap(unary) => 200,
        Kind::Binary(BinaryOp::Pow) if op.operand(1).splat_float().is_some_and(|exponent| exponent == 2.0) => 10,
        Kind::Binary(BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Rem) => 400,
        Kind::Gather(_) => 40,
        Kind::Dot(dims) => {
            10 * dims.lhs_contracting.iter().map(|&axis| op.operand(0).dims()[axis] as u64).product::<u64>()
        }
        Kind::Convolution(conv) => {
            10 * count(op.operand(1)) / op.operand(1).dims()[conv.dims.kernel_output_feature].max(1) as u64
        }
        Kind::Reduce { .. } => return count(op.operand(0)).saturating_mul(inside()),
        Kind::ReduceWindow(window) => inside().saturating_mul(window.sizes.iter().product::<i64>() as u64),
        Kind::While => return inside().saturating_mul(op.get(keys::BOUND).unwrap_or(64).clamp(1, 1 << 24) as u64),
        Kind::If | Kind::Case | Kind::Other(op::CUSTOM) => return inside(),
        Kind::Other(op::SQUARE | op::CONJ) => 10,
        Kind::Sort { .. } | Kind::TopK { .. } | Kind::Fft { .. } | Kind::CustomCall { .. } => 1000,
        Kind::Cholesky { .. } | Kind::TriangularSolve(_) | Kind::Other(_) => 1000,
        _ => 10,
    };
    size.saturating_mul(per_element)
}
