//! Chains: the values of one block that ties keep in one buffer.

use hloc_dialects::ir::{Block, Op, Value};
use hloc_dialects::keys;
use rustc_hash::FxHashMap;

use super::{is_owned, last_reads, ties};

pub struct Chain {
    pub first: Value,
    pub last: Value,
    /// Positions in the block: of the op that makes `first`, and of the last op that needs `last`.
    pub start: usize,
    pub end: usize,
    pub buffer: Option<usize>,
    /// The destination it lives in.
    pub destination: Option<usize>,
}

/// Whether the op that makes `result` may write it over `old`.
pub fn may_overwrite(result: Value, old: Value) -> bool {
    let Some(op) = result.defining_op() else { return false };
    let reusable = op.get(keys::REUSABLE).unwrap_or_default();
    let mut readers = (0..op.operand_count()).filter(|&operand| op.operand(operand).base() == old).peekable();
    readers.peek().is_some() && readers.all(|operand| reusable.contains(&(result.index(), operand)))
}

/// The chains of one block.
pub struct Chains {
    pub all: Vec<Chain>,
    pub of: FxHashMap<Value, usize>,
    last_read: FxHashMap<Value, usize>,
}

impl Chains {
    pub fn new(block: Block, ops: &[Op]) -> Self {
        let mut chains = Self { all: Vec::new(), of: FxHashMap::default(), last_read: last_reads(ops) };
        block
            .arguments()
            .into_iter()
            .filter(|&argument| is_owned(block, argument))
            .for_each(|argument| chains.add(argument, 0, None));
        for (position, &op) in ops.iter().enumerate() {
            let tied = ties(op);
            for result in op.results().into_iter().filter(|&result| result.base() == result && is_owned(block, result))
            {
                let continued =
                    tied.iter().find(|tie| tie.0 == result.index()).map(|tie| chains.of[&op.operand(tie.1).base()]);
                chains.add(result, position, continued);
            }
        }
        chains
    }

    fn add(&mut self, value: Value, position: usize, continued: Option<usize>) {
        let end = self.last_read.get(&value).copied().unwrap_or(position);
        let id = continued.unwrap_or_else(|| {
            self.all.push(Chain { first: value, last: value, start: position, end, buffer: None, destination: None });
            self.all.len() - 1
        });
        (self.all[id].last, self.all[id].end) = (value, end);
        self.of.insert(value, id);
    }

    /// Whether the destination's occupant is out of the way when `chain` starts.
    pub fn fits(&self, chain: usize, occupant: Option<Value>) -> bool {
        let Some(occupant) = occupant else { return true };
        let last = self.of.get(&occupant).map_or(occupant, |&id| self.all[id].last);
        let end = self.last_read.get(&last).copied().or((last != occupant).then(|| self.all[self.of[&last]].end));
        let chain = &self.all[chain];
        end.is_none_or(|end| end < chain.start || end == chain.start && may_overwrite(chain.first, last))
    }

    pub fn settle(&mut self, chain: usize, destination: usize, buffer: usize) {
        (self.all[chain].buffer, self.all[chain].destination) = (Some(buffer), Some(destination));
    }
}

/// The returned values that cannot be computed in their destination, each with the first value of its chain.
/// An occupant is what a destination may hold on entry: a block's argument, or an input aliased to the output.
pub fn strays(block: Block, occupants: &[Option<Value>]) -> Vec<(usize, Value)> {
    let mut chains = Chains::new(block, &block.ops());
    let mut strays = Vec::new();
    for (at, (&occupant, value)) in occupants.iter().zip(block.returned()).enumerate() {
        let chain = chains.of.get(&value.base()).copied();
        let first = chain.map_or(value.base(), |id| chains.all[id].first);
        match chain {
            Some(_) if occupant == Some(first) => {}
            Some(id)
                if first.defining_op().is_some()
                    && chains.all[id].destination.is_none()
                    && chains.fits(id, occupant) =>
            {
                chains.all[id].destination = Some(at);
            }
            _ => strays.push((at, first)),
        }
    }
    strays
}
