//! The `scan` family: a running sum, product, maximum or the like along one axis.

use crate::builder::Arg;
use crate::sizes::{Sizes, limits_of};
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::BinaryOp;

use crate::builder::{Code, Pointer};
use crate::elementwise;
use crate::frame::Frame;
use crate::loops::{combine, in_vectors};

/// Longer `f32` sums keep their total in `f64`, so that rounding does not pile up.
const SHORT_SUM: i64 = 4096;

struct Scan {
    combiner: BinaryOp,
    init: u64,
    length: i64,
    /// How many positions must be computed.
    needed: Value,
    backward: bool,
    from: Pointer,
    to: Pointer,
    /// The type of the running total.
    total: Element,
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (kernel, op) = (frame.kernel.0, frame.kernel.ops().pop().expect("the reduce_window"));
    let (axis, shape) = (kernel.int_attr("axis").unwrap_or(0) as usize, op.operand(0).shape());
    let (outer, length, inner) = (shape.dims[..axis].iter().product::<i64>(), shape.dims[axis], shape.strides()[axis]);
    let combiner = op.body().as_combiner().expect("a plain combiner");
    let is_long_sum = combiner == BinaryOp::Add && shape.element == Element::F32 && length > SHORT_SUM;
    let (from, to) = (frame.input(b, op.operand(0)), frame.results[0]);
    if frame.operand(op.operand(0)).is_some() {
        frame.may_reuse(0, op.operand(0).index());
    }
    let (sizes, limits) = (Sizes::load(b, kernel, &frame.operands), limits_of(kernel));
    let leading = limits
        .first()
        .cloned()
        .flatten()
        .filter(|_| axis > 0)
        .map(|limit| limit.stepped(outer / shape.dims[0].max(1), 0));
    let needed = sizes.count(b, limits.get(axis).and_then(Option::as_ref).filter(|_| !kernel.flag("backward")), length);
    b.distribute(
        frame.pool,
        sizes.count(b, leading.as_ref(), outer),
        outer.min(b.target().tasks_for(shape.count() * 3 / 4)),
        |b, _, first, last| {
            b.for_range(first, last, 1, |b, slab| {
                let start = b.mul(slab, length * inner);
                let scan = Scan {
                    combiner,
                    init: op.operand(1).literal().expect("a constant").bits(0),
                    length,
                    needed,
                    backward: kernel.flag("backward"),
                    from: b.offset(from, start),
                    to: b.offset(to, start),
                    total: if is_long_sum { Element::F64 } else { shape.element },
                };
                if inner == 1 { scan.along_row(b) } else { scan.across_rows(b, inner) }
            });
        },
    );
    Ok(())
}

impl Scan {
    fn convert(b: &Code, x: Value, from: Element, to: Element) -> Value {
        if from == to { x } else { elementwise::emit(b, &hloc_dialects::ops::Kind::Convert, &[x], from, to) }
    }

    fn start(&self, b: &Code, lanes: i64) -> Value {
        Self::convert(b, b.bits(self.init, self.to.element, lanes), self.to.element, self.total)
    }

    fn until(&self, b: &Code, most: i64) -> Value {
        self.needed.known().map_or_else(|| b.min(self.needed, most), |needed| b.index(needed.min(most)))
    }

    /// Where the `count` elements that come after the first `done` begin in memory.
    fn position(&self, b: &Code, done: Value, count: i64) -> Value {
        if self.backward { b.sub(b.index(self.length - count), done) } else { done }
    }

    /// Each vector is scanned within its lanes, in as many steps as its width has bits.
    fn along_row(&self, b: &Code) {
        let (element, widest) = (self.to.element, b.target().lanes(self.total).min(8));
        let step = |b: &Code, done: Value, lanes: i64, total: Value| {
            let at = self.position(b, done, lanes);
            let mut x = Self::convert(b, b.load(self.from, at, lanes), element, self.total);
            for distance in (0..3).map(|bit| 1 << bit).filter(|&distance| distance < lanes) {
                let source = |lane: i64| if self.backward { lane + distance } else { lane - distance };
                let pick = |lane: i64| if (0..lanes).contains(&source(lane)) { source(lane) } else { lanes } as i32;
                let earlier = b.shuffle(x, self.start(b, lanes), &(0..lanes).map(pick).collect::<Vec<_>>());
                x = combine(b, self.combiner, self.total, earlier, x);
            }
            b.store(
                self.to,
                at,
                Self::convert(b, combine(b, self.combiner, self.total, total, x), self.total, element),
            );
            combine(b, self.combiner, self.total, total, b.extract(x, if self.backward { 0 } else { lanes - 1 }))
        };
        let whole = self.length / widest * widest;
        let total = b.fold_range((0, self.until(b, whole), widest), &[self.start(b, 1)], |b, done, total| {
            vec![step(b, done, widest, total[0])]
        });
        if whole < self.length {
            step(b, b.index(whole), self.length - whole, total[0]);
        }
    }

    fn across_rows(&self, b: &Code, width: i64) {
        let element = self.to.element;
        if self.total != element {
            return in_vectors(b, element, width, |b, column, lanes| {
                b.fold_range((0, self.needed, 1), &[self.start(b, lanes)], |b, done, total| {
                    let at = b.add(b.mul(self.position(b, done, 1), width), column);
                    let total = b.add(total[0], Self::convert(b, b.load(self.from, at, lanes), element, self.total));
                    b.store(self.to, at, Self::convert(b, total, self.total, element));
                    vec![total]
                });
            });
        }
        let row = |b: &Code, done: Value, before: &dyn Fn(&Code, Value, i64) -> Value| {
            let start = b.mul(self.position(b, done, 1), width);
            in_vectors(b, element, width, |b, column, lanes| {
                let at = b.add(start, column);
                b.store(
                    self.to,
                    at,
                    combine(b, self.combiner, element, before(b, at, lanes), b.load(self.from, at, lanes)),
                );
            });
        };
        row(b, b.index(0), &|b, _, lanes| self.start(b, lanes));
        let back = if self.backward { width } else { -width };
        b.for_range(1, self.needed, 1, |b, done| row(b, done, &|b, at, lanes| b.load(self.to, b.add(at, back), lanes)));
    }
}
