//! Control flow and memory for [`Number`]s. All of them share one insertion point, which follows the nesting.

use std::cell::RefCell;
use std::rc::Rc;

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::machine::MachineModel;

use super::{Number, Operand};
use crate::builder::{self, Code, Pointer, Unit, lanes_of, register_type};

/// Owns the insertion point.
pub struct Cursor {
    code: RefCell<Code>,
    unit: Rc<Unit>,
}

impl Cursor {
    pub fn new(b: &Code) -> Self {
        Self { code: RefCell::new(b.clone()), unit: b.unit.clone() }
    }

    pub fn flow(&self) -> Flow<'_> {
        Flow(self)
    }
}

#[derive(Clone, Copy)]
pub struct Flow<'a>(&'a Cursor);

impl<'a> Flow<'a> {
    pub fn code(self) -> Code {
        self.0.code.borrow().clone()
    }

    pub(super) fn inside<T>(self, b: &Code, body: impl FnOnce() -> T) -> T {
        let outer = self.0.code.replace(b.clone());
        let result = body();
        self.0.code.replace(outer);
        result
    }

    pub fn target(self) -> &'a MachineModel {
        &self.0.unit.target
    }

    pub fn lanes(self, element: Element) -> i64 {
        self.target().lanes(element)
    }

    pub fn number(self, value: Value, element: Element) -> Number<'a> {
        Number { f: self, value, element, lanes: lanes_of(value.ty()) }
    }

    /// An `i64`, the type of every index.
    pub fn int(self, index: impl Operand<'a>) -> Number<'a> {
        index.typed(self, Element::I64, 1)
    }

    pub fn constant(self, element: Element, value: impl Operand<'a>) -> Number<'a> {
        value.typed(self, element, 1)
    }

    pub fn iota(self, element: Element, lanes: i64) -> Number<'a> {
        self.number(self.code().lane_numbers(lanes, register_type(element, 1)), element)
    }

    pub fn array(self, pointer: Pointer) -> Array<'a> {
        Array { f: self, address: pointer.address, element: pointer.element }
    }

    pub fn stride(self, start: impl Operand<'a>, end: impl Operand<'a>, step: i64, body: impl FnOnce(Number<'a>)) {
        let body = |b: &Code, index| self.inside(b, || body(self.number(index, Element::I64)));
        self.code().for_range(self.int(start).value, self.int(end).value, step, body);
    }

    pub fn each(self, start: impl Operand<'a>, end: impl Operand<'a>, body: impl FnOnce(Number<'a>)) {
        self.stride(start, end, 1, body);
    }

    /// From `end - 1` down to `start`.
    pub fn down(self, start: impl Operand<'a>, end: impl Operand<'a>, body: impl FnOnce(Number<'a>)) {
        let last = self.int(end) - 1;
        self.each(0, self.int(end) - start, |done| body(last - done));
    }

    /// The start of each tile that covers `size`. The last one is moved back to fit, so it may overlap.
    pub fn tiles(self, size: i64, tile: i64, body: impl FnOnce(Number<'a>)) {
        self.stride(0, size, tile, |start| body(if size % tile == 0 { start } else { start.min(size - tile) }));
    }

    pub fn repeat_while(self, condition: impl FnOnce() -> Number<'a>, body: impl FnOnce()) {
        self.code().while_loop(&[], |b, _| self.inside(b, condition).value, |b, _| self.branch(b, body));
    }

    fn branch(self, b: &Code, body: impl FnOnce()) -> Vec<Value> {
        self.inside(b, body);
        Vec::new()
    }

    pub fn either(self, condition: Number<'a>, yes: impl FnOnce(), no: impl FnOnce()) {
        self.code().if_else(condition.value, |b| self.branch(b, yes), |b| self.branch(b, no));
    }

    pub fn when(self, condition: Number<'a>, body: impl FnOnce()) {
        self.either(condition, body, || {});
    }
}

impl<'a> Number<'a> {
    /// `usual`, unless this condition, which almost never holds, does.
    pub fn rarely(self, usual: Self, unusual: impl FnOnce() -> Self) -> Self {
        let (b, cold) = (self.code(), |b: &Code| vec![self.f.inside(b, unusual).value]);
        usual.with(b.if_else(b.unlikely(self.value), cold, |_| vec![usual.value])[0])
    }

    /// A mutable local that starts with this value.
    pub fn variable(self) -> Variable<'a> {
        Variable { slot: self.code().var(self.value), model: self }
    }
}

#[derive(Clone, Copy)]
pub struct Variable<'a> {
    slot: builder::Variable,
    model: Number<'a>,
}

impl<'a> Variable<'a> {
    pub fn get(self) -> Number<'a> {
        self.model.with(self.model.code().get(self.slot))
    }

    pub fn set(self, x: Number<'a>) {
        self.model.code().set(self.slot, x.value);
    }
}

/// Elements in memory.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    f: Flow<'a>,
    address: Value,
    pub element: Element,
}

impl<'a> Array<'a> {
    pub fn flow(self) -> Flow<'a> {
        self.f
    }

    pub fn address(self) -> Value {
        self.address
    }

    fn pointer(self) -> Pointer {
        Pointer { address: self.address, element: self.element }
    }

    /// The same memory, holding another type.
    pub fn cast(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn at(self, offset: impl Operand<'a>) -> Self {
        self.f.array(self.f.code().offset(self.pointer(), self.f.int(offset).value))
    }

    pub fn load(self, offset: impl Operand<'a>, lanes: i64) -> Number<'a> {
        self.f.number(self.f.code().load(self.pointer(), self.f.int(offset).value, lanes), self.element)
    }

    pub fn get(self, offset: impl Operand<'a>) -> Number<'a> {
        self.load(offset, 1)
    }

    pub fn prefetch(self, offset: Number<'a>) {
        self.f.code().prefetch(self.pointer(), offset.value);
    }

    pub fn claim(self, offset: Number<'a>) {
        self.f.code().claim(self.pointer(), offset.value);
    }

    /// Stores a scalar or a vector.
    pub fn set(self, offset: impl Operand<'a>, x: Number<'a>) {
        debug_assert_eq!(x.element.bits(), self.element.bits());
        self.f.code().store(self.pointer(), self.f.int(offset).value, x.value);
    }
}
