//! Affine maps from the elements of one tensor to those of another, and how a contraction reads through them.

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::contraction::{Axis, Contraction};
use hloc_dialects::ops::{Fate, Kind};

/// Element `i` of a tensor of `shape` lives at `offset + i · strides` in some buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
}

pub fn row_major(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|d| shape[d + 1..].iter().product()).collect()
}

/// Where the elements of `op`'s result are in its operand, if it only rearranges or repeats them.
pub fn of_source(op: Op) -> Option<View> {
    if op.operand_count() != 1 || op.result_count() != 1 {
        return None;
    }
    let (source, shape) = (op.operand(0).dims(), op.result(0).dims());
    let (mut strides, mut offset) = (row_major(&source), 0);
    match op.kind() {
        Kind::Reshape => strides = row_major(&shape),
        kind @ (Kind::Transpose { .. } | Kind::Broadcast { .. }) => {
            strides = (0..shape.len()).map(|to| op.source_axis(&kind, 0, to).map_or(0, |from| strides[from])).collect();
        }
        Kind::Reverse { axes } => {
            for axis in axes {
                offset += (shape[axis] - 1) * strides[axis];
                strides[axis] = -strides[axis];
            }
        }
        Kind::Slice(slice) => {
            for (axis, stride) in strides.iter_mut().enumerate() {
                offset += slice.starts[axis] * *stride;
                *stride *= slice.strides[axis].min(source[axis]);
            }
        }
        _ => return None,
    }
    Some(View { shape, strides, offset })
}

/// Where the elements of `op`'s operand go in its result, if it only permutes them.
pub fn of_destination(op: Op) -> Option<View> {
    let keeps_count = || op.operand(0).shape().count() == op.result(0).shape().count();
    match op.kind() {
        Kind::Reshape | Kind::Reverse { .. } => of_source(op),
        kind @ (Kind::Transpose { .. } | Kind::Broadcast { .. }) if keeps_count() => {
            let (shape, units) = (op.operand(0).dims(), row_major(&op.result(0).dims()));
            let stride = |axis| if let Fate::Same(to) = op.fate(&kind, 0, axis) { units[to] } else { 0 };
            Some(View { strides: (0..shape.len()).map(stride).collect(), shape, offset: 0 })
        }
        _ => None,
    }
}

/// The tensor furthest behind `value`'s views that `buffer` can read with the same axes. A last axis that is
/// contiguous stays so, unless the tensor is a constant.
pub fn through_views(value: Value, nest: &mut Contraction, buffer: usize) -> Value {
    let contiguous = |nest: &Contraction| nest.axes.last().is_some_and(|axis| axis.strides[buffer] == 1);
    let (mut best, mut reached, mut redirected) = (value, value, nest.clone());
    while let Some(op) = reached.defining_op()
        && let Some(next) = of_source(op).and_then(|view| view.redirect(&redirected, buffer))
        && next.axes.len() == nest.axes.len()
    {
        (reached, redirected) = (op.operand(0), next);
        if contiguous(&redirected) || !contiguous(nest) || reached.literal().is_some() {
            (best, *nest) = (reached, redirected.clone());
        }
    }
    best
}

impl View {
    /// The same map over as few dimensions as possible.
    fn merged(&self) -> Self {
        let mut merged = Self { shape: vec![], strides: vec![], offset: self.offset };
        for (&size, &stride) in self.shape.iter().zip(&self.strides).filter(|(size, _)| **size != 1) {
            match merged.shape.last_mut().zip(merged.strides.last_mut()) {
                Some((outer_size, outer_stride)) if *outer_stride == size * stride => {
                    *outer_size *= size;
                    *outer_stride = stride;
                }
                _ => {
                    merged.shape.push(size);
                    merged.strides.push(stride);
                }
            }
        }
        merged
    }

    /// Redirects `buffer`, which addresses a row-major tensor of this view's shape, to the memory behind the view.
    ///
    /// An axis that crosses from one dimension into the next is split there. Gives `None` where the composed map is
    /// not affine, that is, where the steps taken along some dimension can carry into its neighbour.
    pub fn redirect(&self, contraction: &Contraction, buffer: usize) -> Option<Contraction> {
        let view = self.merged();
        let units = row_major(&view.shape);
        let start: Vec<i64> =
            units.iter().zip(&view.shape).map(|(unit, size)| contraction.offsets[buffer] / unit % size).collect();
        let (mut lowest, mut highest) = (start.clone(), start.clone());

        let mut redirect_axes = |axes: &[Axis]| {
            let mut done = vec![];
            let mut pending: Vec<Axis> = axes.iter().rev().cloned().collect();
            while let Some(mut axis) = pending.pop() {
                let stride = axis.strides[buffer];
                if stride == 0 || axis.size == 1 {
                    done.push(axis);
                    continue;
                }
                let dimension = units.iter().position(|&unit| unit <= stride.abs())?;
                let (unit, size) = (units[dimension], view.shape[dimension]);
                if stride % unit != 0 {
                    return None;
                }
                let step = stride / unit;
                if (axis.size - 1) * step.abs() >= size {
                    let inner = size / step.abs();
                    if inner < 2 || axis.limit.is_some() || size % step != 0 || axis.size % inner != 0 {
                        return None;
                    }
                    let (outer, inner) = axis.split(inner);
                    pending.extend([inner, outer]);
                    continue;
                }
                let reach = (axis.size - 1) * step;
                lowest[dimension] += reach.min(0);
                highest[dimension] += reach.max(0);
                axis.strides[buffer] = step * view.strides[dimension];
                done.push(axis);
            }
            Some(done)
        };
        let (axes, depth) = (redirect_axes(&contraction.axes)?, redirect_axes(&contraction.depth)?);

        if lowest.iter().any(|&index| index < 0) || highest.iter().zip(&view.shape).any(|(index, size)| index >= size) {
            return None;
        }
        let mut offsets = contraction.offsets.clone();
        offsets[buffer] = view.offset + start.iter().zip(&view.strides).map(|(i, stride)| i * stride).sum::<i64>();
        Some(Contraction { axes, depth, offsets })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(offset: i64, axes: &[(i64, i64)]) -> Contraction {
        let axes = axes.iter().map(|&(size, stride)| Axis::new(size, vec![stride])).collect();
        Contraction { axes, depth: vec![], offsets: vec![offset] }
    }

    fn transposed_4x6() -> View {
        View { shape: vec![6, 4], strides: vec![1, 6], offset: 0 }
    }

    #[test]
    fn an_axis_that_crosses_dimensions_is_split() {
        assert_eq!(transposed_4x6().redirect(&reading(0, &[(24, 1)]), 0), Some(reading(0, &[(6, 1), (4, 6)])));
    }

    #[test]
    fn a_reversed_axis_keeps_its_direction() {
        assert_eq!(transposed_4x6().redirect(&reading(7, &[(4, -1)]), 0), Some(reading(19, &[(4, -6)])));
    }

    #[test]
    fn steps_that_carry_are_refused() {
        assert_eq!(transposed_4x6().redirect(&reading(0, &[(4, 6), (6, 1)]), 0), None);
        assert_eq!(transposed_4x6().redirect(&reading(2, &[(3, 1)]), 0), None);
    }
}
