//! Reductions other than a plain sum.

use hloc_common::regions;
use hloc_dialects::ir::{Block, Element, Value};
use hloc_dialects::keys;
use hloc_dialects::op;
use hloc_dialects::ops::{BinaryOp, Builder, other_axes};

use super::{Site, Surrogates};

pub(super) fn reduce(site: &Site, axes: &[usize]) -> Surrogates {
    let (b, op) = (&site.b, site.op);
    let (dims, element) = (op.result(0).dims(), op.result(0).element());
    match op.body().as_combiner() {
        Some(BinaryOp::Add) => {
            let init = site.dx(1).map(|init| b.broadcast_to(b.cast(init, element), &dims));
            vec![b.total([site.dx(0).map(|dx| b.sum(b.cast(dx, element), axes)), init])]
        }
        Some(BinaryOp::Max | BinaryOp::Min) if element.is_float() => vec![extremum(site, axes)],
        _ => pairwise(site, axes),
    }
}

/// Equal extremes share the derivative evenly.
fn extremum(site: &Site, axes: &[usize]) -> Option<Value> {
    let (b, y) = (&site.b, site.y(0));
    let (x, init) = (b.convert(site.x(0), y.element()), b.broadcast_to(b.convert(site.x(1), y.element()), &y.dims()));
    // Counts are exact only in a wide type.
    let wide = if y.element().bits() < 32 { Element::F32 } else { y.element() };
    let wins = b.convert(b.eq(x, b.broadcast(y, &x.dims(), &other_axes(x.rank(), axes))), wide);
    // What a mask fills in beyond a size must not tie with an infinite extreme.
    let mask = |x: Value| x.made_by(op::SELECT).filter(|op| op.has(keys::MASK) && !op.operand(2).is_zero());
    let masks = || std::iter::successors(mask(site.op.operand(0)), |op| mask(op.operand(1)));
    let live = |x: Value| masks().fold(x, |x, mask| b.select(mask.operand(0), x, b.zeros(x)));
    let wins = live(wins);
    let (count, init_wins) = (b.sum(wins, axes), b.convert(b.eq(init, y), wide));
    // A constant initial value takes no share, but keeps the count above zero when it wins alone.
    let count = if site.dx(1).is_some() { b.add(count, init_wins) } else { b.max(count, init_wins) };
    let by_input = site.dx(0).map(|dx| b.sum(live(b.mul(b.convert(dx, wide), wins)), axes));
    let by_init = site.dx(1).map(|dx| b.mul(b.broadcast_to(b.convert(dx, wide), &y.dims()), init_wins));
    b.total([by_input, by_init]).map(|sum| b.convert(b.div(sum, count), y.element()))
}

/// Any reducer, as a tree of elementwise steps. A product is then right also where a factor is zero.
fn pairwise(site: &Site, axes: &[usize]) -> Surrogates {
    let (b, op) = (&site.b, site.op);
    let (inputs, inits) = inputs_and_inits(site);
    let dims = op.result(0).dims();
    let mut count: i64 = axes.iter().map(|&axis| inputs[0].dims()[axis]).product();
    let order = [axes, &other_axes(inputs[0].rank(), axes)].concat();
    let mut rows: Vec<Value> =
        inputs.iter().map(|&x| b.reshape(b.transpose(x, &order), &[&[count], &dims[..]].concat())).collect();
    let mut results: Vec<Value> = inits.iter().map(|&init| b.broadcast_to(init, &dims)).collect();
    while count > 0 {
        let part = |start: i64, limit: i64| rows.iter().map(|&x| b.slice_axis(x, 0, start, limit)).collect::<Vec<_>>();
        if count % 2 == 1 {
            let odd: Vec<Value> = part(count - 1, count).into_iter().map(|x| b.reshape(x, &dims)).collect();
            results = combine(b, op.body(), &results, &odd);
        }
        count /= 2;
        if count > 0 {
            rows = combine(b, op.body(), &part(0, count), &part(count, 2 * count));
        }
    }
    wanted(site, results)
}

/// The operands of a reduction, in the element types of its results.
pub(super) fn inputs_and_inits(site: &Site) -> (Vec<Value>, Vec<Value>) {
    let count = site.op.result_count();
    let promote = |(index, x): (usize, Value)| site.b.cast(x, site.op.result(index % count).element());
    let mut inputs: Vec<Value> = site.op.operands().into_iter().enumerate().map(promote).collect();
    let inits = inputs.split_off(count);
    (inputs, inits)
}

/// Applies a reducer to whole tensors.
pub(super) fn combine(b: &Builder, reducer: Block, left: &[Value], right: &[Value]) -> Vec<Value> {
    regions::tidy(reducer);
    regions::map(b, reducer, &[left, right].concat())
}

pub(super) fn wanted(site: &Site, surrogates: Vec<Value>) -> Surrogates {
    surrogates.into_iter().enumerate().map(|(index, value)| site.wants(index).then_some(value)).collect()
}
