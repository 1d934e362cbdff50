//! `schedule-contractions`: gives each `hloc.contract` its schedule and wraps it in a kernel of the `dense` family.
//!
//! A right operand that outlives the op is packed once instead of on every run: a constant here and now, a value from
//! outside a loop by an `hloc.pack` in front of that loop.

use crate::sizes::needs::Needs;
use crate::sizes::{available, strided};
use hloc_common::dead::erase_if_dead;
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Builder;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::{Result, refuse};

use super::plan::{Plan, Planner, Problem};
use super::view::row_major;
use super::{into_kernel, is_reused, outermost_loop_within};
use crate::regions::ops_outside_kernels;

pub fn run(module: Op) -> Result<()> {
    let (mut planner, needs) = (Planner::new(MachineModel::of(module)), Needs::of(module));
    for op in
        ops_outside_kernels(module).into_iter().filter(|op| op.name() == CONTRACT && op.attr("schedule").is_none())
    {
        let element = op.body().argument(0).element();
        let reused = [LHS, RHS].map(|side| is_reused(op.operand(side), op));
        let limited = |contraction| {
            let mut limited = strided::limited(op, contraction, &needs);
            limited.axes.iter_mut().for_each(|axis| axis.limit = available(op, axis.limit.take()));
            limited
        };
        let plan = Contraction::of(op)
            .map(limited)
            .and_then(|contraction| planner.plan(Problem { contraction, element, reused }));
        let Some(plan) = plan else { refuse!(op, "`{CONTRACT}` needs sizes and strides with an axis to tile") };
        tracing::debug!("    dense: {plan}");
        schedule(op, plan, element);
    }
    Ok(())
}

fn schedule(op: Op, plan: Plan, element: Element) {
    let Plan { swapped, mut contraction, mut schedule, .. } = plan;
    let b = Builder::before(op);
    let mut operands = op.operands();
    if swapped {
        operands.swap(LHS, RHS);
    }
    let given = operands[RHS];
    // The left operand is read an element at a time and many times over, so it is widened beforehand.
    operands[LHS] = b.convert(operands[LHS], element);
    if schedule.rhs == Source::Prepacked {
        operands[RHS] = prepack(op, given, &mut contraction, &schedule, element);
    }

    let mut results = op.result_types();
    let column = schedule.roles(&contraction).2;
    let holds_sums =
        |&result: &usize| op.result(result).element() == element && column.strides[operands.len() + result] == 1;
    schedule.sums = (0..results.len()).find(holds_sums);
    let needs_room = schedule.sums.is_none() && schedule.depth_blocks(&contraction) > 1;
    if needs_room {
        let sizes: Vec<i64> = contraction.axes.iter().map(|axis| axis.size).collect();
        contraction.axes.iter_mut().zip(row_major(&sizes)).for_each(|(axis, stride)| axis.strides.push(stride));
        contraction.depth.iter_mut().for_each(|axis| axis.strides.push(0));
        contraction.offsets.push(0);
        schedule.sums = Some(results.len());
        results.push(Shape::new(&sizes, element).ty());
        let body = op.body();
        body.terminator().set_operands(&[body.returned(), vec![body.argument(0)]].concat());
    }

    let mut attrs = contraction.attrs();
    attrs.push(("schedule", schedule.attr()));
    attrs.extend(op.attr("addend").map(|flag| ("addend", flag)));
    let scheduled = b.op(CONTRACT, &operands, &results, &attrs, &[op.region(0).take()]);
    op.replace_with(&into_kernel(scheduled).results()[..op.result_count()]);
    operands.into_iter().chain([given]).for_each(erase_if_dead);
}

/// Gives the panels of `rhs`, and points the contraction's strides at them.
fn prepack(op: Op, rhs: Value, contraction: &mut Contraction, schedule: &Schedule, element: Element) -> Value {
    let mut source = contraction.select(&[RHS]);
    source.axes.iter_mut().chain(&mut source.depth).for_each(|axis| axis.limit = None);
    source.axes.retain(|axis| axis.strides[0] != 0);
    let (width, outer) = (schedule.tile_columns, source.axes.len() - 1);
    let mut dims: Vec<i64> = source.all_axes().map(|axis| axis.size).chain([width]).collect();
    dims[outer] = ceil_div(dims[outer], width);

    let mut strides = row_major(&dims);
    strides[outer] = 1;
    let moving = contraction.axes.iter_mut().filter(|axis| axis.strides[RHS] != 0).chain(&mut contraction.depth);
    moving.zip(strides).for_each(|(axis, stride)| axis.strides[RHS] = stride);
    contraction.offsets[RHS] = 0;

    if let Some(literal) = rhs.literal() {
        let packed = pack_bytes(&literal.bytes(), rhs.element().bytes() as usize, &source, width);
        let b = Builder::before(rhs.defining_op().expect("a constant is an op"));
        return b.constant(Literal::from_bytes(&rhs.shape().with_dims(&dims), &packed));
    }
    let b =
        Builder::before(outermost_loop_within(rhs, op).expect("what is reused is a constant or from outside a loop"));
    let mut attrs = source.attrs();
    attrs.extend([("lanes", Attr::int(schedule.lanes)), ("panel", Attr::int(width))]);
    let pack = b.with_loc(op.loc()).op(PACK, &[rhs], &[Shape::new(&dims, element).ty()], &attrs, &[]);
    into_kernel(pack).result(0)
}

/// What `hloc.pack` would give, with zeros past the last column.
fn pack_bytes(bytes: &[u8], size: usize, source: &Contraction, width: i64) -> Vec<u8> {
    let (column, outer) = source.axes.split_last().expect("a column axis");
    let (stride, steps) = (column.strides[0], offsets(&source.depth, 0, 0));
    let mut packed = Vec::with_capacity((count(outer) * round_up(column.size, width)) as usize * steps.len() * size);
    for matrix in offsets(outer, 0, source.offsets[0]) {
        for first in (0..column.size).step_by(width as usize) {
            let columns = width.min(column.size - first);
            let run = if stride == 1 { columns } else { 1 };
            for step in &steps {
                for at in (first..first + columns).step_by(run as usize) {
                    packed.extend_from_slice(
                        &bytes[(matrix + step + at * stride) as usize * size..][..run as usize * size],
                    );
                }
                packed.resize(packed.len() + (width - columns) as usize * size, 0);
            }
        }
    }
    packed
}
