//! The typed view of the `gradient` dialect's derivative ops, and what makes one well formed.

use super::elementwise::named_enum;
use super::{Builder, types_of};
use crate::ir::{Attr, DYNAMIC, Element, Literal, Op, Shape, Type, Value};
pub use crate::keys::{JVP_RULE, VJP_RULE};
use crate::{Result, op, refuse};

named_enum!(DerivativeOp {
    Grad op::GRAD,
    ValueAndGrad op::VALUE_AND_GRAD,
    Jvp op::JVP,
    Vjp op::VJP,
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Automatic,
    FiniteDifferences { step: Option<f64> },
}

#[derive(Clone, Debug)]
pub struct Derivative {
    pub op: DerivativeOp,
    pub method: Method,
    pub callee: Op,
    /// The callee's arguments to differentiate by.
    pub arguments: Vec<usize>,
    /// The callee's results to differentiate.
    pub results: Vec<usize>,
}

/// Whether this is a tensor of real or complex floats.
pub fn is_differentiable(ty: Type) -> bool {
    ty.shape().is_some_and(|shape| shape.element.is_float() || shape.element.is_complex())
}

pub fn differentiable_positions(types: &[Type]) -> Vec<usize> {
    (0..types.len()).filter(|&index| is_differentiable(types[index])).collect()
}

fn pick(types: &[Type], positions: &[usize]) -> Vec<Type> {
    positions.iter().map(|&index| types[index]).collect()
}

fn compatible(left: Type, right: Type) -> bool {
    let (Some(left), Some(right)) = (left.shape(), right.shape()) else { return left == right };
    let same_size = |(&x, &y): (&i64, &i64)| x == y || x == DYNAMIC || y == DYNAMIC;
    left.element == right.element && left.rank() == right.rank() && left.dims.iter().zip(&right.dims).all(same_size)
}

fn expect_types(op: Op, what: &str, found: &[Type], wanted: &[Type]) -> Result<()> {
    if found.len() != wanted.len() || !found.iter().zip(wanted).all(|(&x, &y)| compatible(x, y)) {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        refuse!(op, "{what} must be ({}), but are ({})", list(wanted), list(found));
    }
    Ok(())
}

/// Checks that `positions` name distinct float tensors among `types`. `what` is "argument" or "result".
pub fn check_positions(types: &[Type], positions: &[i64], what: &str, function: &str) -> Result<Vec<usize>, String> {
    for (seen, &position) in positions.iter().enumerate() {
        let Some(&ty) = usize::try_from(position).ok().and_then(|index| types.get(index)) else {
            return Err(format!("@{function} has no {what} {position}: it has {}, numbered from 0", types.len()));
        };
        if !is_differentiable(ty) {
            return Err(format!("{what} {position} of @{function} is {ty}, and only floats have derivatives"));
        }
        if positions[..seen].contains(&position) {
            return Err(format!("{what} {position} of @{function} is named twice"));
        }
    }
    if positions.is_empty() {
        return Err(format!("@{function} has no float {what} to differentiate"));
    }
    Ok(positions.iter().map(|&position| position as usize).collect())
}

impl Derivative {
    /// Decodes and verifies one of the [`DerivativeOp`]s. `find` looks a function up by its name.
    pub fn of(op: Op, find: impl Fn(&str) -> Option<Op>) -> Result<Self> {
        let Some(kind) = DerivativeOp::from_name(op.name()) else { refuse!(op, "{} is no derivative", op.name()) };
        let Some(name) = op.attr("callee").and_then(Attr::as_symbol) else {
            refuse!(op, "{} needs a 'callee'", op.name())
        };
        let Some(callee) = find(name).filter(|callee| callee.blocks().len() == 1) else {
            refuse!(op, "@{name} is not a function with a body in this module")
        };
        let (inputs, outputs) = callee.signature();
        if let Some(ty) = inputs.iter().chain(&outputs).find(|ty| ty.shape().is_none()) {
            refuse!(op, "a differentiated function takes and returns tensors, but @{name} has {ty}");
        }
        let positions = |attribute: &str, types: &[Type], default: Vec<usize>, what: &str| {
            let listed = match op.attr(attribute).map(Attr::as_ints) {
                Some(None) => refuse!(op, "'{attribute}' must be a list of integers"),
                Some(Some(listed)) => listed,
                None => default.into_iter().map(|index| index as i64).collect(),
            };
            check_positions(types, &listed, what, name).map_err(|message| crate::Error::at(op.loc(), message))
        };
        let arguments = positions("diffArgIndices", &inputs, vec![0], "argument")?;
        let mut results = differentiable_positions(&outputs);
        // A loss may come with auxiliary results, as it may for `--grad`.
        if kind == DerivativeOp::ValueAndGrad && op.result_count() == outputs.len() + arguments.len() {
            results.truncate(1);
        }
        let results = positions("diffResultIndices", &outputs, results, "result")?;
        let derivative = Self { op: kind, method: method(op)?, callee, arguments, results };
        derivative.check_types(op)?;
        Ok(derivative)
    }

    fn check_types(&self, op: Op) -> Result<()> {
        let (inputs, outputs) = self.callee.signature();
        let (operands, name) = (types_of(&op.operands()), self.callee.symbol_name());
        let segment = |attribute: &str| op.ints_attr(attribute).and_then(|sizes| sizes.first().copied());
        let passed = match self.op {
            DerivativeOp::Grad | DerivativeOp::ValueAndGrad => operands.len(),
            _ => segment("operandSegmentSizes").map_or(inputs.len(), |size| size as usize).min(operands.len()),
        };
        expect_types(op, &format!("the arguments of @{name}"), &operands[..passed], &inputs)?;
        let seeds = if self.op == DerivativeOp::Jvp { "the tangents" } else { "the cotangents" };
        expect_types(op, seeds, &operands[passed..], &self.seed_types())?;

        let (found, mut wanted) = (op.result_types(), self.result_types());
        if matches!(self.op, DerivativeOp::Grad | DerivativeOp::ValueAndGrad) && found.len() == wanted.len() {
            // Catalyst gives a Jacobian the element type of the result, and JAX that of the argument.
            let first = wanted.len() - self.results.len() * self.arguments.len();
            for (block, index) in (first..wanted.len()).enumerate() {
                let element = outputs[self.results[block / self.arguments.len()]].element_type();
                if found[index].element_type() == element && wanted[index].shape().is_some_and(|x| x.element.is_float())
                {
                    wanted[index] = Type::tensor(&wanted[index].dims().unwrap_or_default(), element, None);
                }
            }
        }
        expect_types(op, &format!("the results of {}", op.name()), &found, &wanted)?;
        let values = outputs.len() as i64;
        if self.op != DerivativeOp::Grad && segment("resultSegmentSizes").is_some_and(|size| size != values) {
            refuse!(op, "'resultSegmentSizes' must begin with {values}, the number of results of @{name}");
        }
        Ok(())
    }

    /// The types of the operands that follow the callee's arguments.
    pub fn seed_types(&self) -> Vec<Type> {
        let (inputs, outputs) = self.callee.signature();
        match self.op {
            DerivativeOp::Jvp => pick(&inputs, &self.arguments),
            DerivativeOp::Vjp => pick(&outputs, &self.results),
            DerivativeOp::Grad | DerivativeOp::ValueAndGrad => Vec::new(),
        }
    }

    pub fn result_types(&self) -> Vec<Type> {
        let (inputs, outputs) = self.callee.signature();
        let (arguments, results) = (pick(&inputs, &self.arguments), pick(&outputs, &self.results));
        let block = |result: Type, argument: Type| {
            let [result, argument] = [result, argument].map(|ty| ty.shape().expect("a float tensor"));
            let element = if result.element.is_complex() { result.element } else { argument.element };
            Shape::new(&[result.dims, argument.dims].concat(), element).ty()
        };
        let blocks = results.iter().flat_map(|&result| arguments.iter().map(move |&argument| block(result, argument)));
        match self.op {
            DerivativeOp::Grad => blocks.collect(),
            DerivativeOp::ValueAndGrad => outputs.iter().copied().chain(blocks).collect(),
            DerivativeOp::Jvp => [outputs, results].concat(),
            DerivativeOp::Vjp => [outputs, arguments].concat(),
        }
    }

    /// Builds the op. `operands` are the callee's arguments, then the seeds.
    pub fn build(&self, b: &Builder, operands: &[Value]) -> Vec<Value> {
        let list = |positions: &[usize]| {
            let positions: Vec<i64> = positions.iter().map(|&index| index as i64).collect();
            Literal::from_ints(&Shape::new(&[positions.len() as i64], Element::I64), &positions).attr()
        };
        let mut attrs = vec![
            ("method", Attr::string(if self.method == Method::Automatic { "auto" } else { "fd" })),
            ("callee", Attr::symbol(self.callee.symbol_name())),
            ("diffArgIndices", list(&self.arguments)),
            ("diffResultIndices", list(&self.results)),
        ];
        if let Method::FiniteDifferences { step: Some(step) } = self.method {
            attrs.push(("finiteDiffParam", Attr::float(step, Element::F64.ty())));
        }
        if matches!(self.op, DerivativeOp::Jvp | DerivativeOp::Vjp) {
            let seeds = self.seed_types().len() as i32;
            attrs.push(("operandSegmentSizes", Attr::ints32(&[operands.len() as i32 - seeds, seeds])));
        }
        b.op(self.op.name(), operands, &self.result_types(), &attrs, &[]).results()
    }
}

fn method(op: Op) -> Result<Method> {
    let step = op.attr("finiteDiffParam").map(Attr::as_float);
    if step.is_some_and(|step| !step.is_some_and(|step| step.is_finite() && step != 0.0)) {
        refuse!(op, "'finiteDiffParam' must be a finite float other than zero");
    }
    match op.str_attr("method") {
        Some("auto") => Ok(Method::Automatic),
        Some("fd") => Ok(Method::FiniteDifferences { step: step.flatten() }),
        other => refuse!(op, "the method must be \"auto\" or \"fd\", not {:?}", other.unwrap_or_default()),
    }
}

/// Checks that the rules which a function's attributes name exist and have the right signatures.
pub fn check_custom_rules(function: Op, find: impl Fn(&str) -> Option<Op>) -> Result<()> {
    for attribute in [JVP_RULE, VJP_RULE] {
        let Some(symbol) = function.attr(attribute) else { continue };
        let Some(rule) = symbol.as_symbol().and_then(&find).filter(|rule| rule.blocks().len() == 1) else {
            refuse!(function, "'{attribute}' must name a function with a body in this module");
        };
        let (inputs, outputs) = function.signature();
        let [arguments, results] = [&inputs, &outputs].map(|types| pick(types, &differentiable_positions(types)));
        let (seeds, derivatives) = if attribute == JVP_RULE { (arguments, results) } else { (results, arguments) };
        let role = format!("@{}, as the '{attribute}' rule of @{},", rule.symbol_name(), function.symbol_name());
        expect_types(rule, &format!("the arguments of {role}"), &rule.signature().0, &[inputs, seeds].concat())?;
        expect_types(rule, &format!("the results of {role}"), &rule.signature().1, &[outputs, derivatives].concat())?;
    }
    Ok(())
}
