//! The thread's floating-point mode: its rounding, and whether it flushes subnormals.

use hloc_dialects::ir::{Element, Type, Value};

use super::{Code, Inlining};

const TASK_IN_MODE: &str = "task.in_mode";

impl Code {
    /// As an `i64`; `None` where the target has no such mode.
    pub fn float_mode(&self) -> Option<Value> {
        let (target, word, wide) = (self.target(), Type::integer(32), Type::integer(64));
        if target.is_x86() {
            let slot = self.stack(Element::U32, 1);
            self.void_intrinsic("llvm.x86.sse.stmxcsr", &[slot.address]);
            Some(self.zext(self.load(slot, 0, 1), wide))
        } else if target.is_aarch64() {
            target.has_feature("fp-armv8").then(|| self.intrinsic("llvm.aarch64.get.fpcr", &[], wide))
        } else {
            target.triple.starts_with("riscv").then(|| self.zext(self.intrinsic("llvm.get.rounding", &[], word), wide))
        }
    }

    pub fn set_float_mode(&self, mode: Value) {
        if self.target().is_x86() {
            let slot = self.stack(Element::U32, 1);
            self.store(slot, 0, self.trunc(mode, Type::integer(32)));
            self.void_intrinsic("llvm.x86.sse.ldmxcsr", &[slot.address]);
        } else if self.target().is_aarch64() {
            self.void_intrinsic("llvm.aarch64.set.fpcr", &[mode]);
        } else {
            self.void_intrinsic("llvm.set.rounding", &[self.trunc(mode, Type::integer(32))]);
        }
    }

    /// A task and its argument that do the same in this thread's mode, on whichever thread a pool runs them.
    pub(super) fn in_this_mode(&self, task: &str, argument: Value) -> [Value; 2] {
        let (pointer, slot) = (Type::pointer(), Type::integer(64));
        let Some(mode) = self.float_mode() else { return [self.address_of(task), argument] };
        if !self.unit.has_symbol(TASK_IN_MODE) {
            self.unit.define(TASK_IN_MODE, &[pointer, Type::integer(32)], Inlining::Never, self.at.loc, |b, given| {
                let field = |at: i64, ty: Type| b.load_raw(b.advance(given[0], at, slot), ty);
                let own = b.float_mode()?;
                b.set_float_mode(field(2, slot));
                b.call_pointer(field(0, pointer), &[field(1, pointer), given[1]], None);
                b.set_float_mode(own);
                None
            });
        }
        let fields = self.stack_raw(slot, 3);
        for (at, value) in [self.address_of(task), argument, mode].into_iter().enumerate() {
            self.store_raw(self.advance(fields, at, slot), value);
        }
        [self.address_of(TASK_IN_MODE), fields]
    }
}
