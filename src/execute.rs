//! Runs a compiled object in this process.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr::null;
use std::sync::OnceLock;

use anyhow::{Result, ensure};

use crate::arrays::{Array, Buffer};
use crate::glue;
use crate::interface::{EntryPoint, Interface};
use crate::llvm::jit::Image;
use crate::target::Machine;

type Call = unsafe extern "C" fn(*const *const u8, *const *mut u8, *mut u8, *const c_void) -> i32;

type SizedCall =
    unsafe extern "C" fn(*const *const u8, *const u8, *const *mut u8, *mut u8, *mut u8, *const c_void) -> i32;

/// The first entry point of an object, loaded. Any number of threads may call it at once.
pub struct Executable {
    image: Image,
    pub interface: Interface,
}

impl Executable {
    /// Refuses code for another platform, or for features that this CPU lacks.
    pub fn load(object: &[u8], interface: Interface) -> Result<Self> {
        interface.machine.ensure_runs_here()?;
        ensure!(!interface.entries.is_empty(), "the object has no entry point");
        let (name, suffix) = (&interface.entries[0].name, if interface.entries[0].varies() { "_sized" } else { "" });
        Ok(Self { image: Image::load(object, &[&format!("{name}_call{suffix}")])?, interface })
    }

    pub fn entry(&self) -> &EntryPoint {
        &self.interface.entries[0]
    }

    /// Runs on new scratch, and returns new arrays.
    pub fn run(&self, inputs: &[Array], pool: Option<&Pool>) -> Result<Vec<Array>> {
        let entry = self.entry();
        let mut outputs = entry.outputs_for(inputs)?;
        let mut scratch = Buffer::zeroed(entry.scratch_bytes as usize)?;
        let sources: Vec<_> = inputs.iter().map(|input| input.data.as_ptr()).collect();
        let targets: Vec<_> = outputs.iter_mut().map(|output| output.data.as_mut_ptr()).collect();
        // SAFETY: every buffer has the size that the interface gives, and none overlaps another.
        check_status(unsafe { self.call(&sources, &targets, scratch.as_mut_ptr(), pool) })?;
        entry.trim(&mut outputs).map(|()| outputs)
    }

    /// `NAME_call` itself, or `NAME_call_sized` with its lists of sizes as the last input and output.
    ///
    /// # Safety
    /// The buffers must keep the rules of the C interface.
    pub unsafe fn call(&self, inputs: &[*const u8], outputs: &[*mut u8], scratch: *mut u8, pool: Option<&Pool>) -> i32 {
        let (address, pool) = (self.image.address(0), pool.map_or(null(), |pool| pool.raw));
        if self.entry().varies() {
            let (given, found) = (inputs[self.entry().inputs.len()], outputs[self.entry().outputs.len()]);
            return unsafe {
                transmute::<*const c_void, SizedCall>(address)(
                    inputs.as_ptr(),
                    given,
                    outputs.as_ptr(),
                    found,
                    scratch,
                    pool,
                )
            };
        }
        unsafe { transmute::<*const c_void, Call>(address)(inputs.as_ptr(), outputs.as_ptr(), scratch, pool) }
    }
}

pub(crate) fn check_status(status: i32) -> Result<()> {
    ensure!(status == 0, "the program {}", crate::status::describe(status));
    Ok(())
}

impl EntryPoint {
    pub fn new_outputs(&self) -> Result<Vec<Array>> {
        self.outputs.iter().map(|slot| Array::zeroed(&slot.shape())).collect()
    }
}

/// The pool that `--emit static` and `--emit shared` ship, loaded into this process.
pub struct Pool {
    raw: *const c_void,
    code: &'static Image,
}

// The pool serialises its callers itself.
unsafe impl Send for Pool {}
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(threads: usize) -> Result<Self> {
        static CODE: OnceLock<Result<Image, String>> = OnceLock::new();
        let load =
            || Image::load(&glue::pool_object(&Machine::new(None, None)?)?, &["hloc_pool_new", "hloc_pool_free"]);
        let code = CODE.get_or_init(|| load().map_err(|error| error.to_string())).as_ref();
        let code = code.map_err(|message| anyhow::anyhow!("cannot load the thread pool: {message}"))?;
        let raw = unsafe {
            let new = transmute::<*const c_void, unsafe extern "C" fn(c_int) -> *const c_void>(code.address(0));
            new(threads.try_into().unwrap_or(c_int::MAX))
        };
        ensure!(!raw.is_null(), "no memory for the thread pool");
        Ok(Self { raw, code })
    }

    /// A pool for this program, or none where it would stay idle.
    pub fn for_program(interface: &Interface, threads: usize) -> Result<Option<Self>> {
        let threads = threads.min(interface.max_threads as usize);
        (interface.uses_pool && threads > 1).then(|| Self::new(threads)).transpose()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        unsafe { transmute::<*const c_void, unsafe extern "C" fn(*const c_void)>(self.code.address(1))(self.raw) }
    }
}
