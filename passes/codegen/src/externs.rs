//! The `extern` kernel family: one call of `void name(const void *const *inputs, void *const *outputs)`.

use hloc_dialects::ir::Type;
use hloc_dialects::{Result, keys};

use crate::builder::{Code, Pointer};
use crate::frame::Frame;

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let call = *frame.kernel.ops().last().expect("a custom call");
    let inputs: Vec<Pointer> = call.operands().into_iter().map(|operand| frame.input(b, operand)).collect();
    for (operand, result) in call.get(keys::INITIAL_CONTENTS).unwrap_or_default() {
        b.copy(frame.results[result], inputs[operand], call.result(result).shape().count());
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
