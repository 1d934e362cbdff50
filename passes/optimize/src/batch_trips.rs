//! `batch-trips`: does a counted loop's small, carry-free work for all trips at once, in front of the loop.
//!
//! Random numbers drawn from a key per trip, or functions of a tape in a reverse sweep, depend only on the counter.
//! One trip's share fills few lanes of a vector; with the trips as a leading axis it fills them all. The loop then reads
//! its row of each result.

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Element, Mapping, Op, Shape, Value};
use hloc_dialects::ops::{Builder, Gather, Kind, Padding, Slice};
use hloc_dialects::target::Target;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simplify::{CountedLoop, remove_unused};

const FEWEST_TRIPS: i64 = 16;
/// Larger values fill vectors by themselves.
const SMALL: i64 = 16;
/// The instructions that a value must save to be worth a store and a load.
const WORTH_A_ROW: i64 = 12;
const MOST_BYTES: i64 = 512 << 10;

pub fn batch_trips(module: Op) -> Result<()> {
    if !Target::of(module).optimize {
        return Ok(());
    }
    for op in crate::regions::ops_outside_kernels(module).into_iter().filter(|op| op.kind() == Kind::While) {
        if let Some(counted) = CountedLoop::of(op).filter(|counted| counted.trips >= FEWEST_TRIPS) {
            batch_loop(op, &counted);
        }
    }
    Ok(())
}

fn has_rule(op: Op, kind: &Kind, body: Block) -> bool {
    match kind {
        Kind::Broadcast { .. } | Kind::Reshape | Kind::Transpose { .. } | Kind::Slice(_) | Kind::Concatenate { .. } => {
            true
        }
        Kind::DynamicSlice { .. } => op.operand(0).block() != Some(body) && op.operand(1).element().is_signed(),
        Kind::Pad(_) => op.operand(1).block() != Some(body),
        Kind::Reduce { .. } => {
            op.result_count() == 1 && op.operand(1).block() != Some(body) && op.body().as_combiner().is_some()
        }
        kind => kind.is_elementwise(),
    }
}

/// The values of the body that follow from the counter alone, each with the instructions on its longest path.
fn carry_free_values(body: Block, counter: Value) -> FxHashMap<Value, i64> {
    let mut depths = FxHashMap::from_iter([(counter, 0)]);
    for op in body.ops() {
        let depth_of = |x: Value| if x.block() == Some(body) { depths.get(&x).copied() } else { Some(0) };
        let Some(operands) = op.operands().into_iter().map(depth_of).collect::<Option<Vec<i64>>>() else { continue };
        let kind = op.kind();
        if has_rule(op, &kind, body) && op.result(0).shape().count() <= SMALL {
            depths.insert(op.result(0), operands.into_iter().max().unwrap_or(0) + kind.cost());
        }
    }
    depths
}

fn batch_loop(op: Op, counted: &CountedLoop) {
    let body = op.region(1).block();
    let counter = body.argument(counted.counter);
    let depths = carry_free_values(body, counter);
    let leaves = |value: &Value| {
        value.uses().iter().any(|at| at.op.results().first().is_none_or(|user| !depths.contains_key(user)))
    };
    let is_wanted = |value: &Value| depths.get(value).is_some_and(|&depth| depth >= WORTH_A_ROW) && leaves(value);
    let wanted: Vec<Value> = body.ops().into_iter().flat_map(Op::results).filter(is_wanted).collect();

    let (mut needed, mut pending) = (FxHashSet::default(), wanted.clone());
    while let Some(value) = pending.pop() {
        let inner = value.defining_op().filter(|&inner| inner.parent_block() == Some(body) && needed.insert(inner));
        pending.extend(inner.into_iter().flat_map(Op::operands));
    }
    let saved: i64 = needed.iter().map(|inner| inner.kind().cost()).sum();
    let bytes = wanted.iter().map(|value| value.shape().bytes()).sum::<i64>().saturating_mul(counted.trips);
    if wanted.is_empty() || saved < WORTH_A_ROW * wanted.len() as i64 || bytes > MOST_BYTES {
        return;
    }
    tracing::trace!(at = %op.loc(), saved, bytes, "batching a loop's carry-free work");

    let b = Builder::before(op);
    let numbers = b.iota(&Shape::new(&[counted.trips], counter.element()), 0);
    let counts = b.add(b.mul(numbers, b.like_int(numbers, counted.step)), b.like_int(numbers, counted.start));
    let mut batcher = Batcher { b, trips: counted.trips, batched: Mapping::from_iter([(counter, counts)]) };
    body.ops().into_iter().filter(|inner| needed.contains(inner)).for_each(|inner| batcher.add(inner));

    let b = Builder::at_start(body, op.loc());
    let trip = b.div(b.sub(counter, b.like_int(counter, counted.start)), b.like_int(counter, counted.step));
    for value in wanted {
        let starts = [vec![trip], vec![b.like_int(trip, 0); value.rank()]].concat();
        let row = b.dynamic_slice(batcher.batched[&value], &starts, &prefixed(1, &value.dims()));
        value.replace_uses_with(b.reshape(row, &value.dims()));
    }
    remove_unused(body);
}

fn prefixed<T: Copy>(first: T, rest: &[T]) -> Vec<T> {
    [&[first], rest].concat()
}

fn shifted(axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|axis| axis + 1).collect()
}

struct Batcher {
    b: Builder,
    trips: i64,
    /// Each value of the body, with the trips as a first axis.
    batched: Mapping,
}

impl Batcher {
    fn of(&self, x: Value) -> Value {
        self.batched.get(&x).copied().unwrap_or_else(|| self.b.broadcast_to(x, &prefixed(self.trips, &x.dims())))
    }

    fn add(&mut self, op: Op) {
        let (b, trips, x) = (self.b.with_loc(op.loc()), self.trips, op.operands());
        let shape = op.result(0).shape().with_dims(&prefixed(trips, &op.result(0).dims()));
        let batched = match op.kind() {
            Kind::Broadcast { axes } => b.broadcast(self.of(x[0]), &shape.dims, &prefixed(0, &shifted(&axes))),
            Kind::Reshape => b.reshape(self.of(x[0]), &shape.dims),
            Kind::Transpose { permutation } => b.transpose(self.of(x[0]), &prefixed(0, &shifted(&permutation))),
            Kind::Slice(Slice { starts, limits, strides }) => {
                let slice = Slice {
                    starts: prefixed(0, &starts),
                    limits: prefixed(trips, &limits),
                    strides: prefixed(1, &strides),
                };
                b.strided_slice(self.of(x[0]), slice)
            }
            Kind::Pad(Padding { low, high, interior }) => {
                let [low, high, interior] = [low, high, interior].map(|amounts| prefixed(0, &amounts));
                b.pad(self.of(x[0]), x[1], Padding { low, high, interior })
            }
            Kind::Concatenate { axis } => {
                b.concatenate(&x.iter().map(|&part| self.of(part)).collect::<Vec<_>>(), axis + 1)
            }
            Kind::Reduce { axes } => {
                let kind = Kind::Reduce { axes: shifted(&axes) };
                b.create(&kind, &[self.of(x[0]), x[1]], &[shape.ty()], &[b.copy_region(op.region(0))]).result(0)
            }
            Kind::DynamicSlice { sizes } => self.rows(&b, x[0], &x[1..], sizes),
            kind => {
                let full = |&operand: &Value| {
                    b.broadcast(self.of(operand), &shape.dims, &(0..=operand.rank()).collect::<Vec<_>>())
                };
                b.value(&kind, &x.iter().map(full).collect::<Vec<_>>(), &shape)
            }
        };
        self.batched.insert(op.result(0), batched);
    }

    /// A `dynamic_slice` for each trip.
    fn rows(&self, b: &Builder, table: Value, starts: &[Value], sizes: Vec<i64>) -> Value {
        let mut moving: Vec<usize> = (0..sizes.len()).filter(|&axis| sizes[axis] < table.dims()[axis]).collect();
        moving.extend(moving.is_empty().then_some(0));
        let column = |&axis: &usize| b.reshape(b.convert(self.of(starts[axis]), Element::I64), &[self.trips, 1]);
        let indices = b.concatenate(&moving.iter().map(column).collect::<Vec<_>>(), 1);
        let offset_dims = (1..=sizes.len()).collect();
        b.gather(
            table,
            indices,
            Gather {
                offset_dims,
                start_index_map: moving,
                index_vector_dim: 1,
                slice_sizes: sizes,
                ..Gather::default()
            },
        )
    }
}
