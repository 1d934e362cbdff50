//! `hloc.stages`: short programs on single elements, each run for many instances.
//!
//! A stage numbers its values: first its inputs, then one for each step. Each element of a result is its `initial`
//! value plus all that is written to it. Steps are rows of a table and not ops, as a stage may have 100,000 of them.

use super::{Builder, Kind};
use crate::ir::{Attr, Element, Literal, Loc, Op, Shape, Type, Value};
use crate::op;

pub struct Stages {
    pub stages: Vec<Stage>,
    /// One for each result, of its shape.
    pub initial: Vec<Literal>,
}

#[derive(Default)]
pub struct Stage {
    pub instances: usize,
    pub operators: Vec<Operator>,
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    pub writes: Vec<Write>,
}

/// An elementwise op. `from` is the element of its last operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operator {
    pub kind: Kind,
    pub from: Element,
    pub to: Element,
}

pub enum Input {
    /// One element for each instance.
    Constant(Literal),
    /// A flat position in the operand for each instance.
    Read { operand: usize, positions: Vec<i64> },
}

/// A value's number, or its complement for the value negated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signed(i32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step {
    pub operator: usize,
    pub operands: [Signed; 3],
}

pub struct Write {
    pub value: Signed,
    pub result: usize,
    /// A flat position for each instance; -1 writes nothing.
    pub positions: Vec<i64>,
}

impl Signed {
    pub fn new(number: usize) -> Self {
        Self(number as i32)
    }

    pub fn number(self) -> usize {
        self.0.max(!self.0) as usize
    }

    pub fn is_negated(self) -> bool {
        self.0 < 0
    }

    pub fn negated_if(self, negate: bool) -> Self {
        if negate { Self(!self.0) } else { self }
    }
}

impl Operator {
    pub fn arity(&self) -> usize {
        match self.kind {
            Kind::Select | Kind::Clamp | Kind::Fma => 3,
            Kind::Binary(_) | Kind::Compare { .. } => 2,
            _ => 1,
        }
    }

    fn store(&self) -> Attr {
        let [from, to] = [self.from, self.to].map(|element| Attr::of_type(element.ty()));
        let (name, attrs) = (Attr::string(self.kind.name()), Attr::dictionary(&self.kind.attrs()));
        Attr::dictionary(&[("name", name), ("attributes", attrs), ("from", from), ("to", to)])
    }

    fn load(attr: Attr) -> Option<Self> {
        let element = |name| attr.get(name)?.as_type()?.as_element();
        let attrs = attr.get("attributes")?.as_dictionary()?;
        let sample = Op::new(attr.get("name")?.as_str()?, Loc::unknown(), &[], &[], &attrs, &[]);
        let kind = sample.is_elementwise().then(|| sample.kind());
        sample.erase();
        Some(Self { kind: kind.filter(Kind::is_elementwise)?, from: element("from")?, to: element("to")? })
    }
}

fn table(numbers: &[i64]) -> Attr {
    Literal::from_ints(&Shape::new(&[numbers.len() as i64], Element::I32), numbers).attr()
}

fn numbers(attr: Attr, name: &str) -> Option<Vec<i64>> {
    Some(attr.get(name)?.as_literal().filter(|literal| literal.element() == Element::I32)?.ints())
}

fn number(attr: Attr, name: &str) -> Option<usize> {
    attr.get(name)?.as_int()?.try_into().ok()
}

fn list<T>(attr: Option<Attr>, load: impl Fn(Attr) -> Option<T>) -> Option<Vec<T>> {
    attr?.as_array()?.into_iter().map(load).collect()
}

impl Stage {
    pub fn operands_of<'a>(&self, step: &'a Step) -> &'a [Signed] {
        &step.operands[..self.operators[step.operator].arity()]
    }

    /// The element of each value, given the op's operands.
    pub fn elements(&self, operands: &[Value]) -> Vec<Element> {
        let inputs = self.inputs.iter().map(|input| match input {
            Input::Constant(literal) => literal.element(),
            Input::Read { operand, .. } => operands[*operand].element(),
        });
        inputs.chain(self.steps.iter().map(|step| self.operators[step.operator].to)).collect()
    }

    fn store(&self) -> Attr {
        let input = |input: &Input| match input {
            Input::Constant(literal) => literal.attr(),
            Input::Read { operand, positions } => {
                Attr::dictionary(&[("operand", Attr::int(*operand as i64)), ("positions", table(positions))])
            }
        };
        let write = |write: &Write| {
            let [value, result] = [write.value.0.into(), write.result as i64].map(Attr::int);
            Attr::dictionary(&[("value", value), ("result", result), ("positions", table(&write.positions))])
        };
        let row = |step: &Step| [step.operator as i64].into_iter().chain(step.operands.map(|x| x.0.into()));
        Attr::dictionary(&[
            ("instances", Attr::int(self.instances as i64)),
            ("operators", Attr::array(&self.operators.iter().map(Operator::store).collect::<Vec<_>>())),
            ("inputs", Attr::array(&self.inputs.iter().map(input).collect::<Vec<_>>())),
            ("steps", table(&self.steps.iter().flat_map(row).collect::<Vec<_>>())),
            ("writes", Attr::array(&self.writes.iter().map(write).collect::<Vec<_>>())),
        ])
    }

    fn load(attr: Attr) -> Option<Self> {
        let read = |x: Attr| Some(Input::Read { operand: number(x, "operand")?, positions: numbers(x, "positions")? });
        let write = |x: Attr| {
            let value = Signed(x.get("value")?.as_int()?.try_into().ok()?);
            Some(Write { value, result: number(x, "result")?, positions: numbers(x, "positions")? })
        };
        let step =
            |row: &[i64]| Step { operator: row[0] as usize, operands: [1, 2, 3].map(|at| Signed(row[at] as i32)) };
        Some(Self {
            instances: number(attr, "instances").filter(|&count| count > 0)?,
            operators: list(attr.get("operators"), Operator::load)?,
            inputs: list(attr.get("inputs"), |x| x.as_literal().map(Input::Constant).or_else(|| read(x)))?,
            steps: numbers(attr, "steps")?.chunks_exact(4).map(step).collect(),
            writes: list(attr.get("writes"), write)?,
        })
    }

    /// Whether every number and position is in range, and every type agrees.
    fn fits(&self, op: Op) -> bool {
        let within = |positions: &[i64], first: i64, array: Option<&Value>| {
            let count = array.map_or(first, |array| array.shape().count());
            positions.len() == self.instances && positions.iter().all(|at| (first..count).contains(at))
        };
        let (operands, results) = (op.operands(), op.results());
        let input_fits = |input: &Input| match input {
            Input::Constant(literal) => literal.count() == self.instances,
            Input::Read { operand, positions } => within(positions, 0, operands.get(*operand)),
        };
        if !self.inputs.iter().all(input_fits) || self.steps.iter().any(|step| step.operator >= self.operators.len()) {
            return false;
        }
        let elements = self.elements(&operands);
        let is = |x: Signed, element: Element, before: usize| {
            x.number() < before && elements[x.number()] == element && (element.is_float() || !x.is_negated())
        };
        let step_fits = |(at, step): (usize, &Step)| {
            let Operator { kind, from, .. } = &self.operators[step.operator];
            let wanted = |operand: usize| if *kind == Kind::Select && operand == 0 { Element::I1 } else { *from };
            self.operands_of(step).iter().enumerate().all(|(n, &x)| is(x, wanted(n), self.inputs.len() + at))
        };
        let write_fits = |write: &Write| {
            within(&write.positions, -1, results.get(write.result))
                && is(write.value, results[write.result].element(), elements.len())
        };
        self.steps.iter().enumerate().all(step_fits) && self.writes.iter().all(write_fits)
    }
}

impl Stages {
    /// `None` if the op is malformed.
    pub fn of(op: Op) -> Option<Self> {
        let (stages, initial) = (list(op.attr("stages"), Stage::load)?, list(op.attr("initial"), Attr::as_literal)?);
        let all = Self { stages, initial };
        (all.result_types() == op.result_types() && all.stages.iter().all(|stage| stage.fits(op))).then_some(all)
    }

    fn result_types(&self) -> Vec<Type> {
        self.initial.iter().map(|literal| literal.shape().ty()).collect()
    }

    pub fn build(&self, b: &Builder, operands: &[Value]) -> Vec<Value> {
        let stages = Attr::array(&self.stages.iter().map(Stage::store).collect::<Vec<_>>());
        let initial = Attr::array(&self.initial.iter().map(|literal| literal.attr()).collect::<Vec<_>>());
        b.op(op::STAGES, operands, &self.result_types(), &[("stages", stages), ("initial", initial)], &[]).results()
    }
}
