//! Library functions whose erased rules differ from the derivative of what is left.
//!
//! Those that work on a float's bits are known by what they compute, never by their names. Each rule also compares
//! values at run time, so it holds only where the function is the one that it was taken for.

use hloc_common::inline::Functions;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, Direction, Kind, UnaryOp};

use super::probe;
use crate::build::Build;

#[derive(Clone, Copy, Debug)]
pub enum Known {
    Ldexp,
    Frexp,
    Lgamma,
    Digamma,
}

/// Points in every range in which such functions change their formula.
const POINTS: [f64; 14] = [2.71, 0.37, 0.93, 1.21, 1.83, 4.4, 7.9, 13.3, 97.1, 2345.6, 1e-3, -0.61, -3.27, -21.8];

/// Which of these `function` is, to the precision of its type.
pub fn recognize(function: Op, functions: &Functions) -> Option<Known> {
    let (inputs, outputs) = function.signature();
    let element = |index: usize| inputs.get(index)?.shape().map(|shape| shape.element);
    let float = element(0).filter(|element| element.is_float() && outputs.first() == inputs.first())?;
    let works_on_bits = || {
        let reached = hloc_dialects::read::reachable(function.root(), &[function]);
        reached.into_iter().flat_map(Op::walk).any(|op| op.kind() == Kind::BitcastConvert)
    };
    let candidates: &[Known] = match (inputs.len(), outputs.len()) {
        (2, 1) if element(1).is_some_and(Element::is_signed) => &[Known::Ldexp],
        (1, 2) => &[Known::Frexp],
        // JAX leaves out unused results, and may build a constant exponent in.
        (1, 1) => &[Known::Lgamma, Known::Digamma, Known::Frexp, Known::Ldexp],
        _ => return None,
    };
    let epsilon = float.decode(float.encode(1.0) + 1) - 1.0;
    let holds = |known: Known, (index, point): (usize, f64)| {
        let (x, exponent) = (float.decode(float.encode(point)), index as i32 % 7 - 3);
        let Some(y) = probe::run(function, &[x, exponent.into()], functions) else { return false };
        let is_near = |wanted: f64| (y[0] - wanted).abs() <= (16.0 * epsilon).max(1e-12) * (1.0 + wanted.abs());
        match known {
            Known::Ldexp => probe::run(function, &[1.0, exponent.into()], functions)
                .is_some_and(|one| one[0] != 0.0 && y[0] == x * one[0]),
            Known::Frexp => y[0] == x / (x.abs().log2().floor() + 1.0).exp2(),
            Known::Lgamma => is_near(gamma_functions(x).0),
            Known::Digamma => is_near(gamma_functions(x).1),
        }
    };
    let found = candidates.iter().copied().find(|&known| POINTS.into_iter().enumerate().all(|at| holds(known, at)));
    found.filter(|_| works_on_bits()).inspect(|known| tracing::debug!("    @{} is {known:?}", function.symbol_name()))
}

/// `lgamma` and `digamma`: Stirling's series far to the right, and the recurrence back.
fn gamma_functions(x: f64) -> (f64, f64) {
    let steps = (0..(40.0 - x).max(0.0) as i32).map(|step| x + f64::from(step));
    let z = x + steps.len() as f64;
    let r = 1.0 / (z * z);
    let log =
        (z - 0.5) * z.ln() - z + std::f64::consts::TAU.ln() / 2.0 + (1.0 / 12.0 - r * (1.0 / 360.0 - r / 1260.0)) / z;
    let slope = z.ln() - 0.5 / z - r * (1.0 / 12.0 - r * (1.0 / 120.0 - r / 252.0));
    steps.fold((log, slope), |(log, slope), at| (log - at.abs().ln(), slope - 1.0 / at))
}

/// Copies the body of `function` to `b`, and gives its results.
pub fn inline_function(b: &Builder, function: Op, known: Option<Known>, arguments: &[Value]) -> Vec<Value> {
    let copy = |arguments: &[Value]| b.inline(function.body(), arguments);
    let Some((known, x)) = known.zip(arguments.first().copied()) else { return copy(arguments) };
    let mut results = copy(&[&[b.stop(x)], &arguments[1..]].concat());
    results[0] = match known {
        Known::Ldexp => as_multiple(b, results[0], x, copy(&[&[b.like(x, 1.0)], &arguments[1..]].concat())[0]),
        Known::Frexp => {
            let factor = b.select(b.eq(x, b.zeros(x)), b.like(x, 1.0), b.div(results[0], b.stop(x)));
            as_multiple(b, results[0], x, factor)
        }
        Known::Lgamma => with_slope_of(b, results[0], b.chlo(op::LGAMMA, &[x]), x),
        Known::Digamma => with_slope_of(b, results[0], b.chlo(op::DIGAMMA, &[x]), x),
    };
    results
}

/// `y`, with the derivative of `known` where the two agree. Elsewhere, as at a pole, the slope by `x` is infinite.
fn with_slope_of(b: &Builder, y: Value, known: Value, x: Value) -> Value {
    let fixed = b.stop(known);
    let tolerance = b.like(y, if y.element().bits() < 64 { 1e-2 } else { 1e-7 });
    let agrees = b.lt(b.abs(b.sub(y, fixed)), b.mul(tolerance, b.add(b.abs(y), b.like(y, 1.0))));
    let is_unknown = b.and(b.not(agrees), b.is_finite(x));
    let steep = b.sqrt(b.select(is_unknown, b.sub(x, b.stop(x)), b.like(x, 1.0)));
    b.add(y, b.select(agrees, b.sub(known, fixed), b.masked(is_unknown, steep)))
}

/// `y`, with the derivative of `x * factor` wherever that is its value.
fn as_multiple(b: &Builder, y: Value, x: Value, factor: Value) -> Value {
    let product = b.mul(x, factor);
    b.select(b.eq(product, y), product, y)
}

/// In `sinc`, `sinpi` and `cospi`, `select(v == 0, 0, e)` only fixes the sign of a zero, so the slope there is that of
/// `e`. They differ from `where(w != 0, w, 0)`, whose author wants just what it says, in that `v` comes from `x - round(x)`.
pub fn smooth_zeros(root: Op) {
    let is_nought = |x: Value| x.is_zero() || x.made_by(op::SUBTRACT).is_some_and(|op| op.operand(0) == op.operand(1));
    for op in root.walk().into_iter().filter(|op| op.name() == op::SELECT && is_nought(op.operand(1))) {
        if tested_for_zero(op.operand(0), Direction::Eq).is_some_and(follows_a_reduction) {
            follow_where_zero(op, 2);
        }
    }
}

/// Whether `value` is computed, element by element, from a number less a multiple of its own rounding.
fn follows_a_reduction(value: Value) -> bool {
    const MOST_FOLLOWED: usize = 256;
    let is_factor = |x: Value, product: Value| {
        product == x || product.made_by(op::MULTIPLY).is_some_and(|op| op.operands().contains(&x))
    };
    let reduces = |op: Op| {
        let scaled = op.operand(1).made_by(op::MULTIPLY).map(Op::operands).unwrap_or(vec![op.operand(1)]);
        let mut roundings = scaled.into_iter().filter_map(|x| x.made_by(op::ROUND_NEAREST_EVEN));
        roundings.any(|rounding| is_factor(op.operand(0), rounding.operand(0)))
    };
    let (mut seen, mut pending) = (rustc_hash::FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_FOLLOWED) {
        let Some(op) = value.defining_op().filter(|&op| op.kind().is_elementwise() && seen.insert(op)) else {
            continue;
        };
        if op.name() == op::SUBTRACT && reduces(op) {
            return true;
        }
        pending.extend(op.operands().into_iter().filter(|operand| operand.element().is_float()));
    }
    false
}

/// `xlogy` and `xlog1py` are `select(x != 0 or y != y, x * log(y), 0)`, which is smooth in `x` where `y` is positive.
pub fn smooth_xlogy(root: Op) {
    for op in root.walk().into_iter().filter(|op| op.name() == op::SELECT && op.operand(2).is_zero()) {
        let tests = op.operand(0).made_by(op::OR).map(Op::operands).unwrap_or_default();
        let x = tests.into_iter().find_map(|test| tested_for_zero(test, Direction::Ne));
        let product = op.operand(1).made_by(op::MULTIPLY).filter(|product| Some(product.operand(0)) == x);
        let logarithm = product.map(|product| {
            product.operand(1).made_by(op::BROADCAST_IN_DIM).map_or(product.operand(1), |spread| spread.operand(0))
        });
        if matches!(logarithm.and_then(Value::kind), Some(Kind::Unary(UnaryOp::Log | UnaryOp::Log1p))) {
            follow_where_zero(op, 1);
        }
    }
}

fn tested_for_zero(test: Value, wanted: Direction) -> Option<Value> {
    let op =
        test.defining_op().filter(|op| matches!(op.kind(), Kind::Compare { direction, .. } if direction == wanted))?;
    (op.operand(0).element().is_float() && op.operand(1).is_zero()).then(|| op.operand(0))
}

/// Gives the zero in one branch of `select` the derivative of the other, operand `kept`, where that is zero too.
fn follow_where_zero(select: Op, kept: usize) {
    let (b, formula) = (Builder::before(select), select.operand(kept));
    let slope_only = b.masked(b.eq(formula, b.zeros(formula)), b.sub(formula, b.stop(formula)));
    select.set_operand(3 - kept, b.add(select.operand(3 - kept), slope_only));
}
