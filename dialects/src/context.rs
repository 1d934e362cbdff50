//! Makes a context that knows hloc's ops and prints them in their own syntax.

use crate::ir::Context;

impl Context {
    #[allow(clippy::new_without_default, reason = "creating one changes the thread's current context")]
    pub fn new() -> Self {
        crate::print::install();
        Self::open()
    }
}
