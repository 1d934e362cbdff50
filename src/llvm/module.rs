//! Safe owners of LLVM's context, module and target machine, with the few edits that the driver makes.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use hloc_dialects::ir::{Op, with_diagnostics};
use llvm_sys::analysis::*;
use llvm_sys::bit_writer::*;
use llvm_sys::core::*;
use llvm_sys::ir_reader::*;
use llvm_sys::linker::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMDiagnosticSeverity, LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};

use crate::target::ffi::{self, c_string, owned_string};
use crate::target::{Machine, Os};

pub(crate) struct Context {
    raw: LLVMContextRef,
    /// Without a handler LLVM prints an error and exits, which a library must not do.
    errors: Box<RefCell<Vec<String>>>,
}

impl Context {
    pub fn new() -> Self {
        extern "C" fn record(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
            unsafe {
                if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
                    let message = owned_string(LLVMGetDiagInfoDescription(diagnostic));
                    (*errors.cast::<RefCell<Vec<String>>>()).borrow_mut().push(message);
                }
            }
        }
        let context = Self { raw: unsafe { LLVMContextCreate() }, errors: Box::default() };
        unsafe { LLVMContextSetDiagnosticHandler(context.raw, Some(record), (&raw const *context.errors) as *mut _) };
        context
    }

    fn check(&self) -> Result<()> {
        let errors = self.errors.take();
        ensure!(errors.is_empty(), "LLVM failed: {}", errors.join("; "));
        Ok(())
    }

    fn own(&self, raw: LLVMModuleRef) -> Module<'_> {
        Module { raw, context: self }
    }

    /// Translates a module of MLIR's `llvm` dialect.
    pub fn translate(&self, module: Op) -> Module<'_> {
        let mut raw = null_mut();
        let outcome = with_diagnostics(|| {
            raw = unsafe { mlir_sys::mlirTranslateModuleToLLVMIR(module.raw(), self.raw.cast()) };
            !raw.is_null()
        });
        outcome.unwrap_or_else(|error| panic!("the generated code does not translate to LLVM IR: {error}"));
        self.own(raw.cast())
    }

    /// Reads one of hloc's own `.ll` files.
    pub fn parse(&self, text: &str) -> Result<Module<'_>> {
        let (mut raw, mut message) = (null_mut(), null_mut());
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr().cast(), text.len(), c"hloc".as_ptr());
            let buffer = Buffer(buffer);
            if LLVMParseIRInContext2(self.raw, buffer.0, &mut raw, &mut message) != 0 {
                bail!("{}", owned_string(message));
            }
        }
        Ok(self.own(raw))
    }

    /// Reads a module with only the bodies that `keep` marks, one flag for each of its functions.
    pub fn read_part(&self, bitcode: &[u8], keep: &[bool]) -> Result<Module<'_>> {
        let raw = unsafe { ffi::hloc_read_part(self.raw, bitcode.as_ptr(), bitcode.len(), keep.as_ptr()) };
        ensure!(!raw.is_null(), "LLVM cannot read its own bitcode");
        Ok(self.own(raw))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        unsafe { LLVMContextDispose(self.raw) }
    }
}

struct Buffer(LLVMMemoryBufferRef);

impl Buffer {
    fn to_vec(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(LLVMGetBufferStart(self.0).cast(), LLVMGetBufferSize(self.0)).to_vec() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        unsafe { LLVMDisposeMemoryBuffer(self.0) }
    }
}

pub(crate) struct TargetMachine(LLVMTargetMachineRef);

impl TargetMachine {
    pub fn new(machine: &Machine, optimize: bool) -> Result<Self> {
        ffi::initialize(machine.arch);
        let [triple, cpu, features, abi] =
            [&machine.triple, &machine.cpu, &machine.tuning, machine.abi()].map(c_string);
        let (mut target, mut message) = (null_mut(), null_mut());
        let level = match optimize {
            true => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            false => LLVMCodeGenOptLevel::LLVMCodeGenLevelLess,
        };
        let relocation = match machine.os {
            Os::None => LLVMRelocMode::LLVMRelocStatic,
            _ => LLVMRelocMode::LLVMRelocPIC,
        };
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                bail!("{}", owned_string(message));
            }
            let options = LLVMCreateTargetMachineOptions();
            LLVMTargetMachineOptionsSetCPU(options, cpu.as_ptr());
            LLVMTargetMachineOptionsSetFeatures(options, features.as_ptr());
            LLVMTargetMachineOptionsSetABI(options, abi.as_ptr());
            LLVMTargetMachineOptionsSetCodeGenOptLevel(options, level);
            LLVMTargetMachineOptionsSetRelocMode(options, relocation);
            let raw = LLVMCreateTargetMachineWithOptions(target, triple.as_ptr(), options);
            LLVMDisposeTargetMachineOptions(options);
            ensure!(!raw.is_null(), "LLVM has no code generator for {}", machine.triple);
            Ok(Self(raw))
        }
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

pub(crate) struct Module<'c> {
    raw: LLVMModuleRef,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub fn set_target(&self, target: &TargetMachine) {
        unsafe {
            LLVMSetTarget(self.raw, c_string(&owned_string(LLVMGetTargetMachineTriple(target.0))).as_ptr());
            let layout = LLVMCreateTargetDataLayout(target.0);
            LLVMSetModuleDataLayout(self.raw, layout);
            LLVMDisposeTargetData(layout);
            LLVMSetModuleIdentifier(self.raw, c"hloc".as_ptr(), 4);
            LLVMSetSourceFileName(self.raw, c"hloc".as_ptr(), 4);
        }
    }

    pub fn link(&self, other: Module<'c>) -> Result<()> {
        let other = std::mem::ManuallyDrop::new(other);
        let failed = unsafe { LLVMLinkModules2(self.raw, other.raw) } != 0;
        self.context.check()?;
        ensure!(!failed, "LLVM cannot link two modules");
        Ok(())
    }

    pub fn verify(&self) {
        let mut message = null_mut();
        let failed =
            unsafe { LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message) };
        let message = unsafe { owned_string(message) };
        assert!(failed == 0, "the generated LLVM IR is invalid: {message}");
    }

    pub fn run_passes(&self, pipeline: &str, target: &TargetMachine) -> Result<()> {
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.raw, c_string(pipeline).as_ptr(), target.0, options);
            LLVMDisposePassBuilderOptions(options);
            ffi::check(error)?;
        }
        self.context.check()
    }

    fn emit(&self, target: &TargetMachine, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if unsafe { LLVMTargetMachineEmitToMemoryBuffer(target.0, self.raw, kind, &mut message, &mut buffer) } != 0 {
            bail!("{}", unsafe { owned_string(message) });
        }
        let bytes = Buffer(buffer).to_vec();
        self.context.check().map(|()| bytes)
    }

    pub fn to_object(&self, target: &TargetMachine) -> Result<Vec<u8>> {
        self.emit(target, LLVMCodeGenFileType::LLVMObjectFile)
    }

    pub fn to_assembly(&self, target: &TargetMachine) -> Result<Vec<u8>> {
        self.emit(target, LLVMCodeGenFileType::LLVMAssemblyFile)
    }

    pub fn to_text(&self) -> String {
        unsafe { owned_string(LLVMPrintModuleToString(self.raw)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        Buffer(unsafe { LLVMWriteBitcodeToMemoryBuffer(self.raw) }).to_vec()
    }

    pub fn functions(&self) -> Vec<Symbol<'_>> {
        let values = chain(unsafe { LLVMGetFirstFunction(self.raw) }, |f| unsafe { LLVMGetNextFunction(f) });
        values.map(|raw| Symbol(raw, PhantomData)).collect()
    }

    pub fn globals(&self) -> Vec<Symbol<'_>> {
        let values = chain(unsafe { LLVMGetFirstGlobal(self.raw) }, |g| unsafe { LLVMGetNextGlobal(g) });
        values.map(|raw| Symbol(raw, PhantomData)).collect()
    }

    pub fn symbol(&self, name: &str) -> Option<Symbol<'_>> {
        let name = c_string(name);
        let found =
            unsafe { [LLVMGetNamedFunction(self.raw, name.as_ptr()), LLVMGetNamedGlobal(self.raw, name.as_ptr())] };
        found.into_iter().find(|raw| !raw.is_null()).map(|raw| Symbol(raw, PhantomData))
    }

    /// Renames a declaration, or points its users at the symbol that already has the new name.
    pub fn redirect(&self, old: &str, new: &str) {
        match (self.symbol(old), self.symbol(new)) {
            (Some(old), None) => old.rename(new),
            (Some(old), Some(new)) if old.0 != new.0 => unsafe {
                LLVMReplaceAllUsesWith(old.0, new.0);
                LLVMDeleteGlobal(old.0);
            },
            _ => {}
        }
    }

    /// Gives an `external constant` integer of a `.ll` file its value.
    pub fn define_integer(&self, name: &str, value: u64) {
        let global = self.symbol(name).expect("the .ll file declares this constant");
        unsafe { LLVMSetInitializer(global.0, LLVMConstInt(LLVMGlobalGetValueType(global.0), value, 0)) };
        global.set_linkage(Linkage::Internal);
    }

    /// Gives an `external constant` of a `.ll` file these bytes, aligned for any number.
    pub fn define_bytes(&self, name: &str, bytes: &[u8]) {
        let declared = self.symbol(name).expect("the .ll file declares this constant");
        unsafe {
            let data = LLVMConstStringInContext2(self.context.raw, bytes.as_ptr().cast(), bytes.len(), 1);
            let defined = Symbol(LLVMAddGlobal(self.raw, LLVMTypeOf(data), c"".as_ptr()), PhantomData);
            LLVMSetInitializer(defined.0, data);
            LLVMSetGlobalConstant(defined.0, 1);
            LLVMSetAlignment(defined.0, 8);
            LLVMReplaceAllUsesWith(declared.0, defined.0);
            LLVMDeleteGlobal(declared.0);
            defined.rename(name);
            defined.set_linkage(Linkage::Internal);
        }
    }

    /// Defines `uintBITS_t name(void) { return value; }`.
    pub fn define_getter(&self, name: &str, bits: u32, value: u64) {
        unsafe {
            let integer = LLVMIntTypeInContext(self.context.raw, bits);
            let function =
                LLVMAddFunction(self.raw, c_string(name).as_ptr(), LLVMFunctionType(integer, null_mut(), 0, 0));
            let builder = LLVMCreateBuilderInContext(self.context.raw);
            LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(self.context.raw, function, c"".as_ptr()));
            LLVMBuildRet(builder, LLVMConstInt(integer, value, 0));
            LLVMDisposeBuilder(builder);
        }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        unsafe { LLVMDisposeModule(self.raw) }
    }
}

/// Walks one of LLVM's linked lists.
fn chain<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |raw: *mut T| (!raw.is_null()).then_some(raw);
    std::iter::successors(present(first), move |&raw| present(next(raw)))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Linkage {
    Internal,
    /// Seen by the other parts of one object, and by nothing else.
    Hidden,
    /// Defined in another part; this one may fold its value.
    Borrowed,
}

/// A function or a global. It must not be kept across a pass or a link, which can delete it.
#[derive(Clone, Copy)]
pub(crate) struct Symbol<'m>(LLVMValueRef, PhantomData<&'m ()>);

impl Symbol<'_> {
    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { ffi::borrowed_string(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn rename(self, name: &str) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn is_defined(self) -> bool {
        unsafe { LLVMIsDeclaration(self.0) == 0 }
    }

    pub fn is_internal(self) -> bool {
        matches!(unsafe { LLVMGetLinkage(self.0) }, LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage)
    }

    pub fn set_linkage(self, linkage: Linkage) {
        let (kind, visibility) = match linkage {
            Linkage::Internal => (LLVMLinkage::LLVMInternalLinkage, LLVMVisibility::LLVMDefaultVisibility),
            Linkage::Hidden => (LLVMLinkage::LLVMExternalLinkage, LLVMVisibility::LLVMHiddenVisibility),
            Linkage::Borrowed => (LLVMLinkage::LLVMAvailableExternallyLinkage, LLVMVisibility::LLVMHiddenVisibility),
        };
        unsafe {
            LLVMSetLinkage(self.0, kind);
            LLVMSetVisibility(self.0, visibility);
        }
    }

    /// Lets equal constants share one copy.
    pub fn forget_address(self) {
        unsafe { LLVMSetUnnamedAddress(self.0, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr) }
    }

    pub fn add_attribute(self, name: &str, value: u64) {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(self.0)), kind, value);
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn add_string_attribute(self, name: &str, value: &str) {
        unsafe { LLVMAddTargetDependentFunctionAttr(self.0, c_string(name).as_ptr(), c_string(value).as_ptr()) }
    }

    fn instructions(self) -> impl Iterator<Item = LLVMValueRef> {
        let blocks = chain(unsafe { LLVMGetFirstBasicBlock(self.0) }, |block| unsafe { LLVMGetNextBasicBlock(block) });
        blocks.flat_map(|block| {
            chain(unsafe { LLVMGetFirstInstruction(block) }, |i| unsafe { LLVMGetNextInstruction(i) })
        })
    }

    pub fn instruction_count(self) -> usize {
        self.instructions().count()
    }

    /// Generated code calls through a pointer only to reach the pool.
    pub fn calls_through_pointer(self) -> bool {
        self.instructions().any(|instruction| unsafe {
            !LLVMIsACallInst(instruction).is_null() && {
                let callee = LLVMGetCalledValue(instruction);
                LLVMIsAFunction(callee).is_null() && LLVMIsAInlineAsm(callee).is_null()
            }
        })
    }
}
