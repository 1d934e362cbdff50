//! What is known of an integer scalar at compile time: its range, and whether it steps evenly with a loop's counter.

use hloc_dialects::ir::{Block, Element, Op, Value};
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

    pub fn point(number: i128) -> Self {
        Self { low: number, high: number }
    }

    pub fn times(self, other: Self) -> Self {
        let ends = [self.low, self.high].into_iter().flat_map(|x| [other.low, other.high].map(|y| x.saturating_mul(y)));
        Self { low: ends.clone().fold(i128::MAX, i128::min), high: ends.fold(i128::MIN, i128::max) }
    }

    pub fn exact(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }
}

/// A value that a kernel takes or returns, where it is really made.
pub fn through_kernels(value: Value) -> Value {
    let source = |value: &Value| match value.defining_op() {
        Some(op) => (op.name() == op::KERNEL).then(|| op.body().terminator().operand(value.index())),
        None => value.block()?.parent_op().filter(|op| op.name() == op::KERNEL).map(|op| op.operand(value.index())),
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

/// A carry that counts from 0 up to a size at run time. It is at most `limit + past`.
pub struct Counter {
    pub limit: Value,
    pub past: i64,
}

/// For a carry in a loop's body, or its last value.
pub fn counter_of(value: Value) -> Option<Counter> {
    let op = value.defining_op().or_else(|| value.block()?.parent_op()).filter(|op| op.name() == op::WHILE)?;
    let (index, source) = (value.index(), |op: Op, at: usize| through_kernels(op.operand(at)));
    let test = source(op.body().terminator(), 0).defining_op()?;
    let next = source(op.loop_body().terminator(), index).made_by(op::ADD)?;
    let counts = matches!(test.kind(), Kind::Compare { direction: Direction::Lt, .. })
        && value.block() != Some(op.body())
        && (source(test, 0), source(next, 0)) == (op.body().argument(index), op.loop_body().argument(index))
        && [source(op, index), source(next, 1)].map(Value::splat_int) == [Some(0), Some(1)];
    let limit =
        counts.then(|| source(test, 1)).filter(|limit| limit.splat().is_none() && !depends_on_carries(*limit, op))?;
    (range(limit, DEPTH / 2).low >= 0).then(|| Counter { limit, past: -i64::from(value.defining_op().is_none()) })
}

/// A search that runs too deep counts as yes.
fn depends_on_carries(value: Value, op: Op) -> bool {
    fn search(value: Value, op: Op, depth: usize) -> bool {
        let value = through_kernels(value);
        let inputs = || value.defining_op().filter(|_| depth > 0).map(Op::inputs);
        value.is_inside(op)
            && inputs().is_none_or(|inputs| inputs.into_iter().any(|input| search(input, op, depth - 1)))
    }
    search(value, op, DEPTH / 2)
}

fn range(value: Value, depth: usize) -> Range {
    let whole = Range::of_type(value.element());
    // A result that might wrap around could be anything.
    unwrapped(value, depth).filter(|&found| whole.contains(found)).unwrap_or(whole)
}

fn unwrapped(value: Value, depth: usize) -> Option<Range> {
    let (value, depth) = (through_kernels(value), depth.checked_sub(1));
    if let Some(number) = value.splat_int() {
        return Some(Range::point(number.into()));
    }
    let owner =
        value.block().and_then(Block::parent_op).filter(|_| value.defining_op().is_none() && value.index() == 0);
    if let Some((owner, bound)) = owner.and_then(|owner| Some((owner, owner.get(keys::BOUND)?))) {
        return Some(Range { low: 0, high: i128::from(bound) - i128::from(value.block() != Some(owner.body())) });
    }
    let depth = depth?;
    if let Some(Counter { limit, past }) = counter_of(value) {
        return Some(Range { low: 0, high: range(limit, depth).high + i128::from(past) });
    }
    let op = value.defining_op()?;
    if let (op::SIZE, Some(&[low, high])) = (op.name(), op.ints_attr("range").as_deref()) {
        return Some(Range { low: low.into(), high: high.into() });
    }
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
        Kind::Binary(BinaryOp::Mul) => Some(of(0).times(of(1))),
        Kind::Binary(BinaryOp::Div) => {
            let (x, by) = (of(0), of(1).exact().filter(|&by| by > 0)?);
            Some(Range { low: x.low / by, high: x.high / by })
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
pub fn decided(condition: Value, depth: usize) -> Option<bool> {
    let op = through_kernels(condition)
        .defining_op()
        .filter(|op| matches!(op.kind(), Kind::Compare { direction: Direction::Lt, .. }))?;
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
