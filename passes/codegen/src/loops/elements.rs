//! What one element of a tensor is, as an expression of the elements of the kernel's operands.

use super::index::AtomId;
use hloc_dialects::ir::{Block, Element, Op, Value};
use hloc_dialects::ops::Extent;
use hloc_dialects::ops::{Gather, Kind, Padding};
use rustc_hash::FxHashMap;

use super::graph::{Atom, Graph, Node, NodeId, Source};
use super::index::Index;

pub struct Elements {
    pub graph: Graph,
    /// False under `-O0`, where nothing is unrolled.
    pub unroll: bool,
    /// Whether a sum of products uses multiply-adds.
    pub has_fma: bool,
    /// How far the counters of folds are needed.
    pub fold_limits: FxHashMap<AtomId, Extent>,
    known: FxHashMap<(Value, Vec<Index>), NodeId>,
    views: FxHashMap<Value, (Vec<i64>, Element, Option<Kind>)>,
}

impl Elements {
    pub fn new(unroll: bool) -> Self {
        Self {
            graph: Graph::default(),
            unroll,
            has_fma: false,
            fold_limits: FxHashMap::default(),
            known: FxHashMap::default(),
            views: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, value: Value, at: &[Index]) -> NodeId {
        let key = (value, at.to_vec());
        if let Some(&node) = self.known.get(&key) {
            return node;
        }
        let node = self.build(value, at);
        self.known.insert(key, node);
        node
    }

    /// All results of one op at once, remembered so that each is found by [`of`](Self::of).
    pub(super) fn remember(&mut self, op: Op, at: &[Index], nodes: &[NodeId]) {
        self.known.extend(op.results().into_iter().map(|result| (result, at.to_vec())).zip(nodes.iter().copied()));
    }

    fn build(&mut self, value: Value, at: &[Index]) -> NodeId {
        let view = self.views.entry(value).or_insert_with(|| (value.dims(), value.element(), value.kind()));
        let (dims, element, kind) = view.clone();
        let count: i64 = dims.iter().product();
        if count == 0 {
            return self.graph.node(Node::Bits(0), element);
        }
        let (Some(op), Some(kind)) = (value.defining_op(), kind) else {
            let address = self.graph.flatten(at, &dims);
            return self.graph.node(Node::Load { source: Source::Operand(value.index()), count, address }, element);
        };
        let each_axis =
            |index: &dyn Fn(usize, &Index) -> Index| at.iter().enumerate().map(|(axis, i)| index(axis, i)).collect();
        let from: Vec<Index> = match kind {
            Kind::Constant(literal) => {
                let address = if literal.is_splat() { Index::constant(0) } else { self.graph.flatten(at, &dims) };
                let node = match address.as_constant() {
                    Some(position) => Node::Bits(literal.bits(position.clamp(0, count - 1) as usize)),
                    None => Node::Load { source: Source::Table(literal), count, address },
                };
                return self.graph.node(node, element);
            }
            Kind::Iota { axis } => return self.position(&at[axis], element),
            Kind::Broadcast { axes } => {
                let pick = |(&axis, size): (&usize, i64)| if size == 1 { Index::constant(0) } else { at[axis].clone() };
                axes.iter().zip(op.operand(0).dims()).map(pick).collect()
            }
            Kind::Reshape => self.reshaped(at, &dims, &op.operand(0).dims()),
            Kind::Transpose { permutation } => {
                let mut from = at.to_vec();
                permutation.iter().zip(at).for_each(|(&axis, index)| from[axis] = index.clone());
                from
            }
            Kind::Reverse { axes } => each_axis(&|axis, i| {
                if axes.contains(&axis) { i.scaled(-1).shifted(dims[axis] - 1) } else { i.clone() }
            }),
            Kind::Slice(slice) => each_axis(&|axis, i| i.scaled(slice.strides[axis]).shifted(slice.starts[axis])),
            Kind::DynamicSlice { .. } => self.moved_by(at, &op.operands()[1..], &dims, &op.operand(0).dims()),
            Kind::Gather(gather) => self.gathered(op, &gather, at),
            Kind::Pad(padding) => return self.padded(op.operand(0), &padding, at, |this| this.of(op.operand(1), &[])),
            Kind::Concatenate { axis } => {
                return self.packed(value, axis, at).unwrap_or_else(|| self.concatenated(&op.operands(), axis, at, 0));
            }
            Kind::Reduce { .. } | Kind::ReduceWindow(_) | Kind::Dot(_) | Kind::Convolution(_) => {
                return self.folded(op, &kind, at)[value.index()];
            }
            kind => {
                assert!(kind.is_elementwise(), "{} cannot be part of a loop kernel", op.name());
                let operands =
                    op.operands().into_iter().map(|x| self.of(x, if x.rank() == 0 { &[] } else { at })).collect();
                return self.compute(kind, operands, element);
            }
        };
        self.of(op.operand(0), &from)
    }

    fn position(&mut self, index: &Index, element: Element) -> NodeId {
        let fits = index.range.0 >= i32::MIN.into() && index.range.1 <= i32::MAX.into();
        let own = if fits && element != Element::I64 { Element::I32 } else { Element::I64 };
        let node = match index.as_constant() {
            Some(value) => Node::Bits(own.truncate(value as u64)),
            None => Node::Position(index.clone()),
        };
        let node = self.graph.node(node, own);
        self.graph.convert(node, element)
    }

    pub(super) fn compute(&mut self, kind: Kind, operands: Vec<NodeId>, element: Element) -> NodeId {
        if kind == Kind::Select
            && let Some(truth) = self.graph.as_truth(operands[0])
        {
            return operands[if truth { 1 } else { 2 }];
        }
        let folded = if self.unroll { self.graph.fold_positions(&kind, &operands, element) } else { None };
        folded.unwrap_or_else(|| self.graph.node(Node::Compute(kind, operands), element))
    }

    /// Builds only the side that can be chosen.
    pub(super) fn choose(
        &mut self,
        condition: NodeId,
        yes: impl FnOnce(&mut Self) -> NodeId,
        no: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        match self.graph.as_truth(condition) {
            Some(true) => yes(self),
            Some(false) => no(self),
            None => {
                let operands = vec![condition, yes(self), no(self)];
                let element = self.graph.nodes[operands[1]].element;
                self.compute(Kind::Select, operands, element)
            }
        }
    }

    /// What a region of scalar ops returns.
    pub fn apply(&mut self, region: Block, arguments: &[NodeId]) -> Vec<NodeId> {
        let typed = |(argument, &node): (Value, &NodeId)| (argument, self.graph.convert(node, argument.element()));
        let mut values: FxHashMap<Value, NodeId> = region.arguments().into_iter().zip(arguments).map(typed).collect();
        for op in region.ops() {
            let mut node_of =
                |x: Value| values.get(&x).copied().unwrap_or_else(|| self.of(x, &vec![Index::constant(0); x.rank()]));
            let operands: Vec<NodeId> = op.operands().into_iter().map(&mut node_of).collect();
            let node = match op.kind() {
                Kind::Return => return operands,
                Kind::Constant(_) => continue,
                Kind::Broadcast { .. } | Kind::Reshape => operands[0],
                kind => self.compute(kind, operands, op.result(0).element()),
            };
            values.insert(op.result(0), node);
        }
        unreachable!("a region ends with a return")
    }

    /// Regroups only the runs of axes that differ, so the others keep their plain indices.
    pub fn reshaped(&mut self, at: &[Index], to: &[i64], from: &[i64]) -> Vec<Index> {
        let mut result = Vec::new();
        let mut start = 0;
        while result.len() < from.len() {
            let first = result.len();
            let (mut from_end, mut to_end) = (first + 1, start);
            let (mut from_count, mut to_count) = (from[first], 1);
            while from_count != to_count {
                if from_count < to_count {
                    from_count *= from[from_end];
                    from_end += 1;
                } else {
                    to_count *= to[to_end];
                    to_end += 1;
                }
            }
            let real = |axis: usize| if to[axis] == 1 { Index::constant(0) } else { at[axis].clone() };
            let flat = self.graph.flatten(&(start..to_end).map(real).collect::<Vec<_>>(), &to[start..to_end]);
            result.extend(self.graph.unflatten(&flat, &from[first..from_end]));
            start = to_end;
        }
        result
    }

    /// `at` in a window of `sizes` whose corner is `starts`, clamped so that the window lies inside `whole`.
    pub fn moved_by(&mut self, at: &[Index], starts: &[Value], sizes: &[i64], whole: &[i64]) -> Vec<Index> {
        let moved = |axis: usize| {
            if whole[axis] == sizes[axis] {
                return at[axis].clone();
            }
            let start = self.of(starts[axis], &[]);
            let start = self.graph.clamped(start, 0, whole[axis] - sizes[axis]);
            self.graph.add(&at[axis], &start)
        };
        (0..at.len()).map(moved).collect()
    }

    /// One component of the start vector that `batch` selects from a gather's or scatter's indices.
    pub fn start_component(&mut self, indices: Value, batch: &[Index], vector_axis: usize, component: usize) -> NodeId {
        let mut at = batch.to_vec();
        if vector_axis < indices.rank() {
            at.insert(vector_axis, Index::constant(component as i64));
        }
        self.of(indices, &at)
    }

    fn gathered(&mut self, op: Op, gather: &Gather, at: &[Index]) -> Vec<Index> {
        let whole = op.operand(0).dims();
        let batch: Vec<Index> =
            (0..at.len()).filter(|axis| !gather.offset_dims.contains(axis)).map(|axis| at[axis].clone()).collect();
        let mut from = vec![Index::constant(0); whole.len()];
        for (axis, &offset_axis) in gather.window_axes().into_iter().zip(&gather.offset_dims) {
            from[axis] = at[offset_axis].clone();
        }
        for (&axis, &indices_axis) in gather.operand_batching_dims.iter().zip(&gather.start_indices_batching_dims) {
            from[axis] = batch[indices_axis - usize::from(indices_axis > gather.index_vector_dim)].clone();
        }
        for (component, &axis) in gather.start_index_map.iter().enumerate() {
            let start = self.start_component(op.operand(1), &batch, gather.index_vector_dim, component);
            let start = self.graph.clamped(start, 0, (whole[axis] - gather.slice_sizes[axis].max(1)).max(0));
            from[axis] = self.graph.add(&from[axis], &start);
        }
        from
    }

    /// Where `at` falls in `dims` once the padding is taken off, and whether it falls on an element at all.
    pub(super) fn unpadded(&mut self, dims: &[i64], padding: &Padding, at: &[Index]) -> (Vec<Index>, NodeId) {
        let mut present = self.graph.truth(!dims.contains(&0));
        let mut from = Vec::new();
        for (axis, index) in at.iter().enumerate() {
            let (index, step) = (index.shifted(-padding.low[axis]), padding.interior[axis] + 1);
            let (quotient, remainder) = self.graph.divide(&index, step);
            if [padding.low[axis], padding.high[axis]].iter().any(|&edge| edge > 0) {
                let inside = self.graph.inside(&index, (dims[axis] - 1) * step + 1);
                present = self.graph.both(present, inside);
            }
            let on_element = self.graph.below(&remainder, 1);
            present = self.graph.both(present, on_element);
            from.push(if dims[axis] == 1 { Index::constant(0) } else { quotient });
        }
        (from, present)
    }

    pub(super) fn padded(
        &mut self,
        x: Value,
        padding: &Padding,
        at: &[Index],
        filler: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        let (from, present) = self.unpadded(&x.dims(), padding, at);
        self.choose(present, |this| this.of(x, &from), filler)
    }

    /// A concatenation of single elements that lie along the lanes of one vector.
    fn packed(&mut self, whole: Value, axis: usize, at: &[Index]) -> Option<NodeId> {
        let [(lane, 1)] = at[axis].terms[..] else { return None };
        let Atom::Lane(lanes) = self.graph.atoms[lane].atom else { return None };
        let is_uniform = |other: usize| other == axis || self.graph.lanes(&self.graph.variables_of(&at[other])) == 1;
        if whole.defining_op()?.operand_count() as i64 != whole.dims()[axis] || !(0..at.len()).all(is_uniform) {
            return None;
        }
        let scalar = |number: i64| {
            let mut own = at.to_vec();
            own[axis] = Index::constant(at[axis].offset + number);
            self.of(whole, &own)
        };
        let scalars = (0..lanes).map(scalar).collect();
        Some(self.graph.node(Node::Packed { lane, scalars }, whole.element()))
    }

    /// `parts` begin at `start` along the axis.
    fn concatenated(&mut self, parts: &[Value], axis: usize, at: &[Index], start: i64) -> NodeId {
        if let [only] = parts {
            let mut from = at.to_vec();
            from[axis] = if only.dims()[axis] == 1 { Index::constant(0) } else { at[axis].shifted(-start) };
            return self.of(*only, &from);
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        let middle = start + first.iter().map(|part| part.dims()[axis]).sum::<i64>();
        let in_first = self.graph.below(&at[axis], middle);
        self.choose(
            in_first,
            |this| this.concatenated(first, axis, at, start),
            |this| this.concatenated(second, axis, at, middle),
        )
    }
}
