//! Custom derivatives, and the markers that stand for them in a module exported from JAX.
//!
//! Inside a derivative, a call of a function with a rule becomes a `gradient.custom` op. Its region holds the function,
//! and its attributes name the rules. It stays until all derivatives are expanded, so that outer ones use the rules too.

use hloc_dialects::ir::{Attr, Op, Type, Value};
use hloc_dialects::op::CUSTOM;
use hloc_dialects::ops::gradient::{JVP_RULE, VJP_RULE, differentiable_positions};
use hloc_dialects::ops::{Builder, pick, types_of};
use hloc_dialects::{Error, Result, op, refuse};

use crate::Mode;
use crate::activity::Activity;
use crate::build::Build;
use crate::engine::{Derivatives, Engine};
use crate::rules::attach_surrogates;

/// The operands that the rules differentiate by.
const COVERED: &str = "covered";
/// Set once a reverse sweep has used the rule. A forward sweep over that sweep may then look inside the function.
const REVERSED: &str = "reversed";

pub fn has_rules(function: Op) -> bool {
    [JVP_RULE, VJP_RULE].iter().any(|rule| function.attr(rule).is_some())
}

pub fn is_marker(op: Op) -> bool {
    op.name() == op::COMPOSITE && op.str_attr("name").is_some_and(|name| name.starts_with("hloc."))
}

/// Whether forward mode cannot get past this op.
pub fn needs_reverse(op: Op) -> bool {
    op.name() == CUSTOM && op.attr(JVP_RULE).is_none() && op.attr(REVERSED).is_none()
}

fn build(
    b: &Builder,
    operands: &[Value],
    covered: &[usize],
    rules: &[(&str, Attr)],
    body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
) -> Op {
    let region = b.region(&types_of(operands), body);
    let covered = Attr::ints(&covered.iter().map(|&index| index as i64).collect::<Vec<_>>());
    b.op(CUSTOM, operands, &types_of(&region.block().returned()), &[rules, &[(COVERED, covered)]].concat(), &[region])
}

/// Replaces a call of a function that [`has_rules`].
pub fn mark_call(call: Op, function: Op) -> Op {
    let rules: Vec<_> =
        [JVP_RULE, VJP_RULE].into_iter().filter_map(|rule| Some((rule, function.attr(rule)?))).collect();
    let covered = differentiable_positions(&types_of(&call.operands()));
    let op = build(&Builder::before(call), &call.operands(), &covered, &rules, |b, operands| {
        b.inline(function.body(), operands)
    });
    call.replace_with(&op.results());
    op
}

/// Replaces an `hloc.*` composite, and gives the ops that stand for it.
pub fn mark_composite(op: Op, decomposition: Op) -> Result<Vec<Op>> {
    let (b, operands) = (Builder::before(op), op.operands());
    let rule = match op.str_attr("name").unwrap_or_default() {
        // With symbolic shapes, JAX passes their sizes first.
        "hloc.stop" if types_of(&operands).ends_with(&op.result_types()) => {
            let stopped = &operands[operands.len() - op.result_count()..];
            op.replace_with(&stopped.iter().map(|&x| b.stop(x)).collect::<Vec<_>>());
            return Ok(Vec::new());
        }
        "hloc.stop" => refuse!(op, "hloc.stop must return its operands"),
        "hloc.custom_jvp" => JVP_RULE,
        "hloc.custom_vjp" => VJP_RULE,
        other => refuse!(
            op,
            "unknown marker '{}'; hloc has hloc.stop, hloc.custom_jvp and hloc.custom_vjp",
            other.escape_debug()
        ),
    };
    let covered = op.attr("composite_attributes").and_then(|attrs| attrs.get("differentiable"));
    let covered = covered.and_then(|count| count.as_int().or_else(|| count.as_ints()?.first().copied()));
    let split = covered.and_then(|count| {
        split_signature(&types_of(&operands), &op.result_types(), usize::try_from(count).ok()?, rule)
    });
    let Some((arguments, results, covered)) = split else {
        let shape = if rule == JVP_RULE {
            "(arguments, tangents) -> (results, tangents)"
        } else {
            "(arguments, cotangents) -> (results, cotangents)"
        };
        refuse!(
            op,
            "this marker must have the form {shape}, and an attribute 'differentiable' that counts the arguments with a derivative"
        );
    };
    let rules = [(rule, Attr::symbol(decomposition.symbol_name()))];
    let marked = build(&b, &operands[..arguments], &covered, &rules, |b, primals| {
        let seeds = operands[arguments..].iter().map(|&seed| b.zeros(seed));
        b.call(decomposition, &primals.iter().copied().chain(seeds).collect::<Vec<_>>())[..results].to_vec()
    });
    let (mut made, mut values) = (vec![marked], marked.results());
    if op.results()[results..].iter().all(|derivative| derivative.is_unused()) {
        values.extend(&op.results()[results..]);
    } else {
        values.extend(&b.call(decomposition, &operands)[results..]);
        made.extend(values[results].defining_op());
    }
    op.replace_with(&values);
    Ok(made)
}

/// How many operands and results of a marker are primal, and which of those operands have a derivative.
fn split_signature(
    operands: &[Type],
    results: &[Type],
    covered: usize,
    rule: &str,
) -> Option<(usize, usize, Vec<usize>)> {
    (1..results.len()).find_map(|result_count| {
        let select = |types: &[Type], positions: &[usize]| positions.iter().map(|&at| types[at]).collect::<Vec<_>>();
        let outputs = select(results, &differentiable_positions(&results[..result_count]));
        let argument_count = operands.len().checked_sub(if rule == JVP_RULE { covered } else { outputs.len() })?;
        let floats = differentiable_positions(&operands[..argument_count]);
        let positions = floats[floats.len().checked_sub(covered)?..].to_vec();
        let inputs = select(operands, &positions);
        let (seeds, derivatives) = if rule == JVP_RULE { (inputs, outputs) } else { (outputs, inputs) };
        (operands[argument_count..] == seeds && results[result_count..] == derivatives).then_some((
            argument_count,
            result_count,
            positions,
        ))
    })
}

/// Replaces a `gradient.custom` by what it computes.
pub fn unmark(op: Op) {
    op.replace_with(&Builder::before(op).inline(op.body(), &op.operands()));
}

fn covered(op: Op) -> Vec<Value> {
    pick(&op.operands(), &op.axes_attr(COVERED).unwrap_or_default())
}

fn float_results(op: Op) -> Vec<Value> {
    pick(&op.results(), &differentiable_positions(&op.result_types()))
}

/// Inlines a rule, and gives the derivatives among its results.
fn call_rule(engine: &mut Engine, b: &Builder, op: Op, rule: &str, operands: &[Value]) -> Result<Vec<Value>> {
    let name = op.attr(rule).and_then(Attr::as_symbol).unwrap_or_default();
    let Some(function) = engine.function(name) else { refuse!(op, "the rule @{name} has no body in this module") };
    Ok(engine.inline(b, function, operands)?.split_off(op.result_count()))
}

/// Rewrites the op if it has no rule for this mode, and says whether it did.
pub fn prepare(engine: &mut Engine, op: Op, activity: &Activity, mode: Mode) -> Result<bool> {
    let (arguments, positions) = (covered(op), op.axes_attr(COVERED).unwrap_or_default());
    if let Some(index) =
        (0..op.operand_count()).find(|index| !positions.contains(index) && activity.has(op.operand(*index)))
    {
        refuse!(op, "the custom rule here gives no derivative by operand {index}");
    }
    match mode {
        Mode::Forward if needs_reverse(op) => {
            let error = Error::at(op.loc(), "this function has a custom rule for reverse mode only");
            Err(error.note("give it a jvp rule, which serves both modes, or use --grad or --vjp"))
        }
        Mode::Forward if op.attr(JVP_RULE).is_none() => {
            unmark(op);
            Ok(true)
        }
        // The tangent rule is linear, so Enzyme can transpose it.
        Mode::Reverse if op.attr(VJP_RULE).is_none() => attach_surrogates(op, |b| {
            let tangents =
                arguments.iter().map(|&x| if activity.has(x) { b.attach(b.zeros(x), x) } else { b.zeros(x) });
            let operands: Vec<Value> = op.operands().into_iter().map(|x| b.freeze(x)).chain(tangents).collect();
            let (floats, mut tangents) =
                (float_results(op), call_rule(engine, b, op, JVP_RULE, &operands)?.into_iter());
            Ok(op.results().iter().map(|result| floats.contains(result).then(|| tangents.next()).flatten()).collect())
        })
        .map(|()| true),
        _ => Ok(false),
    }
}

pub fn differentiate(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    activity: &Activity,
    found: &mut Derivatives,
    mode: Mode,
) -> Result<()> {
    let (rule, sources, targets) = match mode {
        Mode::Forward => (JVP_RULE, covered(op), float_results(op)),
        Mode::Reverse => (VJP_RULE, float_results(op), covered(op)),
    };
    let seeds = sources.into_iter().map(|source| found.get_or_zeros(b, source));
    let operands: Vec<Value> = op.operands().into_iter().chain(seeds).collect();
    let anchor = b.index(0).defining_op();
    let derivatives = call_rule(engine, b, op, rule, &operands)?;
    if mode == Mode::Reverse {
        // A rule may call the function that it belongs to.
        let ops = std::iter::successors(anchor, |op| op.next()).flat_map(Op::walk).chain([op]);
        let same = ops.filter(|other| other.name() == CUSTOM && other.attr(rule) == op.attr(rule));
        same.for_each(|same| same.set_attr(REVERSED, Attr::unit()));
    }
    targets
        .into_iter()
        .zip(derivatives)
        .filter(|&(target, _)| activity.has(target))
        .for_each(|(target, term)| found.add(b, target, term));
    Ok(())
}
