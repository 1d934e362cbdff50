//! How what the stages write gets to its places in the results. The first to reach a place sets it, and the rest add.

use hloc_dialects::ir::{Literal, Type, Value};
use hloc_dialects::ops::stages::{Stage, Write};

use super::moves::{self, Moves};
use super::{Layout, stride};
use crate::builder::{Code, Pointer};

#[derive(Clone, Copy)]
pub enum Route {
    /// Its places are consecutive and its own, so the stage stores it there.
    Direct,
    /// All instances add to one place. This slot holds a running sum for each lane.
    Summed(usize),
    /// It waits in this slot of its group.
    Listed(usize),
}

pub struct Delivery {
    results: Vec<Pointer>,
    /// For each element of each result, whether it holds something already.
    is_set: Vec<Vec<bool>>,
    /// Likewise, how many terms it has, up to 255.
    terms: Vec<Vec<u8>>,
}

impl Delivery {
    /// Stores the initial values that no stage will overwrite.
    pub fn start(b: &Code, stages: &[Stage], initial: &[Literal], results: Vec<Pointer>) -> Self {
        let mut is_set: Vec<Vec<bool>> = initial.iter().map(|literal| vec![true; literal.count()]).collect();
        let mut terms: Vec<Vec<u8>> = initial.iter().map(|literal| vec![0; literal.count()]).collect();
        for write in stages.iter().flat_map(|stage| &stage.writes) {
            for at in write.positions.iter().filter_map(|&at| usize::try_from(at).ok()) {
                let has_initial = initial[write.result].bits(at) != 0;
                is_set[write.result][at] = has_initial;
                terms[write.result][at] = terms[write.result][at].saturating_add(1 + u8::from(has_initial));
            }
        }
        for ((&literal, is_set), &result) in initial.iter().zip(&is_set).zip(&results) {
            let kept: Vec<usize> = (0..is_set.len()).filter(|&at| is_set[at]).collect();
            if kept.is_empty() {
                continue;
            } else if 8 * kept.len() < is_set.len() {
                let shape = literal.shape().with_dims(&[kept.len() as i64]);
                let values = b.table(Literal::from_bits(&shape, kept.iter().map(|&at| literal.bits(at))));
                let sets = (0..).zip(kept).map(|(from, to)| [from * result.element.bytes(), to as i64]).collect();
                moves::run(b, &[Moves { sets, ..Moves::default() }], b.index(0), (values, result), (1, 0));
            } else if literal.is_splat() && literal.bits(0) == 0 {
                b.zero(result, literal.count());
            } else {
                b.copy(result, b.table(literal), literal.count());
            }
        }
        Self { results, is_set, terms }
    }

    fn is_sole(&self, write: &Write, instance: usize) -> bool {
        usize::try_from(write.positions[instance]).is_ok_and(|at| self.terms[write.result][at] == 1)
    }

    pub fn routes(&self, stage: &Stage) -> Vec<Route> {
        let (mut sums, mut slots) = (0.., 0..);
        let route = |write: &Write| match stride(&write.positions) {
            Some(1) if (0..stage.instances).all(|instance| self.is_sole(write, instance)) => Route::Direct,
            Some(0) if write.positions[0] >= 0 => Route::Summed(sums.next().unwrap_or_default()),
            _ => Route::Listed(slots.next().unwrap_or_default()),
        };
        stage.writes.iter().map(route).collect()
    }

    /// Whether the place held something before this.
    fn fill(&mut self, result: usize, position: i64) -> bool {
        std::mem::replace(&mut self.is_set[result][position as usize], true)
    }

    /// The code for any one batch of this stage. Stages must come in the order in which they run.
    pub(super) fn deliver(&mut self, b: &Code, stage: &Stage, layout: &Layout, (written, batch): (Pointer, Value)) {
        for (number, result) in self.results.clone().into_iter().enumerate() {
            let listed = stage.writes.iter().zip(&layout.routes).filter_map(|(write, route)| match *route {
                Route::Listed(slot) if write.result == number => Some((slot, write)),
                _ => None,
            });
            let (listed, mut all) = (listed.collect::<Vec<_>>(), vec![Moves::default(); layout.batches()]);
            for group in 0..layout.groups() {
                self.plan(&mut all[group / layout.groups_per_batch], &listed, layout, group);
            }
            all.iter_mut().for_each(|moves| moves.sets.sort_unstable_by_key(|set| set[1]));
            moves::run(b, &all, batch, (written, result), (layout.lanes, layout.slot_bytes));
        }
    }

    fn plan(&mut self, moves: &mut Moves, listed: &[(usize, &Write)], layout: &Layout, group: usize) {
        let (instances, lanes) = (layout.instances_of(group), layout.lanes);
        let source =
            |slot: usize| (group % layout.groups_per_batch * layout.group_bytes + slot * layout.slot_bytes) as i64;
        let follows = |x: &(usize, &Write), y: &(usize, &Write)| {
            let is_next = |at: usize| {
                x.1.positions[at] + 1 == y.1.positions[at] && self.is_sole(x.1, at) && self.is_sole(y.1, at)
            };
            x.0 + 1 == y.0 && instances.clone().all(is_next)
        };
        for run in listed.chunk_by(follows).collect::<Vec<_>>() {
            if lanes > 1 && run.len() >= lanes {
                // The last tile overlaps the one before.
                for (slot, write) in (0..run.len()).step_by(lanes).map(|first| run[first.min(run.len() - lanes)]) {
                    moves.tiles.push(source(slot));
                    moves.tiles.extend(&write.positions[instances.clone()]);
                }
                continue;
            }
            for (&(slot, write), at) in
                run.iter().flat_map(|one| (group * lanes..instances.end).map(move |at| (one, at)))
            {
                let (lane, position) = ((at - instances.start) as i64, write.positions[at]);
                if position >= 0 {
                    let list = if self.fill(write.result, position) { &mut moves.adds } else { &mut moves.sets };
                    list.push([source(slot) + lane * self.results[write.result].element.bytes(), position]);
                }
            }
        }
    }

    /// After the last batch. The running sums are at the start of `kept`.
    pub(super) fn deliver_sums(&mut self, b: &Code, stage: &Stage, layout: &Layout, kept: Pointer) {
        for (write, &route) in stage.writes.iter().zip(&layout.routes) {
            let (Route::Summed(slot), result, position) = (route, self.results[write.result], write.positions[0])
            else {
                continue;
            };
            let address = b.advance(kept.address, slot * layout.slot_bytes, Type::integer(8));
            let sum = b.sum_lanes(b.load(Pointer { address, ..result }, 0, layout.lanes as i64));
            let adds = self.fill(write.result, position);
            b.store(result, position, if adds { b.add(b.load(result, position, 1), sum) } else { sum });
        }
    }
}
