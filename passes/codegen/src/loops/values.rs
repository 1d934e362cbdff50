//! Turns a graph's nodes into code. Each is written once, in the outermost loop that has all it needs.

use crate::sizes::Sizes;
use hloc_dialects::ir::Op;
use hloc_dialects::ir::{Element, Type, Value};
use rustc_hash::FxHashMap;

use super::elements::Elements;
use super::graph::{Atom, Node, NodeId, Source};
use super::index::{AtomId, Index};
use crate::builder::{Code, IntTest, Pointer, lanes_of, register_type};
use crate::elementwise;

pub struct Values {
    pub elements: Elements,
    pub sizes: Sizes,
    operands: Vec<Pointer>,
    /// The end of each open loop body, outermost first, with the loop's counter.
    scopes: Vec<(Option<AtomId>, Code)>,
    nodes: FxHashMap<NodeId, Vec<Value>>,
    carries: FxHashMap<AtomId, Vec<Value>>,
    atoms: FxHashMap<AtomId, Value>,
    /// Scalar indices, by the lane they are taken at.
    indices: FxHashMap<(Index, i64), Value>,
}

impl Values {
    pub fn new(b: &Code, kernel: Op, operands: Vec<Pointer>) -> Self {
        let (nodes, carries, atoms, indices) = Default::default();
        let mut elements = Elements::new(b.target().optimize);
        elements.has_fma = b.target().optimize && b.target().has_fma;
        Self {
            elements,
            sizes: Sizes::load(b, kernel, &operands),
            operands,
            scopes: vec![(None, b.clone())],
            nodes,
            carries,
            atoms,
            indices,
        }
    }

    pub fn open_loop(&mut self, b: &Code, counter: AtomId, value: Value) {
        self.atoms.insert(counter, value);
        self.scopes.push((Some(counter), b.clone()));
    }

    pub fn close_loop(&mut self) {
        self.scopes.pop();
    }

    /// Reads now whatever data an index depends on.
    pub fn prepare(&mut self, index: &Index) {
        self.index(index, 0);
    }

    fn depth(&self, variables: &[AtomId]) -> usize {
        self.scopes
            .iter()
            .rposition(|(counter, _)| counter.is_some_and(|counter| variables.contains(&counter)))
            .unwrap_or(0)
    }

    fn code_for(&self, variables: &[AtomId]) -> Code {
        self.scopes[self.depth(variables)].1.clone()
    }

    pub fn lanes_of_index(&self, index: &Index) -> i64 {
        self.elements.graph.lanes(&self.elements.graph.variables_of(index))
    }

    /// The step of an index from lane to lane; `None` if it has none.
    pub fn lane_stride(&self, index: &Index) -> Option<i64> {
        let graph = &self.elements.graph;
        let varying = index.terms.iter().filter(|term| graph.lanes(&graph.atoms[term.0].variables) > 1);
        varying.map(|&(atom, step)| matches!(graph.atoms[atom].atom, Atom::Lane(_)).then_some(step)).sum()
    }

    /// An index's value in one lane.
    pub fn index(&mut self, index: &Index, lane: i64) -> Value {
        let graph = &self.elements.graph;
        let (lanes, mut terms): (Vec<_>, Vec<_>) =
            index.terms.iter().partition(|term| matches!(graph.atoms[term.0].atom, Atom::Lane(_)));
        let offset = index.offset + lanes.iter().map(|term: &(AtomId, i64)| term.1 * lane).sum::<i64>();
        let index = Index { terms: terms.clone(), offset, range: index.range };
        let variables = graph.variables_of(&index);
        let lane = if graph.lanes(&variables) == 1 { 0 } else { lane };
        if let Some(&known) = self.indices.get(&(index.clone(), lane)) {
            return known;
        }
        let b = self.code_for(&variables);
        // The deepest term is added last, so that the rest of the sum is hoisted and shared.
        let deepest = (0..terms.len()).max_by_key(|&at| self.depth(&graph.atoms[terms[at].0].variables));
        let value = match deepest {
            None => b.index(offset),
            Some(_) if offset != 0 => b.add(self.index(&Index { offset: 0, ..index.clone() }, lane), offset),
            Some(_) if terms.len() == 1 && terms[0].1 == 1 => self.atom(&b, terms[0].0, lane),
            Some(at) => {
                let (atom, step) = terms.remove(at);
                let term = b.mul(self.index(&Index::of_atom(atom, index.range), lane), step);
                b.add(term, self.index(&Index { terms, ..index.clone() }, lane))
            }
        };
        self.indices.insert((index, lane), value);
        value
    }

    fn atom(&mut self, b: &Code, atom: AtomId, lane: i64) -> Value {
        match self.elements.graph.atoms[atom].atom.clone() {
            Atom::Counter(_) => self.atoms[&atom],
            Atom::Lane(_) => b.index(lane),
            Atom::Quotient(dividend, divisor) => b.udiv(self.index(&dividend, lane), divisor),
            Atom::Data(node, _) => {
                let clamped = self.data(b, atom);
                let widen = if self.elements.graph.nodes[node].element.is_signed() { Code::sext } else { Code::zext };
                widen(b, b.extract(clamped, lane), Type::integer(64))
            }
        }
    }

    /// A data atom in all lanes, as `i32` where that is enough.
    fn data(&mut self, b: &Code, atom: AtomId) -> Value {
        let Atom::Data(node, (low, high)) = self.elements.graph.atoms[atom].atom else { unreachable!("a data atom") };
        if let Some(&known) = self.atoms.get(&atom) {
            return known;
        }
        let element = self.elements.graph.nodes[node].element;
        let ty = Type::integer(if element.bits() <= 32 && high.max(-low) < i32::MAX.into() { 32 } else { 64 });
        let clamped = if element.is_signed() {
            b.min(b.max(b.sext(self.value(node), ty), low), high)
        } else {
            let wide = b.zext(self.value(node), ty);
            b.select(b.icmp(IntTest::Ult, wide, high), wide, high)
        };
        self.atoms.insert(atom, clamped);
        clamped
    }

    /// An index's value in all its lanes.
    fn index_vector(&mut self, b: &Code, index: &Index, ty: Type) -> Value {
        let lanes = self.lanes_of_index(index);
        match self.lane_stride(index) {
            Some(0) => b.trunc(self.index(index, 0), ty),
            Some(stride) => {
                let steps: Vec<i64> = (0..lanes).map(|lane| lane * stride).collect();
                b.add(b.lane_constants(&steps, ty), b.trunc(self.index(index, 0), ty))
            }
            None => b.from_lanes(&(0..lanes).map(|lane| b.trunc(self.index(index, lane), ty)).collect::<Vec<_>>()),
        }
    }

    fn index_type(&self, index: &Index) -> Type {
        let fits = index.range.0 >= i32::MIN.into() && index.range.1 <= i32::MAX.into();
        Type::integer(if fits && self.lanes_of_index(index) > 1 { 32 } else { 64 })
    }

    /// A condition on indices in one lane, without going through a vector.
    pub fn condition_in_lane(&mut self, b: &Code, condition: NodeId, lane: i64) -> Value {
        match self.elements.graph.nodes[condition].node.clone() {
            Node::NotNegative(index) => b.ge(self.index(&index, lane), 0),
            Node::Compute(_, both) => {
                b.and(self.condition_in_lane(b, both[0], lane), self.condition_in_lane(b, both[1], lane))
            }
            _ => self.value(condition),
        }
    }

    /// A scalar where the node is the same in every lane.
    pub fn value(&mut self, node: NodeId) -> Value {
        self.results(node)[0]
    }

    fn results(&mut self, id: NodeId) -> Vec<Value> {
        if let Some(known) = self.nodes.get(&id) {
            return known.clone();
        }
        let entry = &self.elements.graph.nodes[id];
        let (node, element, variables) = (entry.node.clone(), entry.element, entry.variables.clone());
        let b = &self.code_for(&variables);
        if let Some(value) = self.select_lazily(b, id) {
            self.nodes.insert(id, vec![value]);
            return vec![value];
        }
        let results = match node {
            Node::Bits(bits) => vec![b.bits(bits, element, 1)],
            Node::Load { source, count, address } => {
                let pointer = match source {
                    Source::Operand(operand) => self.operands[operand],
                    Source::Table(literal) => b.table(literal),
                };
                for (load, value) in self.load_with_neighbours(b, pointer, id) {
                    self.nodes.entry(load).or_insert(vec![value]);
                }
                self.nodes.get(&id).cloned().unwrap_or_else(|| vec![self.load(b, pointer, count, &address)])
            }
            Node::Position(index) => vec![self.index_vector(b, &index, register_type(element, 1))],
            Node::NotNegative(index) => vec![b.ge(self.index_vector(b, &index, self.index_type(&index)), 0)],
            Node::Compute(kind, operands) => {
                let from = self.elements.graph.nodes[operands[operands.len() - 1]].element;
                let values: Vec<Value> = operands.into_iter().map(|operand| self.value(operand)).collect();
                vec![elementwise::emit(b, &kind, &widened(b, &values, 1), from, element)]
            }
            Node::Packed { scalars, .. } => {
                vec![b.from_lanes(&scalars.into_iter().map(|scalar| self.value(scalar)).collect::<Vec<_>>())]
            }
            Node::Carry { counter, position } => vec![self.carries[&counter][position]],
            Node::FoldResult { fold, position } => vec![self.results(fold)[position]],
            Node::Fold { counter, inits, next } => {
                let inits: Vec<Value> = inits.into_iter().map(|init| self.value(init)).collect();
                let inits = widened(b, &inits, self.fold_lanes(&variables));
                let (lanes, trips) = (lanes_of(inits[0].ty()), self.elements.graph.atoms[counter].range.1 + 1);
                let trips = self.sizes.count(b, self.elements.fold_limits.get(&counter), trips);
                let deeper = self.scopes.split_off(self.depth(&variables) + 1);
                let results = b.fold_range((0, trips, 1), &inits, |b, trip, carries| {
                    self.carries.insert(counter, carries.to_vec());
                    self.open_loop(b, counter, trip);
                    let next = next.iter().map(|&node| b.splat(self.value(node), lanes)).collect();
                    self.close_loop();
                    next
                });
                self.scopes.extend(deeper);
                results
            }
        };
        self.nodes.insert(id, results.clone());
        results
    }

    /// A fold is as wide as its own indices, or as the carries of the folds around it.
    fn fold_lanes(&self, variables: &[AtomId]) -> i64 {
        let around =
            variables.iter().filter_map(|counter| self.carries.get(counter)).map(|carries| lanes_of(carries[0].ty()));
        around.fold(self.elements.graph.lanes(variables), i64::max)
    }

    /// Never reads outside the `count` elements of the buffer.
    fn load(&mut self, b: &Code, pointer: Pointer, count: i64, address: &Index) -> Value {
        let (lanes, safe) = (self.lanes_of_index(address), address.lies_in(count));
        let picks = |first: i64, stride: i64| (0..lanes).map(|lane| (first + lane * stride) as i32).collect::<Vec<_>>();
        let has_masked_loads = b.target().has_feature("avx") && pointer.element.bytes() >= 4;
        match self.lane_stride(address) {
            Some(1) if safe => return b.load(pointer, self.index(address, 0), lanes),
            Some(1) if has_masked_loads => {
                let at = self.index_vector(
                    b,
                    address,
                    self.index_type(&address.plus(&Index { range: (0, count), ..Index::constant(0) })),
                );
                return b.load_masked(pointer, self.index(address, 0), b.icmp(IntTest::Ult, at, count));
            }
            Some(-1) if safe => {
                let forward = b.load(pointer, self.index(address, lanes - 1), lanes);
                return b.shuffle(forward, forward, &picks(lanes - 1, -1));
            }
            // Neighbours read the same whole rows, which LLVM then loads once.
            Some(stride @ 2..=4) if safe && pointer.element != Element::I1 => {
                let within = address.offset.rem_euclid(stride);
                if address.range.0 - within >= 0 && address.range.1 - within + stride <= count {
                    let rows = b.load(pointer, self.index(&address.shifted(-within), 0), lanes * stride);
                    return b.shuffle(rows, rows, &picks(within, stride));
                }
            }
            _ => {}
        }
        let one = |lane: i64| {
            let at = self.index(address, lane);
            b.load(pointer, if safe { at } else { b.select(b.icmp(IntTest::Ult, at, count), at, 0) }, 1)
        };
        b.from_lanes(&(0..lanes).map(one).collect::<Vec<_>>())
    }

    /// Stores what `finish` makes of each value and, if it asks, of what the buffer holds there.
    pub fn write(&mut self, b: &Code, to: Pointer, addresses: &[Index], values: Vec<Value>, finish: Finish) {
        let (first, lanes) = (&addresses[0], self.lanes_of_index(&addresses[0]));
        let row = self.lane_stride(first).filter(|row| (2..=4).contains(row)).unwrap_or(1);
        for (addresses, values) in addresses.chunks(row as usize).zip(values.chunks(row as usize)) {
            // Short rows are interleaved in registers and stored whole.
            if row > 1 && addresses.iter().cloned().eq((0..row).map(|at| addresses[0].shifted(at))) {
                let (columns, at) = (b.concatenate(&widened(b, values, lanes)), self.index(&addresses[0], 0));
                let picks: Vec<i32> = (0..lanes * row).map(|at| (at % row * lanes + at / row) as i32).collect();
                b.store(to, at, finish(b.shuffle(columns, columns, &picks), &|| b.load(to, at, lanes * row)));
                continue;
            }
            for (address, &value) in addresses.iter().zip(values) {
                if lanes == 1 || self.lane_stride(address) == Some(1) {
                    let at = self.index(address, 0);
                    b.store(to, at, finish(b.splat(value, lanes), &|| b.load(to, at, lanes)));
                    continue;
                }
                for lane in 0..lanes {
                    let at = self.index(address, lane);
                    b.store(to, at, finish(b.extract(value, lane), &|| b.load(to, at, 1)));
                }
            }
        }
    }
}

type Finish<'a> = &'a dyn Fn(Value, &dyn Fn() -> Value) -> Value;

/// The values with one lane count: the widest among them, and at least `lanes`.
pub fn widened(b: &Code, values: &[Value], lanes: i64) -> Vec<Value> {
    let lanes = values.iter().map(|value| lanes_of(value.ty())).fold(lanes, i64::max);
    values.iter().map(|&value| b.splat(value, lanes)).collect()
}
