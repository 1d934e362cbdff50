//! Strings, errors and target tables at the edge of LLVM's C API and of `shim.cpp`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Result, anyhow, bail};
use llvm_sys::core::*;
use llvm_sys::error::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use crate::target::Arch;

type Sink = unsafe extern "C" fn(*mut c_void, *const c_char, usize);

unsafe extern "C" {
    fn hloc_cpu_names(triple: *const c_char, cpu: *const c_char, sink: Sink, state: *mut c_void);
    fn hloc_feature_names(triple: *const c_char, cpu: *const c_char, sink: Sink, state: *mut c_void);
    fn hloc_cpu_features(
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        sink: Sink,
        state: *mut c_void,
    );
    fn hloc_write_archive(descriptor: c_int, paths: *const *const c_char, count: usize, sink: Sink, state: *mut c_void);
    pub(crate) fn hloc_read_part(
        context: LLVMContextRef,
        bitcode: *const u8,
        length: usize,
        keep: *const bool,
    ) -> LLVMModuleRef;
}

/// The strings that a shim function sends to its sink.
fn collect(call: impl FnOnce(Sink, *mut c_void)) -> Vec<String> {
    unsafe extern "C" fn push(state: *mut c_void, text: *const c_char, length: usize) {
        unsafe { (*state.cast::<Vec<String>>()).push(borrowed_string(text, length)) }
    }
    let mut strings = Vec::new();
    call(push, (&raw mut strings).cast());
    strings
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("no NUL is left")
}

pub(crate) unsafe fn borrowed_string(text: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) }).into_owned()
}

/// Takes over a string that LLVM allocated.
pub(crate) unsafe fn owned_string(text: *mut c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        LLVMDisposeMessage(text);
        copy
    }
}

pub(crate) unsafe fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let copy = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(anyhow!(copy))
    }
}

/// Registers one back end. Only those named here are linked into hloc.
pub(crate) fn initialize(arch: Arch) {
    macro_rules! once {
        ($($step:ident),*) => {{
            static DONE: Once = Once::new();
            DONE.call_once(|| unsafe { $($step();)* })
        }};
    }
    match arch {
        Arch::X86_64 => once!(
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter,
            LLVMInitializeX86AsmParser
        ),
        Arch::Aarch64 => once!(
            LLVMInitializeAArch64TargetInfo,
            LLVMInitializeAArch64Target,
            LLVMInitializeAArch64TargetMC,
            LLVMInitializeAArch64AsmPrinter,
            LLVMInitializeAArch64AsmParser
        ),
        Arch::Riscv64 => once!(
            LLVMInitializeRISCVTargetInfo,
            LLVMInitializeRISCVTarget,
            LLVMInitializeRISCVTargetMC,
            LLVMInitializeRISCVAsmPrinter,
            LLVMInitializeRISCVAsmParser
        ),
        Arch::Thumb => once!(
            LLVMInitializeARMTargetInfo,
            LLVMInitializeARMTarget,
            LLVMInitializeARMTargetMC,
            LLVMInitializeARMAsmPrinter
        ),
        Arch::Wasm32 => once!(
            LLVMInitializeWebAssemblyTargetInfo,
            LLVMInitializeWebAssemblyTarget,
            LLVMInitializeWebAssemblyTargetMC,
            LLVMInitializeWebAssemblyAsmPrinter
        ),
    }
}

pub(crate) fn normalize_triple(triple: &str) -> String {
    unsafe { owned_string(LLVMNormalizeTargetTriple(c_string(triple).as_ptr())) }
}

pub(crate) fn host_cpu() -> String {
    unsafe { owned_string(LLVMGetHostCPUName()) }
}

/// `+feature` or `-feature` for all that LLVM detects, sorted, since LLVM's order is a hash table's.
pub(crate) fn host_features() -> String {
    let features = unsafe { owned_string(LLVMGetHostCPUFeatures()) };
    let mut features: Vec<_> = features.split(',').collect();
    features.sort_unstable();
    features.join(",")
}

pub(crate) fn cpu_names(triple: &str, baseline: &str) -> Vec<String> {
    let (triple, baseline) = (c_string(triple), c_string(baseline));
    collect(|sink, state| unsafe { hloc_cpu_names(triple.as_ptr(), baseline.as_ptr(), sink, state) })
}

pub(crate) fn feature_names(triple: &str, baseline: &str) -> Vec<String> {
    let (triple, baseline) = (c_string(triple), c_string(baseline));
    collect(|sink, state| unsafe { hloc_feature_names(triple.as_ptr(), baseline.as_ptr(), sink, state) })
}

/// Every feature that the CPU's name and the explicit features imply.
pub(crate) fn cpu_features(triple: &str, cpu: &str, features: &str) -> Vec<String> {
    let [triple, cpu, features] = [triple, cpu, features].map(c_string);
    collect(|sink, state| unsafe { hloc_cpu_features(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), sink, state) })
}

/// Writes an archive with a symbol table, in the format that suits its members, without dates or owners.
pub(crate) fn write_archive(out: &File, members: &[PathBuf]) -> Result<()> {
    let paths = members.iter().map(|path| CString::new(path.as_os_str().as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let paths: Vec<_> = paths.iter().map(|path| path.as_ptr()).collect();
    let problems =
        collect(|sink, state| unsafe { hloc_write_archive(out.as_raw_fd(), paths.as_ptr(), paths.len(), sink, state) });
    match problems.first() {
        Some(problem) => bail!("{problem}"),
        None => Ok(()),
    }
}
