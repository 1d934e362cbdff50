//! The hook through which MLIR's printer asks Rust for an op's pretty form.

use std::ffi::c_void;
use std::sync::OnceLock;

use mlir_sys::MlirOperation;

use super::{Attr, Op, Region, Type, Value, ffi};

pub struct PrettyForm {
    /// Ops without one print in the generic form.
    pub exists: fn(Op) -> bool,
    /// Prints what follows the op's name.
    pub print: fn(Op, &Printer),
}

static PRETTY_FORM: OnceLock<PrettyForm> = OnceLock::new();

pub fn set_pretty_form(form: PrettyForm) {
    extern "C" fn hook(op: MlirOperation, printer: *mut c_void) -> bool {
        let (Some(form), Some(op)) = (PRETTY_FORM.get(), Op::from_raw(op)) else { return false };
        if printer.is_null() {
            return (form.exists)(op);
        }
        (form.print)(op, &Printer(printer));
        true
    }
    if PRETTY_FORM.set(form).is_ok() {
        unsafe { ffi::hlocSetPrintHook(hook) }
    }
}

pub struct Printer(*mut c_void);

impl Printer {
    pub fn text(&self, text: &str) {
        unsafe { ffi::hlocPrintText(self.0, ffi::string_ref(text)) }
    }

    pub fn value(&self, value: Value) {
        unsafe { ffi::hlocPrintValue(self.0, value.raw()) }
    }

    pub fn ty(&self, ty: Type) {
        unsafe { ffi::hlocPrintType(self.0, ty.raw()) }
    }

    pub fn attr(&self, attr: Attr) {
        unsafe { ffi::hlocPrintAttribute(self.0, attr.raw()) }
    }

    pub fn newline(&self) {
        unsafe { ffi::hlocPrintNewline(self.0) }
    }

    pub fn region(&self, region: Region, with_arguments: bool) {
        unsafe { ffi::hlocPrintRegion(self.0, region.raw(), with_arguments) }
    }
}
