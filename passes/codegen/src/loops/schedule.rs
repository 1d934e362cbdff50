//! Chooses a loop kernel's loops: how the domain is cut, which loop runs in vectors, and what is peeled or threaded.

use crate::builder::Code;
use crate::sizes::Sizes;
use hloc_dialects::ir::Op;
use hloc_dialects::ir::Value;
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Extent;
use hloc_dialects::ops::{Kind, Root, squeezed};

use super::index::Index;
use super::survey::Survey;
use super::writes::Output;

/// The most instructions that peeling and unrolling may grow a kernel to.
const CODE_BUDGET: i64 = 1600;
const STRAIGHT_BUDGET: i64 = 160;
/// A shorter window of a scatter costs less to write than to decide on.
const LEAST_SHARED_WINDOW: i64 = 32;
/// A reduction across tasks is summed in this many parts, however many threads there are.
pub const PARTS: i64 = 16;
const PARTIAL_BYTES: i64 = 128 << 10;

pub struct Loop {
    pub dim: usize,
    /// Points in one step: lanes of a vector in the innermost loop, unrolled copies in any other.
    pub lanes: i64,
    /// The steps at which a separately compiled piece starts, and the end.
    pub cuts: Vec<i64>,
}

impl Loop {
    /// What is left over after whole steps is a piece of its own.
    fn new(dim: usize, extent: i64, lanes: i64) -> Self {
        let mut cuts = vec![0, extent / lanes, (extent + lanes - 1) / lanes];
        cuts.dedup();
        Self { dim, lanes, cuts }
    }

    pub fn steps(&self) -> i64 {
        self.cuts[self.cuts.len() - 1]
    }
}

pub struct Schedule {
    pub domain: Vec<i64>,
    /// The domain, cut anew.
    pub extents: Vec<i64>,
    /// Outermost first. Dimensions with no loop are unrolled.
    pub loops: Vec<Loop>,
    /// The most tasks that share the outermost loop.
    pub tasks: i64,
    /// The outermost loop is over tiles, and is opened by whoever runs the stages.
    pub is_tiled: bool,
    /// For a scatter whose updates may meet: the number and the length of its target's rows. Tasks share those instead
    /// of a loop, and each goes through all updates.
    pub shared_rows: Option<(i64, i64)>,
    /// For each output and dimension, whether the output accumulates along it.
    pub reduced: Vec<Vec<bool>>,
    /// How far each dimension is needed.
    pub limits: Vec<Option<Extent>>,
    /// How many tasks all of the work would pay for.
    pub worth: i64,
}

impl Schedule {
    pub fn plain(outputs: &[Output], domain: Vec<i64>) -> Self {
        let loops = domain.iter().enumerate().map(|(dim, &extent)| Loop::new(dim, extent, 1)).collect();
        Self {
            extents: domain.clone(),
            loops,
            tasks: 1,
            is_tiled: false,
            shared_rows: None,
            reduced: vec![vec![false; domain.len()]; outputs.len()],
            limits: vec![None; domain.len()],
            worth: 0,
            domain,
        }
    }

    /// Also gives the survey that the choice rests on.
    pub fn tuned(outputs: &[Output], domain: Vec<i64>, tiles: Option<i64>, target: &MachineModel) -> (Self, Survey) {
        let (extents, survey) = recut(outputs, &domain, tiles);
        let along = |(output, writes): (&Output, &Vec<super::writes::Write>)| {
            let is_reduced =
                |dim| matches!(output.root, Root::Accumulate(..)) && survey.stride(&writes[0].address, dim) == Some(0);
            (0..extents.len()).map(is_reduced).collect()
        };
        let reduced = outputs.iter().zip(&survey.writes).map(along).collect();
        let limits = (0..extents.len()).map(|dim| survey.limit(dim, tiles.is_some().into())).collect();
        let mut schedule = Self {
            extents,
            limits,
            loops: Vec::new(),
            is_tiled: tiles.is_some(),
            reduced,
            ..Self::plain(outputs, domain)
        };
        schedule.loops.extend(tiles.map(|tiles| Loop::new(0, tiles, 1)));
        schedule.choose_loops(outputs, &survey, target);
        schedule.peel(outputs, &survey);
        schedule.worth = schedule.tasks_worth(&survey, target);
        if tiles.is_none() {
            schedule.choose_tasks(outputs, &survey, target);
        }
        tracing::trace!(extents = ?schedule.extents, lanes = schedule.lanes(), tasks = schedule.tasks, "loop kernel\n{}", survey.elements.graph);
        (schedule, survey)
    }

    /// For a kernel that is inlined: LLVM keeps its tensors in registers only if no loop indexes them.
    pub fn straighten(&mut self, survey: &Survey) {
        let copies = self.unrolled().into_iter().map(|unrolled| unrolled.1).chain(self.loops.iter().map(Loop::steps));
        if self.tasks == 1 && survey.size() * copies.product::<i64>() <= STRAIGHT_BUDGET {
            self.loops.iter_mut().for_each(|each| each.cuts = (0..=each.steps()).collect());
        }
    }

    pub fn lanes(&self) -> i64 {
        self.loops.last().map_or(1, |innermost| innermost.lanes)
    }

    /// How many steps of a loop are needed.
    pub fn live_steps(&self, b: &Code, sizes: &Sizes, each: &Loop) -> Value {
        sizes.count(b, self.limits[each.dim].as_ref().map(|limit| limit.divided(each.lanes)).as_ref(), each.steps())
    }

    /// The dimensions that have no loop, and their extents.
    pub fn unrolled(&self) -> Vec<(usize, i64)> {
        self.extents
            .iter()
            .copied()
            .enumerate()
            .filter(|&(dim, _)| self.loops.iter().all(|each| each.dim != dim))
            .collect()
    }

    fn choose_loops(&mut self, outputs: &[Output], survey: &Survey, target: &MachineModel) {
        let (native, size) = (target.lanes(survey.main_element()), survey.size());
        let points: i64 = self.extents.iter().product();
        let cost_per_point = |dim: usize| {
            let extent = self.extents[dim];
            let horizontal =
                self.reduced.iter().filter(|reduced| reduced[dim] && reduced.contains(&false)).count() as i64;
            let vectors = (extent + native - 1) / native;
            (vectors * (size + survey.shuffle_cost(dim, native.min(extent))) + 4 * horizontal) as f64 / extent as f64
        };
        let first = self.loops.len();
        // Where a scatter's later update replaces an earlier one, the loops keep their order.
        let in_order = outputs.iter().any(|output| matches!(output.root, Root::Scatter(op) if op.body().as_combiner().is_none_or(|combiner| !combiner.is_commutative())));
        let is_allowed = |dim: &usize| !in_order || self.extents[dim + 1..].iter().product::<i64>() <= 4;
        let best = (first..self.extents.len())
            .filter(is_allowed)
            .rev()
            .min_by(|&a, &b| cost_per_point(a).total_cmp(&cost_per_point(b)));
        let Some(vector) = best else { return };
        // Packing scalars into one vector makes each wait for the slowest, which costs more than its instructions.
        let packing = if survey.breaks(vector).is_empty() || survey.is_costly_along(vector) { 1.0 } else { 3.0 };
        if points <= 16
            && first == 0
            && scalar_size(outputs, &self.domain, points) as f64 <= packing * cost_per_point(vector) * points as f64
        {
            return;
        }
        let behind: i64 = self.extents[vector + 1..].iter().product();
        let unroll = behind <= 4 || behind <= 12 && behind * size <= CODE_BUDGET / 4;
        let size = if unroll { size * behind } else { size };
        let in_memory = self.reduced.iter().filter(|reduced| !reduced[vector]);
        // Totals that live in memory are loaded and stored once for several rows.
        let summed = (first..vector)
            .next_back()
            .filter(|&dim| self.extents[dim] >= 16 && size <= 200 && in_memory.clone().any(|reduced| reduced[dim]));
        let outer = (first..self.extents.len()).filter(|&dim| dim < vector || dim > vector && !unroll);
        // A transpose reads a cache line of each row at once.
        let line = 64 / survey.main_element().bytes();
        let is_crossed = |dim: &usize| {
            native > 1 && self.extents[*dim] >= native && line * size <= CODE_BUDGET / 2 && survey.crosses(*dim, vector)
        };
        let crossed = outer.clone().find(is_crossed).filter(|_| !in_order);
        let block = |dim: usize| match Some(dim) {
            dim if dim == crossed => line,
            dim if dim == summed && !in_order => {
                if size <= 24 {
                    4
                } else {
                    2
                }
            }
            _ => 1,
        };
        let size = size * outer.clone().map(block).product::<i64>();
        self.loops.extend(
            outer.map(|dim| Loop::new(dim, self.extents[dim], block(dim).min(self.extents[dim]))).collect::<Vec<_>>(),
        );

        // Several registers at once hide the latency of a sum or a long polynomial.
        let accumulators =
            self.reduced.iter().filter(|reduced| reduced[vector]).count() * if summed.is_some() { 4 } else { 1 };
        let is_plain =
            survey.shuffle_cost(vector, native) <= 2 && survey.breaks(vector).iter().all(|at| at % (2 * native) == 0);
        let mut registers = match size {
            _ if target.vector_bits == 0 || !is_plain => 1,
            ..=16 if (1..=2).contains(&accumulators) => 4,
            ..=150 => 2,
            _ => 1,
        };
        let extent = self.extents[vector];
        while registers > 1 && extent % (registers * native) != 0 && extent < 4 * registers * native {
            registers /= 2;
        }
        let lanes =
            if extent <= 2 * native && is_plain && native > 1 { extent } else { (native * registers).min(extent) };
        self.loops.push(Loop::new(vector, extent, lanes));
    }

    /// Cuts loops where a pad or concatenation changes its source, so that the pieces need no select.
    fn peel(&mut self, outputs: &[Output], survey: &Survey) {
        let innermost = self.loops.len().saturating_sub(1);
        let copies = self
            .unrolled()
            .into_iter()
            .map(|unrolled| unrolled.1)
            .chain(self.loops[..innermost].iter().map(|each| each.lanes));
        let mut size = survey.size() * copies.product::<i64>();
        for (level, each) in self.loops.iter_mut().enumerate().skip(self.is_tiled.into()).rev() {
            let (steps, lanes) = (each.steps(), each.lanes);
            let breaks = survey.breaks(each.dim).into_iter().flat_map(|at| [at / lanes, (at + lanes - 1) / lanes]);
            // Outside the vector loop a thin border is not worth a copy of the code.
            let border = if level == innermost || survey.breaks(each.dim).len() > 2 { 0 } else { steps / 8 };
            let mut cuts: Vec<i64> =
                breaks.filter(|&step| step > border && step < steps - border).chain(each.cuts.clone()).collect();
            cuts.sort_unstable();
            cuts.dedup();
            if cuts == each.cuts || cuts.len() > 40 {
                continue;
            }
            let piece_size = |piece: &[i64]| {
                let mut part: Vec<(i64, i64)> = self.extents.iter().map(|&extent| (0, extent)).collect();
                part[each.dim] = (piece[0] * lanes, (piece[1] * lanes).min(self.extents[each.dim]));
                Survey::of_part(outputs, &self.domain, &self.extents, &part).size()
            };
            // Each piece of a concatenation holds only its own part of the code.
            let grown = size * cuts.windows(2).map(piece_size).sum::<i64>() / survey.size();
            if grown <= CODE_BUDGET.max(size * 3 / 2) {
                (each.cuts, size) = (cuts, grown);
            }
        }
    }

    /// How many tasks the work would pay for.
    pub fn tasks_worth(&self, survey: &Survey, target: &MachineModel) -> i64 {
        target.tasks_for(survey.work().saturating_mul(self.extents.iter().product()) / self.lanes().min(8))
    }

    fn choose_tasks(&mut self, outputs: &[Output], survey: &Survey, target: &MachineModel) {
        let tasks = self.tasks_worth(survey, target);
        if tasks < 2 {
            return;
        }
        let can_share = |level: &usize| {
            let dim = self.loops[*level].dim;
            outputs.iter().zip(&self.reduced).all(|(output, reduced)| match output.root {
                Root::Scatter(op) => never_meet(op, (dim == 0).then(|| self.extents[0])),
                Root::Accumulate(op, _) => !reduced[dim] || op.result(0).shape().bytes() * 2 <= PARTIAL_BYTES,
                _ => true,
            })
        };
        // The vector loop stays innermost, so it is shared only when it is the one loop.
        let levels: Vec<usize> =
            (0..self.loops.len().saturating_sub(1).max(1).min(self.loops.len())).filter(can_share).collect();
        let is_even = |level: &&usize| self.loops[**level].steps() >= 16 || self.loops[**level].steps() % 2 == 0;
        if let Some(&level) = levels.iter().find(is_even).or(levels.first()) {
            self.loops[..=level].rotate_right(1);
            self.tasks = tasks.min(self.loops[0].steps());
            let bytes = |(at, output): (usize, &Output)| match output.root {
                Root::Accumulate(op, _) if self.is_partial(at) => Some(op.result(0).shape().bytes().max(1)),
                _ => None,
            };
            if let Some(bytes) = outputs.iter().enumerate().filter_map(bytes).max() {
                self.tasks = 1 << self.tasks.min(PARTS).min(PARTIAL_BYTES / bytes).ilog2();
            }
        } else if let [Output { root: Root::Scatter(op), .. }] = *outputs
            && let Kind::Scatter(scatter) = op.kind()
        {
            let target = op.result(0).shape();
            let sizes = scatter.window_sizes(target.rank(), &op.operand(op.result_count() + 1).dims());
            let (window, run) = (sizes.iter().product::<i64>(), self.loops.last().map(|last| self.extents[last.dim]));
            // No vector may reach from one row into the next.
            if window >= LEAST_SHARED_WINDOW && sizes[0] == 1 && run.is_some_and(|run| window % run == 0) {
                self.shared_rows = Some((target.dims[0], target.strides()[0]));
                self.tasks = tasks.min(window / 8).min(target.dims[0]).max(1);
            }
        }
    }

    /// Whether an output is summed in parts, one for each fixed share of the outermost loop.
    pub fn is_partial(&self, output: usize) -> bool {
        (self.tasks > 1 || self.is_tiled) && self.reduced[output][self.loops[0].dim]
    }
}

/// Whether no two updates of a scatter hit one place, or else none from two of `slabs` equal runs of them.
fn never_meet(op: Op, slabs: Option<i64>) -> bool {
    let Kind::Scatter(scatter) = op.kind() else { return false };
    let indices = op.operand(op.result_count()).shape();
    let is_batch = scatter.scatter_indices_batching_dims.contains(&0) && !scatter.update_window_dims.contains(&0);
    scatter.unique_indices
        || indices.count() == scatter.scatter_dims_to_operand_dims.len().max(1) as i64
        || is_batch && slabs.is_some_and(|slabs| indices.dims[0] % slabs == 0)
}

/// Splits the loops whose counter is divided, then joins those that step through memory as one.
fn recut(outputs: &[Output], domain: &[i64], tiles: Option<i64>) -> (Vec<i64>, Survey) {
    let mut extents =
        tiles.map_or(domain.to_vec(), |tiles| squeezed(&[&[tiles, domain[0] / tiles], &domain[1..]].concat()));
    let first = usize::from(tiles.is_some());
    let mut survey = Survey::new(outputs, domain, &extents);
    for _ in 0..6 {
        let split = |(dividend, divisor): (&Index, i64)| {
            (first..extents.len()).rev().find_map(|dim| {
                let step = dividend.coefficient(survey.counters[dim]).abs();
                let inner = (step != 0 && divisor % step == 0).then(|| divisor / step)?;
                (inner > 1 && inner < extents[dim] && extents[dim] % inner == 0).then_some((dim, inner))
            })
        };
        let Some((dim, inner)) = survey.quotients().into_iter().find_map(split) else { break };
        extents[dim] /= inner;
        extents.insert(dim + 1, inner);
        survey = Survey::new(outputs, domain, &extents);
    }
    let mut joined: Vec<i64> = Vec::new();
    for (dim, &extent) in extents.iter().enumerate() {
        match joined.last_mut() {
            Some(last) if dim > first && survey.can_join(dim - 1, extent) => *last *= extent,
            _ => joined.push(extent),
        }
    }
    if joined != extents {
        let simpler = Survey::new(outputs, domain, &joined);
        if simpler.quotients().len() <= survey.quotients().len() {
            return (joined, simpler);
        }
    }
    (extents, survey)
}

/// The instructions of the whole kernel as straight scalar code.
fn scalar_size(outputs: &[Output], domain: &[i64], points: i64) -> i64 {
    let mut survey = Survey::new(&[], &[], &[]);
    for flat in 0..points {
        let point = survey.elements.graph.unflatten(&Index::constant(flat), domain);
        survey
            .writes
            .extend(outputs.iter().map(|output| output.writes(&mut survey.elements, &point)).collect::<Vec<_>>());
    }
    survey.size()
}
