//! What a loop kernel writes at one point of its domain.

use crate::sizes::limits_of;
use hloc_dialects::ir::Op;
use hloc_dialects::ops::Extent;
use hloc_dialects::ops::{Kind, Root, Scatter};

use super::elements::Elements;
use super::graph::NodeId;
use super::index::Index;

/// A root, and the kernel result of each value it gives.
pub struct Output {
    pub root: Root,
    pub results: Vec<usize>,
    /// How far each axis of the domain is needed. The outputs of a kernel share these.
    pub limits: Vec<Option<Extent>>,
}

pub struct Write {
    pub address: Index,
    /// One for each of the output's results.
    pub values: Vec<NodeId>,
    /// Whether a scatter's window is inside its target.
    pub valid: Option<NodeId>,
}

impl Output {
    pub fn all(kernel: Op, reorder: bool) -> Vec<Output> {
        let mut outputs: Vec<Output> = Vec::new();
        for (result, value) in kernel.body().returned().into_iter().enumerate() {
            let root = Root::of(value, reorder);
            match outputs.last_mut() {
                Some(last) if last.root == root && matches!(root, Root::Scatter(_)) => last.results.push(result),
                _ => outputs.push(Output { root, results: vec![result], limits: limits_of(kernel) }),
            }
        }
        outputs
    }

    /// The positions in the root's space that belong to `point` of the domain.
    pub fn positions(&self, point: &[Index]) -> Vec<Vec<Index>> {
        let mut point = point.iter();
        let mut positions = vec![Vec::new()];
        for size in self.root.space() {
            let choices: Vec<Index> = match (size != 1).then(|| point.next()).flatten() {
                Some(index) => vec![index.clone()],
                None => (0..size).map(Index::constant).collect(),
            };
            let extend = |start: &Vec<Index>| {
                choices.iter().map(|last| [start, std::slice::from_ref(last)].concat()).collect::<Vec<_>>()
            };
            positions = positions.iter().flat_map(extend).collect();
        }
        positions
    }

    /// Where an accumulating root puts the element at `at` of its input.
    pub fn accumulator_address(elements: &Elements, op: Op, at: &[Index]) -> Index {
        let axes = op.axes_attr("dimensions").unwrap_or_default();
        let kept: Vec<Index> = (0..at.len()).filter(|axis| !axes.contains(axis)).map(|axis| at[axis].clone()).collect();
        elements.graph.flatten(&kept, &op.result(0).dims())
    }

    pub fn writes(&self, elements: &mut Elements, point: &[Index]) -> Vec<Write> {
        self.positions(point).iter().map(|at| self.write(elements, at)).collect()
    }

    fn write(&self, elements: &mut Elements, at: &[Index]) -> Write {
        let (address, value) = match self.root {
            Root::Store(value) => (elements.graph.flatten(at, &value.dims()), value),
            Root::Accumulate(op, _) => (Self::accumulator_address(elements, op, at), op.operand(0)),
            Root::Update(op) => {
                let (whole, update) = (op.operand(0).dims(), op.operand(1));
                let to = elements.moved_by(at, &op.operands()[2..], &update.dims(), &whole);
                (elements.graph.flatten(&to, &whole), update)
            }
            Root::Scatter(op) => {
                let Kind::Scatter(scatter) = op.kind() else { unreachable!("a scatter root") };
                return scattered(elements, op, &scatter, at);
            }
        };
        Write { address, values: vec![elements.of(value, at)], valid: None }
    }
}

fn scattered(elements: &mut Elements, op: Op, scatter: &Scatter, at: &[Index]) -> Write {
    let (targets, whole) = (op.result_count(), op.operand(0).dims());
    let is_batch = |axis: &usize| !scatter.update_window_dims.contains(axis);
    let batch: Vec<Index> = (0..at.len()).filter(is_batch).map(|axis| at[axis].clone()).collect();
    let mut to = vec![Index::constant(0); whole.len()];
    for (axis, &window_axis) in scatter.window_axes(whole.len()).into_iter().zip(&scatter.update_window_dims) {
        to[axis] = at[window_axis].clone();
    }
    for (&axis, &indices_axis) in scatter.input_batching_dims.iter().zip(&scatter.scatter_indices_batching_dims) {
        to[axis] = batch[indices_axis - usize::from(indices_axis > scatter.index_vector_dim)].clone();
    }
    let sizes = scatter.window_sizes(whole.len(), &op.operand(targets + 1).dims());
    let mut valid = elements.graph.truth(!whole.contains(&0));
    for (component, &axis) in scatter.scatter_dims_to_operand_dims.iter().enumerate() {
        let start = elements.start_component(op.operand(targets), &batch, scatter.index_vector_dim, component);
        let start = elements.graph.clamped(start, -whole[axis], whole[axis]);
        let inside = elements.graph.inside(&start, whole[axis] - sizes[axis] + 1);
        to[axis] = elements.graph.add(&to[axis], &start);
        valid = elements.graph.both(valid, inside);
    }
    let values = (0..targets).map(|target| elements.of(op.operand(targets + 1 + target), at)).collect();
    Write { address: elements.graph.flatten(&to, &whole), values, valid: Some(valid) }
}
