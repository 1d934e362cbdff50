//! SSA values and their uses.

use mlir_sys::*;

use super::{Block, Element, Loc, Op, Shape, Type, handle};

handle!(Value, MlirValue, mlirValuePrint);

/// One operand of one op.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Use {
    pub op: Op,
    pub index: usize,
}

impl Value {
    pub fn ty(self) -> Type {
        Type::from_raw(unsafe { mlirValueGetType(self.0) }).expect("a value has a type")
    }

    pub fn set_type(self, ty: Type) {
        unsafe { mlirValueSetType(self.0, ty.raw()) }
    }

    /// The shape of a value known to be a ranked tensor. Use `ty().shape()` where it may be anything else.
    pub fn shape(self) -> Shape {
        self.ty().shape().unwrap_or_else(|| panic!("expected a ranked tensor, found {}", self.ty()))
    }

    pub fn dims(self) -> Vec<i64> {
        self.ty().dims().unwrap_or_default()
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    /// The element of a tensor, a vector or a scalar.
    pub fn element(self) -> Element {
        self.ty().element_type().as_element().unwrap_or_else(|| panic!("{} has no plain element type", self.ty()))
    }

    pub fn loc(self) -> Loc {
        Loc::from_raw(unsafe { mlirValueGetLocation(self.0) }).unwrap_or_else(Loc::unknown)
    }

    /// `None` for a block argument.
    pub fn defining_op(self) -> Option<Op> {
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op::from_raw(mlirOpResultGetOwner(self.0)))? }
    }

    /// Its position among its op's results or its block's arguments.
    pub fn index(self) -> usize {
        let is_result = unsafe { mlirValueIsAOpResult(self.0) };
        unsafe { if is_result { mlirOpResultGetResultNumber(self.0) } else { mlirBlockArgumentGetArgNumber(self.0) } }
            .unsigned_abs()
    }

    /// The block that defines it; `None` for the result of an unlinked op.
    pub fn block(self) -> Option<Block> {
        match self.defining_op() {
            Some(op) => op.parent_block(),
            None => Block::from_raw(unsafe { mlirBlockArgumentGetOwner(self.0) }),
        }
    }

    /// Whether it is defined in one of `op`'s regions, at any depth.
    pub fn is_inside(self, op: Op) -> bool {
        let owner = self.block().and_then(Block::parent_op);
        std::iter::successors(owner, |inner| inner.parent()).any(|outer| outer == op)
    }

    fn each_use(self) -> impl Iterator<Item = Use> {
        let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
        let first = present(unsafe { mlirValueGetFirstUse(self.0) });
        std::iter::successors(first, move |&operand| present(unsafe { mlirOpOperandGetNextUse(operand) })).map(
            |operand| {
                let op = Op::from_raw(unsafe { mlirOpOperandGetOwner(operand) }).expect("a use has an owner");
                Use { op, index: unsafe { mlirOpOperandGetOperandNumber(operand) } as usize }
            },
        )
    }

    pub fn uses(self) -> Vec<Use> {
        self.each_use().collect()
    }

    pub fn is_unused(self) -> bool {
        self.each_use().next().is_none()
    }

    /// The op that uses it, if there is exactly one; it may do so more than once.
    pub fn sole_user(self) -> Option<Op> {
        let mut users = self.each_use().map(|operand| operand.op);
        let first = users.next()?;
        users.all(|user| user == first).then_some(first)
    }

    pub fn replace_uses_with(self, other: Value) {
        if self != other {
            unsafe { mlirValueReplaceAllUsesOfWith(self.0, other.0) }
        }
    }

    pub fn replace_uses_if(self, other: Value, wanted: impl Fn(Use) -> bool) {
        self.uses().into_iter().filter(|&operand| wanted(operand)).for_each(|at| at.op.set_operand(at.index, other));
    }
}
