//! Evaluates the `shape` dialect. A shape is a constant `tensor<Nxi64>`, and a witness is checked where it is made.

use hloc_dialects::ir::{Element, Literal, Op, Shape, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Error, Result, refuse};

use crate::shapes::dynamic_ops::known;
use crate::shorthands::broadcast_dims;

pub const OPS: &[&str] = &[
    "cf.assert",
    "shape.any",
    "shape.assuming",
    "shape.assuming_all",
    "shape.assuming_yield",
    "shape.broadcast",
    "shape.concat",
    "shape.const_shape",
    "shape.const_size",
    "shape.const_witness",
    "shape.cstr_broadcastable",
    "shape.cstr_eq",
    "shape.cstr_require",
    "shape.dim",
    "shape.from_extent_tensor",
    "shape.from_extents",
    "shape.get_extent",
    "shape.index_to_size",
    "shape.is_broadcastable",
    "shape.num_elements",
    "shape.rank",
    "shape.shape_eq",
    "shape.shape_of",
    "shape.size_to_index",
    "shape.to_extent_tensor",
];

pub fn lower(b: &Builder, op: Op) -> Result<Vec<Value>> {
    let x = op.operands();
    let list =
        |values: &[i64]| b.constant(Literal::from_ints(&Shape::new(&[values.len() as i64], Element::I64), values));
    let truth = |holds: bool| b.scalar(Element::I1, f64::from(holds));
    let shapes = || x.iter().map(|&operand| known(op, operand)).collect::<Result<Vec<_>>>();
    let broadcast = || {
        let shapes = shapes()?;
        broadcast_dims(&shapes)
            .ok_or_else(|| Error::at(op.loc(), format!("cannot broadcast the shapes {shapes:?} to one")))
    };
    let all_equal = || shapes().map(|shapes| shapes.windows(2).all(|pair| pair[0] == pair[1]));
    let extent = |dims: Vec<i64>| match dims.get(known(op, x[1])?[0] as usize) {
        Some(&size) => Ok(b.index(size)),
        None => refuse!(op, "the shape {dims:?} has no such dimension"),
    };
    let result = match op.name() {
        "shape.assuming" => return Ok(b.inline(op.body(), &[])),
        "shape.shape_of" => list(&x[0].dims()),
        "shape.const_shape" => list(&op.ints_attr("shape").unwrap_or_default()),
        "shape.const_size" => b.index(op.int_attr("value").unwrap_or(0)),
        "shape.broadcast" => list(&broadcast()?),
        "shape.concat" | "shape.from_extents" => list(&shapes()?.concat()),
        "shape.dim" => extent(x[0].dims())?,
        "shape.get_extent" => extent(known(op, x[0])?)?,
        "shape.num_elements" => b.index(Shape::new(&known(op, x[0])?, Element::I64).count()),
        "shape.rank" => b.index(known(op, x[0])?.len() as i64),
        "shape.is_broadcastable" => truth(broadcast_dims(&shapes()?).is_some()),
        "shape.shape_eq" => truth(all_equal()?),
        "shape.cstr_broadcastable" => broadcast().map(|_| truth(true))?,
        "shape.cstr_eq" if !all_equal()? => refuse!(op, "the shapes {:?} must be equal", shapes()?),
        "shape.const_witness" if !op.flag("passing") => refuse!(op, "this shape constraint never holds"),
        "shape.cstr_require" | "cf.assert" if known(op, x[0])?.contains(&0) => {
            refuse!(op, "{}", op.str_attr("msg").unwrap_or("a shape assertion failed"))
        }
        "cf.assert" => return Ok(Vec::new()),
        "shape.assuming_all" | "shape.const_witness" | "shape.cstr_eq" | "shape.cstr_require" => truth(true),
        _ => x[0],
    };
    Ok(vec![result])
}
