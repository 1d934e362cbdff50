//! Loops that move elements from one buffer to another as a table says.

use hloc_dialects::ir::{Type, Value};

use super::table;
use crate::builder::{Code, Pointer};

/// How many elements one trip of a loop sets.
const UNROLLED: usize = 4;

/// The moves of one batch. Each is an offset in bytes to read from, and then the positions to write to.
#[derive(Clone, Default)]
pub struct Moves {
    /// A square of vectors, whose lane `i` goes to consecutive places from position `i`.
    pub tiles: Vec<i64>,
    pub sets: Vec<[i64; 2]>,
    pub adds: Vec<[i64; 2]>,
}

/// Lane `i` of each vector, as vector `i`.
fn transposed(b: &Code, mut vectors: Vec<Value>) -> Vec<Value> {
    let lanes = vectors.len();
    for bit in (0..lanes.ilog2()).map(|bit| 1 << bit) {
        for low in (0..lanes).filter(|low| low & bit == 0) {
            let picks =
                |half: usize| (0..lanes).map(move |at| (at & !bit | half) + if at & bit == 0 { 0 } else { lanes });
            let pair = [0, bit].map(|half| {
                b.shuffle(vectors[low], vectors[low | bit], &picks(half).map(|at| at as i32).collect::<Vec<_>>())
            });
            [vectors[low], vectors[low | bit]] = pair;
        }
    }
    vectors
}

/// Gives `body` each record of `width` numbers in the list that is `chosen`.
fn for_each(b: &Code, lists: Vec<Vec<i64>>, (chosen, width): (Value, usize), body: impl FnOnce(&Code, &[Value])) {
    let mut starts = vec![0];
    lists.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len() as i64));
    if starts[lists.len()] > 0 {
        let load = |b: &Code, table: Pointer, at: usize| b.zext(b.load(table, at, 1), Type::integer(64));
        let (records, span) = (table(b, &lists.concat()), b.offset(table(b, &starts), chosen));
        b.for_range(load(b, span, 0), load(b, span, 1), width as i64, |b, first| {
            let record = b.offset(records, first);
            body(b, &(0..width).map(|at| load(b, record, at)).collect::<Vec<_>>());
        });
    }
}

/// Carries out the moves that are `chosen`. A tile has `lanes` vectors, `slot_bytes` apart.
pub fn run(
    b: &Code,
    all: &[Moves],
    chosen: Value,
    (from, to): (Pointer, Pointer),
    (lanes, slot_bytes): (usize, usize),
) {
    let shifted =
        |b: &Code, address: Value, bytes: Value| Pointer { address: b.advance(address, bytes, Type::integer(8)), ..to };
    for_each(b, all.iter().map(|moves| moves.tiles.clone()).collect(), (chosen, 1 + lanes), |b, tile| {
        let first = shifted(b, from.address, tile[0]);
        let vectors = (0..lanes).map(|at| b.load(first, at * slot_bytes / to.element.bytes() as usize, lanes as i64));
        transposed(b, vectors.collect()).into_iter().zip(&tile[1..]).for_each(|(vector, &at)| b.store(to, at, vector));
    });
    // Setting an element again does no harm.
    let padded = |Moves { sets, .. }: &Moves| {
        sets.iter()
            .chain(sets.last().into_iter().cycle())
            .take(sets.len().next_multiple_of(UNROLLED))
            .flatten()
            .copied()
            .collect()
    };
    let read = |b: &Code, bytes: Value| b.load(shifted(b, from.address, bytes), 0, 1);
    for_each(b, all.iter().map(padded).collect(), (chosen, 2 * UNROLLED), |b, pairs| {
        pairs.chunks(2).for_each(|pair| b.store(to, pair[1], read(b, pair[0])));
    });
    for_each(b, all.iter().map(|moves| moves.adds.concat()).collect(), (chosen, 2), |b, pair| {
        b.store(to, pair[1], b.add(b.load(to, pair[1], 1), read(b, pair[0])));
    });
}
