//! Makes a size of the positions up to the last that a mask shows, so that the passes for sizes leave out the rest.
//!
//! ```text
//! scores = select(visible, dot(q, k), fill)      ->  select(visible, first(n, dot(q, k)), fill)
//! dot(weights, v)                                ->  dot(first(n, weights), first(n, v))
//! ```
//!
//! `first` puts zeros from position `n` on. A finite `fill` can have a weight, as when a row shows nothing, and then a
//! branch takes the whole dot.

use hloc_dialects::ir::{Attr, Element, Shape, Use, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use hloc_dialects::{keys, op};
use rustc_hash::FxHashMap;

use super::Softmax;

/// A shorter cache costs less to read than to count.
const LEAST_POSITIONS: i64 = 64;

/// The size for each mask and axis, and for whether it shows where it is true.
#[derive(Default)]
pub struct Masks(FxHashMap<(Value, usize, bool), Value>);

impl Masks {
    pub fn skip_hidden_positions(&mut self, softmax: &Softmax, Use { op: dot, index: side }: Use) -> Option<()> {
        let (Kind::Dot(dims), select) = (dot.kind(), softmax.scores.made_by(op::SELECT)?) else { return None };
        let (weights, values) = (dot.operand(side), dot.operand(1 - side));
        let is_decoding =
            weights.dims()[softmax.axis] >= LEAST_POSITIONS && weights.shape().count() < values.shape().count();
        let (shown, fill) = [1, 2].into_iter().find_map(|at| Some((at, select.operand(3 - at).splat_float()?)))?;
        if !is_decoding || dims.lhs_contracting.len() > 1 {
            return None;
        }
        let size = self.size(select.operand(0), softmax.axis, shown == 1)?;
        select.set_operand(shown, first(&Builder::before(select), size, select.operand(shown), softmax.axis));

        let (b, axes) = (Builder::before(dot), [dims.lhs_contracting[0], dims.rhs_contracting[0]]);
        let limited = |b: &Builder| {
            let factors = [0, 1].map(|side| first(b, size, dot.operand(side), axes[side]));
            b.recreate(dot, &factors, &dot.result_types()).results()
        };
        let results = if fill == f64::NEG_INFINITY {
            limited(&b)
        } else {
            let exponents = b.sub(b.like(softmax.largest, fill), softmax.largest);
            let are_dropped = b.lt(exponents, b.like(exponents, softmax.least_exponent()));
            let axes: Vec<usize> = (0..exponents.rank()).collect();
            let all = b.reduce_with(BinaryOp::And, are_dropped, b.scalar(Element::I1, 1.0), &axes);
            b.if_else(all, limited, |b| b.recreate(dot, &dot.operands(), &dot.result_types()).results())
        };
        dot.replace_with(&results);
        Some(())
    }

    /// It is at least 1, so that the NaN of a row with no weights reaches the result.
    fn size(&mut self, mut mask: Value, mut axis: usize, shows_if: bool) -> Option<Value> {
        if let Some(Kind::Broadcast { axes }) = mask.kind() {
            let (source, at) = (mask.defining_op()?.operand(0), axes.iter().position(|&at| at == axis)?);
            (mask, axis) = (source.dims()[at] > 1).then_some((source, at))?;
        }
        // Only a size outside all loops and branches can limit a kernel.
        let (block, length) = (mask.block()?, mask.dims().get(axis).copied()?);
        let function = block.parent_op().filter(|parent| parent.name() == op::FUNCTION && mask.literal().is_none())?;
        i32::try_from(length).ok()?;
        let count = || {
            let b = mask.defining_op().map_or(Builder::at_start(block, function.loc()), Builder::after);
            let positions = b.iota(&mask.shape().with_element(Element::I32), axis);
            let visible = if shows_if { mask } else { b.not(mask) };
            let (all, start): (Vec<usize>, _) = ((0..mask.rank()).collect(), b.scalar(Element::I32, 0.0));
            let last = b.reduce_with(BinaryOp::Max, b.select(visible, positions, b.zeros(positions)), start, &all);
            let (count, range) = (b.add(b.convert(last, Element::I64), b.index(1)), Attr::ints(&[1, length]));
            function.root().set(keys::COUNTS_POSITIONS, ());
            b.op(op::SIZE, &[count], &[Shape::scalar(Element::I64).ty()], &[("range", range)], &[]).result(0)
        };
        Some(*self.0.entry((mask, axis, shows_if)).or_insert_with(count))
    }
}

fn first(b: &Builder, size: Value, x: Value, axis: usize) -> Value {
    let length = [x.dims()[axis]];
    let is_live =
        b.lt(b.iota(&Shape::new(&length, Element::I32), 0), b.broadcast_to(b.convert(size, Element::I32), &length));
    b.select(b.broadcast(is_live, &x.dims(), &[axis]), x, b.zeros(x))
}
