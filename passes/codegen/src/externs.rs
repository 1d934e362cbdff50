//! The `extern` kernel family: one call of `void name(const void *const *inputs, void *const *outputs)`.

use hloc_dialects::Result;
use hloc_dialects::ir::Type;

use crate::code::{Code, Pointer};
use crate::kernel::Frame;

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let call = *frame.kernel.ops().last().expect("a custom call");
    let inputs: Vec<Pointer> = call.operands().into_iter().map(|operand| frame.input(b, operand)).collect();
    for pair in call.axes_attr("hloc.initial_contents").unwrap_or_default().chunks_exact(2) {
        b.copy(frame.results[pair[1]], inputs[pair[0]], call.result(pair[1]).shape().count());
    }
    let lists = [&inputs, &frame.results].map(|buffers| {
        let list = b.stack_raw(Type::pointer(), buffers.len().max(1) as i64);
        for (index, buffer) in buffers.iter().enumerate() {
            b.store_raw(b.advance(list, index as i64, Type::pointer()), buffer.address);
        }
        list
    });
    b.call_extern(call.str_attr("call_target_name").unwrap_or_default(), &lists, None);
    Ok(())
}
