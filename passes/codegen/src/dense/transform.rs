//! `hloc.transform`: Winograd's small matrices, applied to one axis of a tile and then to the other.
//!
//! Each pass sweeps a run of channels, so it reads and writes only a few streams at once, whatever the strides.

use crate::sizes::{Sizes, pool_for};
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::contraction::*;

use super::access::*;
use crate::builder::{Arg, Code, FloatTest, Pointer, register_type};
use crate::frame::Frame;

/// The half-transformed tiles of this many bytes of channels fit in the first-level cache.
const RUN_BYTES: i64 = 256;
const SOURCE: usize = 0;

struct Transform<'a> {
    nest: &'a Contraction,
    /// The two axes of a tile, and the channels.
    tile: &'a [Axis; 3],
    matrices: [Vec<Vec<f64>>; 2],
    lanes: i64,
    run: i64,
}

pub fn emit(b: &Code, frame: &Frame, op: Op, nest: &Contraction, buffers: &[Pointer]) -> Option<()> {
    let (outer, tile) = nest.axes.split_last_chunk::<3>()?;
    let (element, channels) = (buffers[SOURCE].element, tile[2].size);
    let (lanes, run) = (b.target().lanes(element), RUN_BYTES / element.bytes());
    let transform = Transform { nest, tile, matrices: transform_matrices(op)?, lanes, run };

    let worth = b.target().tasks_for(count(&nest.axes) * 3 / 8);
    let tasks = worth.clamp(1, b.target().max_threads);
    let half_size = tile[0].size * transform.matrices[1][0].len() as i64 * run;
    let halves = frame.workspace(b, element, tasks * half_size);
    let runs = ceil_div(channels, run);
    let sizes = Sizes::load(b, frame.kernel.0, &frame.operands);
    let tiles = live_count(b, &sizes, outer);
    let shares: Vec<_> = tiles.known().is_none().then(|| (tiles, count(outer))).into_iter().collect();
    b.distribute(
        pool_for(b, frame.pool, worth, &shares),
        product(b, [tiles, b.index(runs)]),
        tasks,
        |b, task, first, end| {
            b.for_range(first, end, 1, |b, index| {
                let (point, number) = divide(b, index, runs);
                let start = |(buffer, &pointer): (usize, &Pointer)| {
                    step(
                        b,
                        locate_live(b, &sizes, pointer, outer, buffer, point),
                        number,
                        run * tile[2].strides[buffer],
                    )
                };
                let starts: Vec<Pointer> = buffers.iter().enumerate().map(start).collect();
                transform.apply(
                    b,
                    &starts,
                    step(b, halves, task, half_size),
                    piece(b, b.mul(number, run), run, channels),
                );
            });
        },
    );
    Some(())
}

impl Transform<'_> {
    fn apply(&self, b: &Code, starts: &[Pointer], half: Pointer, channels: Value) {
        let ([y, x, channel], [left, right]) = (self.tile, &self.matrices);
        let (result, width, run) = (starts.len() - 1, right[0].len() as i64, self.run);
        let sweep = |b: &Code, body: &dyn Fn(&Code, Value, Lanes)| {
            let rest = channel.size % self.lanes;
            for_pieces(b, channels, self.lanes, rest, &|b, at, count| {
                body(b, at, Lanes::contiguous(self.lanes, count))
            });
        };
        b.repeat(width, |b, column| {
            let (from, to) = (step(b, starts[SOURCE], column, x.strides[SOURCE]), step(b, half, column, run));
            sweep(b, &|b, at, lanes| {
                let entry = |row: usize| lanes.load(b, b.offset(b.offset(from, at), row as i64 * y.strides[SOURCE]));
                let mixed = multiply(b, left, &(0..left[0].len()).map(entry).collect::<Vec<_>>());
                (0..).zip(mixed).for_each(|(row, x): (i64, Value)| b.store(b.offset(to, at), row * width * run, x));
            });
        });
        // Zero times anything that is not finite is NaN.
        let witness = b.var(b.float(0.0, register_type(half.element, self.lanes)));
        let is_guarded = !self.nest.depth.is_empty();
        b.repeat(y.size, |b, row| {
            let (from, to) = (step(b, half, row, width * run), step(b, starts[result], row, y.strides[result]));
            sweep(b, &|b, at, lanes| {
                let entries: Vec<Value> =
                    (0..width).map(|column| b.load(b.offset(from, at), column * run, self.lanes)).collect();
                let mixed = multiply(b, right, &entries);
                for (column, &value) in (0..).zip(&mixed) {
                    lanes.store(b, b.offset(b.offset(to, at), column * x.strides[result]), value);
                }
                if is_guarded {
                    let sum = mixed[1..].iter().fold(mixed[0], |sum, &value| b.add(sum, value));
                    b.set(witness, b.fma(sum, 0.0, b.get(witness)));
                }
            });
        });
        if is_guarded {
            let failed = b.any(b.fcmp(FloatTest::Uno, b.get(witness), 0.0));
            b.when(b.unlikely(failed), |b| self.repair(b, starts, channels));
        }
    }

    /// Replaces each result that is not finite by its direct sum. A finite result saw only finite factors.
    fn repair(&self, b: &Code, starts: &[Pointer], channels: Value) {
        let (tile, depth) = (&self.tile[..2], &self.nest.depth);
        b.repeat(b.mul(channels, count(tile)), |b, index| {
            let (channel, point) = divide(b, index, count(tile));
            let [lhs, rhs, result] = [1, 2, 3].map(|buffer| {
                step(b, locate(b, starts[buffer], tile, buffer, point), channel, self.tile[2].strides[buffer])
            });
            let value = b.load(result, 0, 1);
            b.when(b.fcmp(FloatTest::Uge, b.abs(value), f64::INFINITY), |b| {
                // A NaN is final, so a diverged program is not also a slow one.
                let more = |b: &Code, x: &[Value]| b.and(b.lt(x[0], count(depth)), b.eq(x[1], x[1]));
                let sum = b.while_loop(&[b.index(0), b.float(0.0, value.ty())], more, |b, x| {
                    let factor = |buffer: usize, start: Pointer| b.load(locate(b, start, depth, buffer, x[0]), 0, 1);
                    vec![b.add(x[0], 1), b.fma(factor(1, lhs), factor(2, rhs), x[1])]
                });
                b.store(result, 0, sum[1]);
            });
        });
    }
}

/// `matrix` times a column of vectors. Rows for a point and its negative share their even and odd halves.
fn multiply(b: &Code, matrix: &[Vec<f64>], column: &[Value]) -> Vec<Value> {
    let mut results = vec![];
    while let Some(row) = matrix.get(results.len()) {
        let terms = row.iter().zip(column);
        let mirror = matrix.get(results.len() + 1).filter(|next| next.iter().zip(row).all(|(x, y)| x.abs() == y.abs()));
        let halves = mirror.and_then(|next| {
            let half = |sign: f64| {
                combine(b, terms.clone().zip(next).filter(|((x, _), y)| **x == sign * **y).map(|term| term.0))
            };
            half(1.0).zip(half(-1.0))
        });
        match halves {
            Some((even, odd)) => results.extend([b.add(even, odd), b.sub(even, odd)]),
            None => results.push(combine(b, terms).unwrap_or_else(|| b.float(0.0, column[0].ty()))),
        }
    }
    results
}

/// A weighted sum that skips the zero weights; `None` if there are no others.
fn combine<'a>(b: &Code, terms: impl Iterator<Item = (&'a f64, &'a Value)>) -> Option<Value> {
    let mut terms: Vec<(f64, Value)> = terms.filter(|(weight, _)| **weight != 0.0).map(|(&w, &x)| (w, x)).collect();
    terms.sort_by_key(|&(weight, _)| weight != 1.0);
    terms.into_iter().fold(None, |sum, (weight, x)| {
        Some(match (sum, weight) {
            (None, 1.0) => x,
            (None, _) => b.mul(x, weight),
            (Some(sum), 1.0) => b.add(sum, x),
            (Some(sum), -1.0) => b.sub(sum, x),
            (Some(sum), _) => b.fma(x, weight, sum),
        })
    })
}
