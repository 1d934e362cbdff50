//! Small tools that several passes use.

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::Builder;

/// What stands for an op's results, or `None` to keep the op.
pub type Replacement = Result<Option<Vec<Value>>>;

pub fn one(value: Value) -> Replacement {
    Ok(Some(vec![value]))
}

/// Replaces `op` by what `rule` builds in front of it, and says whether it did.
pub fn apply(op: Op, rule: impl FnOnce(&Builder, Op) -> Replacement) -> Result<bool> {
    Ok(rule(&Builder::before(op), op)?.map(|values| op.replace_with(&values)).is_some())
}

/// Applies `rule` once to every op, after those inside it. What it builds is not visited.
pub fn replace_ops(root: Op, mut rule: impl FnMut(&Builder, Op) -> Replacement) -> Result<()> {
    fn visit(parent: Op, rule: &mut impl FnMut(&Builder, Op) -> Replacement) -> Result<()> {
        for op in parent.blocks().into_iter().flat_map(Block::ops) {
            visit(op, rule)?;
            apply(op, &mut *rule)?;
        }
        Ok(())
    }
    visit(root, &mut rule)
}

pub fn entry(module: Op) -> Result<Op> {
    module.function("main").ok_or_else(|| hloc_dialects::Error::at(module.loc(), "the module has no function @main"))
}
