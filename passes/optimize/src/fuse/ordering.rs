//! Orders a block's nodes. The program's own order is kept, with two exceptions: a buffer's readers go before the op
//! that updates it in place, and what depends on nothing waits until it is needed.

use rustc_hash::FxHashSet;

use super::graph::{Graph, NodeId};

struct Order<'a> {
    graph: &'a Graph,
    placed: Vec<bool>,
    /// Nodes that are waiting for others to be placed.
    waiting: Vec<bool>,
    sequence: Vec<NodeId>,
}

/// Every node but the terminator.
pub fn order(graph: &Graph) -> Vec<NodeId> {
    let nowhere = vec![false; graph.nodes.len()];
    let mut order = Order { graph, placed: nowhere.clone(), waiting: nowhere, sequence: Vec::new() };
    let terminator = graph.nodes.len() - 1;
    let can_wait = |id: &NodeId| {
        graph.nodes[*id].group.is_some() && graph.nodes[*id].reads.iter().all(|read| read.value.shape().count() == 1)
    };
    let (lazy, eager): (Vec<NodeId>, Vec<NodeId>) =
        graph.order.iter().filter(|&&id| id != terminator).copied().partition(can_wait);
    eager.into_iter().chain(lazy).for_each(|id| order.place(id));
    order.sequence
}

impl Order<'_> {
    fn place(&mut self, id: NodeId) {
        if self.placed[id] {
            return;
        }
        let graph = self.graph;
        self.waiting[id] = true;
        graph.needs(id).for_each(|need| self.place(need));
        for reader in graph.nodes[id].targets.iter().flat_map(|&target| graph.readers_of(target)) {
            if reader != graph.nodes.len() - 1 && self.can_go_now(reader) {
                self.place(reader);
            }
        }
        (self.waiting[id], self.placed[id]) = (false, true);
        self.sequence.push(id);
    }

    /// Whether a node needs nothing that is itself waiting. A long search counts as no.
    fn can_go_now(&self, id: NodeId) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![id]);
        while let Some(id) = pending.pop() {
            if self.waiting[id] || seen.len() > 500 {
                return false;
            }
            pending.extend(self.graph.needs(id).filter(|&need| !self.placed[need] && seen.insert(need)));
        }
        true
    }
}
