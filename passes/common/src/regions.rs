//! Regions that compute on single elements: making them plain, and applying one to whole tensors.

use hloc_dialects::ir::{Block, Element, Mapping, Op, Value};
use hloc_dialects::ops::{Builder, Kind};

use crate::dead::prune;

fn is_scalar(value: Value) -> bool {
    value.ty().shape().is_some_and(|shape| shape.rank() == 0)
}

/// Whether the block holds only constants and elementwise ops on single elements.
pub fn is_elementwise(block: Block) -> bool {
    block.ops().into_iter().all(|op| {
        let kind = op.kind();
        (op.is_elementwise() || matches!(kind, Kind::Constant(_) | Kind::Return))
            && op.operands().into_iter().chain(op.results()).all(is_scalar)
    })
}

/// Brings constants in, drops ops that only pass an element on, and turns branches into selects.
pub fn tidy(block: Block) {
    for op in block.ops() {
        op.blocks().into_iter().for_each(tidy);
        let b = Builder::before(op);
        for (index, operand) in op.operands().into_iter().enumerate() {
            if let Some(literal) = operand.splat().filter(|_| is_scalar(operand) && operand.block() != Some(block)) {
                op.set_operand(index, b.constant(literal.reshaped(&[])));
            }
        }
        let all_scalar = op.operands().into_iter().chain(op.results()).all(is_scalar);
        match op.kind() {
            Kind::Reshape | Kind::Broadcast { .. } | Kind::Transpose { .. } | Kind::Slice(_) | Kind::Barrier
                if all_scalar =>
            {
                op.replace_with(&op.operands())
            }
            Kind::If | Kind::Case if op.blocks().into_iter().all(is_elementwise) => {
                op.replace_with(&select_branch(&b, op))
            }
            _ => {}
        }
    }
    prune(block);
}

fn select_branch(b: &Builder, op: Op) -> Vec<Value> {
    let selector = op.operand(0);
    let branches = op.blocks().into_iter().map(|branch| b.inline(branch, &[])).enumerate().rev();
    let choose = |(_, otherwise): (usize, Vec<Value>), (number, results): (usize, Vec<Value>)| {
        let taken = if selector.element() == Element::I1 {
            selector
        } else {
            b.eq(selector, b.like_int(selector, number as i64))
        };
        (number, results.into_iter().zip(otherwise).map(|(yes, no)| b.select(taken, yes, no)).collect())
    };
    branches.reduce(choose).map(|(_, results)| results).unwrap_or_default()
}

/// Runs `block` on the elements at each index of `arguments`, which have the same dimensions.
pub fn map(b: &Builder, block: Block, arguments: &[Value]) -> Vec<Value> {
    let dims = arguments[0].dims();
    if is_elementwise(block) {
        let mut mapping: Mapping = block.arguments().into_iter().zip(arguments.iter().copied()).collect();
        let widened =
            |mapping: &Mapping, value| mapping.get(&value).copied().unwrap_or_else(|| b.broadcast(value, &dims, &[]));
        for op in block.ops().into_iter().filter(|op| op.result_count() == 1) {
            let (b, result) = (b.with_loc(op.loc()), op.result(0));
            let operands: Vec<Value> = op.operands().into_iter().map(|value| widened(&mapping, value)).collect();
            let wide = match result.literal() {
                Some(literal) => b.constant(literal.reshaped(&dims)),
                None => b.recreate(op, &operands, &[result.shape().with_dims(&dims).ty()]).result(0),
            };
            mapping.insert(result, wide);
        }
        return block.returned().into_iter().map(|value| widened(&mapping, value)).collect();
    }

    let count = arguments[0].shape().count();
    let inputs: Vec<Value> = arguments.iter().map(|&x| b.flatten(x)).collect();
    let mut outputs: Vec<Value> =
        block.returned().into_iter().map(|x| b.full(&x.shape().with_dims(&[count]), 0.0)).collect();
    if count > 0 {
        outputs = b.for_loop(b.index(count), &outputs, |b, position, outputs| {
            let elements: Vec<Value> = inputs.iter().map(|&input| b.read_at(input, 0, position)).collect();
            outputs
                .iter()
                .zip(b.inline(block, &elements))
                .map(|(&output, x)| b.write_at(output, 0, position, x))
                .collect()
        });
    }
    outputs.into_iter().map(|output| b.reshape(output, &dims)).collect()
}
