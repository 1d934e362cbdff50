//! The ops that only move elements, to places that their attributes fix.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{Kind, Padding};

use super::{Cell, Cells, count_of};

/// The flat position of each point of a grid, in row-major order.
pub fn positions(dims: &[i64], strides: &[i64], first: i64) -> Vec<usize> {
    let mut all = vec![first];
    for (&size, &stride) in dims.iter().zip(strides).filter(|(size, _)| **size != 1) {
        let mut longer = Vec::with_capacity(all.len() * size as usize);
        all.iter().for_each(|&start| longer.extend((0..size).map(|step| start + step * stride)));
        all = longer;
    }
    all.into_iter().map(|position| position as usize).collect()
}

/// The positions of the points along some axes of an array, with zero on its other axes.
pub fn along(value: Value, axes: &[usize]) -> Vec<usize> {
    let (dims, strides) = (value.dims(), value.shape().strides());
    let (dims, strides): (Vec<i64>, Vec<i64>) = axes.iter().map(|&axis| (dims[axis], strides[axis])).unzip();
    positions(&dims, &strides, 0)
}

pub fn offset(index: &[i64], strides: &[i64]) -> i64 {
    index.iter().zip(strides).map(|(at, stride)| at * stride).sum()
}

/// `None` for any other op.
pub fn moved(op: Op, kind: &Kind, x: &[Cells]) -> Option<Vec<Cell>> {
    let result = op.result(0).shape();
    let read =
        |strides: &[i64], first: i64| positions(&result.dims, strides, first).iter().map(|&at| x[0][at]).collect();
    let (dims, strides) = op.operands().first().map(|x| (x.dims(), x.shape().strides())).unwrap_or_default();
    let mut steps = vec![0; result.rank()];
    Some(match kind {
        Kind::Iota { axis } if !result.element.is_complex() => {
            steps[*axis] = 1;
            positions(&result.dims, &steps, 0).iter().map(|&at| Cell::Known(result.element.encode(at as f64))).collect()
        }
        Kind::Broadcast { axes } => {
            (0..dims.len()).filter(|&axis| dims[axis] != 1).for_each(|axis| steps[axes[axis]] = strides[axis]);
            read(&steps, 0)
        }
        Kind::Transpose { permutation } => read(&permutation.iter().map(|&axis| strides[axis]).collect::<Vec<_>>(), 0),
        Kind::Reverse { axes } => {
            (0..dims.len())
                .for_each(|axis| steps[axis] = if axes.contains(&axis) { -strides[axis] } else { strides[axis] });
            read(&steps, axes.iter().map(|&axis| (dims[axis] - 1) * strides[axis]).sum())
        }
        Kind::Slice(slice) => {
            (0..dims.len()).for_each(|axis| steps[axis] = strides[axis] * slice.strides[axis].min(dims[axis]));
            read(&steps, offset(&slice.starts, &strides))
        }
        Kind::Concatenate { axis } => {
            let rows = result.dims[..*axis].iter().product::<i64>() as usize;
            let row = |row: usize| x.iter().flat_map(move |part| &part[part.len() / rows * row..][..part.len() / rows]);
            (0..rows).flat_map(row).copied().collect()
        }
        Kind::Pad(padding) => padded(op, padding, x),
        _ => return None,
    })
}

fn padded(op: Op, padding: &Padding, x: &[Cells]) -> Vec<Cell> {
    let (source, target) = (op.operand(0).shape(), op.result(0).shape());
    let mut pairs = vec![(0, 0)];
    for axis in 0..source.rank() {
        let (size, room) = (source.dims[axis], target.dims[axis]);
        let places = (0..size).map(|at| (at, padding.low[axis] + at * (padding.interior[axis] + 1)));
        let kept: Vec<(i64, i64)> = places.filter(|(_, place)| (0..room).contains(place)).collect();
        let extend =
            |&(from, to): &(i64, i64)| kept.iter().map(move |(at, place)| (from * size + at, to * room + place));
        pairs = pairs.iter().flat_map(extend).collect();
    }
    let mut cells = vec![x[1][0]; count_of(op.result(0))];
    pairs.into_iter().for_each(|(from, to)| cells[to as usize] = x[0][from as usize]);
    cells
}
