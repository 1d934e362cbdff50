//! Gives every tensor a place in memory, and writes the entry function that runs the kernels on them.
//!
//! A `reshape` is another name for its operand's buffer. A *tie* is a result that continues an operand's buffer: a
//! loop's carry, or the target of an update.

mod branches;
mod chains;
mod copies;
mod entry;
mod offsets;
mod plan;

pub use copies::insert_copies;
pub use entry::{emit_entry, takes_inputs};
use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::{keys, op};
pub use plan::plan_scratch;
use rustc_hash::FxHashMap;

/// Where a result lives. Ops list these in their `places` attribute.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Scratch {
        offset: i64,
    },
    Output {
        index: i64,
        offset: i64,
    },
    /// A numbered stack slot, which LLVM turns into registers where it can.
    Stack {
        slot: i64,
        bytes: i64,
    },
}

impl Place {
    fn attr(self) -> Attr {
        let fields = match self {
            Self::Scratch { offset } => vec![("scratch", offset)],
            Self::Output { index, offset } => vec![("output", index), ("offset", offset)],
            Self::Stack { slot, bytes } => vec![("stack", slot), ("bytes", bytes)],
        };
        Attr::dictionary(&fields.into_iter().map(|(name, value)| (name, Attr::int(value))).collect::<Vec<_>>())
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        let field = |name| attr.get(name)?.as_int();
        let output = || Some(Self::Output { index: field("output")?, offset: field("offset")? });
        let stack = || Some(Self::Stack { slot: field("stack")?, bytes: field("bytes")? });
        field("scratch").map(|offset| Self::Scratch { offset }).or_else(output).or_else(stack)
    }
}

/// As (result, operand).
fn ties(op: Op) -> Vec<(usize, usize)> {
    if op.name() == op::WHILE {
        (0..op.result_count()).map(|carry| (carry, carry)).collect()
    } else {
        op.get(keys::TIED).unwrap_or_default()
    }
}

/// The buffers that an op reads, once for each operand and captured value.
fn reads(op: Op) -> Vec<Value> {
    op.inputs().into_iter().map(Value::base).collect()
}

/// The position of the last op of a block that reads each buffer.
fn last_reads(ops: &[Op]) -> FxHashMap<Value, usize> {
    ops.iter()
        .enumerate()
        .flat_map(|(position, &op)| reads(op).into_iter().map(move |value| (value, position)))
        .collect()
}

/// For each value that a loop's body or a branch returns, the argument whose buffer it must end up in.
fn occupants(block: Block) -> Vec<Option<Value>> {
    let op = block.parent_op().expect("a block in an op");
    let (tied, skipped) = (ties(op), op.operand_count() - block.argument_count());
    let argument = |result: usize| tied.iter().find(|tie| tie.0 == result).map(|tie| block.argument(tie.1 - skipped));
    (0..op.result_count()).map(argument).collect()
}

fn owns_arguments(block: Block) -> bool {
    block.parent_op().is_some_and(|op| op.name() == op::BRANCH || op.name() == op::WHILE && op.loop_body() == block)
}

/// Whether `block` may write over a buffer once it has read it for the last time.
fn is_owned(block: Block, value: Value) -> bool {
    let is_writable = value.defining_op().map_or(owns_arguments(block), |op| op.name() != op::CONSTANT);
    is_writable && value.block() == Some(block)
}
