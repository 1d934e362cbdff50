//! What the text and bytecode targets share.

use std::cell::RefCell;

use hloc_dialects::ir::{Context, PrintOptions};
use hloc_dialects::read;

/// A context takes far longer to make than an input to read, but it only ever grows.
const INPUTS_PER_CONTEXT: usize = 500;

thread_local! {
    static CONTEXT: RefCell<(Option<Context>, usize)> = const { RefCell::new((None, 0)) };
}

/// Reads a module, and uses it as every command would.
pub fn read_and_print(bytes: &[u8]) {
    CONTEXT.with_borrow_mut(|(context, inputs)| {
        if inputs.is_multiple_of(INPUTS_PER_CONTEXT) {
            context.take();
            *context = Some(Context::new());
        }
        *inputs += 1;
    });
    let Ok(module) = read::read("input", bytes) else { return };
    module.print(PrintOptions { locations: true, elide_above: Some(1000), ..PrintOptions::default() });
    let _ = read::keep_reachable(module, &module.functions());
}
