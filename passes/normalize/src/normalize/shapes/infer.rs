//! The dimensions of an op's results, from operands that are static and verified.

use hloc_dialects::ir::{Op, Type, Value};
use hloc_dialects::ops::{FftKind, Kind};

use crate::chlo;

/// `None` where they do not follow from the operands.
pub fn result_dims(op: Op) -> Option<Vec<Vec<i64>>> {
    let operands: Vec<Vec<i64>> = op.operands().into_iter().map(|x| x.ty().dims()).collect::<Option<_>>()?;
    let mut dims = operands.first()?.clone();
    match op.kind() {
        Kind::Select | Kind::Clamp | Kind::TriangularSolve(_) => dims = operands[1].clone(),
        Kind::BitcastConvert => {
            let (from, to) = (op.operand(0).element().bits(), op.result(0).element().bits());
            if from > to {
                dims.push(i64::from(from / to));
            } else if from < to {
                dims.pop();
            }
        }
        kind if kind.is_elementwise() || chlo::is_elementwise(op) => {}
        Kind::Reverse { .. }
        | Kind::DynamicUpdateSlice
        | Kind::Scatter(_)
        | Kind::SelectAndScatter(_)
        | Kind::Sort { .. }
        | Kind::Cholesky { .. } => {}
        Kind::Barrier | Kind::Other("gradient.stop") => return Some(operands),
        Kind::Transpose { permutation } => dims = permutation.iter().map(|&axis| dims[axis]).collect(),
        Kind::Slice(slice) => {
            let size =
                |axis: usize| (slice.limits[axis] - slice.starts[axis] + slice.strides[axis] - 1) / slice.strides[axis];
            dims = (0..dims.len()).map(size).collect();
        }
        Kind::Pad(padding) => {
            for (axis, size) in dims.iter_mut().enumerate() {
                *size += (*size - 1).max(0) * padding.interior[axis] + padding.low[axis] + padding.high[axis];
            }
        }
        Kind::Concatenate { axis } => dims[axis] = operands.iter().map(|part| part[axis]).sum(),
        Kind::DynamicSlice { sizes } => dims = sizes,
        Kind::Gather(gather) => dims = gather.result_dims(&operands[1]),
        Kind::Reduce { axes } => {
            dims = (0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect()
        }
        Kind::ReduceWindow(window) => dims = (0..dims.len()).map(|axis| window.count(axis, dims[axis])).collect(),
        Kind::Dot(dot) => dims = dot.result_dims(&operands[0], &operands[1]),
        Kind::Convolution(convolution) => dims = convolution.result_dims(&operands[0], &operands[1]),
        Kind::TopK { k } => *dims.last_mut()? = k,
        Kind::Fft { kind, lengths } => match (kind, *lengths.last()?) {
            (FftKind::Rfft, length) if length > 0 => *dims.last_mut()? = length / 2 + 1,
            (_, length) => *dims.last_mut()? = length,
        },
        Kind::Other("chlo.scan") => return scan_results(op),
        _ => return None,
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
