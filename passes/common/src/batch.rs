//! Runs the ops that depend on some value for many such values at once, along a new first axis.
//!
//! The other values are not batched, so a loop is run and taped once for all rows of a Jacobian, and a product of a
//! matrix and a vector becomes one of two matrices. An op without a batched form runs in a loop over the rows.

use hloc_dialects::ir::{Element, Mapping, Op, Shape, Type, Value};
use hloc_dialects::op::STOP;
use hloc_dialects::ops::{Builder, DotDims, Gather, Kind, Padding, Scatter, Slice, Window};
use rustc_hash::FxHashSet;

pub struct Batch<'a> {
    size: i64,
    /// The values that get the new axis.
    dependent: &'a FxHashSet<Value>,
    mapping: Mapping,
}

/// The shape of `count` tensors like `value`, along a new first axis.
pub fn stacked(value: Value, count: i64) -> Shape {
    value.shape().with_dims(&[vec![count], value.dims()].concat())
}

fn shifted(axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|axis| axis + 1).collect()
}

fn prefixed<T: Clone>(first: T, rest: &[T]) -> Vec<T> {
    [&[first], rest].concat()
}

fn move_axis(b: &Builder, x: Value, from: usize, to: usize) -> Value {
    let mut permutation: Vec<usize> = (0..x.rank()).filter(|&axis| axis != from).collect();
    permutation.insert(to, from);
    b.transpose(x, &permutation)
}

impl<'a> Batch<'a> {
    pub fn new(size: i64, dependent: &'a FxHashSet<Value>) -> Self {
        Self { size, dependent, mapping: Mapping::default() }
    }

    pub fn map(&mut self, old: Value, new: Value) {
        self.mapping.insert(old, new);
    }

    fn has(&self, value: Value) -> bool {
        self.dependent.contains(&value)
    }

    fn mapped(&self, value: Value) -> Value {
        self.mapping.get(&value).copied().unwrap_or(value)
    }

    /// The copy of a value that is the same in every row, without the new axis.
    pub fn plain(&self, b: &Builder, value: Value) -> Value {
        if self.has(value) { b.read_at(self.mapped(value), 0, b.index(0)) } else { self.mapped(value) }
    }

    /// The copy of a value, with the new axis.
    pub fn batched(&self, b: &Builder, value: Value) -> Value {
        if self.has(value) {
            self.mapped(value)
        } else {
            b.broadcast_to(self.mapped(value), &stacked(value, self.size).dims)
        }
    }

    /// `values`, each with the new axis if its slot has it.
    fn fitted(&self, b: &Builder, values: Vec<Value>, slots: &[Value]) -> Vec<Value> {
        values
            .into_iter()
            .zip(slots)
            .map(|(value, &slot)| if self.has(slot) { self.batched(b, value) } else { self.mapped(value) })
            .collect()
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| if self.has(value) { stacked(value, self.size).ty() } else { value.ty() }).collect()
    }

    pub fn copy_ops(&mut self, b: &Builder, ops: &[Op]) {
        for &op in ops {
            let b = b.with_loc(op.loc());
            if !op.inputs().into_iter().any(|input| self.has(input)) {
                b.copy(op, &mut self.mapping);
                continue;
            }
            let results =
                self.control(&b, op).or_else(|| self.at_once(&b, op)).unwrap_or_else(|| self.row_by_row(&b, op));
            self.mapping.extend(op.results().into_iter().zip(results));
        }
    }

    /// A loop or a branch that goes the same way in every row.
    fn control(&mut self, b: &Builder, op: Op) -> Option<Vec<Value>> {
        let (slots, is_loop) = (op.results(), op.kind() == Kind::While);
        let operands = match op.kind() {
            Kind::While if !self.has(op.body().returned()[0]) => self.fitted(b, op.operands(), &slots),
            Kind::If | Kind::Case if !self.has(op.operand(0)) => vec![self.mapped(op.operand(0))],
            _ => return None,
        };
        let mut regions = Vec::new();
        for (number, block) in op.blocks().into_iter().enumerate() {
            regions.push(b.region(&self.types(&block.arguments()), |b, arguments| {
                self.mapping.extend(block.arguments().into_iter().zip(arguments.iter().copied()));
                self.copy_ops(b, &block.body_ops());
                if is_loop && number == 0 {
                    vec![self.mapped(block.returned()[0])]
                } else {
                    self.fitted(b, block.returned(), &slots)
                }
            }));
        }
        Some(b.op(op.name(), &operands, &self.types(&slots), &op.attrs(), &regions).results())
    }

    fn row_by_row(&self, b: &Builder, op: Op) -> Vec<Value> {
        let start =
            |result: Value| if self.has(result) { b.full(&stacked(result, self.size), 0.0) } else { b.zeros(result) };
        let starts: Vec<Value> = op.results().into_iter().map(start).collect();
        b.for_loop(b.index(self.size), &starts, |b, index, so_far| {
            let row = |input: Value| {
                if self.has(input) { b.read_at(self.mapped(input), 0, index) } else { self.mapped(input) }
            };
            let copy = b.copy(op, &mut op.inputs().into_iter().map(|input| (input, row(input))).collect());
            let store = |(at, row): (usize, Value)| {
                if self.has(op.result(at)) { b.write_at(so_far[at], 0, index, row) } else { row }
            };
            copy.results().into_iter().enumerate().map(store).collect()
        })
    }

    fn at_once(&self, b: &Builder, op: Op) -> Option<Vec<Value>> {
        if !op.regions().is_empty()
            && op.captures().into_iter().any(|value| self.has(value) || self.mapped(value) != value)
        {
            return None;
        }
        let (operands, kind, size) = (op.operands(), op.kind(), self.size);
        let results = self.types(&op.results());
        // The op as `kind`, if only the operands that `may_vary` do. Those get the new axis.
        let rebuilt = |kind: Kind, may_vary: &dyn Fn(usize) -> bool| {
            let positions = 0..operands.len();
            positions.clone().all(|at| may_vary(at) || !self.has(operands[at])).then(|| {
                let new = positions
                    .map(|at| if may_vary(at) { self.batched(b, operands[at]) } else { self.mapped(operands[at]) });
                let regions: Vec<_> = op.regions().into_iter().map(|region| b.copy_region(region)).collect();
                b.create(&kind, &new.collect::<Vec<_>>(), &results, &regions).results()
            })
        };
        let first = |at: usize| at == 0;
        match kind {
            _ if op.is_elementwise() || op.name() == STOP => {
                let dims = stacked(op.result(0), size).dims;
                let is_spreadable = |x: &Value| x.rank() == 0 || x.dims() == dims[1..];
                let spread = |&x: &Value| {
                    if self.has(x) && x.rank() == 0 {
                        b.broadcast(self.mapped(x), &dims, &[0])
                    } else {
                        b.broadcast_to(self.mapped(x), &dims)
                    }
                };
                let fits = operands.iter().all(is_spreadable)
                    && (kind != Kind::BitcastConvert || operands[0].dims() == dims[1..]);
                fits.then(|| b.recreate(op, &operands.iter().map(spread).collect::<Vec<_>>(), &results).results())
            }
            Kind::Reshape | Kind::Fft { .. } | Kind::Barrier => rebuilt(kind, &|_| true),
            Kind::Broadcast { axes } => rebuilt(Kind::Broadcast { axes: prefixed(0, &shifted(&axes)) }, &first),
            Kind::Transpose { permutation } => {
                rebuilt(Kind::Transpose { permutation: prefixed(0, &shifted(&permutation)) }, &first)
            }
            Kind::Reverse { axes } => rebuilt(Kind::Reverse { axes: shifted(&axes) }, &first),
            Kind::Concatenate { axis } => rebuilt(Kind::Concatenate { axis: axis + 1 }, &|_| true),
            Kind::Slice(Slice { starts, limits, strides }) => rebuilt(
                Kind::Slice(Slice {
                    starts: prefixed(0, &starts),
                    limits: prefixed(size, &limits),
                    strides: prefixed(1, &strides),
                }),
                &first,
            ),
            Kind::Pad(Padding { low, high, interior }) => rebuilt(
                Kind::Pad(Padding {
                    low: prefixed(0, &low),
                    high: prefixed(0, &high),
                    interior: prefixed(0, &interior),
                }),
                &first,
            ),
            Kind::Reduce { axes } => rebuilt(Kind::Reduce { axes: shifted(&axes) }, &|at| at < results.len()),
            Kind::ReduceWindow(window) => {
                rebuilt(Kind::ReduceWindow(batched_window(&window)), &|at| at < results.len())
            }
            Kind::SelectAndScatter(window) => rebuilt(Kind::SelectAndScatter(batched_window(&window)), &|at| at < 2),
            Kind::Gather(gather) => rebuilt(Kind::Gather(batched_gather(gather, size)), &first),
            Kind::Scatter(scatter) => rebuilt(Kind::Scatter(batched_scatter(scatter)), &|at| at != results.len()),
            Kind::DynamicSlice { .. } | Kind::DynamicUpdateSlice => {
                self.dynamic_window(b, op).map(|result| vec![result])
            }
            Kind::Dot(dims) => self.dot(b, op, &dims).map(|result| vec![result]),
            Kind::Convolution(_) | Kind::TriangularSolve(_) => self.folded(b, op).map(|result| vec![result]),
            _ => None,
        }
    }

    fn dynamic_window(&self, b: &Builder, op: Op) -> Option<Value> {
        let (operands, arrays) = (op.operands(), op.operand_count() - op.operand(0).rank());
        let starts: Option<Vec<Value>> =
            operands[arrays..].iter().map(|&start| (!self.has(start)).then(|| self.mapped(start))).collect();
        let Some(starts) = starts else { return (arrays == 1 && !self.has(operands[0])).then(|| self.windows(b, op)) };
        let starts = prefixed(starts.first().map_or_else(|| b.index(0), |&start| b.like_int(start, 0)), &starts);
        let array = self.batched(b, operands[0]);
        Some(match arrays {
            1 => b.dynamic_slice(array, &starts, &stacked(op.result(0), self.size).dims),
            _ => b.dynamic_update_slice(array, self.batched(b, operands[1]), &starts),
        })
    }

    /// A `dynamic_slice` of one array for each row.
    fn windows(&self, b: &Builder, op: Op) -> Value {
        let (table, slice_sizes) = (self.mapped(op.operand(0)), op.result(0).dims());
        let mut moving: Vec<usize> = (0..table.rank()).filter(|&axis| slice_sizes[axis] < table.dims()[axis]).collect();
        moving.extend(moving.is_empty().then_some(0));
        let wide = if op.operand(1).element().is_signed() { Element::I64 } else { Element::U64 };
        let column = |&axis: &usize| b.reshape(b.convert(self.batched(b, op.operand(1 + axis)), wide), &[self.size, 1]);
        let indices = b.concatenate(&moving.iter().map(column).collect::<Vec<_>>(), 1);
        let offset_dims = (1..=table.rank()).collect();
        b.gather(
            table,
            indices,
            Gather { offset_dims, start_index_map: moving, index_vector_dim: 1, slice_sizes, ..Gather::default() },
        )
    }

    /// The new axis is one more free axis of the side that has it.
    fn dot(&self, b: &Builder, op: Op, dims: &DotDims) -> Option<Value> {
        let (lhs, rhs, mut new) = (op.operand(0), op.operand(1), dims.clone());
        let position = match (self.has(lhs), self.has(rhs)) {
            (true, false) => {
                (new.lhs_batch, new.lhs_contracting) = (shifted(&dims.lhs_batch), shifted(&dims.lhs_contracting));
                dims.lhs_batch.len()
            }
            (false, true) => {
                (new.rhs_batch, new.rhs_contracting) = (shifted(&dims.rhs_batch), shifted(&dims.rhs_contracting));
                lhs.rank() - dims.lhs_contracting.len()
            }
            _ => return None,
        };
        let mut shape = op.result(0).shape();
        shape.dims.insert(position, self.size);
        let product = b.create(&Kind::Dot(new), &[self.mapped(lhs), self.mapped(rhs)], &[shape.ty()], &[]);
        op.attr("precision_config").into_iter().for_each(|precision| product.set_attr("precision_config", precision));
        Some(move_axis(b, product.result(0), position, 0))
    }

    /// The new axis is merged into an axis along which the op treats all elements alike.
    fn folded(&self, b: &Builder, op: Op) -> Option<Value> {
        let side = (0..2).find(|&side| self.has(op.operand(side)) && !self.has(op.operand(1 - side)))?;
        let (from, to) = match (op.kind(), side) {
            (Kind::Convolution(conv), 0) if conv.batch_groups == 1 => (conv.dims.input_batch, conv.dims.output_batch),
            (Kind::Convolution(conv), 1) if conv.batch_groups == 1 && conv.feature_groups == 1 => {
                (conv.dims.kernel_output_feature, conv.dims.output_feature)
            }
            (Kind::TriangularSolve(solve), 1) => [op.operand(1).rank() - 2 + usize::from(solve.left_side); 2].into(),
            _ => return None,
        };
        let mut operands: Vec<Value> = op.operands().into_iter().map(|operand| self.mapped(operand)).collect();
        let (mut merged, mut result, mut split) = (op.operand(side).dims(), op.result(0).shape(), op.result(0).dims());
        merged[from] *= self.size;
        result.dims[to] *= self.size;
        split.insert(to, self.size);
        operands[side] = b.reshape(move_axis(b, operands[side], 0, from), &merged);
        Some(move_axis(b, b.reshape(b.recreate(op, &operands, &[result.ty()]).result(0), &split), to, 0))
    }
}

fn batched_window(window: &Window) -> Window {
    Window {
        sizes: prefixed(1, &window.sizes),
        strides: prefixed(1, &window.strides),
        padding: prefixed((0, 0), &window.padding),
        base_dilations: prefixed(1, &window.base_dilations),
        window_dilations: prefixed(1, &window.window_dilations),
    }
}

fn batched_gather(gather: Gather, size: i64) -> Gather {
    Gather {
        offset_dims: prefixed(0, &shifted(&gather.offset_dims)),
        collapsed_slice_dims: shifted(&gather.collapsed_slice_dims),
        operand_batching_dims: shifted(&gather.operand_batching_dims),
        start_index_map: shifted(&gather.start_index_map),
        slice_sizes: prefixed(size, &gather.slice_sizes),
        ..gather
    }
}

fn batched_scatter(scatter: Scatter) -> Scatter {
    Scatter {
        update_window_dims: prefixed(0, &shifted(&scatter.update_window_dims)),
        inserted_window_dims: shifted(&scatter.inserted_window_dims),
        input_batching_dims: shifted(&scatter.input_batching_dims),
        scatter_dims_to_operand_dims: shifted(&scatter.scatter_dims_to_operand_dims),
        ..scatter
    }
}
