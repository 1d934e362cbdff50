//! Carries that only collect one new row on each trip, as the outputs of a scan do.

use hloc_common::ranges::{Range, stride};
use hloc_dialects::ir::{Element, Mapping, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, other_axes, types_of};
use rustc_hash::FxHashSet;

use super::counting::exact_trips;
use crate::build::Build;
use crate::scope::also_return;

/// The update that is the only use of a carry, if no two trips write the same element.
pub fn stacking_update(op: Op, index: usize) -> Option<Op> {
    let body = op.loop_body();
    let (carry, next) = (body.argument(index), body.terminator().operand(index));
    let update = next.made_by(op::DYNAMIC_UPDATE_SLICE).filter(|update| update.operand(0) == carry)?;
    let (dims, sizes) = (carry.dims(), update.operand(1).dims());
    let keeps_apart = |axis: usize| {
        let start = update.operand(2 + axis);
        let room = Range { low: 0, high: (dims[axis] - sizes[axis]).into() };
        room.contains(Range::of(start))
            && stride(start, body.argument(0)).is_some_and(|by| by.abs() >= sizes[axis].into())
    };
    let is_private = carry.uses().len() == 1 && next.uses().len() == 1 && op.body().argument(index).is_unused();
    (is_private && (0..dims.len()).any(keeps_apart)).then_some(update)
}

/// How many elementwise ops may stand between a stack and its sum.
const MOST_OPS: usize = 32;

/// Where the rows that a loop stacks are only summed, perhaps after elementwise ops, sums them inside the loop instead.
/// The stack and its cotangent, which no checkpoint can shrink, are then never stored. Says whether it did.
pub fn sum_inside(op: Op) -> bool {
    let Some((index, update, chain, sum)) = (0..op.result_count()).find_map(|index| {
        let update = stacking_update(op, index).filter(|&update| fills_rows(op, update))?;
        summing_chain(op, op.result(index)).map(|(chain, sum)| (index, update, chain, sum))
    }) else {
        return false;
    };
    let Kind::Reduce { axes } = sum.kind() else { return false };
    let (body, b) = (op.loop_body(), Builder::before(update));
    let (row, starts) = (update.operand(1), &update.operands()[2..]);
    let mut rows = Mapping::from_iter([(op.result(index), row)]);
    for link in chain {
        let slice =
            |value: Value| rows.get(&value).copied().unwrap_or_else(|| b.dynamic_slice(value, starts, &row.dims()));
        let operands: Vec<Value> = link.operands().into_iter().map(slice).collect();
        let result = link.result(0).shape().with_dims(&row.dims());
        rows.insert(link.result(0), b.with_loc(link.loc()).recreate(link, &operands, &[result.ty()]).result(0));
    }
    let term = b.sum(rows[&sum.operand(0)], &axes);

    // Adding many terms one by one loses digits that a reduction keeps, so the rounding errors are summed too.
    let wide = term.shape().with_element(if term.element().bits() < 32 { Element::F32 } else { term.element() });
    let carry = || op.blocks().into_iter().map(|block| block.add_argument(wide.ty(), op.loc())).collect::<Vec<_>>()[1];
    let (so_far, errors, addend) = (carry(), carry(), b.convert(term, wide.element));
    let next = b.add(so_far, addend);
    let [before, added, after] = [so_far, addend, next].map(|x| b.stop(x));
    let taken = b.sub(after, before);
    also_return(body, &[next, b.add(errors, b.add(b.sub(before, b.sub(after, taken)), b.sub(added, taken)))]);
    let b = Builder::before(op);
    let operands = [op.operands(), vec![b.full(&wide, 0.0); 2]].concat();
    let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
    let mut results = b.op(op.name(), &operands, &types_of(&operands), &op.attrs(), &regions).results();
    let [total, errors] = results.split_off(op.result_count())[..] else { unreachable!("appended above") };
    let total = b.add(total, b.masked(b.eq(errors, errors), errors));
    sum.replace_with(&[b.convert(total, term.element())]);
    op.replace_with(&results);
    true
}

fn fills_rows(op: Op, update: Op) -> bool {
    let (dims, sizes) = (update.operand(0).dims(), update.operand(1).dims());
    exact_trips(op) == Some(dims[0]) && sizes[0] == 1 && dims[1..] == sizes[1..]
}

/// The elementwise ops, in order, through which `stack` reaches nothing but one sum over its rows, and that sum.
/// Their other operands are moved in front of the loop.
fn summing_chain(op: Op, stack: Value) -> Option<(Vec<Op>, Op)> {
    let (mut chain, mut sums, mut pending) = (Vec::<Op>::new(), FxHashSet::default(), vec![stack]);
    while let Some(value) = pending.pop() {
        for user in value.uses().into_iter().map(|at| at.op) {
            let same_dims = || user.operands().iter().chain(&user.results()).all(|other| other.dims() == stack.dims());
            match user.kind() {
                _ if user.parent_block() != op.parent_block() || chain.len() > MOST_OPS => return None,
                Kind::Reduce { axes } if !other_axes(stack.rank(), &axes).contains(&0) => _ = sums.insert(user),
                kind if (kind.is_elementwise() || user.name() == op::SQUARE) && same_dims() => {
                    if !chain.contains(&user) {
                        chain.push(user);
                        pending.push(user.result(0));
                    }
                }
                _ => return None,
            }
        }
    }
    let [sum] = sums.into_iter().collect::<Vec<_>>()[..] else { return None };
    let is_plain = sum.body().as_combiner() == Some(BinaryOp::Add) && sum.operand(1).is_zero();
    if !is_plain || !sum.result(0).element().is_float() || sum.result(0).element() != sum.operand(0).element() {
        return None;
    }
    chain.sort_by(|x, y| y.is_before(*x).cmp(&x.is_before(*y)));
    let others = chain.iter().flat_map(|link| link.operands());
    let mut others =
        others.filter(|&value| value != stack && !value.defining_op().is_some_and(|made| chain.contains(&made)));
    others.all(|value| bring_before(value, op, 4)).then_some((chain, sum))
}

fn bring_before(value: Value, op: Op, depth: usize) -> bool {
    let Some(source) = value.defining_op().filter(|source| source.parent_block() == op.parent_block()) else {
        return true;
    };
    if source != op && source.is_before(op) {
        return true;
    }
    let can_move = depth > 0 && source.regions().is_empty() && source.is_pure();
    let moves = can_move && source.operands().into_iter().all(|operand| bring_before(operand, op, depth - 1));
    if moves {
        source.move_before(op);
    }
    moves
}
