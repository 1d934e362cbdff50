//! Blocks and regions. StableHLO's regions hold one block each.

use mlir_sys::*;

use super::{Loc, Op, Type, Value, context, handle};

handle!(Block, MlirBlock, mlirBlockPrint);
handle!(Region, MlirRegion);

impl Block {
    /// A block in no region yet.
    pub fn new(arguments: &[Type], loc: Loc) -> Self {
        let locs = vec![loc; arguments.len()];
        let block =
            Self(unsafe { mlirBlockCreate(arguments.len() as isize, arguments.as_ptr().cast(), locs.as_ptr().cast()) });
        context::current().loose_blocks.borrow_mut().insert(block);
        block
    }

    pub fn argument_count(self) -> usize {
        unsafe { mlirBlockGetNumArguments(self.0) as usize }
    }

    pub fn argument(self, index: usize) -> Value {
        assert!(index < self.argument_count(), "no argument {index}");
        Value::from_raw(unsafe { mlirBlockGetArgument(self.0, index as isize) }).expect("checked above")
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..self.argument_count()).map(|index| self.argument(index)).collect()
    }

    pub fn add_argument(self, ty: Type, loc: Loc) -> Value {
        self.insert_argument(self.argument_count(), ty, loc)
    }

    pub fn insert_argument(self, index: usize, ty: Type, loc: Loc) -> Value {
        Value::from_raw(unsafe { mlirBlockInsertArgument(self.0, index as isize, ty.raw(), loc.raw()) })
            .expect("a value")
    }

    /// Frees the argument: unlike an erased op's, its handle must not be used again.
    pub fn erase_argument(self, index: usize) {
        assert!(self.argument(index).is_unused(), "argument {index} is still used");
        unsafe { mlirBlockEraseArgument(self.0, index as u32) }
    }

    pub fn first_op(self) -> Option<Op> {
        Op::from_raw(unsafe { mlirBlockGetFirstOperation(self.0) })
    }

    /// A snapshot, so the block may change while it is walked.
    pub fn ops(self) -> Vec<Op> {
        std::iter::successors(self.first_op(), |op| op.next()).collect()
    }

    /// The last op of a finished block.
    pub fn terminator(self) -> Op {
        let known = Op::from_raw(unsafe { mlirBlockGetTerminator(self.0) });
        known.or_else(|| self.ops().pop()).expect("a finished block")
    }

    /// The operands of the terminator.
    pub fn returned(self) -> Vec<Value> {
        self.terminator().operands()
    }

    /// Moves an op, linked or not, to the end.
    pub fn append(self, op: Op) {
        op.unlink();
        unsafe { mlirBlockAppendOwnedOperation(self.0, op.raw()) }
    }

    pub fn parent_op(self) -> Option<Op> {
        Op::from_raw(unsafe { mlirBlockGetParentOperation(self.0) })
    }

    pub fn parent_region(self) -> Option<Region> {
        Region::from_raw(unsafe { mlirBlockGetParentRegion(self.0) })
    }
}

impl Region {
    /// A region in no op yet. [`Op::new`] consumes it; its blocks stay valid.
    pub fn new(blocks: &[Block]) -> Self {
        let region = Self(unsafe { mlirRegionCreate() });
        context::current().loose_regions.borrow_mut().insert(region);
        blocks.iter().for_each(|&block| region.append(block));
        region
    }

    pub fn append(self, block: Block) {
        context::current().loose_blocks.borrow_mut().remove(&block);
        unsafe { mlirRegionAppendOwnedBlock(self.0, block.0) }
    }

    pub fn first_block(self) -> Option<Block> {
        Block::from_raw(unsafe { mlirRegionGetFirstBlock(self.0) })
    }

    pub fn block(self) -> Block {
        self.first_block().expect("a region with a block")
    }

    pub fn blocks(self) -> Vec<Block> {
        std::iter::successors(self.first_block(), |block| Block::from_raw(unsafe { mlirBlockGetNextInRegion(block.0) }))
            .collect()
    }

    /// Moves the blocks into a fresh region, to be given to a new op.
    pub fn take(self) -> Region {
        let fresh = Self::new(&[]);
        unsafe { mlirRegionTakeBody(fresh.0, self.0) };
        fresh
    }
}
