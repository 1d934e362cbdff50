//! The scalar expressions of a loop kernel. Equal expressions are one node, so shared work is done once.

use std::rc::Rc;

use hloc_dialects::ir::{Element, Literal};
use hloc_dialects::ops::{BinaryOp, Kind};
use rustc_hash::FxHashMap;

use super::index::{AtomId, Index, gcd};

pub type NodeId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// The counter of one loop. The number tells loops apart.
    Counter(usize),
    /// The lane of a vector of this many.
    Lane(i64),
    /// Of an index that is never negative.
    Quotient(Index, i64),
    /// An integer from the data, clamped to the atom's range.
    Data(NodeId, (i64, i64)),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Operand(usize),
    Table(Literal),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Bits(u64),
    /// Outside the buffer, which only happens where a select discards it, the value is arbitrary.
    Load {
        source: Source,
        count: i64,
        address: Index,
    },
    Position(Index),
    NotNegative(Index),
    Compute(Kind, Vec<NodeId>),
    /// A vector with one scalar in each lane of `lane`.
    Packed {
        lane: AtomId,
        scalars: Vec<NodeId>,
    },
    /// What a fold's loop carries into a trip.
    Carry {
        counter: AtomId,
        position: usize,
    },
    Fold {
        counter: AtomId,
        inits: Vec<NodeId>,
        next: Vec<NodeId>,
    },
    FoldResult {
        fold: NodeId,
        position: usize,
    },
}

/// The counters and lanes that something depends on, sorted.
pub type Variables = Rc<[AtomId]>;

pub struct AtomEntry {
    pub atom: Atom,
    pub range: (i64, i64),
    pub variables: Variables,
}

pub struct NodeEntry {
    pub node: Node,
    pub element: Element,
    pub variables: Variables,
}

#[derive(Default)]
pub struct Graph {
    pub atoms: Vec<AtomEntry>,
    pub nodes: Vec<NodeEntry>,
    atom_ids: FxHashMap<Atom, AtomId>,
    node_ids: FxHashMap<(Node, Element), NodeId>,
}

fn union<'a>(sets: impl IntoIterator<Item = &'a Variables>) -> Variables {
    let mut all: Vec<AtomId> = sets.into_iter().flat_map(|set| set.iter().copied()).collect();
    all.sort_unstable();
    all.dedup();
    all.into()
}

impl Graph {
    fn atom(&mut self, atom: Atom, range: (i64, i64)) -> Index {
        let id = self.atom_ids.get(&atom).copied().unwrap_or_else(|| {
            let id = self.atoms.len();
            let variables = match &atom {
                Atom::Counter(_) | Atom::Lane(_) => [id].into(),
                Atom::Quotient(index, _) => self.variables_of(index),
                Atom::Data(node, _) => self.nodes[*node].variables.clone(),
            };
            self.atom_ids.insert(atom.clone(), id);
            self.atoms.push(AtomEntry { atom, range, variables });
            id
        });
        Index::of_atom(id, range)
    }

    /// A new counter for `start..end`, and its value, which is a constant if there is one trip.
    pub fn counter(&mut self, start: i64, end: i64) -> (AtomId, Index) {
        let id = self.atoms.len();
        (id, self.atom(Atom::Counter(id), (start, end - 1)).within((start, end - 1)))
    }

    pub fn lane(&mut self, lanes: i64) -> Index {
        if lanes == 1 { Index::constant(0) } else { self.atom(Atom::Lane(lanes), (0, lanes - 1)) }
    }

    pub fn clamped(&mut self, node: NodeId, low: i64, high: i64) -> Index {
        let element = self.nodes[node].element;
        match self.nodes[node].node {
            _ if low == high => Index::constant(low),
            Node::Bits(bits) if element.is_unsigned() => Index::constant(bits.min(high as u64) as i64),
            Node::Bits(bits) => Index::constant(element.extend(bits).clamp(low, high)),
            Node::Position(ref index) if index.range.0 >= low && index.range.1 <= high => index.clone(),
            _ => self.atom(Atom::Data(node, (low, high)), (low, high)),
        }
    }

    pub fn variables_of(&self, index: &Index) -> Variables {
        union(index.terms.iter().map(|term| &self.atoms[term.0].variables))
    }

    /// How many lanes something with these variables has.
    pub fn lanes(&self, variables: &[AtomId]) -> i64 {
        let lanes = |&id: &AtomId| if let Atom::Lane(lanes) = self.atoms[id].atom { Some(lanes) } else { None };
        variables.iter().find_map(lanes).unwrap_or(1)
    }

    pub fn sum_of_terms(&self, terms: Vec<(AtomId, i64)>, offset: i64) -> Index {
        let mut range = (offset, offset);
        for &(atom, coefficient) in &terms {
            let (low, high) = self.atoms[atom].range;
            let ends = [low, high].map(|end| end.saturating_mul(coefficient));
            range = (range.0.saturating_add(ends[0].min(ends[1])), range.1.saturating_add(ends[0].max(ends[1])));
        }
        Index { terms, offset, range }
    }

    pub fn add(&self, x: &Index, y: &Index) -> Index {
        let sum = x.plus(y);
        self.sum_of_terms(sum.terms, sum.offset).within(sum.range)
    }

    /// Rounds down.
    pub fn quotient(&mut self, x: &Index, divisor: i64) -> Index {
        let range = (x.range.0.div_euclid(divisor), x.range.1.div_euclid(divisor));
        if range.0 == range.1 {
            return Index::constant(range.0);
        }
        if divisor == 1 {
            return x.clone();
        }
        // With `x = g * whole + rest` and `rest` inside one multiple of `g`, the rest cannot carry.
        let mut factors: Vec<i64> = x.terms.iter().map(|term| gcd(term.1, divisor)).filter(|&g| g > 1).collect();
        factors.sort_unstable();
        for g in factors.into_iter().rev() {
            let (whole, rest): (Vec<_>, Vec<_>) = x.terms.iter().partition(|term| term.1 % g == 0);
            let rest = self.sum_of_terms(rest, x.offset);
            if rest.range.0.div_euclid(g) == rest.range.1.div_euclid(g) {
                let whole = whole.into_iter().map(|(atom, coefficient)| (atom, coefficient / g)).collect();
                let whole = self.sum_of_terms(whole, rest.range.0.div_euclid(g));
                return self.quotient(&whole, divisor / g).within(range);
            }
        }
        let (whole, rest): (Vec<_>, Vec<_>) = x.terms.iter().partition(|term| term.1 % divisor == 0);
        let rest = self.sum_of_terms(rest, x.offset);
        let carried = rest.range.0.div_euclid(divisor);
        let whole = self.sum_of_terms(whole.into_iter().map(|(atom, by)| (atom, by / divisor)).collect(), carried);
        let rest = rest.shifted(-carried * divisor);
        let top = rest.range.1 / divisor;
        let quotient = self.atom(Atom::Quotient(rest, divisor), (0, top));
        self.add(&whole, &quotient).within(range)
    }

    pub fn divide(&mut self, x: &Index, divisor: i64) -> (Index, Index) {
        let quotient = self.quotient(x, divisor);
        let remainder = self.add(x, &quotient.scaled(-divisor)).within((0, divisor - 1));
        (quotient, remainder)
    }

    /// The row-major position of `at`.
    pub fn flatten(&self, at: &[Index], dims: &[i64]) -> Index {
        at.iter().zip(dims).fold(Index::constant(0), |outer, (index, &size)| self.add(&outer.scaled(size), index))
    }

    /// Undoes [`flatten`](Self::flatten). What overflows stays in the first axis longer than 1.
    pub fn unflatten(&mut self, flat: &Index, dims: &[i64]) -> Vec<Index> {
        let mut stride: i64 = dims.iter().product();
        let mut outer: Option<Index> = None;
        let mut at = Vec::new();
        for &size in dims {
            if size == 1 {
                at.push(Index::constant(0));
                continue;
            }
            stride /= size;
            let quotient = self.quotient(flat, stride);
            at.push(match &outer {
                Some(outer) => self.add(&quotient, &outer.scaled(-size)).within((0, size - 1)),
                None => quotient.clone(),
            });
            outer = Some(quotient);
        }
        at
    }

    pub fn node(&mut self, node: Node, element: Element) -> NodeId {
        let key = (node, element);
        if let Some(&id) = self.node_ids.get(&key) {
            return id;
        }
        let of_nodes = |ids: &[NodeId]| union(ids.iter().map(|&id| &self.nodes[id].variables));
        let variables = match &key.0 {
            Node::Bits(_) => Variables::default(),
            Node::Load { address: index, .. } | Node::Position(index) | Node::NotNegative(index) => {
                self.variables_of(index)
            }
            Node::Compute(_, operands) => of_nodes(operands),
            Node::Packed { lane, scalars } => union([&of_nodes(scalars), &self.atoms[*lane].variables]),
            Node::Carry { counter, .. } => [*counter].into(),
            Node::Fold { counter, inits, next } => {
                of_nodes(&[&inits[..], next].concat()).iter().copied().filter(|id| id != counter).collect()
            }
            Node::FoldResult { fold, .. } => of_nodes(&[*fold]),
        };
        self.nodes.push(NodeEntry { node: key.0.clone(), element, variables });
        self.node_ids.insert(key, self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    pub fn find(&self, node: Node, element: Element) -> Option<NodeId> {
        self.node_ids.get(&(node, element)).copied()
    }

    pub fn truth(&mut self, value: bool) -> NodeId {
        self.node(Node::Bits(value.into()), Element::I1)
    }

    pub fn as_truth(&self, condition: NodeId) -> Option<bool> {
        if let Node::Bits(bits) = self.nodes[condition].node { Some(bits != 0) } else { None }
    }

    pub fn not_negative(&mut self, x: Index) -> NodeId {
        if x.range.0 >= 0 || x.range.1 < 0 {
            self.truth(x.range.0 >= 0)
        } else {
            self.node(Node::NotNegative(x), Element::I1)
        }
    }

    /// `x < limit`.
    pub fn below(&mut self, x: &Index, limit: i64) -> NodeId {
        self.not_negative(x.scaled(-1).shifted(limit - 1))
    }

    /// `0 <= x < count`.
    pub fn inside(&mut self, x: &Index, count: i64) -> NodeId {
        let tests = [self.not_negative(x.clone()), self.below(x, count)];
        self.both(tests[0], tests[1])
    }

    pub fn both(&mut self, x: NodeId, y: NodeId) -> NodeId {
        match (self.as_truth(x), self.as_truth(y)) {
            (Some(false), _) | (_, Some(true)) => x,
            (Some(true), _) | (_, Some(false)) => y,
            _ => self.binary(BinaryOp::And, x, y),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, x: NodeId, y: NodeId) -> NodeId {
        self.node(Node::Compute(Kind::Binary(op), vec![x, y]), self.nodes[x].element)
    }

    /// The factors of a product of floats.
    pub fn as_product(&self, x: NodeId) -> Option<[NodeId; 2]> {
        match &self.nodes[x].node {
            Node::Compute(Kind::Binary(BinaryOp::Mul), factors) if self.nodes[x].element.is_float() => {
                Some([factors[0], factors[1]])
            }
            _ => None,
        }
    }

    pub fn convert(&mut self, x: NodeId, element: Element) -> NodeId {
        if self.nodes[x].element == element { x } else { self.node(Node::Compute(Kind::Convert, vec![x]), element) }
    }
}

/// Atoms as `a0`, `a1`, ..., and nodes by their numbers.
impl std::fmt::Display for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        (0..).zip(&self.atoms).try_for_each(|(id, it)| writeln!(f, "  a{id} = {:?} in {:?}", it.atom, it.range))?;
        (0..).zip(&self.nodes).try_for_each(|(id, it)| writeln!(f, "  {id}: {} = {:?}", it.element, it.node))
    }
}
