//! What is known of an integer scalar at compile time: its range, and whether it steps evenly with a loop's counter.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::{BinaryOp, Direction, Kind, UnaryOp};
use hloc_dialects::{keys, op};

/// How many ops are looked through.
const DEPTH: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn of_type(element: Element) -> Self {
        let size = 1i128 << element.bits().min(64);
        if element.is_signed() { Self { low: -size / 2, high: size / 2 - 1 } } else { Self { low: 0, high: size - 1 } }
    }

    pub fn of(value: Value) -> Self {
        range(value, DEPTH)
    }

    pub fn exact(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }
}

fn range(value: Value, depth: usize) -> Range {
    let whole = Range::of_type(value.element());
    // A result that might wrap around could be anything.
    unwrapped(value, depth).filter(|&found| whole.contains(found)).unwrap_or(whole)
}

fn unwrapped(value: Value, depth: usize) -> Option<Range> {
    if let Some(number) = value.splat_int() {
        return Some(Range { low: number.into(), high: number.into() });
    }
    let Some(op) = value.defining_op() else {
        let owner = value.block()?.parent_op().filter(|owner| value.index() == 0 && owner.name() == op::WHILE)?;
        let is_condition = value.block() == Some(owner.body());
        return Some(Range { low: 0, high: i128::from(owner.get(keys::BOUND)?) - i128::from(!is_condition) });
    };
    let depth = depth.checked_sub(1)?;
    if !op.operands().last()?.element().is_integer() {
        return None;
    }
    let of = |index: usize| range(op.operand(index), depth);
    let pair = |low: fn(Range, Range) -> i128, high: fn(Range, Range) -> i128| {
        let (x, y) = (of(0), of(1));
        Some(Range { low: low(x, y), high: high(x, y) })
    };
    match op.kind() {
        Kind::Convert if value.element().is_integer() => Some(of(0)),
        Kind::Reshape | Kind::Broadcast { .. } => Some(of(0)),
        Kind::Unary(UnaryOp::Neg) => Some(of(0)).map(|x| Range { low: -x.high, high: -x.low }),
        Kind::Binary(BinaryOp::Add) => pair(|x, y| x.low + y.low, |x, y| x.high + y.high),
        Kind::Binary(BinaryOp::Sub) => pair(|x, y| x.low - y.high, |x, y| x.high - y.low),
        Kind::Binary(BinaryOp::Min) => pair(|x, y| x.low.min(y.low), |x, y| x.high.min(y.high)),
        Kind::Binary(BinaryOp::Max) => pair(|x, y| x.low.max(y.low), |x, y| x.high.max(y.high)),
        Kind::Binary(BinaryOp::Mul) => {
            let (x, y) = (of(0), of(1));
            let products =
                [(x.low, y.low), (x.low, y.high), (x.high, y.low), (x.high, y.high)].map(|(x, y)| x.saturating_mul(y));
            Some(Range { low: *products.iter().min()?, high: *products.iter().max()? })
        }
        Kind::Clamp => {
            let [low, x, high] = [0, 1, 2].map(of);
            Some(Range { low: x.low.max(low.low).min(high.low), high: x.high.max(low.high).min(high.high) })
        }
        Kind::Select => Some(match decided(op.operand(0), depth) {
            Some(taken) => of(2 - usize::from(taken)),
            None => {
                [of(1), of(2)].into_iter().reduce(|x, y| Range { low: x.low.min(y.low), high: x.high.max(y.high) })?
            }
        }),
        _ => None,
    }
}

/// The answer of `x < y`, the test with which frontends wrap negative indices, if it is always the same.
fn decided(condition: Value, depth: usize) -> Option<bool> {
    let op =
        condition.defining_op().filter(|op| matches!(op.kind(), Kind::Compare { direction: Direction::Lt, .. }))?;
    let [x, y] =
        [0, 1].map(|index| Some(op.operand(index)).filter(|x| x.element().is_integer()).map(|x| range(x, depth)));
    let (x, y) = (x?, y?);
    if x.high < y.low { Some(true) } else { (x.low >= y.high).then_some(false) }
}

/// How much `value` grows when `counter` grows by one, if that is always the same and nothing wraps around.
pub fn stride(value: Value, counter: Value) -> Option<i128> {
    stride_within(value, counter, DEPTH)
}

fn stride_within(value: Value, counter: Value, depth: usize) -> Option<i128> {
    if value == counter {
        return Some(1);
    }
    if Range::of(value).exact().is_some() || !value.is_inside(counter.block()?.parent_op()?) {
        return Some(0);
    }
    let (op, depth) = (value.defining_op()?, depth.checked_sub(1)?);
    unwrapped(value, DEPTH).filter(|&found| Range::of_type(value.element()).contains(found))?;
    let of = |index: usize| stride_within(op.operand(index), counter, depth);
    match op.kind() {
        Kind::Convert | Kind::Reshape => of(0),
        Kind::Unary(UnaryOp::Neg) => Some(-of(0)?),
        Kind::Binary(BinaryOp::Add) => of(0)?.checked_add(of(1)?),
        Kind::Binary(BinaryOp::Sub) => of(0)?.checked_sub(of(1)?),
        Kind::Binary(BinaryOp::Mul) => {
            (0..2).find_map(|index| Range::of(op.operand(index)).exact()?.checked_mul(of(1 - index)?))
        }
        Kind::Select => of(2 - usize::from(decided(op.operand(0), DEPTH)?)),
        _ => None,
    }
}
