//! `form-library-kernels`: gives each sort, FFT and factorisation a kernel of its own.
//!
//! Sorts are turned to run along the last axis. A kernel returns only the results that are used, where leaving
//! one out saves work: a sorted payload, or the matrices of an eigenproblem.

use hloc_dialects::ir::{Attr, Block, Mapping, Op, Region, Value};
use hloc_dialects::ops::{Builder, Kind, types_of};
use hloc_dialects::{Result, op};

pub fn form_library_kernels(module: Op) -> Result<()> {
    for op in module.walk() {
        let family = match op.name() {
            op::SORT | op::TOP_K => "sort",
            op::REAL_FFT => "fft",
            op::REAL_CHOLESKY | op::REAL_TRIANGULAR_SOLVE | op::TRIDIAGONAL_SOLVE => "linalg",
            op::LU | op::QR | op::HOUSEHOLDER_PRODUCT | op::EIGH | op::SVD => "linalg",
            op::HESSENBERG | op::SCHUR_FORM | op::TRIANGULAR_VECTORS => "linalg",
            _ => continue,
        };
        if op.is_unused() {
            op.erase();
        } else if op.parent().is_none_or(|parent| parent.name() != op::KERNEL) {
            wrap(along_last_axis(op), family);
        }
    }
    Ok(())
}

fn along_last_axis(op: Op) -> Op {
    let (b, last) = (Builder::before(op), op.operand(0).rank() - 1);
    let Kind::Sort { axis, stable } = op.kind() else { return op };
    if axis == last {
        return op;
    }
    let mut exchange: Vec<usize> = (0..=last).collect();
    exchange.swap(axis, last);
    let operands: Vec<Value> = op.operands().into_iter().map(|operand| b.transpose(operand, &exchange)).collect();
    let turned = b.create(&Kind::Sort { axis: last, stable }, &operands, &types_of(&operands), &[op.region(0).take()]);
    for (old, new) in op.results().into_iter().zip(turned.results()).filter(|(old, _)| !old.is_unused()) {
        old.replace_uses_with(b.transpose(new, &exchange));
    }
    op.erase();
    turned
}

fn wanted_results(op: Op) -> Vec<Value> {
    let (results, parts) = (op.results(), if op.attr("split").is_some() { 2 } else { 1 });
    let if_used = |group: &[Value]| if group.iter().all(|part| part.is_unused()) { Vec::new() } else { group.to_vec() };
    match op.name() {
        op::SORT | op::TOP_K => results.chunks(1).flat_map(if_used).collect(),
        op::EIGH => [if_used(&results[..parts]), vec![results[parts]]].concat(),
        op::SVD => [results[0]].into_iter().chain(results[1..].chunks(parts).flat_map(if_used)).collect(),
        op::SCHUR_FORM => {
            let (matrices, values) = results.split_at(2 * parts);
            matrices.chunks(parts).flat_map(if_used).chain(values.to_vec()).collect()
        }
        _ => results,
    }
}

/// Every operand gets a buffer, in order, and so do the comparator's captures that are not constants.
fn wrap(op: Op, family: &str) {
    let (mut operands, wanted) = (op.operands(), wanted_results(op));
    let shapes: Vec<Vec<i64>> = operands.iter().map(|operand| operand.dims()).collect();
    if family == "fft" {
        // With its reshapes inside, the kernel directly follows those that feed it, and can share their tiles.
        let source = |x: &Value| x.defining_op().filter(|op| op.kind() == Kind::Reshape).map(|op| op.operand(0));
        operands
            .iter_mut()
            .for_each(|operand| *operand = std::iter::successors(Some(*operand), source).last().unwrap_or(*operand));
    }
    let block = Block::new(&types_of(&operands), op.loc());
    let (inner, arguments, mut mapping) = (Builder::at_end(block, op.loc()), block.arguments(), Mapping::default());
    let arguments: Vec<Value> = arguments.into_iter().zip(&shapes).map(|(x, dims)| inner.reshape(x, dims)).collect();
    for capture in op.captures() {
        let inside = capture.literal().map(|literal| inner.constant(literal)).unwrap_or_else(|| {
            operands.push(capture);
            block.add_argument(capture.ty(), capture.loc())
        });
        mapping.insert(capture, inside);
    }
    inner.copy(op, &mut mapping).set_operands(&arguments);
    inner.create(&Kind::Return, &wanted.iter().map(|result| mapping[result]).collect::<Vec<_>>(), &[], &[]);
    let attrs = [("family", Attr::string(family))];
    let kernel = Builder::before(op).op(op::KERNEL, &operands, &types_of(&wanted), &attrs, &[Region::new(&[block])]);
    if op.int_attr("axis") == Some(2) && op.int_attr("result_axis") == Some(2) {
        // For `tile-rows`: each line is a row, and the last two operands are tables.
        kernel.set_attr("domain", Attr::ints(&shapes[0][1..]));
        kernel.set_attr("aligned", Attr::ints(&(0..operands.len() as i64 - 2).collect::<Vec<_>>()));
    }
    wanted.into_iter().zip(kernel.results()).for_each(|(old, new)| old.replace_uses_with(new));
    op.erase();
}
