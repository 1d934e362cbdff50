//! `form-extern-kernels`: gives each call of a C function a kernel of its own.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{Builder, wrap_in_kernel};
use hloc_dialects::{Result, op};

pub fn form_extern_kernels(module: Op) -> Result<()> {
    for call in module.walk().into_iter().filter(|op| op.name() == op::CUSTOM_CALL) {
        call.replace_with(&wrap_in_kernel(&Builder::before(call), "extern", &[call], &call.results()).results());
    }
    Ok(())
}
