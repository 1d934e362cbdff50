//! The `loop` family: any mix of elementwise ops, views, reductions, updates and scatters in one loop nest.
//!
//! An element of a result is traced back through the ops to loads from the operands (`elements`, `folds`), with
//! symbolic indices (`index`, `graph`). A dry run (`survey`) chooses the loops (`schedule`), which `nest` then writes.

mod elements;
mod folds;
mod graph;
mod index;
mod nest;
mod positions;
mod schedule;
mod skips;
mod survey;
mod tasks;
mod transposed;
mod values;
mod writes;

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{Kernel, Root, squeezed};
use hloc_dialects::{Result, keys, op};
pub(crate) use nest::{combine, in_vectors};
use rustc_hash::FxHashMap;
use schedule::Schedule;
use survey::Survey;
use tasks::{Stage, Storage, Tasks, Transform};
use writes::Output;

use crate::builder::Code;
use crate::fourier::Plan;
use crate::frame::Frame;

fn domain_of(kernel: Op, outputs: &[Output]) -> Vec<i64> {
    kernel.ints_attr("domain").unwrap_or_else(|| squeezed(&outputs[0].root.space()))
}

/// Whether a kernel does little but move misaligned vectors. Each of 512 bits then takes two cache lines.
pub fn mostly_splits_lines(kernel: Op, target: &MachineModel) -> bool {
    let outputs = Output::all(kernel, true);
    let (schedule, _) = Schedule::tuned(&outputs, domain_of(kernel, &outputs), None, target);
    // The borders are peeled, so the middle is what counts.
    let middle: Vec<(i64, i64)> = schedule.extents.iter().map(|&extent| (extent / 4, extent - extent / 4)).collect();
    let survey = Survey::of_part(&outputs, &schedule.domain, &schedule.extents, &middle);
    let splits = |dim: usize| survey.misaligned(dim, target.lanes(survey.main_element()));
    schedule.loops.last().is_some_and(|vector| 4 * splits(vector.dim) >= survey.size())
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (kernel, optimize) = (frame.kernel.0, b.target().optimize);
    let mut outputs = Output::all(kernel, optimize);
    for output in &outputs {
        if let Root::Update(op) | Root::Scatter(op) = output.root {
            output.results.iter().enumerate().for_each(|(at, &result)| frame.tie(result, op.operand(at).index()));
        }
    }
    if kernel.attr("inline").is_some() {
        frame.inline();
    }
    // A tape is written before it is read, so it needs no first value.
    let is_unread =
        |root: Root| matches!(root, Root::Store(x) if x.defining_op().is_some_and(|op| op.has(keys::UNREAD)));
    outputs.retain(|output| !output.root.space().contains(&0) && !is_unread(output.root));
    if outputs.is_empty() {
        return Ok(());
    }
    let schedule = if optimize {
        let (mut schedule, survey) = Schedule::tuned(&outputs, domain_of(kernel, &outputs), None, b.target());
        if kernel.attr("inline").is_some() {
            schedule.straighten(&survey);
        }
        offer_buffers(frame, &outputs, &survey);
        schedule
    } else {
        Schedule::plain(&outputs, domain_of(kernel, &outputs))
    };
    let [operands, results] =
        [&frame.operands, &frame.results].map(|list| list.iter().copied().map(Storage::Whole).collect());
    Tasks::new(b, frame, &[Stage { kernel, outputs, schedule, operands, results }]).emit(b);
    Ok(())
}

/// The `tiles` family: several loop kernels, run one after another on each tile of their first axis.
pub fn emit_tiles(b: &Code, frame: &Frame) -> Result<()> {
    let tiles = frame.kernel.0.int_attr("tiles").unwrap_or(1);
    let all = frame.kernel.ops().into_iter().filter(|op| op.name() == op::KERNEL);
    let (transforms, kernels): (Vec<Op>, Vec<Op>) = all.partition(|&op| Kernel(op).family() == "fft");
    let (mut stages, mut work) = (Vec::new(), 0);
    for &kernel in &kernels {
        let outputs = Output::all(kernel, true);
        let (schedule, survey) = Schedule::tuned(&outputs, domain_of(kernel, &outputs), Some(tiles), b.target());
        work += schedule.tasks_worth(&survey, b.target());
        stages.push(Stage { kernel, outputs, schedule, operands: Vec::new(), results: Vec::new() });
    }
    let plans: Vec<Plan> = transforms.iter().map(|&op| Plan::new(Kernel(op), tiles, b.target())).collect();
    work += plans.iter().map(|plan| plan.tasks_worth(b.target())).sum::<i64>();
    let across_tiles = |stage: &Stage| stage.schedule.reduced.iter().any(|reduced| reduced[0]);
    let tasks = work.min(tiles).min(if stages.iter().any(across_tiles) { schedule::PARTS } else { i64::MAX }).max(1);
    let mut local: FxHashMap<Value, Storage> = FxHashMap::default();
    let mut storage = |value: Value| match frame.result(value) {
        Some(result) => Storage::Whole(result),
        None if value.defining_op().is_none_or(|op| op.name() != op::KERNEL) => Storage::Whole(frame.input(b, value)),
        None => *local.entry(value).or_insert_with(|| {
            // The margins are for loads of whole rows, which may start or end a little outside.
            let (count, line) = (value.shape().count() / tiles, 64 / value.element().bytes());
            let pitch = (count + line - 1) / line * line + line;
            let buffer = frame.workspace(b, value.element(), line + pitch * tasks.min(b.target().max_threads));
            Storage::Tile { buffer: b.offset(buffer, line), count, pitch }
        }),
    };
    let transform = |(plan, op): (Plan, Op)| {
        let (element, count) = plan.memory();
        Transform {
            plan,
            before_stage: kernels.iter().filter(|kernel| kernel.is_before(op)).count(),
            buffers: [op.operands(), op.results()].map(|values| values.into_iter().map(&mut storage).collect()),
            memory: frame.workspace(b, element, count * tasks.min(b.target().max_threads)),
        }
    };
    let transforms = plans.into_iter().zip(transforms).map(transform).collect();
    for (stage, kernel) in stages.iter_mut().zip(kernels) {
        stage.operands = kernel.operands().into_iter().map(&mut storage).collect();
        stage.results = kernel.results().into_iter().map(&mut storage).collect();
        stage.schedule.tasks = tasks;
    }
    Tasks::new(b, frame, &stages).with_transforms(transforms).emit(b);
    Ok(())
}

fn offer_buffers(frame: &Frame, outputs: &[Output], survey: &Survey) {
    let size = |value: Value| (value.shape().count(), value.element().bytes());
    for (at, output) in outputs.iter().enumerate() {
        for (operand, value) in frame.kernel.0.operands().into_iter().enumerate() {
            if size(value) == size(frame.kernel.0.result(output.results[0]))
                && survey.may_overwrite(outputs, at, operand)
            {
                frame.may_reuse(output.results[0], operand);
            }
        }
    }
}
