//! A block in which a derivative is worked out before it takes its place in the program.

use hloc_dialects::ir::{Block, Op, Type, Value};
use hloc_dialects::op;
use hloc_dialects::ops::Builder;

/// The block stands inside the program, so it may use the values around it.
pub struct Scope {
    pub holder: Op,
    pub block: Block,
}

impl Scope {
    pub fn new(b: &Builder, arguments: &[Type], body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>) -> Self {
        let holder = b.op(op::SCOPE, &[], &[], &[], &[b.region(arguments, body)]);
        Self { holder, block: holder.body() }
    }

    /// Moves the ops to the insertion point, with `arguments` for the block's own, and gives what the block returns.
    pub fn splice(self, b: &Builder, arguments: &[Value]) -> Vec<Value> {
        self.block.arguments().into_iter().zip(arguments).for_each(|(own, &given)| own.replace_uses_with(given));
        let results = self.block.returned();
        self.block.body_ops().into_iter().for_each(|op| _ = b.insert(op));
        self.discard();
        results
    }

    pub fn discard(self) {
        self.holder.erase();
    }
}

pub fn also_return(block: Block, values: &[Value]) {
    block.terminator().set_operands(&[&block.returned(), values].concat());
}
