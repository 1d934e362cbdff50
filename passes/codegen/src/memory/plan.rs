//! `plan-scratch`: decides which values share a buffer, and where each buffer lives.
//!
//! Values joined by ties form a chain. A chain that its block returns is computed right in its destination, an output
//! or a loop's carry, if the value there before it is dead by then; otherwise it is copied there at the end.

use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::ops::Kind;
use hloc_dialects::{Result, refuse};
use rustc_hash::FxHashMap;

use super::copies::copy_before;
use super::offsets::{self, Buffer};
use super::{base, is_owned, last_reads, main_function, pairs, ties};

type BufferId = usize;

/// Where a block must leave one of the values it returns.
#[derive(Clone, Copy)]
struct Destination {
    buffer: BufferId,
    /// The value that may be there on entry: a loop's argument, or an input aliased to the output.
    occupant: Option<Value>,
}

struct Chain {
    first: Value,
    last: Value,
    /// Positions in the block: of the op that makes `first`, and of the last op that needs `last`.
    start: usize,
    end: usize,
    buffer: Option<BufferId>,
    /// The destination it lives in.
    destination: Option<usize>,
}

#[derive(Default)]
struct Planner {
    buffers: Vec<Buffer>,
    buffer_of: FxHashMap<Value, BufferId>,
    workspaces: Vec<(Op, BufferId)>,
    clock: usize,
}

pub fn plan_scratch(module: Op) -> Result<()> {
    let main = main_function(module)?;
    let aliases = pairs(module, "hloc.aliases");
    let mut planner = Planner::default();
    let mut outputs = Vec::new();
    for (index, value) in main.body().returned().into_iter().enumerate() {
        let occupant = aliases.iter().find(|alias| alias.1 == index).map(|alias| main.body().argument(alias.0));
        let buffer =
            planner.add(Buffer { output: Some(index), is_aliased: occupant.is_some(), ..Buffer::for_value(value) });
        outputs.push(Destination { buffer, occupant });
    }
    planner.plan_block(main.body(), &outputs, false);

    let (places, bytes) = offsets::assign(&planner.buffers);
    let limit = 1i64 << hloc_dialects::target::Target::of(module).pointer_bits.min(48) - 1;
    if bytes >= limit {
        refuse!(main, "the program needs {bytes} bytes of scratch, more than the target can address");
    }
    for op in main.walk() {
        let own: Vec<Attr> = op
            .results()
            .iter()
            .filter_map(|result| planner.buffer_of.get(result))
            .map(|&id| places[id].attr())
            .collect();
        if !own.is_empty() {
            op.set_attr("places", Attr::array(&own));
        }
    }
    planner.workspaces.iter().for_each(|&(op, id)| op.set_attr("workspace_place", places[id].attr()));
    module.set_attr("hloc.scratch_bytes", Attr::int(bytes));
    Ok(())
}

/// Whether the op that makes `result` may write it over `old`.
fn may_overwrite(result: Value, old: Value) -> bool {
    let Some(op) = result.defining_op() else { return false };
    let reusable = pairs(op, "reusable");
    let mut readers = (0..op.operand_count()).filter(|&operand| base(op.operand(operand)) == old).peekable();
    readers.peek().is_some() && readers.all(|operand| reusable.contains(&(result.index(), operand)))
}

/// The chains of one block.
struct Chains {
    all: Vec<Chain>,
    of: FxHashMap<Value, usize>,
    last_read: FxHashMap<Value, usize>,
}

impl Chains {
    fn new(block: Block, ops: &[Op]) -> Self {
        let mut chains = Self { all: Vec::new(), of: FxHashMap::default(), last_read: last_reads(ops) };
        block
            .arguments()
            .into_iter()
            .filter(|&argument| is_owned(block, argument))
            .for_each(|argument| chains.add(argument, 0, None));
        for (position, &op) in ops.iter().enumerate() {
            let tied = ties(op);
            for result in op.results().into_iter().filter(|&result| base(result) == result && is_owned(block, result)) {
                let continued =
                    tied.iter().find(|tie| tie.0 == result.index()).map(|tie| chains.of[&base(op.operand(tie.1))]);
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
    fn fits(&self, chain: usize, destination: Destination) -> bool {
        let Some(occupant) = destination.occupant else { return true };
        let last = self.of.get(&occupant).map_or(occupant, |&id| self.all[id].last);
        let end = self.last_read.get(&last).copied().or((last != occupant).then(|| self.all[self.of[&last]].end));
        let chain = &self.all[chain];
        end.is_none_or(|end| end < chain.start || end == chain.start && may_overwrite(chain.first, last))
    }

    fn settle(&mut self, chain: usize, destination: usize, buffer: BufferId) {
        (self.all[chain].buffer, self.all[chain].destination) = (Some(buffer), Some(destination));
    }
}

impl Planner {
    fn add(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    fn plan_block(&mut self, block: Block, destinations: &[Destination], in_loop: bool) {
        let strays = self.strays(block, destinations);
        let terminator = block.terminator();
        // A value that sits where another must go is first moved out of the way.
        let occupants: Vec<Value> = strays.iter().filter_map(|stray| destinations[stray.0].occupant).collect();
        for &(at, first) in &strays {
            if occupants.contains(&first) && destinations[at].occupant != Some(first) {
                terminator.set_operand(at, copy_before(terminator, terminator.operand(at)));
            }
        }
        strays.iter().for_each(|&(at, _)| terminator.set_operand(at, copy_before(terminator, terminator.operand(at))));

        let ops = block.ops();
        let mut chains = Chains::new(block, &ops);
        for (at, destination) in destinations.iter().enumerate() {
            let held = [destination.occupant, Some(base(terminator.operand(at)))].into_iter().flatten();
            let held: Vec<usize> = held.filter_map(|value| chains.of.get(&value).copied()).collect();
            held.into_iter().for_each(|chain| chains.settle(chain, at, destination.buffer));
        }
        self.share_buffers(&mut chains, destinations);
        self.buffer_of.extend(chains.of.iter().filter_map(|(&value, &id)| Some((value, chains.all[id].buffer?))));

        let spans: Vec<(usize, usize)> = ops.iter().map(|&op| self.plan_op(op, in_loop)).collect();
        for chain in &chains.all {
            let buffer = &mut self.buffers[chain.buffer.expect("every chain has one")];
            buffer.cover(spans[chain.start].0, spans[chain.end].1);
            buffer.in_loop |=
                in_loop || ops[chain.start..=chain.end].iter().take(64).any(|op| op.name() == "stablehlo.while");
        }
    }

    /// The returned values that cannot be computed in their destination, each with the first value of its chain.
    fn strays(&self, block: Block, destinations: &[Destination]) -> Vec<(usize, Value)> {
        let mut chains = Chains::new(block, &block.ops());
        let mut strays = Vec::new();
        for (at, (&destination, value)) in destinations.iter().zip(block.returned()).enumerate() {
            let chain = chains.of.get(&base(value)).copied();
            let first = chain.map_or(base(value), |id| chains.all[id].first);
            match chain {
                Some(_) if destination.occupant == Some(first) => {}
                Some(id)
                    if first.defining_op().is_some()
                        && chains.all[id].buffer.is_none()
                        && chains.fits(id, destination) =>
                {
                    chains.settle(id, at, destination.buffer);
                }
                _ => strays.push((at, first)),
            }
        }
        strays
    }

    /// Gives each chain a buffer, last first, and hands it on to an operand that dies where the chain starts.
    fn share_buffers(&mut self, chains: &mut Chains, destinations: &[Destination]) {
        for id in (0..chains.all.len()).rev() {
            let Chain { first, start, destination, .. } = chains.all[id];
            let buffer = *chains.all[id].buffer.get_or_insert_with(|| self.add(Buffer::for_value(first)));
            let is_free = |&old: &usize| {
                let chain = &chains.all[old];
                chain.buffer.is_none()
                    && chain.end == start
                    && may_overwrite(first, chain.last)
                    && destination.is_none_or(|at| chains.fits(old, destinations[at]))
            };
            let operands = first.defining_op().map(Op::operands).unwrap_or_default();
            if let Some(old) =
                operands.into_iter().filter_map(|operand| chains.of.get(&base(operand)).copied()).find(is_free)
            {
                (chains.all[old].buffer, chains.all[old].destination) = (Some(buffer), destination);
            }
        }
    }

    /// Plans what is inside an op, and gives the first and last tick that it runs for.
    fn plan_op(&mut self, op: Op, in_loop: bool) -> (usize, usize) {
        self.clock += 1;
        let start = self.clock;
        let into_results = |this: &Self, occupants: Option<Block>| -> Vec<Destination> {
            let destination = |result: Value| Destination {
                buffer: this.buffer_of[&result],
                occupant: occupants.map(|body| body.argument(result.index())),
            };
            op.results().into_iter().map(destination).collect()
        };
        match op.kind() {
            Kind::While => {
                self.plan_block(op.body(), &[], true);
                self.plan_block(op.region(1).block(), &into_results(self, Some(op.region(1).block())), true);
            }
            Kind::If | Kind::Case => {
                op.blocks().into_iter().for_each(|branch| self.plan_block(branch, &into_results(self, None), in_loop))
            }
            _ => {
                if let Some(bytes) = op.int_attr("workspace").filter(|&bytes| bytes > 0) {
                    let id = self.add(Buffer::workspace(bytes, start));
                    self.workspaces.push((op, id));
                }
            }
        }
        (start, self.clock)
    }
}
