//! Replaces the custom calls that stand for ordinary ops, and the markers that mean nothing on one device.
//! Linear algebra has its own pass; the calls that carry shapes belong to `shapes`.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_dialects::ir::{Attr, Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Gather, Kind, Padding, Scatter, types_of};
use hloc_dialects::{Result, keys, op, refuse};

/// Calls that pass their operands on, and say only where these should live.
const MARKERS: &[&str] = &[
    "Sharding",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "xla.sdy.PropagationBarrier",
];

/// The CHLO functions that arrive as composites or custom calls.
const FUNCTIONS: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bessel_i1e",
    "cosh",
    "digamma",
    "erf",
    "erf_inv",
    "erfc",
    "lgamma",
    "sinh",
    "square",
    "tan",
];

const CHECKS: &[&str] = &[op::EXPECT_EQ, op::EXPECT_ALMOST_EQ, op::EXPECT_CLOSE];

fn function_name(target: &str) -> Option<&str> {
    match target {
        "TopK" | "mhlo.topk" => Some("top_k"),
        _ => {
            let name = target.strip_prefix("mhlo.").or_else(|| target.strip_prefix("cpu_")?.strip_suffix("_ffi"))?;
            FUNCTIONS.contains(&name).then_some(name)
        }
    }
}

/// The calls that this pass replaces, under their usual names.
pub fn call_names() -> impl Iterator<Item = String> {
    let others = [
        "TopK",
        "mhlo.topk",
        "ApproxTopK",
        "AllocateBuffer",
        "dce_sink",
        "cpu_csr_sparse_dense_ffi",
        "cpu_lgamma_ffi",
        "cpu_digamma_ffi",
    ];
    let functions = FUNCTIONS.iter().map(|name| format!("mhlo.{name}"));
    [MARKERS, CHECKS, &others].concat().into_iter().map(str::to_owned).chain(functions)
}

/// Whether each element of the call's results depends only on those at its own index.
pub fn is_pointwise(target: &str) -> bool {
    MARKERS.contains(&target) || target == "AllocateBuffer" || function_name(target).is_some_and(|name| name != "top_k")
}

pub fn is_known(target: &str) -> bool {
    MARKERS.contains(&target)
        || CHECKS.contains(&target)
        || function_name(target).is_some()
        || ["ApproxTopK", "AllocateBuffer", "dce_sink"].contains(&target)
}

pub fn expand_custom_calls(module: Op) -> Result<()> {
    let keep_sharding = module.has(keys::KEEP_SHARDING);
    replace_ops(module, |b, op| match if keep_sharding { None } else { on_one_device(b, op)? } {
        None => expand(b, op),
        replaced => Ok(replaced),
    })
}

/// The CHLO op of this name on the operands of `op`, if their types fit it.
pub fn as_chlo(b: &Builder, op: Op, name: &str, attributes: Option<Attr>) -> Option<Vec<Value>> {
    let [x] = op.operands()[..] else { return None };
    let (shape, results) = (x.ty().shape()?, op.result_types());
    if name == "top_k" && results.len() == 2 {
        let (values, indices) = (results[0].shape()?, results[1].shape()?);
        let (&k, rows) = values.dims.split_last()?;
        let (&length, operand_rows) = shape.dims.split_last()?;
        let largest = attributes.and_then(|attributes| attributes.get("largest")?.as_bool()).unwrap_or(true);
        let fits = rows == operand_rows && k >= 0 && (length < 0 || k <= length) && values.element == shape.element;
        let fits = fits && largest && indices == values.with_element(Element::I32) && !shape.element.is_complex();
        return fits.then(|| b.create(&Kind::TopK { k }, &[x], &results, &[]).results());
    }
    let fits = FUNCTIONS.contains(&name) && results == [x.ty()] && shape.element.is_float();
    fits.then(|| b.op(&format!("chlo.{name}"), &[x], &results, &[], &[]).results())
}

fn on_one_device(b: &Builder, op: Op) -> Replacement {
    match op.kind() {
        Kind::Other(op::REPLICA_ID | op::PARTITION_ID) => one(b.scalar(Element::U32, 0.0)),
        Kind::CustomCall { target } if MARKERS.contains(&target) => {
            if types_of(&op.operands()) != op.result_types() {
                refuse!(op, "@{target} splits its data over several devices, but a CPU object runs on one");
            }
            Ok(Some(op.operands()))
        }
        _ => Ok(crate::collectives::alone(b, op)),
    }
}

fn expand(b: &Builder, op: Op) -> Replacement {
    let Kind::CustomCall { target } = op.kind() else { return Ok(None) };
    let (operands, results) = (op.operands(), op.result_types());
    let replacement = match target {
        "ApproxTopK" => approximate_top_k(b, op),
        "cpu_csr_sparse_dense_ffi" => sparse_product(b, op),
        "AllocateBuffer" if results.len() == 1 => return one(b.full(&op.result(0).shape(), 0.0)),
        // It only keeps XLA from dropping a value that nothing reads.
        "dce_sink" => results.is_empty().then(Vec::new),
        _ if CHECKS.contains(&target) => {
            (operands.len() == 2 && operands[0].ty() == operands[1].ty() && results.is_empty())
                .then(|| b.op(target, &operands, &[], &[], &[]).results())
        }
        _ => match function_name(target) {
            Some(name) => as_chlo(b, op, name, op.attr("mhlo.attributes")),
            None => return Ok(None),
        },
    };
    match replacement {
        None => refuse!(op, "the operands, results or attributes of this custom call do not fit @{target}"),
        replaced => Ok(replaced),
    }
}

/// A matrix in compressed rows times a dense vector or matrix: gather, multiply, and add up by row.
fn sparse_product(b: &Builder, op: Op) -> Option<Vec<Value>> {
    let [data, row_starts, columns, dense]: [Value; 4] = op.operands().try_into().ok()?;
    let [result]: [Value; 1] = op.results().try_into().ok()?;
    let (shape, dense_dims, count) = (result.shape(), dense.dims(), data.shape().count());
    let ((&rows, rest), (&depth, dense_rest)) = (shape.dims.split_first()?, dense_dims.split_first()?);
    let is_index_list = |x: Value, length: i64| x.element().is_integer() && x.dims() == [length];
    let is_uniform = data.shape() == shape.with_dims(&[count]) && dense.element() == shape.element;
    if !is_uniform || rest != dense_rest || !is_index_list(row_starts, rows + 1) || !is_index_list(columns, count) {
        return None;
    }
    if count == 0 || depth == 0 || rows == 0 {
        return Some(vec![b.full(&shape, 0.0)]);
    }
    let add_at = |total: Value, positions: Value, updates: Value| {
        let dims = Scatter {
            update_window_dims: (1..total.rank()).collect(),
            inserted_window_dims: vec![0],
            scatter_dims_to_operand_dims: vec![0],
            index_vector_dim: 1,
            ..Scatter::default()
        };
        b.scatter(&[total], positions, &[updates], dims, b.combiner(BinaryOp::Add, total.element()))[0]
    };
    // An entry's row is the number of rows that end at or before it. Padding lands past the last row, and is dropped.
    let ends = b.slice_axis(row_starts, 0, 1, rows + 1);
    let mut row_of = add_at(b.like(columns, 0.0), ends, b.full(&ends.shape().with_element(columns.element()), 1.0));
    for distance in
        std::iter::successors(Some(1), |distance| Some(2 * distance)).take_while(|&distance| distance < count)
    {
        let shift = Padding { low: vec![distance], high: vec![-distance], interior: vec![0] };
        row_of = b.add(row_of, b.pad(row_of, b.scalar(columns.element(), 0.0), shift));
    }
    let by_row = Gather {
        offset_dims: (1..shape.rank()).collect(),
        collapsed_slice_dims: vec![0],
        start_index_map: vec![0],
        index_vector_dim: 1,
        slice_sizes: [&[1], rest].concat(),
        ..Gather::default()
    };
    let picked = b.gather(dense, columns, by_row);
    Some(vec![add_at(b.full(&shape, 0.0), row_of, b.mul(picked, b.broadcast(data, &picked.dims(), &[0])))])
}

/// An exact answer meets any recall target: sort with the call's comparator, and keep the front.
fn approximate_top_k(b: &Builder, op: Op) -> Option<Vec<Value>> {
    let axis = usize::try_from(op.attr("mhlo.backend_config")?.get("reduction_dim")?.as_int()?).ok()?;
    let comparator = op.root().function(op.attr("called_computations")?.as_array()?.first()?.as_symbol()?)?;
    let inputs = op.operands().get(..op.result_count())?.to_vec();
    let dims = inputs.first()?.dims();
    let mut kept = dims.clone();
    *kept.get_mut(axis)? = *op.result(0).dims().get(axis).filter(|&&count| count <= dims[axis])?;

    let scalar = |element: Element| hloc_dialects::ir::Shape::scalar(element).ty();
    let arguments = inputs.iter().flat_map(|input| [scalar(input.element()); 2]).collect();
    let fits =
        |(input, result): (&Value, Value)| input.dims() == dims && result.shape() == input.shape().with_dims(&kept);
    if comparator.signature() != (arguments, vec![scalar(Element::I1)]) || !inputs.iter().zip(op.results()).all(fits) {
        return None;
    }
    let sorted = b.sort(&inputs, axis, |b, sides| b.call(comparator, sides)[0]);
    Some(sorted.into_iter().map(|x| b.slice_axis(x, axis, 0, kept[axis])).collect())
}
