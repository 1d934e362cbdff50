//! `--sparse`: Jacobians and Hessians as their nonzeros.
//!
//! One sweep linearises the function, with the same rules as for a dense derivative. `dependence` reads the pattern
//! off that program. `stages` computes the nonzeros where the program falls into small parts, and `compressed` elsewhere.

mod colouring;
mod compressed;
mod dependence;
mod elements;
mod pattern;
mod stages;

use colouring::{Colouring, Cover};
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::gradient::Derivative;
use hloc_dialects::ops::{Builder, pick};
use hloc_dialects::{Result, keys, op, refuse};
use pattern::Blocks;
pub use pattern::Pattern;

use crate::engine::Engine;
use crate::scope::Scope;
use crate::{Mode, custom};

/// What a sweep costs in reverse, where a forward one costs 1.
const REVERSE_COST: usize = 2;

/// A function with its derivative in one direction: `(arguments, seeds) -> (values, derivatives)`.
struct Linear {
    scope: Scope,
    mode: Mode,
    /// What the scope's arguments stand for.
    given: Vec<Value>,
    value_count: usize,
}

impl Linear {
    fn new(engine: &mut Engine, scope: Scope, derivative: &Derivative, inputs: &[Value], mode: Mode) -> Result<Self> {
        let value_count = scope.block.returned().len();
        if let Err(error) = engine.sweep(&scope, derivative, mode) {
            scope.discard();
            return Err(error);
        }
        Ok(Self { scope, mode, given: pick(inputs, &derivative.arguments), value_count })
    }

    fn arguments(&self) -> Vec<Value> {
        self.scope.block.arguments()[..self.given.len()].to_vec()
    }

    fn seeds(&self) -> Vec<Value> {
        self.scope.block.arguments().split_off(self.given.len())
    }

    /// Whether its seeds are the rows of the Jacobian.
    fn is_transposed(&self) -> bool {
        self.mode == Mode::Reverse
    }
}

/// The callee's results, and the nonzeros of each block. `scope` holds the callee. The patterns go on the module.
pub fn blocks(engine: &mut Engine, op: Op, derivative: &Derivative, scope: Scope) -> Result<(Vec<Value>, Vec<Value>)> {
    let (b, inputs, is_hessian) = (Builder::before(op), op.operands(), op.get(keys::SYMMETRIC) == Some(true));
    let (arguments, results) =
        (pick(&inputs, &derivative.arguments), pick(&scope.block.returned(), &derivative.results));
    if let Some(complex) = arguments.iter().chain(&results).find(|value| value.element().is_complex()) {
        refuse!(op, "--sparse takes real arguments and results, not {}; pass the two parts separately", complex.ty());
    }
    let sizes = |values: &[Value]| values.iter().map(|value| value.shape().count()).collect::<Vec<i64>>();
    let (heights, widths) = (sizes(&results), sizes(&arguments));
    let [height, width] = [&heights, &widths].map(|sizes| sizes.iter().sum::<i64>() as usize);

    let mode = if scope.holder.walk().into_iter().any(custom::needs_reverse) { Mode::Reverse } else { Mode::Forward };
    let linear = Linear::new(engine, scope, derivative, &inputs, mode)?;
    take_in_constants(&linear.scope)?;
    let mut lines = dependence::seeds_of_each_derivative(&linear)?;
    if is_hessian {
        lines = pattern::symmetric(&lines);
    }
    let columns = if linear.is_transposed() || is_hessian { &lines } else { &pattern::transposed(&lines, width) };
    let blocks = Blocks::new(columns, &heights, &widths, is_hessian);
    op.root().set(keys::SPARSE, blocks.patterns.iter().map(Pattern::store).collect());

    let machine = MachineModel::of(op);
    let staged = |linear: &Linear, sweeps: usize| {
        let wanted: Vec<usize> = (0..linear.value_count).filter(|&at| !op.result(at).is_unused()).collect();
        let is_possible = machine.optimize && !op.root().has(keys::PORTABLE);
        is_possible.then(|| stages::plan(linear, &wanted, &blocks, (&machine, sweeps))).flatten()
    };
    let [values, nonzeros] = if is_hessian {
        let colouring = Colouring::star(&lines);
        tracing::debug!("a Hessian of order {width} takes {} colours", colouring.count);
        match staged(&linear, colouring.count) {
            Some(plan) => plan.build(&b, linear),
            None => compressed::hessian(&b, linear, (&lines, &colouring), &blocks),
        }
    } else {
        // A second sweep would repeat the function's effects.
        let may_reverse = mode == Mode::Forward && linear.scope.holder.is_pure();
        let seeds = if linear.is_transposed() { height } else { width };
        let mut cover = Cover::cheapest(&lines, seeds, (1, may_reverse.then_some(REVERSE_COST)));
        let [first, second] = cover.colourings.each_ref().map(|colouring| colouring.count);
        tracing::debug!("a Jacobian of {height} by {width} takes {first} {} and {second} reverse colours", mode.name());
        if let Some(plan) = staged(&linear, first + REVERSE_COST * second) {
            plan.build(&b, linear)
        } else {
            let mut reverse = None;
            if second > 0 {
                let (level, scope) = (engine.level, engine.open(&b, derivative, &inputs)?);
                reverse = Linear::new(engine, scope, derivative, &inputs, Mode::Reverse).ok();
                engine.level = level;
                cover = if reverse.is_some() { cover } else { Cover::cheapest(&lines, seeds, (1, None)) };
            }
            compressed::jacobian(&b, (linear, reverse), &cover, &blocks)
        }
    };
    for (result, block) in op.results()[values.len()..].iter().zip(&nonzeros) {
        result.set_type(result.shape().with_dims(&block.dims()).ty());
    }
    op.parent().into_iter().for_each(Op::update_signature);
    Ok((values, nonzeros))
}

/// Brings in the constants from outside, such as bound arguments, and writes CHLO's functions in basic ops.
fn take_in_constants(scope: &Scope) -> Result<()> {
    for value in scope.holder.captures() {
        if let Some(literal) = value.literal() {
            let own = Builder::at_start(scope.block, value.loc()).constant(literal);
            value.replace_uses_if(own, |at| at.op.ancestor_in(scope.block).is_some());
        }
    }
    let is_function = |op: &Op| op.dialect() == "chlo" && op.is_elementwise() && op.name() != op::ERF;
    scope.holder.walk().into_iter().filter(is_function).try_for_each(|op| hloc_expand::chlo::expand(op).map(drop))
}
