//! Loops and branches. A size that changes from trip to trip, or from branch to branch, becomes one more result.

use hloc_common::ranges::Range;
use hloc_dialects::ir::{Block, Value};
use hloc_dialects::ops::{Kind, types_of};
use hloc_dialects::{Error, Result};

use super::formula::{Atom, Size};
use super::site::{Array, Site};
use super::stated_bounds;

/// A result and an axis whose size is carried as a value, and its bound.
pub type Carried = (usize, usize, i64);

impl Site<'_> {
    pub fn control(&self) -> Result<Vec<Array>> {
        if self.op.kind() == Kind::While { self.while_loop() } else { self.branches() }
    }

    /// `arrays` with the sizes that `values` carry.
    pub fn resized_by(&self, mut arrays: Vec<Array>, carried: &[Carried], values: &[Value]) -> Vec<Array> {
        for (&(result, axis, bound), &value) in carried.iter().zip(values) {
            arrays[result].sizes[axis] = self.atoms.intern(Atom::Data(value, 0), Range { low: 0, high: bound.into() });
        }
        arrays
    }

    /// The tensors, each with the room that `carried` asks for, and then the sizes.
    pub fn handed_on(&self, mut arrays: Vec<Array>, carried: &[Carried]) -> Result<Vec<Value>> {
        let mut sizes = Vec::new();
        for &(result, axis, bound) in carried {
            let array = &mut arrays[result];
            self.require_at_most(&array.sizes[axis], &bound.into())?;
            sizes.push(self.all.value(&self.b, &self.atoms.min(&array.sizes[axis], &bound.into())));
            array.value = self.room_along(array.value, axis, bound);
        }
        Ok(arrays.into_iter().map(|array| array.value).chain(sizes).collect())
    }

    fn end_of(&self, block: Block) -> Site<'_> {
        Site::new(self.all, block.terminator())
    }

    /// The results and axes along which `other` differs from `first`.
    fn differences(&self, first: &[Array], other: &[Array]) -> Vec<(usize, usize)> {
        let axes = (0..first.len()).flat_map(|result| (0..first[result].sizes.len()).map(move |axis| (result, axis)));
        let size =
            |arrays: &[Array], &(result, axis): &(usize, usize)| self.atoms.canonical(&arrays[result].sizes[axis]);
        axes.filter(|at| size(first, at) != size(other, at)).collect()
    }

    fn branches(&self) -> Result<Vec<Array>> {
        let blocks = self.op.blocks();
        blocks.iter().try_for_each(|&block| self.all.block(block))?;
        let returned: Vec<Vec<Array>> = blocks.iter().map(|&block| self.end_of(block).operands()).collect();
        let mut carried: Vec<Carried> = Vec::new();
        for (result, first) in returned[0].iter().enumerate() {
            for (axis, size) in first.sizes.iter().enumerate() {
                let sizes: Vec<&Size> = returned.iter().map(|arrays| &arrays[result].sizes[axis]).collect();
                if self.atoms.is_from_data(size) || sizes.iter().any(|other| *other != size) {
                    carried.push((result, axis, sizes.iter().map(|size| self.atoms.bound(size)).fold(1, i64::max)));
                }
            }
        }
        for (&block, arrays) in blocks.iter().zip(&returned) {
            let site = self.end_of(block);
            let fitted = arrays.iter().map(|x| site.fitted(x.value, &x.sizes)).collect();
            site.op.set_operands(&site.handed_on(fitted, &carried)?);
        }
        let regions: Vec<_> = self.op.regions().into_iter().map(|region| region.take()).collect();
        let types = types_of(&regions[0].block().returned());
        let results = self.b.create(&self.op.kind(), &self.op.operands(), &types, &regions).results();
        let arrays = returned[0].iter().zip(&results).map(|(like, &result)| like.with(result)).collect();
        Ok(self.resized_by(arrays, &carried, &results[returned[0].len()..]))
    }

    /// Takes the sizes to stay as they start, and tries again with those carried that do not.
    fn while_loop(&self) -> Result<Vec<Array>> {
        let (op, mut carried) = (self.op, Vec::new());
        let count = op.result_count();
        for (index, init) in op.operands().into_iter().enumerate() {
            if op.loop_body().terminator().operand(index) == op.loop_body().argument(index) {
                op.blocks().into_iter().for_each(|block| block.argument(index).replace_uses_with(init));
            }
        }
        loop {
            let inits: Vec<Array> = self.operands().iter().map(|x| self.fitted(x.value, &x.sizes)).collect();
            let operands = self.handed_on(inits.clone(), &carried)?;
            let (copy, checks) = (self.b.recreate(op, &operands, &types_of(&operands)), self.all.checks.borrow().len());
            let like = |values: &[Value]| {
                let arrays = inits.iter().zip(&operands).map(|(init, &room)| init.with(room)).collect();
                self.resized_by(arrays, &carried, &values[count..])
            };
            for block in copy.blocks() {
                operands[count..].iter().for_each(|size| _ = block.add_argument(size.ty(), op.loc()));
                like(&block.arguments())
                    .iter()
                    .zip(block.arguments())
                    .for_each(|(like, carry)| self.all.declare(carry, like));
                self.all.block(block)?;
            }
            let (end, expected) = (self.end_of(copy.loop_body()), like(&copy.loop_body().arguments()));
            let mut changed = self.differences(&expected, &end.operands());
            changed
                .retain(|&(result, axis)| !carried.iter().any(|&(other, along, _)| (other, along) == (result, axis)));
            let bound_of = |&(result, axis): &(usize, usize)| {
                let stated = stated_bounds(op.result(result).ty()).get(axis).copied().flatten();
                Some((result, axis, stated.or(self.all.max_size)?.max(inits[result].value.dims()[axis])))
            };
            // A fixed size, or one that JAX has named, is only spelled in another way.
            let may_change =
                |&(result, axis): &(usize, usize)| op.result(result).dims()[axis] < 0 && !self.all.is_from_jax;
            let (growing, spelled): (Vec<_>, Vec<_>) = changed.into_iter().partition(may_change);
            if growing.is_empty() {
                let mut returned = end.operands();
                spelled.into_iter().try_for_each(|(at, axis)| {
                    end.agree(&returned[at].sizes[axis], &expected[at].sizes[axis]).map(drop)
                })?;
                returned.iter_mut().zip(&operands).for_each(|(x, like)| x.value = end.room(x.value, &like.dims()));
                end.op.set_operands(&end.handed_on(returned, &carried)?);
                return Ok(like(&copy.results())
                    .iter()
                    .zip(copy.results())
                    .map(|(like, result)| like.with(result))
                    .collect());
            }
            let unbounded = || {
                Error::at(op.loc(), "a size changes from trip to trip of this loop, and has no bound")
                    .note("give the most that it can be, as in --max-size 1024")
            };
            carried.extend(growing.iter().map(bound_of).collect::<Option<Vec<_>>>().ok_or_else(unbounded)?);
            self.all.checks.borrow_mut().truncate(checks);
            copy.erase();
        }
    }
}

impl super::Bounder {
    /// Makes a function also return those sizes of its results that come from data.
    pub fn return_sizes(&self, function: hloc_dialects::ir::Op) -> Result<(Vec<Array>, Vec<Carried>)> {
        let end = Site::new(self, function.body().terminator());
        let arrays: Vec<Array> = end.operands().iter().map(|x| end.fitted(x.value, &x.sizes)).collect();
        let axes = arrays
            .iter()
            .enumerate()
            .flat_map(|(result, x)| x.sized_axes().into_iter().map(move |axis| (result, axis)));
        let from_data = axes.filter(|&(result, axis)| self.atoms.is_from_data(&arrays[result].sizes[axis]));
        let carried: Vec<Carried> =
            from_data.map(|(result, axis)| (result, axis, arrays[result].value.dims()[axis])).collect();
        end.op.set_operands(&end.handed_on(arrays.clone(), &carried)?);
        function.update_signature();
        Ok((arrays, carried))
    }
}
