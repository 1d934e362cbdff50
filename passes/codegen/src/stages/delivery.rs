//! Moves what the stages have written to its places in the results. The first to reach a place sets it, and the rest add.

use hloc_dialects::ir::{Element, Literal, Shape, Type, Value};
use hloc_dialects::ops::stages::Stage;

use super::Layout;
use crate::builder::{Code, Pointer};

/// How many elements one trip of a loop sets.
const UNROLLED: usize = 4;

/// A position in a result, and the offset in bytes of what goes there.
type Move = [i64; 2];

pub struct Delivery {
    /// `None` for a result that nothing uses.
    results: Vec<Option<Pointer>>,
    /// For each element of each result, whether it holds something already.
    is_set: Vec<Vec<bool>>,
}

fn table(b: &Code, numbers: &[i64]) -> Pointer {
    b.table(Literal::from_ints(&Shape::new(&[numbers.len() as i64], Element::I32), numbers))
}

impl Delivery {
    /// Stores the initial values that no stage will overwrite.
    pub fn start(b: &Code, stages: &[Stage], initial: &[Literal], results: Vec<Option<Pointer>>) -> Self {
        let mut is_set: Vec<Vec<bool>> = initial.iter().map(|literal| vec![true; literal.count()]).collect();
        for write in stages.iter().flat_map(|stage| &stage.writes) {
            for at in write.positions.iter().filter_map(|&at| usize::try_from(at).ok()) {
                is_set[write.result][at] = initial[write.result].bits(at) != 0;
            }
        }
        for ((&literal, is_set), result) in initial.iter().zip(&is_set).zip(&results) {
            let Some(result) = *result else { continue };
            let kept: Vec<usize> = (0..is_set.len()).filter(|&at| is_set[at]).collect();
            if 8 * kept.len() < is_set.len() {
                let values = Literal::from_bits(
                    &literal.shape().with_dims(&[kept.len() as i64]),
                    kept.iter().map(|&at| literal.bits(at)),
                );
                let moves = (0..).zip(kept).map(|(from, to)| [to as i64, from * result.element.bytes()]).collect();
                run(b, &[moves], b.index(0), (b.table(values), result), false);
            } else if literal.is_splat() && literal.bits(0) == 0 {
                b.zero(result, literal.count());
            } else if !kept.is_empty() {
                b.copy(result, b.table(literal), literal.count());
            }
        }
        Self { results, is_set }
    }

    /// The code for any one batch of this stage. Stages must come in the order in which they run.
    pub fn deliver(&mut self, b: &Code, stage: &Stage, layout: Layout, (written, batch): (Pointer, Value)) {
        for (number, result) in self.results.iter().enumerate().filter_map(|(at, result)| Some((at, (*result)?))) {
            let mut lists = [vec![Vec::new(); layout.batches()], vec![Vec::new(); layout.batches()]];
            let writes: Vec<_> = stage.writes.iter().enumerate().filter(|(_, write)| write.result == number).collect();
            for instance in 0..stage.instances {
                let group = instance / layout.lanes;
                let lane = (instance - layout.first_instance(group)) * result.element.bytes() as usize;
                let first = group % layout.groups_per_batch * layout.group_bytes() + lane;
                for (slot, write) in writes.iter().filter(|(_, write)| write.positions[instance] >= 0) {
                    let position = write.positions[instance];
                    let adds = std::mem::replace(&mut self.is_set[number][position as usize], true);
                    lists[usize::from(adds)][group / layout.groups_per_batch]
                        .push([position, (first + slot * layout.slot_bytes) as i64]);
                }
            }
            lists[0].iter_mut().for_each(|list| list.sort_unstable());
            run(b, &lists[0], batch, (written, result), false);
            run(b, &lists[1], batch, (written, result), true);
        }
    }
}

/// Carries out the list numbered `chosen`.
fn run(b: &Code, lists: &[Vec<Move>], chosen: Value, (from, to): (Pointer, Pointer), adds: bool) {
    let unrolled = if adds { 1 } else { UNROLLED };
    let (mut moves, mut starts) = (Vec::<Move>::new(), vec![0]);
    for list in lists {
        // Setting an element again does no harm.
        moves.extend(list.iter().chain(list.last().into_iter().cycle()).take(list.len().next_multiple_of(unrolled)));
        starts.push(2 * moves.len() as i64);
    }
    if moves.is_empty() {
        return;
    }
    let load = |b: &Code, table: Pointer, at: usize| b.zext(b.load(table, at, 1), Type::integer(64));
    let (moves, span) = (table(b, moves.as_flattened()), b.offset(table(b, &starts), chosen));
    b.for_range(load(b, span, 0), load(b, span, 1), 2 * unrolled as i64, |b, first| {
        let own = b.offset(moves, first);
        for at in 0..unrolled {
            let source = Pointer { address: b.advance(from.address, load(b, own, 2 * at + 1), Type::integer(8)), ..to };
            let (value, position) = (b.load(source, 0, 1), load(b, own, 2 * at));
            b.store(to, position, if adds { b.add(b.load(to, position, 1), value) } else { value });
        }
    });
}
