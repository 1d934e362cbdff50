//! The MLIR context that every handle on this thread belongs to.

use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

use melior::dialect::DialectRegistry;
use mlir_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Element, Loc, Op, Region, Type, ffi};
use crate::{Error, Result, op};

pub(super) struct State {
    mlir: melior::Context,
    /// Modules and erased ops, freed with the context.
    owned: RefCell<Vec<Op>>,
    /// What is in no region or op yet, also freed with the context. An error abandons whatever was half built.
    pub(super) loose_blocks: RefCell<FxHashSet<Block>>,
    pub(super) loose_regions: RefCell<FxHashSet<Region>>,
    pub(super) element_types: Vec<Type>,
    pub(super) elements: FxHashMap<Type, Element>,
}

thread_local! {
    static CURRENT: RefCell<Vec<Rc<State>>> = const { RefCell::new(Vec::new()) };
    static RAW: std::cell::Cell<MlirContext> = const { std::cell::Cell::new(MlirContext { ptr: std::ptr::null_mut() }) };
}

/// Owns all IR made on this thread from its creation to its drop. Contexts nest.
pub struct Context(Rc<State>);

impl Context {
    pub(crate) fn open() -> Self {
        let registry = DialectRegistry::new();
        let upstream = unsafe {
            [
                mlirGetDialectHandle__arith__(),
                mlirGetDialectHandle__cf__(),
                mlirGetDialectHandle__func__(),
                mlirGetDialectHandle__llvm__(),
                mlirGetDialectHandle__math__(),
                mlirGetDialectHandle__quant__(),
                mlirGetDialectHandle__scf__(),
                mlirGetDialectHandle__shape__(),
                mlirGetDialectHandle__tensor__(),
                mlirGetDialectHandle__vector__(),
            ]
        };
        for dialect in upstream {
            unsafe { mlirDialectHandleInsertDialect(dialect, registry.to_raw()) };
        }
        unsafe { ffi::hlocRegisterExtensions(registry.to_raw()) };
        let mlir = melior::Context::new_with_registry(&registry, false);
        mlir.set_allow_unregistered_dialects(true);
        mlir.load_all_available_dialects();
        for op in op::ALL {
            unsafe { ffi::hlocRegisterOp(mlir.to_raw(), ffi::string_ref(op.name), op.class.traits()) };
        }
        // MLIR looks up no symbol from inside an op whose dialect it lacks, and Shardy's regions hold calls.
        unsafe { ffi::hlocRegisterOp(mlir.to_raw(), ffi::string_ref("sdy.return"), op::Class::Terminator.traits()) };
        let parse = |element: &Element| unsafe { mlirTypeParseGet(mlir.to_raw(), ffi::string_ref(element.name())) };
        let element_types: Vec<Type> = Element::ALL.iter().map(parse).filter_map(Type::from_raw).collect();
        let elements = element_types.iter().copied().zip(Element::ALL.iter().copied()).collect();
        RAW.set(mlir.to_raw());
        let (owned, loose_blocks, loose_regions) = Default::default();
        let state = Rc::new(State { mlir, owned, loose_blocks, loose_regions, element_types, elements });
        CURRENT.with_borrow_mut(|stack| stack.push(state.clone()));
        Self(state)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let owned: Vec<Op> = self.0.owned.take().into_iter().filter(|op| op.parent_block().is_none()).collect();
        let (blocks, regions) = (self.0.loose_blocks.take(), self.0.loose_regions.take());
        let abandoned = regions.iter().flat_map(|region| region.blocks()).chain(blocks.iter().copied());
        // An op must let go of its operands before any of them is freed.
        abandoned
            .flat_map(Block::ops)
            .chain(owned.iter().copied())
            .flat_map(Op::walk)
            .for_each(|op| op.set_operands(&[]));
        blocks.into_iter().for_each(|block| unsafe { mlirBlockDestroy(block.raw()) });
        regions.into_iter().for_each(|region| unsafe { mlirRegionDestroy(region.raw()) });
        let unique: FxHashSet<Op> = owned.into_iter().collect();
        unique.into_iter().for_each(|op| unsafe { mlirOperationDestroy(op.raw()) });
        CURRENT.with_borrow_mut(|stack| {
            stack.retain(|state| !Rc::ptr_eq(state, &self.0));
            RAW.set(stack.last().map_or(MlirContext { ptr: std::ptr::null_mut() }, |state| state.mlir.to_raw()));
        });
    }
}

pub(super) fn current() -> Rc<State> {
    CURRENT.with_borrow(|stack| stack.last().cloned()).expect("a Context on this thread")
}

pub(super) fn free_with_context(op: Op) {
    current().owned.borrow_mut().push(op);
}

pub fn raw_context() -> MlirContext {
    let raw = RAW.get();
    assert!(!raw.ptr.is_null(), "no Context on this thread");
    raw
}

/// Whether a loaded dialect defines an op of this name.
pub fn is_registered(op: &str) -> bool {
    unsafe { mlirContextIsRegisteredOperation(raw_context(), ffi::string_ref(op)) }
}

/// The names of all loaded dialects' ops, sorted.
pub fn registered_ops() -> Vec<&'static str> {
    unsafe extern "C" fn add(name: MlirStringRef, names: *mut c_void) {
        unsafe { &mut *names.cast::<Vec<&str>>() }.push(ffi::interned(name));
    }
    let mut names = Vec::new();
    unsafe { ffi::hlocListOps(raw_context(), Some(add), (&raw mut names).cast()) };
    names.sort_unstable();
    names
}

pub fn with_context<T>(action: impl FnOnce(&melior::Context) -> T) -> T {
    action(&current().mlir)
}

/// Runs a call into MLIR that says whether it succeeded, and turns its first error diagnostic into an [`Error`].
pub fn with_diagnostics(action: impl FnOnce() -> bool) -> Result<()> {
    unsafe extern "C" fn keep(diagnostic: MlirDiagnostic, data: *mut c_void) -> MlirLogicalResult {
        let first = unsafe { &mut *data.cast::<Option<Error>>() };
        if first.is_none()
            && unsafe { mlirDiagnosticGetSeverity(diagnostic) } == MlirDiagnosticSeverity_MlirDiagnosticError
        {
            let message = ffi::printed(|callback, data| unsafe { mlirDiagnosticPrint(diagnostic, callback, data) });
            let loc = Loc::from_raw(unsafe { mlirDiagnosticGetLocation(diagnostic) });
            *first = Some(Error::at(loc.unwrap_or_else(Loc::unknown), message));
        }
        MlirLogicalResult { value: 1 }
    }
    let mut first = None::<Error>;
    let handler =
        unsafe { mlirContextAttachDiagnosticHandler(raw_context(), Some(keep), (&raw mut first).cast(), None) };
    let succeeded = action();
    unsafe { mlirContextDetachDiagnosticHandler(raw_context(), handler) };
    if succeeded { Ok(()) } else { Err(first.unwrap_or_else(|| Error::new("MLIR failed without a diagnostic"))) }
}
