//! What fusion and the loop emitter agree on: how each value that a `loop` kernel returns is written.
//!
//! A loop kernel runs over its `domain`, a leading part of every root's [`space`](Root::space) once axes of size 1 are
//! left out. What remains of a space is small, and is unrolled.

use super::{BinaryOp, Kind};
use crate::ir::{Op, Value};

/// Reductions of at most this many elements are computed where they are read, like elementwise ops.
pub const SMALL_REDUCTION: i64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Root {
    /// One element for each point.
    Store(Value),
    /// A reduction that runs over its input and may take the elements in any order.
    Accumulate(Op, BinaryOp),
    /// A `dynamic_update_slice`, in place.
    Update(Op),
    /// A `scatter`, in place.
    Scatter(Op),
}

impl Root {
    /// Without `reorder`, every reduction is computed in order, element by element.
    pub fn of(value: Value, reorder: bool) -> Self {
        let Some(op) = value.defining_op() else { return Self::Store(value) };
        match op.kind() {
            Kind::DynamicUpdateSlice => Self::Update(op),
            Kind::Scatter(_) => Self::Scatter(op),
            Kind::Reduce { axes } if reorder => {
                let input = op.operand(0).shape();
                let is_large =
                    input.count() > 0 && axes.iter().map(|&axis| input.dims[axis]).product::<i64>() > SMALL_REDUCTION;
                match op.body().as_combiner().filter(|combiner| combiner.is_commutative()) {
                    Some(combiner) if is_large && input.element == value.element() => Self::Accumulate(op, combiner),
                    _ => Self::Store(value),
                }
            }
            _ => Self::Store(value),
        }
    }

    /// The dimensions that it runs over.
    pub fn space(self) -> Vec<i64> {
        match self {
            Self::Store(value) => value.dims(),
            Self::Accumulate(op, _) => op.operand(0).dims(),
            Self::Update(op) => op.operand(1).dims(),
            Self::Scatter(op) => op.operand(op.result_count() + 1).dims(),
        }
    }

    /// How many of its op's first operands are updated in place.
    pub fn target_count(self) -> usize {
        match self {
            Self::Update(op) | Self::Scatter(op) => op.result_count(),
            _ => 0,
        }
    }
}

/// The [`cost`](Kind::cost) of a function such as `exp`.
pub const COSTLY: i64 = 20;

impl Kind {
    /// About how many simple instructions an elementwise op takes.
    pub fn cost(&self) -> i64 {
        use super::UnaryOp::*;
        match self {
            Kind::Unary(Sin | Cos | Tan | Cbrt) | Kind::Binary(BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Rem) => 40,
            Kind::Unary(Exp | Exp2 | Expm1 | Log | Log1p | Log2 | Logistic | Tanh | Erf) => COSTLY,
            Kind::Unary(Sqrt | Rsqrt) | Kind::Binary(BinaryOp::Div) => 8,
            kind => kind.is_elementwise().into(),
        }
    }
}
