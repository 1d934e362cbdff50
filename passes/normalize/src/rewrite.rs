//! Small tools that several passes use.

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::Builder;

use crate::math::complex::Complex;
use crate::math::term::Term;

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

/// The results of an op and the arguments of its regions.
pub fn defined_values(op: Op) -> Vec<Value> {
    op.results().into_iter().chain(op.blocks().into_iter().flat_map(Block::arguments)).collect()
}

/// Erases the pure ops that nothing uses.
pub fn remove_dead_ops(root: Op) {
    for op in root.walk().into_iter().skip(1).rev() {
        if op.result_count() > 0 && op.is_unused() && op.is_pure() {
            op.erase();
        }
    }
}

pub fn entry(module: Op) -> Result<Op> {
    module.function("main").ok_or_else(|| hloc_dialects::Error::at(module.loc(), "the module has no function @main"))
}

pub fn flatten(b: &Builder, x: Value) -> Value {
    b.reshape(x, &[x.shape().count()])
}

/// Joins tensors of one shape along a new axis.
pub fn stack(b: &Builder, parts: &[Value], axis: usize) -> Value {
    let mut dims = parts[0].dims();
    dims.insert(axis, 1);
    b.concatenate(&parts.iter().map(|&part| b.reshape(part, &dims)).collect::<Vec<_>>(), axis)
}

/// `x` at one position of an axis, without that axis.
pub fn take(b: &Builder, x: Value, axis: usize, position: i64) -> Value {
    let mut dims = x.dims();
    dims.remove(axis);
    b.reshape(b.slice_axis(x, axis, position, position + 1), &dims)
}

fn starts(b: &Builder, rank: usize, axis: usize, position: Value) -> Vec<Value> {
    (0..rank).map(|other| if other == axis { position } else { b.like_int(position, 0) }).collect()
}

/// [`take`] at a position known only at run time.
pub fn read_at(b: &Builder, x: Value, axis: usize, position: Value) -> Value {
    let mut dims = x.dims();
    dims[axis] = 1;
    let slice = b.dynamic_slice(x, &starts(b, dims.len(), axis, position), &dims);
    dims.remove(axis);
    b.reshape(slice, &dims)
}

pub fn write_at(b: &Builder, x: Value, axis: usize, position: Value, update: Value) -> Value {
    b.dynamic_update_slice(x, stack(b, &[update], axis), &starts(b, x.rank(), axis, position))
}

/// The real tensor with the memory of a complex one: it has one more axis, of size 2.
pub fn interleave(b: &Builder, z: Value) -> Value {
    stack(b, &[b.real(z), b.imag(z)], z.rank())
}

pub fn deinterleave(b: &Builder, pairs: Value) -> Value {
    let axis = pairs.rank() - 1;
    b.complex(take(b, pairs, axis, 0), take(b, pairs, axis, 1))
}

pub(crate) fn parts_of(b: &Builder, z: Value) -> Complex {
    Complex { re: Term::new(b, b.real(z)), im: Term::new(b, b.imag(z)) }
}
