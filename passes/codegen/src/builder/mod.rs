//! The builder that kernels are written with: `scf` control flow around `llvm` dialect ops on scalars and vectors.
//!
//! Indices are `i64`. Integers are signless, so signedness is in the method's name. Where a method takes an [`Arg`],
//! a Rust number will do, and becomes a constant of the other operand's type: `b.add(i, 1)`, `b.mul(x, 0.5)`.

mod arithmetic;
mod chains;
mod control;
mod float_mode;
mod memory;
mod unit;
mod vector;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use arithmetic::{FloatTest, IntTest};
use hloc_dialects::ir::{Attr, Block, Element, Loc, Op, Type, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Builder;
pub use memory::{Pointer, Variable};
use rustc_hash::FxHashMap;
pub use unit::{Inlining, Unit};

/// An insertion point in a function. Cloning gives another at the same place.
#[derive(Clone)]
pub struct Code {
    pub unit: Rc<Unit>,
    function: Rc<Function>,
    at: Builder,
}

struct Function {
    name: String,
    /// Constants and stack slots go to its start.
    entry: Block,
    constants: RefCell<FxHashMap<Attr, Value>>,
    /// What the loops of a [cut chain](chains) pass their values through.
    chain_memory: OnceCell<Value>,
}

/// A value, or a number that takes its type from the context.
pub trait Arg: Copy {
    fn typed(self, b: &Code, ty: Type) -> Value;

    fn known(self) -> Option<i64>;
}

impl Arg for Value {
    /// A scalar is splatted where a vector is wanted.
    fn typed(self, b: &Code, ty: Type) -> Value {
        if ty.is_vector() && !self.ty().is_vector() { b.splat(self, lanes_of(ty)) } else { self }
    }

    fn known(self) -> Option<i64> {
        self.defining_op().filter(|op| op.name() == "llvm.mlir.constant")?.int_attr("value")
    }
}

impl Arg for f64 {
    fn typed(self, b: &Code, ty: Type) -> Value {
        b.float(self, ty)
    }

    fn known(self) -> Option<i64> {
        None
    }
}

macro_rules! integer_args {
    ($($integer:ty),*) => {$(
        impl Arg for $integer {
            fn typed(self, b: &Code, ty: Type) -> Value {
                b.int(self as i64, ty)
            }

            fn known(self) -> Option<i64> {
                Some(self as i64)
            }
        }
    )*};
}
integer_args!(i32, i64, u32, u64, usize);

/// 1 for a scalar.
pub fn lanes_of(ty: Type) -> i64 {
    if ty.is_vector() { ty.dims().map_or(1, |dims| dims[0]) } else { 1 }
}

/// A vector of `elementwise`, or `elementwise` itself for one lane.
pub fn with_lanes(scalar: Type, lanes: i64) -> Type {
    if lanes == 1 { scalar } else { Type::vector(lanes, scalar) }
}

/// How elements are held in registers: integers are signless, and f16 and bf16 are their bit patterns.
pub fn register_type(element: Element, lanes: i64) -> Type {
    let is_native = matches!(element, Element::F32 | Element::F64);
    with_lanes(if is_native { element.ty() } else { Type::integer(element.bits()) }, lanes)
}

fn is_float(ty: Type) -> bool {
    ty.element_type().as_element().is_some_and(Element::is_float)
}

impl Code {
    pub fn target(&self) -> &MachineModel {
        &self.unit.target
    }

    pub fn with_loc(&self, loc: Loc) -> Code {
        self.moved(self.at.with_loc(loc))
    }

    fn moved(&self, at: Builder) -> Code {
        Code { at, ..self.clone() }
    }

    /// Any op without regions.
    pub fn op(&self, name: &str, operands: &[Value], results: &[Type], attrs: &[(&str, Attr)]) -> Op {
        self.at.op(name, operands, results, attrs, &[])
    }

    pub fn value(&self, name: &str, operands: &[Value], result: Type) -> Value {
        self.op(name, operands, &[result], &[]).result(0)
    }

    fn at_entry(&self) -> Code {
        self.moved(Builder::at_start(self.function.entry, self.at.loc))
    }

    /// A constant from a scalar or dense attribute.
    pub fn constant(&self, value: Attr) -> Value {
        let make = || self.at_entry().op("llvm.mlir.constant", &[], &[value.ty()], &[("value", value)]).result(0);
        *self.function.constants.borrow_mut().entry(value).or_insert_with(make)
    }

    fn uniform(&self, scalar: Attr, ty: Type) -> Value {
        self.constant(if ty.is_vector() { Attr::splat(ty, scalar) } else { scalar })
    }

    /// An `i64`.
    pub fn index(&self, value: i64) -> Value {
        self.constant(Attr::int(value))
    }

    /// A whole number of any scalar or vector type.
    pub fn int(&self, value: i64, ty: Type) -> Value {
        if is_float(ty) {
            self.float(value as f64, ty)
        } else {
            self.uniform(Attr::typed_int(value, ty.element_type()), ty)
        }
    }

    pub fn float(&self, value: f64, ty: Type) -> Value {
        self.uniform(Attr::float(value, ty.element_type()), ty)
    }

    /// An element by its bit pattern, which keeps a NaN's payload.
    pub fn bits(&self, bits: u64, element: Element, lanes: i64) -> Value {
        let ty = register_type(element, lanes);
        if is_float(ty) && !element.decode(bits).is_nan() {
            return self.float(element.decode(bits), ty);
        }
        self.bitcast(self.int(bits as i64, with_lanes(Type::integer(element.bits()), lanes)), ty)
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.value("llvm.mlir.poison", &[], ty)
    }

    /// An LLVM intrinsic by its name without the type suffix, as in `llvm.sqrt`.
    pub fn intrinsic(&self, name: &str, operands: &[Value], result: Type) -> Value {
        self.call_like("llvm.call_intrinsic", Some(("intrin", Attr::string(name))), operands, Some(result)).result(0)
    }

    pub fn void_intrinsic(&self, name: &str, operands: &[Value]) {
        self.call_like("llvm.call_intrinsic", Some(("intrin", Attr::string(name))), operands, None);
    }

    /// Calls a function of this unit.
    pub fn call(&self, name: &str, operands: &[Value], result: Option<Type>) -> Option<Value> {
        self.call_like("llvm.call", Some(("callee", Attr::symbol(name))), operands, result).results().pop()
    }

    /// Calls a C function from outside, declaring it on first use.
    pub fn call_extern(&self, name: &str, operands: &[Value], result: Option<Type>) -> Option<Value> {
        self.unit.declare(name, &hloc_dialects::ops::types_of(operands), result);
        self.call(name, operands, result)
    }

    pub fn call_pointer(&self, function: Value, operands: &[Value], result: Option<Type>) -> Option<Value> {
        self.call_like("llvm.call", None, &[&[function], operands].concat(), result).results().pop()
    }

    fn call_like(&self, op: &str, callee: Option<(&str, Attr)>, operands: &[Value], result: Option<Type>) -> Op {
        let segments = Attr::ints32(&[operands.len() as i32, 0]);
        let mut attrs = vec![("operandSegmentSizes", segments), ("op_bundle_sizes", Attr::ints32(&[]))];
        attrs.extend(callee);
        self.op(op, operands, result.as_slice(), &attrs)
    }

    /// The address of a function or a global.
    pub fn address_of(&self, symbol: &str) -> Value {
        self.op("llvm.mlir.addressof", &[], &[Type::pointer()], &[("global_name", Attr::symbol(symbol))]).result(0)
    }
}
