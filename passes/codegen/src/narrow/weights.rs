//! From stored codes to panels, and from a panel's words to the vectors that the products take.

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::op;
use hloc_dialects::ops::contraction::merge;
use hloc_dialects::ops::narrow::{CODES, Product};

use super::Nest;
use super::columns::{Panel, Span};
use crate::builder::{Code, Pointer, register_type};
use crate::dense::access::{locate, step};
use crate::elementwise::emit_values;
use crate::formulas::{Cursor, transpose};

/// How far ahead codes are fetched, in bytes. Weights are read once in a call, so they come from memory.
const FETCHED_AHEAD: i64 = 1536;
/// From the bottom of a lane to its top nibble.
pub const RAISED_BITS: i32 = 28;
/// The steps in one trip of a loop over raised codes.
pub const RAISED_STEPS: i64 = 32;

/// One group of a panel.
pub struct Group {
    pub words: Pointer,
    /// For each vector of columns, the value of each side.
    pub sides: Vec<Vec<Value>>,
}

impl Nest<'_> {
    pub(super) fn load_sides(&self, b: &Code, panel: Panel, group: Value) -> Vec<Vec<Value>> {
        let width = self.packing.width;
        let side = |side: usize| {
            if self.plan.is_packed(side) {
                let at = step(b, self.buffers[side], b.add(b.mul(self.place_of(b, panel), self.groups), group), width);
                b.prefetch(at, FETCHED_AHEAD / 4 / at.element.bytes());
                return (0..self.vectors).map(|vector| b.load(at, vector * self.lanes, self.lanes)).collect();
            }
            let start = locate(b, self.at_batch(b, side, panel.batch), self.roles.groups, side, group);
            self.with_spans(b, panel, &|b, spans| {
                spans.iter().map(|&span| self.load_span(b, side, start, span)).collect()
            })
        };
        let sides: Vec<Vec<Value>> = self.sides().map(side).collect();
        (0..self.vectors as usize).map(|vector| sides.iter().map(|side| side[vector]).collect()).collect()
    }

    /// The weight, and the scale if there is one.
    fn decoded(&self, b: &Code, group: &Group, vector: i64, code: Value) -> Vec<Value> {
        let block = self.op.region(1).block();
        let given = [code].into_iter().chain(group.sides[vector as usize].iter().copied());
        emit_values(b, block, &mut block.arguments().into_iter().zip(given).collect(), &block.returned(), self.lanes)
    }

    pub(super) fn scale(&self, b: &Code, group: &Group, vector: i64) -> Option<Value> {
        let code = self.op.region(1).block().argument(0).element();
        self.decoded(b, group, vector, b.bits(0, code, self.lanes)).get(1).copied()
    }

    pub(super) fn steps_per_word(&self) -> i64 {
        self.packing.run / self.packing.product.depth()
    }

    /// Asks for the codes that come well after those of `count` steps from `first`.
    pub(super) fn fetch_ahead(&self, b: &Code, group: &Group, first: Value, count: i64) {
        let step_bytes = self.packing.width * self.packing.word_bytes() / self.steps_per_word();
        if self.plan.is_packed(CODES) {
            let here = step(b, group.words, first, step_bytes);
            (0..count * step_bytes).step_by(64).for_each(|at| b.prefetch(here, FETCHED_AHEAD + at));
        }
    }

    /// Asks at once for what lies too near the start of a packed panel to be fetched ahead.
    pub(super) fn fetch_start(&self, b: &Code, panel: Panel, codes: Pointer) {
        b.for_range(0, FETCHED_AHEAD, 64, |b, at| b.prefetch(b.offset(codes, at), 0));
        for side in self.sides().filter(|&side| self.plan.is_packed(side)) {
            let start = step(b, self.buffers[side], self.place_of(b, panel), self.groups * self.packing.width);
            (0..FETCHED_AHEAD / 4).step_by(64).for_each(|at| b.prefetch(start.cast(Element::U8), at));
        }
    }

    /// The unscaled weights for step `first + later` of a group, where `first` begins a word.
    pub(super) fn weights(&self, b: &Code, group: &Group, (first, later): (Value, i64), vector: i64) -> Value {
        let (packing, lanes, per_word) = (self.packing, self.lanes, self.steps_per_word());
        let row_bytes = packing.width * packing.word_bytes();
        let row = step(b, group.words, first, row_bytes / per_word);
        let at = b.offset(row, later / per_word * row_bytes + vector * lanes * packing.word_bytes());
        let (element, words) = (self.buffers[CODES].element, || b.load(at.cast(Element::I32), 0, lanes));
        let extend = |x: Value, bits: u32| {
            if packing.is_signed { b.sext(x, Type::integer(bits)) } else { b.zext(x, Type::integer(bits)) }
        };
        let bit = packing.bit_of(later % per_word * packing.product.depth());
        let code = match (packing.product, packing.bits) {
            (Product::Float, _) if per_word == 1 && element.is_float() => b.load(at.cast(element), 0, lanes),
            (Product::Float, _) if per_word == 1 => extend(b.load(at.cast(element), 0, lanes), 32),
            (Product::Float, _) if element.is_float() => b.trunc(b.lshr(words(), bit), register_type(element, 1)),
            (Product::Float, bits) if packing.is_signed => b.ashr(b.shl(words(), 32 - bit - bits), 32 - bits),
            (Product::Float, bits) => b.and(b.lshr(words(), bit), (1i64 << bits) - 1),
            (Product::Pairs, 4) => return b.and(b.lshr(words(), bit), 0x000F_000F),
            (Product::Pairs, 8) => {
                return b.bitcast(extend(b.load(at, 0, 2 * lanes), 16), register_type(Element::I32, lanes));
            }
            (_, 4) => return b.and(b.lshr(words(), bit), 0x0F0F_0F0F),
            _ => return words(),
        };
        self.decoded(b, group, vector, code)[0]
    }

    /// Whether a weight, before its scale, is just its code.
    pub(super) fn only_converts(&self) -> bool {
        let block = self.op.region(1).block();
        block.returned()[0].made_by(op::CONVERT).is_some_and(|op| op.operand(0) == block.argument(0))
    }

    /// Whether the weights are just signed nibbles, on a CPU where two shifts cost much more than a mask.
    pub(super) fn can_raise_codes(&self, target: &MachineModel) -> bool {
        self.is_float()
            && self.packing.bits == 4
            && self.packing.is_signed
            && self.only_converts()
            && target.has_feature("avx2")
    }

    /// [`weights`](Self::weights) times two to the [`RAISED_BITS`].
    pub(super) fn raised_weights(&self, b: &Code, group: &Group, (first, later): (Value, i64), vector: i64) -> Value {
        let (row_bytes, lanes, byte) = (4 * self.packing.width, self.lanes, later % 8 / 2);
        let (row, at) = (step(b, group.words, first, row_bytes / 8), later / 8 * row_bytes + 4 * vector * lanes);
        let ty = register_type(Element::I32, lanes);
        let words = |at: i64| b.bitcast(b.load(row, at, 4 * lanes), ty);
        let halves = |x: Value| b.bitcast(x, Type::vector(2 * lanes, Type::integer(16)));
        // A load that starts off the words has a high nibble on top already, or a low one at the start of the upper half.
        let (is_high, top) = (later % 2 == 1, -1 << RAISED_BITS);
        let moved = at + byte - if is_high { 3 } else { 2 };
        let rows = if self.steps() % RAISED_STEPS == 0 { RAISED_STEPS / 8 } else { later / 8 + 1 };
        let raised = if moved < 0 || moved + 4 * lanes > rows * row_bytes {
            b.and(b.shl(words(at), i64::from(RAISED_BITS) - later % 8 * 4), top)
        } else if is_high {
            b.and(words(moved), top)
        } else {
            // Unlike a shift, a product takes its operand from memory.
            b.bitcast(b.mul(halves(words(moved)), halves(b.int(1 << RAISED_BITS, ty))), ty)
        };
        b.sitofp(raised, Element::F32.ty())
    }

    /// Writes a whole vector for each step. Float weights are scaled.
    pub(super) fn decode_panel(&self, b: &Code, panel: Panel, codes: Pointer, to: Pointer) {
        let (width, steps) = (self.packing.width, self.steps());
        b.repeat(self.groups, |b, number| {
            let words = step(b, codes, number, self.panel_bytes() / self.groups);
            let (group, to) =
                (Group { words, sides: self.load_sides(b, panel, number) }, step(b, to, number, steps * width));
            let scale = |vector: i64| self.scale(b, &group, vector).filter(|_| self.is_float());
            let scales: Vec<Option<Value>> = (0..self.vectors).map(scale).collect();
            super::tile::fold_steps(b, steps, self.steps_per_word().max(4), &[], &|b, first, count, _| {
                self.fetch_ahead(b, &group, first, count);
                for (later, vector) in (0..count).flat_map(|later| (0..self.vectors).map(move |at| (later, at))) {
                    let weights = self.weights(b, &group, (first, later), vector);
                    let weights = scales[vector as usize].map_or(weights, |scale| b.mul(weights, scale));
                    b.store(step(b, to, first, width), later * width + vector * self.lanes, weights);
                }
                vec![]
            });
        });
    }

    /// Does for `count` panels from `first` what the compiler does for a constant.
    pub(super) fn lay_out_codes(&self, b: &Code, first: Panel, count: Value, to: Pointer) {
        if self.plan.is_packed(CODES) {
            return;
        }
        let (run, row_bytes) = (self.packing.run, self.packing.width * self.packing.word_bytes());
        let lies_along = matches!(&merge(self.roles.within, CODES..=CODES)[..], [only] if only.strides[CODES] == 1);
        let squares = if lies_along { self.group / run / self.lanes * self.lanes } else { 0 };
        b.repeat(self.groups, |b, group| {
            let from = locate(b, self.at_batch(b, CODES, first.batch), self.roles.groups, CODES, group);
            let to = step(b, to, group, self.words * row_bytes);
            let each_span = |b: &Code, word: Value, body: &dyn Fn(&Code, Span, Pointer)| {
                b.repeat(count, |b, at| {
                    let to = step(b, step(b, to, at, self.panel_bytes()), word, row_bytes);
                    self.with_spans(b, Panel { number: b.add(first.number, at), ..first }, &|b, spans| {
                        let places = (0..).map(|vector| b.offset(to, vector * row_bytes / self.vectors));
                        spans.iter().zip(places).for_each(|(&span, to)| body(b, span, to));
                        vec![]
                    });
                });
            };
            b.for_range(0, squares, self.lanes, |b, word| {
                each_span(b, word, &|b, span, to| self.transpose_words(b, step(b, from, word, run), span, to));
            });
            let interleave = |b: &Code, word: Value, codes: i64| {
                each_span(b, word, &|b, span, to| self.interleave_codes(b, from, (word, codes), span, to));
            };
            b.for_range(squares, self.group / run, 1, |b, word| interleave(b, word, run));
            if self.group % run > 0 {
                interleave(b, b.index(self.group / run), self.group % run);
            }
        });
    }

    fn biased(&self, b: &Code, codes: Value) -> Value {
        if self.packing.bias == 0 { codes } else { b.xor(codes, -128) }
    }

    /// A square of words, from columns whose codes are neighbours.
    fn transpose_words(&self, b: &Code, from: Pointer, span: Span, to: Pointer) {
        let word = Element::signed(8 * self.packing.word_bytes() as u32).expect("a word is an integer");
        let (cursor, ty) = (Cursor::new(b), register_type(word, self.lanes));
        let column = |lane: i64| {
            if lane >= span.count {
                return b.int(0, ty);
            }
            let at = self.column(b, CODES, from, b.add(span.first, lane));
            b.prefetch(at, 256);
            b.bitcast(self.biased(b, b.load(at, 0, self.lanes * self.packing.run)), ty)
        };
        let rows = transpose((0..self.lanes).map(|lane| cursor.flow().number(column(lane), word)).collect());
        (0..).zip(rows).for_each(|(at, row)| b.store(to.cast(word), at * self.packing.width, row.value));
    }

    /// One row of words, of which only the first `codes` codes exist.
    fn interleave_codes(&self, b: &Code, from: Pointer, (word, codes): (Value, i64), span: Span, to: Pointer) {
        let (run, lanes) = (self.packing.run, self.lanes);
        let row = |index: i64| {
            let depth = b.add(b.mul(word, run), index.min(codes - 1));
            self.load_span(b, CODES, locate(b, from, self.roles.within, CODES, depth), span)
        };
        let rows = b.concatenate(&(0..run).map(row).collect::<Vec<_>>());
        let picks: Vec<i32> = (0..run * lanes).map(|at| (at % run * lanes + at / run) as i32).collect();
        b.store(to.cast(from.element), 0, self.biased(b, b.shuffle(rows, rows, &picks)));
    }
}
