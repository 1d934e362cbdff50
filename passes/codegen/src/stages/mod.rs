//! The `stages` kernel family: runs each stage of an `hloc.stages` with one instance in each lane.
//!
//! A stage leaves whole vectors in the workspace. After a few of them, lists of positions say where each element goes.

mod body;
mod delivery;

use body::Body;
use delivery::Delivery;
use hloc_dialects::ir::{Element, Type};
use hloc_dialects::ops::stages::{Stage, Stages};
use hloc_dialects::{Result, refuse};

use crate::builder::{Code, Pointer};
use crate::frame::Frame;

/// Results are delivered once there are about this many bytes of them, while they are still in the nearest cache.
const BATCH_BYTES: usize = 8 << 10;

/// How the instances of a stage are laid out: in groups that fill a vector, and batches of groups.
#[derive(Clone, Copy)]
struct Layout {
    lanes: usize,
    instances: usize,
    groups_per_batch: usize,
    /// The room for one vector.
    slot_bytes: usize,
    writes: usize,
}

impl Layout {
    fn new(b: &Code, stage: &Stage, elements: &[Element]) -> Self {
        let widest = elements.iter().copied().max_by_key(|element| element.bytes()).unwrap_or(Element::F64);
        let lanes = (b.target().lanes(widest) as usize).min(1 << stage.instances.ilog2());
        let (slot_bytes, writes) = (lanes * widest.bytes() as usize, stage.writes.len());
        let groups_per_batch = (BATCH_BYTES / (slot_bytes * writes).max(1)).clamp(1, stage.instances.div_ceil(lanes));
        Self { lanes, instances: stage.instances, groups_per_batch, slot_bytes, writes }
    }

    fn groups(self) -> usize {
        self.instances.div_ceil(self.lanes)
    }

    fn batches(self) -> usize {
        self.groups().div_ceil(self.groups_per_batch)
    }

    fn group_bytes(self) -> usize {
        self.writes * self.slot_bytes
    }

    /// The last group overlaps the one before it, so that every lane has an instance.
    fn first_instance(self, group: usize) -> usize {
        (group * self.lanes).min(self.instances - self.lanes)
    }
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let op = *frame.kernel.ops().last().expect("the op of stages");
    let Some(Stages { stages, initial }) = Stages::of(op) else { refuse!(op, "these stages are malformed") };
    let operands: Vec<Pointer> = op.operands().into_iter().map(|operand| frame.input(b, operand)).collect();
    let results: Vec<Option<Pointer>> = op.results().into_iter().map(|result| frame.result(result)).collect();

    let bodies: Vec<Body> = stages.iter().map(|stage| Body::new(b, stage, op)).collect();
    let most =
        |bytes: fn(&Body) -> usize| frame.workspace(b, Element::I8, bodies.iter().map(bytes).max().unwrap_or(0) as i64);
    let (written, spilled) =
        (most(|body| body.layout.groups_per_batch * body.layout.group_bytes()), most(|body| body.spilled_bytes()));
    let mut delivery = Delivery::start(b, &stages, &initial, results);
    for (stage, body) in stages.iter().zip(&bodies) {
        let (layout, functions) = (body.layout, body.define(b, &operands));
        b.repeat(layout.batches(), |b, batch| {
            let first_group = b.mul(batch, layout.groups_per_batch);
            let count = match layout.groups() % layout.groups_per_batch {
                0 => b.index(layout.groups_per_batch as i64),
                _ => b.min(b.sub(b.index(layout.groups() as i64), first_group), layout.groups_per_batch),
            };
            b.repeat(count, |b, group| {
                let first = b.min(b.mul(b.add(first_group, group), layout.lanes), layout.instances - layout.lanes);
                let own = b.advance(written.address, b.mul(group, layout.group_bytes()), Type::integer(8));
                let arguments: Vec<_> =
                    [first, own, spilled.address].into_iter().chain(operands.iter().map(|x| x.address)).collect();
                functions.iter().for_each(|name| _ = b.call(name, &arguments, None));
            });
            delivery.deliver(b, stage, layout, (written, batch));
        });
    }
    Ok(())
}
