//! Passes over a module, and the way to run upstream MLIR's beside them.

use melior::pass::PassManager;
use mlir_sys::*;

use crate::ir::{Op, ffi, with_context, with_diagnostics};
use crate::{Error, Result};

/// A named change to a module. Single passes are internal; only the stage pipelines keep their names.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(Op) -> Result<()>,
}

/// Runs upstream passes, written as in `mlir-opt`: `"canonicalize,cse"`.
pub fn run_upstream(module: Op, pipeline: &str) -> Result<()> {
    ffi::register_upstream_passes();
    let pipeline = format!("builtin.module({pipeline})");
    with_context(|context| {
        let manager = PassManager::new(context);
        manager.enable_verifier(false);
        melior::utility::parse_pass_pipeline(manager.as_operation_pass_manager(), &pipeline)
            .map_err(|error| Error::new(error.to_string().trim().to_owned()))?;
        // SAFETY: both handles belong to the current context.
        with_diagnostics(|| unsafe { mlirPassManagerRunOnOp(manager.to_raw(), module.raw()).value != 0 })
    })
}

pub const fn pass(name: &'static str, summary: &'static str, run: fn(Op) -> Result<()>) -> Pass {
    Pass { name, summary, run }
}
