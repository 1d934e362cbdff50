//! Rewrites Enzyme's ops, as Reactant.jl and spidr write them, into the `gradient` dialect and StableHLO.
//!
//! ```text
//! %y, %dx = enzyme.autodiff @f(%x, %dy) {activity = [active], ret_activity = [active]}    =>    gradient.vjp
//! %y, %dy = enzyme.fwddiff @f(%x, %dx) {activity = [dup], ret_activity = [dup]}           =>    gradient.jvp
//! ```
//!
//! Forward mode interleaves values and tangents; reverse mode lists cotangents last, and conjugates complex ones.
//! `enzyme.batch`, and a `width` above 1, become a loop over the leading axes. Nothing is verified yet when this runs.

use rustc_hash::FxHashMap;

use crate::error::counted;
use crate::ir::{Attr, Op, Type, Value};
use crate::ops::gradient::{Derivative, DerivativeOp, Method, is_differentiable};
use crate::ops::{Builder, types_of};
use crate::{Result, limits, op, refuse};

pub const AUTODIFF: &str = "enzyme.autodiff";
pub const FWDDIFF: &str = "enzyme.fwddiff";
pub const BATCH: &str = "enzyme.batch";
pub const IGNORE_DERIVATIVES: &str = "enzyme.ignore_derivatives";

/// On a module: a seed of zero gives zero, even through a slope that is not finite.
pub const STRONG_ZERO: &str = "enzyme.strong_zero";

pub fn rewrite(module: Op) -> Result<()> {
    let functions: FxHashMap<&str, Op> = module.functions().into_iter().map(|f| (f.symbol_name(), f)).collect();
    for op in module.walk().into_iter().filter(|op| op.dialect() == "enzyme" && op.regions().is_empty()) {
        let b = Builder::before(op);
        let results = match op.name() {
            AUTODIFF | FWDDIFF => Request::of(op, callee(op, &functions)?)?.build(&b, op)?,
            BATCH => batch(&b, op, callee(op, &functions)?)?,
            IGNORE_DERIVATIVES => b.op(op::STOP, &op.operands(), &op.result_types(), &[], &[]).results(),
            _ => continue,
        };
        expect_types(op, "results", &op.results(), &types_of(&results))?;
        if op.attr("strong_zero").and_then(Attr::as_bool) == Some(true) {
            module.set_attr(STRONG_ZERO, Attr::unit());
        }
        op.replace_with(&results);
    }
    Ok(())
}

fn callee(op: Op, functions: &FxHashMap<&str, Op>) -> Result<Op> {
    let Some(name) = op.attr("fn").and_then(Attr::as_symbol) else {
        refuse!(op, "{} needs a function, 'fn'", op.name())
    };
    let Some(&callee) = functions.get(name) else { refuse!(op, "there is no function @{}", name.escape_debug()) };
    let (inputs, outputs) = callee.signature();
    if let Some(ty) = inputs.iter().chain(&outputs).find(|ty| !ty.shape().is_some_and(|shape| shape.is_static())) {
        refuse!(op, "{} needs tensors of static shape, but its function has {ty}", op.name());
    }
    Ok(callee)
}

fn expect_types(op: Op, what: &str, found: &[Value], wanted: &[Type]) -> Result<()> {
    if types_of(found) != wanted {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        refuse!(op, "the {what} of {} must be ({}), but are ({})", op.name(), list(wanted), list(&types_of(found)));
    }
    Ok(())
}

/// `ty` behind more axes.
fn stacked(op: Op, leading: &[i64], ty: Type) -> Result<Type> {
    let shape = ty.shape().expect("checked with the callee");
    let dims = [leading, &shape.dims].concat();
    match limits::check_shape(&dims, shape.element.bytes() as u64) {
        Ok(()) => Ok(shape.with_dims(&dims).ty()),
        Err(reason) => refuse!(op, "{reason}"),
    }
}

/// Applies `body` to each index of the `leading` axes, which all of `inputs` and `results` have.
fn for_each_row(
    b: &Builder,
    leading: &[i64],
    (inputs, results): (&[Value], &[Type]),
    body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let results: Vec<Value> = results.iter().filter_map(|ty| Some(b.full(&ty.shape()?, 0.0))).collect();
    if leading.contains(&0) {
        return results;
    }
    let count = leading.iter().product();
    let flat = |&x: &Value| b.reshape(x, &[&[count], &x.dims()[leading.len()..]].concat());
    let (inputs, empty): (Vec<_>, Vec<_>) = (inputs.iter().map(flat).collect(), results.iter().map(flat).collect());
    let filled = b.for_loop(b.index(count), &empty, |b, row, stacks| {
        let rows = body(b, &inputs.iter().map(|&input| b.read_at(input, 0, row)).collect::<Vec<_>>());
        stacks.iter().zip(rows).map(|(&stack, value)| b.write_at(stack, 0, row, value)).collect()
    });
    filled.into_iter().zip(results).map(|(stack, result)| b.reshape(stack, &result.dims())).collect()
}

fn batch(b: &Builder, op: Op, callee: Op) -> Result<Vec<Value>> {
    let Some(leading) =
        op.attr("batch_shape").and_then(Attr::as_ints).filter(|dims| dims.iter().all(|&size| size >= 0))
    else {
        refuse!(op, "{BATCH} needs a 'batch_shape', a list of sizes");
    };
    let all = |types: Vec<Type>| types.into_iter().map(|ty| stacked(op, &leading, ty)).collect::<Result<Vec<_>>>();
    let (inputs, outputs) = callee.signature();
    expect_types(op, "operands", &op.operands(), &all(inputs)?)?;
    Ok(for_each_row(b, &leading, (&op.operands(), &all(outputs)?), |b, rows| b.call(callee, rows)))
}

#[derive(Clone, Copy)]
struct Activity {
    ty: Type,
    has_derivative: bool,
    /// For a result: whether the op gives the value too.
    is_needed: bool,
}

fn activities(op: Op, attribute: &str, types: &[Type]) -> Result<Vec<Activity>> {
    let Some(list) = op.attr(attribute).and_then(Attr::as_array).filter(|list| list.len() == types.len()) else {
        refuse!(op, "'{attribute}' must be a list with {}", counted(types.len(), "member"));
    };
    let active = if op.name() == AUTODIFF { "active" } else { "dup" };
    let decode = |(attr, &ty): (Attr, &Type)| {
        // `#enzyme<activity enzyme_dup>`, or `#enzyme.activity<enzyme_dup>`.
        let text = attr.as_opaque().filter(|(dialect, _)| *dialect == "enzyme").map_or("", |(_, text)| text);
        let word = text.trim().strip_prefix("activity").unwrap_or_default();
        let word = word.trim_matches(|letter: char| letter.is_whitespace() || "<>".contains(letter));
        let kind = word.strip_suffix("noneed").unwrap_or(word);
        match kind.strip_prefix("enzyme_").filter(|&kind| kind == active || kind == "const") {
            Some(name) => Ok(Activity { ty, has_derivative: name == active, is_needed: kind == word }),
            None => refuse!(op, "{} on tensors takes enzyme_{active} or enzyme_const, not {attr}", op.name()),
        }
    };
    list.into_iter().zip(types).map(decode).collect()
}

fn active_positions(side: &[Activity]) -> Vec<usize> {
    (0..side.len()).filter(|&index| side[index].has_derivative).collect()
}

struct Request {
    callee: Op,
    is_forward: bool,
    arguments: Vec<Activity>,
    results: Vec<Activity>,
    /// The axis that seeds and derivatives get from a `width`, if any.
    leading: Vec<i64>,
}

impl Request {
    fn of(op: Op, callee: Op) -> Result<Self> {
        let (inputs, outputs) = callee.signature();
        let Some(width @ 1..) = op.attr("width").map_or(Some(1), Attr::as_int) else {
            refuse!(op, "'width' must be a positive integer")
        };
        Ok(Self {
            callee,
            is_forward: op.name() == FWDDIFF,
            arguments: activities(op, "activity", &inputs)?,
            results: activities(op, "ret_activity", &outputs)?,
            leading: if width == 1 { Vec::new() } else { vec![width] },
        })
    }

    /// The side that has seeds, and the side whose derivatives are asked for.
    fn sides(&self) -> (&[Activity], &[Activity]) {
        if self.is_forward { (&self.arguments, &self.results) } else { (&self.results, &self.arguments) }
    }

    fn derivative_types(&self, op: Op, side: &[Activity]) -> Result<Vec<Type>> {
        active_positions(side).into_iter().map(|index| stacked(op, &self.leading, side[index].ty)).collect()
    }

    /// The operands, as the function's arguments and the seeds.
    fn operands(&self, op: Op) -> Result<(Vec<Value>, Vec<Value>)> {
        let mut seeds = self.derivative_types(op, self.sides().0)?.into_iter().map(|ty| (ty, true));
        let mut layout = Vec::new();
        for argument in &self.arguments {
            layout.push((argument.ty, false));
            layout.extend((self.is_forward && argument.has_derivative).then(|| seeds.next()).flatten());
        }
        let (types, are_seeds): (Vec<Type>, Vec<bool>) = layout.into_iter().chain(seeds).unzip();
        expect_types(op, "operands", &op.operands(), &types)?;
        let pick =
            |seeds: bool| (0..types.len()).filter(|&at| are_seeds[at] == seeds).map(|at| op.operand(at)).collect();
        Ok((pick(false), pick(true)))
    }

    fn build(&self, b: &Builder, op: Op) -> Result<Vec<Value>> {
        let ((inputs, seeds), types) = (self.operands(op)?, self.derivative_types(op, self.sides().1)?);
        let (values, derivatives) = if self.leading.is_empty() {
            self.sweep(b, &inputs, &seeds)
        } else {
            let rows = for_each_row(b, &self.leading, (&seeds, &types), |b, seeds| self.sweep(b, &inputs, seeds).1);
            (b.call(self.callee, &inputs), rows)
        };
        let (mut derivatives, mut results) = (derivatives.into_iter(), Vec::new());
        for (value, result) in values.into_iter().zip(&self.results) {
            results.extend(result.is_needed.then_some(value));
            results.extend((self.is_forward && result.has_derivative).then(|| derivatives.next()).flatten());
        }
        Ok(results.into_iter().chain(derivatives).collect())
    }

    /// The function's results, and the derivatives for one set of seeds. Those of integers are zero.
    fn sweep(&self, b: &Builder, inputs: &[Value], seeds: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let floats = |side: &[Activity]| -> Vec<usize> {
            active_positions(side).into_iter().filter(|&index| is_differentiable(side[index].ty)).collect()
        };
        let conjugate = |x: Value| match !self.is_forward && x.element().is_complex() {
            true => b.op(op::CONJ, &[x], &[x.ty()], &[], &[]).result(0),
            false => x,
        };
        let (arguments, results) = (floats(&self.arguments), floats(&self.results));
        let mut values = if arguments.is_empty() || results.is_empty() {
            b.call(self.callee, inputs)
        } else {
            let op = if self.is_forward { DerivativeOp::Jvp } else { DerivativeOp::Vjp };
            let seeds = seeds.iter().copied().filter(|seed| is_differentiable(seed.ty())).map(conjugate);
            let derivative = Derivative { op, method: Method::Automatic, callee: self.callee, arguments, results };
            derivative.build(b, &inputs.iter().copied().chain(seeds).collect::<Vec<_>>())
        };
        let mut found = values.split_off(self.results.len()).into_iter().map(conjugate);
        let asked = self.sides().1.iter().filter(|one| one.has_derivative);
        let derivatives = asked.map(|one| {
            let zeros = || b.full(&one.ty.shape().expect("checked with the callee"), 0.0);
            is_differentiable(one.ty).then(|| found.next()).flatten().unwrap_or_else(zeros)
        });
        (values, derivatives.collect())
    }
}
