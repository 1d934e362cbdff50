//! A layer over [`Code`] for numerical algorithms: values know their element type and have operators,
//! so `(d.get(i) - shift) * sine` emits what it says. Float operations are exact IEEE ones and are never fused.

mod complex;
mod flow;
mod lanes;
mod operators;
mod tasks;

pub use complex::{Complex, ComplexVariable};
pub use flow::{Array, Cursor, Flow, Variable};
use hloc_dialects::ir::{Attr, Element, Type, Value};
use hloc_dialects::ops::Direction;
pub use lanes::{Lines, lanes_for, transpose};
pub use tasks::{Workspace, distribute, tasks_worth};

use crate::builder::{Code, FloatTest, IntTest, register_type};

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    f: Flow<'a>,
    pub value: Value,
    pub element: Element,
    pub lanes: i64,
}

/// A [`Number`], or a Rust number that becomes a constant of the other operand's type.
pub trait Operand<'a>: Copy {
    fn typed(self, f: Flow<'a>, element: Element, lanes: i64) -> Number<'a>;

    fn beside(self, model: Number<'a>) -> Number<'a> {
        self.typed(model.f, model.element, model.lanes)
    }
}

impl<'a> Operand<'a> for Number<'a> {
    fn typed(self, _: Flow<'a>, _: Element, _: i64) -> Number<'a> {
        self
    }
}

macro_rules! constants {
    ($($rust:ty: $method:ident $wide:ty),*) => {$(
        impl<'a> Operand<'a> for $rust {
            fn typed(self, f: Flow<'a>, element: Element, lanes: i64) -> Number<'a> {
                Number { f, value: f.code().$method(<$wide>::from(self), register_type(element, lanes)), element, lanes }
            }
        }
    )*};
}
constants!(i32: int i64, i64: int i64, f64: float f64);

macro_rules! comparisons {
    ($($method:ident $direction:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Self {
            self.compare(Direction::$direction, other.beside(self))
        }
    )*};
}

impl<'a> Number<'a> {
    pub fn flow(self) -> Flow<'a> {
        self.f
    }

    fn code(self) -> Code {
        self.f.code()
    }

    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    fn retyped(self, value: Value, element: Element) -> Self {
        Self { value, element, ..self }
    }

    /// A constant of this type.
    pub fn like(self, constant: impl Operand<'a>) -> Self {
        constant.beside(self)
    }

    /// The value of a float that is a constant, the same in every lane.
    pub fn as_constant(self) -> Option<f64> {
        let constant = self.value.defining_op().filter(|op| op.name() == "llvm.mlir.constant")?.attr("value")?;
        constant.as_splat().unwrap_or(constant).as_float()
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn has_fma(self) -> bool {
        self.f.target().has_fma
    }

    /// `self * factor + addend`, rounded once where the target can.
    pub fn mul_add(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.with(self.code().fma(self.value, factor.beside(self).value, addend.beside(self).value))
    }

    /// The `llvm.intr` op `name`, whose operands and result have one type.
    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        let operands: Vec<Value> = [&[self], others].concat().iter().map(|operand| operand.value).collect();
        self.with(self.code().value(&format!("llvm.intr.{name}"), &operands, self.value.ty()))
    }

    /// `ctlz` or `cttz`, which give the width for zero.
    pub fn count_zeros(self, name: &str) -> Self {
        let attrs = [("is_zero_poison", Attr::bool(false))];
        self.with(self.code().op(&format!("llvm.intr.{name}"), &[self.value], &[self.value.ty()], &attrs).result(0))
    }

    /// The same value, which LLVM will not compute again inside a loop.
    pub fn opaque(self) -> Self {
        self.with(self.code().value("llvm.freeze", &[self.value], self.value.ty()))
    }

    pub fn call_libm(self, function: &str) -> Self {
        self.with(
            self.code().call_extern(function, &[self.value], Some(self.value.ty())).expect("a result was asked for"),
        )
    }

    /// Of a float.
    pub fn abs(self) -> Self {
        self.intrinsic("fabs", &[])
    }

    pub fn sqrt(self) -> Self {
        self.intrinsic("sqrt", &[])
    }

    pub fn floor(self) -> Self {
        self.intrinsic("floor", &[])
    }

    pub fn copy_sign(self, sign: Self) -> Self {
        self.intrinsic("copysign", &[sign])
    }

    pub fn reciprocal(self) -> Self {
        self.like(1.0) / self
    }

    /// Of integers.
    pub fn min(self, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        let folded = self.folded(other, |x, y| Some(x.min(y)));
        folded.unwrap_or_else(|| self.intrinsic(if self.element.is_signed() { "smin" } else { "umin" }, &[other]))
    }

    pub fn max(self, other: impl Operand<'a>) -> Self {
        self.intrinsic(if self.element.is_signed() { "smax" } else { "umax" }, &[other.beside(self)])
    }

    /// As in C: only `Ne` holds for a NaN.
    pub fn compare(self, direction: Direction, other: Self) -> Self {
        let (float, signed, unsigned) = match direction {
            Direction::Eq => (FloatTest::Oeq, IntTest::Eq, IntTest::Eq),
            Direction::Ne => (FloatTest::Une, IntTest::Ne, IntTest::Ne),
            Direction::Lt => (FloatTest::Olt, IntTest::Slt, IntTest::Ult),
            Direction::Le => (FloatTest::Ole, IntTest::Sle, IntTest::Ule),
            Direction::Gt => (FloatTest::Ogt, IntTest::Sgt, IntTest::Ugt),
            Direction::Ge => (FloatTest::Oge, IntTest::Sge, IntTest::Uge),
        };
        let result = if self.element.is_float() {
            self.code().fcmp(float, self.value, other.value)
        } else {
            self.code().icmp(if self.element.is_signed() { signed } else { unsigned }, self.value, other.value)
        };
        self.retyped(result, Element::I1)
    }

    comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    pub fn is_unordered_with(self, other: Self) -> Self {
        self.retyped(self.code().fcmp(FloatTest::Uno, self.value, other.value), Element::I1)
    }

    pub fn is_zero_or_nan(self) -> Self {
        self.retyped(self.code().fcmp(FloatTest::Ueq, self.value, 0.0), Element::I1)
    }

    pub fn is_nan(self) -> Self {
        self.is_unordered_with(self)
    }

    /// `self` is the condition, which may be a scalar for vector values.
    pub fn select(self, yes: Self, no: impl Operand<'a>) -> Self {
        yes.with(self.code().select(self.value, yes.value, no.beside(yes).value))
    }

    pub fn bitcast(self, to: Element) -> Self {
        self.retyped(self.code().bitcast(self.value, register_type(to, self.lanes)), to)
    }

    /// The bit pattern, as an unsigned integer.
    pub fn bits(self) -> Self {
        self.bitcast(Element::unsigned(self.element.bits()).unwrap_or(self.element))
    }

    /// The bit pattern, as a signed integer.
    pub fn signed(self) -> Self {
        self.bitcast(Element::signed(self.element.bits()).unwrap_or(self.element))
    }

    /// LLVM's conversion among integers, `f32` and `f64`. A float out of an integer's range gives poison.
    pub fn cast(self, to: Element) -> Self {
        let (from, widens) = (self.element, to.bits() > self.element.bits());
        let cast = match (from.is_float(), to.is_float()) {
            (true, true) if widens => Code::fpext,
            (true, true) => Code::fptrunc,
            (true, false) if to.is_signed() => Code::fptosi,
            (true, false) => Code::fptoui,
            (false, true) if from.is_signed() => Code::sitofp,
            (false, true) => Code::uitofp,
            (false, false) if !widens => Code::trunc,
            (false, false) if from.is_signed() => Code::sext,
            (false, false) => Code::zext,
        };
        self.retyped(cast(&self.code(), self.value, register_type(to, 1)), to)
    }

    /// Whether the target has instructions for the next two methods.
    pub fn converts_half(self) -> bool {
        self.f.target().is_aarch64() || self.f.target().has_feature("f16c")
    }

    pub fn rounds_as_it_converts(self) -> bool {
        self.is_single() && self.f.target().is_x86() && self.f.target().vector_bits > 0
    }

    /// To an `i32`, in the same mode as `rint`.
    pub fn round_to_integer(self) -> Self {
        let integers = register_type(Element::I32, self.lanes);
        self.retyped(self.code().intrinsic("llvm.lrint", &[self.value], integers), Element::I32)
    }

    pub fn narrow_to_half(self) -> Self {
        self.with(self.code().fptrunc(self.value, Element::F16.ty())).bitcast(Element::U16)
    }

    pub fn widen_half(self) -> Self {
        let half = self.code().bitcast(self.value, Element::F16.ty());
        self.retyped(self.code().fpext(half, Element::F32.ty()), Element::F32)
    }

    pub fn splat(self, lanes: i64) -> Self {
        Self { value: self.code().splat(self.value, lanes), lanes, ..self }
    }

    pub fn lane(self, lane: impl Operand<'a>) -> Self {
        self.f.number(self.code().extract(self.value, self.f.int(lane).value), self.element)
    }

    pub fn from_lanes(scalars: &[Self]) -> Self {
        let values: Vec<Value> = scalars.iter().map(|scalar| scalar.value).collect();
        scalars[0].f.number(scalars[0].code().from_lanes(&values), scalars[0].element)
    }

    /// `source` says which lane of `self` followed by `other` each lane takes.
    pub fn shuffle(self, other: Self, source: impl Fn(usize) -> usize) -> Self {
        let picks: Vec<i32> = (0..self.lanes as usize).map(|lane| source(lane) as i32).collect();
        self.with(self.code().shuffle(self.value, other.value, &picks))
    }

    /// A loop that changes each lane as a scalar.
    pub fn map_lanes(self, change: impl FnOnce(Self) -> Self) -> Self {
        let result = self.variable();
        self.f.each(0, self.lanes, |lane| {
            let changed = change(self.lane(lane));
            result.set(self.with(self.code().insert(result.get().value, lane.value, changed.value)));
        });
        result.get()
    }

    pub fn fold_lanes(self, combine: impl Fn(Self, Self) -> Self) -> Self {
        let number = |value| self.f.number(value, self.element);
        number(self.code().reduce_lanes(self.value, &|x, y| combine(number(x), number(y)).value))
    }

    pub fn sum_lanes(self) -> Self {
        self.fold_lanes(|x, y| x + y)
    }

    /// Whether any lane of a condition holds.
    pub fn any(self) -> Self {
        self.f.number(self.code().any(self.value), Element::I1)
    }

    /// A condition of 32 lanes as the bits of a `ui32`.
    pub fn lane_bits(self) -> Self {
        self.f.number(self.code().value("llvm.bitcast", &[self.value], Type::integer(32)), Element::U32)
    }
}
