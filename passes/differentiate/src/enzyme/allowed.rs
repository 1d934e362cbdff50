//! The only ops that Enzyme sees. Each is covered by the property test in `tests/test_derivatives_random.py`,
//! which reads [`ALLOWED`] and fails if one is not.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};
use hloc_dialects::{keys, op};

use crate::Mode;

pub const ALLOWED: &[&str] = &[
    op::ABS,
    op::ADD,
    op::BROADCAST_IN_DIM,
    op::COMPLEX,
    op::CONCATENATE,
    op::CONVERT,
    op::CONVOLUTION,
    op::COSINE,
    op::DIVIDE,
    op::DOT_GENERAL,
    op::DYNAMIC_SLICE,
    op::DYNAMIC_UPDATE_SLICE,
    op::EXPONENTIAL,
    op::EXPONENTIAL_MINUS_ONE,
    op::GATHER,
    op::IMAG,
    op::LOG,
    op::LOG_PLUS_ONE,
    op::LOGISTIC,
    op::MULTIPLY,
    op::NEGATE,
    op::PAD,
    op::REAL,
    op::REDUCE,
    op::RESHAPE,
    op::REVERSE,
    op::SELECT,
    op::SINE,
    op::SLICE,
    op::SUBTRACT,
    op::TANH,
    op::TRANSPOSE,
];

/// Whether the op is listed, and is of the forms that Enzyme gets right.
pub(crate) fn is_allowed(op: Op, mode: Mode) -> bool {
    if !ALLOWED.contains(&op.name()) {
        return false;
    }
    let is_complex = op.operand(0).element().is_complex();
    let one_element_type = || op.operands().iter().all(|operand| operand.element() == op.result(0).element());
    match op.kind() {
        // The forward rule squares the divisor, which overflows.
        Kind::Binary(BinaryOp::Div) => mode == Mode::Reverse && !is_logistic(op),
        Kind::Unary(UnaryOp::Abs) => !is_complex,
        Kind::Unary(UnaryOp::Real | UnaryOp::Imag) => is_complex,
        Kind::Convert => is_complex == op.result(0).element().is_complex(),
        Kind::Dot(_) => one_element_type(),
        Kind::Convolution(conv) => one_element_type() && !conv.reversal.contains(&true),
        Kind::Gather(_) => op.has(keys::IN_BOUNDS),
        Kind::Pad(padding) => op.operand(1).is_zero() && padding.low.iter().chain(&padding.high).all(|&size| size >= 0),
        Kind::Reduce { .. } => {
            op.body().as_combiner() == Some(BinaryOp::Add) && op.operand(1).is_zero() && one_element_type()
        }
        _ => true,
    }
}

pub fn is_logistic(op: Op) -> bool {
    logistic_exponent(op).is_some()
}

/// The `z` of `1 / (1 + exp(z))`, which is how frontends write the logistic function. Op by op, its derivative is NaN
/// where the exponential overflows.
pub fn logistic_exponent(op: Op) -> Option<Value> {
    let is_one = |x: Value| x.splat_float() == Some(1.0);
    let here = |value: Value, name: &str| value.made_by(name).filter(|made| made.parent_block() == op.parent_block());
    let sum = (op.name() == op::DIVIDE && is_one(op.operand(0))).then(|| here(op.operand(1), op::ADD))??;
    let side = (0..2).find(|&side| is_one(sum.operand(side)))?;
    Some(here(sum.operand(1 - side), op::EXPONENTIAL)?.operand(0))
}
