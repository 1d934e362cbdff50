//! Sizes at run time: what an entry point's callers must be told of them, and how values follow from them.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{BinaryOp, Kind, Term};
use hloc_dialects::{keys, op};
use serde::{Deserialize, Serialize};

use crate::ranges::{Range, counter_of, decided, through_kernels};

/// Why a call is turned away. The numbers are its statuses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    OutOfRange = 3,
    Mismatch = 4,
    Assertion = 5,
}

/// On `i64`, with StableHLO's division. Truths are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    Add,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    Less,
    Equal,
    Select,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Constant(i64),
    Input(usize),
    /// To earlier steps.
    Apply(Function, Vec<usize>),
}

/// One `?` of a signature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Varying {
    pub array: usize,
    pub axis: usize,
    pub low: i64,
    pub high: i64,
    pub is_from_data: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
    /// How many results `@main` has in front of their sizes.
    pub arrays: usize,
    pub steps: Vec<Step>,
    /// The steps that must not be 0.
    pub checks: Vec<(usize, Failure)>,
    /// The step that gives each of `outputs`, or its bound.
    pub output_steps: Vec<usize>,
}

impl Signature {
    pub fn of(module: Op) -> Option<Self> {
        serde_json::from_str(&module.get(keys::SIGNATURE)?).ok()
    }

    pub fn attach(&self, module: Op) {
        module.set(keys::SIGNATURE, serde_json::to_string(self).expect("plain numbers"));
    }
}

fn follow(value: Value, depth: usize, is_exact: bool) -> Option<Term> {
    let (value, depth) = (through_kernels(value), depth.checked_sub(1)?);
    if let Some(number) = value.splat_int() {
        return Some(Term::constant(number));
    }
    let read = |value: Value| follow(value, depth, is_exact);
    if let Some(counter) = counter_of(value).filter(|_| !is_exact) {
        return Some(read(counter.limit)?.stepped(1, counter.past));
    }
    let op = value.defining_op()?;
    let constant = |at: usize| through_kernels(op.operand(at)).splat_int();
    let never_wraps = || Range::of(value) != Range::of_type(value.element());
    match op.kind() {
        Kind::Other(op::SIZE) => {
            let least = *op.ints_attr("range")?.first()?;
            Some(Term { number: op.int_attr("number")?, scale: 1, offset: 0, divisor: 1, least })
        }
        Kind::Reshape | Kind::Broadcast { .. } | Kind::Transpose { .. } | Kind::Reverse { .. } | Kind::Slice(_) => {
            read(op.operand(0))
        }
        Kind::Convert if op.operand(0).element().is_signed() && value.element().is_signed() => {
            (op.operand(0).element().bits() <= value.element().bits() || never_wraps()).then(|| read(op.operand(0)))?
        }
        Kind::Binary(binary @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)) if never_wraps() => {
            let side = usize::from(binary.is_commutative() && constant(0).is_some());
            let (x, other) = (read(op.operand(side))?, Range::of(op.operand(1 - side)));
            let number = |end: i128| i64::try_from(end).ok().filter(|_| !is_exact || other.exact().is_some());
            match binary {
                BinaryOp::Add => Some(x.stepped(1, number(other.high)?)),
                BinaryOp::Sub => Some(x.stepped(1, number(-other.low)?)),
                BinaryOp::Mul => {
                    constant(1 - side).filter(|&by| by > 0 && (x.divisor == 1 || !is_exact)).map(|by| x.stepped(by, 0))
                }
                _ => constant(1)
                    .filter(|&by| by > 0 && Range::of(op.operand(0)).low >= 0)
                    .map(|by| x.stepped(1, 1 - by).divided(by)),
            }
        }
        _ if is_exact => None,
        Kind::Clamp => read(op.operand(2)),
        Kind::Binary(BinaryOp::Min) => {
            [1, 0].into_iter().filter_map(|side| read(op.operand(side))).max_by_key(|term| term.scale != 0)
        }
        Kind::Select => read(op.operand(2 - usize::from(decided(op.operand(0), depth)?))),
        _ => None,
    }
}

/// What every element of `value` is.
pub fn exactly(value: Value) -> Option<Term> {
    follow(value, 12, true)
}

/// What no element of `value` exceeds. `component` narrows that to one position of one axis.
pub fn at_most(value: Value, component: Option<(usize, i64)>) -> Option<Term> {
    let value = through_kernels(value);
    match value.kind().zip(component) {
        Some((Kind::Concatenate { axis }, (along, at))) if axis == along => {
            let parts = value.defining_op()?.operands();
            (parts.len() as i64 == value.dims()[axis]).then(|| at_most(parts[at as usize], None))?
        }
        _ => follow(value, 16, false),
    }
}
