//! Addresses in a strided nest, and vectors that are partial or not contiguous.

use crate::sizes::Sizes;
use hloc_dialects::ir::{Element, Type, Value};
use hloc_dialects::ops::Kind;
use hloc_dialects::ops::contraction::{Axis, ceil_div, merge};

use crate::builder::{Arg, Code, Pointer, lanes_of};
use crate::elementwise;

/// The quotient and the remainder of an index that is never negative.
pub fn divide(b: &Code, index: Value, by: impl Arg) -> (Value, Value) {
    match (index.known(), by.known()) {
        (Some(index), Some(by)) => (b.index(index / by.max(1)), b.index(index % by.max(1))),
        (_, Some(1)) => (index, b.index(0)),
        _ => (b.udiv(index, by), b.urem(index, by)),
    }
}

pub fn product(b: &Code, factors: impl IntoIterator<Item = Value>) -> Value {
    let (known, others): (Vec<Value>, Vec<Value>) = factors.into_iter().partition(|factor| factor.known().is_some());
    others
        .into_iter()
        .fold(b.index(known.into_iter().filter_map(Arg::known).product()), |product, factor| b.mul(factor, product))
}

/// How many pieces of `size` cover `count`.
pub fn pieces(b: &Code, count: Value, size: impl Arg) -> Value {
    match count.known().zip(size.known()) {
        Some((count, size)) => b.index(ceil_div(count, size.max(1))),
        None => divide(b, b.sub(b.add(count, size), 1), size).0,
    }
}

/// How many points of these axes are needed.
pub fn live_count(b: &Code, sizes: &Sizes, axes: &[Axis]) -> Value {
    product(b, axes.iter().map(|axis| sizes.count(b, axis.limit.as_ref(), axis.size)).collect::<Vec<_>>())
}

/// `pointer` moved by `index` strides.
pub fn step(b: &Code, pointer: Pointer, index: Value, stride: i64) -> Pointer {
    match index.known() {
        Some(index) => b.offset(pointer, index * stride),
        None if stride == 0 => pointer,
        None => b.offset(pointer, b.mul(index, stride)),
    }
}

/// `pointer` moved to the point of `axes` that is number `index` in row-major order.
pub fn locate(b: &Code, pointer: Pointer, axes: &[Axis], buffer: usize, index: Value) -> Pointer {
    locate_live(b, &Sizes::default(), pointer, axes, buffer, index)
}

/// Like [`locate`], among the points that are needed.
pub fn locate_live(
    b: &Code,
    sizes: &Sizes,
    mut pointer: Pointer,
    axes: &[Axis],
    buffer: usize,
    mut index: Value,
) -> Pointer {
    let axes = merge(axes, buffer..=buffer);
    let Some((outermost, inner)) = axes.split_first() else { return pointer };
    for axis in inner.iter().rev() {
        let (rest, own) = match &axis.limit {
            None => divide(b, index, axis.size),
            Some(limit) => divide(b, index, b.max(sizes.count(b, Some(limit), axis.size), 1)),
        };
        (pointer, index) = (step(b, pointer, own, axis.strides[buffer]), rest);
    }
    step(b, pointer, index, outermost.strides[buffer])
}

/// How many of `total` things are in the piece that begins at `start` and holds at most `most`.
pub fn piece(b: &Code, start: Value, most: i64, total: impl Arg) -> Value {
    match total.known() {
        Some(total) if total <= most || total % most == 0 => b.index(most.min(total)),
        _ => b.min(b.sub(total.typed(b, Type::integer(64)), start), most),
    }
}

/// Runs `body(start, width)` over `0..count` in pieces of `width`, then a narrower one if any is left.
/// What is left is known to be nothing or `rest`, so its code is specialised.
pub fn for_pieces(b: &Code, count: Value, width: i64, rest: i64, body: &dyn Fn(&Code, Value, i64)) {
    whole_then_rest(b, count, width, rest, |end| b.for_range(0, end, width, |b, start| body(b, start, width)), body);
}

/// [`for_pieces`], where `run_whole` is given the end of the whole pieces and makes their loop.
pub fn whole_then_rest(
    b: &Code,
    count: Value,
    width: i64,
    rest: i64,
    run_whole: impl FnOnce(Value),
    body: &dyn Fn(&Code, Value, i64),
) {
    let whole = match count.known() {
        Some(count) => b.index(count / width * width),
        None if rest == 0 => count,
        None => b.mul(b.udiv(count, width), width),
    };
    run_whole(whole);
    match count.known() {
        _ if rest == 0 => {}
        Some(count) if count % width == 0 => {}
        Some(_) => body(b, whole, rest),
        None => b.when(b.lt(whole, count), |b| body(b, whole, rest)),
    }
}

/// The first `count` lanes of a vector, `stride` elements apart in memory.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub lanes: i64,
    pub count: i64,
    pub stride: i64,
}

impl Lanes {
    pub fn contiguous(lanes: i64, count: i64) -> Self {
        Self { lanes, count, stride: 1 }
    }

    pub fn with_stride(self, stride: i64) -> Self {
        Self { stride, ..self }
    }

    fn mask(self, b: &Code) -> Value {
        let integer = Type::integer(32);
        b.lt(b.lane_numbers(self.lanes, integer), self.count)
    }

    /// Touches only the elements asked for. Unless the stride is 0, the other lanes are zero.
    pub fn load(self, b: &Code, pointer: Pointer) -> Value {
        let Self { lanes, count, stride } = self;
        let is_wide = pointer.element.bytes() >= 4;
        let loaded = match stride {
            0 => return b.splat(b.load(pointer, 0, 1), lanes),
            1 if count < lanes && count.count_ones() > 1 && is_wide && b.target().has_feature("avx") => {
                return b.load_masked(pointer, 0, self.mask(b));
            }
            1 => b.load(pointer, 0, count),
            -1 => {
                let backwards = b.load(pointer, 1 - count, count);
                b.shuffle(backwards, backwards, &(0..count as i32).rev().collect::<Vec<_>>())
            }
            // Two loads that overlap by one element end exactly at the last one wanted.
            2 if count > 1 => {
                let picks: Vec<i32> = (0..count).map(|lane| (2 * lane + i64::from(2 * lane >= count)) as i32).collect();
                b.shuffle(b.load(pointer, 0, count), b.load(pointer, count - 1, count), &picks)
            }
            _ => b.from_lanes(&(0..count).map(|lane| b.load(pointer, lane * stride, 1)).collect::<Vec<_>>()),
        };
        if count == lanes {
            return loaded;
        }
        b.shuffle(loaded, b.int(0, loaded.ty()), &(0..lanes).map(|lane| lane.min(count) as i32).collect::<Vec<_>>())
    }

    /// Loads and widens.
    pub fn load_as(self, b: &Code, pointer: Pointer, element: Element) -> Value {
        widen(b, self.load(b, pointer), pointer.element, element)
    }

    pub fn store(self, b: &Code, pointer: Pointer, x: Value) {
        let Self { lanes, count, stride } = self;
        debug_assert_eq!(lanes, lanes_of(x.ty()));
        if stride != 1 {
            (0..count).for_each(|lane| b.store(pointer, lane * stride, b.extract(x, lane)));
        } else if count.count_ones() > 1 && pointer.element.bytes() >= 4 && b.target().has_feature("avx512vl") {
            b.store_masked(pointer, 0, x, self.mask(b));
        } else {
            b.store(pointer, 0, b.subvector(x, 0, count));
        }
    }
}

pub fn widen(b: &Code, x: Value, from: Element, to: Element) -> Value {
    if from == to { x } else { elementwise::emit(b, &Kind::Convert, &[x], from, to) }
}

/// The start and the number of lanes in use of each vector of a row of `width`.
pub fn vectors(width: i64, lanes: i64) -> impl Iterator<Item = (i64, Lanes)> + Clone {
    (0..width).step_by(lanes as usize).map(move |start| (start, Lanes::contiguous(lanes, lanes.min(width - start))))
}

/// The depth axes of one block, of which the outermost may be cut short.
#[derive(Clone)]
pub struct Depth {
    /// The outermost size is the most that it can be.
    pub axes: Vec<Axis>,
    pub outermost: Value,
}

impl Depth {
    pub fn whole(b: &Code, axes: &[Axis]) -> Self {
        Self { axes: axes.to_vec(), outermost: b.index(axes[0].size) }
    }

    /// Gives `buffer` the strides of a dense copy with `unit` elements at each step.
    pub fn packed(mut self, buffer: usize, mut unit: i64) -> Self {
        for axis in self.axes.iter_mut().rev() {
            axis.strides[buffer] = unit;
            unit *= axis.size;
        }
        self
    }

    /// The loops to run, outermost first: axes that are contiguous in both `buffers` make one.
    pub fn loops(&self, b: &Code, buffers: [usize; 2]) -> Vec<(Value, [i64; 2])> {
        let strides = |axis: &Axis| buffers.map(|buffer| axis.strides[buffer]);
        let mut loops = vec![(self.outermost, strides(&self.axes[0]))];
        for pair in self.axes.windows(2) {
            let mut count = b.index(pair[1].size);
            if buffers.iter().all(|&buffer| pair[0].continues(&pair[1], buffer))
                && let Some((outer, _)) = loops.pop()
            {
                count = outer.known().map_or_else(|| b.mul(outer, count), |outer| b.index(outer * pair[1].size));
            }
            loops.push((count, strides(&pair[1])));
        }
        loops
    }
}

/// Runs `body` on two pointers that `loops` move.
pub fn for_nest(b: &Code, loops: &[(Value, [i64; 2])], at: [Pointer; 2], body: &dyn Fn(&Code, [Pointer; 2])) {
    let Some((&(count, strides), inner)) = loops.split_first() else { return body(b, at) };
    b.repeat(count, |b, i| for_nest(b, inner, [0, 1].map(|side| step(b, at[side], i, strides[side])), body));
}
