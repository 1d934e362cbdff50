//! Takes the gradient of a weight matrix out of a reverse loop.
//!
//! Each trip of a recurrent network adds a thin product to that gradient, which reads and writes the whole matrix for
//! little arithmetic. Here the loop only stacks the two factors, and one large product follows it.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, DotDims, Kind};

use crate::build::bytes_of;

/// The product must have this many elements, and be this many times larger than its factors.
const FEWEST_ELEMENTS: i64 = 1024;
const RATIO: i64 = 4;
const LARGEST_STACKS: i64 = 64 << 20;

/// A product that has been taken out of a running sum.
pub struct Deferred {
    /// Which of the sums it belongs to.
    pub sum: usize,
    /// It may be erased; only its attributes and its type are read.
    pub dot: Op,
}

/// Removes such products from the running sums that `trip` returns from position `first` on.
pub fn take_products(trip: Block, first: usize, trips: i64) -> Vec<Deferred> {
    let mut deferred = Vec::new();
    for (sum, returned) in trip.returned().into_iter().skip(first).enumerate() {
        let (mut terms, mut pending) = (Vec::new(), vec![returned]);
        while let Some(value) = pending.pop() {
            match value.made_by(op::ADD).filter(|_| value.uses().len() == 1) {
                Some(add) => pending.extend(add.operands().into_iter().rev()),
                None => terms.push(value),
            }
        }
        let (products, others): (Vec<Value>, Vec<Value>) =
            terms.into_iter().partition(|&term| is_thin(trip, term, trips));
        if !products.is_empty() {
            let b = Builder::before(trip.terminator());
            let rest = b.total(others.into_iter().map(Some)).unwrap_or_else(|| b.zeros(returned));
            trip.terminator().set_operand(first + sum, rest);
            deferred.extend(products.into_iter().filter_map(Value::defining_op).map(|dot| Deferred { sum, dot }));
        }
    }
    deferred
}

fn is_thin(trip: Block, term: Value, trips: i64) -> bool {
    term.made_by(op::DOT_GENERAL).is_some_and(|dot| {
        let (factors, count) = (dot.operands(), term.shape().count());
        term.uses().len() == 1
            && factors.iter().all(|factor| factor.block() == Some(trip))
            && count >= FEWEST_ELEMENTS.max(RATIO * factors.iter().map(|factor| factor.shape().count()).sum::<i64>())
            && bytes_of(&factors).saturating_mul(trips) <= LARGEST_STACKS
    })
}

/// The sum of `dot` over all trips, from the stacks of its factors.
pub fn product_of_stacks(b: &Builder, dot: Op, stacks: &[Value]) -> Value {
    let Kind::Dot(dims) = dot.kind() else { unreachable!("only dots are deferred") };
    let shifted = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect::<Vec<_>>();
    let dims = DotDims {
        lhs_batch: shifted(&dims.lhs_batch),
        rhs_batch: shifted(&dims.rhs_batch),
        lhs_contracting: [vec![0], shifted(&dims.lhs_contracting)].concat(),
        rhs_contracting: [vec![0], shifted(&dims.rhs_contracting)].concat(),
    };
    let product = b.with_loc(dot.loc()).recreate(dot, stacks, &dot.result_types());
    product.set_attr("dot_dimension_numbers", dims.attr());
    product.result(0)
}
