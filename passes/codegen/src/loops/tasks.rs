//! Shares loop nests among tasks, and runs several of them tile by tile.

use super::schedule::Loop;
use crate::sizes::pool_for;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{BinaryOp, Root};

use super::index::Index;
use super::nest::{Nest, combine, in_vectors};
use super::schedule::Schedule;
use super::values::Values;
use super::writes::Output;
use crate::builder::{Arg, Code, Pointer};
use crate::fourier::Plan;
use crate::frame::Frame;

/// Where a stage finds a value.
#[derive(Clone, Copy)]
pub enum Storage {
    Whole(Pointer),
    /// Only the current tile's `count` elements, in a buffer that each task has `pitch` elements of.
    Tile {
        buffer: Pointer,
        count: i64,
        pitch: i64,
    },
}

/// One loop kernel.
pub struct Stage {
    pub kernel: Op,
    pub outputs: Vec<Output>,
    pub schedule: Schedule,
    pub operands: Vec<Storage>,
    pub results: Vec<Storage>,
}

/// An FFT among the stages of a tile.
pub struct Transform {
    pub plan: Plan,
    pub before_stage: usize,
    /// Its operands and its results.
    pub buffers: [Vec<Storage>; 2],
    /// Every task's workspace.
    pub memory: Pointer,
}

/// A reduction across the shared loop. Each fixed part of that loop is summed apart, then the parts in order, so the
/// number of threads cannot change the result.
struct Partial {
    stage: usize,
    result: usize,
    op: Op,
    combiner: BinaryOp,
    buffer: Pointer,
    pitch: i64,
}

/// Which task is running which part, and which tile.
#[derive(Clone, Copy, Default)]
struct Turn {
    part: Option<Value>,
    tile: Option<(Value, Value)>,
}

pub struct Tasks<'a> {
    frame: &'a Frame,
    stages: &'a [Stage],
    partials: Vec<Partial>,
    transforms: Vec<Transform>,
}

impl<'a> Tasks<'a> {
    /// All the stages have the same outermost loop and number of tasks.
    pub fn new(b: &Code, frame: &'a Frame, stages: &'a [Stage]) -> Self {
        let mut partials = Vec::new();
        for (stage, Stage { outputs, schedule, .. }) in stages.iter().enumerate() {
            for (at, output) in outputs.iter().enumerate() {
                if let (Root::Accumulate(op, combiner), true) = (output.root, schedule.is_partial(at)) {
                    let shape = op.result(0).shape();
                    // Whole cache lines keep tasks out of each other's way.
                    let pitch = (shape.bytes() + 63) / 64 * 64 / shape.element.bytes();
                    let buffer = frame.workspace(b, shape.element, pitch * schedule.tasks);
                    partials.push(Partial { stage, result: output.results[0], op, combiner, buffer, pitch });
                }
            }
        }
        Self { frame, stages, partials, transforms: Vec::new() }
    }

    pub fn with_transforms(self, transforms: Vec<Transform>) -> Self {
        Self { transforms, ..self }
    }

    fn run_transforms(&self, b: &Code, before_stage: usize, task: Value, tile: Value) {
        for Transform { plan, buffers, memory, .. } in
            self.transforms.iter().filter(|it| it.before_stage == before_stage)
        {
            let [operands, results] =
                buffers.each_ref().map(|list| Self::pointers(b, list, Turn { part: None, tile: Some((task, tile)) }));
            let memory = b.offset(*memory, b.mul(task, plan.memory().1));
            plan.emit_tile(b, [&operands, &results], memory, (tile, self.stages[0].schedule.extents[0]));
        }
    }

    fn pointers(b: &Code, storage: &[Storage], turn: Turn) -> Vec<Pointer> {
        let pointer = |storage: &Storage| match (*storage, turn.tile) {
            // Moved back so that the addresses of this tile's rows fall in the buffer.
            (Storage::Tile { buffer, count, pitch }, Some((task, tile))) => {
                b.offset(buffer, b.sub(b.mul(task, pitch), b.mul(tile, count)))
            }
            (Storage::Whole(buffer) | Storage::Tile { buffer, .. }, _) => buffer,
        };
        storage.iter().map(pointer).collect()
    }

    fn nest(&self, b: &Code, at: usize, turn: Turn, share: Option<(Value, Value)>) -> Nest<'a> {
        let stage = &self.stages[at];
        let mut results = Self::pointers(b, &stage.results, turn);
        for (partial, part) in
            self.partials.iter().filter(|partial| partial.stage == at).zip(turn.part.into_iter().cycle())
        {
            results[partial.result] = b.offset(partial.buffer, b.mul(part, partial.pitch));
        }
        Nest {
            values: Values::new(b, stage.kernel, Self::pointers(b, &stage.operands, turn)),
            schedule: &stage.schedule,
            outputs: &stage.outputs,
            results,
            share,
            owned: None,
            at: vec![Index::constant(0); stage.schedule.extents.len()],
            unrolled: stage.schedule.unrolled(),
            sums: Default::default(),
        }
    }

    pub fn emit(&self, b: &Code) {
        let schedule = &self.stages[0].schedule;
        let (limit, sizes) = (schedule.tasks, self.nest(b, 0, Turn::default(), None).values.sizes);
        let live = |each: &Loop| (schedule.live_steps(b, &sizes, each), each.steps());
        let steps = schedule.loops.first().map_or_else(|| b.index(1), |outer| live(outer).0);
        let shares: Vec<_> =
            schedule.loops.iter().filter(|each| schedule.limits[each.dim].is_some()).map(live).collect();
        let pool = pool_for(b, self.frame.pool, self.stages.iter().map(|stage| stage.schedule.worth).sum(), &shares);
        if let Some((rows, length)) = schedule.shared_rows {
            return b.distribute(pool, rows, limit, |b, _, first, last| {
                let owned = last.known().is_none().then(|| (b.mul(first, length), b.mul(last, length)));
                Nest { owned, ..self.nest(b, 0, Turn::default(), None) }.emit_level(b, 0, 1);
            });
        }
        if !schedule.is_tiled {
            self.nest(b, 0, Turn::default(), None).start_totals(b, false);
        }
        let shared = if self.partials.is_empty() { steps } else { b.index(limit) };
        b.distribute(pool, shared, limit, |b, task, first, last| {
            if self.partials.is_empty() {
                return self.run(
                    b,
                    task,
                    None,
                    (last.known().is_none() || last.known() != schedule.loops.first().map(Loop::steps))
                        .then_some((first, last)),
                );
            }
            b.for_range(first, last, 1, |b, part| {
                let turn = Turn { part: Some(part), tile: None };
                (0..self.stages.len()).for_each(|stage| self.nest(b, stage, turn, None).start_totals(b, true));
                self.run(b, task, Some(part), Some(b.share(steps, part, b.index(limit))));
            });
        });
        self.partials.iter().for_each(|partial| self.finish(b, partial));
    }

    /// Runs a share of the outermost loop, or all of it.
    fn run(&self, b: &Code, task: Value, part: Option<Value>, share: Option<(Value, Value)>) {
        let schedule = &self.stages[0].schedule;
        if !schedule.is_tiled {
            return self.nest(b, 0, Turn { part, tile: None }, share).emit_level(b, 0, 1);
        }
        let (first, last) = share.unwrap_or_else(|| (b.index(0), b.index(schedule.extents[0])));
        b.for_range(first, last, 1, |b, tile| {
            for stage in 0..self.stages.len() {
                self.run_transforms(b, stage, task, tile);
                let mut nest = self.nest(b, stage, Turn { part, tile: Some((task, tile)) }, None);
                nest.start_tile_totals(b, tile);
                nest.emit_tile(b, tile);
            }
            self.run_transforms(b, self.stages.len(), task, tile);
        });
    }

    fn finish(&self, b: &Code, partial: &Partial) {
        let Partial { op, combiner, buffer, pitch, .. } = *partial;
        let mut nest = self.nest(b, partial.stage, Turn::default(), None);
        let init = nest.values.elements.of(op.operand(1), &[]);
        let (init, parts) = (nest.values.value(init), nest.schedule.tasks);
        in_vectors(b, buffer.element, op.result(0).shape().count(), |b, at, lanes| {
            let total = b.fold_range((0, parts, 1), &[b.splat(init, lanes)], |b, part, total| {
                vec![combine(
                    b,
                    combiner,
                    buffer.element,
                    total[0],
                    b.load(buffer, b.add(b.mul(part, pitch), at), lanes),
                )]
            });
            b.store(nest.results[partial.result], at, total[0]);
        });
    }
}
