//! The `dense` family: kernels of one `hloc.contract`, `hloc.pack` or `hloc.transform`.
//!
//! The choices were made when the op was scheduled; these emitters only follow them.

pub(crate) mod access;
mod contract;
pub(crate) mod epilogue;
mod pack;
pub mod prefetch;
mod tile;
mod transform;

use hloc_dialects::ir::{Type, Value};
use hloc_dialects::ops::contraction::{CONTRACT, Contraction, PACK, TRANSFORM};
use hloc_dialects::{Error, Result};

use crate::builder::{Code, IntTest, Pointer};
use crate::frame::Frame;

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let emitted = || {
        let op = frame.kernel.ops().pop()?;
        let nest = Contraction::of(op)?;
        let operands = op.operands().into_iter().map(|operand| find(b, frame, operand)).collect::<Option<Vec<_>>>()?;
        let starts = operands.iter().chain(&frame.results).zip(&nest.offsets);
        let buffers: Vec<Pointer> = starts.map(|(&pointer, &offset)| b.offset(pointer, offset)).collect();
        match op.name() {
            CONTRACT => contract::emit(b, frame, op, &nest, buffers),
            PACK => pack::emit(b, op, &nest, buffers[0], frame.results[0]),
            TRANSFORM => transform::emit(b, frame, op, &nest, &buffers),
            _ => None,
        }
    };
    emitted()
        .ok_or_else(|| Error::at(frame.kernel.0.loc(), "a dense kernel holds one op, with its strides and schedule"))
}

/// The memory of a kernel's argument, or of a contiguous dynamic slice of one.
pub(crate) fn find(b: &Code, frame: &Frame, value: Value) -> Option<Pointer> {
    let Some(slice) = value.defining_op() else { return frame.operand(value) };
    let (source, mut pointer) = (slice.operand(0).shape(), frame.operand(slice.operand(0))?);
    for (axis, size) in value.dims().into_iter().enumerate().filter(|&(axis, size)| size < source.dims[axis]) {
        let (start, last) = (frame.operand(slice.operand(1 + axis))?, source.dims[axis] - size);
        let clamped = if start.element.is_unsigned() {
            let index = b.zext(b.load(start, 0, 1), Type::integer(64));
            b.select(b.icmp(IntTest::Ult, index, last), index, last)
        } else {
            b.min(b.max(b.sext(b.load(start, 0, 1), Type::integer(64)), 0), last)
        };
        pointer = access::step(b, pointer, clamped, source.strides()[axis]);
    }
    Some(pointer)
}
