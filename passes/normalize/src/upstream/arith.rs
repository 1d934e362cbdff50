//! The `arith` and `math` dialects. Their integers have no sign; the op says how to read them.

use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction};
use hloc_dialects::{Result, op, refuse};
use hloc_expand::math::term::Term;

/// Ops that mean what another does, on any element type that they take.
const RENAMED: &[(&str, &str)] = &[
    ("arith.addf", op::ADD),
    ("arith.andi", op::AND),
    ("arith.bitcast", op::BITCAST_CONVERT),
    ("arith.divf", op::DIVIDE),
    ("arith.extf", op::CONVERT),
    ("arith.fptosi", op::CONVERT),
    ("arith.maximumf", op::MAXIMUM),
    ("arith.minimumf", op::MINIMUM),
    ("arith.mulf", op::MULTIPLY),
    ("arith.muli", op::MULTIPLY),
    ("arith.negf", op::NEGATE),
    ("arith.ori", op::OR),
    ("arith.remf", op::REMAINDER),
    ("arith.select", op::SELECT),
    ("arith.shli", op::SHIFT_LEFT),
    ("arith.shrsi", op::SHIFT_RIGHT_ARITHMETIC),
    ("arith.shrui", op::SHIFT_RIGHT_LOGICAL),
    ("arith.subf", op::SUBTRACT),
    ("arith.truncf", op::CONVERT),
    ("arith.xori", op::XOR),
    ("math.absf", op::ABS),
    ("math.absi", op::ABS),
    ("math.acos", op::ACOS),
    ("math.acosh", op::ACOSH),
    ("math.asin", op::ASIN),
    ("math.asinh", op::ASINH),
    ("math.atan", op::ATAN),
    ("math.atan2", op::ATAN2),
    ("math.atanh", op::ATANH),
    ("math.cbrt", op::CBRT),
    ("math.ceil", op::CEIL),
    ("math.cos", op::COSINE),
    ("math.cosh", op::COSH),
    ("math.ctlz", op::COUNT_LEADING_ZEROS),
    ("math.ctpop", op::POPCNT),
    ("math.erf", op::ERF),
    ("math.erfc", op::ERFC),
    ("math.exp", op::EXPONENTIAL),
    ("math.exp2", op::EXP2),
    ("math.expm1", op::EXPONENTIAL_MINUS_ONE),
    ("math.floor", op::FLOOR),
    ("math.fma", op::FMA),
    ("math.ipowi", op::POWER),
    ("math.isfinite", op::IS_FINITE),
    ("math.isinf", op::IS_INF),
    ("math.log", op::LOG),
    ("math.log1p", op::LOG_PLUS_ONE),
    ("math.log2", op::LOG2),
    ("math.powf", op::POWER),
    ("math.round", op::ROUND_NEAREST_AFZ),
    ("math.roundeven", op::ROUND_NEAREST_EVEN),
    ("math.rsqrt", op::RSQRT),
    ("math.sin", op::SINE),
    ("math.sinh", op::SINH),
    ("math.sqrt", op::SQRT),
    ("math.tan", op::TAN),
    ("math.tanh", op::TANH),
];

/// An `i1` that is true reads as -1.
fn signed(x: Term) -> Term {
    if x.element().is_bool() { -x.convert(Element::I8) } else { x }
}

fn unsigned(x: Term) -> Term {
    Element::unsigned(x.element().bits()).map_or(x, |element| x.convert(element))
}

/// The quotient, moved by `step` where it is inexact and on that side of zero.
fn rounded_quotient(x: Term, y: Term, step: i64) -> Term {
    let side = if step < 0 { x.lt(0).ne(y.lt(0)) } else { x.lt(0).eq(y.lt(0)) };
    (x / y).except((x % y).ne(0) & side, x / y + step as u64)
}

/// The result may be of a wider type than the op's.
fn formula(name: &str) -> Option<fn(&[Term]) -> Term> {
    Some(match name {
        "arith.addi" => |x| signed(x[0]) + signed(x[1]),
        "arith.subi" => |x| signed(x[0]) - signed(x[1]),
        "arith.divsi" => |x| signed(x[0]) / signed(x[1]),
        "arith.divui" => |x| unsigned(x[0]) / unsigned(x[1]),
        "arith.remsi" => |x| signed(x[0]) % signed(x[1]),
        "arith.remui" => |x| unsigned(x[0]) % unsigned(x[1]),
        "arith.ceildivsi" => |x| rounded_quotient(signed(x[0]), signed(x[1]), 1),
        "arith.ceildivui" => |x| rounded_quotient(unsigned(x[0]), unsigned(x[1]), 1),
        "arith.floordivsi" => |x| rounded_quotient(signed(x[0]), signed(x[1]), -1),
        "arith.maxsi" => |x| signed(x[0]).max(signed(x[1])),
        "arith.maxui" => |x| unsigned(x[0]).max(unsigned(x[1])),
        "arith.minsi" => |x| signed(x[0]).min(signed(x[1])),
        "arith.minui" => |x| unsigned(x[0]).min(unsigned(x[1])),
        "arith.maxnumf" => |x| ignoring_nan(BinaryOp::Max, x[0], x[1]),
        "arith.minnumf" => |x| ignoring_nan(BinaryOp::Min, x[0], x[1]),
        "arith.extsi" | "arith.index_cast" | "arith.sitofp" | "arith.trunci" => |x| signed(x[0]),
        "arith.extui" | "arith.index_castui" | "arith.uitofp" => |x| unsigned(x[0]),
        "arith.fptoui" => |x| x[0].convert(Element::U64),
        "math.copysign" => |x| x[0].abs().with_sign_of(x[1]),
        "math.fpowi" => |x| x[0].pow(x[1].convert(x[0].element())),
        "math.isnan" => |x| x[0].is_nan(),
        "math.log10" => |x| x[0].log() * std::f64::consts::LOG10_E,
        "math.trunc" => |x| x[0].abs().floor().with_sign_of(x[0]),
        _ => return None,
    })
}

fn ignoring_nan(op: BinaryOp, x: Term, y: Term) -> Term {
    x.binary(op, y).except(x.is_nan(), y).except(y.is_nan(), x)
}

fn renamed(name: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(old, _)| *old == name).map(|(_, new)| *new)
}

pub fn is_supported(name: &str) -> bool {
    matches!(name, "arith.constant" | "arith.cmpi" | "arith.cmpf") || renamed(name).is_some() || formula(name).is_some()
}

pub fn lower(b: &Builder, op: Op) -> Result<Value> {
    let x: Vec<Term> = op.operands().into_iter().map(|operand| Term::new(b, operand)).collect();
    if let Some(name) = renamed(op.name()) {
        return Ok(b.op(name, &op.operands(), &op.result_types(), &[], &[]).result(0));
    }
    if x.iter().any(|other| other.value.dims() != x[0].value.dims()) {
        refuse!(op, "with these input shapes, the operands of {} differ in shape", op.name());
    }
    let element = op.result(0).element();
    let predicate = op.int_attr("predicate").unwrap_or(0) as usize;
    let result = match (op.name(), formula(op.name())) {
        (_, Some(formula)) => formula(&x),
        ("arith.cmpi", _) => compare_integers(predicate, x[0], x[1]),
        ("arith.cmpf", _) => compare_floats(predicate, x[0], x[1]),
        _ => return constant(b, op),
    };
    let is_truncated_to_bit = element.is_bool() && result.element().is_integer();
    Ok(if is_truncated_to_bit { result & 1 } else { result }.convert(element).value)
}

fn constant(b: &Builder, op: Op) -> Result<Value> {
    let (value, shape) = (op.attr("value"), op.result(0).shape());
    let integer = value.and_then(|value| value.as_bool().map(i64::from).or(value.as_int()));
    match (value.and_then(|value| value.as_literal()), value.and_then(|value| value.as_float()), integer) {
        (Some(literal), _, _) => Ok(b.constant(literal)),
        (_, Some(number), _) => Ok(b.full(&shape, number)),
        (_, _, Some(number)) => Ok(b.full_int(&shape, number)),
        _ => refuse!(op, "this kind of constant is not supported"),
    }
}

/// The predicates are eq, ne, then lt, le, gt and ge, first signed and then unsigned.
fn compare_integers(predicate: usize, x: Term, y: Term) -> Term {
    let ordering = [Direction::Lt, Direction::Le, Direction::Gt, Direction::Ge];
    match predicate {
        0 => x.eq(y),
        1 => x.ne(y),
        2..6 => signed(x).compare(ordering[predicate - 2], signed(y)),
        _ => unsigned(x).compare(ordering[(predicate - 6) % 4], unsigned(y)),
    }
}

/// The predicates are false, seven that NaN fails, the same seven that NaN passes, and true.
fn compare_floats(predicate: usize, x: Term, y: Term) -> Term {
    let unordered = x.is_nan() | y.is_nan();
    let ordered = |predicate: usize| match predicate {
        1..=5 => {
            x.compare([Direction::Eq, Direction::Gt, Direction::Ge, Direction::Lt, Direction::Le][predicate - 1], y)
        }
        6 => x.lt(y) | x.gt(y),
        _ => !unordered,
    };
    match predicate {
        1..=7 => ordered(predicate),
        8..=13 => ordered(predicate - 7) | unordered,
        14 => unordered,
        _ => unordered.like(u64::from(predicate != 0)),
    }
}
