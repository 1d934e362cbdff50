//! Elements that take a loop of their own: reductions, windows, dots and convolutions, each folded in index order.

use hloc_dialects::ir::{Element, Op};
use hloc_dialects::ops::{BinaryOp, Convolution, DotDims, Kind, Padding, SMALL_REDUCTION, Window};

use super::elements::Elements;
use super::graph::{Node, NodeId};
use super::index::Index;

/// Gives the next carries from the position in the fold and the carries so far.
type Step<'a> = &'a dyn Fn(&mut Elements, &[Index], &[NodeId]) -> Vec<NodeId>;

impl Elements {
    pub(super) fn folded(&mut self, op: Op, kind: &Kind, at: &[Index]) -> Vec<NodeId> {
        let results = match kind {
            Kind::Reduce { axes } => self.reduced(op, axes, at),
            Kind::ReduceWindow(window) => self.windowed(op, window, at),
            Kind::Dot(dims) => self.dotted(op, dims, at),
            Kind::Convolution(conv) => self.convolved(op, conv, at),
            _ => unreachable!("not a fold"),
        };
        self.remember(op, at, &results);
        results
    }

    fn fold(&mut self, extents: &[i64], position: &mut Vec<Index>, inits: Vec<NodeId>, step: Step) -> Vec<NodeId> {
        let Some((&extent, inner)) = extents.split_first() else { return step(self, position, &inits) };
        let mut trip = |this: &mut Self, index: Index, carries: Vec<NodeId>| {
            position.push(index);
            let next = this.fold(inner, position, carries, step);
            position.pop();
            next
        };
        if extents.contains(&0) {
            return inits;
        }
        if extent == 1 || self.unroll && extents.iter().product::<i64>() <= SMALL_REDUCTION {
            return (0..extent).fold(inits, |carries, index| trip(self, Index::constant(index), carries));
        }
        let (counter, index) = self.graph.counter(0, extent);
        let elements: Vec<Element> = inits.iter().map(|&init| self.graph.nodes[init].element).collect();
        let carry = |(position, &element)| self.graph.node(Node::Carry { counter, position }, element);
        let carries = elements.iter().enumerate().map(carry).collect();
        let next = trip(self, index, carries);
        let fold = self.graph.node(Node::Fold { counter, inits, next }, elements[0]);
        elements
            .iter()
            .enumerate()
            .map(|(position, &element)| self.graph.node(Node::FoldResult { fold, position }, element))
            .collect()
    }

    /// The initial values of a reduction, in the types of its results.
    fn inits(&mut self, op: Op) -> Vec<NodeId> {
        let init = |position: usize| {
            let init = self.of(op.operand(op.result_count() + position), &[]);
            self.graph.convert(init, op.result(position).element())
        };
        (0..op.result_count()).map(init).collect()
    }

    fn reduced(&mut self, op: Op, axes: &[usize], at: &[Index]) -> Vec<NodeId> {
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        let dims = op.operand(0).dims();
        let extents: Vec<i64> = axes.iter().map(|&axis| dims[axis]).collect();
        let inits = self.inits(op);
        let (element, limits) = (op.result(0).element(), crate::sizes::limits_of(op));
        let fuses =
            self.has_fma && op.body().as_combiner() == Some(BinaryOp::Add) && op.operand(0).element() == element;
        self.fold(&extents, &mut Vec::new(), inits, &|this, position, carries| {
            let mut from = at.to_vec();
            for (&axis, index) in axes.iter().zip(position) {
                from.insert(axis, index.clone());
                this.fold_limits
                    .extend(index.terms.first().map(|term| term.0).zip(limits.get(axis).cloned().flatten()));
            }
            let elements: Vec<NodeId> = (0..carries.len()).map(|input| this.of(op.operand(input), &from)).collect();
            match this.graph.as_product(elements[0]).filter(|_| fuses) {
                Some([x, y]) => vec![this.compute(Kind::Fma, vec![x, y, carries[0]], element)],
                None => this.apply(op.body(), &[carries, &elements].concat()),
            }
        })
    }

    /// The position in the padded input of one element of one window.
    fn in_window(&self, window: &Window, axis: usize, which: &Index, offset: &Index) -> Index {
        self.graph.add(&which.scaled(window.strides[axis]), &offset.scaled(window.window_dilations[axis]))
    }

    fn windowed(&mut self, op: Op, window: &Window, at: &[Index]) -> Vec<NodeId> {
        let (low, high) = window.padding.iter().copied().unzip();
        let padding =
            Padding { low, high, interior: window.base_dilations.iter().map(|dilation| dilation - 1).collect() };
        let inits = self.inits(op);
        self.fold(&window.sizes, &mut Vec::new(), inits, &|this, offset, carries| {
            let from: Vec<Index> =
                (0..at.len()).map(|axis| this.in_window(window, axis, &at[axis], &offset[axis])).collect();
            let element = |input: usize| {
                this.padded(op.operand(input), &padding, &from, |this| this.of(op.operand(carries.len() + input), &[]))
            };
            let elements: Vec<NodeId> = (0..carries.len()).map(element).collect();
            this.apply(op.body(), &[carries, &elements].concat())
        })
    }

    fn sum_of_products(
        &mut self,
        op: Op,
        extents: &[i64],
        factors: &dyn Fn(&mut Self, &[Index]) -> [NodeId; 2],
    ) -> Vec<NodeId> {
        let element = op.result(0).element();
        let zero = self.graph.node(Node::Bits(0), element);
        self.fold(extents, &mut Vec::new(), vec![zero], &|this, position, sum| {
            let [x, y] = factors(this, position).map(|factor| this.graph.convert(factor, element));
            let product = this.graph.binary(BinaryOp::Mul, x, y);
            vec![this.graph.binary(BinaryOp::Add, sum[0], product)]
        })
    }

    fn dotted(&mut self, op: Op, dims: &DotDims, at: &[Index]) -> Vec<NodeId> {
        let (lhs, rhs) = (op.operand(0), op.operand(1));
        let (lhs_free, rhs_free) = (dims.lhs_free(lhs.rank()), dims.rhs_free(rhs.rank()));
        let (batch, free) = at.split_at(dims.lhs_batch.len());
        let (lhs_at, rhs_at) = free.split_at(lhs_free.len());
        let extents: Vec<i64> = dims.lhs_contracting.iter().map(|&axis| lhs.dims()[axis]).collect();
        self.sum_of_products(op, &extents, &|this, position| {
            let sides = [
                (lhs, [&dims.lhs_batch[..], &lhs_free, &dims.lhs_contracting].concat(), lhs_at),
                (rhs, [&dims.rhs_batch[..], &rhs_free, &dims.rhs_contracting].concat(), rhs_at),
            ];
            sides.map(|(operand, axes, own)| {
                let mut from = vec![Index::constant(0); axes.len()];
                axes.iter()
                    .zip(batch.iter().chain(own).chain(position))
                    .for_each(|(&axis, index)| from[axis] = index.clone());
                this.of(operand, &from)
            })
        })
    }

    fn convolved(&mut self, op: Op, conv: &Convolution, at: &[Index]) -> Vec<NodeId> {
        let (input, kernel, dims, window) = (op.operand(0), op.operand(1), &conv.dims, &conv.window);
        let (output, features) = (op.result(0).dims(), kernel.dims()[dims.kernel_input_feature]);
        let zeros = vec![0; at.len()];
        let mut padding = Padding { low: zeros.clone(), high: zeros.clone(), interior: zeros };
        for (spatial, &axis) in dims.input_spatial.iter().enumerate() {
            (padding.low[axis], padding.high[axis]) = window.padding[spatial];
            padding.interior[axis] = window.base_dilations[spatial] - 1;
        }
        let mut group = |groups: i64| match groups {
            1 => Index::constant(0),
            _ => self.graph.quotient(&at[dims.output_feature], output[dims.output_feature] / groups),
        };
        let (feature_group, batch_group) = (group(conv.feature_groups), group(conv.batch_groups));
        self.sum_of_products(op, &[&window.sizes[..], &[features]].concat(), &|this, position| {
            let (feature, offsets) = position.split_last().expect("the feature is last");
            let (mut from, mut weight) = (at.to_vec(), at.to_vec());
            from[dims.input_batch] =
                this.graph.add(&at[dims.output_batch], &batch_group.scaled(output[dims.output_batch]));
            from[dims.input_feature] = this.graph.add(feature, &feature_group.scaled(features));
            weight[dims.kernel_input_feature] = feature.clone();
            weight[dims.kernel_output_feature] = at[dims.output_feature].clone();
            for (spatial, offset) in offsets.iter().enumerate() {
                from[dims.input_spatial[spatial]] =
                    this.in_window(window, spatial, &at[dims.output_spatial[spatial]], offset);
                let reversed = offset.scaled(-1).shifted(window.sizes[spatial] - 1);
                weight[dims.kernel_spatial[spatial]] = if conv.reversal[spatial] { reversed } else { offset.clone() };
            }
            [
                this.padded(input, &padding, &from, |this| this.graph.node(Node::Bits(0), input.element())),
                this.of(kernel, &weight),
            ]
        })
    }
}
