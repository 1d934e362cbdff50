//! `form-extern-kernels`: gives each call of a C function, and each `hloc.stages`, a kernel of its own.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::{Builder, wrap_in_kernel};
use hloc_dialects::{Result, op};

pub fn form_extern_kernels(module: Op) -> Result<()> {
    for call in module.walk() {
        let family = match call.name() {
            op::CUSTOM_CALL => "extern",
            op::STAGES => "stages",
            _ => continue,
        };
        call.replace_with(&wrap_in_kernel(&Builder::before(call), family, &[call], &call.results()).results());
    }
    Ok(())
}
