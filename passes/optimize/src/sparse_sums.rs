//! `add-in-place`: in a loop, a sum with an array that is zero outside a window touches only that window.
//! Derivatives that a frontend has taken are full of these.
//!
//! ```text
//! x + update(0, u, i)                                     ->  update(x + 0, x[i] + u, i)
//! update(select(c, g, 0), u, i) + select(c, 0, g)         ->  update(g + 0, u + select(c, 0, g[i]), i)
//! ```
//!
//! `x + 0` only turns -0 into 0. So the loop also carries whether its array may hold a -0, and adds only if it may.

use std::iter::successors;

use hloc_common::dead::prune;
use hloc_common::updates::{Update, as_masked, pays_in_place, read_through, updates_since, versions};
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, types_of};
use hloc_dialects::{Result, op};

/// A smaller array is quicker to add whole.
const LEAST_ELEMENTS: i64 = 1024;

pub fn add_in_place(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    let mut changed = false;
    for add in module.walk().into_iter().filter(|op| op.name() == op::ADD && is_large(op.result(0))) {
        if let Some(sum) = (0..2).find_map(|side| sparse_sum(add, add.operand(side), add.operand(1 - side))) {
            add.replace_with(&[sum]);
            changed = true;
        }
    }
    if changed {
        module.walk().into_iter().filter(|op| matches!(op.name(), op::GATHER | op::DYNAMIC_SLICE)).for_each(mask_later);
        module.functions().into_iter().flat_map(Op::blocks).for_each(prune);
        module.walk().into_iter().rev().filter(|op| op.name() == op::WHILE).for_each(track_negative_zeros);
    }
    Ok(())
}

/// Reads a window of an array before masking it, and so before the array is updated.
fn mask_later(read: Op) {
    let (b, x, part) = (&Builder::before(read), read.operand(0), read.result(0));
    if as_masked(x).is_some() && is_large(x) && part.shape().count() < x.shape().count() {
        let again = |x: Value| {
            let ty = part.shape().with_element(x.element()).ty();
            b.recreate(read, &[&[x], &read.operands()[1..]].concat(), &[ty]).result(0)
        };
        read.replace_with(&[read_through(b, x, &part.dims(), &again)]);
    }
}

fn is_large(x: Value) -> bool {
    x.shape().is_static() && x.shape().count() >= LEAST_ELEMENTS
}

fn is_plus_zero(x: Value) -> bool {
    x.splat().is_some_and(|literal| literal.bits(0) == 0)
}

/// The array of which `x` and `y` are the two masked parts.
fn whole_of(x: Value, y: Value) -> Option<Value> {
    let (x, y) = (x.made_by(op::SELECT)?, y.made_by(op::SELECT)?);
    let is_kept = |&at: &usize| {
        x.operand(at) == y.operand(3 - at) && is_plus_zero(x.operand(3 - at)) && is_plus_zero(y.operand(at))
    };
    (1..3).find(is_kept).filter(|_| x.operand(0) == y.operand(0)).map(|at| x.operand(at))
}

fn sparse_sum(add: Op, sparse: Value, other: Value) -> Option<Value> {
    let (b, root) = (&Builder::before(add), versions(sparse).pop()?);
    let updates = updates_since(root, sparse);
    let whole = if is_plus_zero(root) { other } else { whole_of(root, other)? };
    let is_known = |update: &Update| update.overwrites() || update.adds() && update.target() == root && whole == other;
    if updates.is_empty() || !updates.iter().all(is_known) || !pays_in_place(add, &updates) {
        return None;
    }
    let values = |update: &Update| {
        if update.adds() { update.values() } else { b.add(update.values(), update.read(b, other)) }
    };
    let values: Vec<Value> = updates.iter().map(values).collect();
    let start = b.add(whole, b.zeros(whole));
    Some(updates.iter().zip(values).rev().fold(start, |sum, (update, values)| update.apply(b, sum, values)))
}

/// The array that `x` continues, by an update or by adding 0.
fn previous(x: Value) -> Option<Value> {
    let update = Update::of(x).filter(|update| update.overwrites() || update.adds());
    update
        .map(Update::target)
        .or_else(|| Some(x.made_by(op::ADD).filter(|add| is_plus_zero(add.operand(1)))?.operand(0)))
}

fn has_negative_zero(b: &Builder, x: Value) -> Value {
    let bits = b.bitcast(x, Element::signed(x.element().bits()).expect("a float's width"));
    let found = b.eq(bits, b.bitcast(b.like(x, -0.0), bits.element()));
    b.reduce_with(BinaryOp::Or, found, b.scalar(Element::I1, 0.0), &(0..x.rank()).collect::<Vec<_>>())
}

fn track_negative_zeros(op: Op) {
    let (body, outside) = (op.loop_body(), Builder::before(op));
    let (mut inits, mut returned) = (op.operands(), body.returned());
    for carry in (0..op.result_count()).filter(|&at| is_large(op.result(at)) && op.result(at).element().is_float()) {
        let mut chain: Vec<Value> = successors(Some(returned[carry]), |&x| previous(x)).collect();
        if chain.pop() != Some(body.argument(carry)) || chain.iter().all(|x| x.made_by(op::ADD).is_none()) {
            continue;
        }
        inits.push(outside.scalar(Element::I1, 1.0));
        let ty = inits[inits.len() - 1].ty();
        op.body().add_argument(ty, op.loc());
        let mut may_hold = body.add_argument(ty, op.loc());
        for step in chain.into_iter().rev().filter_map(Value::defining_op) {
            let b = &Builder::before(step);
            match Update::of(step.result(0)) {
                Some(update) if update.adds() => {}
                Some(update) => may_hold = b.or(may_hold, has_negative_zero(b, update.values())),
                None => {
                    // Unlike a branch, a loop of one trip or none is known to work in place.
                    let add = |b: &Builder, _, x: &[Value]| vec![b.add(x[0], b.zeros(x[0]))];
                    let trips = b.convert(may_hold, Element::I64);
                    may_hold = b.scalar(Element::I1, 0.0);
                    step.replace_with(&b.for_loop(trips, &[step.operand(0)], add));
                }
            }
        }
        returned = [body.returned(), vec![may_hold]].concat();
        body.terminator().set_operands(&returned);
    }
    if inits.len() > op.result_count() {
        let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
        let longer = outside.op(op::WHILE, &inits, &types_of(&inits), &op.attrs(), &regions);
        op.replace_with(&longer.results()[..op.result_count()]);
    }
}
