//! The pass: replaces each derivative op by StableHLO, innermost first.
//!
//! The callee is inlined into a scope, derivatives inside it are expanded, and one sweep adds the derivative. The scope
//! then takes the op's place. A module without derivatives never starts Enzyme.

use hloc_common::inline::{callee, functions_by_name, remove_dead_functions};
use hloc_common::updates::selects_in_place;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op::STOP;
use hloc_dialects::ops::gradient::{Derivative, DerivativeOp, JVP_RULE, Method, VJP_RULE};
use hloc_dialects::ops::{Builder, pick, types_of};
use hloc_dialects::{Error, Result, keys, limits, op, refuse};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::activity::Activity;
use crate::engine::{Engine, Input};
use crate::enzyme::Enzyme;
use crate::rewrites::library;
use crate::scope::Scope;
use crate::tidy::tidy;
use crate::{Mode, control, custom, finite, jacobian, rewrites};

/// Derivatives inside derivatives. Each level can multiply the size of the program.
const MOST_LEVELS: usize = 10;
/// Loops inside loops, in what is differentiated. Each level copies those inside it.
const MOST_LOOP_LEVELS: usize = 32;
/// The most ops of a path that an error lists.
const MOST_NOTES: usize = 6;

pub fn expand_derivatives(module: Op) -> Result<()> {
    let checkpoint = module.has(keys::CHECKPOINT);
    module.take(keys::CHECKPOINT);
    let concerns = |op: Op| op.dialect() == "gradient" || custom::is_marker(op) || custom::has_rules(op);
    if !module.walk().into_iter().any(concerns) {
        return Ok(());
    }
    let functions = functions_by_name(module);
    let mut engine = Engine {
        enzyme: Enzyme::default(),
        checkpoint,
        functions,
        known: FxHashMap::default(),
        level: 0,
        budget: 2 * limits::INLINED_OPS,
    };
    let is_entry = |function: &Op| function.is_public() || function.symbol_name() == "main";
    let (mut pending, mut seen): (Vec<Op>, _) =
        (module.functions().into_iter().filter(is_entry).collect(), FxHashSet::default());
    let mut reached = Vec::new();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            reached.push(function);
            for op in function.walk() {
                pending.extend(callee(op, &engine.functions)?);
                if DerivativeOp::from_name(op.name()).is_some() {
                    engine.expand(op)?;
                }
            }
        }
    }
    reached.into_iter().try_for_each(|function| engine.remove_markers(function))?;
    module
        .functions()
        .into_iter()
        .for_each(|function| [JVP_RULE, VJP_RULE].into_iter().for_each(|rule| function.remove_attr(rule)));
    remove_dead_functions(module)
}

impl Engine {
    pub fn function(&self, name: &str) -> Option<Op> {
        self.functions.get(name).copied().filter(|function| function.blocks().len() == 1)
    }

    fn remove_markers(&self, function: Op) -> Result<()> {
        for op in function.walk().into_iter().rev() {
            match op.name() {
                STOP => op.replace_with(&op.operands()),
                op::CUSTOM => custom::unmark(op),
                op::WHILE => {
                    let names = op.attrs().into_iter().map(|(name, _)| name);
                    names.filter(|name| name.starts_with("gradient.")).for_each(|name| op.remove_attr(name));
                }
                _ if custom::is_marker(op) => {
                    let Some(decomposition) = callee(op, &self.functions)? else { continue };
                    op.replace_with(&Builder::before(op).call(decomposition, &op.operands()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn expand(&mut self, op: Op) -> Result<()> {
        let derivative = Derivative::of(op, |name| self.function(name))?;
        if self.level == MOST_LEVELS {
            refuse!(
                op,
                "derivatives are nested more than {MOST_LEVELS} deep here, which is hloc's limit; does a custom rule use itself?"
            );
        }
        if let Some(value) = op.operands().into_iter().chain(op.results()).find(|value| !value.shape().is_static()) {
            refuse!(op, "a derivative needs static shapes, but this has {}; fix them with --shape", value.ty());
        }
        self.level += 1;
        let (b, operands) = (Builder::before(op), op.operands());
        let (inputs, seeds) = operands.split_at(derivative.callee.signature().0.len());
        let (values, derivatives) = match derivative.method {
            Method::FiniteDifferences { step } => finite::differences(self, &b, &derivative, step, (inputs, seeds))?,
            Method::Automatic => {
                self.enzyme.start().map_err(|message| crate::enzyme::failure(op.loc(), &message))?;
                let scope = self.open(&b, &derivative, inputs)?;
                let arguments = pick(inputs, &derivative.arguments);
                match derivative.op {
                    _ if op.has(keys::SYMMETRIC) => crate::sparse::blocks(self, op, &derivative, scope)?,
                    DerivativeOp::Grad | DerivativeOp::ValueAndGrad => {
                        jacobian::blocks(self, &b, &derivative, scope, &arguments)?
                    }
                    DerivativeOp::Jvp | DerivativeOp::Vjp => {
                        let count = scope.block.returned().len();
                        self.sweep(
                            &scope,
                            &derivative,
                            if derivative.op == DerivativeOp::Jvp { Mode::Forward } else { Mode::Reverse },
                        )?;
                        let mut values = scope.splice(&b, &[&arguments, seeds].concat());
                        let derivatives = values.split_off(count);
                        (values, derivatives)
                    }
                }
            }
        };
        let results = if derivative.op == DerivativeOp::Grad { derivatives } else { [values, derivatives].concat() };
        let typed = results.into_iter().zip(op.results()).map(|(value, declared)| b.convert(value, declared.element()));
        op.replace_with(&typed.collect::<Vec<_>>());
        self.level -= 1;
        Ok(())
    }

    /// The callee in a scope whose arguments are those to differentiate by. The others stay visible, as constants may.
    pub fn open(&mut self, b: &Builder, derivative: &Derivative, inputs: &[Value]) -> Result<Scope> {
        let scope = Scope::new(b, &types_of(&pick(inputs, &derivative.arguments)), |b, arguments| {
            let mut inputs = inputs.to_vec();
            derivative.arguments.iter().zip(arguments).for_each(|(&index, &argument)| inputs[index] = argument);
            b.call(derivative.callee, &inputs)
        });
        self.flatten(&scope)?;
        if self.checkpoint {
            let loops = || scope.holder.walk().into_iter().filter(|op| op.name() == op::WHILE);
            while loops().any(control::sum_inside) {
                tidy(scope.block);
            }
        }
        Ok(scope)
    }

    /// Copies a function to `b`, ready for a sweep, and gives its results.
    pub fn inline(&mut self, b: &Builder, function: Op, arguments: &[Value]) -> Result<Vec<Value>> {
        let scope = Scope::new(b, &[], |b, _| b.inline(function.body(), arguments));
        self.flatten(&scope)?;
        Ok(scope.splice(b, &[]))
    }

    /// Leaves no call and no derivative op in the scope, and brings its loops into their standard form.
    pub fn flatten(&mut self, scope: &Scope) -> Result<()> {
        let (mut pending, mut derivatives) = (scope.holder.walk(), Vec::new());
        while let Some(op) = pending.pop() {
            let Some(function) = callee(op, &self.functions)? else {
                derivatives.extend(DerivativeOp::from_name(op.name()).map(|_| op));
                continue;
            };
            let loc = op.loc();
            let made = match op {
                _ if custom::is_marker(op) => custom::mark_composite(op, function)?,
                _ if custom::has_rules(function) => vec![custom::mark_call(op, function)],
                _ => {
                    let known =
                        *self.known.entry(function).or_insert_with(|| library::recognize(function, &self.functions));
                    let copy = Scope::new(&Builder::before(op), &[], |b, _| {
                        library::inline_function(b, function, known, &op.operands())
                    });
                    let made = copy.block.body_ops();
                    op.replace_with(&copy.splice(&Builder::before(op), &[]));
                    made
                }
            };
            let made: Vec<Op> = made.into_iter().flat_map(Op::walk).collect();
            loc.pass_to(made.iter().copied());
            let too_large = || {
                Error::at(
                    loc,
                    format!("the derivative grows past {} ops here, which is hloc's limit", 2 * limits::INLINED_OPS),
                )
            };
            self.budget = self.budget.checked_sub(made.len() as u64).ok_or_else(too_large)?;
            pending.extend(made);
        }
        let loops_around = |op: Op| {
            let outer = std::iter::successors(op.parent(), |op| op.parent()).take_while(|&op| op != scope.holder);
            outer.filter(|op| op.name() == op::WHILE).count()
        };
        let mut loops = scope.holder.walk().into_iter().filter(|op| op.name() == op::WHILE);
        if let Some(op) = loops.find(|&op| loops_around(op) == MOST_LOOP_LEVELS) {
            refuse!(op, "loops are nested more than {MOST_LOOP_LEVELS} deep here, which is the limit for a derivative");
        }
        rewrites::stop_step_sizes(scope.holder);
        derivatives.into_iter().rev().try_for_each(|op| self.expand(op))?;
        rewrites::align_magnitudes(scope.holder);
        library::smooth_zeros(scope.holder);
        tidy(scope.block);
        if selects_in_place(scope.holder) {
            tidy(scope.block);
        }
        rewrites::align_kinks(scope.holder);
        library::smooth_xlogy(scope.holder);
        control::prepare_loops(scope.holder);
        Ok(())
    }

    /// Gives the scope one more argument for each seed, and one more result for each derivative.
    pub fn sweep(&mut self, scope: &Scope, derivative: &Derivative, mode: Mode) -> Result<()> {
        let (block, loc) = (scope.block, scope.holder.loc());
        let (arguments, results) = (block.arguments(), pick(&block.returned(), &derivative.results));
        let paths = Paths { activity: Activity::of(block, &arguments, &results), ops: scope.holder.walk(), derivative };
        let seed = |like: &Value| block.add_argument(like.ty(), loc);
        let done = match mode {
            Mode::Forward => {
                let inputs: Vec<Input> = arguments.iter().map(|argument| (*argument, Some(seed(argument)))).collect();
                self.forward(block, &inputs, &derivative.results)
            }
            Mode::Reverse => {
                let seeds: Vec<(usize, Value)> =
                    derivative.results.iter().copied().zip(results.iter().map(seed)).collect();
                self.reverse(block, &arguments.iter().map(|&argument| (argument, None)).collect::<Vec<Input>>(), &seeds)
            }
        };
        done.map_err(|error| paths.explain(error))?;
        tidy(block);
        Ok(())
    }
}

/// How derivatives flow through a callee, recorded before a sweep changes it.
struct Paths<'a> {
    activity: Activity,
    ops: Vec<Op>,
    derivative: &'a Derivative,
}

impl Paths<'_> {
    /// Adds the path by which the op that `error` is about depends on a chosen argument.
    fn explain(&self, error: Error) -> Error {
        let is_at_fault = |op: Op| error.position.is_some() && op.loc().positions().first() == error.position.as_ref();
        let Some((input, mut path)) = self.activity.path_to(&self.ops, is_at_fault) else { return error };
        path.retain(|op| op.name() != op::RETURN);
        let argument = self.derivative.arguments[input.index()];
        let mut error = error.note(format!("its derivative is needed because it depends on argument {argument}"));
        let skipped = MOST_NOTES / 2..path.len().saturating_sub(MOST_NOTES / 2);
        for (step, op) in path.into_iter().enumerate() {
            if !skipped.contains(&step) {
                error = error.note_at(op.loc(), format!("through {}", op.name()));
            } else if step == skipped.start {
                error = error.note(format!("through {} more ops", skipped.len()));
            }
        }
        error
    }
}
