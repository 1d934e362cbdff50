//! The `loop` family: any mix of elementwise ops, views, reductions, updates and scatters in one loop nest.
//!
//! An element of a result is traced back through the ops to loads from the operands (`elements`, `folds`), with
//! symbolic indices (`index`, `graph`). A dry run (`survey`) chooses the loops (`schedule`), which `nest` then writes.

mod elements;
mod folds;
mod graph;
mod index;
mod nest;
mod schedule;
mod survey;
mod values;
mod writes;

use hloc_dialects::Result;
use hloc_dialects::ir::Value;
use hloc_dialects::ops::{Root, squeezed};

use crate::code::{Code, Pointer};
use crate::kernel::Frame;
use index::Index;
use nest::{Nest, combine, in_vectors};
use schedule::Schedule;
use survey::Survey;
use values::Values;
use writes::Output;

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (kernel, optimize) = (frame.kernel.0, b.target().optimize);
    let mut outputs = Output::all(&kernel.body().returned(), optimize);
    for output in &outputs {
        if let Root::Update(op) | Root::Scatter(op) = output.root {
            output.results.iter().enumerate().for_each(|(at, &result)| frame.tie(result, op.operand(at).index()));
        }
    }
    if kernel.attr("inline").is_some() {
        frame.inline();
    }
    // A tape is written before it is read, so it needs no first value.
    let is_unread = |root: Root| matches!(root, Root::Store(x) if x.defining_op().is_some_and(|op| op.attr("hloc.unread").is_some()));
    outputs.retain(|output| !output.root.space().contains(&0) && !is_unread(output.root));
    let Some(first) = outputs.first() else { return Ok(()) };
    let domain = kernel.ints_attr("domain").unwrap_or_else(|| squeezed(&first.root.space()));
    let schedule = if optimize {
        let (schedule, survey) = Schedule::tuned(&outputs, domain, b.target());
        offer_buffers(frame, &outputs, &survey);
        schedule
    } else {
        Schedule::plain(&outputs, domain)
    };
    Run { frame, outputs: &outputs, schedule: &schedule }.emit(b);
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

/// Shares a nest among tasks.
struct Run<'a> {
    frame: &'a Frame,
    outputs: &'a [Output],
    schedule: &'a Schedule,
}

impl Run<'_> {
    fn nest(&self, b: &Code, results: Vec<Pointer>, share: Option<(Value, Value)>) -> Nest<'_> {
        let values = Values::new(b, &self.frame.operands);
        let at = vec![Index::constant(0); self.schedule.extents.len()];
        Nest { values, schedule: self.schedule, outputs: self.outputs, results, share, at, sums: Default::default() }
    }

    fn emit(&self, b: &Code) {
        let (frame, schedule) = (self.frame, self.schedule);
        self.nest(b, frame.results.clone(), None).start_totals(b, false);
        if schedule.has_partials() {
            return self.emit_in_parts(b);
        }
        let is_shared = schedule.tasks.min(b.target().max_threads) > 1;
        b.parallel(frame.pool, schedule.tasks, |b, task, tasks| {
            let share = is_shared.then(|| b.share(schedule.loops[0].steps(), task, tasks));
            self.nest(b, frame.results.clone(), share).emit_level(b, 0, 1);
        });
    }

    /// Sums each fixed part of the outermost loop apart, then the parts in order, so threads cannot change the result.
    fn emit_in_parts(&self, b: &Code) {
        let (frame, parts, outer) = (self.frame, self.schedule.tasks, &self.schedule.loops[0]);
        let mut partials = Vec::new();
        for (output, reduced) in self.outputs.iter().zip(&self.schedule.reduced) {
            if let (Root::Accumulate(op, combiner), true) = (output.root, reduced[outer.dim]) {
                let shape = op.result(0).shape();
                // Whole cache lines keep tasks out of each other's way.
                let pitch = (shape.bytes() + 63) / 64 * 64 / shape.element.bytes();
                partials.push((
                    output.results[0],
                    op,
                    combiner,
                    frame.workspace(b, shape.element, pitch * parts),
                    pitch,
                ));
            }
        }
        b.parallel(frame.pool, parts, |b, task, tasks| {
            let (first, last) = b.share(parts, task, tasks);
            b.for_range(first, last, 1, |b, part| {
                let mut results = frame.results.clone();
                partials
                    .iter()
                    .for_each(|&(result, .., buffer, pitch)| results[result] = b.offset(buffer, b.mul(part, pitch)));
                let mut nest = self.nest(b, results, Some(b.share(outer.steps(), part, b.index(parts))));
                nest.start_totals(b, true);
                nest.emit_level(b, 0, 1);
            });
        });
        let mut values = Values::new(b, &frame.operands);
        for (result, op, combiner, buffer, pitch) in partials {
            let init = values.elements.of(op.operand(1), &[]);
            let init = values.value(init);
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
                b.store(frame.results[result], at, total[0]);
            });
        }
    }
}
