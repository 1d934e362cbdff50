//! Loops and branches: known outcomes, carries that do nothing, short loops, and work that does not change.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Direction, Kind, types_of};
use rustc_hash::FxHashSet;

use super::{is_control_flow, producer};

/// A loop is unrolled if it has at most this many trips, and this many ops in all of them.
const UNROLLED_TRIPS: i64 = 8;
const UNROLLED_OPS: usize = 320;

/// A `while` whose carry `counter` goes from `start` up by `step`, a known number of times.
pub struct CountedLoop {
    pub counter: usize,
    pub start: i64,
    pub step: i64,
    pub trips: i64,
}

pub fn trip_count(op: Op) -> Option<i64> {
    CountedLoop::of(op).map(|counted| counted.trips)
}

impl CountedLoop {
    pub fn of(op: Op) -> Option<Self> {
        let (condition, body) = (op.body(), op.region(1).block());
        let (test, Kind::Compare { direction: Direction::Lt, .. }) = producer(condition.returned()[0])? else {
            return None;
        };
        let counter = condition.arguments().iter().position(|&argument| argument == test.operand(0))?;
        let (next, Kind::Binary(BinaryOp::Add)) = producer(body.returned()[counter])? else { return None };
        let other = (0..2).find(|&side| next.operand(1 - side) == body.argument(counter))?;
        let (start, step, end) =
            (op.operand(counter).splat_int()?, next.operand(other).splat_int()?, test.operand(1).splat_int()?);
        // Far from any overflow, whatever the counter's type.
        let limit = 1i64 << (test.operand(0).element().bits() - 1).saturating_sub(1).min(40);
        let is_tame = step > 0 && [start, step, end].iter().all(|value| (0..limit).contains(value));
        is_tame.then(|| Self { counter, start, step, trips: ((end - start).max(0) + step - 1) / step })
    }
}

pub fn rewrite(b: &Builder, op: Op, kind: &Kind) -> Option<Vec<Value>> {
    if *kind == Kind::While {
        return unroll(b, op).or_else(|| drop_idle_carries(b, op));
    }
    let branches = op.blocks();
    if let Some(choice) = op.operand(0).splat_int().or((branches.len() == 1).then_some(0)) {
        let taken =
            if *kind == Kind::If { usize::from(choice == 0) } else { (choice as usize).min(branches.len() - 1) };
        return Some(b.inline(branches[taken], &[]));
    }
    let kept: Vec<usize> = (0..op.result_count()).filter(|&at| !op.result(at).is_unused()).collect();
    (kept.len() < op.result_count()).then(|| {
        branches.iter().for_each(|&branch| branch.terminator().set_operands(&pick(&branch.returned(), &kept)));
        keep_results(b, op, &op.operands(), &kept, vec![op.operand(0); op.result_count()])
    })
}

fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&at| values[at]).collect()
}

/// Rebuilds `op` with only the `kept` results, and puts them in their places among `others`.
fn keep_results(b: &Builder, op: Op, operands: &[Value], kept: &[usize], mut others: Vec<Value>) -> Vec<Value> {
    let regions: Vec<_> = op.regions().into_iter().map(|region| region.take()).collect();
    let new = b.op(op.name(), operands, &types_of(&pick(&op.results(), kept)), &op.attrs(), &regions);
    kept.iter().zip(new.results()).for_each(|(&at, result)| others[at] = result);
    others
}

fn unroll(b: &Builder, op: Op) -> Option<Vec<Value>> {
    let (trips, body) = (trip_count(op)?, op.region(1).block());
    let ops = body.ops();
    let is_light = |op: &Op| {
        let is_heavy = is_control_flow(*op)
            || matches!(op.kind(), Kind::Dot(_) | Kind::Convolution(_) | Kind::Sort { .. } | Kind::Other(_));
        !is_heavy
    };
    let is_short =
        trips <= 1 || trips <= UNROLLED_TRIPS && ops.len() * trips as usize <= UNROLLED_OPS && ops.iter().all(is_light);
    let has_quiet_test = op.body().ops().into_iter().rev().skip(1).all(Op::is_pure);
    (is_short && has_quiet_test).then(|| (0..trips).fold(op.operands(), |carries, _| b.inline(body, &carries)))
}

/// Which carries the loop's test, its effects or its users depend on.
fn needed_carries(op: Op, body: Block) -> Vec<bool> {
    let returned = body.returned();
    let is_read = |at: usize| !op.result(at).is_unused() || !op.body().argument(at).is_unused();
    let mut needed: Vec<bool> = (0..returned.len()).map(is_read).collect();
    let mut pending: Vec<Value> = (0..returned.len()).filter(|&at| needed[at]).map(|at| returned[at]).collect();
    let inputs = |op: Op| op.operands().into_iter().chain(op.captures());
    pending.extend(body.ops().into_iter().rev().skip(1).filter(|op| !op.is_pure()).flat_map(inputs));
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        match value.defining_op() {
            _ if value.block() != Some(body) => {}
            Some(inner) => pending.extend(seen.insert(inner).then(|| inputs(inner)).into_iter().flatten()),
            None if !std::mem::replace(&mut needed[value.index()], true) => pending.push(returned[value.index()]),
            None => {}
        }
    }
    needed
}

/// Removes the carries that never change, repeat another, or are never needed.
fn drop_idle_carries(b: &Builder, op: Op) -> Option<Vec<Value>> {
    let (blocks, inits) = (op.blocks(), op.operands());
    let body = blocks[1];
    for (at, &init) in inits.iter().enumerate() {
        let returned = body.terminator();
        let stand_for = |of_block: &dyn Fn(Block) -> Value, result: Value| {
            blocks.iter().for_each(|&block| block.argument(at).replace_uses_with(of_block(block)));
            op.result(at).replace_uses_with(result);
        };
        if [body.argument(at), init].contains(&returned.operand(at)) {
            stand_for(&|_| init, init);
        } else if let Some(twin) = (0..at).find(|&other| inits[other] == init && steps_alike(body, other, at)) {
            stand_for(&|block| block.argument(twin), op.result(twin));
        }
    }
    let needed = needed_carries(op, body);
    let kept: Vec<usize> = (0..inits.len()).filter(|&at| needed[at]).collect();
    if kept.len() == inits.len() {
        return None;
    }
    body.terminator().set_operands(&pick(&body.returned(), &kept));
    for at in (0..inits.len()).rev().filter(|&at| !needed[at]) {
        for &block in &blocks {
            block.argument(at).replace_uses_with(inits[at]);
            block.erase_argument(at);
        }
    }
    Some(keep_results(b, op, &pick(&inits, &kept), &kept, inits.clone()))
}

/// Whether two carries that are equal now are equal after the next trip.
fn steps_alike(body: Block, first: usize, second: usize) -> bool {
    let returned = body.terminator();
    let step = |at: usize| match producer(returned.operand(at))? {
        (add, Kind::Binary(BinaryOp::Add)) if add.operand(0) == body.argument(at) => Some(add.operand(1)),
        _ => None,
    };
    returned.operand(first) == returned.operand(second) || step(first).is_some_and(|by| step(second) == Some(by))
}

/// Moves in front of a loop what does not depend on its carries. Inner loops stay: they might not end.
pub fn hoist_invariants(op: Op) -> bool {
    let mut moved = false;
    for inner in op.blocks().into_iter().flat_map(Block::ops) {
        let is_invariant = || {
            let mut inputs = inner.operands().into_iter().chain(inner.captures());
            op.name() == "stablehlo.while"
                && !is_control_flow(inner)
                && inputs.all(|x| !x.is_inside(op))
                && inner.is_pure()
        };
        if inner.name() == "stablehlo.constant" || is_invariant() {
            inner.move_before(op);
            moved = true;
        }
    }
    moved
}
