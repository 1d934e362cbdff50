//! Chooses a contraction's schedule: which operand is broadcast, which axis fills the vectors, the register tile,
//! the cache blocks, and what is packed. It tries every sensible combination and keeps the one that `cost` likes best.

use hloc_dialects::ir::Element;
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::*;
use rustc_hash::FxHashMap;

use super::cost;

/// Rows whose addresses are computed one by one each need a general register.
const MOST_POINTERS: i64 = 8;
/// The depth of a block, where nothing else limits it.
const MOST_ROW_BYTES: i64 = 3328;
/// A smaller product takes less time than the widest vectors need to pay off.
const LEAST_WIDE_MULTIPLY_ADDS: f64 = 65_536.0;
/// With fewer multiply-adds for each element, a product waits for its loads and stores.
const LEAST_MISALIGNED_REUSE: f64 = 8.0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// Its last buffer is a result.
    pub contraction: Contraction,
    pub element: Element,
    /// For each factor, whether it could be packed once, ahead of all the runs of this op.
    pub reused: [bool; 2],
}

impl Problem {
    fn suits_wide_vectors(&self) -> bool {
        let nest = &self.contraction;
        let buffers = [LHS, RHS, nest.offsets.len() - 1];
        let elements = |buffer: usize| {
            let moving = || nest.all_axes().filter(|axis| axis.strides[buffer] != 0);
            let span: f64 = moving().map(|axis| (axis.size - 1) as f64 * axis.strides[buffer].abs() as f64).sum();
            moving().map(|axis| axis.size as f64).product::<f64>().min(span + 1.0)
        };
        let moved: f64 = buffers.map(elements).iter().sum();
        let mut large = buffers.into_iter().filter(|&buffer| 4.0 * elements(buffer) >= moved);
        let is_aligned = large.all(|buffer| cost::is_aligned(nest, buffer, self.element.bytes()));
        let reuse = nest.multiply_adds() / moved;
        nest.multiply_adds() >= LEAST_WIDE_MULTIPLY_ADDS && (is_aligned || reuse >= LEAST_MISALIGNED_REUSE)
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Whether the factors changed places.
    pub swapped: bool,
    pub contraction: Contraction,
    pub schedule: Schedule,
    pub cycles: f64,
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (outer, rows, column) = self.schedule.roles(&self.contraction);
        let sizes = |axes: &[Axis]| axes.iter().map(|axis| axis.size).collect::<Vec<_>>();
        write!(f, "outer {:?}, rows {:?}, {} columns, ", sizes(outer), sizes(rows), column.size)?;
        let schedule = self.schedule.attr().to_string().replace(" : i64", "").replace("array<i64: ", "<");
        write!(f, "depth {:?}: about {:.0} cycles with {schedule}", sizes(&self.contraction.depth), self.cycles)
    }
}

pub struct Planner {
    pub target: MachineModel,
    known: FxHashMap<Problem, Option<Plan>>,
}

impl Planner {
    pub fn new(target: MachineModel) -> Self {
        Self { target, known: FxHashMap::default() }
    }

    /// `None` where no kept axis is longer than one, so that there is nothing to tile.
    pub fn plan(&mut self, problem: Problem) -> Option<Plan> {
        self.known.entry(problem).or_insert_with_key(|problem| Search::run(&self.target, problem)).clone()
    }
}

struct Search<'a> {
    target: &'a MachineModel,
    element: Element,
    best: Option<Plan>,
}

impl Search<'_> {
    fn run(target: &MachineModel, problem: &Problem) -> Option<Plan> {
        let Some(narrowed) = target.narrowed() else { return Search::at_width(target, problem) };
        let wide = problem.suits_wide_vectors().then(|| Search::at_width(target, problem)).flatten();
        let narrow = Search::at_width(&narrowed, problem)?;
        wide.filter(|wide| wide.cycles < 0.9 * narrow.cycles).or(Some(narrow))
    }

    fn at_width(target: &MachineModel, problem: &Problem) -> Option<Plan> {
        let mut search = Search { target, element: problem.element, best: None };
        let buffers = problem.contraction.offsets.len();
        for swapped in [false, true] {
            let factors = if swapped { [RHS, LHS] } else { [LHS, RHS] };
            let oriented = problem.contraction.select(&factors.into_iter().chain(2..buffers).collect::<Vec<_>>());
            for (contraction, row_axes) in arrangements(&oriented, problem.element.bytes(), target.l2_bytes) {
                search.try_tiles(swapped, &contraction, row_axes, problem.reused[factors[RHS]]);
            }
        }
        let mut plan = search.best?;
        share_among_threads(&mut plan, target);
        Some(plan)
    }

    fn try_tiles(&mut self, swapped: bool, contraction: &Contraction, row_axes: usize, reused: bool) {
        let base = Schedule {
            row_axes,
            lanes: self.target.lanes(self.element),
            along_depth: false,
            tile_rows: 1,
            tile_columns: 1,
            block_columns: 1,
            block_axis: 0,
            block_depth: contraction.depth[0].size,
            pack_lhs: false,
            rhs: Source::InPlace,
            sums: None,
            tasks: 1,
        };
        let (_, rows, column) = base.roles(contraction);
        let rows_share_rhs = rows.iter().all(|axis| axis.strides[RHS] == 0);
        let last_depth = &contraction.depth[contraction.depth.len() - 1];

        let narrowed = |size: i64| base.lanes.min((size as u64).next_power_of_two() as i64);
        let across = Schedule { lanes: narrowed(column.size), ..base.clone() };
        let mut forms = vec![across.clone()];
        if rows_share_rhs {
            forms.push(Schedule { rhs: if reused { Source::Prepacked } else { Source::Packed }, ..across });
        }
        if last_depth.strides[..2] == [1, 1]
            && base.lanes > 1
            && contraction.depth.iter().all(|axis| axis.limit.is_none())
        {
            forms.push(Schedule { along_depth: true, lanes: narrowed(last_depth.size), ..base.clone() });
        }

        for form in forms {
            let unit = if form.along_depth { 1 } else { form.lanes };
            for (tile_rows, vectors) in self.tiles(rows, ceil_div(column.size, unit), column.strides[LHS] != 0) {
                let mut schedule = Schedule { tile_rows, tile_columns: vectors * unit, ..form.clone() };
                self.choose_blocks(contraction, &mut schedule);
                let may_pack_lhs = !form.along_depth && column.strides[LHS] == 0 && last_depth.strides[LHS].abs() > 1;
                for pack_lhs in [false, true].into_iter().take(1 + usize::from(may_pack_lhs)) {
                    schedule.pack_lhs = pack_lhs;
                    let cycles = cost::cycles(self.target, contraction, &schedule, self.element.bytes());
                    if self.best.as_ref().is_none_or(|best| cycles < best.cycles) {
                        let (contraction, schedule) = (contraction.clone(), schedule.clone());
                        self.best = Some(Plan { swapped, contraction, schedule, cycles });
                    }
                }
            }
        }
    }

    /// The tiles, as rows by vectors, that fit in the registers and are not much smaller than they could be.
    fn tiles(&self, rows: &[Axis], vectors: i64, lhs_varies: bool) -> Vec<(i64, i64)> {
        let spare = 1 + i64::from(!self.target.has_fma || lhs_varies);
        let fits = |r: i64, v: i64| r * v + r.min(v) + spare <= self.target.vector_registers;
        let evenly_spaced = |r: i64| rows.last().is_none_or(|axis| axis.size % r == 0);
        let heights = (1..=count(rows).min(12)).filter(|&r| r <= MOST_POINTERS || evenly_spaced(r));
        let tiles = heights.flat_map(|r| (1..=vectors.min(8)).map(move |v| (r, v)));
        let tiles: Vec<(i64, i64)> = tiles.filter(|&(r, v)| fits(r, v)).collect();
        let largest = tiles.iter().map(|(r, v)| r * v).max().unwrap_or(1);
        tiles.into_iter().filter(|(r, v)| 2 * r * v >= largest).collect()
    }

    fn choose_blocks(&self, contraction: &Contraction, schedule: &mut Schedule) {
        let (_, rows, column) = schedule.roles(contraction);
        let bytes = self.element.bytes();
        let depth = count(&contraction.depth);
        let strips = ceil_div(count(rows), schedule.tile_rows);
        // Few rows of a wide matrix at a time make few sequential streams, which the hardware can fetch ahead.
        let streams = schedule.rhs == Source::InPlace
            && column.size > 2 * schedule.tile_columns
            && depth * column.size * bytes > self.target.l2_bytes / 4;
        let budget = match () {
            _ if streams && strips > 1 => self.target.l1_bytes,
            _ => self.target.l2_bytes * 3 / 8,
        };
        let lhs_pitch = contraction.depth[contraction.depth.len() - 1].strides[LHS].abs() * bytes;
        let most_steps = match () {
            _ if schedule.along_depth => depth,
            _ if streams && strips == 1 => 8,
            _ if streams => 32,
            // Each step of such a strip takes a cache line.
            _ if lhs_pitch >= 64 => 128,
            // With few strips the packing counts, and it reads long rows fastest.
            _ if strips <= 64
                && schedule.rhs == Source::Packed
                && column.strides[RHS] == 1
                && column.size * bytes > 512 =>
            {
                if strips > 16 {
                    256
                } else {
                    128
                }
            }
            // A strip of the left operand stays in the first-level cache.
            _ => (MOST_ROW_BYTES.min(self.target.l1_bytes * 5 / 8 / schedule.tile_rows) / bytes)
                .min(budget / (2 * schedule.tile_columns * bytes)),
        };

        let mut inner = 1;
        schedule.block_axis = contraction.depth.len() - 1;
        while schedule.block_axis > 0
            && contraction.depth[schedule.block_axis].limit.is_none()
            && inner * contraction.depth[schedule.block_axis].size <= most_steps
        {
            inner *= contraction.depth[schedule.block_axis].size;
            schedule.block_axis -= 1;
        }
        let size = contraction.depth[schedule.block_axis].size;
        // A last sliver costs a whole pass over the sums, so blocks may be a little over their size.
        let chunks = if size * inner <= most_steps * 5 / 4 { 1 } else { ceil_div(size, most_steps / inner) };
        schedule.block_depth = round_up(ceil_div(size, chunks), if inner == 1 { 4 } else { 1 }).min(size);

        let most_columns = (budget / (schedule.block_steps(contraction) * bytes)).min(self.target.l1_bytes / 2 / bytes);
        let tiles = ceil_div(column.size, schedule.tile_columns);
        let blocks = ceil_div(tiles, (most_columns / schedule.tile_columns).max(1));
        schedule.block_columns = ceil_div(tiles, blocks) * schedule.tile_columns;
    }
}

/// Every way to order the axes as outer axes, rows and a column, with the number of row axes.
fn arrangements(contraction: &Contraction, bytes: i64, l2_bytes: i64) -> Vec<(Contraction, usize)> {
    let buffers = contraction.offsets.len();
    let sorted = |axes: &[Axis], by: usize| {
        let mut axes = axes.to_vec();
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[by].abs()));
        let merged = merge(&axes, 0..buffers);
        if merged.is_empty() { vec![Axis::new(1, vec![0; buffers])] } else { merged }
    };
    let kept = sorted(&contraction.axes, buffers - 1);
    let mut depths = vec![sorted(&contraction.depth, LHS), sorted(&contraction.depth, RHS)];
    depths.dedup();

    let mut found = vec![];
    for (at, column) in kept.iter().enumerate().filter(|(_, axis)| axis.strides[RHS] != 0) {
        let others = || (0..kept.len()).filter(move |&other| other != at);
        let sharing: Vec<usize> = others().filter(|&other| kept[other].strides[RHS] == 0).collect();
        // With no axis along which the right operand is reused, any axis still gives independent sums.
        let singles = others().filter(|_| sharing.is_empty()).map(|other| vec![other]).collect();
        for rows in [vec![sharing], singles].concat() {
            let order = others().filter(|other| !rows.contains(other)).chain(rows.iter().copied());
            let axes: Vec<Axis> = order.map(|other| kept[other].clone()).chain([column.clone()]).collect();
            let axes = chunk_rows(axes, rows.len(), bytes, l2_bytes);
            for depth in &depths {
                let offsets = contraction.offsets.clone();
                found.push((Contraction { axes: axes.clone(), depth: depth.clone(), offsets }, rows.len()));
            }
        }
    }
    found
}

/// Where an outer axis lies between the rows in memory, each of its points would sweep all of a large tensor for a
/// sliver of each row. The rows are then cut into chunks that stay in cache for all of those points.
fn chunk_rows(mut axes: Vec<Axis>, row_axes: usize, bytes: i64, l2_bytes: i64) -> Vec<Axis> {
    let ([outer @ .., rows, column], 1) = (&axes[..], row_axes) else { return axes };
    let result = rows.strides.len() - 1;
    let pitch = (rows.strides[LHS].abs() + rows.strides[result].abs()) * bytes;
    let is_between = |axis: &Axis| (1..rows.strides[result].abs()).contains(&axis.strides[result].abs());
    if !outer.iter().any(is_between) || column.size * bytes > 512 || rows.size * pitch <= 2 * l2_bytes {
        return axes;
    }
    let most = (l2_bytes / 4 / pitch).max(32);
    if let Some(chunk) = (12..=most.min(rows.size)).rev().find(|chunk| rows.size % chunk == 0) {
        let (chunks, rows) = rows.split(chunk);
        let at = outer.len();
        axes[at] = rows;
        axes.insert(0, chunks);
    }
    axes
}

/// Tasks take equal runs of strips. Where a block has few strips, its packing is best not shared, so the blocks are
/// narrowed until they divide among the tasks. The order of the additions stays as it is.
fn share_among_threads(plan: &mut Plan, target: &MachineModel) {
    let (outer, rows, column) = plan.schedule.roles(&plan.contraction);
    let schedule = &mut plan.schedule;
    let strips = ceil_div(count(rows), schedule.tile_rows);
    let tiles = ceil_div(column.size, schedule.tile_columns);
    let tasks = target.tasks_for(plan.cycles as i64).clamp(1, target.max_threads);
    let blocks = ceil_div(column.size, schedule.block_columns);
    if tasks > 1 && count(outer) * blocks < 2 * tasks && strips < 32 * tasks {
        let wanted = round_up(blocks, ceil_div(tasks, count(outer)));
        schedule.block_columns = ceil_div(tiles, wanted) * schedule.tile_columns;
    }
    schedule.tasks = tasks.min(count(outer) * ceil_div(column.size, schedule.block_columns) * strips);
}
