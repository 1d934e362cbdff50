//! The micro-kernel: a tile of sums held in registers over one block of depth.

use hloc_dialects::ir::{Element, Value};
use hloc_dialects::ops::contraction::{LHS, RHS};
use rustc_hash::FxHashMap;

use super::access::{Lanes, step, vectors};
use super::prefetch::Stream;
use crate::builder::{Arg, Code, Pointer, lanes_of, register_type};

/// A loop is unrolled whole while that leaves at most this many multiply-adds.
const MOST_UNROLLED: i64 = 48;

pub struct Factor {
    /// Where each row of the tile starts; one pointer if all rows read the same.
    pub rows: Vec<Pointer>,
    pub column_stride: i64,
    /// Whether whole vectors may be read past the last column.
    pub is_padded: bool,
}

pub struct Tile<'a> {
    pub factors: [Factor; 2],
    pub height: usize,
    pub width: i64,
    pub lanes: i64,
    pub along_depth: bool,
    pub element: Element,
    /// The depth, as trip counts with the strides of both factors.
    pub loops: &'a [(Value, [i64; 2])],
    /// Only where there is one loop.
    pub streams: Vec<Stream>,
}

impl Tile<'_> {
    /// For each row, its sums in vectors along the columns.
    pub fn sums(&self, b: &Code) -> Vec<Vec<Value>> {
        let across = self.columns().len();
        let zeros = vec![b.int(0, register_type(self.element, self.lanes)); self.height * across];
        let sums = self.run(b, self.loops, [b.index(0); 2], &zeros);
        let finish = |row: &[Value]| match self.along_depth {
            true => row.chunks(self.lanes as usize).map(|group| sum_each(b, group)).collect(),
            false => row.to_vec(),
        };
        sums.chunks(across).map(finish).collect()
    }

    /// The first column of each register in a row, and its lanes in use.
    fn columns(&self) -> Vec<(i64, i64)> {
        let unit = if self.along_depth { 1 } else { self.lanes };
        vectors(self.width, unit).map(|(start, lanes)| (start, lanes.count)).collect()
    }

    fn run(&self, b: &Code, loops: &[(Value, [i64; 2])], at: [Value; 2], sums: &[Value]) -> Vec<Value> {
        let Some((&(count, strides), inner)) = loops.split_first() else {
            return self.multiply_add(b, at, self.lanes, sums);
        };
        let moved = |b: &Code, i: Value| {
            [LHS, RHS].map(|side| match at[side].known().zip(i.known()) {
                Some((at, i)) => b.index(at + i * strides[side]),
                None => b.add(b.mul(i, strides[side]), at[side]),
            })
        };
        if inner.is_empty() && self.along_depth {
            let count = count.known().expect("the depth is not cut where vectors run along it");
            let whole = count / self.lanes * self.lanes;
            let sums = b.fold_range((0, whole, self.lanes), sums, |b, i, sums| self.run(b, inner, moved(b, i), sums));
            return if whole == count {
                sums
            } else {
                self.multiply_add(b, moved(b, b.index(whole)), count - whole, &sums)
            };
        }
        let trips: Option<i64> = loops.iter().map(|(count, _)| count.known()).product();
        match count.known().filter(|_| trips.is_some_and(|trips| trips * sums.len() as i64 <= MOST_UNROLLED)) {
            Some(count) => (0..count).fold(sums.to_vec(), |sums, i| self.run(b, inner, moved(b, b.index(i)), &sums)),
            None => b.fold_range((0, count, 1), sums, |b, i, sums| {
                self.streams.iter().for_each(|&(start, stride)| b.prefetch_far(start, b.mul(i, stride)));
                self.run(b, inner, moved(b, i), sums)
            }),
        }
    }

    /// One step of depth, or `steps` of them where vectors run along it.
    fn multiply_add(&self, b: &Code, at: [Value; 2], steps: i64, sums: &[Value]) -> Vec<Value> {
        let columns = self.columns();
        let mut loaded = FxHashMap::default();
        let mut load = |side: usize, row: usize, (column, count): (i64, i64)| {
            let factor = &self.factors[side];
            let (row, offset) = (row % factor.rows.len(), column * factor.column_stride);
            let lanes = match () {
                _ if self.along_depth => Lanes::contiguous(self.lanes, steps),
                _ if factor.is_padded => Lanes::contiguous(self.lanes, self.lanes),
                _ => Lanes { lanes: self.lanes, count, stride: factor.column_stride },
            };
            let pointer = || b.offset(step(b, factor.rows[row], at[side], 1), offset);
            *loaded.entry((side, row, offset)).or_insert_with(|| lanes.load_as(b, pointer(), self.element))
        };
        // The shorter side of the tile stays in registers while the longer one passes through.
        let mut order: Vec<usize> = (0..sums.len()).collect();
        if self.height < columns.len() {
            order.sort_by_key(|index| index % columns.len());
        }
        let mut sums = sums.to_vec();
        for index in order {
            let (row, column) = (index / columns.len(), columns[index % columns.len()]);
            let rhs = load(RHS, row, column);
            sums[index] = b.fma(load(LHS, row, column), rhs, sums[index]);
        }
        sums
    }
}

/// A vector whose lane `i` is the sum of all lanes of `vectors[i]`.
fn sum_each(b: &Code, vectors: &[Value]) -> Value {
    let lanes = lanes_of(vectors[0].ty()) as i32;
    let add_neighbours = |pair: &[Value]| {
        let every_other = |first: i32| {
            b.shuffle(pair[0], pair[pair.len() - 1], &(0..lanes).map(|lane| 2 * lane + first).collect::<Vec<_>>())
        };
        b.add(every_other(0), every_other(1))
    };
    (0..lanes.ilog2()).fold(vectors.to_vec(), |vectors, _| vectors.chunks(2).map(add_neighbours).collect())[0]
}
