//! Runs an elementwise function at compile time, on tensors that are filled with one number.

use hloc_common::fold;
use hloc_common::inline::Functions;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Kind, UnaryOp};
use rustc_hash::FxHashMap;

use crate::custom::has_rules;

/// A library's function takes far fewer steps.
const MOST_STEPS: usize = 20_000;

/// The bits that fill a tensor; `None` where they are not known, which matters only if they are selected.
type Filling = Option<u64>;

/// `None` if the function does anything but compute each element from those at its own place.
pub fn run(function: Op, arguments: &[f64], functions: &Functions) -> Option<Vec<f64>> {
    let encode = |(argument, &number): (Value, &f64)| Some(argument.element().encode(number));
    let arguments: Vec<Filling> = function.body().arguments().into_iter().zip(arguments).map(encode).collect();
    let results = Probe { functions, steps: 0 }.call(function, &arguments)?;
    function
        .body()
        .returned()
        .into_iter()
        .zip(results)
        .map(|(value, bits)| Some(value.element().decode(bits?)))
        .collect()
}

struct Probe<'a> {
    functions: &'a Functions,
    steps: usize,
}

impl Probe<'_> {
    fn call(&mut self, function: Op, arguments: &[Filling]) -> Option<Vec<Filling>> {
        let body = function.blocks().pop().filter(|_| !has_rules(function))?;
        let mut known: FxHashMap<Value, Filling> =
            body.arguments().into_iter().zip(arguments.iter().copied()).collect();
        for op in body.ops() {
            self.steps += 1;
            let is_real = |value: Value| value.ty().shape().is_some_and(|shape| !shape.element.is_complex());
            if self.steps > MOST_STEPS || !op.results().into_iter().all(is_real) {
                return None;
            }
            let x: Vec<Filling> = op.operands().iter().map(|operand| known.get(operand).copied().flatten()).collect();
            let results = match op.kind() {
                Kind::Return => return Some(x),
                Kind::Call { callee } => self.call(*self.functions.get(callee)?, &x)?,
                Kind::Constant(literal) => vec![literal.is_splat().then(|| literal.bits(0))],
                Kind::Broadcast { .. } | Kind::Reshape if op.operand(0).shape().count() == 1 => x,
                // This is how an index gets its last axis.
                Kind::Broadcast { axes } if axes.is_sorted() && op.result(0).element().is_integer() => x,
                Kind::Gather(gather) if gather.slice_sizes == [1] => {
                    let table = op.operand(0).literal()?;
                    let place = |bits| op.operand(1).element().extend(bits).clamp(0, table.count() as i64 - 1);
                    vec![x[1].map(|bits| table.bits(place(bits) as usize))]
                }
                Kind::Select => vec![x[0].and_then(|condition| x[if condition != 0 { 1 } else { 2 }])],
                kind if kind.is_elementwise() => vec![element(op, &kind, &x)],
                _ => return None,
            };
            known.extend(op.results().into_iter().zip(results));
        }
        None
    }
}

fn element(op: Op, kind: &Kind, operands: &[Filling]) -> Filling {
    let x: Vec<u64> = operands.iter().copied().collect::<Option<_>>()?;
    let (from, to) = (op.operands().last()?.element(), op.result(0).element());
    let number = |at: usize| from.decode(x[at]);
    fold::element(kind, &x, from, to).or_else(|| match kind {
        _ if !from.is_float() => None,
        Kind::Unary(UnaryOp::Log) => Some(to.encode(number(0).ln())),
        Kind::Unary(UnaryOp::Log1p) => Some(to.encode(number(0).ln_1p())),
        Kind::Clamp => Some(to.encode(number(1).max(number(0)).min(number(2)))),
        Kind::Fma => Some(to.encode(number(0).mul_add(number(1), number(2)))),
        _ => None,
    })
}
