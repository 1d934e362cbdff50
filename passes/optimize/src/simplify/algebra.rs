//! Identities of elementwise ops and reductions. `x + 0` stays for floats, since it turns -0 into 0.

use hloc_common::updates::select_in_place;
use hloc_dialects::ir::{Op, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, UnaryOp, squeezed};

use super::producer;

pub fn rewrite(b: &Builder, op: Op, kind: &Kind, shape: &Shape) -> Option<Value> {
    let x = op.operands();
    let simpler = match *kind {
        Kind::Binary(binary) => self::binary(b, binary, x[0], x[1])
            .or_else(|| binary.is_commutative().then(|| self::binary(b, binary, x[1], x[0]))?),
        Kind::Unary(unary @ (UnaryOp::Neg | UnaryOp::Not)) => undone(x[0], unary),
        Kind::Select => select(b, x[0], x[1], x[2]).or_else(|| select_in_place(b, op)),
        Kind::Compare { direction: Direction::Ge, .. } if is_zero(x[1]) && is_raised_to_zero(x[0]) => {
            Some(b.full_int(shape, 1))
        }
        Kind::Convert | Kind::BitcastConvert if x[0].element() == shape.element => Some(x[0]),
        Kind::Reduce { ref axes } => return reduce(b, op, axes, shape),
        _ => None,
    };
    simpler.or_else(|| kind.is_elementwise().then(|| before_broadcast(b, &x, kind, shape))?)
}

fn is_zero(x: Value) -> bool {
    x.element().is_integer() && x.splat_int() == Some(0)
}

fn is_raised_to_zero(x: Value) -> bool {
    matches!(producer(x), Some((op, Kind::Binary(BinaryOp::Max))) if op.operands().into_iter().any(is_zero))
}

/// The `y` of `x = op(y)`.
fn undone(x: Value, op: UnaryOp) -> Option<Value> {
    x.defining_op().filter(|inner| inner.name() == op.name()).map(|inner| inner.operand(0))
}

fn binary(b: &Builder, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
    let element = x.element();
    if x == y && matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Max | BinaryOp::Min) {
        return Some(x);
    }
    match (op, undone(y, UnaryOp::Neg)) {
        (BinaryOp::Add, Some(positive)) => return Some(b.sub(x, positive)),
        (BinaryOp::Sub, Some(positive)) => return Some(b.add(x, positive)),
        _ => {}
    }
    let constant = y.splat_float()?;
    if !element.is_float() {
        let all_ones = y.splat()?.bits(0) == element.truncate(u64::MAX);
        return match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor if constant == 0.0 => Some(x),
            BinaryOp::Mul | BinaryOp::And if constant == 0.0 => Some(y),
            BinaryOp::Mul | BinaryOp::Div if constant == 1.0 => Some(x),
            BinaryOp::And if all_ones => Some(x),
            BinaryOp::Or if all_ones => Some(y),
            _ => None,
        };
    }
    let is_power_of_two = constant.to_bits() << 12 == 0 && (1e-30..1e30).contains(&constant.abs());
    match op {
        BinaryOp::Add if constant == 0.0 && constant.is_sign_negative() => Some(x),
        BinaryOp::Sub if constant == 0.0 && constant.is_sign_positive() => Some(x),
        BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow if constant == 1.0 => Some(x),
        BinaryOp::Mul if constant == -1.0 => Some(b.neg(x)),
        BinaryOp::Div if is_power_of_two => Some(b.mul(x, b.like(x, 1.0 / constant))),
        BinaryOp::Max if constant == f64::NEG_INFINITY => Some(x),
        BinaryOp::Min if constant == f64::INFINITY => Some(x),
        _ => None,
    }
}

fn select(b: &Builder, condition: Value, yes: Value, no: Value) -> Option<Value> {
    if let Some(truth) = condition.splat_int().or((yes == no).then_some(1)) {
        return Some(if truth != 0 { yes } else { no });
    }
    if let Some(opposite) = undone(condition, UnaryOp::Not) {
        return Some(b.select(opposite, no, yes));
    }
    let chosen = |x: Value, side: usize| match producer(x) {
        Some((inner, Kind::Select)) if inner.operand(0) == condition => inner.operand(side),
        _ => x,
    };
    ((chosen(yes, 1), chosen(no, 2)) != (yes, no)).then(|| b.select(condition, chosen(yes, 1), chosen(no, 2)))
}

/// An op on broadcasts is computed along just the axes that its operands vary on.
fn before_broadcast(b: &Builder, operands: &[Value], kind: &Kind, shape: &Shape) -> Option<Value> {
    let source = |x: &Value| match producer(*x) {
        _ if x.rank() == 0 => Some((*x, Vec::new())),
        Some((_, Kind::Constant(literal))) if literal.is_splat() => Some((*x, Vec::new())),
        Some((inner, Kind::Broadcast { axes })) if !inner.operand(0).dims().contains(&1) => {
            Some((inner.operand(0), axes))
        }
        Some((_, Kind::Iota { axis })) => Some((*x, vec![axis])),
        _ => None,
    };
    let sources: Vec<(Value, Vec<usize>)> = operands.iter().map(source).collect::<Option<_>>()?;
    let varying: Vec<usize> =
        (0..shape.rank()).filter(|axis| sources.iter().any(|source| source.1.contains(axis))).collect();
    let dims: Vec<i64> = varying.iter().map(|&axis| shape.dims[axis]).collect();
    if dims.iter().product::<i64>() == shape.count() {
        return None;
    }
    let shrunk = |(x, axes): (Value, Vec<usize>)| {
        let axes: Vec<usize> = axes.iter().filter_map(|axis| varying.iter().position(|at| at == axis)).collect();
        match x.kind() {
            Some(Kind::Constant(literal)) if literal.is_splat() => b.constant(literal.reshaped(&dims)),
            Some(Kind::Iota { .. }) if x.dims() == shape.dims => b.iota(&x.shape().with_dims(&dims), axes[0]),
            _ => b.broadcast(x, &dims, &axes),
        }
    };
    let small = b.value(kind, &sources.into_iter().map(shrunk).collect::<Vec<_>>(), &shape.with_dims(&dims));
    Some(b.broadcast(small, &shape.dims, &varying))
}

fn reduce(b: &Builder, op: Op, axes: &[usize], shape: &Shape) -> Option<Value> {
    let (x, init) = (op.operand(0), op.operand(1));
    let combiner =
        op.body().as_combiner().filter(|_| x.element() == shape.element && init.element() == shape.element)?;
    if axes.iter().all(|&axis| x.dims()[axis] == 1) {
        return Some(b.binary(combiner, b.broadcast_to(init, &shape.dims), b.reshape(x, &shape.dims)));
    }
    // A reduction of everything need not know how its input was reshaped or transposed.
    let (inner, kind) = producer(x)?;
    let is_total = squeezed(&shape.dims).is_empty() && combiner.is_commutative();
    (is_total && matches!(kind, Kind::Reshape | Kind::Transpose { .. })).then(|| {
        let source = inner.operand(0);
        b.reshape(b.reduce_with(combiner, source, init, &(0..source.rank()).collect::<Vec<_>>()), &shape.dims)
    })
}
