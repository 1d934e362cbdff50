//! The derivative flags. Each moves the body of `@main` into a private function and calls that through gradient ops.

use std::str::FromStr;

use hloc_dialects::ir::{Attr, Op, Type, Value};
use hloc_dialects::ops::gradient::{
    Derivative, DerivativeOp, JVP_RULE, Method, VJP_RULE, check_positions, differentiable_positions,
};
use hloc_dialects::ops::{Builder, types_of};
use hloc_dialects::{Error, Result};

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

/// The value of a derivative flag: `0,2`, `2-11` or `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// Every float argument.
    All,
    /// Inclusive ranges.
    Listed(Vec<(u32, u32)>),
}

impl FromStr for Arguments {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some((first.trim().parse().ok()?, last.trim().parse().ok()?)).filter(|(first, last)| first <= last)
        };
        match text.split(',').map(range).collect() {
            _ if text == "all" => Ok(Self::All),
            Some(ranges) => Ok(Self::Listed(ranges)),
            None => Err("expected argument numbers such as 0,2 or 2-11, or 'all'".to_owned()),
        }
    }
}

impl Arguments {
    /// The chosen positions, in their order. `floats` are those of the float arguments.
    pub fn positions(&self, floats: Vec<usize>) -> Vec<usize> {
        match self {
            Self::All => floats,
            // One more than could be right is enough to show what is wrong.
            Self::Listed(ranges) => {
                let listed = ranges.iter().flat_map(|&(first, last)| first as usize..=last as usize);
                listed.take(floats.len() + 1).collect()
            }
        }
    }

    fn resolve(&self, function: Op) -> Result<Vec<usize>> {
        let inputs = function.signature().0;
        let listed: Vec<i64> =
            self.positions(differentiable_positions(&inputs)).into_iter().map(|at| at as i64).collect();
        check_positions(&inputs, &listed, "argument", function.symbol_name())
            .map_err(|message| Error::at(function.loc(), message))
    }
}

/// Makes `@main` compute what `flag` asks for. Its shapes must be static and its tuples flattened.
pub fn wrap(module: Op, flag: Flag, arguments: &Arguments) -> Result<()> {
    let main = hloc_normalize::rewrite::entry(module)?;
    let arguments = arguments.resolve(main)?;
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
    if flag == Flag::Hessian {
        outputs.drain(value_count..value_count + first.arguments.len());
    }
    b.op("func.return", &outputs, &[], &[], &[]);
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
    let argument_attrs = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let named = |prefix: &str, index: usize| {
        let given = argument_attrs.get(index).and_then(|attrs| attrs.get("jax.arg_info")?.as_str());
        let name = given.or_else(|| main.body().argument(index).loc().name());
        name.map_or(blank, |name| Attr::dictionary(&[("jax.result_info", Attr::string(&format!("{prefix}_{name}")))]))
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
    let mut attrs = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let has_seed = attrs.last().is_some_and(|attrs| attrs.get("hloc.seed").is_some());
    let first = main.body().argument_count() - usize::from(has_seed);
    if !attrs.is_empty() {
        attrs.splice(first..first, types.iter().map(|_| Attr::dictionary(&[])));
        main.set_attr("arg_attrs", Attr::array(&attrs));
    }
    types.iter().enumerate().map(|(index, &ty)| main.body().insert_argument(first + index, ty, main.loc())).collect()
}

#[cfg(test)]
mod tests {
    use super::Arguments;

    #[test]
    fn parses_argument_lists() {
        assert_eq!("all".parse(), Ok(Arguments::All));
        assert_eq!("0,2-4".parse(), Ok(Arguments::Listed(vec![(0, 0), (2, 4)])));
        for bad in ["", "1,", "3-2", "-1", "x"] {
            assert!(bad.parse::<Arguments>().is_err(), "{bad}");
        }
    }
}
