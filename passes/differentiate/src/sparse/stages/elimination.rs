//! The Jacobian of one stage, by eliminating the inner vertices of its linear graph.
//!
//! Each edge holds a partial derivative. Removing a vertex joins each edge into it with each edge out of it, so no
//! seed is ever multiplied. Front to back that is forward mode, and back to front reverse mode; other orders often cost less.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hloc_dialects::ir::Element;
use hloc_dialects::ops::stages::{Operator, Signed};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::expressions::Expressions;

/// An order that needs more products than this is given up.
const MOST_PRODUCTS: usize = 600_000;

/// Where `mask` is false the derivative is zero, even if a factor is infinite, as behind a `select`.
#[derive(Clone, Copy)]
pub struct Edge {
    pub factor: Signed,
    pub mask: Option<Signed>,
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// Always the vertex that adds the fewest edges.
    Greedy,
    Forward,
    Backward,
}

/// Vertices are numbered so that edges go up.
#[derive(Clone)]
pub struct Network {
    pub expressions: Expressions,
    incoming: Vec<FxHashMap<u32, Edge>>,
    outgoing: Vec<FxHashSet<u32>>,
    products: usize,
}

impl Network {
    pub fn new(expressions: Expressions, vertices: usize) -> Self {
        let (incoming, outgoing) = (vec![FxHashMap::default(); vertices], vec![FxHashSet::default(); vertices]);
        Self { expressions, incoming, outgoing, products: 0 }
    }

    fn logic(&mut self, kind: Kind, x: &[Signed]) -> Signed {
        self.expressions.apply(&Operator { kind, from: Element::I1, to: Element::I1 }, x)
    }

    pub fn not(&mut self, mask: Signed) -> Signed {
        self.logic(Kind::Unary(UnaryOp::Not), &[mask])
    }

    fn value(&mut self, edge: Edge) -> Signed {
        let Some(mask) = edge.mask else { return edge.factor };
        let (element, zero) = (self.expressions.element, self.expressions.number(0.0));
        self.expressions.apply(&Operator { kind: Kind::Select, from: element, to: element }, &[mask, edge.factor, zero])
    }

    pub fn connect(&mut self, from: u32, to: u32, mut edge: Edge) {
        if let Some(old) = self.incoming[to as usize].get(&from).copied() {
            let mut terms = [old.factor, edge.factor];
            if old.mask != edge.mask {
                terms = [self.value(old), self.value(edge)];
                edge.mask = old.mask.zip(edge.mask).map(|(x, y)| self.logic(Kind::Binary(BinaryOp::Or), &[x, y]));
            }
            edge.factor = self.expressions.add(terms[0], terms[1]);
        }
        self.incoming[to as usize].insert(from, edge);
        self.outgoing[from as usize].insert(to);
    }

    /// Gives the vertices whose edges have changed.
    fn eliminate(&mut self, vertex: u32) -> Option<Vec<u32>> {
        let sources = std::mem::take(&mut self.incoming[vertex as usize]);
        let targets = std::mem::take(&mut self.outgoing[vertex as usize]);
        self.products += sources.len() * targets.len();
        (self.products <= MOST_PRODUCTS).then_some(())?;
        sources.keys().for_each(|&source| _ = self.outgoing[source as usize].remove(&vertex));
        for &target in &targets {
            let second = self.incoming[target as usize].remove(&vertex)?;
            for (&source, first) in &sources {
                let mask = match (first.mask, second.mask) {
                    (Some(x), Some(y)) if x != y => Some(self.logic(Kind::Binary(BinaryOp::And), &[x, y])),
                    (x, y) => x.or(y),
                };
                let factor = self.expressions.multiply(first.factor, second.factor);
                self.connect(source, target, Edge { factor, mask });
            }
        }
        Some(sources.into_keys().chain(targets).collect())
    }

    /// How many more edges there would be without it, at most. `None` for a seed or an output.
    fn growth(&self, vertex: u32) -> Option<i64> {
        let (sources, targets) =
            (self.incoming[vertex as usize].len() as i64, self.outgoing[vertex as usize].len() as i64);
        Some(sources * targets - sources - targets).filter(|_| sources > 0 && targets > 0)
    }

    /// Eliminates vertices, the cheapest first, while they add at most `limit` edges.
    pub fn shrink(&mut self, limit: i64) -> Option<()> {
        let entry = |network: &Self, vertex: u32| Some(Reverse((network.growth(vertex)?, vertex)));
        let mut queue: BinaryHeap<_> =
            (0..self.incoming.len() as u32).filter_map(|vertex| entry(self, vertex)).collect();
        while let Some(Reverse((growth, vertex))) = queue.pop().filter(|first| first.0.0 <= limit) {
            if self.growth(vertex) == Some(growth) {
                let changed = self.eliminate(vertex)?;
                queue.extend(changed.into_iter().filter_map(|vertex| entry(self, vertex)));
            }
        }
        Some(())
    }

    pub fn finish(&mut self, order: Order) -> Option<()> {
        let mut inner: Vec<u32> =
            (0..self.incoming.len() as u32).filter(|&vertex| self.growth(vertex).is_some()).collect();
        match order {
            Order::Greedy => return self.shrink(i64::MAX),
            Order::Forward => {}
            Order::Backward => inner.reverse(),
        }
        inner.into_iter().try_for_each(|vertex| self.eliminate(vertex).map(drop))
    }

    /// The derivative of an output by each seed that it depends on, once no inner vertex is left.
    pub fn derivatives(&mut self, output: u32) -> Vec<(u32, Signed)> {
        let edges = std::mem::take(&mut self.incoming[output as usize]);
        edges.into_iter().map(|(seed, edge)| (seed, self.value(edge))).collect()
    }
}
