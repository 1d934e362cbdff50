//! Joins groups into kernels with several results: a producer with its consumer, and readers of one large value.

use hloc_dialects::ir::Value;
use hloc_dialects::ops::{Root, SMALL_REDUCTION};
use rustc_hash::FxHashSet;

use super::graph::{Graph, Group, NodeId};
use super::inlining::KERNEL_SIZE;

/// Groups further apart in the order are left alone, which keeps the pass linear and buffers short-lived.
const DISTANCE: usize = 300;
/// More buffers than this in one loop overrun the registers and the cache's ways.
const STREAMS: usize = 40;

struct Merger<'a> {
    graph: &'a mut Graph,
    /// Each node's place in `graph.order`, where merged nodes leave holes until the end.
    rank: Vec<usize>,
}

pub fn merge_groups(graph: &mut Graph) {
    let mut merger = Merger { rank: (0..graph.nodes.len()).collect(), graph };
    for newest in 0..merger.rank.len() {
        while merger.merge_once(merger.graph.resolve(newest), newest) {}
    }
    graph.order.retain(|&id| graph.nodes[id].merged_into.is_none());
}

impl Merger<'_> {
    fn group(&self, id: NodeId) -> Option<&Group> {
        self.graph.nodes[id].group.as_ref()
    }

    /// Merges `id` with one of the nodes up to `newest`, if any will do.
    fn merge_once(&mut self, id: NodeId, newest: NodeId) -> bool {
        let Some(group) = self.group(id) else { return false };
        let graph = &*self.graph;
        let is_large =
            |value: &Value| value.shape().count() * SMALL_REDUCTION >= group.points && value.shape().count() >= 64;
        let shared =
            graph.nodes[id].reads.iter().filter(|read| read.aligned > 0).map(|read| read.value).filter(is_large);
        let siblings = shared.flat_map(|value| graph.readers_of(value).rev().filter(|&other| other <= newest).take(8));
        let mut producers: Vec<NodeId> = graph.needs(id).collect();
        producers.sort_by_key(|&other| std::cmp::Reverse(self.rank[other]));
        let mut seen = FxHashSet::from_iter([id]);
        let candidates: Vec<NodeId> =
            producers.into_iter().chain(siblings).filter(|&other| seen.insert(other)).collect();
        candidates.into_iter().any(|other| {
            let (early, late) = if self.rank[other] < self.rank[id] { (other, id) } else { (id, other) };
            self.try_merge(early, late)
        })
    }

    fn try_merge(&mut self, early: NodeId, late: NodeId) -> bool {
        let Some((axes, size)) = self.shared_axes(early, late) else { return false };
        let Some(mut between) = self.needed_between(early, late) else { return false };
        // A kernel that read a buffer both before and after an update in place would need a copy of it.
        if between
            .iter()
            .copied()
            .chain(self.graph.needs(late))
            .any(|writer| writer != early && self.reads_target(early, writer))
            || self.graph.needs(early).any(|writer| self.reads_target(late, writer))
        {
            return false;
        }

        // What `late` needs moves in front of the merged group.
        let (start, end) = (self.rank[early], self.rank[late]);
        between.sort_by_key(|&id| self.rank[id]);
        let moved: FxHashSet<NodeId> = between.iter().copied().collect();
        between.extend(self.graph.order[start..=end].iter().filter(|id| !moved.contains(id)));
        for (rank, id) in (start..).zip(between) {
            (self.graph.order[rank], self.rank[id]) = (id, rank);
        }

        let node = &mut self.graph.nodes[late];
        node.merged_into = Some(early);
        let (group, reads, targets) =
            (node.group.take().expect("a group"), std::mem::take(&mut node.reads), std::mem::take(&mut node.targets));
        let node = &mut self.graph.nodes[early];
        node.targets.extend(targets);
        for read in reads {
            match node.reads.iter_mut().find(|known| known.value == read.value) {
                Some(known) => known.aligned = known.aligned.min(read.aligned),
                None => node.reads.push(read),
            }
        }
        let merged = node.group.as_mut().expect("a group");
        merged.members.extend(group.members);
        merged.roots.extend(group.roots);
        merged.domain.truncate(axes);
        (merged.points, merged.size, merged.work) = (merged.points.max(group.points), size, size as f64);
        true
    }

    /// How many leading axes the two groups can loop over together, and the size of the code then.
    fn shared_axes(&self, early: NodeId, late: NodeId) -> Option<(usize, i64)> {
        let (first, second) = (self.group(early)?, self.group(late)?);
        if self.rank[late] - self.rank[early] > DISTANCE || first.points == 0 || second.points == 0 {
            return None;
        }
        let mut axes = first.domain.iter().zip(&second.domain).take_while(|(x, y)| x == y).count();
        for read in self.graph.nodes[late].reads.iter().filter(|read| self.graph.maker_of(read.value) == Some(early)) {
            let is_target = self.graph.nodes[late].targets.contains(&read.value.base());
            if is_target || !matches!(Root::of(read.value, true), Root::Store(_)) {
                return None;
            }
            axes = axes.min(read.aligned);
        }
        let looped: i64 = first.domain[..axes].iter().product();
        let unrolled = first.points.max(second.points) / looped;
        // An axis that fills vectors by itself is better looped over than unrolled.
        let is_awkward = unrolled < 4 || unrolled <= SMALL_REDUCTION && unrolled % 4 != 0;
        if unrolled > 1 && !(is_awkward && axes > 0 && first.domain[axes - 1] >= 16) {
            return None;
        }
        let grown = |group: &Group| group.size.max(group.work as i64 * group.domain[axes..].iter().product::<i64>());
        let size = grown(first) + grown(second);
        let streams = self.streams(early, late);
        if size > 2 * KERNEL_SIZE || streams > STREAMS {
            tracing::debug!(size, streams, "two loop kernels would be too large as one");
            return None;
        }
        (!self.reads_target(early, late) && !self.reads_target(late, early)).then_some((axes, size))
    }

    fn streams(&self, early: NodeId, late: NodeId) -> usize {
        let is_outside = |value: &Value| ![Some(early), Some(late)].contains(&self.graph.maker_of(*value));
        let reads = [early, late].into_iter().flat_map(|id| &self.graph.nodes[id].reads).map(|read| read.value);
        reads.filter(is_outside).filter(|value| value.shape().count() > 1).collect::<FxHashSet<_>>().len()
    }

    /// Whether `reader` reads a buffer that `writer` updates in place, which in one kernel would take a copy.
    fn reads_target(&self, reader: NodeId, writer: NodeId) -> bool {
        self.graph.nodes[reader].reads.iter().any(|read| self.graph.nodes[writer].targets.contains(&read.value.base()))
    }

    /// The nodes behind `early` that `late` needs; `None` if one of them needs `early`.
    fn needed_between(&self, early: NodeId, late: NodeId) -> Option<Vec<NodeId>> {
        let mut found: FxHashSet<NodeId> = FxHashSet::default();
        let mut pending = vec![late];
        while let Some(id) = pending.pop() {
            for need in self.graph.needs(id) {
                if need == early && id != late {
                    return None;
                }
                if self.rank[need] > self.rank[early] && found.insert(need) {
                    pending.push(need);
                }
            }
        }
        Some(found.into_iter().collect())
    }
}
