//! Evaluates the ops that frontends compute shapes with, on constants of a few elements.

use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Kind, UnaryOp};

/// Room for the paddings of a tensor of any sensible rank.
const MAX_ELEMENTS: i64 = 64;

fn small(value: Value) -> Option<Literal> {
    value.literal().filter(|literal| literal.count() as i64 <= MAX_ELEMENTS && !literal.element().is_complex())
}

pub fn small_integers(value: Value) -> Option<Literal> {
    small(value).filter(|literal| !literal.element().is_float())
}

/// Wide enough for signed and unsigned 64-bit values alike.
fn integer(literal: Literal, index: usize) -> i128 {
    if literal.element().is_signed() { literal.int(index).into() } else { literal.bits(index).into() }
}

pub fn fold(op: Op) -> Option<Literal> {
    let [result] = op.results()[..] else { return None };
    let shape = result.ty().shape().filter(|shape| shape.count() <= MAX_ELEMENTS && !shape.element.is_complex())?;
    let x: Vec<Literal> = op.operands().into_iter().map(small).collect::<Option<_>>()?;
    let (kind, element) = (op.kind(), shape.element);
    if matches!(kind, Kind::Constant(_)) || !op.is_pure() {
        return None;
    }
    let strides = shape.strides();
    let element_at = |index: usize| -> Option<u64> {
        let position: Vec<i64> =
            strides.iter().zip(&shape.dims).map(|(stride, size)| index as i64 / stride % size).collect();
        let own = |operand: Literal| index.min(operand.count() - 1);
        match &kind {
            Kind::Iota { axis } => Some(element.encode(position[*axis] as f64)),
            Kind::Reshape => Some(x[0].bits(index)),
            Kind::Broadcast { axes } => {
                Some(read(x[0], axes.iter().zip(x[0].shape().dims).map(|(&axis, size)| position[axis].min(size - 1))))
            }
            Kind::Slice(slice) => Some(read(
                x[0],
                position.iter().enumerate().map(|(axis, at)| slice.starts[axis] + at * slice.strides[axis]),
            )),
            Kind::DynamicSlice { sizes } => {
                let dims = x[0].shape().dims;
                let start = |axis: usize| integer(x[1 + axis], 0).clamp(0, (dims[axis] - sizes[axis]).into()) as i64;
                Some(read(x[0], position.iter().enumerate().map(|(axis, at)| start(axis) + at)))
            }
            Kind::Concatenate { axis } => concatenated(&x, *axis, position),
            Kind::Select => Some(x[if x[0].bits(own(x[0])) != 0 { 1 } else { 2 }].bits(index)),
            Kind::Clamp if element.is_integer() => {
                Some(integer(x[1], index).max(integer(x[0], own(x[0]))).min(integer(x[2], own(x[2]))) as u64)
            }
            Kind::Convert => convert(x[0], index, element),
            Kind::Compare { direction, total_order: false } => Some(compare(*direction, x[0], x[1], index).into()),
            Kind::Unary(unary) if x[0].element().is_float() => {
                float_unary(*unary, x[0].float(index)).map(|y| element.encode(y))
            }
            Kind::Unary(unary) => integer_unary(*unary, integer(x[0], index)).map(|y| element.truncate(y as u64)),
            Kind::Binary(binary) if element.is_float() => {
                float_binary(*binary, x[0].float(index), x[1].float(index)).map(|y| element.encode(y))
            }
            Kind::Binary(binary) => integer_binary(*binary, element, integer(x[0], index), integer(x[1], index)),
            Kind::Reduce { .. } if shape.rank() == 0 && !element.is_float() && x[0].element() == element => {
                let combiner = op.body().as_combiner()?;
                let step = |sum: u64, at| integer_binary(combiner, element, value_of(element, sum), integer(x[0], at));
                (0..x[0].count()).try_fold(x[1].bits(0), step)
            }
            _ => None,
        }
    };
    let bits: Vec<u64> = (0..shape.count() as usize).map(element_at).collect::<Option<_>>()?;
    Some(Literal::from_bits(&shape, bits))
}

fn value_of(element: Element, bits: u64) -> i128 {
    if element.is_signed() { element.extend(bits).into() } else { bits.into() }
}

fn read(literal: Literal, position: impl Iterator<Item = i64>) -> u64 {
    let shape: Shape = literal.shape();
    literal.bits(position.zip(shape.strides()).map(|(at, stride)| at * stride).sum::<i64>() as usize)
}

fn concatenated(parts: &[Literal], axis: usize, mut position: Vec<i64>) -> Option<u64> {
    for &part in parts {
        let size = part.shape().dims[axis];
        if position[axis] < size {
            return Some(read(part, position.into_iter()));
        }
        position[axis] -= size;
    }
    None
}

/// Conversions that would saturate or round twice are left to the generated code.
fn convert(x: Literal, index: usize, to: Element) -> Option<u64> {
    if x.element().is_float() || to.is_float() || to.is_bool() {
        let number = x.float(index);
        let bits = to.encode(number);
        let is_exact = !to.is_integer() || to.decode(bits) == number.trunc();
        (is_exact && number.abs() < 2f64.powi(53)).then_some(bits)
    } else {
        Some(to.truncate(integer(x, index) as u64))
    }
}

fn compare(direction: Direction, x: Literal, y: Literal, index: usize) -> bool {
    let order = if x.element().is_float() {
        x.float(index).partial_cmp(&y.float(index))
    } else {
        integer(x, index).partial_cmp(&integer(y, index))
    };
    order.map_or(direction == Direction::Ne, |order| match direction {
        Direction::Eq => order.is_eq(),
        Direction::Ne => order.is_ne(),
        Direction::Lt => order.is_lt(),
        Direction::Le => order.is_le(),
        Direction::Gt => order.is_gt(),
        Direction::Ge => order.is_ge(),
    })
}

fn float_unary(op: UnaryOp, x: f64) -> Option<f64> {
    match op {
        _ if x.is_nan() => None,
        UnaryOp::Abs => Some(x.abs()),
        UnaryOp::Ceil => Some(x.ceil()),
        UnaryOp::Floor => Some(x.floor()),
        UnaryOp::Neg => Some(-x),
        _ => None,
    }
}

fn integer_unary(op: UnaryOp, x: i128) -> Option<i128> {
    match op {
        UnaryOp::Abs => Some(x.abs()),
        UnaryOp::Neg => Some(-x),
        UnaryOp::Not => Some(!x),
        UnaryOp::Sign => Some(x.signum()),
        _ => None,
    }
}

fn float_binary(op: BinaryOp, x: f64, y: f64) -> Option<f64> {
    let result = match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x / y,
        _ => return None,
    };
    result.is_finite().then_some(result)
}

fn integer_binary(op: BinaryOp, element: Element, x: i128, y: i128) -> Option<u64> {
    let result = match op {
        BinaryOp::Add if element.is_bool() => x | y,
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div => x.checked_div(y)?,
        BinaryOp::Rem => x.checked_rem(y)?,
        BinaryOp::Pow => x.checked_pow(y.try_into().ok()?)?,
        BinaryOp::Max => x.max(y),
        BinaryOp::Min => x.min(y),
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        _ => return None,
    };
    Some(element.truncate(result as u64))
}
