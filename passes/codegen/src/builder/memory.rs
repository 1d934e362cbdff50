//! Loads, stores and stack slots. Nothing assumes more than an element's natural alignment.

use hloc_dialects::ir::{Attr, Element, Op, Type, Value};

use super::{Arg, Code, lanes_of, register_type, with_lanes};

/// An address and the element found there. Offsets count elements.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub address: Value,
    pub element: Element,
}

impl Pointer {
    pub fn cast(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// Booleans take a byte each in memory.
    fn stored_type(self, lanes: i64) -> Type {
        register_type(if self.element.is_bool() { Element::I8 } else { self.element }, lanes)
    }
}

/// A mutable local, which LLVM keeps in a register.
#[derive(Clone, Copy)]
pub struct Variable {
    slot: Value,
    ty: Type,
}

/// In `llvm.getelementptr`, marks an index that is an operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

impl Code {
    /// `address` moved by `count` values of `ty`. A vector of counts gives a vector of addresses.
    pub fn advance(&self, address: Value, count: impl Arg, ty: Type) -> Value {
        if count.known() == Some(0) {
            return address;
        }
        let count = count.typed(self, Type::integer(64));
        let attrs = [("rawConstantIndices", Attr::ints32(&[DYNAMIC_INDEX])), ("elem_type", Attr::of_type(ty))];
        let result = with_lanes(Type::pointer(), lanes_of(count.ty()));
        self.op("llvm.getelementptr", &[address, count], &[result], &attrs).result(0)
    }

    pub fn offset(&self, pointer: Pointer, count: impl Arg) -> Pointer {
        Pointer { address: self.advance(pointer.address, count, pointer.stored_type(1)), ..pointer }
    }

    /// Loads any type at its ABI alignment, such as a pointer.
    pub fn load_raw(&self, address: Value, ty: Type) -> Value {
        self.value("llvm.load", &[address], ty)
    }

    pub fn store_raw(&self, address: Value, x: Value) {
        self.op("llvm.store", &[x, address], &[], &[]);
    }

    fn loaded(&self, pointer: Pointer, stored: Value) -> Value {
        if pointer.element.is_bool() { self.ne(stored, 0) } else { stored }
    }

    fn storable(&self, pointer: Pointer, x: Value) -> Value {
        if pointer.element.is_bool() { self.zext(x, Type::integer(8)) } else { x }
    }

    /// `lanes` consecutive elements; one lane gives a scalar.
    pub fn load(&self, pointer: Pointer, offset: impl Arg, lanes: i64) -> Value {
        let (address, alignment) = (self.offset(pointer, offset).address, Attr::int(pointer.element.bytes()));
        let load = self.op("llvm.load", &[address], &[pointer.stored_type(lanes)], &[("alignment", alignment)]);
        self.loaded(pointer, load.result(0))
    }

    /// [`load`](Self::load), which LLVM does not replace by a value that it keeps in a register.
    pub fn load_again(&self, pointer: Pointer, offset: impl Arg, lanes: i64) -> Value {
        let attrs = [("alignment", Attr::int(pointer.element.bytes())), ("volatile_", Attr::unit())];
        let load = self.op("llvm.load", &[self.offset(pointer, offset).address], &[pointer.stored_type(lanes)], &attrs);
        self.loaded(pointer, load.result(0))
    }

    pub fn store(&self, pointer: Pointer, offset: impl Arg, x: Value) {
        let (address, alignment) = (self.offset(pointer, offset).address, Attr::int(pointer.element.bytes()));
        let store = self.op("llvm.store", &[self.storable(pointer, x), address], &[], &[("alignment", alignment)]);
        // LLVM would mask a store that keeps some of what was there, and AVX's masked stores are very slow on AMD.
        let keeps = |select: Op| select.operands()[1..].iter().any(|side| side.made_by("llvm.load").is_some());
        let has_slow_masks = self.target().has_feature("avx") && !self.target().has_feature("avx512f");
        if x.ty().is_vector() && x.made_by("llvm.select").is_some_and(keeps) && has_slow_masks {
            store.set_attr("volatile_", Attr::unit());
        }
    }

    /// Lanes that the mask leaves out are not read, and are zero.
    pub fn load_masked(&self, pointer: Pointer, offset: impl Arg, mask: Value) -> Value {
        let (at, ty) = (self.offset(pointer, offset), pointer.stored_type(lanes_of(mask.ty())));
        if !ty.is_vector() {
            return self.if_else(mask, |b| vec![b.load(at, 0, 1)], |b| vec![b.bits(0, at.element, 1)])[0];
        }
        let alignment = [("alignment", Attr::int32(at.element.bytes() as i32))];
        let load = self.op("llvm.intr.masked.load", &[at.address, mask, self.int(0, ty)], &[ty], &alignment);
        self.loaded(pointer, load.result(0))
    }

    pub fn store_masked(&self, pointer: Pointer, offset: impl Arg, x: Value, mask: Value) {
        let at = self.offset(pointer, offset);
        if !mask.ty().is_vector() {
            return self.when(mask, |b| b.store(at, 0, x));
        }
        let alignment = [("alignment", Attr::int32(at.element.bytes() as i32))];
        self.op("llvm.intr.masked.store", &[self.storable(pointer, x), at.address, mask], &[], &alignment);
    }

    /// Asks for a cache line that will soon be read. The address need not be valid.
    pub fn prefetch(&self, pointer: Pointer, offset: impl Arg) {
        self.prefetch_to(pointer, offset, 3, false);
    }

    /// Like [`prefetch`](Self::prefetch), but only as far as the second-level cache.
    pub fn prefetch_far(&self, pointer: Pointer, offset: impl Arg) {
        self.prefetch_to(pointer, offset, 2, false);
    }

    /// Like [`prefetch`](Self::prefetch), but it also takes the line from other cores, as a store would have to.
    pub fn claim(&self, pointer: Pointer, offset: impl Arg) {
        self.prefetch_to(pointer, offset, 3, true);
    }

    fn prefetch_to(&self, pointer: Pointer, offset: impl Arg, locality: i32, writes: bool) {
        let attrs = [("rw", Attr::int32(writes.into())), ("hint", Attr::int32(locality)), ("cache", Attr::int32(1))];
        self.op("llvm.intr.prefetch", &[self.offset(pointer, offset).address], &[], &attrs);
    }

    fn byte_count(&self, pointer: Pointer, count: impl Arg) -> Value {
        match count.known() {
            Some(count) => self.index(count * pointer.element.bytes()),
            None => self.mul(count.typed(self, Type::integer(64)), pointer.element.bytes()),
        }
    }

    /// Copies `count` elements between ranges that do not overlap.
    pub fn copy(&self, to: Pointer, from: Pointer, count: impl Arg) {
        let operands = [to.address, from.address, self.byte_count(to, count)];
        self.op("llvm.intr.memcpy", &operands, &[], &[("isVolatile", Attr::bool(false))]);
    }

    pub fn zero(&self, to: Pointer, count: impl Arg) {
        let operands = [to.address, self.int(0, Type::integer(8)), self.byte_count(to, count)];
        self.op("llvm.intr.memset", &operands, &[], &[("isVolatile", Attr::bool(false))]);
    }

    /// Stack space for the whole call of this function. Keep it to a few KiB; more belongs in a workspace.
    pub fn stack_raw(&self, ty: Type, count: i64) -> Value {
        let entry = self.at_entry();
        let count = entry.op("llvm.mlir.constant", &[], &[Type::integer(64)], &[("value", Attr::int(count.max(1)))]);
        entry.op("llvm.alloca", &[count.result(0)], &[Type::pointer()], &[("elem_type", Attr::of_type(ty))]).result(0)
    }

    pub fn stack(&self, element: Element, count: i64) -> Pointer {
        let stored = if element.is_bool() { Element::I8 } else { element };
        let (address, register) = (self.stack_raw(register_type(stored, 1), count), self.target().vector_bits / 8);
        // Vectors would else lie across cache lines, or not, by where the caller's stack happens to be.
        if register > 16 && count * stored.bytes() >= 4 * register {
            address.defining_op().expect("an alloca").set_attr("alignment", Attr::int(register));
        }
        Pointer { address, element }
    }

    pub fn var(&self, initial: Value) -> Variable {
        let variable = Variable { slot: self.stack_raw(initial.ty(), 1), ty: initial.ty() };
        self.set(variable, initial);
        variable
    }

    pub fn get(&self, variable: Variable) -> Value {
        self.load_raw(variable.slot, variable.ty)
    }

    pub fn set(&self, variable: Variable, x: impl Arg) {
        self.store_raw(variable.slot, x.typed(self, variable.ty));
    }

    pub fn null(&self) -> Value {
        self.value("llvm.mlir.zero", &[], Type::pointer())
    }

    /// Read-only data in the object.
    pub fn table(&self, literal: hloc_dialects::ir::Literal) -> Pointer {
        Pointer { address: self.address_of(&self.unit.global(literal)), element: literal.element() }
    }
}
