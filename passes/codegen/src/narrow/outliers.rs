//! Prepares activations for [`Product::Bytes`], by setting aside the few that could overflow 16 bits.
//!
//! Codes are unsigned, and `pmaddubsw` adds two neighbouring products. That cannot saturate while the two activations
//! add up to at most 128 in size. Its results are then summed over a run of steps, modulo 2^16, from an offset that
//! takes [`MIDDLE_CODE`] from each code. Such a sum is exact while the squares of its activations stay within the
//! run's [limit](hloc_dialects::ops::narrow::Limits).
//!
//! Rounded activations are mostly small, so few break these rules. Where many would, all are widened instead.

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::contraction::{ceil_div, round_up};
use hloc_dialects::ops::narrow::{LONG_RUN, Limits, MIDDLE_CODE, Product, SHORT_RUN};

use super::activations::Chunk;
use super::products::multiply_byte_pairs;
use super::{Nest, Workspace};
use crate::builder::{Code, IntTest, Pointer, register_type};
use crate::dense::access::step;
use crate::formulas::Cursor;

/// How much of their limits long runs, and short ones, may use on average and still save more than their outliers cost.
const MOST_PERCENT: [i64; 2] = [38, 60];

/// What was found out about one group of a strip. All are in words.
#[derive(Clone, Copy)]
pub struct Survey {
    /// The steps of a run, or 0 if the activations are widened.
    pub run: Pointer,
    /// Of the row that has the most. The other rows are filled up with zeros.
    pub outlier_count: Pointer,
    /// `[long run, row, short run]`. A long run has the offset of its second half.
    pub offsets: Pointer,
    /// `[number, row]`, each with four activations, and then the byte of the group's codes at which their step begins.
    pub outliers: Pointer,
    /// In place of the outliers: `[long run, row, even or odd, step]`, with two activations in each word.
    pub widened: Pointer,
}

/// The signed bytes in the low and in the high halves of 16-bit lanes.
fn halves(b: &Code, pairs: Value) -> [Value; 2] {
    [b.ashr(b.shl(pairs, 8), 8), b.ashr(pairs, 8)]
}

fn as_bytes(b: &Code, pairs: Value) -> Value {
    b.bitcast(pairs, register_type(Element::I8, 4 * LONG_RUN))
}

fn sums(b: &Code, pairs: Value) -> Value {
    let bytes = as_bytes(b, pairs);
    multiply_byte_pairs(b, [b.int(1, bytes.ty()), bytes])
}

/// The unsigned sums of their squares. Those with -128 come out too large, which is safe.
fn squares(b: &Code, pairs: Value) -> Value {
    let bytes = as_bytes(b, pairs);
    multiply_byte_pairs(b, [b.max(bytes, b.neg(bytes)); 2])
}

fn saturate(b: &Code, pairs: Value) -> Value {
    b.icmp(IntTest::Ugt, b.add(sums(b, pairs), 128), 256)
}

fn as_words(b: &Code, pairs: Value) -> Value {
    b.bitcast(pairs, register_type(Element::I32, LONG_RUN))
}

fn sum_halves(b: &Code, unsigned: Value) -> Value {
    b.add(b.and(unsigned, 0xFFFF), b.lshr(unsigned, 16))
}

/// For each pair of a long run, the total of those in the same half of their steps, from the start of its own run.
fn running(b: &Code, pairs: Value, is_long: Value, add: impl Fn(Value, Value) -> Value) -> Value {
    let moved = |x: Value, from: &dyn Fn(i64) -> Option<i64>| {
        let pick = |lane: i64| from(lane / 2).map_or(2 * LONG_RUN, |step| 2 * step + lane % 2) as i32;
        b.shuffle(x, b.int(0, x.ty()), &(0..2 * LONG_RUN).map(pick).collect::<Vec<_>>())
    };
    let within = |x: Value, back: i64| add(x, moved(x, &|step| (step % SHORT_RUN >= back).then_some(step - back)));
    let short = (0..SHORT_RUN.ilog2()).map(|power| 1 << power).fold(pairs, within);
    let earlier = moved(short, &|step| (step >= SHORT_RUN).then_some(SHORT_RUN - 1));
    add(short, b.and(earlier, b.sext(is_long, Type::integer(16))))
}

impl Nest<'_> {
    /// A row or two wait for the codes to come from memory, so nothing is to be gained.
    pub(super) fn always_widens(&self) -> bool {
        self.has_few_rows()
    }

    /// Each step of a row can have two outliers.
    fn survey_words(&self) -> i64 {
        round_up(2 + self.height * self.steps() / SHORT_RUN + 4 * self.height * self.steps(), 16) | 16
    }

    pub(super) fn survey_bytes(&self, rows: i64) -> i64 {
        let surveys =
            if self.packing.product == Product::Bytes { ceil_div(rows, self.height) * self.groups } else { 0 };
        4 * surveys * self.survey_words()
    }

    /// For the strip whose first row is `first`.
    pub(super) fn survey(&self, b: &Code, first: Value, group: Value, workspace: &Workspace) -> Survey {
        let number = b.add(b.mul(b.udiv(first, self.height), self.groups), group);
        let run = step(b, workspace.surveys, number, self.survey_words());
        let outliers = b.offset(run, 2 + self.height * self.steps() / SHORT_RUN);
        Survey { run, outlier_count: b.offset(run, 1), offsets: b.offset(run, 2), outliers, widened: outliers }
    }

    pub(super) fn survey_activations(&self, b: &Code, chunk: Chunk, workspace: &Workspace) {
        let limits = self.buffers[self.epilogue_inputs().start - 1].cast(Element::I32);
        let group_limits = self.steps() / LONG_RUN * Limits::WORDS;
        b.for_range(0, chunk.rows, self.height, |b, first| {
            b.repeat(self.groups, |b, group| {
                let patch = Patch {
                    nest: self,
                    start: step(b, self.activations(b, chunk, first, workspace), group, self.steps()),
                    rows: b.min(b.sub(chunk.rows, first), self.height),
                    corrections: b.offset(step(b, workspace.corrections, first, self.groups), group),
                    limits: step(b, limits, b.add(b.mul(chunk.batch, self.groups), group), group_limits),
                    survey: self.survey(b, first, group, workspace),
                };
                if self.always_widens() {
                    return patch.widen(b);
                }
                let run = patch.best_run(b);
                b.store(patch.survey.run, 0, b.trunc(run, Type::integer(32)));
                b.when(b.ne(run, 0), |b| patch.set_outliers_aside(b, b.eq(run, LONG_RUN)));
                b.when(b.eq(run, 0), |b| patch.widen(b));
            });
        });
    }
}

/// The copied activations of one group of a strip.
struct Patch<'a> {
    nest: &'a Nest<'a>,
    start: Pointer,
    rows: Value,
    corrections: Pointer,
    limits: Pointer,
    survey: Survey,
}

impl Patch<'_> {
    fn words(&self, b: &Code, row: Value, first: Value) -> Pointer {
        b.offset(step(b, self.start, row, self.nest.row_bytes() / 4), first)
    }

    /// Of the long run that begins at step `first`.
    fn pairs(&self, b: &Code, row: Value, first: Value) -> Value {
        b.load(self.words(b, row, first).cast(Element::I16), 0, 2 * LONG_RUN)
    }

    fn limits(&self, b: &Code, first: Value) -> Pointer {
        step(b, self.limits, b.udiv(first, LONG_RUN), Limits::WORDS)
    }

    /// Takes from a row's sums what [`MIDDLE_CODE`] adds to them, for activations with this `total` that get no offset.
    fn correct(&self, b: &Code, row: Value, total: Value) {
        let correction = step(b, self.corrections, row, self.nest.groups);
        b.store(correction, 0, b.sub(b.load(correction, 0, 1), b.mul(total, MIDDLE_CODE)));
    }

    /// Only the speed depends on this.
    fn best_run(&self, b: &Code) -> Value {
        let zeros = [LONG_RUN, Limits::WORDS].map(|lanes| b.bits(0, Element::F32, lanes));
        let totals = b.fold_range((0, self.nest.steps(), LONG_RUN), &zeros, |b, first, totals| {
            let used = b.fold_range((0, self.rows, 1), &[b.bits(0, Element::I32, LONG_RUN)], |b, row, used| {
                vec![b.add(used[0], sum_halves(b, as_words(b, squares(b, self.pairs(b, row, first)))))]
            });
            let parts = [used[0], sum_halves(b, b.load(self.limits(b, first), 0, Limits::WORDS))];
            totals.iter().zip(parts).map(|(&total, part)| b.add(total, b.sitofp(part, Element::F32.ty()))).collect()
        });
        let used = b.div(b.sum_lanes(totals[0]), b.sitofp(self.rows, Element::F32.ty()));
        let allowed = [b.extract(totals[1], 2), b.sum_lanes(b.subvector(totals[1], 0, 2))];
        let [long, short] = [0, 1].map(|at| b.le(used, b.mul(allowed[at], MOST_PERCENT[at] as f64 / 100.0)));
        b.select(long, b.index(LONG_RUN), b.select(short, b.index(SHORT_RUN), 0))
    }

    fn widen(&self, b: &Code) {
        b.repeat(self.rows, |b, row| {
            b.for_range(0, self.nest.steps(), LONG_RUN, |b, first| {
                let to = step(b, step(b, self.survey.widened, first, 2 * self.nest.height), row, 2 * LONG_RUN);
                for (at, half) in (0..).zip(halves(b, self.pairs(b, row, first))) {
                    b.store(to, at * LONG_RUN, as_words(b, half));
                }
            });
            self.correct(b, row, self.nest.total(b, self.words(b, row, b.index(0)).cast(Element::I8), self.nest.group));
        });
    }

    fn set_outliers_aside(&self, b: &Code, is_long: Value) {
        let most = b.fold_range((0, self.rows, 1), &[b.index(0)], |b, row, most| {
            let count = b.fold_range((0, self.nest.steps(), LONG_RUN), &[b.index(0)], |b, first, count| {
                let pairs = self.pairs(b, row, first);
                let is_unsafe = b.any(b.or(saturate(b, pairs), self.overflow(b, pairs, first, is_long)));
                let split = |b: &Code| self.split(b, (row, first), is_long, count[0]);
                let kept = b.if_else(b.unlikely(is_unsafe), split, |_| vec![pairs, count[0]]);
                let totals = running(b, sums(b, kept[0]), is_long, |x, y| b.add(x, y));
                let offsets = as_words(b, b.mul(totals, -MIDDLE_CODE));
                let to = step(b, self.survey.offsets, b.add(b.mul(b.udiv(first, LONG_RUN), self.nest.height), row), 2);
                b.store(to, 0, b.shuffle(offsets, offsets, &[SHORT_RUN as i32 - 1, LONG_RUN as i32 - 1]));
                vec![kept[1]]
            });
            let clear = |b: &Code, number: Value, row: Value| {
                b.store(self.outlier(b, number, row), 0, b.bits(0, Element::I32, 2))
            };
            b.for_range(count[0], most[0], 1, |b, number| clear(b, number, row));
            b.for_range(most[0], count[0], 1, |b, number| {
                for other in (0..self.nest.height).map(|other| b.index(other)) {
                    b.when(b.ne(other, row), |b| clear(b, number, other));
                }
            });
            vec![b.max(most[0], count[0])]
        });
        b.store(self.survey.outlier_count, 0, b.trunc(most[0], Type::integer(32)));
    }

    /// Which of the `pairs` from step `first` come after their run has passed its limit.
    fn overflow(&self, b: &Code, pairs: Value, first: Value, is_long: Value) -> Value {
        let limits = b.load(self.limits(b, first), b.select(is_long, b.index(2), 0), 2);
        let limits =
            b.shuffle(limits, limits, &(0..LONG_RUN).map(|step| (step / SHORT_RUN) as i32).collect::<Vec<_>>());
        let used = running(b, squares(b, pairs), is_long, |x, y| b.value("llvm.intr.uadd.sat", &[x, y], x.ty()));
        b.icmp(IntTest::Ugt, used, b.bitcast(limits, pairs.ty()))
    }

    /// Leaves what is safe of a long run in its place, and lists the rest. Gives what is left, and the row's new count.
    fn split(&self, b: &Code, (row, first): (Value, Value), is_long: Value, count: Value) -> Vec<Value> {
        let pairs = self.pairs(b, row, first);
        let saturating = b.select(saturate(b, pairs), b.and(pairs, -0x100), 0);
        let pairs = b.xor(pairs, saturating);
        let overflowing = b.select(self.overflow(b, pairs, first, is_long), pairs, 0);
        let kept = b.xor(pairs, overflowing);
        b.store(self.words(b, row, first).cast(Element::I16), 0, kept);
        // The two kinds are listed apart, since together they could saturate again.
        let list = |count: Value, part: Value| self.list(b, (row, first), as_words(b, part), count);
        vec![kept, [saturating, overflowing].into_iter().fold(count, list)]
    }

    fn outlier(&self, b: &Code, number: Value, row: Value) -> Pointer {
        step(b, self.survey.outliers, b.add(b.mul(number, self.nest.height), row), 2)
    }

    /// Appends those `words` of a long run that are not zero to the row's `count` outliers. Gives the new count.
    fn list(&self, b: &Code, (row, first): (Value, Value), words: Value, count: Value) -> Value {
        let append = |b: &Code, state: &[Value]| {
            let (mask, count) = (state[0], state[1]);
            let at = Cursor::new(b).flow().number(mask, Element::I64).count_zeros("cttz").value;
            let (word, to) = (b.extract(words, at), self.outlier(b, count, row));
            b.store(to, 0, word);
            b.store(to, 1, b.trunc(b.mul(b.add(first, at), 4 * self.nest.packing.width), word.ty()));
            self.correct(b, row, b.sum_lanes(b.sext(b.bitcast(word, register_type(Element::I8, 4)), word.ty())));
            vec![b.and(mask, b.sub(mask, 1)), b.add(count, 1)]
        };
        let mask = b.zext(b.bitcast(b.ne(words, 0), Type::integer(LONG_RUN as u32)), count.ty());
        b.while_loop(&[mask, count], |b, state| b.ne(state[0], 0), append)[1]
    }
}
