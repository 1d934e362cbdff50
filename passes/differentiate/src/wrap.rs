//! The derivative flags. Each moves the body of `@main` into a private function and calls that through gradient ops.

use std::str::FromStr;

use hloc_common::names;
use hloc_dialects::ir::{Attr, Literal, Op, Type, Value};
use hloc_dialects::ops::gradient::{
    Derivative, DerivativeOp, JVP_RULE, Method, VJP_RULE, check_positions, differentiable_positions,
};
use hloc_dialects::ops::{Builder, types_of};
use hloc_dialects::{Error, Result, keys, op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Grad,
    Vjp,
    Jvp,
    Jacobian,
    Hessian,
    Hvp,
}

impl Flag {
    pub const ALL: [Self; 6] = [Self::Grad, Self::Vjp, Self::Jvp, Self::Jacobian, Self::Hessian, Self::Hvp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Grad => "--grad",
            Self::Vjp => "--vjp",
            Self::Jvp => "--jvp",
            Self::Jacobian => "--jacobian",
            Self::Hessian => "--hessian",
            Self::Hvp => "--hvp",
        }
    }
}

/// The value of a derivative flag: `0,2`, `2-11`, `params` or `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arguments(pub String);

/// `Some(Err)` for what looks like numbers but is no range.
fn range(part: &str) -> Option<Result<(u32, u32), ()>> {
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    let parsed = first.trim().parse().ok().zip(last.trim().parse().ok()).filter(|(first, last)| first <= last);
    (!part.contains(|letter: char| letter.is_alphabetic() || letter == '_')).then(|| parsed.ok_or(()))
}

impl FromStr for Arguments {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split(',').any(|part| range(part) == Some(Err(()))) {
            true => Err("expected argument numbers such as 0,2 or 2-11, names, or 'all'".to_owned()),
            false => Ok(Self(text.to_owned())),
        }
    }
}

impl Arguments {
    /// The chosen positions, in their order. A name chooses the floats under it, and `all` those that are `counted`.
    fn resolve(&self, function: Op, counted: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
        let (inputs, located) = (function.signature().0, |message| Error::at(function.loc(), message));
        let (floats, mut listed) = (differentiable_positions(&inputs), Vec::new());
        for part in self.0.split(',') {
            match range(part).and_then(Result::ok) {
                _ if part == "all" => listed.extend(floats.iter().copied().filter(|&at| counted(at))),
                // One more than could be right is enough to show what is wrong.
                Some((first, last)) => listed.extend((first as usize..=last as usize).take(floats.len() + 1)),
                None => {
                    let named = names::select(&function.argument_names(), part).map_err(located)?;
                    let has_float = named.iter().any(|at| floats.contains(at));
                    listed.extend(named.into_iter().filter(|at| !has_float || floats.contains(at)));
                }
            }
        }
        let listed: Vec<i64> = listed.into_iter().map(|at| at as i64).collect();
        check_positions(&inputs, &listed, "argument", function.symbol_name()).map_err(located)
    }
}

/// `wrap-derivative`. The arguments that `jax.export` dropped end here: they stay only if arrays are given for them.
pub fn wrap_derivative(module: Op) -> Result<()> {
    let Some(main) = module.function("main") else { return Ok(()) };
    let request = match module.take(keys::DERIVATIVE).as_deref() {
        Some([name, text]) => Flag::ALL.into_iter().find(|flag| flag.name() == name).zip(text.parse().ok()),
        _ => None::<(Flag, Arguments)>,
    };
    let attrs = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let mut absent: Vec<usize> = (0..attrs.len()).filter(|&at| attrs[at].get(keys::ABSENT.name).is_some()).collect();
    let seeds = match &request {
        Some((Flag::Vjp, _)) => differentiable_positions(&main.signature().1).len(),
        Some((Flag::Jvp | Flag::Hvp, arguments)) => arguments.resolve(main, |_| true)?.len(),
        _ => 0,
    };
    let own = main.signature().0.len() - module.get(keys::LIFTED).map_or(0, |lifted| lifted.len());
    match module.take(keys::GIVEN) {
        Some(given) if given.len() >= own + seeds => absent.clear(),
        None if !absent.is_empty() => tracing::warn!(
            "`jax.export` dropped the unused arguments {absent:?}. Flags still count them, but the compiled function \
             does not take them; `jax.jit(f, keep_unused=True)` keeps them"
        ),
        _ => {}
    }
    if let Some((flag, arguments)) = request {
        let chosen = arguments.resolve(main, |at| !absent.contains(&at))?;
        let renumbered =
            |&at: &usize| (!absent.contains(&at)).then(|| (at - absent.partition_point(|&gone| gone < at)) as i64);
        module.set(keys::CHOSEN, chosen.iter().map(|at| renumbered(at).unwrap_or(-1)).collect());
        wrap(module, flag, chosen)?;
    }
    for &at in absent.iter().rev() {
        main.bind_argument(at, Literal::splat(&main.body().argument(at).shape(), 0.0));
        main.update_signature();
    }
    Ok(())
}

/// Makes `@main` compute what `flag` asks for. Its shapes must be static and its tuples flattened.
fn wrap(module: Op, flag: Flag, arguments: Vec<usize>) -> Result<()> {
    let main = hloc_common::rewrite::entry(module)?;
    let results = differentiated_results(main, flag)?;
    let primal = outline(module, main);
    let first =
        Derivative { op: DerivativeOp::ValueAndGrad, method: Method::Automatic, callee: primal, arguments, results };
    let inputs = main.body().arguments();
    let b = Builder::at_end(main.body(), main.loc());

    let value_count = primal.signature().1.len();
    let second = |op: DerivativeOp| {
        let name = module.fresh_symbol("gradient");
        let callee = Builder::after(primal).function(&name, &types_of(&inputs), |b, inputs| first.build(b, inputs));
        Derivative { op, callee, results: (value_count..callee.signature().1.len()).collect(), ..first.clone() }
    };
    let derivative = match flag {
        Flag::Grad | Flag::Jacobian => first.clone(),
        Flag::Vjp => Derivative { op: DerivativeOp::Vjp, ..first.clone() },
        Flag::Jvp => Derivative { op: DerivativeOp::Jvp, ..first.clone() },
        Flag::Hessian => second(DerivativeOp::ValueAndGrad),
        Flag::Hvp => second(DerivativeOp::Jvp),
    };
    let seeds = add_inputs(main, &derivative.seed_types());
    let mut outputs = derivative.build(&b, &[inputs.clone(), seeds].concat());
    if module.has(keys::SPARSE) && matches!(flag, Flag::Jacobian | Flag::Hessian) {
        outputs[0].defining_op().into_iter().for_each(|op| op.set(keys::SYMMETRIC, flag == Flag::Hessian));
    }
    if flag == Flag::Hessian {
        outputs.drain(value_count..value_count + first.arguments.len());
    }
    b.op(op::FUNCTION_RETURN, &outputs, &[], &[], &[]);
    name_results(main, flag, &first, value_count);
    main.update_signature();
    if matches!(flag, Flag::Grad | Flag::Vjp) {
        shard_like_arguments(main, value_count, &first.arguments);
    }
    Ok(())
}

/// Names the new results after the arguments that have names, for the header.
fn name_results(main: Op, flag: Flag, first: &Derivative, value_count: usize) {
    let blank = Attr::dictionary(&[]);
    let mut attrs = main.attr("res_attrs").and_then(Attr::as_array).unwrap_or(vec![blank; value_count]);
    let names = main.argument_names();
    let named = |prefix: &str, index: usize| {
        names[index]
            .map_or(blank, |name| Attr::dictionary(&[("jax.result_info", Attr::string(&format!("{prefix}_{name}")))]))
    };
    let prefixes: &[&str] = match flag {
        Flag::Grad | Flag::Vjp => &["grad"],
        Flag::Hvp => &["grad", "hvp"],
        Flag::Jvp | Flag::Jacobian | Flag::Hessian => &[],
    };
    attrs.extend(prefixes.iter().flat_map(|prefix| first.arguments.iter().map(|&index| named(prefix, index))));
    attrs.resize(main.body().returned().len(), blank);
    main.set_attr("res_attrs", Attr::array(&attrs));
}

/// On several devices, each gradient is laid out as its argument is, and not gathered onto all of them.
fn shard_like_arguments(main: Op, value_count: usize, arguments: &[usize]) {
    let list = |name| main.attr(name).and_then(Attr::as_array).unwrap_or_default();
    let fields = |attrs: Option<&Attr>| attrs.and_then(|attrs| attrs.as_dictionary()).unwrap_or_default();
    let (inputs, mut outputs) = (list("arg_attrs"), list("res_attrs"));
    for (output, &index) in outputs[value_count..].iter_mut().zip(arguments) {
        let shardings = fields(inputs.get(index)).into_iter().filter(|(name, _)| name.ends_with(".sharding"));
        *output = Attr::dictionary(&fields(Some(output)).into_iter().chain(shardings).collect::<Vec<_>>());
    }
    main.set_attr("res_attrs", Attr::array(&outputs));
}

fn differentiated_results(main: Op, flag: Flag) -> Result<Vec<usize>> {
    let (outputs, at) = (main.signature().1, main.body().terminator().loc());
    if matches!(flag, Flag::Vjp | Flag::Jvp | Flag::Jacobian) {
        let floats = differentiable_positions(&outputs);
        let none = || Error::at(at, format!("{} needs a float result, and the function has none", flag.name()));
        return if floats.is_empty() { Err(none()) } else { Ok(floats) };
    }
    let first = outputs.first().and_then(|ty| ty.shape());
    if first.as_ref().is_some_and(|shape| shape.rank() == 0 && shape.element.is_float()) {
        return Ok(vec![0]);
    }
    let found = outputs.first().map_or("the function has no result".to_owned(), |ty| format!("it is {ty}"));
    let error = Error::at(at, format!("{} needs a first result that is a real float scalar, but {found}", flag.name()));
    Err(error.note("reduce the result to a scalar, or use --vjp or --jacobian"))
}

/// Moves the body of `main` into a new function, leaving its block empty.
fn outline(module: Op, main: Op) -> Op {
    let (body, name) = (main.body(), module.fresh_symbol("primal"));
    let (old_inputs, terminator) = (body.arguments(), body.terminator());
    let primal = Builder::after(main).function(&name, &types_of(&old_inputs), |b, inputs| {
        body.ops().into_iter().filter(|&op| op != terminator).for_each(|op| _ = b.insert(op));
        old_inputs.iter().zip(inputs).for_each(|(old, &new)| old.replace_uses_with(new));
        terminator.operands()
    });
    terminator.erase();
    for rule in [JVP_RULE, VJP_RULE] {
        main.attr(rule).into_iter().for_each(|symbol| primal.set_attr(rule, symbol));
        main.remove_attr(rule);
    }
    primal
}

/// Adds arguments at the end, but in front of the seed of `stablehlo.rng`, which stays last.
fn add_inputs(main: Op, types: &[Type]) -> Vec<Value> {
    let count = main.body().argument_count();
    let first = count - usize::from(main.argument_attr(count.wrapping_sub(1), keys::SEED.name).is_some());
    types.iter().enumerate().map(|(index, &ty)| main.insert_argument(first + index, ty, main.loc(), &[])).collect()
}

#[cfg(test)]
mod tests {
    use super::Arguments;

    #[test]
    fn parses_argument_lists() {
        for good in ["all", "0,2-4", "params.w,3"] {
            assert!(good.parse::<Arguments>().is_ok(), "{good}");
        }
        for bad in ["", "1,", "3-2", "-1"] {
            assert!(bad.parse::<Arguments>().is_err(), "{bad}");
        }
    }
}
