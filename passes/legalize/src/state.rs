//! Threads one value through a function in program order, into and out of its loops and branches.

use hloc_dialects::ir::{Block, Op, Region, Value};
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Result, refuse};

pub struct Thread<'a> {
    /// The ops that read and write the state.
    pub uses_state: fn(Op) -> bool,
    /// Replaces such an op, given the state before it, and gives the state after.
    pub step: &'a mut dyn FnMut(Op, Value) -> Result<Value>,
}

impl Thread<'_> {
    pub fn reaches(&self, op: Op) -> bool {
        op.walk().into_iter().any(self.uses_state)
    }

    /// Gives the state at the end of the block.
    pub fn through(&mut self, block: Block, mut state: Value) -> Result<Value> {
        for op in block.ops() {
            if (self.uses_state)(op) {
                state = (self.step)(op, state)?;
            } else if self.reaches(op) {
                state = self.through_regions(op, state)?;
            }
        }
        Ok(state)
    }

    fn through_regions(&mut self, op: Op, state: Value) -> Result<Value> {
        let mut operands = op.operands();
        match op.kind() {
            Kind::While if op.body().ops().into_iter().any(|inner| self.reaches(inner)) => {
                // No value leaves the condition, so it is evaluated before the loop and at the end of each trip.
                let (b, condition, body) = (Builder::before(op), op.body(), op.loop_body());
                let with_verdict = |b: &Builder, carries: Vec<Value>| [b.inline(condition, &carries), carries].concat();
                let outer = b.region(&[], |b, _| {
                    let trip = |b: &Builder, carries: &[Value]| with_verdict(b, b.inline(body, &carries[1..]));
                    b.while_loop(&with_verdict(b, operands), |_, carries| carries[0], trip).results().split_off(1)
                });
                let state = self.through(outer.block(), state)?;
                let (results, terminator) = (outer.block().returned(), outer.block().terminator());
                outer
                    .block()
                    .ops()
                    .into_iter()
                    .filter(|&inner| inner != terminator)
                    .for_each(|inner| inner.move_before(op));
                terminator.erase();
                op.replace_with(&results);
                return Ok(state);
            }
            Kind::While => {
                operands.push(state);
                op.body().add_argument(state.ty(), op.loc());
                let body = op.loop_body();
                self.return_state(body, body.add_argument(state.ty(), op.loc()))?;
            }
            Kind::If | Kind::Case => op.blocks().into_iter().try_for_each(|branch| self.return_state(branch, state))?,
            _ => refuse!(op, "the region of {} may not hold checks or stablehlo.rng", op.name()),
        }
        let regions: Vec<Region> = op.regions().into_iter().map(Region::take).collect();
        let types = [op.result_types(), vec![state.ty()]].concat();
        let extended = Builder::before(op).op(op.name(), &operands, &types, &op.attrs(), &regions);
        op.replace_with(&extended.results()[..types.len() - 1]);
        Ok(extended.result(types.len() - 1))
    }

    pub fn return_state(&mut self, block: Block, state: Value) -> Result<()> {
        let state = self.through(block, state)?;
        block.terminator().set_operands(&[block.returned(), vec![state]].concat());
        Ok(())
    }
}
