//! The linearised program as one graph of operations on single elements.
//!
//! Whatever depends on a seed must be in the graph, and be linear. Any other op may stay a tensor op, which the graph reads.

use std::rc::Rc;

use hloc_common::dead::Liveness;
use hloc_dialects::ir::{Block, Element, Op, Value};
use hloc_dialects::ops::stages::Operator;
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp, pick};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::activity::dependents;
use crate::sparse::Linear;
use crate::sparse::elements::{Cell, Cells, Domain, Interpreter, count_of, is_known};

const MOST_NODES: usize = 32 << 20;
/// A sum of more terms than this is taken to run over the stages, and not to belong to one.
pub const LONG_SUM: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// Each use has its own, so that stages may differ in any of them.
    Constant(u64, Element),
    Read {
        source: u32,
        position: u32,
    },
    Seed(u32),
    Apply {
        operator: u16,
        arity: u8,
        operands: [u32; 3],
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Fixed,
    /// It depends on an argument of the derivative.
    Moving,
    Linear,
}

/// Operands come before their users.
pub struct Graph {
    pub nodes: Vec<Node>,
    pub roles: Vec<Role>,
    pub operators: Vec<Operator>,
    pub sources: Vec<Value>,
    block: Block,
    seeded: FxHashSet<Value>,
    /// The long sums that are followed all the same, each with its first node.
    totals: FxHashMap<Value, u32>,
}

pub struct Trace {
    pub graph: Graph,
    /// Arrays on the way to the function's results, which stages could compute in place of tensor ops.
    pub values: Vec<(Value, Cells)>,
    /// The node of each element of the derivatives; `None` for a zero.
    pub derivatives: Vec<Option<u32>>,
}

impl Node {
    pub fn operands(&self) -> &[u32] {
        if let Self::Apply { arity, operands, .. } = self { &operands[..usize::from(*arity)] } else { &[] }
    }
}

fn fits_a_register(element: Element) -> bool {
    matches!(element, Element::F32 | Element::F64 | Element::I1) || element.is_integer() && element.bits() >= 8
}

impl Graph {
    pub fn push(&mut self, node: Node, role: Role) -> u32 {
        self.nodes.push(node);
        self.roles.push(role);
        self.nodes.len() as u32 - 1
    }

    pub fn is_linear(&self, node: u32) -> bool {
        self.roles[node as usize] == Role::Linear
    }

    pub fn kind(&self, node: u32) -> Option<&Kind> {
        let Node::Apply { operator, .. } = self.nodes[node as usize] else { return None };
        Some(&self.operators[usize::from(operator)].kind)
    }

    pub fn node_of(&mut self, cell: Cell, element: Element) -> u32 {
        match cell {
            Cell::Known(bits) => self.push(Node::Constant(bits, element), Role::Fixed),
            Cell::Varies(node) => node,
        }
    }

    /// How often each node is used on the way to `roots`, up to 255.
    pub fn uses(&self, roots: impl Iterator<Item = u32>) -> Vec<u8> {
        let mut uses = vec![0u8; self.nodes.len()];
        let count = |uses: &mut [u8], node: u32| uses[node as usize] = uses[node as usize].saturating_add(1);
        roots.for_each(|root| count(&mut uses, root));
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if uses[at] > 0 {
                node.operands().iter().for_each(|&operand| count(&mut uses, operand));
            }
        }
        uses
    }

    /// The terms of a long sum that was followed.
    pub fn terms(&self, total: Value, root: u32) -> Option<Vec<u32>> {
        let (first, mut terms, mut pending) = (*self.totals.get(&total)?, Vec::new(), vec![root]);
        while let Some(node) = pending.pop() {
            match self.kind(node) {
                Some(Kind::Binary(BinaryOp::Add)) if node >= first => {
                    pending.extend(self.nodes[node as usize].operands().iter().rev())
                }
                _ => terms.push(node),
            }
        }
        Some(terms)
    }

    fn read(&mut self, value: Value, role: Role) -> Option<Vec<Cell>> {
        (self.nodes.len() + count_of(value) < MOST_NODES).then_some(())?;
        let source = self.sources.len() as u32;
        self.sources.push(value);
        let positions = 0..count_of(value) as u32;
        Some(positions.map(|position| Cell::Varies(self.push(Node::Read { source, position }, role))).collect())
    }

    fn stays_linear(&self, operator: &Operator, x: &[Cell]) -> bool {
        let is_linear = |at: usize| matches!(x[at], Cell::Varies(node) if self.is_linear(node));
        let or_zero =
            |at: usize| is_linear(at) || matches!(x[at], Cell::Known(bits) if operator.from.decode(bits) == 0.0);
        match operator.kind {
            Kind::Unary(UnaryOp::Neg) => true,
            Kind::Binary(BinaryOp::Add | BinaryOp::Sub) => or_zero(0) && or_zero(1),
            Kind::Binary(BinaryOp::Mul) => is_linear(0) != is_linear(1),
            Kind::Binary(BinaryOp::Div) => !is_linear(1),
            Kind::Select => or_zero(1) && or_zero(2),
            _ => false,
        }
    }
}

impl Domain for Graph {
    fn admit(&mut self, operator: &Operator) -> Option<u16> {
        use BinaryOp::{And, Complex, Or, Xor};
        let is_plain = match operator.kind {
            Kind::Binary(op) => op != Complex && (!operator.from.is_bool() || matches!(op, And | Or | Xor)),
            Kind::ReducePrecision { .. } => false,
            ref kind => kind.is_elementwise(),
        };
        (is_plain && fits_a_register(operator.from) && fits_a_register(operator.to)).then_some(())?;
        let known = self.operators.iter().position(|other| other == operator);
        self.operators.extend(known.is_none().then(|| operator.clone()));
        Some(known.unwrap_or(self.operators.len() - 1) as u16)
    }

    fn apply(&mut self, operator: u16, x: &[Cell]) -> Option<Cell> {
        let own = &self.operators[usize::from(operator)];
        match (&own.kind, x) {
            (Kind::Select, &[_, yes, no]) if yes == no => return Some(yes),
            (Kind::Convert, &[same]) if own.from == own.to => return Some(same),
            _ => {}
        }
        let role = |cell: &Cell| if let Cell::Varies(node) = *cell { self.roles[node as usize] } else { Role::Fixed };
        let (role, from, mut operands) = (x.iter().map(role).max()?, own.from, [0; 3]);
        (self.nodes.len() < MOST_NODES && (role != Role::Linear || self.stays_linear(own, x))).then_some(())?;
        operands.iter_mut().zip(x).for_each(|(operand, &cell)| *operand = self.node_of(cell, from));
        Some(Cell::Varies(self.push(Node::Apply { operator, arity: x.len() as u8, operands }, role)))
    }

    fn blend(&mut self, _: &[Cell]) -> Option<Cell> {
        None
    }

    /// Long sums and loops would tie the stages together.
    fn skip(&mut self, op: Op, inputs: &[Cells]) -> Option<Vec<Cells>> {
        if let Some(first) = op.results().first().and_then(|result| self.totals.get_mut(result)) {
            *first = self.nodes.len() as u32;
            return None;
        }
        (is_long(op) && !inputs.iter().all(|cells| is_known(cells))).then(|| self.stand_in(op)).flatten()
    }

    fn stand_in(&mut self, op: Op) -> Option<Vec<Cells>> {
        let is_apart = op.parent_block() == Some(self.block) && !op.results().iter().any(|x| self.seeded.contains(x));
        is_apart.then_some(())?;
        op.results().into_iter().map(|result| self.read(result, Role::Fixed).map(Rc::new)).collect()
    }
}

fn is_long(op: Op) -> bool {
    let terms = |axes: &[usize]| axes.iter().map(|&axis| op.operand(0).dims()[axis]).product::<i64>();
    match op.kind() {
        Kind::Reduce { axes } => terms(&axes) > LONG_SUM as i64,
        Kind::Dot(dims) => terms(&dims.lhs_contracting) > LONG_SUM as i64,
        kind => kind == Kind::While,
    }
}

/// The long sums that give one number which no derivative needs, as those of a Lagrangian do, and all that follows from them.
fn totals(block: Block, seeded: &FxHashSet<Value>) -> (Vec<Value>, FxHashSet<Value>) {
    let (mut totals, mut later) = (Vec::new(), FxHashSet::default());
    let is_sum = |op: &Op| op.regions().is_empty() || op.body().as_combiner() == Some(BinaryOp::Add);
    for op in block.body_ops().into_iter().filter(|&op| is_long(op) && !op.is_control()).filter(is_sum) {
        if count_of(op.result(0)) == 1 && !later.contains(&op.result(0)) {
            let own = dependents(block, &op.results());
            if own.is_disjoint(seeded) {
                totals.push(op.result(0));
                later.extend(own);
            }
        }
    }
    (totals, later)
}

/// `wanted` are the results that are used.
pub fn trace(linear: &Linear, wanted: &[usize], element: Element) -> Option<Trace> {
    let (block, (nodes, roles, operators, sources)) = (linear.scope.block, Default::default());
    let seeded = dependents(block, &linear.seeds());
    let (mut values, later) = totals(block, &seeded);
    let totals = values.iter().map(|&total| (total, 0)).collect();
    let mut interpreter = Interpreter::new(Graph { nodes, roles, operators, sources, block, seeded, totals });
    let returned = block.returned();
    let live = Liveness::of(block, &pick(&returned, wanted));
    let ops = linear.scope.holder.walk().into_iter();
    interpreter.exact = ops.filter(|op| op.results().into_iter().any(|result| live.has(result))).collect();

    let fixed = linear.scope.holder.captures().into_iter().map(|value| (value, Role::Fixed));
    for (value, role) in fixed.chain(linear.arguments().into_iter().map(|value| (value, Role::Moving))) {
        let cells = interpreter.domain.read(value, role)?;
        interpreter.bind(value, cells);
    }
    let mut numbers = 0..;
    for seed in linear.seeds() {
        let node = |number| Cell::Varies(interpreter.domain.push(Node::Seed(number), Role::Linear));
        let cells = numbers.by_ref().take(count_of(seed)).map(node).collect();
        interpreter.bind(seed, cells);
    }
    for value in pick(&returned, wanted).into_iter().filter(|value| value.defining_op().is_some()) {
        values.extend((!later.contains(&value) && !values.contains(&value)).then_some(value));
    }
    values.retain(|&value| live.has(value) && value.element() == element && value.block() == Some(block));
    block.terminator().set_operands(&[&values[..], &returned[linear.value_count..]].concat());
    let cells = interpreter.run(block);
    block.terminator().set_operands(&returned);
    let mut cells = cells?;
    let root = |cell: &Cell| match *cell {
        Cell::Known(bits) => (element.decode(bits) == 0.0).then_some(None),
        Cell::Varies(node) => interpreter.domain.is_linear(node).then_some(Some(node)),
    };
    let derivatives = cells.split_off(values.len()).iter().flat_map(|x| x.iter()).map(root).collect::<Option<_>>()?;
    let values = values.into_iter().zip(cells).filter(|_| !interpreter.lost_a_factor).collect();
    Some(Trace { graph: interpreter.domain, values, derivatives })
}
