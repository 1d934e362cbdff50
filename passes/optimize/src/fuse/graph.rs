//! A block as fusion sees it: groups of ops that will be loop kernels, the other ops, and what each reads.

use std::collections::BTreeSet;

use hloc_dialects::ir::{Op, Value};
use rustc_hash::FxHashMap;

pub type NodeId = usize;

pub struct Group {
    /// Positions in the block of the ops it computes, and of those among them that others may read.
    pub members: BTreeSet<usize>,
    pub roots: BTreeSet<usize>,
    pub domain: Vec<i64>,
    /// The most points that any root has.
    pub points: i64,
    /// About how many instructions all its roots take together, for each point of theirs.
    pub size: i64,
    /// How many of them one point runs. The parts of a concatenation count only for their share.
    pub work: f64,
}

#[derive(Clone, Copy)]
pub struct Read {
    pub value: Value,
    /// How many leading axes of the domain index the value's own leading axes.
    pub aligned: usize,
}

pub struct Node {
    /// Of the op, or of the group's first root.
    pub position: usize,
    pub group: Option<Group>,
    pub reads: Vec<Read>,
    /// The buffers that it would like to write over.
    pub targets: Vec<Value>,
    /// The previous op with a side effect.
    pub after: Option<NodeId>,
    /// The node that it was merged into.
    pub merged_into: Option<NodeId>,
}

#[derive(Default)]
pub struct Graph {
    pub ops: Vec<Op>,
    /// In an order that runs, until groups are merged. The terminator is last.
    pub nodes: Vec<Node>,
    /// The nodes that stand on their own, in an order that runs.
    pub order: Vec<NodeId>,
    pub maker: FxHashMap<Value, NodeId>,
    pub readers: FxHashMap<Value, Vec<NodeId>>,
}

impl Graph {
    pub fn resolve(&self, mut id: NodeId) -> NodeId {
        while let Some(next) = self.nodes[id].merged_into {
            id = next;
        }
        id
    }

    pub fn maker_of(&self, value: Value) -> Option<NodeId> {
        self.maker.get(&value).map(|&id| self.resolve(id))
    }

    /// The other nodes that must run before this one.
    pub fn needs(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let node = &self.nodes[id];
        node.reads
            .iter()
            .filter_map(|read| self.maker_of(read.value))
            .chain(node.after)
            .filter(move |&other| other != id)
    }

    pub fn readers_of(&self, value: Value) -> impl DoubleEndedIterator<Item = NodeId> {
        self.readers.get(&value).into_iter().flatten().map(|&id| self.resolve(id))
    }

    pub fn is_read_outside(&self, value: Value, id: NodeId) -> bool {
        self.readers_of(value).any(|reader| reader != id)
    }

    pub fn plain_ops(&self) -> impl Iterator<Item = Op> {
        self.nodes
            .iter()
            .filter(|node| node.group.is_none() && node.merged_into.is_none())
            .map(|node| self.ops[node.position])
    }
}
