//! Packs buffers with known lifetimes into the scratch block: largest first, each in the lowest gap that fits.

use hloc_dialects::ir::Value;

use super::Place;

const ALIGNMENT: i64 = 64;
/// Small buffers in loops go to the stack, up to these sizes.
const STACK_BUFFER_BYTES: i64 = 512;
const STACK_BYTES: i64 = 64 << 10;

pub(super) struct Buffer {
    pub bytes: i64,
    /// What its address must be a multiple of.
    pub alignment: i64,
    /// The first and last tick at which it holds something.
    pub life: (usize, usize),
    pub in_loop: bool,
    pub output: Option<usize>,
    /// An output that may be an input's buffer too, or be shorter than its bound.
    pub is_aliased: bool,
}

impl Buffer {
    pub fn for_value(value: Value) -> Self {
        let (bytes, alignment) = (value.shape().bytes(), value.element().bytes());
        Self { bytes, alignment, life: (usize::MAX, 0), in_loop: false, output: None, is_aliased: false }
    }

    pub fn workspace(bytes: i64, tick: usize) -> Self {
        Self { bytes, alignment: ALIGNMENT, life: (tick, tick), in_loop: false, output: None, is_aliased: false }
    }

    pub fn cover(&mut self, start: usize, end: usize) {
        self.life = (self.life.0.min(start), self.life.1.max(end));
    }

    fn padded(&self) -> i64 {
        let padded = self.bytes.saturating_add(ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        // Buffers a whole number of pages apart would compete for the same few cache sets.
        if padded > 0 && padded % 4096 == 0 { padded.saturating_add(5 * ALIGNMENT) } else { padded }
    }
}

/// For each of `ids`, those of them that are alive at the same time.
fn conflicts(buffers: &[Buffer], ids: &[usize]) -> Vec<Vec<u32>> {
    let mut by_start = ids.to_vec();
    by_start.sort_by_key(|&id| buffers[id].life.0);
    let mut conflicts = vec![Vec::new(); buffers.len()];
    let mut alive: Vec<usize> = Vec::new();
    for id in by_start {
        alive.retain(|&other| buffers[other].life.1 >= buffers[id].life.0);
        for &other in &alive {
            conflicts[id].push(other as u32);
            conflicts[other].push(id as u32);
        }
        alive.push(id);
    }
    conflicts
}

fn lowest_gap(mut taken: Vec<(i64, i64)>, bytes: i64) -> i64 {
    taken.sort_unstable();
    let mut offset = 0i64;
    for (start, size) in taken {
        if offset.saturating_add(bytes) <= start {
            break;
        }
        offset = offset.max(start.saturating_add(size));
    }
    offset
}

/// The place of each buffer, and the size of the scratch block.
pub(super) fn assign(buffers: &[Buffer]) -> (Vec<Place>, i64) {
    let mut places: Vec<Option<Place>> = vec![None; buffers.len()];
    let mut stack = 0;
    for (id, buffer) in buffers.iter().enumerate() {
        if let Some(index) = buffer.output {
            places[id] = Some(Place::Output { index: index as i64, offset: 0 });
        } else if buffer.in_loop && buffer.bytes <= STACK_BUFFER_BYTES && stack + buffer.padded() <= STACK_BYTES {
            stack += buffer.padded();
            places[id] = Some(Place::Stack { slot: id as i64, bytes: buffer.bytes });
        }
    }
    let mut pending: Vec<usize> = (0..buffers.len()).filter(|&id| places[id].is_none()).collect();
    pending.sort_by_key(|&id| (-buffers[id].bytes, buffers[id].life));
    let conflicts = conflicts(buffers, &pending);
    let mut spare: Vec<&Buffer> =
        buffers.iter().filter(|buffer| buffer.output.is_some() && !buffer.is_aliased).collect();
    spare.sort_by_key(|output| -output.bytes);
    spare.truncate(64);

    let mut total = 0;
    for id in pending {
        let buffer = &buffers[id];
        let gap_in = |arena: Option<usize>| {
            let taken = conflicts[id].iter().filter_map(|&other| match places[other as usize]? {
                Place::Scratch { offset } if arena.is_none() => Some((offset, buffers[other as usize].padded())),
                Place::Output { index, offset } if arena == Some(index as usize) => {
                    Some((offset, buffers[other as usize].padded()))
                }
                _ => None,
            });
            lowest_gap(taken.collect(), buffer.padded())
        };
        let offset = gap_in(None);
        let end = offset.saturating_add(buffer.padded());
        // Before an output is written it can stand in for scratch.
        let borrow = |output: &&Buffer| {
            let is_free =
                buffer.life.1 < output.life.0 && buffer.alignment <= output.alignment && buffer.bytes <= output.bytes;
            let offset =
                is_free.then(|| gap_in(output.output)).filter(|offset| offset + buffer.bytes <= output.bytes)?;
            Some(Place::Output { index: output.output? as i64, offset })
        };
        places[id] = (end > total).then(|| spare.iter().rev().find_map(borrow)).flatten().or_else(|| {
            total = total.max(end);
            Some(Place::Scratch { offset })
        });
    }
    (places.into_iter().flatten().collect(), total)
}
