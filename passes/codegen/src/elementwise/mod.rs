//! One emitter for each elementwise op, at any vector width.
//!
//! No input gives poison or a trap: where the specification leaves a case open, the result is XLA's.
//! `f16` and `bf16` are bit patterns in `i16`, which can only be selected, converted or bitcast.

mod bounds;
mod coefficients;
mod convert;
mod exponential;
mod float;
mod integer;
mod logarithm;
mod trigonometry;

pub(crate) use convert::convert;
use hloc_dialects::ir::{Block, Element, Mapping, Op, Region, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Kind, UnaryOp};
use rustc_hash::FxHashSet;

use crate::builder::{Code, lanes_of};
use crate::formulas::{Cursor, Number};

/// `from` is the element of the last operand and `to` that of the result. All operands have the same lanes.
pub fn emit(b: &Code, kind: &Kind, operands: &[Value], from: Element, to: Element) -> Value {
    let cursor = Cursor::new(b);
    let x: Vec<Number> = operands.iter().map(|&operand| cursor.flow().number(operand, from)).collect();
    let result = match *kind {
        Kind::Unary(op) if from.is_float() => float_unary(op, x[0]),
        Kind::Unary(op) => integer::unary(op, x[0]),
        Kind::Binary(op) => binary(op, x[0], x[1]),
        Kind::Compare { direction, total_order } => compare(direction, total_order, x[0], x[1]),
        Kind::Select => x[0].select(x[1], x[2]),
        Kind::Clamp => binary(BinaryOp::Min, binary(BinaryOp::Max, x[1], x[0]), x[2]),
        Kind::Fma if from.is_float() => x[0].intrinsic("fma", &x[1..]),
        Kind::Fma => x[0] * x[1] + x[2],
        Kind::Convert => convert(x[0], to),
        Kind::BitcastConvert => x[0].bitcast(to),
        _ => unreachable!("`{}` is not an elementwise op of the core set", kind.name()),
    };
    result.value
}

/// What a reducer or comparator returns for these arguments, which all have the same lanes.
pub fn emit_region(b: &Code, region: Region, arguments: &[Value]) -> Vec<Value> {
    let block = region.block();
    let mut known = block.arguments().into_iter().zip(arguments.iter().copied()).collect();
    emit_values(b, block, &mut known, &block.returned(), lanes_of(arguments[0].ty()))
}

/// Emits a block of scalar ops and gives `wanted`. `known` holds its arguments and whatever it captures but constants.
pub(crate) fn emit_values(b: &Code, block: Block, known: &mut Mapping, wanted: &[Value], lanes: i64) -> Vec<Value> {
    let find = |known: &Mapping, value: Value| {
        let constant = || value.literal().map(|literal| b.bits(literal.bits(0), literal.element(), lanes));
        known.get(&value).copied().or_else(constant).expect("a region's values are its own, known or constant")
    };
    let mut needed: FxHashSet<Value> = wanted.iter().copied().collect();
    let mut is_needed =
        |op: &Op| op.results().iter().any(|x| needed.contains(x)).then(|| needed.extend(op.operands())).is_some();
    let ops: Vec<Op> = block.ops().into_iter().rev().filter(&mut is_needed).collect();
    for op in ops.into_iter().rev() {
        let result = match op.kind() {
            Kind::Constant(_) => continue,
            Kind::Reshape | Kind::Broadcast { .. } => find(known, op.operand(0)),
            kind => {
                let operands: Vec<Value> = op.operands().into_iter().map(|operand| find(known, operand)).collect();
                emit(b, &kind, &operands, op.operand(operands.len() - 1).element(), op.result(0).element())
            }
        };
        known.insert(op.result(0), result);
    }
    wanted.iter().map(|&value| find(known, value)).collect()
}

fn float_unary(op: UnaryOp, x: Number) -> Number {
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Cbrt => logarithm::cbrt(x),
        UnaryOp::Ceil => x.intrinsic("ceil", &[]),
        UnaryOp::Cos => trigonometry::cos(x),
        UnaryOp::Erf => exponential::erf(x),
        UnaryOp::Exp => exponential::exp(x),
        UnaryOp::Exp2 => exponential::exp2(x),
        UnaryOp::Expm1 => exponential::expm1(x),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Imag => x.like(0.0),
        UnaryOp::IsFinite => x.abs().lt(f64::INFINITY),
        UnaryOp::Log => logarithm::log(x),
        UnaryOp::Log1p => logarithm::log1p(x),
        UnaryOp::Log2 => logarithm::log2(x),
        UnaryOp::Logistic => exponential::logistic(x),
        UnaryOp::Neg => -x,
        UnaryOp::Real => x,
        UnaryOp::RoundAway => x.intrinsic("round", &[]),
        // Not `roundeven`, which some C libraries lack.
        UnaryOp::RoundEven => x.intrinsic("rint", &[]),
        UnaryOp::Rsqrt => x.sqrt().reciprocal(),
        UnaryOp::Sign => x.abs().gt(0.0).select(x.like(1.0).copy_sign(x), x),
        UnaryOp::Sin => trigonometry::sin(x),
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Tan => trigonometry::tan(x),
        UnaryOp::Tanh => exponential::tanh(x),
        UnaryOp::Clz | UnaryOp::Not | UnaryOp::Popcnt => unreachable!("`{}` takes integers", op.name()),
    }
}

fn binary<'a>(op: BinaryOp, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    match op {
        _ if !x.element.is_float() => integer::binary(op, x, y),
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x / y,
        BinaryOp::Rem => x % y,
        BinaryOp::Max | BinaryOp::Min => extremum(op == BinaryOp::Max, x, y),
        BinaryOp::Pow => logarithm::pow(x, y),
        BinaryOp::Atan2 => trigonometry::atan2(x, y),
        _ => unreachable!("`{}` does not take real floats", op.name()),
    }
}

/// IEEE's `maximum` or `minimum`: NaN wins, and -0 is less than +0.
fn extremum<'a>(is_max: bool, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    if x.flow().target().has_ieee_extrema() {
        return x.intrinsic(if is_max { "maximum" } else { "minimum" }, &[y]);
    }
    // One instruction, which gives `tied` for a tie or a NaN.
    let pick = |tied: Number<'a>, other| if is_max { tied.at_least(other) } else { tied.at_most(other) };
    for (variable, limit) in [(x, y), (y, x)] {
        match limit.as_constant().filter(|limit| !limit.is_nan()) {
            Some(zero) if zero == 0.0 && zero.is_sign_positive() == is_max => {
                return (if is_max { variable.le(limit) } else { variable.ge(limit) }).select(limit, variable);
            }
            Some(_) => return pick(variable, limit),
            None => {}
        }
    }
    // The two orders differ only for zeros and NaN, and or-ing keeps both a minus sign and a NaN.
    let exact = || {
        let (first, second) = (pick(x, y).bits(), pick(y, x).bits());
        if is_max {
            x.is_unordered_with(y).select(x + y, (first & second).bitcast(x.element))
        } else {
            (first | second).bitcast(x.element)
        }
    };
    // Scalar code waits for its results, but not for a branch that the processor predicts. Two zeros or a NaN make a
    // sum that is zero or NaN, and little else does.
    if x.is_vector() { exact() } else { (x + y).is_zero_or_nan().rarely(pick(x, y), exact) }
}

/// A signed integer that orders floats as IEEE's `totalOrder` does. Applied to its own result, it gives the bits back.
pub(crate) fn total_order_key(x: Number) -> Number {
    let bits = x.bits().signed();
    bits ^ ((bits >> i64::from(x.element.bits() - 1)).bits() >> 1).signed()
}

fn compare<'a>(direction: Direction, total_order: bool, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    if total_order && x.element.is_float() {
        total_order_key(x).compare(direction, total_order_key(y))
    } else {
        x.compare(direction, y)
    }
}
