//! `lift-constants`: turns the module's own weights into last arguments. It runs before anything is folded.

use hloc_common::inline;
use hloc_common::rewrite::entry;
use hloc_dialects::error::counted;
use hloc_dialects::ir::{Literal, Loc, Op, Shape};
use hloc_dialects::{Result, keys, op};
use rustc_hash::{FxHashMap, FxHashSet};

/// Smaller integer constants are taken for indices, not weights.
const SMALLEST_INTEGER_WEIGHT: usize = 256;

fn constant(op: Op) -> Option<Literal> {
    op.attr("value").filter(|_| op.name().ends_with(".constant") && !op.is_unused())?.as_literal()
}

fn weight(op: Op) -> Option<Literal> {
    let literal = constant(op).filter(|literal| literal.count() > 1 && !literal.is_splat())?;
    (literal.element().real().is_float() || literal.count() >= SMALLEST_INTEGER_WEIGHT).then_some(literal)
}

pub fn lift_constants(module: Op) -> Result<()> {
    if module.get(keys::LIFTED).is_none_or(|lifted| !lifted.is_empty()) {
        return Ok(());
    }
    inline::remove_dead_functions(module)?;
    if module.has(keys::DERIVATIVE) {
        warn_of_untrained_weights(module);
    }
    let main = entry(module)?;
    let has_weights = |function: Op| function != main && function.walk().into_iter().any(|op| weight(op).is_some());
    if module.functions().into_iter().any(has_weights) {
        let functions = inline::functions_by_name(module);
        hloc_dialects::read::check_growth(main)?;
        inline::inline_where(main, &functions, |op| op.name() == op::CALL)?;
        inline::remove_dead_functions(module)?;
    }
    let (mut lifted, mut arguments) = (Vec::new(), FxHashMap::default());
    for op in main.walk() {
        let Some(literal) = weight(op) else { continue };
        let argument = *arguments.entry(literal).or_insert_with(|| {
            let loc = Loc::named(&format!("weight_{}", lifted.len()), op.loc());
            lifted.push(literal);
            main.insert_argument(main.body().argument_count(), literal.shape().ty(), loc, &[])
        });
        op.replace_with(&[argument]);
    }
    main.update_signature();
    module.set(keys::LIFTED, lifted);
    Ok(())
}

/// A module does not say which of its constants were parameters, so what is trained may be another model.
fn warn_of_untrained_weights(module: Op) {
    let is_candidate = |literal: &Literal| literal.element().real().is_float() && literal.shape().rank() > 0;
    let constants = module.walk().into_iter().filter_map(constant).filter(is_candidate);
    let (uniform, mut repeated): (Vec<Literal>, Vec<Literal>) = constants.partition(|literal| literal.is_splat());
    let mut seen = FxHashSet::default();
    repeated.retain(|&literal| !seen.insert(literal));
    let advice = "export the parameters as arguments to train each of them";
    if !uniform.is_empty() {
        let count = counted(uniform.len(), "uniform constant");
        tracing::warn!("--lift-constants leaves out {count}, with no gradient: {}; {advice}", shapes(&uniform));
    }
    if !repeated.is_empty() {
        let count = counted(repeated.len(), "weight");
        tracing::warn!("--lift-constants ties {count} to an equal one: {}; {advice}", shapes(&repeated));
    }
}

/// `2 of tensor<8xf32>, 1 of tensor<4x4xf32>`.
fn shapes(literals: &[Literal]) -> String {
    let mut counts: Vec<(Shape, usize)> = Vec::new();
    for shape in literals.iter().map(|literal| literal.shape()) {
        match counts.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, count)) => *count += 1,
            None => counts.push((shape, 1)),
        }
    }
    counts.iter().map(|(shape, count)| format!("{count} of {shape}")).collect::<Vec<_>>().join(", ")
}
