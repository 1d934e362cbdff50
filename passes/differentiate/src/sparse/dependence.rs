//! Finds the pattern: runs the linearised program with a set of seeds in place of each number.

use std::rc::Rc;

use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::stages::Operator;
use hloc_dialects::{Error, Result};
use rustc_hash::FxHashMap;

use super::Linear;
use super::elements::{Cell, Cells, Domain, Interpreter, LARGEST_ARRAY, count_of, is_known};
use super::pattern::Lines;

const MOST_NONZEROS: usize = 1 << 27;
/// The most words of all sets together.
const MOST_WORDS: usize = 1 << 27;

/// The words of a bit set that are not zero, each with its number, ascending.
type Set = Rc<[(u32, u64)]>;

const EMPTY: u32 = 0;

/// Equal sets have one number.
#[derive(Default)]
struct Sets {
    all: Vec<Set>,
    numbers: FxHashMap<Set, u32>,
    words: usize,
    merged: Vec<(u32, u64)>,
}

impl Sets {
    /// The number of the set in `merged`.
    fn intern(&mut self) -> u32 {
        self.numbers.get(&self.merged[..]).copied().unwrap_or_else(|| {
            let set = Set::from(&self.merged[..]);
            self.words += set.len();
            self.all.push(set.clone());
            *self.numbers.entry(set).or_insert(self.all.len() as u32 - 1)
        })
    }

    fn of(cell: Cell) -> u32 {
        if let Cell::Varies(set) = cell { set } else { EMPTY }
    }

    fn members(&self, cell: Cell) -> Vec<u32> {
        let bits = |&(word, bits): &(u32, u64)| {
            let rests = std::iter::successors(Some(bits), |rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
            rests.map(move |rest| 64 * word + rest.trailing_zeros())
        };
        self.all[Self::of(cell) as usize].iter().flat_map(bits).collect()
    }
}

impl Domain for Sets {
    fn admit(&mut self, _: &Operator) -> Option<u16> {
        Some(0)
    }

    fn apply(&mut self, _: u16, operands: &[Cell]) -> Option<Cell> {
        self.blend(operands)
    }

    fn blend(&mut self, cells: &[Cell]) -> Option<Cell> {
        let sets = cells.iter().map(|&cell| Self::of(cell)).filter(|&set| set != EMPTY);
        let mut last = sets.clone().next().unwrap_or(EMPTY);
        if sets.clone().all(|set| set == last) {
            return Some(Cell::Varies(last));
        }
        self.merged.clear();
        self.merged.extend(self.all[last as usize].iter());
        for set in sets.filter(|&set| std::mem::replace(&mut last, set) != set) {
            self.merged.extend(self.all[set as usize].iter());
        }
        self.merged.sort_by_key(|word| word.0);
        self.merged.dedup_by(|later, kept| {
            kept.1 |= if later.0 == kept.0 { later.1 } else { 0 };
            later.0 == kept.0
        });
        (self.words < MOST_WORDS).then(|| Cell::Varies(self.intern()))
    }

    fn skip(&mut self, op: Op, inputs: &[Cells]) -> Option<Vec<Cells>> {
        let is_seeded = inputs.iter().any(|cells| cells.iter().any(|&cell| Self::of(cell) != EMPTY));
        let unknown = |result: Value| Rc::new(vec![Cell::Varies(EMPTY); count_of(result)]);
        // A loop may hand back constants beside what it computes.
        let is_idle = !is_seeded && !op.is_control() && !inputs.iter().all(|cells| is_known(cells));
        is_idle.then(|| op.results().into_iter().map(unknown).collect())
    }

    fn stand_in(&mut self, _: Op) -> Option<Vec<Cells>> {
        None
    }
}

/// For each element of the derivatives, the seeds that it depends on for some input.
pub fn seeds_of_each_derivative(linear: &Linear) -> Result<Lines> {
    let too_large = || {
        let error = Error::at(linear.scope.holder.loc(), "this derivative is too large or too dense for --sparse");
        error.note(format!("it takes arrays of {LARGEST_ARRAY} elements and {MOST_NONZEROS} nonzeros at most"))
    };
    let mut sets = Sets::default();
    sets.intern();
    let mut interpreter = Interpreter::new(sets);
    for value in linear.scope.holder.captures().into_iter().chain(linear.arguments()) {
        let is_small = value.shape().count() <= LARGEST_ARRAY;
        interpreter.bind(value, is_small.then(|| vec![Cell::Varies(EMPTY); count_of(value)]).ok_or_else(too_large)?);
    }
    let mut numbers = 0..;
    for seed in linear.seeds() {
        let sets = &mut interpreter.domain;
        let single = |number: u32| {
            sets.merged = vec![(number / 64, 1 << (number % 64))];
            Cell::Varies(sets.intern())
        };
        let cells = numbers.by_ref().take(count_of(seed)).map(single).collect();
        interpreter.bind(seed, cells);
    }
    let results = interpreter.run(linear.scope.block).ok_or_else(too_large)?;
    let (sets, cells) = (&interpreter.domain, results[linear.value_count..].iter().flat_map(|cells| cells.iter()));
    let words = cells.clone().flat_map(|&cell| sets.all[Sets::of(cell) as usize].iter());
    if words.map(|word| word.1.count_ones() as usize).sum::<usize>() > MOST_NONZEROS {
        return Err(too_large());
    }
    Ok(cells.map(|&cell| sets.members(cell)).collect())
}
