//! Arithmetic on long runs of signed bytes, for finding their [outliers](super::outliers).
//!
//! A long run is one vector of 16-bit lanes. Each lane is a pair of neighbouring activations, or half of a step.

use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::narrow::LONG_RUN;

use super::products::multiply_byte_pairs;
use crate::builder::{Code, IntTest, register_type};

/// So many long runs fill a vector with their totals.
pub const RUNS_AT_ONCE: i64 = 4;

/// The signed bytes in the low and in the high halves of 16-bit lanes.
pub fn halves(b: &Code, pairs: Value) -> [Value; 2] {
    [b.ashr(b.shl(pairs, 8), 8), b.ashr(pairs, 8)]
}

fn as_bytes(b: &Code, pairs: Value) -> Value {
    b.bitcast(pairs, register_type(Element::I8, 4 * LONG_RUN))
}

pub fn sums(b: &Code, pairs: Value) -> Value {
    let bytes = as_bytes(b, pairs);
    multiply_byte_pairs(b, [b.int(1, bytes.ty()), bytes])
}

/// The unsigned sums of their squares. Those with -128 come out too large, which is safe.
pub fn squares(b: &Code, pairs: Value) -> Value {
    let bytes = as_bytes(b, pairs);
    multiply_byte_pairs(b, [b.max(bytes, b.neg(bytes)); 2])
}

pub fn as_words(b: &Code, pairs: Value) -> Value {
    b.bitcast(pairs, register_type(Element::I32, LONG_RUN))
}

pub fn sum_halves(b: &Code, unsigned: Value) -> Value {
    b.add(b.and(unsigned, 0xFFFF), b.lshr(unsigned, 16))
}

/// What each pair takes of its run's limit. One that saturates takes more than any.
fn demands(b: &Code, pairs: Value) -> Value {
    let sums = sums(b, pairs);
    let saturates = b.gt(b.max(sums, b.neg(sums)), 128);
    b.or(squares(b, pairs), b.sext(saturates, Type::integer(16)))
}

/// Totals of up to [`RUNS_AT_ONCE`] long runs, as `[short run, long run, half of a step]`. Fewer runs are repeated.
/// If `is_long`, both short runs have the total of the two.
pub fn totals(b: &Code, runs: &[Value], is_long: Value, add: impl Fn(Value, Value) -> Value) -> Value {
    let pick =
        |x: Value, y: Value, picks: [i32; 8]| b.bitcast(b.shuffle(as_words(b, x), as_words(b, y), &picks), x.ty());
    let add_neighbours = |two: &[Value]| {
        let steps = |odd: i32| pick(two[0], two[two.len() - 1], [0, 2, 8, 10, 4, 6, 12, 14].map(|even| even + odd));
        add(steps(0), steps(1))
    };
    let short = add_neighbours(&runs.chunks(2).map(add_neighbours).collect::<Vec<_>>());
    add(short, b.and(pick(short, short, [4, 5, 6, 7, 0, 1, 2, 3]), b.sext(is_long, Type::integer(16))))
}

/// Which of the [`totals`] of the `runs` could overflow.
pub fn over_limits(b: &Code, runs: &[Value], limits: Value, is_long: Value) -> Value {
    let demands: Vec<Value> = runs.iter().map(|&pairs| demands(b, pairs)).collect();
    let totals = totals(b, &demands, is_long, |x, y| b.value("llvm.intr.uadd.sat", &[x, y], x.ty()));
    b.icmp(IntTest::Ugt, totals, limits)
}

/// What is left of a long run, and the step that was taken from it.
pub struct Split {
    pub kept: Value,
    pub step: Value,
    pub word: Value,
}

/// Takes the step that demands most from a long run that is over its `limits`. A step is empty after two takings.
pub fn split(b: &Code, pairs: Value, limits: Value, is_long: Value) -> Split {
    let (demands, steps) = (demands(b, pairs), b.lane_numbers(LONG_RUN, Type::integer(32)));
    let urgent = as_words(b, b.select(over_limits(b, &[pairs], limits, is_long), demands, 0));
    let ranks = b.add(b.mul(sum_halves(b, urgent), LONG_RUN), steps);
    let step = b.and(b.reduce_lanes(ranks, &|x, y| b.max(x, y)), LONG_RUN - 1);

    // A pair that saturates gives up only its larger activation.
    let [low, high] = halves(b, pairs).map(|half| b.max(half, b.neg(half)));
    let larger = b.select(b.gt(low, high), b.and(pairs, 0xFF), b.and(pairs, -0x100));
    let parts = as_words(b, b.select(b.eq(demands, -1), larger, pairs));
    let taken = b.bitcast(b.select(b.eq(steps, step), parts, 0), pairs.ty());
    Split { kept: b.xor(pairs, taken), step, word: b.extract(parts, step) }
}
