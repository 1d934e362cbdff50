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
use super::pairs::*;
use super::tile::fold_steps;
use super::{Nest, Workspace};
use crate::builder::{Code, Pointer, register_type};
use crate::dense::access::step;

/// How much of their limits long runs, and short ones, may use on average and still save more than their outliers cost.
const MOST_PERCENT: [i64; 2] = [50, 70];
/// Past this root mean square, too many pairs saturate, whatever the limits.
const MOST_SIZE: i64 = 55;
/// An outlier is a word of four activations, then its step and its row, each times the width of a panel.
pub const STEP: i64 = 1;
pub const ROW: i64 = 2;
const OUTLIER_WORDS: i64 = 3;

/// What was found out about one group of a strip. All are in words.
#[derive(Clone, Copy)]
pub struct Survey {
    /// The steps of a run, or 0 if the activations are widened.
    pub run: Pointer,
    pub outlier_count: Pointer,
    /// `[row, short run]`
    offsets: Pointer,
    short_runs: i64,
    outliers: Pointer,
    /// In place of the outliers: `[long run, row, even or odd, step]`, with two activations in each word.
    pub widened: Pointer,
}

impl Survey {
    /// Of the run that begins at step `first`.
    pub fn offset(&self, b: &Code, row: Value, first: Value) -> Pointer {
        step(b, b.offset(self.offsets, b.udiv(first, SHORT_RUN)), row, self.short_runs)
    }

    pub fn outlier(&self, b: &Code, number: Value) -> Pointer {
        step(b, self.outliers, number, OUTLIER_WORDS)
    }
}

impl Nest<'_> {
    /// A row or two wait for the codes to come from memory, so nothing is to be gained.
    pub(super) fn always_widens(&self) -> bool {
        self.has_few_rows()
    }

    /// Each step of a row can have two outliers, and one more entry is written but not counted.
    fn survey_words(&self) -> i64 {
        let steps = self.height * self.steps();
        round_up(2 + steps / SHORT_RUN + OUTLIER_WORDS * (2 * steps + 1), 16) | 16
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
        let short_runs = self.steps() / SHORT_RUN;
        let outliers = b.offset(run, 2 + self.height * short_runs);
        Survey {
            run,
            outlier_count: b.offset(run, 1),
            offsets: b.offset(run, 2),
            short_runs,
            outliers,
            widened: outliers,
        }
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
        let short = b.and(short, b.le(used, (self.nest.group * MOST_SIZE.pow(2)) as f64));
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

    /// The list first holds the long runs that are over their limits, and each entry then becomes one outlier. A branch
    /// for each run would be mispredicted too often.
    fn set_outliers_aside(&self, b: &Code, is_long: Value) {
        let examine_all = |b: &Code, first: Value, steps: i64, count: &[Value]| {
            let limits = self.run_limits(b, first, steps / LONG_RUN, is_long);
            b.fold_range((0, self.rows, 1), count, |b, row, count| {
                let runs = (0..steps).step_by(LONG_RUN as usize).map(|later| self.pairs(b, row, b.add(first, later)));
                vec![self.examine(b, (row, first), &runs.collect::<Vec<_>>(), (limits, is_long), count[0])]
            })
        };
        let count = fold_steps(b, self.nest.steps(), RUNS_AT_ONCE * LONG_RUN, &[b.index(0)], &examine_all)[0];
        let take =
            |b: &Code, state: &[Value]| vec![b.add(state[0], 1), self.take_outlier(b, state[0], is_long, state[1])];
        let count = b.while_loop(&[b.index(0), count], |b, state| b.lt(state[0], state[1]), take)[1];
        b.store(self.survey.outlier_count, 0, b.trunc(count, Type::integer(32)));
    }

    /// Of so many long `runs` from step `first`, in the order of [`totals`].
    fn run_limits(&self, b: &Code, first: Value, runs: i64, is_long: Value) -> Value {
        let start = b.offset(self.limits(b, first), b.select(is_long, b.index(2), 0));
        let each = (0..RUNS_AT_ONCE).map(|run| b.load(start, run.min(runs - 1) * Limits::WORDS, 2));
        let all = b.concatenate(&each.collect::<Vec<_>>());
        b.bitcast(b.shuffle(all, all, &[0, 2, 4, 6, 1, 3, 5, 7]), register_type(Element::I16, 2 * LONG_RUN))
    }

    /// Stores the offsets of the long `runs` from step `first`, and lists those that are over their limits after `count`
    /// entries. Gives the new count.
    fn examine(
        &self,
        b: &Code,
        (row, first): (Value, Value),
        runs: &[Value],
        (limits, is_long): (Value, Value),
        count: Value,
    ) -> Value {
        let sums: Vec<Value> = runs.iter().map(|&pairs| sums(b, pairs)).collect();
        let offsets = as_words(b, b.mul(totals(b, &sums, is_long, |x, y| b.add(x, y)), -MIDDLE_CODE));
        let in_order = b.shuffle(offsets, offsets, &[0, 4, 1, 5, 2, 6, 3, 7][..2 * runs.len()]);
        b.store(self.survey.offset(b, row, first), 0, in_order);

        let over = b.zext(b.bitcast(over_limits(b, runs, limits, is_long), Type::integer(16)), count.ty());
        (0..runs.len() as i64).fold(count, |count, run| {
            let entry = self.survey.outlier(b, count);
            b.store(entry, STEP, b.trunc(b.add(first, run * LONG_RUN), Type::integer(32)));
            b.store(entry, ROW, b.trunc(row, Type::integer(32)));
            let own_totals = (0b11 | 0b11 << (2 * RUNS_AT_ONCE)) << (2 * run);
            b.add(count, b.zext(b.ne(b.and(over, own_totals), 0), count.ty()))
        })
    }

    /// Turns entry `number` into an outlier of its run, and examines the rest of that again.
    fn take_outlier(&self, b: &Code, number: Value, is_long: Value, count: Value) -> Value {
        let entry = self.survey.outlier(b, number);
        let [row, first] = [ROW, STEP].map(|field| b.zext(b.load(entry, field, 1), count.ty()));
        let (pairs, limits) = (self.pairs(b, row, first), self.run_limits(b, first, 1, is_long));
        let Split { kept, step, word } = split(b, pairs, limits, is_long);
        b.store(self.words(b, row, first).cast(Element::I16), 0, kept);
        b.store(entry, 0, word);
        for (field, at) in [(STEP, b.add(b.trunc(first, word.ty()), step)), (ROW, b.trunc(row, word.ty()))] {
            b.store(entry, field, b.mul(at, self.nest.packing.width));
        }
        self.correct(b, row, b.sum_lanes(b.sext(b.bitcast(word, register_type(Element::I8, 4)), word.ty())));
        self.examine(b, (row, first), &[kept], (limits, is_long), count)
    }
}
