//! Spells out the conversions and broadcasts that some ops imply, so that later passes see uniform operands.
//!
//! Dots and convolutions compute in their result's type, or their operands' if that is wider, and never in a narrow
//! type. Reductions take their inputs in the type of their region. `select` and `clamp` take no scalars beside tensors.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::ops::{Builder, Kind};

use super::narrow_arithmetic::computed_in;

pub fn unify_operand_types(module: Op) -> Result<()> {
    replace_ops(module, unify)
}

fn unify(b: &Builder, op: Op) -> Replacement {
    let convert_operand = |index: usize, element: Element| op.set_operand(index, b.convert(op.operand(index), element));
    match op.kind() {
        Kind::Select | Kind::Clamp => {
            let dims = op.result(0).dims();
            op.set_operands(&op.operands().into_iter().map(|x| b.broadcast_to(x, &dims)).collect::<Vec<_>>());
        }
        kind @ (Kind::Dot(_) | Kind::Convolution(_)) => {
            let (result, element) = (op.result(0), accumulator(op));
            if op.operands().into_iter().chain([result]).any(|x| x.element() != element) {
                let operands: Vec<Value> = op.operands().into_iter().map(|x| b.convert(x, element)).collect();
                return one(
                    b.convert(b.value(&kind, &operands, &result.shape().with_element(element)), result.element())
                );
            }
        }
        Kind::Reduce { .. } | Kind::ReduceWindow(_) => {
            (0..op.operand_count())
                .for_each(|index| convert_operand(index, op.result(index % op.result_count()).element()));
        }
        Kind::Scatter(_) => {
            for (index, result) in op.results().into_iter().enumerate() {
                convert_operand(index, result.element());
                convert_operand(index + 1 + op.result_count(), result.element());
            }
        }
        Kind::SelectAndScatter(_) => {
            [1, 2].into_iter().for_each(|index| convert_operand(index, op.result(0).element()))
        }
        _ => {}
    }
    Ok(None)
}

fn accumulator(op: Op) -> Element {
    let elements = [op.operand(0), op.operand(1), op.result(0)].map(|x| computed_in(x.element()));
    let widest = elements.into_iter().map(Element::real).max_by_key(|element| (element.is_float(), element.bits()));
    match widest.unwrap_or(Element::F32) {
        // A sum of booleans is their disjunction: count the true products.
        Element::I1 => Element::I32,
        widest if elements.iter().any(|element| element.is_complex()) => widest.complex().unwrap_or(widest),
        widest => widest,
    }
}
