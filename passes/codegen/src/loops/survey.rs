//! A dry run of a loop kernel over symbolic counters, from which its schedule is chosen.

use hloc_dialects::ir::Element;
use hloc_dialects::ops::Extent;
use hloc_dialects::ops::{COSTLY, Root};

use super::elements::Elements;
use super::graph::{Atom, Node, Source};
use super::index::{AtomId, Index};
use super::writes::{Output, Write};

pub struct Survey {
    pub elements: Elements,
    /// One for each of the extents surveyed.
    pub counters: Vec<AtomId>,
    /// For each output.
    pub writes: Vec<Vec<Write>>,
    /// Indices that are needed only below a limit.
    limited: Vec<(Index, Extent)>,
}

impl Survey {
    /// `extents` is another way to cut the row-major order of `domain`.
    pub fn new(outputs: &[Output], domain: &[i64], extents: &[i64]) -> Self {
        Self::of_part(outputs, domain, extents, &extents.iter().map(|&extent| (0, extent)).collect::<Vec<_>>())
    }

    /// Covers only `start..end` of each extent.
    pub fn of_part(outputs: &[Output], domain: &[i64], extents: &[i64], part: &[(i64, i64)]) -> Self {
        let mut elements = Elements::new(true);
        let (counters, at): (Vec<AtomId>, Vec<Index>) =
            part.iter().map(|&(start, end)| elements.graph.counter(start, end)).unzip();
        for output in outputs {
            // What an initial value reads must not be overwritten either.
            if let Root::Accumulate(op, _) = output.root {
                elements.of(op.operand(1), &[]);
            }
        }
        let point = elements.reshaped(&at, extents, domain);
        let writes = outputs.iter().map(|output| output.writes(&mut elements, &point)).collect();
        let limited = |(axis, limit): (usize, &Option<Extent>)| {
            Some((
                elements.graph.flatten(&point[axis..], &domain[axis..]),
                limit.as_ref()?.stepped(domain[axis + 1..].iter().product(), 0),
            ))
        };
        let limited =
            outputs.iter().take(1).flat_map(|output| output.limits.iter().enumerate()).filter_map(limited).collect();
        Self { elements, counters, writes, limited }
    }

    /// How far the loop along `dim` is needed. Of the loops that make up an axis, only the outermost `first` or later is cut.
    pub fn limit(&self, dim: usize, first: usize) -> Option<Extent> {
        self.limited.iter().find_map(|(index, limit)| {
            let is_plain = index.terms.iter().all(|term| term.1 > 0 && self.counters.contains(&term.0));
            let is_outermost = (first..dim).all(|outer| index.coefficient(self.counters[outer]) == 0);
            Some(index.coefficient(self.counters[dim]))
                .filter(|&step| step > 0 && is_plain && is_outermost)
                .map(|step| limit.divided(step))
        })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.elements.graph.nodes.iter().map(|entry| &entry.node)
    }

    /// The addresses read and written, each with whether it is written.
    fn addresses(&self) -> impl Iterator<Item = (&Index, bool)> {
        let loads = self
            .nodes()
            .filter_map(|node| if let Node::Load { address, .. } = node { Some((address, false)) } else { None });
        loads.chain(self.writes.iter().flatten().map(|write| (&write.address, true)))
    }

    /// The divisions that the indices still need.
    pub fn quotients(&self) -> Vec<(&Index, i64)> {
        let mut pending: Vec<&Index> = self.outer_indices().collect();
        let (mut seen, mut found) = (vec![false; self.elements.graph.atoms.len()], Vec::new());
        while let Some(index) = pending.pop() {
            for &(atom, _) in &index.terms {
                if let (Atom::Quotient(dividend, divisor), false) = (&self.elements.graph.atoms[atom].atom, seen[atom])
                {
                    seen[atom] = true;
                    pending.push(dividend);
                    found.push((dividend, *divisor));
                }
            }
        }
        found
    }

    fn outer_indices(&self) -> impl Iterator<Item = &Index> {
        let tested = self.nodes().filter_map(|node| match node {
            Node::Position(index) | Node::NotNegative(index) => Some(index),
            _ => None,
        });
        self.addresses().map(|(address, _)| address).chain(tested).chain(self.limited.iter().map(|limited| &limited.0))
    }

    /// Whether the loop at `outer` and the next one, of `inner_extent` trips, can be one loop with no division.
    pub fn can_join(&self, outer: usize, inner_extent: i64) -> bool {
        let mut indices = self.outer_indices().chain(self.quotients().into_iter().map(|(dividend, _)| dividend));
        indices.all(|index| {
            index.coefficient(self.counters[outer]) == inner_extent * index.coefficient(self.counters[outer + 1])
        })
    }

    /// The step of an index along a loop; `None` if it depends on the counter in another way.
    pub fn stride(&self, index: &Index, dim: usize) -> Option<i64> {
        let counter = self.counters[dim];
        let is_indirect =
            |term: &(AtomId, i64)| term.0 != counter && self.elements.graph.atoms[term.0].variables.contains(&counter);
        (!index.terms.iter().any(is_indirect)).then(|| index.coefficient(counter))
    }

    fn node_cost(node: &Node) -> i64 {
        match node {
            Node::Compute(kind, _) => kind.cost(),
            Node::Load { .. } | Node::Position(_) | Node::NotNegative(_) => 1,
            _ => 0,
        }
    }

    /// Instructions in the text of one point.
    pub fn size(&self) -> i64 {
        self.nodes().map(Self::node_cost).sum::<i64>() + self.writes.iter().flatten().count() as i64
    }

    /// Whether a costly function is computed anew at each step along `dim`.
    pub fn is_costly_along(&self, dim: usize) -> bool {
        self.elements
            .graph
            .nodes
            .iter()
            .any(|entry| Self::node_cost(&entry.node) >= COSTLY && entry.variables.contains(&self.counters[dim]))
    }

    /// Instructions run for one point, counting the trips of folds.
    pub fn work(&self) -> i64 {
        let graph = &self.elements.graph;
        let trips = |id: &AtomId| if self.counters.contains(id) { 1 } else { graph.atoms[*id].range.1 + 1 };
        let run = graph
            .nodes
            .iter()
            .map(|entry| entry.variables.iter().map(trips).fold(Self::node_cost(&entry.node), i64::saturating_mul));
        run.fold(self.writes.iter().flatten().count() as i64, i64::saturating_add)
    }

    /// The instructions that one vector of `lanes` along `dim` costs beyond [`size`](Self::size).
    pub fn shuffle_cost(&self, dim: usize, lanes: i64) -> i64 {
        let cost = |(address, written): (&Index, bool)| match self.stride(address, dim) {
            Some(0 | 1) => 0,
            Some(-1) => 1,
            Some(2..=4) => 3,
            _ => lanes * if written { 3 } else { 2 },
        };
        self.addresses().map(cost).sum()
    }

    /// How many of the vectors of `lanes` along `dim` that one step reads and writes may begin between two such vectors.
    pub fn misaligned(&self, dim: usize, lanes: i64) -> i64 {
        let is_misaligned = |address: &Index| {
            let others = address.terms.iter().filter(|term| term.0 != self.counters[dim]).map(|term| term.1);
            self.stride(address, dim) == Some(1) && others.chain([address.offset]).any(|step| step % lanes != 0)
        };
        self.addresses().filter(|(address, _)| is_misaligned(address)).count() as i64
    }

    /// Whether some load has its lanes along `vector` far apart, but its neighbours along `dim` side by side.
    pub fn crosses(&self, dim: usize, vector: usize) -> bool {
        let is_far = |address: &Index| self.stride(address, vector).is_some_and(|stride| stride.abs() > 4);
        self.addresses().any(|(address, written)| !written && is_far(address) && self.stride(address, dim) == Some(1))
    }

    /// The element that should fill a vector register: the narrowest float, else the widest integer.
    pub fn main_element(&self) -> Element {
        let varying = self.elements.graph.nodes.iter().filter(|entry| !entry.variables.is_empty());
        let written = self.writes.iter().flatten().map(|write| self.elements.graph.nodes[write.values[0]].element);
        let elements: Vec<Element> = varying.map(|entry| entry.element).chain(written).collect();
        let float = [Element::F32, Element::F64].into_iter().find(|float| elements.contains(float));
        float.or(elements.into_iter().max_by_key(|element| element.bits())).unwrap_or(Element::F32)
    }

    /// The positions along `dim` where a pad's or a concatenation's choice changes.
    pub fn breaks(&self, dim: usize) -> Vec<i64> {
        let change = |node: &Node| match node {
            Node::NotNegative(Index { terms, offset, .. }) if terms.len() == 1 && terms[0].0 == self.counters[dim] => {
                let step = terms[0].1;
                Some(if step > 0 { -offset.div_euclid(step) } else { offset.div_euclid(-step) + 1 })
            }
            _ => None,
        };
        self.nodes().filter_map(change).collect()
    }

    /// Whether an output may overwrite an operand: each point reads it only where the same point then writes.
    pub fn may_overwrite(&self, outputs: &[Output], output: usize, operand: usize) -> bool {
        let is_harmless = |node: &Node| match node {
            Node::Load { source, address, .. } if *source == Source::Operand(operand) => {
                self.writes[output].iter().any(|write| write.address == *address)
            }
            _ => true,
        };
        matches!(outputs[output].root, Root::Store(_)) && self.nodes().all(is_harmless)
    }
}
