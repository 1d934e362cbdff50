//! Estimates the cycles that a schedule takes on a core with two fused multiply-adds and two loads a cycle.
//!
//! The figures need only rank schedules.

use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::*;

const LINE_BYTES: i64 = 64;
const L1_SETS: i64 = 64;
const L2_BYTES_PER_CYCLE: f64 = 22.0;
const L3_BYTES_PER_CYCLE: f64 = 12.0;
const FMA_LATENCY: f64 = 4.0;
/// What a vector that lies in two cache lines costs, in loads.
const SPLIT_LOADS: f64 = 3.5;

/// Whether each run of neighbours in `buffer` begins a cache line. The windows of a convolution begin anywhere.
pub fn is_aligned(contraction: &Contraction, buffer: usize, bytes: i64) -> bool {
    let strides = contraction.all_axes().filter(|axis| axis.size > 1).map(|axis| axis.strides[buffer] * bytes);
    let (runs, pitches): (Vec<i64>, Vec<i64>) = strides.partition(|stride| stride.abs() == bytes);
    runs.len() <= 1 && pitches.iter().all(|pitch| pitch % LINE_BYTES == 0)
}

pub fn cycles(machine: &MachineModel, contraction: &Contraction, schedule: &Schedule, bytes: i64) -> f64 {
    let (outer, rows, column) = schedule.roles(contraction);
    let model = Model {
        machine,
        contraction,
        schedule,
        rows,
        column,
        last_depth: &contraction.depth[contraction.depth.len() - 1],
        bytes,
        depth: count(&contraction.depth) as f64,
        depth_blocks: schedule.depth_blocks(contraction) as f64,
        block_steps: schedule.block_steps(contraction),
        strips: ceil_div(count(rows), schedule.tile_rows) as f64,
        is_aligned: [LHS, RHS].map(|side| is_aligned(contraction, side, bytes)),
    };
    let unit = if schedule.along_depth { 1 } else { schedule.lanes };
    let tile = |columns: i64| if columns == 0 { 0.0 } else { model.tile(ceil_div(columns, unit) as f64) };
    let tiles = (column.size / schedule.tile_columns) as f64 * tile(schedule.tile_columns);
    let column_blocks = ceil_div(column.size, schedule.block_columns) as f64;
    let strip = tiles + tile(column.size % schedule.tile_columns) + column_blocks * model.strip_start();
    count(outer) as f64 * (model.strips * strip + model.packing_rhs() + model.writing() + 4.0 * outer.len() as f64)
}

struct Model<'a> {
    machine: &'a MachineModel,
    contraction: &'a Contraction,
    schedule: &'a Schedule,
    rows: &'a [Axis],
    column: &'a Axis,
    last_depth: &'a Axis,
    bytes: i64,
    depth: f64,
    depth_blocks: f64,
    block_steps: i64,
    strips: f64,
    /// For each factor.
    is_aligned: [bool; 2],
}

impl Model<'_> {
    /// One tile of this many vectors, over the whole depth.
    fn tile(&self, vectors: f64) -> f64 {
        let Schedule { lanes, along_depth, .. } = *self.schedule;
        let height = self.schedule.tile_rows as f64;
        let sums = height * vectors;
        let loads = |buffer: usize| {
            let down = if self.rows.iter().any(|axis| axis.strides[buffer] != 0) { height } else { 1.0 };
            let packed = buffer == RHS && self.schedule.rhs != Source::InPlace;
            let splits = !packed && lanes * self.bytes >= LINE_BYTES && !self.is_aligned[buffer];
            down * match self.column.strides[buffer] {
                0 => 1.0,
                1 if splits => vectors * SPLIT_LOADS,
                1 => vectors,
                _ if packed || along_depth => vectors,
                -1 | 2 => vectors * 3.0,
                _ => vectors * 2.0 * lanes as f64,
            }
        };
        let loads = loads(LHS) + loads(RHS);
        // The next tile can start while a shallow one is still in flight.
        let latency = if self.depth > 16.0 { FMA_LATENCY + 0.4 } else { 0.0 };
        let fetching = self.fetching(vectors);
        let busiest = (sums / 2.0).max(loads / 1.7).max(latency).max(fetching);
        // An operand in place may be misaligned, and shares cache sets with whatever else is there.
        let in_place = if self.schedule.rhs == Source::InPlace { 0.1 * vectors } else { 0.0 };
        let step = busiest + 0.03 * loads + 0.04 * fetching + in_place + self.missing_lhs();

        let runs = self.depth / self.last_depth.size as f64;
        let steps = if along_depth { runs * ceil_div(self.last_depth.size, lanes) as f64 } else { self.depth };
        let ending = if along_depth { sums * (1.0 + f64::from(lanes.ilog2())) } else { sums * 1.2 };
        steps * step + runs + self.depth_blocks * (ending + 8.0)
    }

    /// The cycles a step waits for what is not in the first-level cache.
    fn fetching(&self, vectors: f64) -> f64 {
        let Schedule { lanes, tile_rows, block_columns, .. } = *self.schedule;
        let vector_bytes = (lanes * self.bytes) as f64;
        let columns = block_columns.min(self.column.size);
        let block_bytes = self.block_steps * columns * self.bytes;
        let in_place = self.schedule.rhs == Source::InPlace && !self.schedule.along_depth;
        let rhs_stays = match in_place {
            true => self.lines_fit(RHS, columns),
            false => block_bytes <= self.machine.l1_bytes * 3 / 4,
        };
        let rate = match () {
            _ if block_bytes > self.machine.l2_bytes => L3_BYTES_PER_CYCLE,
            _ if in_place && columns > self.schedule.tile_columns => L3_BYTES_PER_CYCLE,
            _ => L2_BYTES_PER_CYCLE,
        };
        // Cores with the widest vectors have wider paths to their caches, or take two cycles for an operation.
        let rate = rate * (vector_bytes / 32.0).max(1.0);
        let rhs = if rhs_stays { 0.0 } else { vectors * vector_bytes / rate };
        let lhs_streams =
            self.schedule.along_depth && self.block_steps * tile_rows * self.bytes > self.machine.l1_bytes;
        rhs + if lhs_streams { tile_rows as f64 * vector_bytes / rate } else { 0.0 }
    }

    /// What a step loses when the lines of a strip crowd into too few sets of the first-level cache.
    fn missing_lhs(&self) -> f64 {
        let height = self.schedule.tile_rows;
        let row_pitch = self.rows.last().map_or(0, |rows| rows.strides[LHS].abs() * self.bytes);
        let rows_per_set = height * (1 << row_pitch.trailing_zeros().min(12)) / (L1_SETS * LINE_BYTES);
        match () {
            _ if row_pitch > 0 && rows_per_set > 6 && !self.schedule.pack_lhs => 0.3 * height as f64,
            _ if self.schedule.pack_lhs || self.column.strides[LHS] != 0 || self.lines_fit(LHS, height) => 0.0,
            _ if self.rows_are_adjacent() && height.count_ones() == 1 => 0.4,
            _ if self.rows_are_adjacent() => 1.0,
            _ => height as f64,
        }
    }

    /// Whether `width` neighbours at each step of a block stay in the first-level cache. A stride with a large power of
    /// two in it uses only some of the cache's sets.
    fn lines_fit(&self, buffer: usize, width: i64) -> bool {
        let pitch = self.last_depth.strides[buffer].abs() * self.bytes;
        if pitch < LINE_BYTES {
            return buffer == LHS || self.block_steps * width * self.bytes <= self.machine.l1_bytes * 3 / 4;
        }
        let lines = ceil_div(width * self.bytes, LINE_BYTES);
        let sets_apart = ((1 << pitch.trailing_zeros()) / LINE_BYTES).clamp(1, L1_SETS);
        self.block_steps * lines.max(sets_apart) * LINE_BYTES <= self.machine.l1_bytes * 3 / 4
    }

    fn rows_are_adjacent(&self) -> bool {
        self.rows.last().is_none_or(|axis| axis.strides[LHS] == 1)
    }

    /// Finding the rows of a strip, and bringing them in.
    fn strip_start(&self) -> f64 {
        let height = self.schedule.tile_rows;
        let evenly_spaced = self.rows.last().is_none_or(|axis| axis.size % height == 0);
        let addresses = if evenly_spaced { 1 } else { height } * (2 * self.rows.len() as i64 + 1);
        let copying = match () {
            _ if !self.schedule.pack_lhs => 0.0,
            _ if self.rows_are_adjacent() && (evenly_spaced || self.rows.len() == 1) => 4.0,
            _ => 3.0 + height as f64,
        };
        let is_far = self.depth * (count(self.rows) * self.bytes) as f64 > self.machine.l2_bytes as f64;
        let arriving = match is_far && self.last_depth.strides[LHS].abs() * self.bytes >= 8 * LINE_BYTES {
            true => 3.0,
            false => (height * self.bytes) as f64 / (4.0 * L3_BYTES_PER_CYCLE),
        };
        self.depth_blocks * (10 + addresses) as f64 + self.depth * (copying + arriving)
    }

    fn packing_rhs(&self) -> f64 {
        let lanes = self.schedule.lanes as f64;
        let per_vector = match self.schedule.rhs {
            Source::InPlace | Source::Prepacked => 0.0,
            Source::Packed if self.column.strides[RHS] == 1 => 2.0,
            Source::Packed if self.last_depth.strides[RHS] == 1 => 2.0 + lanes / 5.0,
            Source::Packed => 1.5 * lanes,
        };
        // Reading in place meets the memory's latency inside the tiles, where packing would have met it in a burst.
        let first_touch = if self.schedule.rhs == Source::Prepacked { 0.0 } else { 0.3 };
        self.depth * ceil_div(self.column.size, self.schedule.lanes) as f64 * (per_vector + first_touch)
    }

    /// The epilogue's reads and writes of single elements. Those a large power of two apart evict each other.
    fn writing(&self) -> f64 {
        let each = |buffer: usize| match self.column.strides[buffer].abs() * self.bytes {
            pitch if pitch <= self.bytes => 0.0,
            pitch if pitch % 1024 == 0 => 8.0,
            _ => 2.0,
        };
        (2..self.contraction.offsets.len()).map(each).sum::<f64>() * count(self.rows) as f64 * self.column.size as f64
    }
}
