//! Bindings that `mlir-sys` lacks, and conversions of strings across the C API.

use std::ffi::c_void;
use std::sync::Once;

use mlir_sys::*;

pub(super) type PrintHook = extern "C" fn(MlirOperation, *mut c_void) -> bool;

unsafe extern "C" {
    pub(super) fn hlocRegisterOp(context: MlirContext, name: MlirStringRef, traits: i32);
    pub(super) fn hlocRegisterExtensions(registry: MlirDialectRegistry);
    pub(super) fn hlocFloatToBits(ty: MlirType, value: f64) -> u64;
    pub(super) fn hlocBitsToFloat(ty: MlirType, bits: u64) -> f64;
    pub(super) fn hlocParseUnverified(context: MlirContext, text: MlirStringRef, into: MlirBlock) -> bool;
    pub(super) fn hlocListOps(context: MlirContext, callback: MlirStringCallback, data: *mut c_void);
    pub(super) fn hlocSetPrintHook(hook: PrintHook);
    pub(super) fn hlocPrintText(printer: *mut c_void, text: MlirStringRef);
    pub(super) fn hlocPrintValue(printer: *mut c_void, value: MlirValue);
    pub(super) fn hlocPrintType(printer: *mut c_void, ty: MlirType);
    pub(super) fn hlocPrintAttribute(printer: *mut c_void, attribute: MlirAttribute);
    pub(super) fn hlocPrintNewline(printer: *mut c_void);
    pub(super) fn hlocPrintRegion(printer: *mut c_void, region: MlirRegion, arguments: bool);
}

pub fn string_ref(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let bytes = text.as_ref();
    MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }
}

/// Bytes that the context interns, and so keeps for as long as any handle is valid.
pub(super) fn interned_bytes(text: MlirStringRef) -> &'static [u8] {
    if text.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) } }
}

pub(super) fn interned(text: MlirStringRef) -> &'static str {
    std::str::from_utf8(interned_bytes(text)).unwrap_or("\u{fffd}")
}

/// Collects what one of MLIR's print functions writes.
pub fn printed(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    unsafe extern "C" fn append(text: MlirStringRef, data: *mut c_void) {
        unsafe { &mut *data.cast::<Vec<u8>>() }.extend_from_slice(interned_bytes(text));
    }
    let mut bytes = Vec::<u8>::new();
    print(Some(append), (&raw mut bytes).cast());
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

pub(crate) fn register_upstream_passes() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| unsafe {
        mlirRegisterTransformsPasses();
        mlirRegisterConversionSCFToControlFlowPass();
        mlirRegisterConversionConvertControlFlowToLLVMPass();
        mlirRegisterConversionArithToLLVMConversionPass();
        mlirRegisterConversionConvertVectorToLLVMPass();
        mlirRegisterConversionReconcileUnrealizedCastsPass();
    });
}
