//! Operations.

use mlir_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Attr, Block, Loc, Region, Type, Value, attr, context, ffi, handle, raw_context, with_diagnostics};
use crate::Result;

handle!(Op, MlirOperation, mlirOperationPrint);

/// Old values to the new ones that stand for them.
pub type Mapping = FxHashMap<Value, Value>;

#[derive(Clone, Copy, Default)]
pub struct PrintOptions {
    pub generic: bool,
    pub locations: bool,
    /// Hides constants with more elements than this.
    pub elide_above: Option<usize>,
}

impl Op {
    /// An op in no block yet. It consumes `regions`.
    pub fn new(
        name: &str,
        loc: Loc,
        operands: &[Value],
        results: &[Type],
        attrs: &[(&str, Attr)],
        regions: &[Region],
    ) -> Self {
        for region in regions {
            context::current().loose_regions.borrow_mut().remove(region);
        }
        unsafe {
            let mut state = mlirOperationStateGet(ffi::string_ref(name), loc.raw());
            mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr().cast());
            mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr().cast());
            mlirOperationStateAddAttributes(&mut state, attrs.len() as isize, attr::named(attrs).as_ptr());
            mlirOperationStateAddOwnedRegions(&mut state, regions.len() as isize, regions.as_ptr().cast());
            Self(mlirOperationCreate(&mut state))
        }
    }

    /// An empty module, freed with the context.
    pub fn new_module(loc: Loc) -> Self {
        let module = Self::new("builtin.module", loc, &[], &[], &[], &[Region::new(&[Block::new(&[], loc)])]);
        context::free_with_context(module);
        module
    }

    /// Reads a module with MLIR's own parser, which knows the upstream dialects but not StableHLO's syntax.
    pub fn parse_upstream(text: &str, file: &str) -> Result<Self> {
        // MLIR's lexer relies on a terminating zero just past the text.
        let terminated = format!("{text}\0");
        let mut parsed = None;
        with_diagnostics(|| {
            let (source, file) = (ffi::string_ref(&terminated[..text.len()]), ffi::string_ref(file));
            parsed = Self::from_raw(unsafe { mlirOperationCreateParse(raw_context(), source, file) });
            parsed.is_some()
        })?;
        Ok(parsed.inspect(|&module| context::free_with_context(module)).expect("checked above"))
    }

    /// Reads ops with MLIR's own parser and does not verify them, so they may be parts of something larger.
    pub fn parse_unverified(text: &str) -> Result<Vec<Self>> {
        let (terminated, block) = (format!("{text}\0"), Self::new_module(Loc::unknown()).body());
        let source = ffi::string_ref(&terminated[..text.len()]);
        with_diagnostics(|| unsafe { ffi::hlocParseUnverified(raw_context(), source, block.raw()) })?;
        Ok(block.ops())
    }

    pub fn name(self) -> &'static str {
        ffi::interned(unsafe { mlirIdentifierStr(mlirOperationGetName(self.0)) })
    }

    pub fn dialect(self) -> &'static str {
        self.name().split('.').next().unwrap_or_default()
    }

    pub fn loc(self) -> Loc {
        Loc::from_raw(unsafe { mlirOperationGetLocation(self.0) }).unwrap_or_else(Loc::unknown)
    }

    pub fn set_loc(self, loc: Loc) {
        unsafe { mlirOperationSetLocation(self.0, loc.raw()) }
    }

    pub fn operand_count(self) -> usize {
        unsafe { mlirOperationGetNumOperands(self.0) as usize }
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "{} has no operand {index}", self.name());
        Value::from_raw(unsafe { mlirOperationGetOperand(self.0, index as isize) }).expect("checked above")
    }

    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.operand_count(), "{} has no operand {index}", self.name());
        unsafe { mlirOperationSetOperand(self.0, index as isize, value.raw()) }
    }

    pub fn set_operands(self, values: &[Value]) {
        if !values.is_empty() || self.operand_count() > 0 {
            unsafe { mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()) }
        }
    }

    pub fn result_count(self) -> usize {
        unsafe { mlirOperationGetNumResults(self.0) as usize }
    }

    pub fn result(self, index: usize) -> Value {
        assert!(index < self.result_count(), "{} has no result {index}", self.name());
        Value::from_raw(unsafe { mlirOperationGetResult(self.0, index as isize) }).expect("checked above")
    }

    pub fn results(self) -> Vec<Value> {
        (0..self.result_count()).map(|index| self.result(index)).collect()
    }

    pub fn result_types(self) -> Vec<Type> {
        self.results().into_iter().map(Value::ty).collect()
    }

    pub fn attr(self, name: &str) -> Option<Attr> {
        Attr::from_raw(unsafe { mlirOperationGetAttributeByName(self.0, ffi::string_ref(name)) })
    }

    /// Every attribute, properties included.
    pub fn attrs(self) -> Vec<(&'static str, Attr)> {
        let count = unsafe { mlirOperationGetNumAttributes(self.0) };
        (0..count).map(|index| attr::unnamed(unsafe { mlirOperationGetAttribute(self.0, index) })).collect()
    }

    pub fn set_attr(self, name: &str, value: Attr) {
        unsafe { mlirOperationSetAttributeByName(self.0, ffi::string_ref(name), value.raw()) }
    }

    pub fn remove_attr(self, name: &str) {
        unsafe { mlirOperationRemoveAttributeByName(self.0, ffi::string_ref(name)) };
    }

    pub fn regions(self) -> Vec<Region> {
        let count = unsafe { mlirOperationGetNumRegions(self.0) };
        (0..count).filter_map(|index| Region::from_raw(unsafe { mlirOperationGetRegion(self.0, index) })).collect()
    }

    pub fn region(self, index: usize) -> Region {
        self.regions()[index]
    }

    /// The block of the first region: the body of a module, a function, a kernel or a reduction.
    pub fn body(self) -> Block {
        self.region(0).block()
    }

    /// The blocks of all regions.
    pub fn blocks(self) -> Vec<Block> {
        self.regions().into_iter().flat_map(Region::blocks).collect()
    }

    pub fn parent_block(self) -> Option<Block> {
        Block::from_raw(unsafe { mlirOperationGetBlock(self.0) })
    }

    pub fn parent(self) -> Option<Op> {
        self.parent_block()?.parent_op()
    }

    /// The outermost op around this one: the module, unless something between was erased.
    pub fn root(self) -> Op {
        std::iter::successors(Some(self), |op| op.parent()).last().unwrap_or(self)
    }

    /// This op, or the one around it, that stands directly in `block`.
    pub fn ancestor_in(self, block: Block) -> Option<Op> {
        std::iter::successors(Some(self), |op| op.parent()).find(|op| op.parent_block() == Some(block))
    }

    pub fn next(self) -> Option<Op> {
        self.parent_block().and_then(|_| Self::from_raw(unsafe { mlirOperationGetNextInBlock(self.0) }))
    }

    /// For two ops of one block.
    pub fn is_before(self, other: Op) -> bool {
        unsafe { mlirOperationIsBeforeInBlock(self.0, other.0) }
    }

    /// A snapshot of this op and all inside it, each before those it holds.
    pub fn walk(self) -> Vec<Op> {
        let (mut ops, mut pending) = (Vec::new(), vec![self]);
        while let Some(op) = pending.pop() {
            ops.push(op);
            op.blocks().into_iter().rev().for_each(|block| pending.extend(block.ops().into_iter().rev()));
        }
        ops
    }

    /// The values from outside that the regions use, in order of first use.
    pub fn captures(self) -> Vec<Value> {
        let mut seen = FxHashSet::default();
        let used = self.walk().into_iter().skip(1).flat_map(Op::operands);
        used.filter(|&value| seen.insert(value) && !value.is_inside(self)).collect()
    }

    pub(super) fn unlink(self) {
        if self.parent_block().is_some() {
            unsafe { mlirOperationRemoveFromParent(self.0) }
        }
    }

    /// Moves this op, linked or not, in front of `anchor`.
    pub fn move_before(self, anchor: Op) {
        self.unlink();
        let block = anchor.parent_block().expect("an anchor in a block");
        unsafe { mlirBlockInsertOwnedOperationBefore(block.raw(), anchor.0, self.0) }
    }

    pub fn move_after(self, anchor: Op) {
        self.unlink();
        let block = anchor.parent_block().expect("an anchor in a block");
        unsafe { mlirBlockInsertOwnedOperationAfter(block.raw(), anchor.0, self.0) }
    }

    /// A deep copy in no block, with operands from outside replaced through `mapping`, which learns the results.
    pub fn copy(self, mapping: &mut Mapping) -> Op {
        let copy = Self(unsafe { mlirOperationClone(self.0) });
        for op in copy.walk() {
            for (index, operand) in op.operands().into_iter().enumerate() {
                if let Some(&new) = mapping.get(&operand) {
                    op.set_operand(index, new);
                }
            }
        }
        mapping.extend(self.results().into_iter().zip(copy.results()));
        copy
    }

    /// Unlinks the op and drops its operands and those of the ops inside. Handles stay readable.
    pub fn erase(self) {
        self.unlink();
        self.walk().into_iter().for_each(|op| op.set_operands(&[]));
        context::free_with_context(self);
    }

    /// Whether this op, or one around it, has left the module.
    pub fn is_erased(self) -> bool {
        self.root().name() != "builtin.module"
    }

    /// Points the users of the results at `values` and erases the op.
    pub fn replace_with(self, values: &[Value]) {
        assert_eq!(self.result_count(), values.len(), "replacing {}", self.name());
        self.results().into_iter().zip(values).for_each(|(old, &new)| old.replace_uses_with(new));
        self.erase();
    }

    pub fn is_unused(self) -> bool {
        self.results().into_iter().all(Value::is_unused)
    }

    /// MLIR's structural checks: dominance, terminators, and the upstream dialects' own verifiers.
    pub fn verify_structure(self) -> Result<()> {
        with_diagnostics(|| unsafe { mlirOperationVerify(self.0) })
    }

    pub fn print(self, options: PrintOptions) -> String {
        unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            if options.generic {
                mlirOpPrintingFlagsPrintGenericOpForm(flags);
            }
            if let Some(limit) = options.elide_above {
                mlirOpPrintingFlagsElideLargeElementsAttrs(flags, limit as isize);
            }
            mlirOpPrintingFlagsEnableDebugInfo(flags, options.locations, false);
            let text = ffi::printed(|callback, data| mlirOperationPrintWithFlags(self.0, flags, callback, data));
            mlirOpPrintingFlagsDestroy(flags);
            text
        }
    }
}
