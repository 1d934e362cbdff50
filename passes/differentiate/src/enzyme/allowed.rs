//! The only ops that Enzyme sees. Each is covered by the property test in `tests/test_derivatives_random.py`,
//! which reads [`ALLOWED`] and fails if one is not.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};

use crate::Mode;
use crate::build::is_zero;
use crate::rules::is_logistic;

pub const ALLOWED: &[&str] = &[
    "stablehlo.abs",
    "stablehlo.add",
    "stablehlo.broadcast_in_dim",
    "stablehlo.complex",
    "stablehlo.concatenate",
    "stablehlo.convert",
    "stablehlo.convolution",
    "stablehlo.cosine",
    "stablehlo.divide",
    "stablehlo.dot_general",
    "stablehlo.dynamic_slice",
    "stablehlo.dynamic_update_slice",
    "stablehlo.exponential",
    "stablehlo.exponential_minus_one",
    "stablehlo.gather",
    "stablehlo.imag",
    "stablehlo.log",
    "stablehlo.log_plus_one",
    "stablehlo.logistic",
    "stablehlo.multiply",
    "stablehlo.negate",
    "stablehlo.pad",
    "stablehlo.real",
    "stablehlo.reduce",
    "stablehlo.reshape",
    "stablehlo.reverse",
    "stablehlo.select",
    "stablehlo.sine",
    "stablehlo.slice",
    "stablehlo.subtract",
    "stablehlo.tanh",
    "stablehlo.transpose",
];

/// Marks a gather whose indices are clamped. Enzyme's scatter would drop those that are not.
pub const IN_BOUNDS: &str = "gradient.in_bounds";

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
        Kind::Gather(_) => op.attr(IN_BOUNDS).is_some(),
        Kind::Pad(padding) => is_zero(op.operand(1)) && padding.low.iter().chain(&padding.high).all(|&size| size >= 0),
        Kind::Reduce { .. } => {
            op.body().as_combiner() == Some(BinaryOp::Add) && is_zero(op.operand(1)) && one_element_type()
        }
        _ => true,
    }
}
