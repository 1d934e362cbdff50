//! The first region of the op, run on a tile of finished sums.

use hloc_dialects::ir::Value;
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::narrow::Product;

use super::Nest;
use super::activations::Chunk;
use super::columns::{Panel, Span};
use crate::builder::{Code, Pointer};
use crate::dense::access::step;
use crate::dense::epilogue::vectors_at_once;
use crate::elementwise::emit_region;
use crate::frame::Frame;

impl Nest<'_> {
    pub(super) fn epilogue_inputs(&self) -> std::ops::Range<usize> {
        let has_limits = self.packing.product == Product::Bytes;
        self.sides().end + usize::from(self.plan.has_row_scale) + usize::from(has_limits)..self.op.operand_count()
    }

    /// A result may take the place of an input of the same layout, which is read first.
    pub(super) fn allow_reuse(&self, frame: &Frame, nest: &Contraction) {
        for (result, input) in
            (0..self.op.result_count()).flat_map(|at| self.epilogue_inputs().map(move |input| (at, input)))
        {
            let (written, value, output) =
                (self.op.operand_count() + result, self.op.operand(input), self.op.result(result));
            let same_layout = nest.axes.iter().all(|axis| axis.strides[written] == axis.strides[input]);
            let same_size = value.element() == output.element() && value.shape().count() == output.shape().count();
            if same_layout && same_size && nest.offsets[written] == nest.offsets[input] && value.defining_op().is_none()
            {
                frame.may_reuse(result, value.index());
            }
        }
    }

    pub(super) fn run_epilogue(
        &self,
        b: &Code,
        (chunk, first, rows): (Chunk, Value, Value),
        panel: Panel,
        sums: Pointer,
    ) {
        self.with_spans(b, panel, &|b, spans| {
            b.for_independent(0, rows, 1, |b, row| {
                let (sums, at) =
                    (step(b, sums, row, self.packing.width), |buffer| self.at_row(b, buffer, chunk, b.add(first, row)));
                let finish = |(first, spans): (i64, &[Span])| {
                    let load = |input: usize| {
                        b.concatenate(
                            &spans.iter().map(|&span| self.load_span(b, input, at(input), span)).collect::<Vec<_>>(),
                        )
                    };
                    let mut arguments = vec![b.load(sums, first * self.lanes, spans.len() as i64 * self.lanes)];
                    arguments.extend(self.epilogue_inputs().map(load));
                    if self.op.attr("addend").is_some() {
                        let addend = arguments.remove(1);
                        arguments[0] = b.add(arguments[0], addend);
                    }
                    emit_region(b, self.op.region(0), &arguments)
                };
                let together = vectors_at_once(b, self.op) as usize;
                let runs = spans[..spans.partition_point(|span| span.count > 0)].chunks(together);
                let finished: Vec<Vec<Value>> = (0..).step_by(together).zip(runs.clone()).map(finish).collect();
                for (spans, values) in runs.zip(finished) {
                    for (result, x) in (self.op.operand_count()..).zip(values) {
                        for (vector, &span) in (0..).zip(spans) {
                            self.store_span(
                                b,
                                result,
                                at(result),
                                span,
                                b.subvector(x, vector * self.lanes, self.lanes),
                            );
                        }
                    }
                }
            });
            vec![]
        });
    }
}
