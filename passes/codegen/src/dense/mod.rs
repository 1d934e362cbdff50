//! The `dense` family: kernels of one `hloc.contract`, `hloc.pack` or `hloc.transform`.
//!
//! The choices were made when the op was scheduled; these emitters only follow them.

mod access;
mod contract;
mod epilogue;
mod pack;
mod tile;
mod transform;

use hloc_dialects::ops::contraction::{CONTRACT, Contraction, PACK, TRANSFORM};
use hloc_dialects::{Error, Result};

use crate::code::{Code, Pointer};
use crate::kernel::Frame;

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let emitted = || {
        let [op] = frame.kernel.ops()[..] else { return None };
        let nest = Contraction::of(op)?;
        let starts = frame.operands.iter().chain(&frame.results).zip(&nest.offsets);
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
