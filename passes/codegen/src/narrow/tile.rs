//! The micro-kernel: a strip of rows times a panel, with the sums in registers.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::narrow::Product;
use rustc_hash::FxHashMap;

use super::activations::Chunk;
use super::columns::Panel;
use super::products::{finished, widen_short_sums};
use super::runs::Runs;
use super::weights::{Group, RAISED_STEPS};
use super::{MOST_STEPS_AT_ONCE, Nest, Workspace};
use crate::builder::{Arg, Code, Pointer};
use crate::dense::access::{locate, step};

/// What the pointer that comes with a tile's panel leads to.
#[derive(Clone, Copy)]
pub enum Source {
    Codes,
    /// Codes, each taken where it lies at the top of a lane. The sums come out too large by a power of two.
    RaisedCodes,
    /// A vector for each step. Meanwhile the `next` codes are fetched, at a pace of so many bytes for each step.
    Decoded {
        next: Option<(Pointer, Value)>,
    },
}

/// `height` rows of a chunk from `first`, of which the last may not exist.
#[derive(Clone, Copy)]
pub struct Strip {
    pub chunk: Chunk,
    pub first: Value,
    pub height: i64,
}

type Steps<'a> = &'a dyn Fn(&Code, Value, i64, &[Value]) -> Vec<Value>;

/// Runs `body(first, count, carries)` over `0..total`, `unrolled` steps at a time.
pub fn fold_steps(b: &Code, total: i64, unrolled: i64, carries: &[Value], body: Steps) -> Vec<Value> {
    let whole = total / unrolled * unrolled;
    let carries = b.fold_range((0, whole, unrolled), carries, |b, first, carries| body(b, first, unrolled, carries));
    if whole < total { body(b, b.index(whole), total - whole, &carries) } else { carries }
}

impl Nest<'_> {
    /// Leaves the sums in the workspace, as `[panel, row, column]`.
    pub(super) fn run_tile(
        &self,
        b: &Code,
        strip: Strip,
        panels: &[(Panel, Pointer)],
        source: Source,
        workspace: &Workspace,
    ) {
        let Strip { chunk, first, height } = strip;
        let is_whole = self.rows.known().is_some();
        let row = |at: i64| if is_whole { b.add(first, at) } else { b.min(b.add(first, at), b.sub(chunk.rows, 1)) };
        let rows: Vec<Value> = (0..height).map(row).collect();
        // A copy has room for whole strips, and whatever integers lie there do no harm.
        let copied: Vec<Value> =
            if self.is_float() { rows.clone() } else { (0..height).map(|at| b.add(first, at)).collect() };
        let activations: Vec<Pointer> = copied.iter().map(|&row| self.activations(b, chunk, row, workspace)).collect();
        let across = panels.len() as i64 * self.vectors;
        let places = || (0..height).flat_map(|row| (0..across).map(move |vector| (row, vector)));
        let slot = |(row, at): (i64, i64)| {
            (at / self.vectors * height + row) * self.packing.width + at % self.vectors * self.lanes
        };

        // Float weights that were decoded ahead have their scales in them, and are one long group.
        let is_decoded = matches!(source, Source::Decoded { .. });
        let is_scaled = self.is_float() && is_decoded;
        let (groups, steps) = if is_scaled { (1, self.groups * self.steps()) } else { (self.groups, self.steps()) };
        if groups > 1 {
            places().for_each(|place| b.store(workspace.sums, slot(place), b.bits(0, self.sum, self.lanes)));
        }
        b.repeat(groups, |b, number| {
            let group_bytes =
                if is_decoded { steps * self.packing.width * 4 } else { self.panel_bytes() / self.groups };
            let group = |&(panel, weights): &(Panel, Pointer)| Group {
                words: step(b, weights.cast(Element::U8), number, group_bytes),
                sides: if is_scaled { vec![] } else { self.load_sides(b, panel, number) },
            };
            let current: Vec<Group> = panels.iter().map(group).collect();
            let start = |&row: &Value| match self.has_corrections() {
                false => b.bits(0, workspace.decoded.element, self.lanes),
                true => b.splat(b.load(step(b, workspace.corrections, row, self.groups), number, 1), self.lanes),
            };
            // Long sums in 16 bits are made apart from their starts, which would only hold registers meanwhile.
            let starts_last = self.plan.short_steps > MOST_STEPS_AT_ONCE;
            let starts = || copied.iter().flat_map(|row| vec![start(row); across as usize]).collect::<Vec<_>>();
            let zeros = vec![b.bits(0, workspace.decoded.element, self.lanes); (height * across) as usize];
            let activations: Vec<Pointer> = activations.iter().map(|&row| step(b, row, number, steps)).collect();
            let source = match source {
                Source::Decoded { next: Some((next, pace)) } => {
                    Source::Decoded { next: Some((b.offset(next, b.mul(b.mul(number, steps), pace)), pace)) }
                }
                other => other,
            };
            let starts = if starts_last { zeros } else { starts() };
            let sums = if self.packing.product == Product::Bytes {
                let survey = self.survey(b, first, number, workspace);
                Runs { nest: self, rows: &activations, survey, source, panels: &current }.sum(b, &starts, workspace)
            } else {
                self.sum_steps(b, steps, &activations, (source, &current), &starts)
            };

            let scale = |at: i64| self.scale(b, &current[(at / self.vectors) as usize], at % self.vectors);
            let scales: Vec<Option<Value>> = (0..across).map(|at| (!is_scaled).then(|| scale(at))?).collect();
            let row_scale = |row: Value| {
                let buffer = self.plan.has_row_scale.then(|| self.sides().end)?;
                let at = locate(b, self.at_row(b, buffer, chunk, row), self.roles.groups, buffer, number);
                Some(b.splat(b.load(at, 0, 1), self.lanes))
            };
            for ((row, &index), sums) in (0..).zip(&rows).zip(sums.chunks(across as usize)) {
                let (row_scale, start) = (row_scale(index), starts_last.then(|| start(&index)));
                for ((vector, &sum), &scale) in (0..).zip(sums).zip(&scales) {
                    let sum = start.map_or(sum, |start| b.add(sum, start));
                    let sum =
                        if self.is_float() || self.sum == Element::I32 { sum } else { b.sitofp(sum, self.sum.ty()) };
                    let (sum, scale) = match (row_scale, scale) {
                        (Some(first), Some(_)) => (b.mul(sum, first), scale),
                        _ => (sum, scale.or(row_scale)),
                    };
                    let earlier = (groups > 1).then(|| b.load(workspace.sums, slot((row, vector)), self.lanes));
                    let total = match (scale, earlier) {
                        (Some(scale), Some(earlier)) => b.fma(sum, scale, earlier),
                        (Some(scale), None) => b.mul(sum, scale),
                        (None, earlier) => earlier.map_or(sum, |earlier| b.add(sum, earlier)),
                    };
                    b.store(workspace.sums, slot((row, vector)), total);
                }
            }
        });
    }

    /// Vector `at` of the panels' weights for step `first + later`.
    pub(super) fn step_weights(
        &self,
        b: &Code,
        (source, panels): (Source, &[Group]),
        (first, later): (Value, i64),
        at: i64,
    ) -> Value {
        let (group, vector, width) = (&panels[(at / self.vectors) as usize], at % self.vectors, self.packing.width);
        match source {
            Source::Codes => self.weights(b, group, (first, later), vector),
            Source::RaisedCodes => self.raised_weights(b, group, (first, later), vector),
            Source::Decoded { .. } => {
                let row = step(b, group.words.cast(self.step_element()), first, width);
                b.load(row, later * width + vector * self.lanes, self.lanes)
            }
        }
    }

    /// Asks for the later codes that are due during `count` steps from `first`.
    pub(super) fn fetch_for_steps(&self, b: &Code, (source, panels): (Source, &[Group]), first: Value, count: i64) {
        match source {
            Source::Decoded { next: None } => {}
            Source::Decoded { next: Some((next, pace)) } => {
                let every =
                    pace.known().map_or(if self.is_ready() { 2 } else { 4 }, |pace| (64 / pace).max(1) as usize);
                (0..count).step_by(every).for_each(|later| b.prefetch_far(next, b.mul(b.add(first, later), pace)));
            }
            _ => panels.iter().for_each(|group| self.fetch_ahead(b, group, first, count)),
        }
    }

    /// Adds one group's products to `starts`, which has a vector for each row and vector of columns.
    fn sum_steps(
        &self,
        b: &Code,
        steps: i64,
        rows: &[Pointer],
        (source, panels): (Source, &[Group]),
        starts: &[Value],
    ) -> Vec<Value> {
        let (product, tile, across) = (self.packing.product, starts.len(), starts.len() / rows.len());
        let from_codes = !matches!(source, Source::Decoded { .. });
        let is_raised = matches!(source, Source::RaisedCodes);
        // A small tile would wait for its own multiply-adds, so its steps take turns among several sets of sums.
        let wanted: usize = if self.packing.bits == 4 && !is_raised { 4 } else { 8 };
        let waits = self.has_few_rows() && matches!(product, Product::Float | Product::Quads);
        let turns = if waits { wanted.div_ceil(tile).next_power_of_two() } else { 1 };
        let unrolled = match (product, source) {
            (Product::Short, _) => self.plan.short_steps.max(4),
            (_, Source::RaisedCodes) => RAISED_STEPS,
            _ => self.steps_per_word().max(4).max(turns as i64),
        };
        let mut carries = starts.to_vec();
        carries.resize(turns * tile, b.int(0, starts[0].ty()));
        let carries = fold_steps(b, steps, unrolled, &carries, &|b, first, count, carries| {
            self.fetch_for_steps(b, (source, panels), first, count);
            let (mut sums, mut shorts, short_steps) = (carries.to_vec(), vec![None; tile], self.plan.short_steps);
            let mut order: Vec<(i64, usize)> =
                (0..count).flat_map(|later| (0..tile).map(move |at| (later, at))).collect();
            if from_codes && self.has_few_rows() {
                // Weights pass through while the few activations stay. A word of integers is used up at once.
                let together = if self.is_float() { 1 } else { self.steps_per_word() };
                order.sort_by_key(|&(later, at)| (later / together, at % across));
            } else if product == Product::Short && short_steps <= MOST_STEPS_AT_ONCE {
                order.sort_by_key(|&(later, at)| (later / short_steps, at));
            }
            let (mut xs, mut ws) = (FxHashMap::default(), FxHashMap::default());
            for (later, at) in order {
                let (row, vector) = (at / across, (at % across) as i64);
                let w = *ws
                    .entry((later, vector))
                    .or_insert_with(|| self.step_weights(b, (source, panels), (first, later), vector));
                let x = *xs
                    .entry((later, row))
                    .or_insert_with(|| b.splat(b.load(b.offset(rows[row], first), later, 1), self.lanes));
                let sum = &mut sums[later as usize % turns * tile + at];
                if product != Product::Short {
                    let next = self.multiply_add(b, x, w, *sum);
                    *sum = if is_raised { finished(b, next) } else { next };
                    continue;
                }
                let short = match shorts[at].take() {
                    Some(earlier) => self.multiply_add(b, x, w, earlier),
                    None => self.multiply_bytes(b, x, w),
                };
                if (later + 1) % short_steps == 0 || later + 1 == count {
                    *sum = widen_short_sums(b, short, *sum);
                } else {
                    shorts[at] = Some(short);
                }
            }
            sums
        });
        let total = |at: usize| carries[at..].iter().step_by(tile).copied().reduce(|sum, part| b.add(sum, part));
        (0..tile).filter_map(total).collect()
    }
}
