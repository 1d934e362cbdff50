//! Writes a schedule's loops, and in the innermost the stores, accumulations and scatters of every output.

use hloc_dialects::ir::{Element, Op, Type, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Kind, Root};
use rustc_hash::FxHashMap;

use super::index::Index;
use super::schedule::Schedule;
use super::values::{Values, widened};
use super::writes::{Output, Write};
use crate::builder::{Code, Pointer, Variable, lanes_of};
use crate::elementwise;

pub struct Nest<'a> {
    pub values: Values,
    pub schedule: &'a Schedule,
    pub outputs: &'a [Output],
    /// Where each of the kernel's results goes: for a reduction in parts, this part's buffer.
    pub results: Vec<Pointer>,
    /// The steps of the outermost loop that fall to this task.
    pub share: Option<(Value, Value)>,
    /// The addresses of a scatter's target that this task writes.
    pub owned: Option<(Value, Value)>,
    /// The position along each dimension; 0 outside its loop.
    pub at: Vec<Index>,
    /// The dimensions that one point covers several positions of, and how many.
    pub unrolled: Vec<(usize, i64)>,
    /// For each output that accumulates in registers, one variable for each distinct address.
    pub sums: FxHashMap<usize, Vec<Variable>>,
}

pub fn combine(b: &Code, op: BinaryOp, element: Element, x: Value, y: Value) -> Value {
    elementwise::emit(b, &Kind::Binary(op), &widened(b, &[x, y], 1), element, element)
}

/// Combines what a reduction has in registers, which holds its identity or its elements but never its initial value.
fn combine_elements(b: &Code, reduction: Op, combiner: BinaryOp, x: Value, y: Value) -> Value {
    let element = reduction.result(0).element();
    if reduction.has(hloc_dialects::keys::LOOSE) {
        return b.select(b.gt(y, x), y, x);
    }
    let takes_magnitudes = reduction.name() == op::REDUCE && reduction.operand(0).base().made_by(op::ABS).is_some();
    if combiner != BinaryOp::Max || !takes_magnitudes || !matches!(element, Element::F32 | Element::F64) {
        return combine(b, combiner, element, x, y);
    }
    // Without a sign, floats are ordered as their bits are, with NaN on top.
    let bits = |float: Value| b.bitcast(float, Type::integer(element.bits()));
    b.bitcast(b.max(bits(x), bits(y)), element.ty())
}

/// The element that `op` leaves any other unchanged with.
pub fn identity(b: &Code, op: BinaryOp, element: Element, lanes: i64) -> Value {
    let bits = match op {
        BinaryOp::Add if element.is_float() => element.encode(-0.0),
        BinaryOp::Max if element.is_float() => element.encode(f64::NEG_INFINITY),
        BinaryOp::Min if element.is_float() => element.encode(f64::INFINITY),
        BinaryOp::Mul => element.encode(1.0),
        BinaryOp::Max if element.is_signed() => 1 << (element.bits() - 1),
        BinaryOp::Min if element.is_signed() => element.truncate(u64::MAX) >> 1,
        BinaryOp::Min | BinaryOp::And => element.truncate(u64::MAX),
        _ => 0,
    };
    b.bits(bits, element, lanes)
}

fn distinct(addresses: impl IntoIterator<Item = Index>) -> Vec<Index> {
    addresses.into_iter().fold(Vec::new(), |mut seen, address| {
        seen.extend((!seen.contains(&address)).then_some(address));
        seen
    })
}

impl Nest<'_> {
    /// The level from which an output is reduced along every loop, so that it stays in registers.
    fn register_level(&self, output: usize) -> usize {
        let is_kept = |each: &super::schedule::Loop| !self.schedule.reduced[output][each.dim];
        self.schedule.loops.iter().rposition(is_kept).map_or(0, |level| level + 1).max(self.schedule.is_tiled.into())
    }

    /// Whether an output's buffer holds running totals, and so must be filled first.
    fn totals_in_memory(&self, output: usize) -> bool {
        self.schedule.loops[..self.register_level(output)].iter().any(|each| self.schedule.reduced[output][each.dim])
    }

    fn accumulations(&self) -> Vec<(usize, Op, BinaryOp)> {
        let accumulation = |(at, output): (usize, &Output)| match output.root {
            Root::Accumulate(op, combiner) => Some((at, op, combiner)),
            _ => None,
        };
        self.outputs.iter().enumerate().filter_map(accumulation).collect()
    }

    fn initial(&mut self, b: &Code, output: usize, op: Op, combiner: BinaryOp) -> Value {
        if self.schedule.is_partial(output) {
            return identity(b, combiner, op.result(0).element(), 1);
        }
        let init = self.values.elements.of(op.operand(1), &[]);
        self.values.value(init)
    }

    /// Fills the running totals of the outputs that are summed in parts, or of those that are not.
    pub fn start_totals(&mut self, b: &Code, partial: bool) {
        for (output, op, combiner) in self.accumulations() {
            if self.totals_in_memory(output) && self.schedule.is_partial(output) == partial {
                let (initial, to) =
                    (self.initial(b, output, op, combiner), self.results[self.outputs[output].results[0]]);
                in_vectors(b, to.element, op.result(0).shape().count(), |b, at, lanes| {
                    b.store(to, at, b.splat(initial, lanes))
                });
            }
        }
    }

    /// Fills one tile's rows of the running totals that have rows.
    pub fn start_tile_totals(&mut self, b: &Code, tile: Value) {
        for (output, op, combiner) in self.accumulations() {
            if self.totals_in_memory(output) && !self.schedule.is_partial(output) {
                let (initial, count) =
                    (self.initial(b, output, op, combiner), op.result(0).shape().count() / self.schedule.extents[0]);
                let to = b.offset(self.results[self.outputs[output].results[0]], b.mul(tile, count));
                in_vectors(b, to.element, count, |b, at, lanes| b.store(to, at, b.splat(initial, lanes)));
            }
        }
    }

    /// Everything inside the outermost loop, for one of its steps.
    pub fn emit_tile(&mut self, b: &Code, tile: Value) {
        let counter;
        (counter, self.at[0]) = self.values.elements.graph.counter(0, self.schedule.extents[0]);
        self.values.open_loop(b, counter, tile);
        self.emit_level(b, 1, 1);
    }

    /// The points of the domain that the unrolled dimensions give at the current position.
    fn points(&mut self) -> Vec<Vec<Index>> {
        let schedule = self.schedule;
        let (unrolled, extents): (Vec<usize>, Vec<i64>) = self.unrolled.iter().copied().unzip();
        let point = |flat: i64| {
            let mut at = self.at.clone();
            let own = self.values.elements.graph.unflatten(&Index::constant(flat), &extents);
            unrolled.iter().zip(own).for_each(|(&dim, index)| at[dim] = at[dim].shifted(index.offset));
            self.values.elements.reshaped(&at, &schedule.extents, &schedule.domain)
        };
        (0..extents.iter().product()).map(point).collect()
    }

    fn accumulator_addresses(&mut self, output: usize, op: Op) -> Vec<Index> {
        let positions: Vec<Vec<Index>> =
            self.points().iter().flat_map(|point| self.outputs[output].positions(point)).collect();
        distinct(positions.iter().map(|at| Output::accumulator_address(&self.values.elements, op, at)))
    }

    pub fn emit_level(&mut self, b: &Code, level: usize, lanes: i64) {
        let Some(this_loop) = self.schedule.loops.get(level) else { return self.emit_point(b, lanes) };
        let mut opened = self.accumulations();
        opened.retain(|&(output, ..)| self.register_level(output) == level);
        for &(output, op, combiner) in &opened {
            let start = identity(b, combiner, op.result(0).element(), self.schedule.lanes());
            let sums = self.accumulator_addresses(output, op).iter().map(|_| b.var(start)).collect();
            self.sums.insert(output, sums);
        }
        let live = self.schedule.limits[this_loop.dim]
            .as_ref()
            .map(|_| self.schedule.live_steps(b, &self.values.sizes, this_loop));
        for piece in this_loop.cuts.windows(2) {
            let lanes = this_loop.lanes.min(self.schedule.extents[this_loop.dim] - piece[0] * this_loop.lanes);
            let graph = &mut self.values.elements.graph;
            let is_block = level + 1 < self.schedule.loops.len();
            let ((counter, step), lane) =
                (graph.counter(piece[0], piece[1]), graph.lane(if is_block { 1 } else { lanes }));
            self.unrolled.push((this_loop.dim, if is_block { lanes } else { 1 }));
            self.at[this_loop.dim] = graph.add(&step.scaled(this_loop.lanes), &lane);
            let (start, end) = match self.share.filter(|_| level == 0) {
                Some((start, end)) => (b.max(start, piece[0]), b.min(end, piece[1])),
                None => (b.index(piece[0]), b.index(piece[1])),
            };
            let end = live.map_or(end, |live| b.min(end, live));
            let is_independent = !is_block
                && self.outputs.iter().enumerate().all(|(at, output)| match output.root {
                    Root::Store(_) => true,
                    Root::Accumulate(..) => self.sums.contains_key(&at),
                    Root::Update(_) | Root::Scatter(_) => false,
                });
            let body = |b: &Code, step: Value| {
                self.values.open_loop(b, counter, step);
                self.emit_level(b, level + 1, lanes);
                self.values.close_loop();
            };
            if is_independent {
                b.for_independent(start, end, 1, body)
            } else {
                b.for_range(start, end, 1, body)
            }
            self.unrolled.pop();
        }
        self.at[this_loop.dim] = Index::constant(0);
        for (output, op, combiner) in opened {
            let sums = self.sums.remove(&output).expect("opened above");
            for (address, sum) in self.accumulator_addresses(output, op).iter().zip(sums) {
                let total = b.reduce_lanes(b.get(sum), &|x, y| combine_elements(b, op, combiner, x, y));
                self.commit(b, output, std::slice::from_ref(address), vec![total]);
            }
        }
    }

    /// Adds values to an accumulating output's buffer.
    fn commit(&mut self, b: &Code, output: usize, addresses: &[Index], values: Vec<Value>) {
        let Root::Accumulate(op, combiner) = self.outputs[output].root else { unreachable!("an accumulation") };
        let to = self.results[self.outputs[output].results[0]];
        let initial = (!self.totals_in_memory(output)).then(|| self.initial(b, output, op, combiner));
        self.values.write(b, to, addresses, values, &|value, load| {
            combine(b, combiner, to.element, initial.unwrap_or_else(load), value)
        });
    }

    fn emit_point(&mut self, b: &Code, lanes: i64) {
        let points = self.points();
        let writes_of =
            |output: &Output| points.iter().flat_map(|point| output.writes(&mut self.values.elements, point)).collect();
        let writes: Vec<Vec<Write>> = self.outputs.iter().map(writes_of).collect();
        // Everything is read before anything is written, as a result may share its buffer with an operand.
        for write in writes.iter().flatten() {
            write.values.iter().for_each(|&node| _ = self.values.value(node));
            self.values.prepare(&write.address);
        }
        for (output, writes) in writes.iter().enumerate() {
            match self.outputs[output].root {
                Root::Store(_) | Root::Update(_) => self.store(b, output, writes, lanes),
                Root::Accumulate(op, combiner) => self.accumulate(b, output, (op, combiner), writes, lanes),
                Root::Scatter(op) => self.scatter(b, output, op, writes, lanes),
            }
        }
    }

    fn store(&mut self, b: &Code, output: usize, writes: &[Write], lanes: i64) {
        let to = self.results[self.outputs[output].results[0]];
        let values: Vec<Value> =
            writes.iter().map(|write| b.splat(self.values.value(write.values[0]), lanes)).collect();
        let addresses: Vec<Index> = writes.iter().map(|write| write.address.clone()).collect();
        self.values.write(b, to, &addresses, values, &|value, _| value);
    }

    fn accumulate(&mut self, b: &Code, output: usize, (op, combiner): (Op, BinaryOp), writes: &[Write], lanes: i64) {
        let element = self.results[self.outputs[output].results[0]].element;
        let (addresses, mut for_memory) = (distinct(writes.iter().map(|write| write.address.clone())), Vec::new());
        for (slot, address) in addresses.iter().enumerate() {
            let own: Vec<&Write> = writes.iter().filter(|write| write.address == *address).collect();
            let is_whole_sum = combiner == BinaryOp::Add && own.len() == 1 && lanes == self.schedule.lanes();
            let product = self.values.elements.graph.as_product(own[0].values[0]).filter(|_| is_whole_sum);
            if let (Some(sums), Some([x, y])) = (self.sums.get(&output), product) {
                b.set(sums[slot], b.fma(self.values.value(x), self.values.value(y), b.get(sums[slot])));
                continue;
            }
            let values = own.iter().map(|write| self.values.value(write.values[0]));
            let value =
                b.splat(values.reduce(|x, y| combine(b, combiner, element, x, y)).expect("one write at least"), lanes);
            let Some(sums) = self.sums.get(&output) else {
                for_memory.push(value);
                continue;
            };
            let missing = self.schedule.lanes() - lanes;
            let value =
                if missing == 0 { value } else { b.concatenate(&[value, identity(b, combiner, element, missing)]) };
            b.set(sums[slot], combine_elements(b, op, combiner, b.get(sums[slot]), value));
        }
        if !for_memory.is_empty() {
            self.commit(b, output, &addresses, for_memory);
        }
    }

    fn scatter(&mut self, b: &Code, output: usize, op: Op, writes: &[Write], lanes: i64) {
        let targets: Vec<Pointer> = self.outputs[output].results.iter().map(|&result| self.results[result]).collect();
        let graph = &self.values.elements.graph;
        let is_row = |write: &Write| {
            self.values.lane_stride(&write.address) == Some(1)
                && write.valid.is_none_or(|valid| graph.lanes(&graph.nodes[valid].variables) == 1)
        };
        // Lanes may hit one address, so they go one at a time unless they are a row.
        let width = if writes.iter().all(is_row) { lanes } else { 1 };
        for lane in 0..lanes / width {
            for group in writes.chunk_by(|x, y| x.valid == y.valid && self.schedule.shared_rows.is_none()) {
                let valid = self.values.condition_in_lane(b, group[0].valid.expect("a scatter's test"), lane);
                let part = |value: Value| if width == 1 { b.extract(value, lane) } else { b.splat(value, width) };
                let mut prepared = |write: &Write| -> (Value, Vec<Value>) {
                    (
                        self.values.index(&write.address, lane),
                        write.values.iter().map(|&node| part(self.values.value(node))).collect(),
                    )
                };
                let updates: Vec<(Value, Vec<Value>)> = group.iter().map(&mut prepared).collect();
                let is_owned = |(low, high): (Value, Value)| b.and(b.ge(updates[0].0, low), b.lt(updates[0].0, high));
                b.when(self.owned.map_or(valid, |owned| b.and(valid, is_owned(owned))), |b| {
                    for (at, new) in updates {
                        let old = targets.iter().map(|&target| b.load(target, at, width));
                        let combined = elementwise::emit_region(b, op.region(0), &old.chain(new).collect::<Vec<_>>());
                        debug_assert!(combined.iter().all(|value| [1, width].contains(&lanes_of(value.ty()))));
                        targets
                            .iter()
                            .zip(combined)
                            .for_each(|(&target, value)| b.store(target, at, b.splat(value, width)));
                    }
                });
            }
        }
    }
}

/// Covers `0..count` with `body(position, lanes)`: whole vectors, then what is left.
pub fn in_vectors(b: &Code, element: Element, count: i64, body: impl Fn(&Code, Value, i64)) {
    let lanes = b.target().lanes(element);
    let whole = count / lanes * lanes;
    b.for_range(0, whole, lanes, |b, at| body(b, at, lanes));
    if whole < count {
        body(b, b.index(whole), count - whole);
    }
}
