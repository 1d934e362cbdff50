//! Builds tensor ops at an insertion point. This file has the basics, constants and elementwise ops.

use super::{BinaryOp, Direction, Kind, UnaryOp};
use crate::ir::{Attr, Block, Element, Literal, Loc, Mapping, Op, Region, Shape, Type, Value};

#[derive(Clone, Copy)]
enum Point {
    Before(Op),
    End(Block),
}

/// Methods take `&self`, so calls nest: `b.add(b.mul(x, y), z)`. Result types are inferred from static shapes.
#[derive(Clone, Copy)]
pub struct Builder {
    point: Point,
    pub loc: Loc,
}

macro_rules! shorthands {
    (unary: $($unary:ident $u:ident),*; binary: $($binary:ident $b:ident),*; compare: $($compare:ident $c:ident),*;) => {
        $(pub fn $unary(&self, x: Value) -> Value { self.unary(UnaryOp::$u, x) })*
        $(pub fn $binary(&self, x: Value, y: Value) -> Value { self.binary(BinaryOp::$b, x, y) })*
        $(pub fn $compare(&self, x: Value, y: Value) -> Value { self.compare(Direction::$c, x, y) })*
    };
}

impl Builder {
    /// Inserts in front of `op`, with its location.
    pub fn before(op: Op) -> Self {
        Self { point: Point::Before(op), loc: op.loc() }
    }

    /// Inserts behind `op`, with its location; the ops built keep their order.
    pub fn after(op: Op) -> Self {
        let end = || Point::End(op.parent_block().expect("an op in a block"));
        Self { point: op.next().map_or_else(end, Point::Before), loc: op.loc() }
    }

    pub fn at_start(block: Block, loc: Loc) -> Self {
        Self { point: block.first_op().map_or(Point::End(block), Point::Before), loc }
    }

    pub fn at_end(block: Block, loc: Loc) -> Self {
        Self { point: Point::End(block), loc }
    }

    pub fn with_loc(self, loc: Loc) -> Self {
        Self { loc, ..self }
    }

    pub fn block(&self) -> Block {
        match self.point {
            Point::Before(op) => op.parent_block().expect("an insertion point in a block"),
            Point::End(block) => block,
        }
    }

    /// Moves an op, linked or not, to the insertion point.
    pub fn insert(&self, op: Op) -> Op {
        match self.point {
            Point::Before(anchor) => op.move_before(anchor),
            Point::End(block) => block.append(op),
        }
        op
    }

    /// Any op of any dialect.
    pub fn op(
        &self,
        name: &str,
        operands: &[Value],
        results: &[Type],
        attrs: &[(&str, Attr)],
        regions: &[Region],
    ) -> Op {
        self.insert(Op::new(name, self.loc, operands, results, attrs, regions))
    }

    pub fn create(&self, kind: &Kind, operands: &[Value], results: &[Type], regions: &[Region]) -> Op {
        self.op(kind.name(), operands, results, &kind.attrs(), regions)
    }

    /// An op with one result and no region.
    pub fn value(&self, kind: &Kind, operands: &[Value], shape: &Shape) -> Value {
        self.create(kind, operands, &[shape.ty()], &[]).result(0)
    }

    pub fn copy(&self, op: Op, mapping: &mut Mapping) -> Op {
        self.insert(op.copy(mapping))
    }

    /// The op again, with its attributes and copies of its regions, on other operands and with other result types.
    pub fn recreate(&self, op: Op, operands: &[Value], results: &[Type]) -> Op {
        let regions: Vec<Region> = op.regions().into_iter().map(|region| self.copy_region(region)).collect();
        self.op(op.name(), operands, results, &op.attrs(), &regions)
    }

    /// Copies a block's ops here with `arguments` for its own, and gives what it returns.
    pub fn inline(&self, block: Block, arguments: &[Value]) -> Vec<Value> {
        let mut mapping: Mapping = block.arguments().into_iter().zip(arguments.iter().copied()).collect();
        let ops = block.ops();
        let (terminator, body) = ops.split_last().expect("a finished block");
        for &op in body {
            self.copy(op, &mut mapping);
        }
        terminator.operands().into_iter().map(|value| mapping.get(&value).copied().unwrap_or(value)).collect()
    }

    pub fn constant(&self, literal: Literal) -> Value {
        self.value(&Kind::Constant(literal), &[], &literal.shape())
    }

    /// A tensor of any element type, filled with one real number.
    pub fn full(&self, shape: &Shape, value: f64) -> Value {
        self.constant(Literal::splat(shape, value))
    }

    /// A tensor of a real element type, filled with one integer exactly.
    pub fn full_int(&self, shape: &Shape, value: i64) -> Value {
        self.constant(Literal::from_ints(shape, &[value]))
    }

    pub fn like(&self, model: Value, value: f64) -> Value {
        self.full(&model.shape(), value)
    }

    pub fn like_int(&self, model: Value, value: i64) -> Value {
        self.full_int(&model.shape(), value)
    }

    pub fn scalar(&self, element: Element, value: f64) -> Value {
        self.full(&Shape::scalar(element), value)
    }

    /// A `tensor<i64>`.
    pub fn index(&self, value: i64) -> Value {
        self.full_int(&Shape::scalar(Element::I64), value)
    }

    pub fn iota(&self, shape: &Shape, axis: usize) -> Value {
        self.value(&Kind::Iota { axis }, &[], shape)
    }

    pub fn unary(&self, op: UnaryOp, x: Value) -> Value {
        let element = match op {
            UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag => x.element().real(),
            UnaryOp::IsFinite => Element::I1,
            _ => x.element(),
        };
        self.value(&Kind::Unary(op), &[x], &x.shape().with_element(element))
    }

    pub fn binary(&self, op: BinaryOp, x: Value, y: Value) -> Value {
        debug_assert_eq!(x.ty(), y.ty(), "operands of {}", op.name());
        let element = if op == BinaryOp::Complex { x.element().complex().expect("f32 or f64") } else { x.element() };
        self.value(&Kind::Binary(op), &[x, y], &x.shape().with_element(element))
    }

    pub fn compare(&self, direction: Direction, x: Value, y: Value) -> Value {
        debug_assert_eq!(x.ty(), y.ty(), "operands of compare");
        self.value(&Kind::Compare { direction, total_order: false }, &[x, y], &x.shape().with_element(Element::I1))
    }

    shorthands! {
        unary: abs Abs, neg Neg, not Not, sign Sign, floor Floor, sqrt Sqrt, rsqrt Rsqrt, exp Exp, expm1 Expm1,
            log Log, log1p Log1p, sin Sin, cos Cos, tanh Tanh, real Real, imag Imag, is_finite IsFinite;
        binary: add Add, sub Sub, mul Mul, div Div, rem Rem, max Max, min Min, pow Pow, atan2 Atan2, and And, or Or,
            xor Xor, shl Shl, shr_logical ShrLogical, shr_arithmetic ShrArithmetic, complex Complex;
        compare: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge;
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        debug_assert_eq!(yes.ty(), no.ty(), "branches of select");
        self.value(&Kind::Select, &[condition, yes, no], &yes.shape())
    }

    pub fn clamp(&self, low: Value, x: Value, high: Value) -> Value {
        self.value(&Kind::Clamp, &[low, x, high], &x.shape())
    }

    pub fn fma(&self, x: Value, y: Value, z: Value) -> Value {
        self.value(&Kind::Fma, &[x, y, z], &x.shape())
    }

    pub fn convert(&self, x: Value, element: Element) -> Value {
        if x.element() == element { x } else { self.value(&Kind::Convert, &[x], &x.shape().with_element(element)) }
    }

    /// Between types of one width.
    pub fn bitcast(&self, x: Value, element: Element) -> Value {
        if x.element() == element {
            x
        } else {
            self.value(&Kind::BitcastConvert, &[x], &x.shape().with_element(element))
        }
    }
}
