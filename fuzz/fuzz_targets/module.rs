//! What the text and bytecode targets share.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use hloc_dialects::ir::{Context, PrintOptions};
use hloc_dialects::read;

/// A context takes far longer to make than an input to read, but it only ever grows.
const INPUTS_PER_CONTEXT: usize = 500;

thread_local! {
    // Not dropped when the thread ends, since the thread-locals that its drop needs may be gone by then.
    static CONTEXT: RefCell<(ManuallyDrop<Option<Context>>, usize)> =
        const { RefCell::new((ManuallyDrop::new(None), 0)) };
}

/// Reads a module, and uses it as every command would.
pub fn read_and_print(bytes: &[u8]) {
    CONTEXT.with_borrow_mut(|(context, inputs)| {
        if inputs.is_multiple_of(INPUTS_PER_CONTEXT) {
            context.take();
            **context = Some(Context::new());
        }
        *inputs += 1;
    });
    let Ok(module) = read::read("input", bytes) else { return };
    module.print(PrintOptions { locations: true, elide_above: Some(1000), ..PrintOptions::default() });
    let _ = read::keep_reachable(module, &module.functions());
}
