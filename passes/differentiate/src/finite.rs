//! The method `"fd"`: forward differences, `(f(x + h) - f(x)) / h`, as in Catalyst. It needs no Enzyme.

use hloc_common::batch::stacked;
use hloc_dialects::ir::{Element, Shape, Value};
use hloc_dialects::ops::gradient::{Derivative, DerivativeOp};
use hloc_dialects::ops::{Builder, pick};
use hloc_dialects::{Error, Result};

use crate::engine::Engine;
use crate::scope::Scope;

/// Catalyst's step for `f64`, and about the square root of the precision for narrower types.
fn default_step(element: Element) -> f64 {
    match element {
        Element::F64 => 1e-7,
        Element::F32 => 2f64.powi(-11),
        _ => 2f64.powi(-4),
    }
}

/// The callee's results and the derivatives. `operands` are its arguments and the seeds.
pub fn differences(
    engine: &mut Engine,
    b: &Builder,
    derivative: &Derivative,
    step: Option<f64>,
    (inputs, seeds): (&[Value], &[Value]),
) -> Result<(Vec<Value>, Vec<Value>)> {
    let (arguments, outputs) = (pick(inputs, &derivative.arguments), derivative.callee.signature().1);
    let results = derivative.results.iter().filter_map(|&index| outputs[index].shape());
    let elements: Vec<Element> =
        arguments.iter().map(|x| x.element()).chain(results.map(|shape| shape.element)).collect();
    if elements.iter().any(|element| element.is_complex()) {
        return Err(Error::at(b.loc, "the method \"fd\" takes real numbers only; use \"auto\""));
    }
    let step = step.unwrap_or_else(|| elements.into_iter().map(default_step).fold(0.0, f64::max));

    let scope = Scope::new(b, &[], |b, _| {
        let values = b.call(derivative.callee, inputs);
        let differences = Differences { derivative, inputs, base: pick(&values, &derivative.results), step };
        let derivatives = match derivative.op {
            DerivativeOp::Jvp => differences.along(b, derivative.arguments.iter().copied().zip(seeds.iter().copied())),
            DerivativeOp::Vjp => {
                derivative.arguments.iter().map(|&index| differences.contracted(b, index, seeds)).collect()
            }
            DerivativeOp::Grad | DerivativeOp::ValueAndGrad => {
                let columns: Vec<Vec<Value>> =
                    derivative.arguments.iter().map(|&index| differences.blocks(b, index)).collect();
                (0..derivative.results.len())
                    .flat_map(|result| columns.iter().map(move |blocks| blocks[result]))
                    .collect()
            }
        };
        [values, derivatives].concat()
    });
    engine.flatten(&scope)?;
    let mut values = scope.splice(b, &[]);
    let derivatives = values.split_off(outputs.len());
    Ok((values, derivatives))
}

struct Differences<'a> {
    derivative: &'a Derivative,
    inputs: &'a [Value],
    /// The differentiated results at the inputs themselves.
    base: Vec<Value>,
    step: f64,
}

impl Differences<'_> {
    /// The quotient of each result when some arguments move, each in its direction.
    fn along(&self, b: &Builder, directions: impl IntoIterator<Item = (usize, Value)>) -> Vec<Value> {
        let mut moved = self.inputs.to_vec();
        directions
            .into_iter()
            .for_each(|(index, direction)| moved[index] = b.add(moved[index], b.scale(direction, self.step)));
        let results = pick(&b.call(self.derivative.callee, &moved), &self.derivative.results);
        results
            .into_iter()
            .zip(&self.base)
            .map(|(after, &before)| b.div(b.sub(after, before), b.like(after, self.step)))
            .collect()
    }

    /// Stacks what `keep` makes of the quotients for each element of an argument. The results are like `models`.
    fn for_each_element(
        &self,
        b: &Builder,
        index: usize,
        models: &[Value],
        keep: impl FnOnce(&Builder, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let shape = self.inputs[index].shape();
        let starts: Vec<Value> = models.iter().map(|&model| b.full(&stacked(model, shape.count()), 0.0)).collect();
        if shape.count() == 0 {
            return starts;
        }
        b.for_loop(b.index(shape.count()), &starts, |b, element, stacks| {
            let positions = b.iota(&Shape::new(&[shape.count()], Element::I64), 0);
            let unit = b.convert(b.eq(positions, b.broadcast_to(element, &[shape.count()])), shape.element);
            let rows = keep(b, self.along(b, [(index, b.reshape(unit, &shape.dims))]));
            stacks.iter().zip(rows).map(|(&stack, row)| b.write_at(stack, 0, element, row)).collect()
        })
    }

    /// The Jacobian of each result by one argument.
    fn blocks(&self, b: &Builder, index: usize) -> Vec<Value> {
        let block = |stack: Value| {
            let dims = [&stack.dims()[1..], &self.inputs[index].dims()].concat();
            b.reshape(b.transpose(stack, &(1..stack.rank()).chain([0]).collect::<Vec<_>>()), &dims)
        };
        self.for_each_element(b, index, &self.base, |_, quotients| quotients).into_iter().map(block).collect()
    }

    /// The cotangent of one argument.
    fn contracted(&self, b: &Builder, index: usize, cotangents: &[Value]) -> Value {
        let (argument, zero) = (self.inputs[index], b.scalar(self.inputs[index].element(), 0.0));
        let stacks = self.for_each_element(b, index, &[zero], |b, quotients| {
            let term = |(quotient, &cotangent): (Value, &Value)| {
                b.convert(
                    b.sum(b.mul(quotient, cotangent), &(0..quotient.rank()).collect::<Vec<_>>()),
                    argument.element(),
                )
            };
            vec![quotients.into_iter().zip(cotangents).map(term).fold(zero, |sum, term| b.add(sum, term))]
        });
        b.reshape(stacks[0], &argument.dims())
    }
}
