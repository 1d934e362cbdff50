//! The `sort` family: `stablehlo.sort` and `chlo.top_k` along the last axis. Every sort is stable.
//!
//! One vector network sorts everything, with one row across all lanes, or a short row in each. What it moves
//! depends on the comparator:
//!
//! - If it compares keys, each key becomes an integer rank. Where the values can be recovered from their ranks,
//!   those are sorted alone. JAX's comparator ties -0 with 0 and all NaNs, so that is checked for each row.
//! - Otherwise positions go along, to break ties and to fetch the results.
//! - Any other comparator is itself run on vectors of the operands that it reads.

mod heap;
mod network;
mod order;

use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Mapping, Op, Value};
use hloc_dialects::ops::Kind;
use network::{Network, Record};
use order::KeyOrder;

use crate::builder::Code;
use crate::elementwise;
use crate::formulas::{Array, Cursor, Flow, Lines, Number, Workspace, distribute, lanes_for, transpose};
use crate::frame::Frame;

/// A 32-bit rank above a position of this many bits is the mantissa and exponent of an ordinary `f64`,
/// for which every target has a vector minimum.
const POSITION_BITS: i64 = 29;
/// The least part of a row that pays for a task, which waits for the others after each pass.
const LEAST_SHARED_LENGTH: i64 = 1 << 15;

type Exchange<'a, 'b> = &'b dyn Fn(&Record<'a>, &Record<'a>) -> [Record<'a>; 2];

/// With the value in the comparator that is the key; `None` for the first operand itself.
type Key = (KeyOrder, Option<Value>);

struct Sort<'a> {
    f: Flow<'a>,
    op: Op,
    operands: Vec<Array<'a>>,
    /// Each with the operand that it is taken from; `None` for positions.
    results: Vec<(Array<'a>, Option<usize>)>,
    /// The scalars that the comparator takes from outside.
    captures: Vec<(Value, Array<'a>)>,
    /// Empty for a comparator that is not understood.
    keys: Vec<Key>,
    length: i64,
    /// How many of each row are wanted.
    kept: i64,
    /// How many rows are sorted at once, one in each lane; or 1.
    rows: i64,
    /// The pool, and the most tasks that share one row.
    threads: (Value, i64),
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (cursor, op) = (Cursor::new(b), frame.kernel.ops()[frame.kernel.ops().len() - 1]);
    let (f, shape) = (cursor.flow(), op.operand(0).shape());
    let (length, kept) = (shape.dims[shape.rank() - 1], op.result(0).dims()[shape.rank() - 1]);
    if op.result(0).shape().count() == 0 {
        return Ok(());
    }
    let is_top_k = matches!(op.kind(), Kind::TopK { .. });
    let keys = if is_top_k {
        vec![(KeyOrder { element: shape.element, descending: true, total_order: true }, None)]
    } else {
        let keys = KeyOrder::sequence(op.body(), op.body().returned()[0]).unwrap_or_default();
        keys.into_iter().map(|(order, key)| (order, Some(key))).collect()
    };
    let result =
        |value: Value| Some((f.array(frame.result(value)?), Some(value.index()).filter(|&at| !is_top_k || at == 0)));
    let captured = op.captures().into_iter().filter_map(|value| Some((value, f.array(frame.operand(value)?))));
    let (all_rows, widest) = (shape.count() / length, f.lanes(Element::I32));
    // A few long rows are sorted one after another, each by all threads.
    let tasks = if all_rows < 4 { (length / LEAST_SHARED_LENGTH).clamp(1, f.target().max_threads) } else { 1 };
    let sort = Sort {
        f,
        threads: (frame.pool, tasks),
        op,
        operands: frame.operands[..op.operand_count()].iter().map(|&pointer| f.array(pointer)).collect(),
        results: op.results().into_iter().filter_map(result).collect(),
        captures: captured.collect(),
        keys,
        length,
        kept,
        rows: if length <= 8 * widest && (all_rows >= widest || length < widest) {
            lanes_for(all_rows, widest)
        } else {
            1
        },
    };
    if is_top_k && heap::pays(kept, length) {
        distribute(f, frame, all_rows, length / 4 + 200 * kept, |workspace, row| {
            let values = (sort.operands[0].at(row * length), length);
            heap::select(workspace, sort.keys[0].0, values, kept, |place, position| sort.output(row, place, position));
        });
        return Ok(());
    }
    let cycles = if tasks > 1 { 0 } else { length * sort.rows * i64::from(length.ilog2() + 4).pow(2) / 32 };
    distribute(f, frame, (all_rows + sort.rows - 1) / sort.rows, cycles, |workspace, group| {
        sort.group(workspace, (group * sort.rows).min(all_rows - sort.rows));
    });
    Ok(())
}

fn ordered<'a>(swap: Number<'a>, x: &Record<'a>, y: &Record<'a>) -> [Record<'a>; 2] {
    [(y, x), (x, y)].map(|(yes, no)| yes.iter().zip(no).map(|(&yes, &no)| swap.select(yes, no)).collect())
}

impl<'a> Sort<'a> {
    fn output(&self, row: Number<'a>, place: Number<'a>, position: Number<'a>) {
        for &(result, source) in &self.results {
            let value = source.map_or_else(
                || position.cast(result.element),
                |at| self.operands[at].get(row * self.length + position),
            );
            result.set(row * self.kept + place, value);
        }
    }

    /// The operands that decide the order.
    fn compared(&self) -> Vec<usize> {
        let is_read = |at: &usize| (0..2).any(|side| !self.op.body().argument(2 * at + side).is_unused());
        if self.op.regions().is_empty() { vec![0] } else { (0..self.operands.len()).filter(is_read).collect() }
    }

    /// A value of the comparator, for two sides that hold the compared operands.
    fn evaluate(&self, wanted: Value, sides: [&[Number<'a>]; 2]) -> Number<'a> {
        let (block, lanes) = (self.op.body(), sides[0][0].lanes);
        let mut known: Mapping =
            self.captures.iter().map(|&(value, array)| (value, array.get(0).splat(lanes).value)).collect();
        for (side, values) in sides.into_iter().enumerate() {
            known.extend(
                self.compared().into_iter().zip(values).map(|(at, x)| (block.argument(2 * at + side), x.value)),
            );
        }
        self.f
            .number(elementwise::emit_values(&self.f.code(), block, &mut known, &[wanted], lanes)[0], wanted.element())
    }

    fn key(&self, (order, key): Key, values: &[Number<'a>]) -> Number<'a> {
        order.canonical(key.map_or(values[0], |key| self.evaluate(key, [values; 2])))
    }

    fn group(&self, workspace: &Workspace<'a>, row: Number<'a>) {
        let compared = self.compared();
        if self.keys.is_empty() || compared.is_empty() {
            return self.by_comparator(workspace, row);
        }
        let key @ (order, _) = self.keys[0];
        let with_positions = || self.by_ranks_and_positions(workspace, row);
        let is_alone =
            matches!(self.results[..], [(result, Some(at))] if compared == [at] && result.element == order.element);
        if !is_alone || self.keys.len() > 1 || self.kept < self.length {
            return with_positions();
        }
        let exchange = |x: &Record<'a>, y: &Record<'a>| [vec![x[0].min(y[0])], vec![x[0].max(y[0])]];
        let largest = self.f.constant(order.rank_element(), i64::MAX >> (64 - order.rank_element().bits()));
        // Only one of the two ways goes on from here, so they share their memory.
        let (network, changed) = workspace.scoped(|| {
            let network = self.network(workspace, &[order.rank_element()], &exchange);
            let changed = workspace.array(Element::I1, 1);
            changed.set(0, self.f.constant(Element::I1, 0));
            self.fill(workspace, &network, row, &[largest], |values, _| {
                let differs = self.key(key, values).bits().ne(values[0].bits()).any();
                self.f.when(differs, || changed.set(0, self.f.constant(Element::I1, 1)));
                vec![order.rank(values[0])]
            });
            (network, changed)
        });
        let alone = || {
            network.sort(self.rows == 1);
            self.output_keys(&network, row, order);
        };
        let is_exact = order.total_order || !order.element.is_float();
        if is_exact && key.1.is_none_or(|key| key.defining_op().is_none()) {
            alone();
        } else {
            self.f.either(changed.get(0), with_positions, alone);
        }
    }

    fn by_ranks_and_positions(&self, workspace: &Workspace<'a>, row: Number<'a>) {
        let f = self.f;
        let ranks =
            |values: &[Number<'a>]| self.keys.iter().map(|&key| key.0.rank(self.key(key, values))).collect::<Vec<_>>();
        let is_narrow =
            self.keys.iter().all(|key| key.0.rank_element() == Element::I32) && self.length <= 1 << POSITION_BITS;
        if is_narrow && self.keys.len() == 1 {
            let exchange = |x: &Record<'a>, y: &Record<'a>| {
                let (x, y) = (x[0], y[0]);
                let pair = if f.target().has_ieee_extrema() {
                    ["minimum", "maximum"].map(|name| x.intrinsic(name, &[y]))
                } else {
                    [x.at_most(y), y.at_least(x)]
                };
                pair.map(|packed| vec![packed])
            };
            let network = self.network(workspace, &[Element::F64], &exchange);
            self.fill(workspace, &network, row, &[f.constant(Element::F64, f64::MAX)], |values, position| {
                let positive = ranks(values)[0].cast(Element::I64) + (3i64 << 31);
                vec![((positive << POSITION_BITS) | position).bitcast(Element::F64)]
            });
            network.sort(self.rows == 1);
            self.output_positions(&network, row, |packed| packed.signed() & ((1i64 << POSITION_BITS) - 1));
        } else {
            let (element, last) = (if is_narrow { Element::I32 } else { Element::I64 }, self.keys.len());
            let exchange = |x: &Record<'a>, y: &Record<'a>| {
                ordered(
                    (0..last).rev().fold(y[last].lt(x[last]), |later, at| y[at].lt(x[at]) | (y[at].eq(x[at]) & later)),
                    x,
                    y,
                )
            };
            let network = self.network(workspace, &vec![element; last + 1], &exchange);
            let largest = f.constant(element, i64::MAX >> (64 - element.bits()));
            self.fill(workspace, &network, row, &vec![largest; last + 1], |values, position| {
                ranks(values).into_iter().chain([position]).map(|field| field.cast(element)).collect()
            });
            network.sort(self.rows == 1);
            self.output_positions(&network, row, |position| position.cast(Element::I64));
        }
    }

    /// Padding loses every comparison, so it ends up last even if the comparator contradicts itself.
    fn by_comparator(&self, workspace: &Workspace<'a>, row: Number<'a>) {
        let mut fields: Vec<Element> = self.compared().into_iter().map(|at| self.operands[at].element).collect();
        let is_wide = fields.iter().any(|field| field.bits() > 32) || self.length >= i32::MAX.into();
        let (last, counter) = (fields.len(), if is_wide { Element::I64 } else { Element::I32 });
        fields.push(counter);
        let exchange = |x: &Record<'a>, y: &Record<'a>| {
            let [before, after] = [[&x[..], y], [y, x]].map(|sides| self.evaluate(self.op.body().returned()[0], sides));
            let is_decided = (before ^ after) & x[last].max(y[last]).lt(self.length);
            ordered((is_decided & after) | (!is_decided & y[last].lt(x[last])), x, y)
        };
        let network = self.network(workspace, &fields, &exchange);
        let mut padding: Record = fields.iter().map(|&field| self.f.constant(field, 0)).collect();
        padding[last] = self.f.constant(counter, self.length);
        self.fill(workspace, &network, row, &padding, |values, position| [values, &[position.cast(counter)]].concat());
        network.sort(self.rows == 1);
        self.output_positions(&network, row, |position| position.cast(Element::I64));
    }

    fn network<'b>(
        &self,
        workspace: &Workspace<'a>,
        fields: &[Element],
        exchange: Exchange<'a, 'b>,
    ) -> Network<'a, 'b> {
        let widest = fields.iter().map(|&field| self.f.lanes(field)).min().unwrap_or(1);
        let (lanes, per_row) = if self.rows > 1 { (self.rows, 1) } else { [lanes_for(self.length, widest); 2].into() };
        let vectors = ((self.length as u64).div_ceil(per_row as u64).next_power_of_two() as i64).max(2).max(per_row);
        // A comparator's code is repeated for each exchange, so it gets the shortest passes. Sixteen vectors
        // at a power-of-two spacing would not fit in one set of the cache.
        let registers = fields.len() as i64 * (lanes / widest).max(1);
        let is_roomy = !self.keys.is_empty() && 8 * registers < self.f.target().vector_registers;
        let stages = i64::from(vectors.ilog2()).min(if is_roomy { 3 } else { 2 });
        let fields = fields.iter().map(|&field| workspace.array(field, vectors * lanes)).collect();
        let filled = (self.length + per_row - 1) / per_row;
        Network { f: self.f, fields, vectors, filled, lanes, stages, threads: self.threads, exchange }
    }

    /// Loads the network with the `record` of each vector of compared operands and positions, in any order.
    fn fill(
        &self,
        workspace: &Workspace<'a>,
        network: &Network<'a, '_>,
        row: Number<'a>,
        padding: &[Number<'a>],
        record: impl Fn(&[Number<'a>], Number<'a>) -> Record<'a>,
    ) {
        let (f, lanes, length) = (self.f, network.lanes, self.length);
        let padding = padding.iter().map(|field| field.splat(lanes)).collect();
        f.each(if self.rows == 1 { length / lanes } else { length }, network.vectors, |vector| {
            network.store(vector * lanes, &padding)
        });
        let sources: Vec<Array> = self.compared().into_iter().map(|at| self.operands[at]).collect();
        if self.rows == 1 {
            // The last vector may overlap the one before, which another task can hold.
            let fill = |start: Number<'a>| {
                let values: Vec<Number> =
                    sources.iter().map(|source| source.load(row * length + start, lanes)).collect();
                network.store(start, &record(&values, start.splat(lanes) + f.iota(Element::I64, lanes)));
            };
            network.each(length / lanes, |vector| fill(vector * lanes));
            if length % lanes > 0 {
                fill(f.int(length - lanes));
            }
            return;
        }
        let staged: Vec<Array> = sources.iter().map(|source| workspace.array(source.element, length * lanes)).collect();
        for (&source, staged) in sources.iter().zip(&staged) {
            Lines::rows(source, row, length, lanes).load_block(1, |_, position, x| staged.set(position * lanes, x));
        }
        f.each(0, length, |position| {
            let values: Vec<Number> = staged.iter().map(|staged| staged.load(position * lanes, lanes)).collect();
            network.store(position * lanes, &record(&values, position.splat(lanes)));
        });
    }

    /// The last field of each record holds its position.
    fn output_positions(
        &self,
        network: &Network<'a, '_>,
        row: Number<'a>,
        position: impl FnOnce(Number<'a>) -> Number<'a>,
    ) {
        let (field, bits) = (network.fields[network.fields.len() - 1], i64::from(network.vectors.ilog2()));
        self.f.each(0, self.rows, |lane| {
            network.each(self.kept, |place| {
                let offset = (place & (network.vectors - 1)) * network.lanes + (place >> bits) + lane;
                self.output(row + lane, place, position(field.get(offset)));
            });
        });
    }

    fn output_keys(&self, network: &Network<'a, '_>, row: Number<'a>, order: KeyOrder) {
        let (f, lanes, ranks, result) = (self.f, network.lanes, network.fields[0], self.results[0].0);
        if self.rows > 1 {
            return Lines::rows(result, row, self.length, lanes)
                .store_block(1, |_, place| order.key_of_rank(network.load(place)[0]));
        }
        // Once each square is transposed, every vector holds consecutive places.
        network.each(network.vectors / lanes, |square| {
            let first = square * lanes;
            let square = transpose((0..lanes).map(|vector| network.load(first + vector)[0]).collect());
            (0..lanes).zip(square).for_each(|(vector, x)| ranks.set((first + vector) * lanes, x));
        });
        let write = |place: Number<'a>, count: i64| {
            let vector = (place & (network.vectors - lanes)) + (place >> i64::from(network.vectors.ilog2()));
            result.set(
                row * self.length + place,
                order.key_of_rank(ranks.load(vector * lanes + (place & (lanes - 1)), count)),
            );
        };
        network.each(self.length / lanes, |vector| write(vector * lanes, lanes));
        f.each(self.length & -lanes, self.length, |place| write(place, 1));
    }
}
