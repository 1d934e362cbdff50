//! Replaces each value of certain types by any number of others: tuples by their members, complex tensors by parts.
//!
//! An op that a [`Splitting`] has no rule for is rebuilt with the parts in place of each operand, result and region
//! argument. That is right for control flow and for the variadic ops: reduce, scatter and sort.

use hloc_dialects::ir::{Attr, Block, Op, Region, Type, Value};
use hloc_dialects::ops::{Builder, types_of};
use hloc_dialects::{Result, op};
use rustc_hash::FxHashMap;

/// For each operand or result of an op, the values that stand for it.
pub type Groups = Vec<Vec<Value>>;

type Rule = fn(&Builder, Op, &[Vec<Value>]) -> Result<Option<Groups>>;

#[derive(Clone, Copy)]
pub struct Splitting {
    /// `None` for a type that stays.
    pub parts: fn(Type) -> Option<Vec<Type>>,
    /// Sees each op with an operand or result to split, before its regions change.
    pub rule: Rule,
}

struct Splitter {
    splitting: Splitting,
    parts: FxHashMap<Value, Vec<Value>>,
    replaced_ops: Vec<Op>,
    /// Blocks, and how many of their first arguments were replaced.
    replaced_arguments: Vec<(Block, usize)>,
}

impl Splitting {
    pub fn run(self, module: Op) -> Result<()> {
        let mut splitter = Splitter {
            splitting: self,
            parts: FxHashMap::default(),
            replaced_ops: Vec::new(),
            replaced_arguments: Vec::new(),
        };
        let functions: Vec<Op> = module.functions().into_iter().filter(|f| !f.blocks().is_empty()).collect();
        for &function in &functions {
            let (inputs, results) = function.signature();
            self.spread_attributes(function, "arg_attrs", &inputs);
            self.spread_attributes(function, "res_attrs", &results);
            splitter.split_regions(function)?;
        }
        splitter.replaced_ops.into_iter().for_each(Op::erase);
        for (block, count) in splitter.replaced_arguments {
            (0..count).rev().for_each(|index| block.erase_argument(index));
        }
        functions.into_iter().for_each(Op::update_signature);
        Ok(())
    }

    pub fn types(self, ty: Type) -> Vec<Type> {
        (self.parts)(ty).unwrap_or_else(|| vec![ty])
    }

    fn splits(self, value: Value) -> bool {
        (self.parts)(value.ty()).is_some()
    }

    /// Arguments and results that stay keep their attributes.
    fn spread_attributes(self, function: Op, name: &str, types: &[Type]) {
        let Some(list) = function.attr(name).and_then(Attr::as_array) else { return };
        let spread =
            |(&ty, attr)| (self.parts)(ty).map_or(vec![attr], |parts| vec![Attr::dictionary(&[]); parts.len()]);
        function.set_attr(name, Attr::array(&types.iter().zip(list).flat_map(spread).collect::<Vec<_>>()));
    }
}

impl Splitter {
    fn record(&mut self, old: Value, new: Vec<Value>) {
        if self.splitting.splits(old) {
            self.parts.insert(old, new);
        } else {
            old.replace_uses_with(new[0]);
        }
    }

    fn split_regions(&mut self, parent: Op) -> Result<()> {
        for block in parent.blocks() {
            // A comparator takes the two sides of each operand together.
            self.split_arguments(block, if parent.name() == op::SORT { 2 } else { 1 });
            block.ops().into_iter().try_for_each(|op| self.split_op(op))?;
        }
        Ok(())
    }

    fn split_arguments(&mut self, block: Block, together: usize) {
        let old = block.arguments();
        if !old.iter().any(|&argument| self.splitting.splits(argument)) {
            return;
        }
        for arguments in old.chunks(together) {
            let mut groups = vec![Vec::new(); together];
            for ty in self.splitting.types(arguments[0].ty()) {
                groups.iter_mut().for_each(|group| group.push(block.add_argument(ty, arguments[0].loc())));
            }
            arguments.iter().zip(groups).for_each(|(&argument, group)| self.record(argument, group));
        }
        self.replaced_arguments.push((block, old.len()));
    }

    fn split_op(&mut self, op: Op) -> Result<()> {
        if !op.operands().into_iter().chain(op.results()).any(|value| self.splitting.splits(value)) {
            return self.split_regions(op);
        }
        let parts_of = |value: Value| self.parts.get(&value).cloned().unwrap_or_else(|| vec![value]);
        let operands: Groups = op.operands().into_iter().map(parts_of).collect();
        let b = Builder::before(op);
        let results = match (self.splitting.rule)(&b, op, &operands)? {
            Some(results) => results,
            None => self.rebuild(&b, op, &operands.concat())?,
        };
        op.results().into_iter().zip(results).for_each(|(old, new)| self.record(old, new));
        self.replaced_ops.push(op);
        Ok(())
    }

    fn rebuild(&mut self, b: &Builder, op: Op, operands: &[Value]) -> Result<Groups> {
        self.split_regions(op)?;
        let types: Vec<Vec<Type>> = types_of(&op.results()).into_iter().map(|ty| self.splitting.types(ty)).collect();
        let regions: Vec<Region> = op.regions().into_iter().map(Region::take).collect();
        let mut results = b.op(op.name(), operands, &types.concat(), &op.attrs(), &regions).results().into_iter();
        Ok(types.iter().map(|group| results.by_ref().take(group.len()).collect()).collect())
    }
}
