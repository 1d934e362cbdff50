//! Turns one class of parts into a stage: its values, its derivatives, and where each instance reads and writes.

use hloc_dialects::ir::{Element, Literal, Shape};
use hloc_dialects::ops::stages::{Input, Signed, Stage, Step, Write};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};

use super::elimination::{Edge, Network, Order};
use super::expressions::{Expression, Expressions};
use super::grouping::{Class, Target};
use super::trace::{Graph, Node};

/// The result, and the position in it, that stores a derivative by a seed.
pub type Locate<'a> = &'a dyn Fn(usize, u32) -> Option<(usize, i64)>;

pub struct Program<'a> {
    graph: &'a Graph,
    class: &'a Class,
    /// For each node of the form: its number among the leaves, and its value unless it is linear.
    leaves: Vec<usize>,
    values: Vec<Option<Signed>>,
}

/// A stage whose reads name the graph's sources, and the derivatives that are constants, with their places.
pub type Written = (Stage, Vec<(f64, Write)>);

impl<'a> Program<'a> {
    pub fn write(graph: &'a Graph, class: &'a Class, element: Element, fuses: bool, locate: Locate) -> Option<Written> {
        let mut program = Self { graph, class, leaves: Vec::new(), values: Vec::new() };
        let network = program.network(element);
        let mut shrunk = network.clone();
        shrunk.shrink(0)?;
        let attempt = |(start, order): (&Network, Order)| {
            let mut network = start.clone();
            network.finish(order)?;
            let (writes, constants) = program.writes(&mut network, locate);
            let schedule =
                network.expressions.schedule(&writes.iter().map(|write| write.value).collect::<Vec<_>>(), fuses);
            tracing::trace!(?order, steps = schedule.1.len(), "one way to a stage's derivatives");
            Some((network.expressions, schedule, writes, constants))
        };
        let ways = [
            (&shrunk, Order::Greedy),
            (&shrunk, Order::Forward),
            (&shrunk, Order::Backward),
            (&network, Order::Forward),
        ];
        let (expressions, schedule, writes, constants) =
            ways.into_iter().filter_map(attempt).min_by_key(|way| way.1.1.len())?;
        Some((program.stage(expressions, schedule, writes), constants))
    }

    /// What a leaf is in each instance.
    fn across(&self, leaf: usize) -> impl Iterator<Item = Node> {
        self.class.instances.iter().map(move |instance| self.graph.nodes[instance.leaves[leaf] as usize])
    }

    /// The vertices are the form's nodes, and then its outputs.
    fn network(&mut self, element: Element) -> Network {
        let form = &self.class.form;
        let (mut network, mut leaf) =
            (Network::new(Expressions::new(element), form.nodes.len() + form.outputs.len()), 0);
        for (vertex, node) in (0..).zip(&form.nodes) {
            self.leaves.push(leaf);
            let value = match *node {
                Node::Seed(_) => None,
                Node::Apply { operator, .. } => self.apply(&mut network, vertex, operator.into(), node.operands()),
                _ => Some(network.expressions.intern(match self.across(leaf).next() {
                    Some(first @ Node::Constant(bits, element)) if self.across(leaf).all(|other| other == first) => {
                        Expression::Constant(bits, element)
                    }
                    _ => Expression::Leaf(leaf),
                })),
            };
            self.values.push(value);
            leaf += usize::from(node.operands().is_empty());
        }
        let one = network.expressions.number(1.0);
        for (output, terms) in (form.nodes.len() as u32..).zip(&form.outputs) {
            for term in terms.iter().filter(|term| self.values[term.number()].is_none()) {
                network.connect(
                    term.number() as u32,
                    output,
                    Edge { factor: one.negated_if(term.is_negated()), mask: None },
                );
            }
        }
        network
    }

    /// A node's value, or else the edges into it.
    fn apply(&self, network: &mut Network, vertex: u32, operator: usize, operands: &[u32]) -> Option<Signed> {
        let operator = &self.graph.operators[operator];
        let x: Vec<Option<Signed>> = operands.iter().map(|&operand| self.values[operand as usize]).collect();
        if let Some(values) = x.iter().copied().collect::<Option<Vec<_>>>() {
            return Some(network.expressions.apply(operator, &values));
        }
        let (one, coefficient) = (network.expressions.number(1.0), x.iter().flatten().next().copied());
        for at in (0..x.len()).filter(|&at| x[at].is_none()) {
            let (factor, mask) = match (&operator.kind, coefficient) {
                (Kind::Binary(BinaryOp::Mul), Some(factor)) => (factor, None),
                (Kind::Binary(BinaryOp::Div), Some(divisor)) => {
                    (network.expressions.apply(operator, &[one, divisor]), None)
                }
                (Kind::Select, Some(choice)) => (one, Some(if at == 1 { choice } else { network.not(choice) })),
                (Kind::Unary(UnaryOp::Neg), _) => (one.negated_if(true), None),
                (kind, _) => (one.negated_if(*kind == Kind::Binary(BinaryOp::Sub) && at == 1), None),
            };
            network.connect(operands[at], vertex, Edge { factor, mask });
        }
        None
    }

    /// One write for each result that some instance's place is in.
    fn spread(value: Signed, places: &[Option<(usize, i64)>]) -> Vec<Write> {
        let mut results: Vec<usize> = places.iter().flatten().map(|place| place.0).collect();
        results.sort_unstable();
        results.dedup();
        let position = |place: &Option<(usize, i64)>, result| place.filter(|at| at.0 == result).map_or(-1, |at| at.1);
        let write = |result| Write { value, result, positions: places.iter().map(|at| position(at, result)).collect() };
        results.into_iter().map(write).collect()
    }

    fn writes(&self, network: &mut Network, locate: Locate) -> (Vec<Write>, Vec<(f64, Write)>) {
        let (Class { form, instances }, mut writes, mut constants) = (self.class, Vec::new(), Vec::new());
        for (output, terms) in form.outputs.iter().enumerate() {
            let targets = instances.iter().map(|instance| instance.targets[output]);
            let values = terms.iter().filter_map(|term| self.values[term.number()]);
            if let Some(value) = values.reduce(|x, y| network.expressions.add(x, y)) {
                let place = |target| match target {
                    Target::Value { result, position } => Some((result, position as i64)),
                    Target::Derivative(_) => None,
                };
                writes.extend(Self::spread(value, &targets.map(place).collect::<Vec<_>>()).into_iter().map(|x| (0, x)));
                continue;
            }
            for (seed, value) in network.derivatives((form.nodes.len() + output) as u32) {
                let place = |pair| match pair {
                    (Target::Derivative(derivative), Node::Seed(seed)) => locate(derivative, seed),
                    _ => None,
                };
                let places: Vec<_> = targets.clone().zip(self.across(self.leaves[seed as usize])).map(place).collect();
                for write in Self::spread(value, &places) {
                    match network.expressions.as_number(value) {
                        Some(number) => constants.push((number, write)),
                        None => writes.push((seed + 1, write)),
                    }
                }
            }
        }
        // The derivatives by one seed share the most.
        writes.sort_by_key(|write| write.0);
        (writes.into_iter().map(|write| write.1).collect(), constants)
    }

    fn input(&self, expression: Expression) -> Input {
        let shape = |element| Shape::new(&[self.class.instances.len() as i64], element);
        let leaf = match expression {
            Expression::Constant(bits, element) => return Input::Constant(Literal::from_bits(&shape(element), [bits])),
            Expression::Leaf(leaf) => leaf,
            Expression::Step(_) => unreachable!("a step is no input"),
        };
        let numbers = self.across(leaf).map(|node| match node {
            Node::Constant(bits, _) => bits,
            Node::Read { position, .. } => position.into(),
            _ => unreachable!("seeds have no value"),
        });
        match self.across(leaf).next() {
            Some(Node::Constant(_, element)) => Input::Constant(Literal::from_bits(&shape(element), numbers)),
            Some(Node::Read { source, .. }) => {
                Input::Read { operand: source as usize, positions: numbers.map(|at| at as i64).collect() }
            }
            _ => unreachable!("seeds have no value"),
        }
    }

    fn stage(
        &self,
        expressions: Expressions,
        (inputs, steps): (Vec<usize>, Vec<(usize, Step)>),
        mut writes: Vec<Write>,
    ) -> Stage {
        let mut numbers = vec![0; expressions.all.len()];
        inputs
            .iter()
            .chain(steps.iter().map(|step| &step.0))
            .enumerate()
            .for_each(|(number, &at)| numbers[at] = number);
        let renumbered = |x: Signed| Signed::new(numbers[x.number()]).negated_if(x.is_negated());
        writes.iter_mut().for_each(|write| write.value = renumbered(write.value));
        // Neighbours in a result can then be moved together.
        writes.sort_by_key(|write| (write.result, write.positions[write.positions.len() / 2]));
        Stage {
            instances: self.class.instances.len(),
            inputs: inputs.iter().map(|&at| self.input(expressions.all[at])).collect(),
            steps: steps.iter().map(|&(_, step)| Step { operands: step.operands.map(renumbered), ..step }).collect(),
            operators: expressions.operators,
            writes,
        }
    }
}
