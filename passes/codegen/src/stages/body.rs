//! The code of one stage for one group of instances.
//!
//! LLVM's time grows faster than a function's length, so the steps are cut into pieces. What a later piece needs
//! goes through the workspace. Each piece takes the first instance, where to write, where to spill, and the operands.

use hloc_dialects::ir::{Element, Literal, Loc, Op, Shape, Type, Value};
use hloc_dialects::ops::stages::{Input, Signed, Stage};
use rustc_hash::FxHashMap;

use super::Layout;
use crate::builder::{Code, Inlining, Pointer};
use crate::elementwise;

const STEPS_PER_PIECE: usize = 256;

pub struct Body<'a> {
    stage: &'a Stage,
    elements: Vec<Element>,
    pub layout: Layout,
    /// The first piece that has each value.
    homes: Vec<usize>,
    slots: FxHashMap<usize, usize>,
    slot_count: usize,
    pieces: usize,
    loc: Loc,
}

/// One piece while it is written.
struct Piece<'a> {
    body: &'a Body<'a>,
    b: &'a Code,
    number: usize,
    arguments: &'a [Value],
    known: FxHashMap<Signed, Value>,
}

/// The distance between neighbours, if it is always the same.
fn stride(positions: &[i64]) -> Option<i64> {
    let stride = positions.get(1).map_or(0, |second| second - positions[0]);
    positions.windows(2).all(|pair| pair[1] - pair[0] == stride).then_some(stride)
}

impl<'a> Body<'a> {
    pub fn new(b: &Code, stage: &'a Stage, op: Op) -> Self {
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
        let (mut slots, mut slot_count) = (FxHashMap::default(), 0);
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
            layout: Layout::new(b, stage, &elements),
            elements,
            homes,
            slots,
            slot_count,
            pieces,
            loc: op.loc(),
        }
    }

    pub fn spilled_bytes(&self) -> usize {
        self.slot_count * self.layout.slot_bytes
    }

    /// The functions to call, in order.
    pub fn define(&self, b: &Code, operands: &[Pointer]) -> Vec<String> {
        let mut writes: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        self.stage
            .writes
            .iter()
            .enumerate()
            .for_each(|(at, write)| writes.entry(write.value.number()).or_default().push(at));
        let types = [vec![Type::integer(64)], vec![Type::pointer(); 2 + operands.len()]].concat();
        let inlining = if self.pieces == 1 { Inlining::Always } else { Inlining::Never };
        let define = |number: usize| {
            let name = b.unit.fresh_name("stage");
            b.unit.define(&name, &types, inlining, self.loc, |b, arguments| {
                let (mut piece, inputs) =
                    (Piece { body: self, b, number, arguments, known: FxHashMap::default() }, self.stage.inputs.len());
                let steps = (inputs + number * STEPS_PER_PIECE..self.homes.len()).take(STEPS_PER_PIECE);
                for value in steps.chain((0..inputs).filter(|&input| self.homes[input] == number)) {
                    piece.get(Signed::new(value));
                    for &at in writes.get(&value).into_iter().flatten() {
                        let written = piece.get(self.stage.writes[at].value);
                        b.store(piece.slot(1, at, value), 0, written);
                    }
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
        let (lanes, first) = (self.body.layout.lanes as i64, self.arguments[0]);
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
        let each_lane = |load: &dyn Fn(i64) -> Value| b.from_lanes(&(0..lanes).map(load).collect::<Vec<_>>());
        match stride(positions) {
            Some(0) => b.splat(b.load(array, positions[0], 1), lanes),
            Some(1) => b.load(b.offset(array, first), positions[0], lanes),
            Some(stride) => {
                let start = b.offset(array, b.mul(first, stride));
                each_lane(&|lane| b.load(start, positions[0] + lane * stride, 1))
            }
            None => {
                let table =
                    b.table(Literal::from_ints(&Shape::new(&[positions.len() as i64], Element::I32), positions));
                let own = b.offset(table, first);
                each_lane(&|lane| b.load(array, b.zext(b.load(own, lane, 1), Type::integer(64)), 1))
            }
        }
    }
}
