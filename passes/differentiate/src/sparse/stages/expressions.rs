//! The scalar program of one stage while it is built. Equal expressions are one, and signs and ones cost nothing.

use hloc_common::fold;
use hloc_dialects::ir::Element;
use hloc_dialects::ops::stages::{Operator, Signed, Step};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Expression {
    /// The same for every instance.
    Constant(u64, Element),
    /// One of the form's leaves.
    Leaf(usize),
    Step(Step),
}

#[derive(Clone)]
pub struct Expressions {
    pub all: Vec<Expression>,
    pub operators: Vec<Operator>,
    known: FxHashMap<Expression, Signed>,
    /// That of the derivatives.
    pub element: Element,
}

/// The operators that every program starts with, by their numbers.
const ADD: usize = 0;
const MULTIPLY: usize = 1;
const FMA: usize = 2;

pub fn plain(x: Signed) -> Signed {
    Signed::new(x.number())
}

impl Expressions {
    pub fn new(element: Element) -> Self {
        let kinds = [Kind::Binary(BinaryOp::Add), Kind::Binary(BinaryOp::Mul), Kind::Fma];
        let operators = kinds.map(|kind| Operator { kind, from: element, to: element }).to_vec();
        Self { all: Vec::new(), operators, known: FxHashMap::default(), element }
    }

    pub fn intern(&mut self, expression: Expression) -> Signed {
        *self.known.entry(expression).or_insert_with(|| {
            self.all.push(expression);
            Signed::new(self.all.len() - 1)
        })
    }

    /// Rounded to the element. Its sign is kept apart.
    pub fn number(&mut self, value: f64) -> Signed {
        self.intern(Expression::Constant(self.element.encode(value.abs()), self.element)).negated_if(value < 0.0)
    }

    pub fn as_number(&self, x: Signed) -> Option<f64> {
        let Expression::Constant(bits, element) = self.all[x.number()] else { return None };
        Some(if x.is_negated() { -element.decode(bits) } else { element.decode(bits) })
    }

    fn step(&mut self, operator: usize, x: &[Signed]) -> Signed {
        let mut operands = [Signed::default(); 3];
        operands[..x.len()].copy_from_slice(x);
        if matches!(self.operators[operator].kind, Kind::Binary(BinaryOp::Add | BinaryOp::Mul)) {
            operands[..2].sort_unstable_by_key(|operand| operand.number());
        }
        self.intern(Expression::Step(Step { operator, operands }))
    }

    /// Exactly as the operator computes it.
    pub fn apply(&mut self, operator: &Operator, x: &[Signed]) -> Signed {
        let bits = |x: &Signed| match self.all[x.number()] {
            Expression::Constant(bits, element) => Some(bits ^ u64::from(x.is_negated()) << (element.bits() - 1)),
            _ => None,
        };
        let known = x.iter().map(bits).collect::<Option<Vec<_>>>();
        if let Some(bits) = known.and_then(|bits| fold::element(&operator.kind, &bits, operator.from, operator.to)) {
            return self.intern(Expression::Constant(bits, operator.to));
        }
        let (is_own, is_negated) = (operator.to == self.element, x.iter().filter(|x| x.is_negated()).count() == 1);
        match operator.kind {
            Kind::Unary(UnaryOp::Neg) if is_own => x[0].negated_if(true),
            Kind::Binary(BinaryOp::Sub) if is_own => self.step(ADD, &[x[0], x[1].negated_if(true)]),
            Kind::Binary(BinaryOp::Mul) if is_own => {
                self.step(MULTIPLY, &[plain(x[0]), plain(x[1])]).negated_if(is_negated)
            }
            _ => {
                let known = self.operators.iter().position(|other| other == operator);
                self.operators.extend(known.is_none().then(|| operator.clone()));
                self.step(known.unwrap_or(self.operators.len() - 1), x)
            }
        }
    }

    pub fn multiply(&mut self, x: Signed, y: Signed) -> Signed {
        match (self.as_number(x), self.as_number(y)) {
            (Some(x), Some(y)) => self.number(x * y),
            (Some(factor), None) => self.scale(y, factor),
            (None, Some(factor)) => self.scale(x, factor),
            _ => self.step(MULTIPLY, &[plain(x), plain(y)]).negated_if(x.is_negated() != y.is_negated()),
        }
    }

    /// Constant factors in a row become one.
    fn scale(&mut self, x: Signed, factor: f64) -> Signed {
        let factor = if x.is_negated() { -factor } else { factor };
        if factor == 0.0 || factor.abs() == 1.0 {
            return if factor == 0.0 { self.number(0.0) } else { plain(x).negated_if(factor < 0.0) };
        }
        if let Expression::Step(Step { operator: MULTIPLY, operands }) = self.all[x.number()]
            && let Some((inner, other)) = (0..2).find_map(|at| Some((self.as_number(operands[at])?, operands[1 - at])))
            && (factor * inner).abs().log2().abs() < 64.0
        {
            return self.scale(other, factor * inner);
        }
        let size = self.number(factor.abs());
        self.step(MULTIPLY, &[plain(x), size]).negated_if(factor < 0.0)
    }

    pub fn add(&mut self, x: Signed, y: Signed) -> Signed {
        match (self.as_number(x), self.as_number(y)) {
            (Some(x), Some(y)) => self.number(x + y),
            (Some(0.0), _) => y,
            (_, Some(0.0)) => x,
            _ if x == y => self.scale(x, 2.0),
            _ => {
                let is_negated = std::cmp::min_by_key(x, y, |x| x.number()).is_negated();
                self.step(ADD, &[x.negated_if(is_negated), y.negated_if(is_negated)]).negated_if(is_negated)
            }
        }
    }

    fn operands<'a>(&self, step: &'a Step) -> &'a [Signed] {
        &step.operands[..self.operators[step.operator].arity()]
    }

    /// The leaves and constants that `roots` need, and the steps, each soon before its first use.
    /// With `fuses`, a product that only sums use becomes part of them.
    pub fn schedule(&self, roots: &[Signed], fuses: bool) -> (Vec<usize>, Vec<(usize, Step)>) {
        let (mut uses, mut is_kept) = (vec![0u32; self.all.len()], vec![!fuses; self.all.len()]);
        roots.iter().for_each(|root| (uses[root.number()], is_kept[root.number()]) = (1, true));
        let mut steps: Vec<Option<Step>> = vec![None; self.all.len()];
        for (at, expression) in self.all.iter().enumerate().rev() {
            if let (Expression::Step(step), 1..) = (expression, uses[at]) {
                for operand in self.operands(step) {
                    uses[operand.number()] += 1;
                    is_kept[operand.number()] |= step.operator != ADD;
                }
                steps[at] = Some(*step);
            }
        }
        for at in 0..steps.len() {
            let Some(Step { operator: ADD, operands: [x, y, _] }) = steps[at] else { continue };
            let product = |(x, addend): (Signed, Signed)| {
                let product = steps[x.number()].filter(|step| step.operator == MULTIPLY && !is_kept[x.number()])?;
                Some((uses[x.number()], [product.operands[0].negated_if(x.is_negated()), product.operands[1], addend]))
            };
            if let Some((_, operands)) = [(y, x), (x, y)].into_iter().filter_map(product).min_by_key(|fused| fused.0) {
                steps[at] = Some(Step { operator: FMA, operands });
            }
        }

        let (mut inputs, mut order, mut is_done) = (Vec::new(), Vec::new(), vec![false; steps.len()]);
        let mut pending: Vec<usize> = roots.iter().rev().map(|root| root.number()).collect();
        while let Some(&at) = pending.last() {
            let operands = steps[at].as_ref().map_or(&[][..], |step| self.operands(step));
            if let Some(operand) = operands.iter().rev().find(|operand| !is_done[operand.number()]) {
                pending.push(operand.number());
                continue;
            }
            pending.pop();
            match steps[at] {
                _ if std::mem::replace(&mut is_done[at], true) => {}
                Some(step) => order.push((at, step)),
                None => inputs.push(at),
            }
        }
        (inputs, order)
    }
}
