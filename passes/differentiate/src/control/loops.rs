//! `while`. Forward, the loop carries tangents too. In reverse it writes a tape, which a second loop reads backwards.

use hloc_dialects::ir::{Mapping, Op, Value};
use hloc_dialects::ops::{Builder, pick, types_of};
use hloc_dialects::{Result, keys};

use super::checkpoints::bytes_per_trip;
use super::counting::{counted_loop, exact_trips};
use super::deferred::{Deferred, product_of_stacks, take_products};
use super::residuals::{Plan, plan};
use super::stacks::stacking_update;
use super::{binomial, new_tape};
use crate::activity::Activity;
use crate::engine::{Derivatives, Engine, Input};
use crate::scope::{Scope, also_return};
use crate::tidy::tidy;

/// A loop that may stop early gets a tape for all the trips that it might make only if that takes less than this.
const LARGEST_SPARE_TAPE: i64 = 4 << 20;

/// What has a derivative in a loop, and the cotangents that belong to it.
#[derive(Clone)]
pub struct Flow {
    pub carries: Vec<usize>,
    pub captures: Vec<Value>,
    /// One for each carry, then a running sum for each capture.
    pub cotangents: Vec<Value>,
}

fn active_carries(op: Op, activity: &Activity) -> Vec<usize> {
    (0..op.result_count())
        .filter(|&at| activity.has(op.result(at)) || activity.has(op.loop_body().argument(at)))
        .collect()
}

/// A copy of the loop with more carries. `body` gets all of them.
fn extended(b: &Builder, op: Op, more: &[Value], body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>) -> Op {
    let condition = |b: &Builder, carries: &[Value]| b.inline(op.body(), &carries[..op.result_count()])[0];
    let longer = b.while_loop(&[&op.operands(), more].concat(), condition, body);
    op.attrs().into_iter().for_each(|(name, value)| longer.set_attr(name, value));
    longer
}

pub fn push_forward(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    activity: &Activity,
    tangents: &mut Derivatives,
) -> Result<()> {
    let (carries, count) = (active_carries(op, activity), op.result_count());
    let start = |init: Value| match init.defining_op().filter(|constant| constant.has(keys::UNREAD)) {
        Some(_) => init,
        None => tangents.get_or_zeros(b, init),
    };
    let inits: Vec<Value> = pick(&op.operands(), &carries).into_iter().map(start).collect();
    let joint = extended(b, op, &inits, |b, all| b.inline(op.loop_body(), &all[..count]));
    let (body, arguments) = (joint.loop_body(), joint.loop_body().arguments());
    let carried = carries.iter().zip(&arguments[count..]).map(|(&index, &tangent)| (arguments[index], Some(tangent)));
    let captured = activity.captures(op).into_iter().map(|value| (value, tangents.get(value)));
    engine.forward(body, &carried.chain(captured).collect::<Vec<Input>>(), &carries)?;
    let results = joint.results();
    carries.iter().zip(&results[count..]).for_each(|(&index, &tangent)| tangents.add(b, op.result(index), tangent));
    tangents.replace(op, &results[..count]);
    Ok(())
}

pub fn pull_back(engine: &mut Engine, b: &Builder, op: Op, activity: &Activity, found: &mut Derivatives) -> Result<()> {
    let (carries, captures) = (active_carries(op, activity), activity.captures(op));
    let seeded = pick(&op.results(), &carries).into_iter().chain(captures.iter().copied());
    let flow = Flow { cotangents: seeded.map(|value| found.take_or_zeros(b, value)).collect(), carries, captures };
    let is_affordable = |&bound: &i64| {
        let limit = if !op.is_pure() { 1 << 30 } else { LARGEST_SPARE_TAPE };
        exact_trips(op).is_some() || op.has(keys::CHECKPOINTED) || bytes_per_trip(op).saturating_mul(bound) <= limit
    };
    let cotangents = match op.get(keys::BOUND).filter(is_affordable) {
        Some(bound) => {
            let (results, cotangents) = with_tape(engine, b, (op, bound), &flow, |init| activity.has(init))?;
            found.replace(op, &results);
            cotangents
        }
        None => binomial::pull_back(engine, b, op, &flow)?,
    };
    let sources = pick(&op.operands(), &flow.carries).into_iter().chain(flow.captures);
    sources
        .zip(cotangents)
        .filter(|&(source, _)| activity.has(source))
        .for_each(|(source, term)| found.add(b, source, term));
    Ok(())
}

/// Builds the taping loop in front of `op` and the reverse loop at `b`. Gives the results that are to replace those of
/// `op`, and the cotangents before the first trip. Those of inits that are not `wanted` may be anything.
pub fn with_tape(
    engine: &mut Engine,
    b: &Builder,
    (op, bound): (Op, i64),
    flow: &Flow,
    wanted: impl Fn(Value) -> bool,
) -> Result<(Vec<Value>, Vec<Value>)> {
    let count = op.result_count();
    let trip = differentiate_trip(engine, b, op, flow, wanted)?;
    let deferred = match exact_trips(op) {
        Some(trips) => take_products(trip.block, count + flow.carries.len(), trips),
        None => Vec::new(),
    };
    if !deferred.is_empty() {
        also_return(trip.block, &deferred.iter().flat_map(|product| product.dot.operands()).collect::<Vec<_>>());
        tidy(trip.block);
    }
    let outputs = trip.block.returned().split_off(count);
    let plan = plan(trip.block, count, &outputs, bound);
    tracing::debug!("a loop of at most {bound} trips tapes {:?} on each", types_of(&plan.taped));

    let mut results = taping_loop(op, &trip, &plan, bound).results();
    let tapes: Vec<(Value, Value)> = plan.taped.iter().copied().zip(results.split_off(count)).collect();
    let tape_of = |value: &Value| tapes.iter().find(|(taped, _)| taped == value).map(|&(_, tape)| tape);
    let (outputs, factors) = outputs.split_at(flow.cotangents.len());
    let mut untaped = Vec::new();
    factors
        .iter()
        .filter(|factor| tape_of(factor).is_none())
        .for_each(|factor| untaped.extend((!untaped.contains(factor)).then_some(*factor)));

    let trips = exact_trips(op).map_or(results[0], |trips| b.index(trips));
    let last = exact_trips(op).map_or_else(|| b.sub(trips, b.index(1)), |trips| b.index(trips - 1));
    let stacks = untaped.iter().map(|&factor| new_tape(b, factor, bound));
    let arrays = plan.undone.iter().map(|undone| results[undone.carry]);
    let inits: Vec<Value> = flow.cotangents.iter().copied().chain(stacks).chain(arrays).collect();
    let reverse = counted_loop(b, (trips, bound), &inits, |b, step, carries| {
        let (counter, (cotangents, rest)) = (b.sub(last, step), carries.split_at(outputs.len()));
        let (stacks, arrays) = rest.split_at(untaped.len());
        let mut mapping = Mapping::from_iter([(trip.block.argument(0), counter)]);
        mapping.extend(trip.block.arguments().into_iter().skip(count).zip(cotangents.iter().copied()));
        mapping.extend(tapes.iter().map(|&(value, tape)| (value, b.read_at(tape, 0, counter))));
        let arrays = undo_updates(b, &plan, arrays, &mut mapping);
        copy_adjoint(b, &trip, &plan, &mut mapping);
        let mapped = |value: &Value| *mapping.get(value).unwrap_or(value);
        let stacks = stacks.iter().zip(&untaped).map(|(&stack, factor)| b.write_at(stack, 0, counter, mapped(factor)));
        outputs.iter().map(mapped).chain(stacks).chain(arrays).collect()
    });

    let mut cotangents = reverse.results().split_off(1);
    let stacks: Mapping =
        untaped.iter().copied().zip(cotangents.split_off(outputs.len())).chain(tapes.iter().copied()).collect();
    for (Deferred { sum, dot }, factors) in deferred.into_iter().zip(factors.chunks(2)) {
        let product = product_of_stacks(b, dot, &[stacks[&factors[0]], stacks[&factors[1]]]);
        let sum = &mut cotangents[flow.carries.len() + sum];
        *sum = b.add(*sum, product);
    }
    trip.discard();
    Ok((results, cotangents))
}

fn copy_adjoint(b: &Builder, trip: &Scope, plan: &Plan, mapping: &mut Mapping) {
    for op in trip.block.body_ops().into_iter().filter(|op| plan.adjoint.contains(op) || plan.recomputed.contains(op)) {
        let is_idle = |&input: &Value| input.block() == Some(trip.block) && !plan.live.has(input);
        for input in op.inputs().into_iter().filter(is_idle) {
            mapping.entry(input).or_insert_with(|| b.zeros(input));
        }
        b.copy(op, mapping);
    }
}

/// One trip and its adjoint: `(carries, cotangents) -> (next carries, earlier cotangents)`.
fn differentiate_trip(
    engine: &mut Engine,
    b: &Builder,
    op: Op,
    flow: &Flow,
    wanted: impl Fn(Value) -> bool,
) -> Result<Scope> {
    let count = op.result_count();
    let arguments = types_of(&[&op.operands()[..], &flow.cotangents].concat());
    let trip = Scope::new(b, &arguments, |b, arguments| b.inline(op.loop_body(), &arguments[..count]));
    let (block, end) = (trip.block, Builder::before(trip.block.terminator()));
    let (mut returned, cotangents) = (block.returned(), block.arguments().split_off(count));

    // The cotangent of a stack is only read, a row on each trip, so it is not updated at all.
    let is_stack = |index: usize| stacking_update(op, index).is_some() && !wanted(op.operand(index));
    let stacks: Vec<bool> = flow.carries.iter().map(|&index| is_stack(index)).collect();
    let (mut inputs, mut seeds) = (Vec::new(), Vec::new());
    for ((&index, &cotangent), &is_stack) in flow.carries.iter().zip(&cotangents).zip(&stacks) {
        if let Some(update) = returned[index].defining_op().filter(|_| is_stack) {
            seeds.push((
                returned.len(),
                end.dynamic_slice(cotangent, &update.operands()[2..], &update.operand(1).dims()),
            ));
            returned.push(update.operand(1));
        } else {
            seeds.push((index, cotangent));
            inputs.push((block.argument(index), None));
        }
    }
    inputs.extend(flow.captures.iter().zip(&cotangents[stacks.len()..]).map(|(&capture, &sum)| (capture, Some(sum))));
    block.terminator().set_operands(&returned);
    engine.reverse(block, &inputs, &seeds)?;

    let mut results = block.returned();
    let mut found = results.split_off(returned.len()).into_iter();
    results.truncate(count);
    let is_kept = |position: usize| stacks.get(position) == Some(&true);
    results
        .extend((0..cotangents.len()).filter_map(|at| if is_kept(at) { Some(cotangents[at]) } else { found.next() }));
    block.terminator().set_operands(&results);
    tidy(block);
    Ok(trip)
}

fn taping_loop(op: Op, trip: &Scope, plan: &Plan, bound: i64) -> Op {
    let (b, count) = (Builder::before(op), op.result_count());
    let tapes: Vec<Value> = plan.taped.iter().map(|&value| new_tape(&b, value, bound)).collect();
    let slots: rustc_hash::FxHashMap<Value, usize> = plan.taped.iter().copied().zip(0..).collect();
    extended(&b, op, &tapes, |b, carries| {
        let mut tapes = carries[count..].to_vec();
        let mut mapping: Mapping = trip.block.arguments().into_iter().zip(carries[..count].iter().copied()).collect();
        // Each value is written as soon as it exists, so that no update in place has to wait for it.
        let mut record = |values: Vec<Value>, mapping: &Mapping| {
            for (value, &slot) in values.into_iter().filter_map(|value| Some((value, slots.get(&value)?))) {
                tapes[slot] = b.write_at(tapes[slot], 0, carries[0], mapping[&value]);
            }
        };
        record(trip.block.arguments(), &mapping);
        for op in trip.block.body_ops().into_iter().filter(|op| !plan.adjoint.contains(op)) {
            b.copy(op, &mut mapping);
            record(op.results(), &mapping);
        }
        trip.block.returned()[..count].iter().map(|next| *mapping.get(next).unwrap_or(next)).chain(tapes).collect()
    })
}

/// Gives each array as it was before the trip, and maps every version of it.
fn undo_updates(b: &Builder, plan: &Plan, arrays: &[Value], mapping: &mut Mapping) -> Vec<Value> {
    let mut arrays = arrays.to_vec();
    for (undone, array) in plan.undone.iter().zip(&mut arrays) {
        for (link, overwritten) in &undone.links {
            let indices: Vec<Value> = link.indices().iter().map(|index| *mapping.get(index).unwrap_or(index)).collect();
            mapping.insert(link.after(), *array);
            *array = link.restore(b, *array, mapping[overwritten], &indices);
            mapping.insert(link.before(), *array);
        }
    }
    arrays
}
