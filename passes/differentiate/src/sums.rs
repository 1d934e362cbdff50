//! Arranges the sums that accumulate a derivative, so that a sparse term costs what it touches.
//!
//! ```text
//! sum + dynamic_update_slice(0, d, i)   ->  dynamic_update_slice(sum, dynamic_slice(sum, i) + d, i)
//! sum + scatter_add(0, i, d)            ->  scatter_add(sum, i, d)
//! pad(a, 0, high) + pad(b, 0, low)      ->  concatenate(a, b)
//! ```
//!
//! Without this, a loop that reads one row of an array on each trip would add up whole arrays on each reverse trip.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, Kind, Padding};
use rustc_hash::FxHashSet;

/// A padded term at least this much smaller than its sum, and a sum at least this large, is added in place.
const SPARSE_RATIO: i64 = 8;
const SPARSE_COUNT: i64 = 512;

/// `adds` are in program order. They add derivatives, so they may be reordered.
pub fn arrange(adds: &[Op]) {
    let members: FxHashSet<Op> = adds.iter().copied().collect();
    let is_inner = |op: Op| matches!(op.result(0).uses()[..], [only] if members.contains(&only.op));
    for root in adds.iter().copied().filter(|&op| !is_inner(op)).collect::<Vec<_>>() {
        let (mut terms, mut tree, mut pending) = (Vec::new(), vec![root], vec![root.operand(1), root.operand(0)]);
        while let Some(value) = pending.pop() {
            match value.defining_op().filter(|&op| members.contains(&op) && is_inner(op)) {
                Some(add) => {
                    tree.push(add);
                    pending.extend([add.operand(1), add.operand(0)]);
                }
                None => terms.push(value),
            }
        }
        if terms.iter().any(|&term| term.is_zero() || update_of_zeros(term).is_some() || padded(term).is_some()) {
            let b = Builder::before(root);
            let sum = add_up(&b, &terms).unwrap_or_else(|| b.zeros(terms[0]));
            root.result(0).replace_uses_with(sum);
            tree.into_iter().for_each(Op::erase);
        }
    }
}

fn update_of_zeros(term: Value) -> Option<Op> {
    let adds = |op: &Op| op.result_count() == 1 && op.body().as_combiner() == Some(BinaryOp::Add);
    let scatter = term.made_by(op::SCATTER).filter(adds);
    scatter.or(term.made_by(op::DYNAMIC_UPDATE_SLICE)).filter(|op| op.operand(0).is_zero())
}

fn padded(term: Value) -> Option<(Value, Padding)> {
    let op = term.made_by(op::PAD).filter(|op| op.operand(1).is_zero())?;
    let Kind::Pad(padding) = op.kind() else { return None };
    let is_plain = padding.interior.iter().all(|&x| x == 0) && padding.low.iter().chain(&padding.high).all(|&x| x >= 0);
    is_plain.then(|| (op.operand(0), padding))
}

fn add_up(b: &Builder, terms: &[Value]) -> Option<Value> {
    let (mut dense, mut updates, mut blocks) = (Vec::new(), Vec::new(), Vec::<(Value, Padding)>::new());
    for &term in terms.iter().filter(|&&term| !term.is_zero()) {
        if let Some(update) = update_of_zeros(term) {
            updates.push(update);
        } else if let Some((inner, padding)) = padded(term) {
            match blocks.iter_mut().find(|(_, known)| *known == padding) {
                Some((sum, _)) => *sum = b.add(*sum, inner),
                None => blocks.push((inner, padding)),
            }
        } else {
            dense.push(term);
        }
    }
    let count = terms[0].shape().count();
    let is_small = |inner: Value| count >= SPARSE_COUNT && inner.shape().count() * SPARSE_RATIO <= count;
    let in_place = !dense.is_empty() && blocks.iter().all(|&(inner, _)| is_small(inner));
    if !in_place {
        dense.extend(join(b, std::mem::take(&mut blocks)));
    }
    let mut sum = b.total(dense.into_iter().map(Some));
    let add_at = |sum: Value, term: Value, starts: &[Value]| {
        b.dynamic_update_slice(sum, b.add(b.dynamic_slice(sum, starts, &term.dims()), term), starts)
    };
    for (inner, padding) in blocks {
        sum = sum.map(|sum| add_at(sum, inner, &padding.low.iter().map(|&start| b.index(start)).collect::<Vec<_>>()));
    }
    for update in updates {
        let (b, operands) = (b.with_loc(update.loc()), update.operands());
        sum = Some(match sum {
            None => update.result(0),
            Some(sum) if update.regions().is_empty() => add_at(sum, operands[1], &operands[2..]),
            Some(sum) => b.recreate(update, &[sum, operands[1], operands[2]], &[sum.ty()]).result(0),
        });
    }
    sum
}

/// Whole tensors that add up to the padded blocks. Blocks that follow each other along one axis share one.
fn join(b: &Builder, mut blocks: Vec<(Value, Padding)>) -> Vec<Value> {
    let sole_axis = |padding: &Padding| {
        let mut axes = (0..padding.low.len()).filter(|&axis| padding.low[axis] + padding.high[axis] > 0);
        axes.next().filter(|_| axes.next().is_none())
    };
    let end = |(inner, padding): &(Value, Padding), axis: usize| padding.low[axis] + inner.dims()[axis];
    blocks.sort_by_key(|(_, padding)| padding.low.iter().sum::<i64>());
    let mut groups: Vec<Vec<(Value, Padding)>> = Vec::new();
    for block in blocks {
        let gap = |group: &Vec<(Value, Padding)>| {
            let last = group.last()?;
            let axis = sole_axis(&block.1).filter(|&axis| sole_axis(&last.1) == Some(axis))?;
            Some(block.1.low[axis] - end(last, axis)).filter(|&gap| gap >= 0)
        };
        match (0..groups.len()).filter_map(|index| Some((gap(&groups[index])?, index))).min() {
            Some((_, index)) => groups[index].push(block),
            None => groups.push(vec![block]),
        }
    }
    let whole = |group: Vec<(Value, Padding)>| {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let Some(axis) = sole_axis(&first.1) else { return b.pad_with_zeros(first.0, &first.1.low, &first.1.high) };
        let (mut parts, mut reached) = (Vec::new(), first.1.low[axis]);
        for block in &group {
            let mut gap = block.0.shape();
            gap.dims[axis] = block.1.low[axis] - reached;
            parts.extend((gap.dims[axis] > 0).then(|| b.full(&gap, 0.0)));
            parts.push(block.0);
            reached = end(block, axis);
        }
        b.pad_with_zeros(b.concatenate(&parts, axis), &first.1.low, &last.1.high)
    };
    groups.into_iter().map(whole).collect()
}
