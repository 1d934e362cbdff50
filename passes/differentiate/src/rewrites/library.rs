//! JAX's own functions whose erased rules differ from the derivative of what is left.
//!
//! Structure alone cannot tell these from code whose author wants just what it says, such as `where(w != 0, w, 0)`, so
//! the function's name is asked too. A name only permits a rewrite that keeps every value and gives the mathematical
//! derivative, so another function of the same name comes to no harm.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Builder, Direction, Kind, UnaryOp};

use crate::build::{Build, is_zero, made_by};
use crate::scope::{Scope, body_ops};

/// Without the number with which JAX tells copies apart.
fn stem(function: Op) -> &'static str {
    let name = function.symbol_name();
    name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(stem, _)| stem)
}

/// Copies the body of `function` to `b`, and gives its results.
pub fn inline_function(b: &Builder, function: Op, arguments: &[Value]) -> Vec<Value> {
    let copy = |arguments: &[Value]| b.inline(function.body(), arguments);
    let (inputs, outputs) = function.signature();
    let works_on_bits = || body_ops(function.body()).iter().any(|op| op.name() == "stablehlo.bitcast_convert");
    let is_like_x = |x: Value| x.element().is_float() && outputs.first() == inputs.first() && works_on_bits();
    match (stem(function), arguments) {
        ("ldexp", &[x, exponent]) if is_like_x(x) && exponent.element().is_integer() && outputs.len() == 1 => {
            let factor = copy(&[b.like(x, 1.0), exponent])[0];
            vec![as_multiple(b, copy(&[b.stop(x), exponent])[0], x, factor)]
        }
        ("frexp", &[x]) if is_like_x(x) => {
            let mut results = copy(&[b.stop(x)]);
            let is_nought = b.eq(x, b.zeros(x));
            let factor = b.select(is_nought, b.like(x, 1.0), b.div(results[0], b.stop(x)));
            results[0] = as_multiple(b, results[0], x, factor);
            results
        }
        (name @ ("lgamma_impl" | "digamma_impl"), &[x]) if is_like_x(x) && outputs.len() == 1 => {
            let known = b.chlo(if name == "lgamma_impl" { "chlo.lgamma" } else { "chlo.digamma" }, &[x]);
            vec![with_slope_of(b, copy(&[b.stop(x)])[0], known, x)]
        }
        _ => copy(arguments),
    }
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

/// Whether [`smooth_zeros`] applies to a copy of this function.
pub fn patches_zeros(function: Op) -> bool {
    matches!(stem(function), "sinpi" | "cospi" | "sinc")
}

/// `select(v == 0, 0, e)` in these functions only fixes the sign of a zero, so the slope there is that of `e`.
pub fn smooth_zeros(scope: &Scope) {
    let is_nought =
        |x: Value| is_zero(x) || made_by(x, "stablehlo.subtract").is_some_and(|op| op.operand(0) == op.operand(1));
    for op in body_ops(scope.block).into_iter().filter(|op| op.name() == "stablehlo.select") {
        if tested_for_zero(op.operand(0), Direction::Eq).is_some() && is_nought(op.operand(1)) {
            follow_where_zero(op, 2);
        }
    }
}

/// `xlogy` and `xlog1py` are `select(x != 0 or y != y, x * log(y), 0)`, which is smooth in `x` where `y` is positive.
pub fn smooth_xlogy(root: Op) {
    for op in root.walk().into_iter().filter(|op| op.name() == "stablehlo.select" && is_zero(op.operand(2))) {
        let tests = made_by(op.operand(0), "stablehlo.or").map(Op::operands).unwrap_or_default();
        let x = tests.into_iter().find_map(|test| tested_for_zero(test, Direction::Ne));
        let product = made_by(op.operand(1), "stablehlo.multiply").filter(|product| Some(product.operand(0)) == x);
        let logarithm = product.map(|product| {
            made_by(product.operand(1), "stablehlo.broadcast_in_dim")
                .map_or(product.operand(1), |spread| spread.operand(0))
        });
        if matches!(logarithm.and_then(Value::kind), Some(Kind::Unary(UnaryOp::Log | UnaryOp::Log1p))) {
            follow_where_zero(op, 1);
        }
    }
}

fn tested_for_zero(test: Value, wanted: Direction) -> Option<Value> {
    let op =
        test.defining_op().filter(|op| matches!(op.kind(), Kind::Compare { direction, .. } if direction == wanted))?;
    (op.operand(0).element().is_float() && is_zero(op.operand(1))).then(|| op.operand(0))
}

/// Gives the zero in one branch of `select` the derivative of the other, operand `kept`, where that is zero too.
fn follow_where_zero(select: Op, kept: usize) {
    let (b, formula) = (Builder::before(select), select.operand(kept));
    let slope_only = b.masked(b.eq(formula, b.zeros(formula)), b.sub(formula, b.stop(formula)));
    select.set_operand(3 - kept, b.add(select.operand(3 - kept), slope_only));
}
