//! The sums of a tile for [`Product::Bytes`](hloc_dialects::ops::narrow::Product::Bytes), on surveyed activations.

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::narrow::{LONG_RUN, SHORT_RUN};

use super::outliers::{ROW, STEP, Survey};
use super::products::{add_pairs, finished, widen_short_sums};
use super::tile::Source;
use super::weights::Group;
use super::{Nest, Workspace};
use crate::builder::{Code, Pointer};
use crate::dense::access::step;

/// One group of a strip, and of the panels that it meets. Only a row or two meet several.
pub struct Runs<'a> {
    pub nest: &'a Nest<'a>,
    pub rows: &'a [Pointer],
    pub survey: Survey,
    pub source: Source,
    pub panels: &'a [Group],
}

impl Runs<'_> {
    /// Adds the group's products to `starts`, which has a vector for each row and vector of columns.
    pub fn sum(&self, b: &Code, starts: &[Value], workspace: &Workspace) -> Vec<Value> {
        if self.nest.always_widens() {
            return self.sum_widened(b, starts);
        }
        let lanes = self.nest.lanes;
        // The registers are full of sums in 16 bits, so those in 32 wait in memory: a lone group's where they end up.
        let totals = match self.nest.groups {
            1 => workspace.sums.cast(Element::I32),
            _ => b.stack(Element::I32, starts.len() as i64 * lanes),
        };
        let keep = |b: &Code, sums: &[Value]| (0..).zip(sums).for_each(|(at, &sum)| b.store(totals, at * lanes, sum));
        let run = b.zext(b.load(self.survey.run, 0, 1), Type::integer(64));
        b.when(b.eq(run, 0), |b| keep(b, &self.sum_widened(b, starts)));
        b.when(b.ne(run, 0), |b| {
            keep(b, starts);
            self.add_outliers(b, totals);
            for length in [SHORT_RUN, LONG_RUN] {
                let add_runs = |b: &Code| {
                    b.for_range(0, self.nest.steps(), length, |b, first| self.add_run(b, first, length, totals))
                };
                b.when(b.eq(run, length), add_runs);
            }
        });
        (0..starts.len() as i64).map(|at| b.load(totals, at * lanes, lanes)).collect()
    }

    fn across(&self) -> i64 {
        self.panels.len() as i64 * self.nest.vectors
    }

    fn codes(&self, b: &Code, at: (Value, i64)) -> Vec<Value> {
        (0..self.across()).map(|vector| self.nest.step_weights(b, (self.source, self.panels), at, vector)).collect()
    }

    fn repeated(&self, b: &Code, words: Pointer, at: i64) -> Value {
        b.splat(b.load(words, at, 1), self.nest.lanes)
    }

    fn add_outliers(&self, b: &Code, totals: Pointer) {
        let (nest, word) = (self.nest, |b: &Code, at: Pointer| b.zext(b.load(at, 0, 1), Type::integer(64)));
        b.repeat(word(b, self.survey.outlier_count), |b, number| {
            let outlier = self.survey.outlier(b, number);
            let x = self.repeated(b, outlier, 0);
            let [codes, totals] = [(self.panels[0].words.cast(Element::I32), STEP), (totals, ROW)]
                .map(|(start, field)| b.offset(start, word(b, b.offset(outlier, field))));
            for at in (0..nest.packing.width).step_by(nest.lanes as usize) {
                let products = nest.multiply_bytes(b, x, b.load(codes, at, nest.lanes));
                b.store(totals, at, widen_short_sums(b, products, b.load(totals, at, nest.lanes)));
            }
        });
    }

    fn add_run(&self, b: &Code, first: Value, length: i64, totals: Pointer) {
        let (nest, across) = (self.nest, self.across() as usize);
        let shorts = Type::vector(2 * nest.lanes, Type::integer(16));
        let mut sums = vec![b.int(0, shorts); self.rows.len() * across];
        nest.fetch_for_steps(b, (self.source, self.panels), first, length);
        for later in 0..length {
            let codes = self.codes(b, (first, later));
            for ((at, &row), sums) in (0..).zip(self.rows).zip(sums.chunks_mut(across)) {
                if later == 0 {
                    sums.fill(b.bitcast(self.repeated(b, self.survey.offset(b, b.index(at), first), 0), shorts));
                }
                let x = self.repeated(b, b.offset(row, first), later);
                // A row's products, then its additions: in another order, more additions take the multipliers' ports.
                let products: Vec<Value> =
                    codes.iter().map(|&codes| finished(b, nest.multiply_bytes(b, x, codes))).collect();
                sums.iter_mut().zip(products).for_each(|(sum, product)| *sum = finished(b, b.add(*sum, product)));
            }
        }
        for (at, short) in (0..).step_by(nest.lanes as usize).zip(sums) {
            b.store(totals, at, widen_short_sums(b, short, b.load_again(totals, at, nest.lanes)));
        }
    }

    fn sum_widened(&self, b: &Code, starts: &[Value]) -> Vec<Value> {
        let (nest, across) = (self.nest, self.across() as usize);
        b.fold_range((0, nest.steps(), 2), starts, |b, first, sums| {
            let (mut sums, within) = (sums.to_vec(), b.urem(first, LONG_RUN));
            let block = b.offset(step(b, self.survey.widened, b.sub(first, within), 2 * nest.height), within);
            nest.fetch_for_steps(b, (self.source, self.panels), first, 2);
            for (later, half) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let unpack = |codes: Value| {
                    let pairs = b.bitcast(codes, Type::vector(2 * nest.lanes, Type::integer(16)));
                    b.bitcast(if half == 0 { b.and(pairs, 0xFF) } else { b.lshr(pairs, 8) }, codes.ty())
                };
                let codes: Vec<Value> = self.codes(b, (first, later)).into_iter().map(unpack).collect();
                for (row, sums) in (0..).zip(sums.chunks_mut(across)) {
                    let x = self.repeated(b, block, (2 * row + half) * LONG_RUN + later);
                    sums.iter_mut().zip(&codes).for_each(|(sum, &codes)| *sum = add_pairs(b, x, codes, *sum));
                }
            }
            sums
        })
    }
}
