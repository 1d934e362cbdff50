//! Recognises comparators that compare keys, each computed in the same way from either side.

use hloc_dialects::ir::{Block, Element, Op, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Kind};
use rustc_hash::FxHashSet;

use crate::elementwise::{convert, total_order_key};
use crate::formulas::Number;

#[derive(Clone, Copy)]
pub struct KeyOrder {
    pub element: Element,
    pub descending: bool,
    /// Otherwise the two zeros are tied, and NaN, which no order has a place for, counts as the largest.
    pub total_order: bool,
}

impl KeyOrder {
    /// The orders that `less` applies in turn, each with the value that is its key on one side.
    /// Several are written `x < y || x == y && rest`.
    pub fn sequence(comparator: Block, mut less: Value) -> Option<Vec<(Self, Value)>> {
        let mut keys = Vec::new();
        while let Some([first, later]) =
            sides(less, BinaryOp::Or, |_, later| sides(later, BinaryOp::And, |_, _| true).is_some())
        {
            let (order, key) = Self::of(comparator, first)?;
            let compare = first.defining_op()?;
            let is_strict = matches!(compare.kind(), Kind::Compare { direction: Direction::Lt | Direction::Gt, .. });
            let is_tie = |tie: Op| {
                let (x, y) = (compare.operand(0), compare.operand(1));
                tie.kind() == Kind::Compare { direction: Direction::Eq, total_order: order.total_order }
                    && (tie.operands() == [x, y] || tie.operands() == [y, x])
            };
            less = sides(later, BinaryOp::And, |tie, _| is_strict && tie.defining_op().is_some_and(is_tie))?[1];
            keys.push((order, key));
        }
        keys.push(Self::of(comparator, less)?);
        Some(keys)
    }

    fn of(comparator: Block, less: Value) -> Option<(Self, Value)> {
        let compare = less.defining_op()?;
        let Kind::Compare { direction, total_order } = compare.kind() else { return None };
        let descending = match direction {
            Direction::Lt | Direction::Le => false,
            Direction::Gt | Direction::Ge => true,
            Direction::Eq | Direction::Ne => return None,
        };
        let (x, y) = (compare.operand(0), compare.operand(1));
        let forwards = mirrors(comparator, x, y, &mut FxHashSet::default());
        let order = Self { element: x.element(), descending: descending == forwards, total_order };
        (forwards || mirrors(comparator, y, x, &mut FxHashSet::default())).then_some((order, x))
    }

    /// The signed integer type that keys are sorted as.
    pub fn rank_element(self) -> Element {
        if self.element.bits() > 32 { Element::I64 } else { Element::I32 }
    }

    /// Gives tied keys the same bits.
    pub fn canonical(self, key: Number) -> Number {
        if self.total_order || !self.element.is_float() {
            return key;
        }
        let wide = if key.element.bits() < 32 { convert(key, Element::F32) } else { key };
        convert(wide.is_nan().select(wide.like(f64::NAN), wide + 0.0), key.element)
    }

    /// An integer that ascends in this order, for a canonical key.
    pub fn rank(self, key: Number) -> Number {
        let rank = self.to_signed(key).cast(self.rank_element());
        if self.descending { !rank } else { rank }
    }

    pub fn key_of_rank(self, rank: Number) -> Number {
        let narrow = Element::signed(self.element.bits()).unwrap_or(self.element);
        self.to_signed((if self.descending { !rank } else { rank }).cast(narrow)).bitcast(self.element)
    }

    /// Its own inverse.
    fn to_signed(self, x: Number) -> Number {
        match self.element {
            element if element.is_float() => total_order_key(x),
            element if element.is_unsigned() => x.signed() ^ (-1i64 << (element.bits() - 1)),
            _ => x,
        }
    }
}

/// The operands of a commutative op, in the order that `fit`.
fn sides(value: Value, binary: BinaryOp, fit: impl Fn(Value, Value) -> bool) -> Option<[Value; 2]> {
    let op = value.defining_op().filter(|op| op.kind() == Kind::Binary(binary))?;
    [[0, 1], [1, 0]].map(|order| order.map(|at| op.operand(at))).into_iter().find(|&[x, y]| fit(x, y))
}

/// Whether `y` is computed from the second elements as `x` is from the first.
fn mirrors(comparator: Block, x: Value, y: Value, proven: &mut FxHashSet<(Value, Value)>) -> bool {
    if x.block() != Some(comparator) || y.block() != Some(comparator) {
        return x == y || x.literal().is_some_and(|literal| y.literal() == Some(literal));
    }
    match (x.defining_op(), y.defining_op()) {
        (None, None) => x.index().is_multiple_of(2) && y.index() == x.index() + 1,
        // One mismatch ends the whole search, so a pair that was seen before has passed.
        (Some(_), Some(_)) if !proven.insert((x, y)) => true,
        (Some(first), Some(second)) => {
            let mut operands = first.operands().into_iter().zip(second.operands());
            first.kind() == second.kind()
                && x.ty() == y.ty()
                && operands.all(|(x, y)| mirrors(comparator, x, y, proven))
        }
        _ => false,
    }
}
