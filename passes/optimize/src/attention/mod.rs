//! `simplify-attention`: rewrites each softmax that only weighs dots. One that anything else reads stays as it is.
//!
//! - Weights far below rounding beside the largest, 1, become 0. They and their products would be subnormal, which many
//!   cores take a hundred times as long over.
//! - A dot's result is divided by the sum of the weights, where it is much smaller than they are.
//! - Where a few queries meet a long masked cache, both dots stop at the last visible position.

mod masks;

use hloc_common::dead::erase_if_dead;
use hloc_dialects::ir::{Element, Op, Use, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use hloc_dialects::{Result, keys, op};

use self::masks::Masks;
use crate::regions::ops_outside_kernels;

struct Softmax {
    scores: Value,
    /// Of each row.
    largest: Value,
    axis: usize,
    /// The exponentials, which are yet to be divided by their sum.
    weights: Value,
}

pub fn simplify_attention(module: Op) -> Result<()> {
    if !MachineModel::of(module).optimize {
        return Ok(());
    }
    let mut masks = Masks::default();
    for mut softmax in ops_outside_kernels(module).into_iter().filter(|op| !op.is_erased()).filter_map(Softmax::of) {
        softmax.loosen_maximum();
        softmax.drop_tiny_weights();
        for dot in softmax.dots().into_iter().filter(|at| !at.op.is_erased()) {
            masks.skip_hidden_positions(&softmax, softmax.divide_last(dot).unwrap_or(dot));
        }
    }
    Ok(())
}

impl Softmax {
    fn of(exp: Op) -> Option<Self> {
        let shifted = (exp.name() == op::EXPONENTIAL).then(|| exp.operand(0))?.made_by(op::SUBTRACT)?;
        let spread = shifted.operand(1).made_by(op::BROADCAST_IN_DIM)?;
        let largest = spread.operand(0).base().made_by(op::REDUCE)?;
        let Kind::Reduce { axes } = largest.kind() else { return None };
        let [axis] = axes[..] else { return None };
        let weights = exp.result(0);
        let is_softmax = largest.operand(0) == shifted.operand(0)
            && largest.body().as_combiner() == Some(BinaryOp::Max)
            && largest.operand(1).splat_float() == Some(f64::NEG_INFINITY)
            && by_rows(spread.result(0), axis).is_some_and(|kept| kept.is_sorted());
        let feeds_dot = weights.uses().iter().any(|at| at.op.name() != op::REDUCE);
        (is_softmax && only_summed(weights, axis) && feeds_dot).then(|| Self {
            scores: shifted.operand(0),
            largest: largest.result(0),
            axis,
            weights,
        })
    }

    /// The exponent under which a weight is dropped. It leaves room to divide by the sum, and to multiply by a small value.
    fn least_exponent(&self) -> f64 {
        if self.weights.element() == Element::F32 { -72.0 } else { -680.0 }
    }

    /// A NaN among the scores reaches the result through its own weight, and the sign of a zero changes no weight.
    fn loosen_maximum(&self) {
        let next = |x: &Value| x.sole_user().filter(|user| user.result_count() == 1).map(|user| user.result(0));
        let is_private = std::iter::successors(Some(self.largest), next).any(|x| x == self.weights);
        self.largest.defining_op().filter(|_| is_private).into_iter().for_each(|op| op.set(keys::LOOSE, ()));
    }

    fn drop_tiny_weights(&mut self) {
        let exp = self.weights.defining_op().expect("an exponential");
        let (b, exponent) = (Builder::before(exp), exp.operand(0));
        let (least, zero) = (b.like(exponent, self.least_exponent()), b.zeros(exponent));
        // No exponent is positive. A bound makes `exp` cheaper, and one of 1 has no signed zeros to tell apart.
        let bounded = b.clamp(least, exponent, b.like(exponent, 1.0));
        self.weights = b.select(b.lt(exponent, least), zero, b.exp(bounded));
        exp.replace_with(&[self.weights]);
    }

    /// Where the weights, divided or not, enter a dot.
    fn dots(&self) -> Vec<Use> {
        let quotients = self.weights.uses().into_iter().filter(|at| at.op.name() == op::DIVIDE);
        let uses = [self.weights].into_iter().chain(quotients.map(|at| at.op.result(0))).flat_map(Value::uses);
        uses.filter(|at| matches!(at.op.kind(), Kind::Dot(_))).collect()
    }

    /// Gives the new dot.
    fn divide_last(&self, Use { op: dot, index: side }: Use) -> Option<Use> {
        let (Kind::Dot(dims), shares, result) = (dot.kind(), dot.operand(side), dot.result(0)) else { return None };
        let divisor = shares.made_by(op::DIVIDE).filter(|_| shares.uses().len() == 1)?.operand(1);
        let (spread, sums) = (by_rows(divisor, self.axis)?, divisor.defining_op()?.operand(0));
        let sum =
            sums.base().made_by(op::REDUCE).filter(|sum| sum.operand(0) == self.weights && sum.operand(1).is_zero())?;
        let is_plain = sum.axes_attr("dimensions")? == [self.axis] && spread.is_sorted();
        let is_smaller = 2 * result.shape().count() <= shares.shape().count() && result.element() == shares.element();
        if !is_plain || !is_smaller || dims.lhs_contracting.len() > 1 {
            return None;
        }
        let free = [dims.lhs_free(dot.operand(0).rank()), dims.rhs_free(dot.operand(1).rank())];
        let (batch, first_free) =
            ([&dims.lhs_batch, &dims.rhs_batch][side], dims.lhs_batch.len() + side * free[0].len());
        let place = |axis: &usize| {
            let among = |axes: &[usize]| axes.iter().position(|at| at == axis);
            among(batch).or_else(|| Some(first_free + among(&free[side])?))
        };
        let places: Vec<usize> = spread.iter().map(place).collect::<Option<_>>()?;

        // A power of two keeps the sum of the weights under 1, so the dot overflows no sooner than before.
        let (b, length) = (Builder::before(dot), shares.dims()[self.axis] as u64);
        let mut factors = dot.operands();
        factors[side] = b.scale(self.weights, 1.0 / length.next_power_of_two() as f64);
        let sums = b.reshape(b.sum(factors[side], &[self.axis]), &sums.dims());
        let undivided = b.recreate(dot, &factors, &dot.result_types());
        dot.replace_with(&[b.div(undivided.result(0), b.broadcast(sums, &result.dims(), &places))]);
        erase_if_dead(shares);
        Some(Use { op: undivided, index: side })
    }
}

/// The axes of a broadcast that is constant along `axis`.
fn by_rows(x: Value, axis: usize) -> Option<Vec<usize>> {
    let Kind::Broadcast { axes } = x.kind()? else { return None };
    (!axes.contains(&axis)).then_some(axes)
}

/// Whether every use of `weights`, scaled by rows or not, adds them up along `axis`.
fn only_summed(weights: Value, axis: usize) -> bool {
    weights.uses().into_iter().all(|Use { op, index }| match op.kind() {
        Kind::Reduce { axes } => axes.contains(&axis) && op.body().as_combiner() == Some(BinaryOp::Add),
        Kind::Dot(dims) => [dims.lhs_contracting, dims.rhs_contracting][index].contains(&axis),
        Kind::Binary(BinaryOp::Div) => {
            index == 0 && by_rows(op.operand(1), axis).is_some() && only_summed(op.result(0), axis)
        }
        _ => false,
    })
}
