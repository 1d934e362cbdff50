//! Computes ops on small or uniform constants, but only those whose result is exact, so that folding never shows.

use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Kind, UnaryOp};

/// The result of an op whose operands are constants, if it is uniform or has at most `most` elements.
pub fn fold(op: Op, kind: &Kind, shape: &Shape, most: i64) -> Option<Literal> {
    let operands: Vec<Literal> = op.operands().into_iter().map(Value::literal).collect::<Option<_>>()?;
    if operands.iter().any(|literal| literal.element().is_complex()) || shape.element.is_complex() {
        return None;
    }
    let is_uniform = operands.iter().all(|literal| literal.is_splat());
    if kind.is_elementwise() {
        let count = if is_uniform { 1 } else { Some(shape.count()).filter(|&count| count <= most)? };
        let at = |at: i64| {
            let bits: Vec<u64> = operands.iter().map(|x| x.bits(at as usize)).collect();
            element(kind, &bits, operands.last()?.element(), shape.element)
        };
        return Some(Literal::from_bits(shape, (0..count).map(at).collect::<Option<Vec<_>>>()?));
    }
    let only_moves = matches!(
        kind,
        Kind::Broadcast { .. }
            | Kind::Reshape
            | Kind::Transpose { .. }
            | Kind::Reverse { .. }
            | Kind::Slice(_)
            | Kind::Concatenate { .. }
            | Kind::Pad(_)
    );
    if only_moves && is_uniform && operands.iter().all(|x| x.bits(0) == operands[0].bits(0)) {
        return Some(operands[0].reshaped(&shape.dims));
    }
    let strides = Some(shape.strides()).filter(|_| shape.count() <= most)?;
    let at = |flat: i64| {
        let position = strides.iter().zip(&shape.dims).map(|(stride, size)| flat / stride % size).collect();
        moved(op, kind, &operands, flat, position)
    };
    Some(Literal::from_bits(shape, (0..shape.count()).map(at).collect::<Option<Vec<_>>>()?))
}

/// One element of an op that is not elementwise.
fn moved(op: Op, kind: &Kind, x: &[Literal], flat: i64, mut at: Vec<i64>) -> Option<u64> {
    let read = |literal: Literal, at: Vec<i64>| {
        literal.bits(at.iter().zip(literal.shape().strides()).map(|(i, stride)| i * stride).sum::<i64>() as usize)
    };
    let (to, dims) = (op.result(0).element(), x.first().map(|x| x.shape().dims).unwrap_or_default());
    let each_axis = |place: &dyn Fn(usize) -> i64| Some(read(x[0], (0..dims.len()).map(place).collect()));
    match kind {
        Kind::Iota { axis } => Some(to.encode(at[*axis] as f64)),
        Kind::Reshape => Some(x[0].bits(flat as usize)),
        Kind::Broadcast { axes } => each_axis(&|axis| at[axes[axis]].min(dims[axis] - 1)),
        Kind::Slice(slice) => each_axis(&|axis| slice.starts[axis] + at[axis] * slice.strides[axis]),
        Kind::Transpose { permutation } => {
            each_axis(&|axis| at[permutation.iter().position(|&from| from == axis).unwrap_or(0)])
        }
        Kind::Reverse { axes } => {
            each_axis(&|axis| if axes.contains(&axis) { dims[axis] - 1 - at[axis] } else { at[axis] })
        }
        Kind::DynamicSlice { sizes } => each_axis(&|axis| {
            let start = whole(x[1 + axis].bits(0), x[1 + axis].element());
            start.clamp(0, (dims[axis] - sizes[axis]).into()) as i64 + at[axis]
        }),
        Kind::Concatenate { axis } => x.iter().find_map(|&part| {
            let size = part.shape().dims[*axis];
            let found = (at[*axis] < size).then(|| read(part, at.clone()));
            at[*axis] -= size;
            found
        }),
        Kind::Reduce { .. } if at.is_empty() && !to.is_float() && x[0].element() == to => {
            let combine = Kind::Binary(op.body().as_combiner()?);
            (0..x[0].count()).try_fold(x[1].bits(0), |sum, at| element(&combine, &[sum, x[0].bits(at)], to, to))
        }
        _ => None,
    }
}

/// An integer or boolean as the number it means.
fn whole(bits: u64, element: Element) -> i128 {
    if element.is_signed() { element.extend(bits).into() } else { bits.into() }
}

/// An elementwise op on the bits of single elements. `from` is the type of its last operand. A NaN is not given.
pub fn element(kind: &Kind, x: &[u64], from: Element, to: Element) -> Option<u64> {
    match *kind {
        Kind::Select => Some(if x[0] != 0 { x[1] } else { x[2] }),
        Kind::BitcastConvert => (from.bits() == to.bits()).then_some(x[0]),
        _ if from.is_float() => of_floats(kind, &x.iter().map(|&bits| from.decode(bits)).collect::<Vec<_>>(), to),
        _ => of_integers(kind, &x.iter().map(|&bits| whole(bits, from)).collect::<Vec<_>>(), from, to),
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

/// For these ops, rounding to f64 and then to a narrower type is the same as rounding once.
fn of_floats(kind: &Kind, x: &[f64], to: Element) -> Option<u64> {
    let result = match *kind {
        Kind::Compare { direction, total_order: false } => return Some(holds(direction, x[0], x[1]).into()),
        Kind::Unary(UnaryOp::IsFinite) => return Some(x[0].is_finite().into()),
        _ if x.iter().any(|x| x.is_nan()) => return None,
        // A conversion that saturates is left to the generated code.
        Kind::Convert if to.is_integer() => {
            let is_exact = |&bits: &u64| to.decode(bits) == x[0].trunc() && x[0].abs() < 2f64.powi(53);
            return Some(to.encode(x[0])).filter(is_exact);
        }
        Kind::Convert => x[0],
        Kind::Unary(UnaryOp::Neg) => -x[0],
        Kind::Unary(UnaryOp::Abs) => x[0].abs(),
        Kind::Unary(UnaryOp::Sqrt) => x[0].sqrt(),
        Kind::Unary(UnaryOp::Ceil) => x[0].ceil(),
        Kind::Unary(UnaryOp::Floor) => x[0].floor(),
        Kind::Unary(UnaryOp::RoundEven) => x[0].round_ties_even(),
        Kind::Binary(BinaryOp::Add) => x[0] + x[1],
        Kind::Binary(BinaryOp::Sub) => x[0] - x[1],
        Kind::Binary(BinaryOp::Mul) => x[0] * x[1],
        Kind::Binary(BinaryOp::Div) => x[0] / x[1],
        Kind::Binary(BinaryOp::Max) => std::cmp::max_by(x[0], x[1], f64::total_cmp),
        Kind::Binary(BinaryOp::Min) => std::cmp::min_by(x[0], x[1], f64::total_cmp),
        _ => return None,
    };
    Some(to.encode(result)).filter(|&bits| !result.is_nan() && !to.decode(bits).is_nan())
}

fn of_integers(kind: &Kind, x: &[i128], from: Element, to: Element) -> Option<u64> {
    let shift = || (0..from.bits().into()).contains(&x[1]).then_some(x[1] as u32);
    let result = match *kind {
        Kind::Compare { direction, .. } => holds(direction, x[0], x[1]).into(),
        Kind::Convert if to == Element::F32 => return Some((x[0] as f32).to_bits().into()),
        Kind::Convert if to == Element::F64 => return Some((x[0] as f64).to_bits()),
        Kind::Convert if to.is_float() => return of_floats(kind, &[x[0] as f64], to).filter(|_| x[0].abs() < 1 << 24),
        Kind::Convert if to.is_bool() => (x[0] != 0).into(),
        Kind::Convert => x[0],
        Kind::Clamp => x[1].max(x[0]).min(x[2]),
        Kind::Unary(UnaryOp::Not) => !x[0],
        Kind::Binary(BinaryOp::And) => x[0] & x[1],
        Kind::Binary(BinaryOp::Or) => x[0] | x[1],
        Kind::Binary(BinaryOp::Xor) => x[0] ^ x[1],
        Kind::Binary(BinaryOp::Max) => x[0].max(x[1]),
        Kind::Binary(BinaryOp::Min) => x[0].min(x[1]),
        Kind::Binary(BinaryOp::Mul) => x[0].wrapping_mul(x[1]),
        Kind::Binary(BinaryOp::Add) if from.is_bool() => x[0] | x[1],
        _ if from.is_bool() => return None,
        Kind::Unary(UnaryOp::Abs) => x[0].abs(),
        Kind::Unary(UnaryOp::Neg) => -x[0],
        Kind::Unary(UnaryOp::Sign) => x[0].signum(),
        Kind::Binary(BinaryOp::Add) => x[0] + x[1],
        Kind::Binary(BinaryOp::Sub) => x[0] - x[1],
        Kind::Binary(BinaryOp::Div) => x[0].checked_div(x[1])?,
        Kind::Binary(BinaryOp::Rem) => x[0].checked_rem(x[1])?,
        Kind::Binary(BinaryOp::Pow) => x[0].checked_pow(x[1].try_into().ok()?)?,
        Kind::Binary(BinaryOp::Shl) => x[0] << shift()?,
        Kind::Binary(BinaryOp::ShrLogical) => (from.truncate(x[0] as u64) >> shift()?).into(),
        Kind::Binary(BinaryOp::ShrArithmetic) if from.is_signed() => x[0] >> shift()?,
        _ => return None,
    };
    Some(to.truncate(result as u64))
}
