//! Between the needs of tensors and the limits of a contraction's axes, which know tensors only by their strides.

use hloc_dialects::ir::Op;
use hloc_dialects::op;
use hloc_dialects::ops::contraction::{Axis, Contraction};
use hloc_dialects::ops::narrow::Plan;
use hloc_dialects::ops::{Extent, Term};

use super::needs::{Need, Needs, union};

/// How a nest walks one axis of a tensor: from `start`, by a step along each of some of its own axes.
#[derive(Clone, Default)]
struct Walk {
    start: i64,
    steps: Vec<(usize, i64)>,
    /// Some axis of the nest runs on from this axis into the next.
    is_crossed: bool,
}

/// `None` where steps along one axis of the tensor can carry into another.
fn walks(axes: &[&Axis], buffer: usize, offset: i64, dims: &[i64]) -> Option<Vec<Walk>> {
    let unit = |axis: usize| dims[axis + 1..].iter().product::<i64>().max(1);
    let mut walks: Vec<Walk> = (0..dims.len())
        .map(|axis| Walk { start: offset / unit(axis) % dims[axis].max(1), ..Walk::default() })
        .collect();
    for (own, axis) in axes.iter().enumerate().filter(|(_, axis)| axis.size > 1 && axis.strides[buffer] != 0) {
        let stride = axis.strides[buffer];
        let mut at = (0..dims.len()).find(|&at| unit(at) <= stride.abs()).filter(|&at| stride % unit(at) == 0)?;
        walks[at].steps.push((own, stride / unit(at)));
        // An axis that covers whole neighbours was merged from them.
        let mut span = axis.size * stride.abs() / unit(at);
        while span > dims[at]
            && stride == unit(at) * stride.signum()
            && span % dims[at] == 0
            && at > 0
            && stride > 0
            && axis.limit.is_none()
        {
            (walks[at].is_crossed, span, at) = (true, span / dims[at], at - 1);
            walks[at].is_crossed = true;
            (span <= dims[at]).then_some(())?;
        }
    }
    let stays = |(walk, &size): (&Walk, &i64)| {
        let reach = |keep: fn(i64, i64) -> i64| {
            walk.start + walk.steps.iter().map(|&(own, step)| keep(0, step * (axes[own].size - 1))).sum::<i64>()
        };
        if walk.is_crossed {
            walk.start == 0 && walk.steps.len() <= 1
        } else {
            reach(i64::min) >= 0 && reach(i64::max) < size
        }
    };
    walks.iter().zip(dims).all(stays).then_some(walks)
}

/// The nest with each kept axis limited to what its results need.
pub fn limited(op: Op, mut nest: Contraction, needs: &Needs) -> Contraction {
    if op.attr("schedule").is_some() || op.parent().is_some_and(|parent| parent.name() == op::KERNEL) {
        return nest;
    }
    let of_result = |result: usize| {
        let (buffer, value, mut limits) = (op.operand_count() + result, op.result(result), vec![None; nest.axes.len()]);
        let of_dims = |dims: &[i64]| walks(&nest.axes.iter().collect::<Vec<_>>(), buffer, nest.offsets[buffer], dims);
        // Inner axes that a reshape has regrouped say nothing against a limit on the first.
        let of_first = || {
            let dims = value.dims();
            Some(of_dims(&[*dims.first()?, dims[1..].iter().product()])?[..1].to_vec())
        };
        let walks = of_dims(&value.dims()).or_else(of_first);
        for (axis, walk) in
            walks.into_iter().flatten().enumerate().filter(|(_, walk)| !walk.is_crossed && walk.start == 0)
        {
            if let Some(&(own, step)) = walk.steps.iter().max_by_key(|step| step.1) {
                limits[own] = needs.along(value, axis).map(|need| need.divided(step));
            }
        }
        limits
    };
    let limits =
        (0..op.result_count()).map(of_result).reduce(|x, y| x.iter().zip(&y).map(|(x, y)| union(x, y)).collect());
    nest.axes.iter_mut().zip(limits.unwrap_or_default()).for_each(|(axis, limit)| axis.limit = limit);
    nest
}

/// A limited axis that was merged from several of a tensor's, as those again.
fn unmerged(axis: &Axis, buffer: usize, dims: &[i64]) -> Vec<Axis> {
    let own =
        (0..dims.len()).find(|&at| dims[at] > 1 && dims[at + 1..].iter().product::<i64>() == axis.strides[buffer]);
    match own.map(|at| dims[at]) {
        Some(inner) if axis.limit.is_some() && axis.size > inner && axis.size % inner == 0 => {
            let (outer, inner) = axis.split(inner);
            [unmerged(&outer, buffer, dims), vec![inner]].concat()
        }
        _ => vec![axis.clone()],
    }
}

/// What a nest reads of a tensor that `buffer` addresses.
pub fn read(nest: &Contraction, buffer: usize, dims: &[i64]) -> Need {
    let parts: Vec<Axis> = nest.all_axes().flat_map(|axis| unmerged(axis, buffer, dims)).collect();
    let axes: Vec<&Axis> = parts.iter().collect();
    let need = |walk: Walk| {
        let limited =
            walk.steps.iter().filter(|&&(own, step)| step > 0 && axes[own].limit.is_some()).max_by_key(|step| step.1);
        let others = walk.steps.iter().filter(|&step| Some(step) != limited);
        let rest = walk.start + 1 + others.map(|&(own, step)| (step * (axes[own].size - 1)).max(0)).sum::<i64>();
        match limited {
            _ if walk.is_crossed => None,
            Some(&(own, step)) => Some(axes[own].limit.as_ref()?.stepped(step, rest - step)),
            None => Some(Extent::from(Term::constant(rest))),
        }
    };
    walks(&axes, buffer, nest.offsets[buffer], dims)
        .map_or(vec![None; dims.len()], |walks| walks.into_iter().map(need).collect())
}

/// What a contraction or a transform reads of one operand.
pub fn reach(op: Op, nest: &Contraction, operand: usize) -> Need {
    let (mut nest, dims) = (nest.clone(), op.operand(operand).dims());
    let is_packed = operand == 1 && op.attr("schedule").and_then(|it| it.get("rhs")?.as_str()) == Some("prepacked");
    let is_packed = is_packed || Plan::of(op).is_some_and(|plan| plan.is_packed(operand));
    if let Some(matrices) = hloc_dialects::ops::contraction::transform_matrices(op).filter(|_| operand == 0) {
        let first = nest.axes.len() - 3;
        nest.axes[first..]
            .iter_mut()
            .zip(matrices)
            .for_each(|(axis, matrix)| (axis.size, axis.limit) = (matrix[0].len() as i64, None));
    }
    if is_packed { vec![None; dims.len()] } else { read(&nest, operand, &dims) }
}
