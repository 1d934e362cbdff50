//! Changes the arguments of `@main` on request. They are numbered as callers see them: after [`flatten`].

use hloc_dialects::ir::{Attr, DYNAMIC, Literal, Loc, Op, Type, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Result, limits, refuse};
use rustc_hash::FxHashMap;

use crate::inline;
pub use crate::normalize::tuples::flatten_tuples as flatten;
use crate::rewrite::entry;

/// Smaller integer constants are taken for indices, not weights.
const SMALLEST_INTEGER_WEIGHT: usize = 256;

pub fn argument(module: Op, index: usize) -> Result<Value> {
    let main = entry(module)?;
    match main.body().arguments().get(index) {
        Some(&argument) => Ok(argument),
        None => refuse!(main, "there is no argument {index}: the function takes {}", main.body().argument_count()),
    }
}

/// Gives an argument these dimensions, which must agree with the sizes that it states.
pub fn fix_shape(module: Op, index: usize, dims: &[i64]) -> Result<()> {
    let (main, argument) = (entry(module)?, argument(module, index)?);
    let fits = |stated: Vec<i64>| {
        stated.len() == dims.len()
            && stated.iter().zip(dims).all(|(&stated, &size)| stated == size || stated == DYNAMIC)
    };
    if !argument.ty().is_tensor() || !argument.ty().dims().is_none_or(fits) {
        refuse!(main, "argument {index} is {}, so its dimensions cannot be {dims:?}", argument.ty());
    }
    let ty = Type::tensor(dims, argument.ty().element_type(), None);
    if let Err(problem) = limits::check_shape(dims, ty.shape().map_or(1, |shape| shape.element.bytes() as u64)) {
        refuse!(main, "argument {index}: {problem}");
    }
    if ty != argument.ty() {
        // The old type stays in the program, so that its uses are valid until shapes are refined.
        let (stated, uses) = (argument.ty(), argument.uses());
        argument.set_type(ty);
        let cast = Builder::at_start(main.body(), main.loc()).op("tensor.cast", &[argument], &[stated], &[], &[]);
        uses.into_iter().for_each(|used| used.op.set_operand(used.index, cast.result(0)));
        main.update_signature();
    }
    Ok(())
}

/// Replaces an argument by a constant of its type. Later arguments move down by one.
pub fn bind(module: Op, index: usize, value: Literal) -> Result<()> {
    let (main, argument) = (entry(module)?, argument(module, index)?);
    if argument.ty() != value.shape().ty() {
        refuse!(main, "argument {index} is {}, but the array bound to it is {}", argument.ty(), value.shape());
    }
    argument.replace_uses_with(Builder::at_start(main.body(), main.loc()).constant(value));
    main.body().erase_argument(index);
    if let Some(mut attributes) = main.attr("arg_attrs").and_then(Attr::as_array) {
        attributes.remove(index);
        main.set_attr("arg_attrs", Attr::array(&attributes));
    }
    main.update_signature();
    Ok(())
}

fn weight(op: Op) -> Option<Literal> {
    let literal = op.results().first()?.literal().filter(|literal| literal.count() > 1 && !literal.is_splat())?;
    (literal.element().real().is_float() || literal.count() >= SMALLEST_INTEGER_WEIGHT).then_some(literal)
}

/// Turns the weights of a normalized module into last arguments, and gives their values. Equal weights become one.
pub fn lift_constants(module: Op) -> Result<Vec<Literal>> {
    let main = entry(module)?;
    let has_weights = |function: Op| function != main && function.walk().into_iter().any(|op| weight(op).is_some());
    if module.functions().into_iter().any(has_weights) {
        let functions = inline::functions_by_name(module);
        inline::check_growth(main, &functions)?;
        inline::inline_where(main, &functions, |op| op.name() == "func.call")?;
        inline::remove_dead_functions(module)?;
    }
    let (mut lifted, mut arguments) = (Vec::new(), FxHashMap::default());
    for op in main.walk() {
        let Some(literal) = weight(op) else { continue };
        let argument = *arguments.entry(literal).or_insert_with(|| {
            let loc = Loc::named(&format!("weight_{}", lifted.len()), op.loc());
            lifted.push(literal);
            main.body().add_argument(literal.shape().ty(), loc)
        });
        op.replace_with(&[argument]);
    }
    if let Some(mut attributes) = main.attr("arg_attrs").and_then(Attr::as_array) {
        attributes.resize(main.body().argument_count(), Attr::dictionary(&[]));
        main.set_attr("arg_attrs", Attr::array(&attributes));
    }
    main.update_signature();
    Ok(lifted)
}
