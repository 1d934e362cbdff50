//! Lowers the `arith`, `math`, `scf`, `shape` and `tensor` ops that frontends mix with StableHLO.
//!
//! Scalars become tensors of rank 0, and `index` becomes `i64`. Shape refinement then lowers each op as it reaches it,
//! so the operands have static shapes and the computations of shapes are constants.

mod arith;
mod scf;
mod shape;
mod tensor;

use hloc_dialects::ir::{Element, Op, Shape, Type, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Result, refuse};

pub fn is_upstream(op: Op) -> bool {
    matches!(op.dialect(), "arith" | "math" | "scf" | "shape" | "tensor" | "index") || op.name() == "cf.assert"
}

/// Whether [`lower`] knows the op.
pub fn is_supported(op: Op) -> bool {
    arith::is_supported(op.name()) || [scf::OPS, shape::OPS, tensor::OPS].iter().any(|names| names.contains(&op.name()))
}

/// Whether this type must become a tensor, or a tensor of another element type.
pub fn is_scalar(ty: Type) -> bool {
    ty.as_element().is_some() || ty.element_type().as_element() == Some(Element::Index)
}

fn without_index(element: Element) -> Element {
    if element == Element::Index { Element::I64 } else { element }
}

pub fn make_scalars_tensors(function: Op) {
    for op in function.walk() {
        for value in op.defined_values().into_iter().filter(|value| is_scalar(value.ty())) {
            let (ty, element) = (value.ty(), without_index(value.element()));
            value.set_type(match ty.dims() {
                Some(dims) => Shape::new(&dims, element).ty(),
                None if ty.is_tensor() => Type::unranked_tensor(element.ty()),
                None => Shape::scalar(element).ty(),
            });
        }
        if let Some(literal) =
            op.attr("value").and_then(|value| value.as_literal()).filter(|x| x.element() == Element::Index)
        {
            op.set_attr(
                "value",
                hloc_dialects::ir::Literal::from_ints(&literal.shape().with_element(Element::I64), &literal.ints())
                    .attr(),
            );
        }
    }
    function.update_signature();
}

pub fn lower(b: &Builder, op: Op) -> Result<Vec<Value>> {
    if !is_supported(op) {
        refuse!(op, "{} is not supported", op.name());
    }
    match op.dialect() {
        "scf" => scf::lower(b, op),
        "shape" | "cf" => shape::lower(b, op),
        _ => {
            if let Some(odd) = op.operands().into_iter().chain(op.results()).find(|x| !x.ty().is_tensor()) {
                refuse!(op, "{} is not supported on {}", op.name(), odd.ty());
            }
            Ok(vec![if op.dialect() == "tensor" { tensor::lower(b, op)? } else { arith::lower(b, op)? }])
        }
    }
}
