//! Replaces each complex tensor by two real ones. At the boundary of `@main` it is one real tensor with a last axis of
//! size 2, which has the memory of the complex one.

use hloc_common::rewrite::entry;
use hloc_common::split::{Groups, Splitting};
use hloc_dialects::ir::{Literal, Op, Type, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, UnaryOp};
use hloc_dialects::{Result, refuse};
use hloc_expand::math::complex::Complex;
use hloc_expand::math::term::Term;

pub fn remove_complex(module: Op) -> Result<()> {
    interleave_boundary(entry(module)?);
    Splitting { parts, rule }.run(module)
}

fn parts(ty: Type) -> Option<Vec<Type>> {
    let shape = ty.shape().filter(|shape| shape.element.is_complex())?;
    Some(vec![shape.with_element(shape.element.real()).ty(); 2])
}

/// The type of the real tensor that has the memory of `value`, if that is complex.
pub fn interleaved_type(value: Value) -> Option<Type> {
    let mut shape = parts(value.ty())?[0].shape()?;
    shape.dims.push(2);
    Some(shape.ty())
}

fn interleave_boundary(main: Op) {
    let (body, terminator) = (main.body(), main.body().terminator());
    for (index, result) in body.returned().into_iter().enumerate().filter(|(_, result)| parts(result.ty()).is_some()) {
        terminator.set_operand(index, Builder::before(terminator).interleave(result));
    }
    let b = Builder::at_start(body, main.loc());
    for argument in body.arguments() {
        if let Some(ty) = interleaved_type(argument) {
            let uses = argument.uses();
            argument.set_type(ty);
            let z = b.deinterleave(argument);
            uses.into_iter().for_each(|used| used.op.set_operand(used.index, z));
        }
    }
    main.update_signature();
}

fn rule(b: &Builder, op: Op, x: &[Vec<Value>]) -> Result<Option<Groups>> {
    let kind = op.kind();
    let z = |index: usize| match x[index][..] {
        [re, im] => Complex { re: Term::new(b, re), im: Term::new(b, im) },
        _ => Complex::real(Term::new(b, x[index][0])),
    };
    let pair = |z: Complex| vec![z.re.value, z.im.value];
    // The op on the real parts and on the imaginary parts; its other operands are the same for both.
    let each_part = || {
        let ty = parts(op.result(0).ty()).unwrap_or_default()[0];
        let operands = |part: usize| x.iter().map(|group| group[part.min(group.len() - 1)]).collect::<Vec<_>>();
        let regions = || op.blocks().into_iter().map(|_| part_combiner(b, op)).collect::<Vec<_>>();
        (0..2).map(|part| b.op(op.name(), &operands(part), &[ty], &op.attrs(), &regions()).result(0)).collect()
    };
    let result: Vec<Value> = match kind {
        Kind::Constant(literal) => (0..2).map(|part| b.constant(literal_part(literal, part))).collect(),
        Kind::Iota { axis } => {
            let shape = op.result(0).shape();
            pair(Complex::real(Term::new(b, b.iota(&shape.with_element(shape.element.real()), axis))))
        }
        Kind::Convert => {
            let element = op.result(0).element();
            let count = if element.is_complex() { 2 } else { 1 };
            let converted: Vec<Value> = x[0].iter().take(count).map(|&part| b.convert(part, element.real())).collect();
            if converted.len() < count { vec![converted[0], b.like(converted[0], 0.0)] } else { converted }
        }
        Kind::Unary(UnaryOp::Real) => vec![x[0][0]],
        Kind::Unary(UnaryOp::Imag) => vec![x[0][1]],
        Kind::Unary(UnaryOp::Abs) => vec![z(0).abs().value],
        Kind::Unary(UnaryOp::IsFinite) => vec![(z(0).re.is_finite() & z(0).im.is_finite()).value],
        Kind::Unary(unary) => pair(function(op, unary, z(0))?),
        Kind::Binary(BinaryOp::Complex) => x.concat(),
        Kind::Binary(BinaryOp::Div) if x[1][1].splat_float() == Some(0.0) => pair(z(0).divide_by_real(z(1).re)),
        Kind::Binary(binary) => pair(arithmetic(op, binary, z(0), z(1))?),
        Kind::Compare { direction, .. } => vec![compare(direction, z(0), z(1)).value],
        Kind::Fma => pair(z(0) * z(1) + z(2)),
        Kind::Clamp => pair(arithmetic(op, BinaryOp::Min, arithmetic(op, BinaryOp::Max, z(1), z(0))?, z(2))?),
        Kind::Dot(_) | Kind::Convolution(_) => {
            let ty = parts(op.result(0).ty()).unwrap_or_default()[0];
            let product = |left: usize, right: usize| b.recreate(op, &[x[0][left], x[1][right]], &[ty]).result(0);
            vec![b.sub(product(0, 0), product(1, 1)), b.add(product(0, 1), product(1, 0))]
        }
        Kind::Select
        | Kind::Broadcast { .. }
        | Kind::Reshape
        | Kind::Transpose { .. }
        | Kind::Reverse { .. }
        | Kind::Slice(_)
        | Kind::Pad(_)
        | Kind::Concatenate { .. }
        | Kind::DynamicSlice { .. }
        | Kind::DynamicUpdateSlice
        | Kind::Gather(_) => each_part(),
        Kind::Reduce { .. } | Kind::ReduceWindow(_) | Kind::Scatter(_) if adds(op) || overwrites(op) => each_part(),
        Kind::Reduce { .. } | Kind::ReduceWindow(_) | Kind::Scatter(_) | Kind::Sort { .. } => return Ok(None),
        Kind::While | Kind::If | Kind::Case | Kind::Return | Kind::Barrier => return Ok(None),
        _ => refuse!(op, "{} is not supported on complex numbers", op.name()),
    };
    Ok(Some(vec![result]))
}

fn adds(op: Op) -> bool {
    op.body().as_combiner() == Some(BinaryOp::Add)
}

fn overwrites(op: Op) -> bool {
    op.body().returned() == op.body().arguments()[1..]
}

/// The region for one part of an op that [`adds`] or [`overwrites`].
fn part_combiner(b: &Builder, op: Op) -> hloc_dialects::ir::Region {
    let types = parts(op.body().argument(0).ty()).unwrap_or_default();
    b.region(&types, |b, x| vec![if adds(op) { b.add(x[0], x[1]) } else { x[1] }])
}

fn literal_part(literal: Literal, part: usize) -> Literal {
    let shape = literal.shape().with_element(literal.element().real());
    let count = if literal.is_splat() { 1 } else { literal.count() };
    Literal::from_bits(&shape, (0..count).map(|index| literal.bits(2 * index + part)))
}

fn function(op: Op, unary: UnaryOp, z: Complex) -> Result<Complex> {
    Ok(match unary {
        UnaryOp::Cbrt => z.cbrt(),
        UnaryOp::Cos => z.cos(),
        UnaryOp::Exp => z.exp(),
        UnaryOp::Exp2 => z.exp2(),
        UnaryOp::Expm1 => z.expm1(),
        UnaryOp::Log => z.log(),
        UnaryOp::Log1p => z.log1p(),
        UnaryOp::Log2 => z.log().scale(std::f64::consts::LOG2_E),
        UnaryOp::Logistic => z.logistic(),
        UnaryOp::Neg => -z,
        UnaryOp::Rsqrt => z.rsqrt(),
        UnaryOp::Sign => z.sign(),
        UnaryOp::Sin => z.sin(),
        UnaryOp::Sqrt => z.sqrt(),
        UnaryOp::Tan => z.tan(),
        UnaryOp::Tanh => z.tanh(),
        _ => refuse!(op, "{} is not defined for complex numbers", op.name()),
    })
}

fn arithmetic(op: Op, binary: BinaryOp, x: Complex, y: Complex) -> Result<Complex> {
    let has_nan = |z: Complex| z.re.is_nan() | z.im.is_nan();
    Ok(match binary {
        BinaryOp::Add => x + y,
        BinaryOp::Atan2 => x.atan2(y),
        BinaryOp::Div => x / y,
        BinaryOp::Max => y.except(compare(Direction::Gt, x, y) | has_nan(x), x),
        BinaryOp::Min => y.except(compare(Direction::Lt, x, y) | has_nan(x), x),
        BinaryOp::Mul => x * y,
        BinaryOp::Pow => x.pow(y),
        BinaryOp::Sub => x - y,
        _ => refuse!(op, "{} is not defined for complex numbers", op.name()),
    })
}

/// The order is that of the real parts, and then of the imaginary parts.
fn compare(direction: Direction, x: Complex, y: Complex) -> Term {
    x.re.eq(y.re).select(x.im.compare(direction, y.im), x.re.compare(direction, y.re))
}
