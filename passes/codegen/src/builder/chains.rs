//! Cuts a loop whose body is a long chain of vector ops into several loops with shorter ones.
//!
//! A core overlaps only as many trips as its scheduler holds, which for a long chain is hardly one. It then waits for
//! each result in turn. The loops take a block of trips at a time, and pass values on through the stack.

use std::ops::Range;

use hloc_dialects::ir::{Element, Mapping, Op, Value};
use hloc_dialects::ops::contraction::round_up;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Arg, Code, Pointer, lanes_of, register_type};

/// Of a block.
const MOST_TRIPS: i64 = 16;
const LEAST_TRIPS: i64 = 4;
/// The cycles of a chain that a core can still hide behind its neighbours.
const HIDDEN_CYCLES: f64 = 24.0;
const INSTRUCTIONS_PER_CYCLE: f64 = 3.0;
/// What one more loop costs in each trip, with its start and its end.
const LOOP_OPS: f64 = 4.0;
/// What takes no longer than this after its loads is cheaper to make again than to store.
const REMADE_CYCLES: f64 = 4.0;
/// What a cut must save, since the model is rough.
const LEAST_GAIN: f64 = 0.15;
/// A core holds several trips of a shorter body.
const OPS: Range<usize> = 28..400;
/// All the loops of a function share them.
const STACK_BYTES: i64 = 8 << 10;

impl Code {
    /// [`for_range`](Self::for_range), where no trip loads what another stores, except in a [`Variable`](super::Variable).
    pub fn for_independent(&self, start: impl Arg, end: impl Arg, step: i64, body: impl FnOnce(&Code, Value)) {
        let is_long = start.known().zip(end.known()).is_none_or(|(start, end)| end - start >= LEAST_TRIPS * step);
        let mut counter = None;
        self.for_range(start, end, step, |b, at| {
            counter = Some(at);
            body(b, at);
        });
        let whole = counter
            .filter(|_| is_long && self.target().optimize && self.target().vector_bits > 0)
            .and_then(|at| at.block()?.parent_op());
        if let Some(chain) = whole.and_then(|whole| Chain::of(whole, self.target().vector_bits))
            && let Some(stages) = chain.stages()
        {
            chain.rewrite(self, &stages, step);
        }
    }
}

/// The cycles until its result is ready, on a typical core.
fn latency(op: Op) -> f64 {
    match op.name() {
        "llvm.fdiv" | "llvm.intr.sqrt" => 12.0,
        "llvm.intr.fma" => 4.0,
        "llvm.fadd" | "llvm.fsub" | "llvm.fmul" | "llvm.sitofp" | "llvm.fptosi" | "llvm.intr.rint" => 3.0,
        "llvm.bitcast" | "llvm.fneg" => 0.0,
        _ => 1.0,
    }
}

fn element_of(x: Value) -> Option<Element> {
    x.ty().element_type().as_element()
}

fn bytes_of(x: Value) -> i64 {
    lanes_of(x.ty()) * element_of(x).map_or(0, Element::bytes)
}

struct Chain {
    whole: Op,
    /// The ops of the body that compute on vectors, up to the first that must wait for its turn.
    ops: Vec<Op>,
    /// For each, the places of those that it needs.
    sources: Vec<Vec<usize>>,
    /// For each, the place of its last user. The rest of the body comes after them all.
    last_uses: Vec<usize>,
    rest: Vec<Op>,
    ops_per_cycle: f64,
}

impl Chain {
    fn of(whole: Op, register_bits: i64) -> Option<Self> {
        let mut body = whole.body().ops();
        body.pop();
        let waits = |op: &Op| match op.name() {
            "llvm.load" => op.operand(0).made_by("llvm.alloca").is_some(),
            name => op.result_count() != 1 || !op.regions().is_empty() || name == "llvm.call",
        };
        let rest = body.split_off(body.iter().position(waits)?);
        if !OPS.contains(&body.len()) {
            return None;
        }
        // Addresses, loads, and truths, which have no cheap form in memory, are made again by each loop that needs them.
        let (mut ops, mut sources, mut behind) = (vec![], vec![], FxHashMap::<Value, Vec<usize>>::default());
        let sources_of = |op: Op, behind: &FxHashMap<Value, Vec<usize>>| {
            let all: FxHashSet<usize> = op.inputs().iter().filter_map(|x| behind.get(x)).flatten().copied().collect();
            Vec::from_iter(all)
        };
        for op in body {
            let (own, ty) = (sources_of(op, &behind), op.result(0).ty());
            let computes =
                ty.is_vector() && op.operand_count() > 0 && !matches!(op.name(), "llvm.load" | "llvm.shufflevector");
            if (computes || !own.is_empty()) && element_of(op.result(0)).is_some_and(|it| it.bits() >= 8) {
                behind.insert(op.result(0), vec![ops.len()]);
                ops.push(op);
                sources.push(own);
            } else {
                behind.insert(op.result(0), own);
            }
        }
        let mut last_uses = vec![0; ops.len()];
        (0..).zip(&sources).for_each(|(user, own)| own.iter().for_each(|&source| last_uses[source] = user));
        rest.iter().flat_map(|&op| sources_of(op, &behind)).for_each(|source| last_uses[source] = ops.len());
        // LLVM runs at most two registers of an op side by side.
        let wide = ops.iter().filter(|op| 8 * bytes_of(op.result(0)) > register_bits).count();
        let ops_per_cycle = INSTRUCTIONS_PER_CYCLE / (1.0 + wide as f64 / ops.len().max(1) as f64);
        Some(Self { whole, ops, sources, last_uses, rest, ops_per_cycle })
    }

    /// What a stage leaves for later ones.
    fn outliving(&self, stage: Range<usize>) -> impl Iterator<Item = usize> {
        let end = stage.end;
        stage.filter(move |&at| self.last_uses[at] >= end && end < self.ops.len())
    }

    fn passed_on(&self, stage: Range<usize>) -> impl Iterator<Item = Value> {
        self.outliving(stage).filter(|&at| self.cycles_from_loads(at) > REMADE_CYCLES).map(|at| self.ops[at].result(0))
    }

    /// It stops counting past [`REMADE_CYCLES`].
    fn cycles_from_loads(&self, at: usize) -> f64 {
        let (mut cycles, mut pending) = (0.0, vec![at]);
        while let Some(at) = pending.pop().filter(|_| cycles <= REMADE_CYCLES) {
            cycles += latency(self.ops[at]).max(1.0);
            pending.extend(&self.sources[at]);
        }
        cycles
    }

    /// The cost, in ops, of each stage that begins at `first`.
    fn costs_from(&self, first: usize) -> Vec<f64> {
        let (mut ready, mut loaded, mut longest, mut count) = (vec![], FxHashSet::default(), 0.0f64, 0.0);
        let mut cost = |last: usize| {
            let (earlier, own): (Vec<usize>, Vec<usize>) =
                self.sources[last].iter().partition(|&&source| source < first);
            loaded.extend(earlier);
            ready.push(
                own.into_iter().map(|source| ready[source - first]).fold(0.0, f64::max) + latency(self.ops[last]),
            );
            (longest, count) = (longest.max(ready[last - first]), count + latency(self.ops[last]).min(1.0));
            let stores = 1.5 * self.outliving(first..last + 1).count() as f64;
            // At worst the trips do not overlap at all.
            let waiting = (longest / HIDDEN_CYCLES * count).min(longest * self.ops_per_cycle);
            waiting.max(count) + stores + loaded.len() as f64 / 2.0 + LOOP_OPS
        };
        (first..self.ops.len()).map(&mut cost).collect()
    }

    /// The cheapest way to cut the ops, if that is well under the cost of leaving them whole.
    fn stages(&self) -> Option<Vec<Range<usize>>> {
        let uncut = *self.costs_from(0).last().filter(|&&cost| cost > (1.0 + LEAST_GAIN) * self.ops.len() as f64)?;
        let mut best = vec![(0.0, 0); self.ops.len() + 1];
        for first in (0..self.ops.len()).rev() {
            let choices = (first + 1..).zip(self.costs_from(first)).map(|(end, cost)| (cost + best[end].0, end));
            best[first] = choices.min_by(|x, y| x.0.total_cmp(&y.0))?;
        }
        let next = |stage: &Range<usize>| (stage.end < self.ops.len()).then(|| stage.end..best[stage.end].1);
        (best[0].0 < (1.0 - LEAST_GAIN) * uncut).then(|| std::iter::successors(Some(0..best[0].1), next).collect())
    }

    fn rewrite(&self, b: &Code, stages: &[Range<usize>], step: i64) {
        let (mut places, mut bytes, register) = (FxHashMap::default(), 0, (b.target().vector_bits / 8).max(8));
        for x in stages.iter().flat_map(|stage| self.passed_on(stage.clone())) {
            places.insert(x, bytes);
            bytes += round_up(bytes_of(x), register);
        }
        let trip_bytes = bytes.max(register);
        let block = (STACK_BYTES / trip_bytes).min(MOST_TRIPS);
        if block < LEAST_TRIPS {
            return;
        }
        let address = *b
            .function
            .chain_memory
            .get_or_init(|| b.stack_raw(register_type(Element::I8, register), STACK_BYTES / register));
        let memory = Pointer { address, element: Element::I8 };
        tracing::trace!(ops = self.ops.len(), loops = stages.len(), kernel = b.function.name, "cut a long chain");
        let (start, end) = (self.whole.operand(0), self.whole.operand(1));
        b.for_range(start, end, block * step, |b, first| {
            let trips = b.min(b.udiv(b.add(b.sub(end, first), step - 1), step), block);
            for stage in stages {
                b.repeat(trips, |b, trip| {
                    let slot = |x: Value| {
                        Some(b.offset(memory, b.add(b.mul(trip, trip_bytes), *places.get(&x)?)).cast(element_of(x)?))
                    };
                    let mut known = Mapping::default();
                    known.insert(self.whole.body().argument(0), b.add(b.mul(trip, step), first));
                    let rest = if stage.end == self.ops.len() { &self.rest[..] } else { &[] };
                    let own = self.ops[stage.clone()].iter().map(|op| op.result(0));
                    // A result may take the place of an operand, so all is loaded before anything is stored.
                    let is_early = |x: &Value| x.defining_op().is_some_and(|op| !rest.contains(&op));
                    let wanted = own.chain(rest.iter().flat_map(|op| op.inputs()).filter(is_early));
                    let earlier =
                        |x: Value| slot(x).filter(|_| !self.ops[stage.clone()].iter().any(|op| op.result(0) == x));
                    wanted.for_each(|x| self.provide(b, x, &earlier, &mut known));
                    rest.iter().for_each(|&op| _ = b.at.copy(op, &mut known));
                    self.passed_on(stage.clone()).for_each(|x| b.store(slot(x).expect("it has one"), 0, known[&x]));
                });
            }
        });
        self.whole.erase();
    }

    /// Loads a value of the body where an `earlier` stage has left it, or else makes it again.
    fn provide(&self, b: &Code, x: Value, earlier: &dyn Fn(Value) -> Option<Pointer>, known: &mut Mapping) {
        let Some(op) = x.defining_op().filter(|op| op.parent() == Some(self.whole) && !known.contains_key(&x)) else {
            return;
        };
        if let Some(at) = earlier(x) {
            known.insert(x, b.load(at, 0, lanes_of(x.ty())));
        } else {
            op.operands().into_iter().for_each(|operand| self.provide(b, operand, earlier, known));
            b.at.copy(op, known);
        }
    }
}
