//! `libhloc_pjrt.so`: hloc behind the PJRT C API, with one device, the CPU.
//!
//! Work is done on the calling thread before its call returns, so every event is born ready. Any call may come from
//! any thread. [`edge`] is the only way in, and no panic gets past it. The `unsafe` blocks in the other files all rest
//! on the API's own rule: a handle or a pointer from the caller is what the function's documentation says it is.

mod buffer;
mod client;
mod edge;
mod executable;
mod storage;

use std::sync::LazyLock;

use hloc_pjrt_api::{Table, Versioned};

struct Shared(Versioned<Table>);

// The table is never written after it is made.
unsafe impl Send for Shared {}
unsafe impl Sync for Shared {}

#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const Versioned<Table> {
    static TABLE: LazyLock<Shared> = LazyLock::new(|| {
        let mut functions = edge::Functions::new();
        client::register(&mut functions);
        buffer::register(&mut functions);
        executable::register(&mut functions);
        Shared(Versioned::new(functions.0))
    });
    &TABLE.0
}
