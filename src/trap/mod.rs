//! `hloc run --trap-nan`: finds the op behind a NaN or an infinity in the results.
//!
//! The program is compiled and run twice more, with [`origins`] traced. The first run tells which op it was, and on
//! which trip of the loops. The second tells which of its elements, and keeps that op's operands.

mod origins;
mod report;

use std::collections::HashMap;

use anyhow::Result;
use hloc_common::rewrite::entry;
use hloc_common::{dead, inline};
use hloc_dialects::ir::{Context, Element, Op, Shape, Value};
use hloc_dialects::ops::Builder;

use self::origins::{CONSTANT, INFINITE, INPUT, NONE, Naming, filled, is_tracked, trace_origins};
use self::report::{Suspect, Written};
use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot, printable};
use crate::{Artifact, Lowered, Options, Source, pipeline};

/// An op's name in the first run is its number in these bits, under the count of trips.
const OP_BITS: i64 = 24;

/// Fails if an op made a NaN or an infinity that reached the `results`. `run` gives an artifact's results.
pub fn explain(
    (slots, results): (&[Slot], &[Array]),
    source: Source,
    options: &Options,
    run: &dyn Fn(&Artifact) -> Result<Vec<Array>>,
) -> Result<()> {
    let _context = Context::new();
    if slots.iter().zip(results).all(|(slot, array)| is_finite(slot.element.real(), array)) {
        return Ok(());
    }
    let module = pipeline::read(source)?;
    let written = Written::of(module);
    let described = pipeline::to_stablehlo(module, &options.exports[0], options)?;
    inline::inline_calls(module).and_then(|()| dead::prune_module(module))?;
    let traced = |module: Op, naming: &mut dyn Naming| -> Result<(i64, Vec<Array>)> {
        trace_origins(entry(module)?, naming);
        let mut found = run(&compiled(module, described.clone(), options)?)?.split_off(described.outputs.len());
        let least = found.remove(0).data.first_chunk().map_or(NONE, |bytes| i64::from_le_bytes(*bytes));
        Ok((least & !INFINITE, found))
    };

    let (first, ops) = (pipeline::duplicate(module), entry(module)?.walk());
    let numbers = entry(first)?.walk().into_iter().zip(0..).collect();
    let (origin, _) = traced(first, &mut ByOp { numbers })?;
    if origin >= CONSTANT {
        let input = usize::try_from(origin - INPUT).ok().and_then(|at| Some((at, described.inputs.get(at)?)));
        let cause = match input {
            Some((at, Slot { name: Some(name), .. })) => format!("it comes from input {at} ({})", printable(name)),
            Some((at, _)) => format!("it comes from input {at}"),
            None if origin == CONSTANT => "it is a constant of the program".to_owned(),
            None => "it does not arise when each op is computed on its own; compare with -O0".to_owned(),
        };
        tracing::warn!("a result is not finite, but no op made it so: {cause}");
        return Ok(());
    }
    let (op, trips) = (ops[(origin & ((1 << OP_BITS) - 1)) as usize], origin >> OP_BITS);
    let suspect = Suspect::of(op, &written);
    let (element, values) = traced(module, &mut ByElement { op, trips })?;
    Err(suspect.error(element, &values).into())
}

fn is_finite(part: Element, array: &Array) -> bool {
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    !part.is_float() || array.data.chunks_exact(part.bytes() as usize).all(|one| part.decode(bits(one)).is_finite())
}

fn compiled(module: Op, mut described: EntryPoint, options: &Options) -> Result<Artifact> {
    let added = entry(module)?.body().returned().split_off(described.outputs.len());
    described.outputs.extend(added.into_iter().map(|x| Slot {
        name: None,
        element: x.element(),
        dims: x.dims(),
        sparse: None,
    }));
    pipeline::to_llvm_dialect(module, &mut described, options)?;
    Lowered::new(None, vec![(module, described)], options).to_artifact()
}

/// Names that grow with time, so that the least is the first.
struct ByOp {
    numbers: HashMap<Op, i64>,
}

impl Naming for ByOp {
    fn start(&self, _: &Builder) -> Vec<Value> {
        Vec::new()
    }

    fn name(&mut self, b: &Builder, op: Op, result: Value, trips: Value, _: &mut [Value]) -> Value {
        let name = b.or(b.shl(trips, b.index(OP_BITS)), b.index(self.numbers[&op]));
        b.broadcast(name, &result.dims(), &[])
    }
}

/// One run of one op names its elements by position, counted through all its results. All others come after.
struct ByElement {
    op: Op,
    trips: i64,
}

/// The operands, then the results that may hold a NaN.
fn shown_values(op: Op) -> Vec<Value> {
    op.operands().into_iter().chain(op.results().into_iter().filter(|&result| is_tracked(result))).collect()
}

impl Naming for ByElement {
    fn start(&self, b: &Builder) -> Vec<Value> {
        shown_values(self.op).into_iter().map(|value| b.zeros(value)).collect()
    }

    fn name(&mut self, b: &Builder, op: Op, result: Value, trips: Value, carried: &mut [Value]) -> Value {
        let other = filled(b, &result.dims(), CONSTANT - 1);
        if op != self.op {
            return other;
        }
        let is_now = b.eq(trips, b.index(self.trips));
        let now_or = |now: Value, then: Value| b.select(b.broadcast(is_now, &now.dims(), &[]), now, then);
        carried.iter_mut().zip(shown_values(op)).for_each(|(kept, value)| *kept = now_or(value, *kept));
        let earlier = op.results().into_iter().take(result.index()).filter(|&one| is_tracked(one));
        let positions = b.iota(&Shape::new(&[result.shape().count()], Element::I64), 0);
        let positions = b.add(positions, b.like_int(positions, earlier.map(|one| one.shape().count()).sum()));
        now_or(b.reshape(positions, &result.dims()), other)
    }
}
