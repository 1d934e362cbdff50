//! The dimensions of an op's results, from operands that are static and verified.

use hloc_dialects::ir::{Op, Type, Value};
use hloc_dialects::op;
use hloc_dialects::ops::Kind;

/// `None` where they do not follow from the operands.
pub fn result_dims(op: Op) -> Option<Vec<Vec<i64>>> {
    let operands: Vec<Vec<i64>> = op.operands().into_iter().map(|x| x.ty().dims()).collect::<Option<_>>()?;
    let mut dims = operands.first()?.clone();
    match op.kind() {
        Kind::BitcastConvert => {
            let (from, to) = (op.operand(0).element().bits(), op.result(0).element().bits());
            if from > to {
                dims.push(i64::from(from / to));
            } else if from < to {
                dims.pop();
            }
        }
        Kind::Barrier | Kind::Other(op::STOP) => return Some(operands),
        Kind::Other(op::SCAN) => return scan_results(op),
        Kind::Other(_) if op.is_elementwise() => {}
        kind => dims = kind.result_dims(&operands)?,
    }
    Some(vec![dims; op.result_count()])
}

fn scan_axis(op: Op) -> usize {
    op.int_attr("dimension").unwrap_or(0) as usize
}

/// Gives the body of a `chlo.scan` the argument types that its operands imply.
pub fn scan_arguments(op: Op) {
    for (argument, operand) in op.body().arguments().into_iter().zip(op.operands()) {
        let mut dims = operand.dims();
        if argument.rank() < dims.len() {
            dims.remove(scan_axis(op));
        }
        argument.set_type(Type::tensor(&dims, operand.ty().element_type(), None));
    }
}

fn scan_results(op: Op) -> Option<Vec<Vec<i64>>> {
    let (axis, first) = (scan_axis(op), op.operands().first()?.dims());
    let stacked = |(result, returned): (Value, Value)| {
        let mut dims = returned.dims();
        if result.rank() > dims.len() {
            dims.insert(axis, op.int_attr("scan_dim_size").or(first.get(axis).copied())?);
        }
        Some(dims)
    };
    op.results().into_iter().zip(op.body().returned()).map(stacked).collect()
}
