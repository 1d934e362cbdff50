//! Small `Copy` handles on MLIR's IR, valid on one thread while its [`Context`] lives.
//!
//! This module is the FFI edge. Its `unsafe` blocks all rest on one rule: nothing is freed before the context is.
//! [`Op::erase`] only unlinks, so a stale handle reads an unlinked op and never freed memory.

mod attr;
mod block;
mod context;
mod element;
pub mod ffi;
mod literal;
mod loc;
mod op;
mod printer;
mod quantized;
mod types;
mod value;

pub use attr::Attr;
pub use block::{Block, Region};
pub use context::{Context, is_registered, raw_context, registered_ops, with_context, with_diagnostics};
pub use element::Element;
pub use literal::Literal;
pub use loc::Loc;
pub use op::{Mapping, Op, PrintOptions};
pub use printer::{PrettyForm, Printer, set_pretty_form};
pub use quantized::Quantized;
pub use types::{DYNAMIC, Shape, Type};
pub use value::{Use, Value};

/// Declares a handle that is compared and hashed by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $raw:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($raw);

        impl $name {
            /// `None` for a null handle.
            pub fn from_raw(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw))
            }

            pub fn raw(self) -> $raw {
                self.0
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                state.write_usize(self.0.ptr as usize);
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, $raw:ty, $print:ident) => {
        $crate::ir::handle!($(#[$doc])* $name, $raw);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(&$crate::ir::ffi::printed(|callback, data| unsafe { $print(self.0, callback, data) }))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
use handle;
