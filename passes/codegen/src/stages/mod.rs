//! The `stages` kernel family: runs each stage of an `hloc.stages` with one instance in each lane.
//!
//! Most results are first left in the workspace as whole vectors. After a few groups, tables say where their elements go.

mod body;
mod delivery;
mod moves;

use body::Body;
use delivery::{Delivery, Route};
use hloc_dialects::ir::{Element, Literal, Shape, Type};
use hloc_dialects::ops::stages::{Stage, Stages};
use hloc_dialects::{Result, refuse};

use crate::builder::{Code, Pointer};
use crate::frame::Frame;

/// Results are delivered once there are about this many bytes of them, while they are still in the nearest cache.
const BATCH_BYTES: usize = 8 << 10;

/// How the instances of a stage are laid out: in groups that fill a vector, and batches of groups.
struct Layout {
    lanes: usize,
    instances: usize,
    groups_per_batch: usize,
    /// The room for one vector.
    slot_bytes: usize,
    /// The room for what one group leaves to be delivered.
    group_bytes: usize,
    /// One for each write.
    routes: Vec<Route>,
}

impl Layout {
    fn new(b: &Code, stage: &Stage, elements: &[Element], routes: Vec<Route>) -> Self {
        let widest = elements.iter().copied().max_by_key(|element| element.bytes()).unwrap_or(Element::F64);
        let lanes = (b.target().lanes(widest) as usize).min(1 << stage.instances.ilog2());
        let slot_bytes = lanes * widest.bytes() as usize;
        let group_bytes = slot_bytes * routes.iter().filter(|route| matches!(route, Route::Listed(_))).count();
        let groups_per_batch = (BATCH_BYTES / group_bytes.max(1)).clamp(1, stage.instances.div_ceil(lanes));
        Self { lanes, instances: stage.instances, groups_per_batch, slot_bytes, group_bytes, routes }
    }

    fn groups(&self) -> usize {
        self.instances.div_ceil(self.lanes)
    }

    fn batches(&self) -> usize {
        self.groups().div_ceil(self.groups_per_batch)
    }

    /// The last group overlaps the one before it, so that every lane has an instance.
    fn instances_of(&self, group: usize) -> std::ops::Range<usize> {
        let first = (group * self.lanes).min(self.instances - self.lanes);
        first..first + self.lanes
    }
}

/// The distance between neighbours, if it is always the same.
fn stride(positions: &[i64]) -> Option<i64> {
    let stride = positions.get(1).map_or(1, |second| second - positions[0]);
    positions.windows(2).all(|pair| pair[1] - pair[0] == stride).then_some(stride)
}

fn table(b: &Code, numbers: &[i64]) -> Pointer {
    b.table(Literal::from_ints(&Shape::new(&[numbers.len() as i64], Element::I32), numbers))
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let op = *frame.kernel.ops().last().expect("the op of stages");
    let Some(Stages { stages, initial }) = Stages::of(op) else { refuse!(op, "these stages are malformed") };
    let operands = op.operands().into_iter().map(|operand| frame.input(b, operand));
    let results: Vec<Pointer> = op.results().into_iter().filter_map(|result| frame.result(result)).collect();
    let arrays: Vec<_> = operands.chain(results.iter().copied()).map(|array| array.address).collect();

    let mut delivery = Delivery::start(b, &stages, &initial, results);
    let bodies: Vec<Body> = stages.iter().map(|stage| Body::new(b, stage, op, delivery.routes(stage))).collect();
    let room =
        |bytes: fn(&Body) -> usize| frame.workspace(b, Element::I8, bodies.iter().map(bytes).max().unwrap_or(0) as i64);
    let written = room(|body| body.layout.groups_per_batch * body.layout.group_bytes);
    let kept = room(|body| body.kept_bytes());
    for (stage, body) in stages.iter().zip(&bodies) {
        let (layout, functions) = (&body.layout, body.define(b, arrays.len()));
        b.zero(kept, body.sums * layout.slot_bytes);
        b.repeat(layout.batches(), |b, batch| {
            let first = b.mul(batch, layout.groups_per_batch);
            let count = match layout.groups() % layout.groups_per_batch {
                0 => b.index(layout.groups_per_batch as i64),
                _ => b.min(b.sub(b.index(layout.groups() as i64), first), layout.groups_per_batch),
            };
            b.repeat(count, |b, group| {
                let own = b.advance(written.address, b.mul(group, layout.group_bytes), Type::integer(8));
                let arguments = [&[b.add(first, group), own, kept.address], &arrays[..]].concat();
                functions.iter().for_each(|name| _ = b.call(name, &arguments, None));
            });
            delivery.deliver(b, stage, layout, (written, batch));
        });
        delivery.deliver_sums(b, stage, layout, kept);
    }
    Ok(())
}
