//! The code of one stage for one group of instances.
//!
//! LLVM's time grows faster than a function's length, so the steps are cut into pieces. What a later piece needs
//! goes through the workspace. Each piece takes the group's number, its slots, the slots that are kept
//! between pieces, the operands and the results.

use hloc_dialects::ir::{Element, Op, Type, Value};
use hloc_dialects::ops::stages::{Input, Signed, Stage};
use rustc_hash::FxHashMap;

use super::delivery::Route;
use super::{Layout, stride, table};
use crate::builder::{Code, Inlining, Pointer};
use crate::elementwise;

const STEPS_PER_PIECE: usize = 256;

pub struct Body<'a> {
    stage: &'a Stage,
    elements: Vec<Element>,
    pub(super) layout: Layout,
    /// The first piece that has each value.
    homes: Vec<usize>,
    slots: FxHashMap<usize, usize>,
    slot_count: usize,
    pieces: usize,
    /// How many of the kept slots hold running sums. They come first.
    pub sums: usize,
    op: Op,
}

/// One piece while it is written.
struct Piece<'a> {
    body: &'a Body<'a>,
    b: &'a Code,
    number: usize,
    /// The instance in lane 0.
    first: Value,
    arguments: &'a [Value],
    known: FxHashMap<Signed, Value>,
}

impl<'a> Body<'a> {
    pub fn new(b: &Code, stage: &'a Stage, op: Op, routes: Vec<Route>) -> Self {
        let sums = routes.iter().filter(|route| matches!(route, Route::Summed(_))).count();
        let elements = stage.elements(&op.operands());
        let (pieces, inputs) = (stage.steps.len().div_ceil(STEPS_PER_PIECE).max(1), stage.inputs.len());
        let (mut homes, mut last_uses) = (vec![pieces - 1; elements.len()], vec![0; elements.len()]);
        for (at, step) in stage.steps.iter().enumerate() {
            let piece = at / STEPS_PER_PIECE;
            homes[inputs + at] = piece;
            for operand in stage.operands_of(step).iter().map(|operand| operand.number()) {
                (homes[operand], last_uses[operand]) = (homes[operand].min(piece), piece);
            }
        }
        let is_one_load = |value: usize| match stage.inputs.get(value) {
            Some(Input::Read { positions, .. }) => matches!(stride(positions), Some(0 | 1)),
            input => input.is_some(),
        };
        let mut spilled: Vec<usize> =
            (0..homes.len()).filter(|&at| last_uses[at] > homes[at] && !is_one_load(at)).collect();
        spilled.sort_by_key(|&value| homes[value]);
        let (mut slots, mut slot_count) = (FxHashMap::default(), sums);
        let (mut free, mut freed_after, mut piece) = (Vec::new(), vec![Vec::new(); pieces], 0);
        for value in spilled {
            freed_after[std::mem::replace(&mut piece, homes[value])..homes[value]]
                .iter_mut()
                .for_each(|x| free.append(x));
            let slot = free.pop().unwrap_or(slot_count);
            slot_count = slot_count.max(slot + 1);
            freed_after[last_uses[value]].push(slot);
            slots.insert(value, slot);
        }
        Self {
            stage,
            layout: Layout::new(b, stage, &elements, routes),
            elements,
            homes,
            slots,
            slot_count,
            pieces,
            sums,
            op,
        }
    }

    pub fn kept_bytes(&self) -> usize {
        self.slot_count * self.layout.slot_bytes
    }

    /// The functions to call, in order.
    pub fn define(&self, b: &Code, arrays: usize) -> Vec<String> {
        let mut writes: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        self.stage
            .writes
            .iter()
            .enumerate()
            .for_each(|(at, write)| writes.entry(write.value.number()).or_default().push(at));
        let types = [vec![Type::integer(64)], vec![Type::pointer(); 2 + arrays]].concat();
        let inlining = if self.pieces == 1 { Inlining::Always } else { Inlining::Never };
        let define = |number: usize| {
            let name = b.unit.fresh_name("stage");
            b.unit.define(&name, &types, inlining, self.op.loc(), |b, arguments| {
                let (&Layout { lanes, instances, .. }, inputs) = (&self.layout, self.stage.inputs.len());
                let first = b.mul(arguments[0], lanes);
                let first = if instances % lanes == 0 { first } else { b.min(first, instances - lanes) };
                let mut piece = Piece { body: self, b, number, first, arguments, known: FxHashMap::default() };
                let steps = (inputs + number * STEPS_PER_PIECE..self.homes.len()).take(STEPS_PER_PIECE);
                for value in steps.chain((0..inputs).filter(|&input| self.homes[input] == number)) {
                    piece.get(Signed::new(value));
                    writes.get(&value).into_iter().flatten().for_each(|&at| piece.write(at));
                }
                None
            });
            name
        };
        (0..self.pieces).map(define).collect()
    }
}

impl Piece<'_> {
    fn slot(&self, argument: usize, slot: usize, value: usize) -> Pointer {
        let address = self.b.advance(self.arguments[argument], slot * self.body.layout.slot_bytes, Type::integer(8));
        Pointer { address, element: self.body.elements[value] }
    }

    fn write(&mut self, number: usize) {
        let (b, layout, write) = (self.b, &self.body.layout, &self.body.stage.writes[number]);
        let (value, lanes) = (self.get(write.value), layout.lanes as i64);
        match layout.routes[number] {
            Route::Listed(slot) => b.store(self.slot(1, slot, write.value.number()), 0, value),
            Route::Direct => {
                let address = self.arguments[3 + self.body.op.operand_count() + write.result];
                let result = Pointer { address, element: self.body.elements[write.value.number()] };
                b.store(b.offset(result, self.first), write.positions[0], value);
            }
            Route::Summed(slot) => {
                let place = self.slot(2, slot, write.value.number());
                let before = b.load(place, 0, lanes);
                let mut sum = b.add(before, value);
                if layout.instances % layout.lanes != 0 {
                    let repeated = b.trunc(b.sub(b.mul(self.arguments[0], lanes), self.first), Type::integer(32));
                    sum = b.select(b.ge(b.lane_numbers(lanes, repeated.ty()), b.splat(repeated, lanes)), sum, before);
                }
                b.store(place, 0, sum);
            }
        }
    }

    fn get(&mut self, x: Signed) -> Value {
        if let Some(&known) = self.known.get(&x) {
            return known;
        }
        let (b, number) = (self.b, x.number());
        let value = match self.body.slots.get(&number).copied() {
            _ if x.is_negated() => b.neg(self.get(Signed::new(number))),
            Some(slot) if self.body.homes[number] < self.number => {
                b.load(self.slot(2, slot, number), 0, self.body.layout.lanes as i64)
            }
            slot => {
                let value = self.compute(number);
                slot.into_iter().for_each(|slot| b.store(self.slot(2, slot, number), 0, value));
                value
            }
        };
        *self.known.entry(x).or_insert(value)
    }

    fn compute(&mut self, number: usize) -> Value {
        let (b, stage, element) = (self.b, self.body.stage, self.body.elements[number]);
        let (lanes, first) = (self.body.layout.lanes as i64, self.first);
        let (array, positions) = match stage.inputs.get(number) {
            Some(Input::Constant(literal)) if literal.is_splat() => return b.bits(literal.bits(0), element, lanes),
            Some(Input::Constant(literal)) => return b.load(b.table(*literal), first, lanes),
            Some(Input::Read { operand, positions }) => {
                (Pointer { address: self.arguments[3 + operand], element }, positions)
            }
            None => {
                let step = &stage.steps[number - stage.inputs.len()];
                let operands: Vec<Value> = stage.operands_of(step).iter().map(|&operand| self.get(operand)).collect();
                let operator = &stage.operators[step.operator];
                return elementwise::emit(b, &operator.kind, &operands, operator.from, operator.to);
            }
        };
        self.read(array, positions)
    }

    fn read(&self, array: Pointer, positions: &[i64]) -> Value {
        let (b, layout, lanes) = (self.b, &self.body.layout, self.body.layout.lanes as i64);
        let Some(step) = stride(positions) else {
            let wide = |b: &Code, position: Value| b.zext(position, Type::integer(64));
            let gather = |b: &Code| {
                let own = b.offset(table(b, positions), self.first);
                vec![b.from_lanes(
                    &(0..lanes).map(|lane| b.load(array, wide(b, b.load(own, lane, 1)), 1)).collect::<Vec<_>>(),
                )]
            };
            // A grid's neighbours are consecutive, except at its edges.
            let own = (0..layout.groups()).map(|group| &positions[layout.instances_of(group)]);
            let starts: Vec<i64> = own.map(|own| if stride(own) == Some(1) { own[0] } else { -1 }).collect();
            if 2 * starts.iter().filter(|&&start| start >= 0).count() < starts.len() {
                return gather(b)[0];
            }
            let start = b.load(table(b, &starts), self.arguments[0], 1);
            let whole = |b: &Code| vec![b.load(array, wide(b, start), lanes)];
            return if starts.contains(&-1) {
                b.if_else(b.unlikely(b.lt(start, 0)), gather, whole)[0]
            } else {
                whole(b)[0]
            };
        };
        let start = b.offset(array, b.mul(self.first, step));
        match step {
            0 => b.splat(b.load(array, positions[0], 1), lanes),
            1 => b.load(start, positions[0], lanes),
            2 => {
                let [low, high] = [0, lanes - 1].map(|at| b.load(start, positions[0] + at, lanes));
                b.shuffle(
                    low,
                    high,
                    &(0..lanes).map(|at| (2 * at + i64::from(2 * at >= lanes)) as i32).collect::<Vec<_>>(),
                )
            }
            _ => b.from_lanes(&(0..lanes).map(|lane| b.load(start, positions[0] + lane * step, 1)).collect::<Vec<_>>()),
        }
    }
}
