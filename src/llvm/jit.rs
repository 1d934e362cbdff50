//! Links an object file into this process, which is quicker than running a linker and needs none.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::{Result, bail};
use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRange;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use object::{Object, ObjectSymbol};

use crate::target::Arch;
use crate::target::ffi::{self, c_string, check};

/// An object's code and data, in memory until this is dropped.
pub(crate) struct Image {
    jit: LLVMOrcLLJITRef,
    addresses: Vec<u64>,
}

// Once loaded, an image is only read.
unsafe impl Send for Image {}
unsafe impl Sync for Image {}

impl Image {
    /// Loads `object` and looks up `names`. What it leaves undefined comes from the libraries in this process.
    pub fn load(object: &[u8], names: &[&str]) -> Result<Self> {
        ffi::initialize(Arch::host());
        let mut image = Self { jit: null_mut(), addresses: Vec::new() };
        unsafe {
            check(LLVMOrcCreateLLJIT(&mut image.jit, null_mut()))?;
            let library = LLVMOrcLLJITGetMainJITDylib(image.jit);
            let mut imports = image.imports(object)?;
            if !imports.is_empty() {
                check(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(imports.as_mut_ptr(), imports.len())))?;
            }
            // The first look-up copies the sections, so the buffer may borrow.
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRange(object.as_ptr().cast(), object.len(), c"hloc".as_ptr(), 0);
            check(LLVMOrcLLJITAddObjectFile(image.jit, library, buffer))?;
            for name in names {
                let mut address = 0;
                check(LLVMOrcLLJITLookup(image.jit, &mut address, c_string(name).as_ptr()))?;
                image.addresses.push(address);
            }
        }
        Ok(image)
    }

    /// The address of the name at this place in the list given to `load`.
    pub fn address(&self, index: usize) -> *const c_void {
        self.addresses[index] as *const c_void
    }

    /// LLVM would search only the global scope, which lacks libm when hloc is itself a plugin.
    fn imports(&self, object: &[u8]) -> Result<Vec<LLVMOrcCSymbolMapPair>> {
        let mut imports = Vec::new();
        for name in undefined_symbols(object)? {
            let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c_string(&name).as_ptr()) };
            if address.is_null() {
                bail!("the program calls `{name}`, which no loaded library defines; name its library with --link");
            }
            let exported = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8;
            imports.push(LLVMOrcCSymbolMapPair {
                Name: unsafe { LLVMOrcLLJITMangleAndIntern(self.jit, c_string(&name).as_ptr()) },
                Sym: LLVMJITEvaluatedSymbol {
                    Address: address as u64,
                    Flags: LLVMJITSymbolFlags { GenericFlags: exported, TargetFlags: 0 },
                },
            });
        }
        Ok(imports)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if !self.jit.is_null() {
            let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.jit)) };
        }
    }
}

/// The C names that an ELF or Mach-O object needs from outside.
pub(crate) fn undefined_symbols(object: &[u8]) -> Result<Vec<String>> {
    let file = object::File::parse(object)?;
    let prefix = if cfg!(target_vendor = "apple") { "_" } else { "" };
    let names = file.symbols().filter(|symbol| symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
    let names = names.filter(|name| !name.is_empty() && *name != "_GLOBAL_OFFSET_TABLE_");
    Ok(names.map(|name| name.strip_prefix(prefix).unwrap_or(name).to_owned()).collect())
}
