//! Loops and branches: known outcomes, carries that do nothing, and short loops.

use hloc_common::loops::CountedLoop;
use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind};

use super::producer;

/// A loop is unrolled if it has at most this many trips, and this many ops in all of them.
const UNROLLED_TRIPS: i64 = 8;
const UNROLLED_OPS: usize = 320;

pub fn rewrite(b: &Builder, op: Op, kind: &Kind) -> Option<Vec<Value>> {
    match kind {
        Kind::While => unroll(b, op),
        _ => op.taken_branch().map(|branch| b.inline(branch, &[])),
    }
}

fn unroll(b: &Builder, op: Op) -> Option<Vec<Value>> {
    let (trips, ops) = (CountedLoop::of(op)?.trips, op.loop_body().ops());
    let is_heavy = |op: &Op| {
        op.is_control() || matches!(op.kind(), Kind::Dot(_) | Kind::Convolution(_) | Kind::Sort { .. } | Kind::Other(_))
    };
    let is_short = trips <= UNROLLED_TRIPS && ops.len() * trips as usize <= UNROLLED_OPS && !ops.iter().any(is_heavy);
    (trips <= 1 || is_short).then(|| (0..trips).fold(op.operands(), |carries, _| b.inline(op.loop_body(), &carries)))
}

/// Leaves the carries that never change, or repeat another, with no use. Says whether there were any.
pub fn bypass_idle_carries(op: Op) -> bool {
    let (blocks, inits, body, mut found) = (op.blocks(), op.operands(), op.loop_body(), false);
    for (at, &init) in inits.iter().enumerate() {
        let mut stand_for = |of_block: &dyn Fn(Block) -> Value, result: Value| {
            blocks.iter().for_each(|&block| block.argument(at).replace_uses_with(of_block(block)));
            op.result(at).replace_uses_with(result);
            found = true;
        };
        if [body.argument(at), init].contains(&body.terminator().operand(at)) {
            stand_for(&|_| init, init);
        } else if let Some(twin) = (0..at).find(|&other| inits[other] == init && steps_alike(body, other, at)) {
            stand_for(&|block| block.argument(twin), op.result(twin));
        }
    }
    found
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
