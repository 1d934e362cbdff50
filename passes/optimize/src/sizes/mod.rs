//! Makes work follow the live sizes. The program is right at its largest shapes, so these passes only leave things out.

pub mod filled;
mod layout;
mod limits;
pub mod needs;
pub mod strided;

use hloc_common::dead::prune_module;
use hloc_common::ranges::through_kernels;
use hloc_common::rewrite::entry;
use hloc_dialects::ir::{Attr, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Term;
use hloc_dialects::ops::{Builder, Extent};
use hloc_dialects::pass::{Pass, pass};
use hloc_dialects::{Result, keys, op};
use needs::Needs;

pub const LAY_OUT: Pass =
    pass("lay-out-sizes", "Move sized arguments and results between dense and largest shapes", layout::lay_out);
pub const DROP_MASKS: Pass = pass("drop-masks", "Remove the masks whose dead part nothing needs", drop_masks);
pub const LIMIT_KERNELS: Pass =
    pass("limit-kernels", "Tell each kernel how far its loops are needed", limits::limit_kernels);

/// Whether the work of a module can follow sizes.
pub fn has_sizes(module: Op) -> bool {
    has_size_ops(module) && MachineModel::of(module).optimize
}

fn has_size_ops(module: Op) -> bool {
    module.has(keys::SIGNATURE) || module.has(keys::COUNTS_POSITIONS)
}

fn drop_masks(module: Op) -> Result<()> {
    if !has_sizes(module) {
        return Ok(());
    }
    let sizes = size_ops(module)?;
    let first_free = sizes.iter().filter_map(|size| size.int_attr("number")).max().unwrap_or(-1) + 1;
    for (size, number) in sizes.into_iter().filter(|size| !size.has(keys::PINNED)).zip(first_free..) {
        size.set_attr("number", Attr::int(number));
        size.set(keys::PINNED, ());
    }
    let needs = Needs::of(module);
    for op in crate::regions::ops_outside_kernels(module).into_iter().filter(|op| op.name() == op::SELECT) {
        let is_idle = |&(axis, ref live): &(usize, Extent)| {
            needs.along(op.result(0), axis).is_some_and(|need| need.is_within(live))
        };
        if filled::live_part(op.operand(0)).filter(is_idle).is_some() {
            tracing::trace!(at = %op.loc(), "a mask is dropped: nothing needs its dead part");
            op.replace_with(&[op.operand(1)]);
        }
    }
    prune_module(module)
}

/// Those that attributes can name. A size inside a loop or a branch is an ordinary value.
fn size_ops(module: Op) -> Result<Vec<Op>> {
    Ok(entry(module)?.body().ops().into_iter().filter(|op| op.name() == op::SIZE).collect())
}

/// The size of this number, moved in front of `user` if it can be computed that early.
fn size_for(user: Op, number: i64) -> Option<Value> {
    fn hoist(op: Op, before: Op, budget: &mut usize) -> bool {
        if op.is_before(before) {
            return true;
        }
        *budget = budget.saturating_sub(1);
        let is_movable = op != before && *budget > 0 && (op.is_pure() || op.name() == op::SIZE);
        let can_move = is_movable
            && op.inputs().into_iter().filter_map(Value::defining_op).all(|input| hoist(input, before, budget));
        can_move.then(|| op.move_before(before)).is_some()
    }
    let size = size_ops(user.root()).ok()?.into_iter().find(|size| size.int_attr("number") == Some(number))?;
    hoist(size, user.ancestor_in(size.parent_block()?)?, &mut 1000).then(|| size.result(0))
}

/// `extent`, if its sizes can be known when `user` runs.
pub fn available(user: Op, extent: Option<Extent>) -> Option<Extent> {
    extent.filter(|extent| extent.numbers().all(|number| size_for(user, number).is_some()))
}

/// An extent as a `tensor<i64>` in front of `user`, if it is simple enough for loops to be counted by.
pub fn value(user: Op, extent: &Extent, most: i64) -> Option<Value> {
    let (b, [term]) = (Builder::before(user), &extent.0[..]) else { return None };
    size_for(user, term.number).filter(|_| term.least * term.scale + term.offset >= 0)?;
    Some(b.min(term_value(user, *term), b.index(most)))
}

/// For a term that is [`available`].
pub fn term_value(user: Op, term: Term) -> Value {
    let b = Builder::before(user);
    let size = (term.scale != 0).then(|| size_for(user, term.number)).flatten().map_or(b.index(0), through_kernels);
    b.div(b.add(b.mul(size, b.index(term.scale)), b.index(term.offset)), b.index(term.divisor))
}
