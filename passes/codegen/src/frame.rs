//! A kernel's buffers, and what its emitter tells the memory plan.

use std::cell::{Cell, RefCell};

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::Kernel;

use crate::builder::{Code, Inlining, Pointer};

/// What an emitter works with. Buffers are dense and row-major, and do not overlap unless the emitter says they may.
pub struct Frame {
    pub kernel: Kernel,
    pub operands: Vec<Pointer>,
    pub results: Vec<Pointer>,
    /// For [`Code::distribute`].
    pub pool: Value,
    pub(crate) workspace: Value,
    pub(crate) workspace_bytes: Cell<i64>,
    pub(crate) ties: RefCell<Vec<i64>>,
    pub(crate) reusable: RefCell<Vec<i64>>,
    pub(crate) inlining: Cell<Inlining>,
}

impl Frame {
    /// The buffer of one of the kernel's block arguments.
    pub fn operand(&self, value: Value) -> Option<Pointer> {
        value.defining_op().is_none().then(|| self.operands[value.index()])
    }

    /// The buffer of a value that the kernel returns.
    pub fn result(&self, value: Value) -> Option<Pointer> {
        self.kernel.0.body().returned().iter().position(|&returned| returned == value).map(|at| self.results[at])
    }

    /// The elements of a block argument, or of a constant inside the kernel.
    pub fn input(&self, b: &Code, value: Value) -> Pointer {
        self.operand(value).unwrap_or_else(|| {
            let literal = value.literal().expect("an argument or a constant");
            if !literal.is_splat() || literal.count() <= 64 {
                return b.table(literal);
            }
            let filled = self.workspace(b, literal.element(), literal.count() as i64);
            b.repeat(literal.count(), |b, i| b.store(filled, i, b.bits(literal.bits(0), literal.element(), 1)));
            filled
        })
    }

    /// Uninitialised memory for the length of this kernel, aligned to 64 bytes.
    pub fn workspace(&self, b: &Code, element: Element, count: i64) -> Pointer {
        let start = self.workspace_bytes.get();
        self.workspace_bytes.set(start.saturating_add(count.saturating_mul(element.bytes())).saturating_add(63) & !63);
        Pointer { address: b.advance(self.workspace, start, Type::integer(8)), element }
    }

    /// Demands that the result start as the operand's contents. The kernel must then reach them only through the result.
    pub fn tie(&self, result: usize, operand: usize) {
        self.ties.borrow_mut().extend([result as i64, operand as i64]);
    }

    /// Says that the kernel is still right if the result is given the operand's buffer.
    pub fn may_reuse(&self, result: usize, operand: usize) {
        self.reusable.borrow_mut().extend([result as i64, operand as i64]);
    }

    /// Asks to be inlined into the caller, so that tiny buffers become registers.
    pub fn inline(&self) {
        self.inlining.set(Inlining::Always);
    }
}
