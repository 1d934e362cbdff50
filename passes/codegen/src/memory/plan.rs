//! `plan-scratch`: decides which values share a buffer, and where each buffer lives.
//!
//! Values joined by ties form a chain. A chain that its block returns is computed right in its destination, an output
//! or a loop's carry, if the value there before it is dead by then; otherwise it is copied there at the end.

use hloc_dialects::ir::{Attr, Block, Op, Value};
use hloc_dialects::{Result, keys, op, refuse};
use rustc_hash::FxHashMap;

use super::chains::{Chain, Chains, may_overwrite, strays};
use super::copies::copy_before;
use super::occupants;
use super::offsets::{self, Buffer};

type BufferId = usize;

/// Where a block must leave one of the values it returns.
#[derive(Clone, Copy)]
struct Destination {
    buffer: BufferId,
    occupant: Option<Value>,
}

#[derive(Default)]
struct Planner {
    buffers: Vec<Buffer>,
    buffer_of: FxHashMap<Value, BufferId>,
    workspaces: Vec<(Op, BufferId)>,
    clock: usize,
}

pub fn plan_scratch(module: Op) -> Result<()> {
    let main = hloc_common::rewrite::entry(module)?;
    let aliases = module.get(keys::ALIASES).unwrap_or_default();
    let mut planner = Planner::default();
    let mut outputs = Vec::new();
    for (index, value) in main.body().returned().into_iter().enumerate() {
        let occupant = aliases.iter().find(|alias| alias.1 == index).map(|alias| main.body().argument(alias.0));
        let buffer = planner.add(Buffer {
            output: Some(index),
            is_aliased: occupant.is_some() || module.has(keys::SIGNATURE),
            ..Buffer::for_value(value)
        });
        outputs.push(Destination { buffer, occupant });
    }
    planner.plan_block(main.body(), &outputs, false);

    let (places, bytes) = offsets::assign(&planner.buffers);
    let limit = 1i64 << (hloc_dialects::machine::MachineModel::of(module).pointer_bits.min(48) - 1);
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
            op.set(keys::PLACES, own);
        }
    }
    planner.workspaces.iter().for_each(|&(op, id)| op.set(keys::WORKSPACE_PLACE, places[id].attr()));
    module.set(keys::SCRATCH_BYTES, bytes);
    Ok(())
}

impl Planner {
    fn add(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    fn plan_block(&mut self, block: Block, destinations: &[Destination], in_loop: bool) {
        let strays = strays(block, &destinations.iter().map(|destination| destination.occupant).collect::<Vec<_>>());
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
            let held = [destination.occupant, Some(terminator.operand(at).base())].into_iter().flatten();
            let held: Vec<usize> = held.filter_map(|value| chains.of.get(&value).copied()).collect();
            held.into_iter().for_each(|chain| chains.settle(chain, at, destination.buffer));
        }
        self.share_buffers(&mut chains, destinations);
        self.buffer_of.extend(chains.of.iter().filter_map(|(&value, &id)| Some((value, chains.all[id].buffer?))));

        let spans: Vec<(usize, usize)> = ops.iter().map(|&op| self.plan_op(op, in_loop)).collect();
        for chain in &chains.all {
            let buffer = &mut self.buffers[chain.buffer.expect("every chain has one")];
            buffer.cover(spans[chain.start].0, spans[chain.end].1);
            buffer.in_loop |= in_loop || ops[chain.start..=chain.end].iter().take(64).any(|op| op.name() == op::WHILE);
        }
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
                    && destination.is_none_or(|at| chains.fits(old, destinations[at].occupant))
            };
            let operands = first.defining_op().map(Op::operands).unwrap_or_default();
            if let Some(old) =
                operands.into_iter().filter_map(|operand| chains.of.get(&operand.base()).copied()).find(is_free)
            {
                (chains.all[old].buffer, chains.all[old].destination) = (Some(buffer), destination);
            }
        }
    }

    /// Plans what is inside an op, and gives the first and last tick that it runs for.
    fn plan_op(&mut self, op: Op, in_loop: bool) -> (usize, usize) {
        self.clock += 1;
        let start = self.clock;
        let is_loop = op.name() == op::WHILE;
        for (at, block) in op.blocks().into_iter().enumerate() {
            let destination = |(result, occupant)| Destination { buffer: self.buffer_of[&result], occupant };
            let is_test = is_loop && at == 0;
            let destinations: Vec<Destination> = if is_test {
                Vec::new()
            } else {
                op.results().into_iter().zip(occupants(block)).map(destination).collect()
            };
            self.plan_block(block, &destinations, in_loop || is_loop);
        }
        if let Some(bytes) = op.get(keys::WORKSPACE).filter(|&bytes| bytes > 0) {
            let id = self.add(Buffer::workspace(bytes, start));
            self.workspaces.push((op, id));
        }
        (start, self.clock)
    }
}
