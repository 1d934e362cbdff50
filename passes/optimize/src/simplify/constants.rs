//! Computes ops on small or uniform constants, but only those whose result is exact, so that folding never shows.

use hloc_dialects::ir::{Element, Literal, Op, Shape};
use hloc_dialects::ops::{BinaryOp, Direction, Kind, UnaryOp};

/// The most elements that are folded one by one.
const SMALL: i64 = 256;

pub fn fold(op: Op, kind: &Kind, shape: &Shape) -> Option<Literal> {
    if let Kind::Iota { axis } = *kind {
        return (shape.dims[axis] == 1).then(|| Literal::splat(shape, 0.0));
    }
    let operands: Vec<Literal> = op.operands().into_iter().map(|operand| operand.literal()).collect::<Option<_>>()?;
    let first = *operands.first()?;
    if operands.iter().any(|literal| literal.element().is_complex()) || shape.element.is_complex() {
        return None;
    }
    let is_uniform = operands.iter().all(|literal| literal.is_splat());
    if kind.is_elementwise() {
        let count = if is_uniform { 1 } else { Some(shape.count()).filter(|&count| count <= SMALL)? };
        let from = operands[operands.len() - 1].element();
        let element = |at: i64| {
            compute(kind, &operands.iter().map(|x| x.bits(at as usize)).collect::<Vec<_>>(), from, shape.element)
        };
        return Some(Literal::from_bits(shape, (0..count).map(element).collect::<Option<Vec<_>>>()?));
    }
    let only_moves = matches!(
        kind,
        Kind::Broadcast { .. } | Kind::Reshape | Kind::Transpose { .. } | Kind::Reverse { .. } | Kind::Slice(_)
    );
    let joins_equals = matches!(kind, Kind::Concatenate { .. } | Kind::Pad(_))
        && is_uniform
        && operands.iter().all(|x| x.bits(0) == first.bits(0));
    if first.is_splat() && only_moves || joins_equals {
        return Some(first.reshaped(&shape.dims));
    }
    if shape.count() > SMALL {
        return None;
    }
    let from = first.shape();
    let read = |literal: Literal, at: Vec<i64>| {
        literal.bits(at.iter().zip(literal.shape().strides()).map(|(i, stride)| i * stride).sum::<i64>() as usize)
    };
    let strides = shape.strides();
    let element = |flat: i64| {
        let mut at: Vec<i64> = strides.iter().zip(&shape.dims).map(|(stride, size)| flat / stride % size).collect();
        Some(match kind {
            Kind::Reshape => first.bits(flat as usize),
            Kind::Slice(slice) => {
                read(first, (0..at.len()).map(|axis| slice.starts[axis] + at[axis] * slice.strides[axis]).collect())
            }
            Kind::Transpose { permutation } => read(
                first,
                (0..at.len()).map(|axis| at[permutation.iter().position(|&to| to == axis).unwrap_or(0)]).collect(),
            ),
            Kind::Reverse { axes } => {
                axes.iter().for_each(|&axis| at[axis] = from.dims[axis] - 1 - at[axis]);
                read(first, at)
            }
            Kind::Concatenate { axis } => {
                let mut parts = operands.iter();
                loop {
                    let part = *parts.next()?;
                    let size = part.shape().dims[*axis];
                    if at[*axis] < size {
                        break read(part, at);
                    }
                    at[*axis] -= size;
                }
            }
            _ => return None,
        })
    };
    Some(Literal::from_bits(shape, (0..shape.count()).map(element).collect::<Option<Vec<_>>>()?))
}

fn is_native_float(element: Element) -> bool {
    matches!(element, Element::F32 | Element::F64)
}

/// An integer or boolean as the number it means.
fn whole(bits: u64, element: Element) -> i128 {
    if element.is_signed() { element.extend(bits).into() } else { bits.into() }
}

fn compute(kind: &Kind, x: &[u64], from: Element, to: Element) -> Option<u64> {
    match *kind {
        Kind::Select => Some(if x[0] != 0 { x[1] } else { x[2] }),
        Kind::BitcastConvert => (from.bits() == to.bits()).then_some(x[0]),
        _ if is_native_float(from) => {
            compute_float(kind, &x.iter().map(|&bits| from.decode(bits)).collect::<Vec<_>>(), to)
        }
        _ if from.is_float() => None,
        _ => compute_integer(kind, &x.iter().map(|&bits| whole(bits, from)).collect::<Vec<_>>(), from, to),
    }
}

fn holds<T: PartialOrd>(direction: Direction, x: T, y: T) -> bool {
    match direction {
        Direction::Eq => x == y,
        Direction::Ne => x != y,
        Direction::Lt => x < y,
        Direction::Le => x <= y,
        Direction::Gt => x > y,
        Direction::Ge => x >= y,
    }
}

/// For these ops, rounding to f64 and then to f32 is the same as rounding once.
fn compute_float(kind: &Kind, x: &[f64], to: Element) -> Option<u64> {
    let result = match *kind {
        Kind::Compare { direction, total_order: false } => return Some(holds(direction, x[0], x[1]).into()),
        Kind::Convert if is_native_float(to) => x[0],
        Kind::Unary(UnaryOp::Neg) => -x[0],
        Kind::Unary(UnaryOp::Abs) => x[0].abs(),
        Kind::Unary(UnaryOp::Sqrt) => x[0].sqrt(),
        Kind::Binary(BinaryOp::Add) => x[0] + x[1],
        Kind::Binary(BinaryOp::Sub) => x[0] - x[1],
        Kind::Binary(BinaryOp::Mul) => x[0] * x[1],
        Kind::Binary(BinaryOp::Div) => x[0] / x[1],
        _ => return None,
    };
    (!result.is_nan()).then(|| to.encode(result))
}

fn compute_integer(kind: &Kind, x: &[i128], from: Element, to: Element) -> Option<u64> {
    let shift = || (0..from.bits().into()).contains(&x[1]).then_some(x[1] as u32);
    let result = match *kind {
        Kind::Compare { direction, .. } => holds(direction, x[0], x[1]).into(),
        Kind::Convert if to == Element::F32 => return Some((x[0] as f32).to_bits().into()),
        Kind::Convert if to == Element::F64 => return Some((x[0] as f64).to_bits()),
        Kind::Convert if to.is_bool() => (x[0] != 0).into(),
        Kind::Convert if to.is_integer() => x[0],
        Kind::Clamp => x[1].max(x[0]).min(x[2]),
        Kind::Unary(UnaryOp::Not) => !x[0],
        Kind::Binary(BinaryOp::And) => x[0] & x[1],
        Kind::Binary(BinaryOp::Or) => x[0] | x[1],
        Kind::Binary(BinaryOp::Xor) => x[0] ^ x[1],
        Kind::Binary(BinaryOp::Max) => x[0].max(x[1]),
        Kind::Binary(BinaryOp::Min) => x[0].min(x[1]),
        _ if from.is_bool() => return None,
        Kind::Unary(UnaryOp::Neg) => -x[0],
        Kind::Unary(UnaryOp::Sign) => x[0].signum(),
        Kind::Binary(BinaryOp::Add) => x[0] + x[1],
        Kind::Binary(BinaryOp::Sub) => x[0] - x[1],
        Kind::Binary(BinaryOp::Mul) => x[0].wrapping_mul(x[1]),
        Kind::Binary(BinaryOp::Div) => x[0].checked_div(x[1])?,
        Kind::Binary(BinaryOp::Rem) => x[0].checked_rem(x[1])?,
        Kind::Binary(BinaryOp::Shl) => x[0] << shift()?,
        Kind::Binary(BinaryOp::ShrLogical) => (from.truncate(x[0] as u64) >> shift()?).into(),
        _ => return None,
    };
    Some(to.truncate(result as u64))
}
