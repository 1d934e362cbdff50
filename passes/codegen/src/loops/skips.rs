//! Skips the costly side of a select where no lane takes it, as in the rare ranges of a special function.

use std::collections::BTreeSet;

use hloc_dialects::ir::Value;
use hloc_dialects::ops::{COSTLY, Direction, Kind};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Node, NodeId};
use super::values::{Values, widened};
use crate::builder::{Code, lanes_of};
use crate::elementwise;

/// A side with less than a costly function and some more is not worth a branch that may be mispredicted.
const LEAST_COST: i64 = COSTLY + 12;

fn operands_of(graph: &Graph, id: NodeId) -> &[NodeId] {
    if let Node::Compute(_, operands) = &graph.nodes[id].node { operands } else { &[] }
}

/// The nodes that only operand `side` of `select` needs, if they are worth skipping.
fn private_nodes(graph: &Graph, select: NodeId, side: usize) -> Option<BTreeSet<NodeId>> {
    let cost = |id: &NodeId| if let Node::Compute(kind, _) = &graph.nodes[*id].node { kind.cost() } else { 0 };
    let pays = |nodes: &BTreeSet<NodeId>| {
        nodes.iter().any(|id| cost(id) >= COSTLY) && nodes.iter().map(cost).sum::<i64>() >= LEAST_COST
    };
    let (given, mut nodes) = (operands_of(graph, select), BTreeSet::new());
    let mut pending = vec![given[side]];
    while let Some(id) = pending.pop().filter(|_| nodes.len() < 400) {
        let is_alike = graph.nodes[id].variables == graph.nodes[select].variables;
        if is_alike && !operands_of(graph, id).is_empty() && nodes.insert(id) {
            pending.extend(operands_of(graph, id));
        }
    }
    let first = *nodes.first().filter(|_| pays(&nodes))?;
    nodes.retain(|&id| id != given[0] && id != given[3 - side]);
    // A node comes after its operands.
    for user in (first..graph.nodes.len()).rev().filter(|&user| user != select) {
        if !nodes.contains(&user) {
            operands_of(graph, user).iter().for_each(|operand| _ = nodes.remove(operand));
        }
    }
    pays(&nodes).then_some(nodes)
}

/// The side that nearly every float takes, where `condition` tests for NaN or for one number other than zero.
fn usual_side(graph: &Graph, condition: NodeId) -> Option<usize> {
    let Node::Compute(Kind::Compare { direction, .. }, given) = &graph.nodes[condition].node else { return None };
    let is_special = matches!(graph.nodes[given[1]].node, Node::Bits(bits) if bits != 0);
    let are_equal =
        (graph.nodes[given[0]].element.is_float() && (is_special || given[0] == given[1])).then_some(!is_special)?;
    [Direction::Eq, Direction::Ne]
        .contains(direction)
        .then(|| if (*direction == Direction::Eq) == are_equal { 1 } else { 2 })
}

impl Values {
    /// The value of a select on data, if one of its sides can be skipped.
    pub(super) fn select_lazily(&mut self, b: &Code, select: NodeId) -> Option<Value> {
        let graph = &self.elements.graph;
        let Node::Compute(Kind::Select, given) = graph.nodes[select].node.clone() else { return None };
        let is_on_data = matches!(graph.nodes[given[0]].node, Node::Compute(Kind::Compare { .. }, _));
        let usual = usual_side(graph, given[0]);
        let sides = (1..3).filter(|&side| is_on_data && b.target().optimize && usual != Some(side));
        let (side, nodes) = sides.filter_map(|side| Some((side, private_nodes(graph, select, side)?))).next()?;
        let read = nodes.iter().flat_map(|&id| operands_of(graph, id)).chain(&given);
        let inputs: BTreeSet<NodeId> = read.copied().filter(|id| !nodes.contains(id)).collect();
        let mut known: FxHashMap<NodeId, Value> = inputs.into_iter().map(|id| (id, self.value(id))).collect();
        let lanes = known.values().map(|value| lanes_of(value.ty())).max()?;
        let (condition, usual, graph) = (known[&given[0]], known[&given[3 - side]], &self.elements.graph);
        let compute = |b: &Code| {
            for id in nodes.into_iter().chain([select]) {
                let Node::Compute(kind, operands) = &graph.nodes[id].node else { continue };
                let values: Vec<Value> = operands.iter().map(|operand| known[operand]).collect();
                let (from, to) = (graph.nodes[operands[operands.len() - 1]].element, graph.nodes[id].element);
                known.insert(id, elementwise::emit(b, kind, &widened(b, &values, 1), from, to));
            }
            vec![b.splat(known[&select], lanes)]
        };
        let is_taken = b.any(if side == 1 { condition } else { b.not(condition) });
        Some(b.if_else(is_taken, compute, |b| vec![b.splat(usual, lanes)])[0])
    }
}
