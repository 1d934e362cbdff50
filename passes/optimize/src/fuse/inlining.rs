//! Decides which values are written to memory, and which are computed again wherever they are read.
//!
//! Going from users to producers, each op learns all the ways it would be evaluated. It is inlined if that costs no
//! more than computing it once, or if it is cheaper to compute than to store.

use crate::sizes::filled;
use std::hash::BuildHasher;

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{COSTLY, Kind, Root, SMALL_REDUCTION, squeezed};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::alignment::aligned_axes;
use super::graph::{Graph, Group, Node, NodeId, Read};
use super::{is_free, is_fusable, stored_operands};

/// The most instructions in one kernel, and the most copies of one op among all kernels.
pub const KERNEL_SIZE: i64 = 1200;
const COPIES: usize = 8;

#[derive(Clone, Copy)]
struct Evaluation {
    group: NodeId,
    /// Tells apart the different indices at which one group reads the value.
    path: u64,
    /// How many elements that asks for.
    points: f64,
    /// How many times the code for one of them is written out.
    unrolled: i64,
    aligned: usize,
}

/// What computing a value again takes, down to values that are in memory anyway.
#[derive(Clone, Default)]
struct Recipe {
    instructions: i64,
    /// The values of about its own size that are read.
    inputs: Vec<Value>,
}

struct Inliner {
    optimize: bool,
    evaluations: FxHashMap<Op, Vec<Evaluation>>,
    stored: FxHashSet<Op>,
    /// Buffers that an op of this block updates in place, and the position of the first that does.
    updated: FxHashMap<Value, usize>,
    /// The updated buffers that each value is computed from by fusable ops.
    drawn_from: FxHashMap<Value, Vec<Value>>,
    recipes: FxHashMap<Value, Recipe>,
    /// Last op first.
    nodes: Vec<Node>,
    /// The evaluations that turned out to be reads of each op's results.
    wanted: FxHashMap<Op, Vec<(NodeId, Read)>>,
    block: Block,
}

fn count(value: Value) -> i64 {
    value.shape().count()
}

pub fn form_groups(block: Block, optimize: bool) -> Graph {
    let ops = block.ops();
    let kinds: Vec<Kind> = ops.iter().map(|op| op.kind()).collect();
    let (evaluations, stored, updated, drawn_from, recipes, wanted) = Default::default();
    let mut inliner =
        Inliner { optimize, evaluations, stored, updated, drawn_from, recipes, nodes: Vec::new(), wanted, block };
    for (position, (&op, kind)) in ops.iter().zip(&kinds).enumerate().rev() {
        inliner.updated.extend(targets(op, kind).into_iter().map(|target| (target, position)));
    }
    for (position, (&op, kind)) in ops.iter().zip(&kinds).enumerate() {
        inliner.trace_sources(position, op, kind);
        if let Some(recipe) = inliner.recipe(op, kind) {
            inliner.recipes.insert(op.result(0), recipe);
        }
    }
    for (position, (&op, kind)) in ops.iter().zip(&kinds).enumerate().rev() {
        inliner.visit(position, op, kind);
    }

    let mut graph = Graph { ops, nodes: inliner.nodes, ..Graph::default() };
    graph.nodes.reverse();
    let mut last_effect = None;
    for (id, node) in graph.nodes.iter_mut().enumerate() {
        let op = graph.ops[node.position];
        graph.maker.extend(op.results().into_iter().map(|result| (result, id)));
        node.reads.iter().for_each(|read| graph.readers.entry(read.value).or_default().push(id));
        if node.group.is_none() && !op.is_pure() {
            node.after = last_effect.replace(id);
        }
    }
    graph.order = (0..graph.nodes.len()).collect();
    graph
}

fn targets(op: Op, kind: &Kind) -> Vec<Value> {
    let is_update = matches!(kind, Kind::DynamicUpdateSlice | Kind::Scatter(_) | Kind::While);
    op.operands().into_iter().take(if is_update { op.result_count() } else { 0 }).map(Value::base).collect()
}

/// How many elements of an operand go into one element of the result.
fn fan_in(op: Op, kind: &Kind, operand: usize) -> f64 {
    let ratio = || count(op.operand(operand)) as f64 / count(op.result(0)).max(1) as f64;
    match kind {
        Kind::Reduce { .. } if operand < op.result_count() => ratio(),
        Kind::Concatenate { .. } => ratio(),
        Kind::Pad(padding) if operand == 0 && padding.interior.iter().all(|&gap| gap == 0) => ratio().min(1.0),
        Kind::Gather(_) if operand == 1 => ratio(),
        Kind::ReduceWindow(window) => window.sizes.iter().map(|&size| size as f64).product(),
        Kind::Dot(_) | Kind::Convolution(_) => f64::MAX,
        _ => 1.0,
    }
}

impl Inliner {
    /// An update that is computed from its own target must be complete before any of it is written.
    fn trace_sources(&mut self, position: usize, op: Op, kind: &Kind) {
        if !is_fusable(kind) || self.updated.is_empty() {
            return;
        }
        let sources = |this: &Self, x: Value| {
            let all = this.drawn_from.get(&x).into_iter().flatten().copied().chain([x.base()]);
            all.filter(|source| this.updated.get(source).is_some_and(|&at| at >= position)).collect::<Vec<_>>()
        };
        let (targets, operands) = (targets(op, kind), op.operands());
        if targets.is_empty() {
            let all: FxHashSet<Value> = operands.into_iter().flat_map(|x| sources(self, x)).collect();
            self.drawn_from.extend(op.results().into_iter().map(|result| (result, all.iter().copied().collect())));
            return;
        }
        for &operand in &operands[targets.len()..] {
            if sources(self, operand).iter().any(|source| targets.contains(source)) {
                self.stored.extend(operand.base().defining_op());
            }
        }
    }

    fn recipe(&self, op: Op, kind: &Kind) -> Option<Recipe> {
        let is_view = matches!(
            kind,
            Kind::Constant(_) | Kind::Iota { .. } | Kind::Broadcast { .. } | Kind::Reshape | Kind::Slice(_)
        );
        if !is_fusable(kind) || !is_view && !kind.is_elementwise() {
            return None;
        }
        let mut recipe = Recipe { instructions: kind.cost(), inputs: Vec::new() };
        for operand in op.operands().into_iter().filter(|&operand| count(operand) * 4 > count(op.result(0))) {
            let own = self.recipes.get(&operand).cloned().unwrap_or(Recipe { instructions: 0, inputs: vec![operand] });
            recipe.instructions += own.instructions;
            recipe
                .inputs
                .extend(own.inputs.into_iter().filter(|input| !recipe.inputs.contains(input)).collect::<Vec<_>>());
        }
        let bytes: i64 = recipe.inputs.iter().map(|input| input.element().bytes()).sum();
        let limit = if recipe.inputs.is_empty() && count(op.result(0)) > 1 { 10 } else { 4 };
        (recipe.instructions <= limit && bytes <= op.result(0).element().bytes().max(4)).then_some(recipe)
    }

    fn visit(&mut self, position: usize, op: Op, kind: &Kind) {
        let evaluations = self.evaluations.remove(&op).unwrap_or_default();
        let is_stored = self.stored.contains(&op);
        let is_small_constant = matches!(kind, Kind::Constant(literal) if literal.count() <= 16);
        if !is_fusable(kind) || is_stored && (*kind == Kind::Reshape || is_small_constant) {
            let reads: Vec<Value> = op.inputs().into_iter().collect();
            self.stored.extend(reads.iter().filter_map(|value| value.defining_op()));
            let reads = reads.into_iter().map(|value| Read { value, aligned: 0 }).collect();
            self.nodes.push(Node {
                position,
                group: None,
                reads,
                targets: targets(op, kind),
                after: None,
                merged_into: None,
            });
        } else if !is_stored && self.should_inline(op, kind, &evaluations) {
            tracing::trace!(at = %op.loc(), op = op.name(), reads = evaluations.len(), "fused: cheaper to compute than to store");
            self.wanted.remove(&op);
            return evaluations.into_iter().for_each(|evaluation| self.evaluate(position, op, kind, evaluation, false));
        } else {
            let why = if is_stored { "a user needs it in memory" } else { "it is a root, or too costly to repeat" };
            tracing::trace!(at = %op.loc(), op = op.name(), reads = evaluations.len(), "stored: {why}");
            self.start_group(position, op, kind);
        }
        for (reader, read) in self.wanted.remove(&op).unwrap_or_default() {
            self.nodes[reader].reads.push(read);
        }
    }

    fn should_inline(&self, op: Op, kind: &Kind, evaluations: &[Evaluation]) -> bool {
        if evaluations.is_empty() || matches!(kind, Kind::Constant(_)) || self.optimize && is_free(op) {
            return true;
        }
        // A reduction can stop at a size only if it applies the mask itself.
        if self.optimize && (filled::is_mask(op) && evaluations.len() <= COPIES || filled::is_truth_of_mask(op)) {
            return true;
        }
        let result = op.result(0);
        if !self.optimize || !matches!(Root::of(result, true), Root::Store(_)) {
            return false;
        }
        // A piece of a buffer that is updated in place must be read before the update.
        let update =
            op.operands().first().filter(|&&x| count(result) < count(x)).and_then(|&x| self.updated.get(&x.base()));
        if update.is_some_and(|&at| evaluations.iter().any(|evaluation| self.nodes[evaluation.group].position >= at)) {
            return false;
        }
        let times = evaluations.iter().map(|evaluation| evaluation.points).sum::<f64>() / count(result).max(1) as f64;
        let has_room = |evaluation: &Evaluation| {
            evaluation.unrolled <= 64
                && self.nodes[evaluation.group].group.as_ref().is_some_and(|group| group.size < KERNEL_SIZE)
        };
        match kind {
            Kind::Slice(_) | Kind::DynamicSlice { .. } | Kind::Reverse { .. } => evaluations.len() <= 8 * COPIES,
            _ if evaluations.len() > COPIES || !evaluations.iter().all(has_room) => false,
            Kind::Transpose { permutation } => times < 1.01 || permutation.last() == Some(&(permutation.len() - 1)),
            Kind::Pad(_) | Kind::Concatenate { .. } => times < 2.01,
            // Rows of a table are as quick to fetch again as to read back.
            Kind::Gather(gather) if gather.slice_sizes.last().is_some_and(|&row| row >= 16) => times <= 4.01,
            // One vector of a costly function is cheaper than its elements one by one.
            _ if kind.cost() >= COSTLY && evaluations.len() > 1 && count(result) <= 16 => false,
            _ if times < 1.01 => true,
            _ => self.recipes.get(&result).is_some_and(|recipe| {
                let is_worth_saving = count(result) >= 1024 || recipe.inputs.is_empty();
                is_worth_saving && times <= 4.01
            }),
        }
    }

    fn start_group(&mut self, position: usize, op: Op, kind: &Kind) {
        let root = Root::of(op.result(0), self.optimize);
        let space = root.space();
        let points: i64 = space.iter().product();
        let group = Group {
            members: Default::default(),
            roots: [position].into(),
            domain: squeezed(&space),
            points,
            size: 0,
            work: 0.0,
        };
        let stored = &op.operands()[..stored_operands(op)];
        self.stored.extend(stored.iter().filter_map(|value| value.defining_op()));
        let evaluation = Evaluation {
            group: self.nodes.len(),
            path: 0,
            points: points as f64,
            unrolled: 1,
            aligned: group.domain.len(),
        };
        let reads = stored.iter().map(|&value| Read { value, aligned: 0 }).collect();
        self.nodes.push(Node {
            position,
            group: Some(group),
            reads,
            targets: targets(op, kind),
            after: None,
            merged_into: None,
        });
        self.evaluate(position, op, kind, evaluation, !matches!(root, Root::Store(_)));
    }

    /// Makes `op` part of a group, and asks for its operands in turn.
    fn evaluate(&mut self, position: usize, op: Op, kind: &Kind, evaluation: Evaluation, as_root: bool) {
        let group = self.nodes[evaluation.group].group.as_mut().expect("a group");
        group.members.insert(position);
        group.size += kind.cost() * evaluation.unrolled;
        group.work +=
            (kind.cost() * evaluation.unrolled) as f64 * (evaluation.points / group.points.max(1) as f64).min(1.0);
        for (index, operand) in op.operands().into_iter().enumerate().skip(stored_operands(op)) {
            let fan_in = if as_root { 1.0 } else { fan_in(op, kind, index) };
            let is_scalar = count(operand) == 1
                && !kind.is_elementwise()
                && !matches!(kind, Kind::Reshape | Kind::Concatenate { .. });
            let is_scatter_index = matches!(kind, Kind::Scatter(_)) && index == op.result_count();
            let next = Evaluation {
                group: evaluation.group,
                path: match kind {
                    _ if count(operand) == 1 => 0,
                    _ if kind.is_elementwise() || as_root && !is_scatter_index => evaluation.path,
                    _ => FxBuildHasher.hash_one((evaluation.path, kind, index, operand.dims())),
                },
                // A scalar is computed once, outside the loops.
                points: if is_scalar {
                    1.0
                } else if is_scatter_index {
                    count(operand) as f64
                } else {
                    evaluation.points * fan_in
                },
                unrolled: evaluation.unrolled
                    * if fan_in <= SMALL_REDUCTION as f64 && !is_scalar { fan_in.ceil().max(1.0) as i64 } else { 1 },
                aligned: evaluation.aligned.min(aligned_axes(op, kind, index, as_root)),
            };
            self.ask(operand, next);
        }
        for captured in op.captures() {
            self.ask(captured, Evaluation { path: 0, points: 1.0, aligned: 0, ..evaluation });
            self.stored.extend(captured.defining_op().filter(|_| captured.splat().is_none()));
        }
    }

    fn ask(&mut self, value: Value, evaluation: Evaluation) {
        let read = Read { value, aligned: evaluation.aligned };
        let Some(op) = value.defining_op().filter(|op| op.parent_block() == Some(self.block)) else {
            return self.nodes[evaluation.group].reads.push(read);
        };
        self.wanted.entry(op).or_default().push((evaluation.group, read));
        let known = self.evaluations.entry(op).or_default();
        match known
            .iter_mut()
            .rev()
            .take(256)
            .find(|other| (other.group, other.path) == (evaluation.group, evaluation.path))
        {
            Some(same) => same.aligned = same.aligned.min(evaluation.aligned),
            None => known.push(evaluation),
        }
    }
}
