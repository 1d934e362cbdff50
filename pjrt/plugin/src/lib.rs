//! `libhloc_pjrt.so`: hloc behind the PJRT C API, with one device, the CPU.
//!
//! Work is done on the calling thread before its call returns, unless it waits for a transfer. Any call may come from
//! any thread. [`edge`] is the only way in, and no panic gets past it. The `unsafe` blocks in the other files all rest
//! on the API's own rule: a handle or a pointer from the caller is what the function's documentation says it is.

mod buffer;
mod client;
mod edge;
mod event;
mod executable;
mod program;
mod storage;
mod transfer;

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hloc_pjrt_api::{Table, Versioned};

struct Shared(Versioned<Table>);

// The table is never written after it is made.
unsafe impl Send for Shared {}
unsafe impl Sync for Shared {}

/// The `hloc` that was built or installed with this library. Programs with `gradient` ops run Enzyme in it.
fn command_beside() -> Option<PathBuf> {
    // SAFETY: on success, `dladdr` gives the terminated name of the file that holds the address.
    let library = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(command_beside as *const _, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))?
    };
    let library = Path::new(OsStr::from_bytes(library.to_bytes())).canonicalize().ok()?;
    ["hloc", "../bin/hloc"].into_iter().map(|name| library.with_file_name(name)).find(|path| path.is_file())
}

#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const Versioned<Table> {
    static TABLE: LazyLock<Shared> = LazyLock::new(|| {
        command_beside().into_iter().for_each(hloc::tools::enzyme::use_command);
        let mut functions = edge::Functions::new();
        client::register(&mut functions);
        event::register(&mut functions);
        transfer::register(&mut functions);
        buffer::register(&mut functions);
        executable::register(&mut functions);
        Shared(Versioned::new(functions.0))
    });
    &TABLE.0
}
