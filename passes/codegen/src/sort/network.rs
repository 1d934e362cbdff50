//! A bitonic sorting network on vectors, with `2^k` of them in registers for `k` stages at a time.
//!
//! Each lane is first sorted on its own, down the vectors. To sort them all as one sequence the lanes are then
//! merged, with the lane as the most significant part of a position, so only a few stages need shuffles.
//! Each merge begins by comparing mirrored positions, which keeps every comparison ascending.

use hloc_dialects::ir::Value;

use crate::formulas::{Array, Flow, Number, Operand};

/// The fields of what is sorted, each a vector.
pub type Record<'a> = Vec<Number<'a>>;

type Pairs = Vec<(usize, usize)>;

/// Batcher's odd-even merge sort of a power of two of inputs.
fn sorting_pairs(count: usize) -> Pairs {
    let mut pairs = Vec::new();
    for run in (0..count.ilog2()).map(|bit| 1 << bit) {
        for distance in (0..=usize::ilog2(run)).rev().map(|bit| 1 << bit) {
            let starts =
                (distance % run..count - distance).step_by(2 * distance).flat_map(|start| start..start + distance);
            pairs.extend(
                starts.map(|low| (low, low + distance)).filter(|(low, high)| low / (2 * run) == high / (2 * run)),
            );
        }
    }
    pairs
}

/// Sorts a bitonic range. Each half is finished before the next, which frees its registers.
fn cleaning_pairs(start: usize, count: usize) -> Pairs {
    if count == 1 {
        return Vec::new();
    }
    let halve = (start..start + count / 2).map(|low| (low, low + count / 2)).collect();
    [halve, cleaning_pairs(start, count / 2), cleaning_pairs(start + count / 2, count / 2)].concat()
}

pub struct Network<'a, 'b> {
    pub f: Flow<'a>,
    /// One array for each field.
    pub fields: Vec<Array<'a>>,
    /// A power of two.
    pub vectors: i64,
    /// The vectors past this many start as padding, which sorts last.
    pub filled: i64,
    pub lanes: i64,
    /// Stages in a pass. There are at least `2^stages` vectors.
    pub stages: i64,
    /// The pool, and the most tasks that share a pass.
    pub threads: (Value, i64),
    /// Gives the earlier and the later of two records, lane by lane.
    pub exchange: &'b dyn Fn(&Record<'a>, &Record<'a>) -> [Record<'a>; 2],
}

impl<'a> Network<'a, '_> {
    pub fn load(&self, vector: impl Operand<'a>) -> Record<'a> {
        let offset = self.f.int(vector) * self.lanes;
        self.fields.iter().map(|field| field.load(offset, self.lanes)).collect()
    }

    pub fn store(&self, offset: Number<'a>, record: &Record<'a>) {
        self.fields.iter().zip(record).for_each(|(field, &value)| field.set(offset, value));
    }

    /// Runs `body` on each of `count` independent pieces of one pass over the vectors.
    pub fn each(&self, count: impl Operand<'a>, body: impl FnOnce(Number<'a>)) {
        let f = self.f;
        f.share(self.threads, f.int(count), f.int(i64::MAX), |_, pieces| f.each(pieces.start, pieces.end, body));
    }

    /// Sorts or cleans each block of neighbours before `end`.
    fn pass_in_order(&self, pairs: &[(usize, usize)], end: Number<'a>) {
        self.each((end + (self.block() - 1)) >> self.stages, |block| {
            self.pass(pairs, |part| (block << self.stages) + part)
        });
    }

    fn block(&self) -> i64 {
        1 << self.stages
    }

    fn exchange_among(
        &self,
        mut records: Vec<Record<'a>>,
        pairs: &[(usize, usize)],
        vector: impl Fn(i64) -> Number<'a>,
    ) {
        for &(low, high) in pairs {
            [records[low], records[high]] = (self.exchange)(&records[low], &records[high]);
        }
        (0..).zip(&records).for_each(|(part, record)| self.store(vector(part) * self.lanes, record));
    }

    fn pass(&self, pairs: &[(usize, usize)], vector: impl Fn(i64) -> Number<'a>) {
        self.exchange_among((0..self.block()).map(|part| self.load(vector(part))).collect(), pairs, vector);
    }

    /// Runs `body` on the start of each run of `size` vectors before `end`, and each offset into its first part.
    fn each_block(&self, size: Number<'a>, end: Number<'a>, body: impl FnOnce(Number<'a>, Number<'a>)) {
        self.each(((end + size - 1) & -size) >> self.stages, |block| {
            let offset = block & ((size >> self.stages) - 1);
            body((block - offset) << self.stages, offset);
        });
    }

    /// Sorts bitonic runs of `size` vectors. A stage that is already done does no harm, so the last pass may overlap.
    fn clean(&self, size: Number<'a>, end: Number<'a>) {
        let (size, pairs) = (size.variable(), cleaning_pairs(0, self.block() as usize));
        self.f.repeat_while(
            || size.get().gt(self.block()),
            || {
                let spacing = size.get() >> self.stages;
                self.each_block(size.get(), end, |start, offset| {
                    self.pass(&pairs, |part| start + offset + spacing * part)
                });
                size.set(spacing);
            },
        );
        self.pass_in_order(&pairs, size.get().gt(1).select(end, 0));
    }

    /// The first pass of merging sorted runs into runs of `size` vectors.
    fn begin_merge(&self, size: Number<'a>) {
        let (last, half) = (self.block() - 1, self.block() as usize / 2);
        let mirror = (0..half).map(|low| (low, last as usize - low)).collect();
        let pairs = [mirror, cleaning_pairs(0, half), cleaning_pairs(half, half)].concat();
        self.each_block(size, self.f.int(self.filled), |start, offset| {
            let from_start = |part: i64| offset + (size >> self.stages) * part;
            self.pass(&pairs, |part| {
                start + if part < half as i64 { from_start(part) } else { size - 1 - from_start(last - part) }
            });
        });
    }

    /// The stages among lanes that begin a merge into runs of `width` lanes, for two vectors at mirrored places.
    fn across_lanes(&self, near: &Record<'a>, far: &Record<'a>, width: usize) -> [Record<'a>; 2] {
        let permuted =
            |record: &Record<'a>, flip: usize| record.iter().map(|x| x.shuffle(*x, |lane| lane ^ flip)).collect();
        // `set` in the lanes that have `bit`, and `clear` in the others.
        let blended = |clear: &Record<'a>, set: &Record<'a>, bit: usize| -> Record<'a> {
            let source = |lane: usize| if lane & bit == 0 { lane } else { lane + self.lanes as usize };
            clear.iter().zip(set).map(|(clear, &set)| clear.shuffle(set, source)).collect()
        };
        let [low, high] = (self.exchange)(near, &permuted(far, width - 1));
        let mut pair = [blended(&low, &high, width / 2), permuted(&blended(&high, &low, width / 2), width - 1)];
        for bit in (0..width.ilog2() - 1).rev().map(|bit| 1 << bit) {
            // The lower partners of both vectors go into one, so that no comparison is made twice.
            let lower = blended(&pair[0], &permuted(&pair[1], bit), bit);
            let upper = blended(&permuted(&pair[0], bit), &pair[1], bit);
            let [low, high] = (self.exchange)(&lower, &upper);
            pair = [blended(&low, &permuted(&high, bit), bit), blended(&permuted(&low, bit), &high, bit)];
        }
        pair
    }

    /// How many mirrored pairs `begin_lane_merge` takes at once, leaving registers for the shuffles.
    fn mirrored_pairs(&self) -> i64 {
        (self.block() / 4).max(1)
    }

    /// The first pass of merging sorted runs into runs of `width` whole lanes.
    fn begin_lane_merge(&self, width: usize) {
        let count = self.mirrored_pairs();
        let (spacing, pairs) = (self.vectors / count, cleaning_pairs(0, count as usize));
        self.each(spacing / 2, |offset| {
            let (near, far) =
                (|part: i64| offset + part * spacing, |part: i64| self.f.int((part + 1) * spacing - 1) - offset);
            let merged =
                |part: i64| self.across_lanes(&self.load(near(part)), &self.load(far(count - 1 - part)), width).into();
            let (nears, mut fars): (Vec<_>, Vec<_>) = (0..count).map(merged).unzip();
            fars.reverse();
            self.exchange_among(nears, &pairs, near);
            self.exchange_among(fars, &pairs, far);
        });
    }

    /// Sorts each lane, and with `across_lanes` then all of them as one sequence.
    pub fn sort(&self, across_lanes: bool) {
        let (f, pairs) = (self.f, sorting_pairs(self.block() as usize));
        self.pass_in_order(&pairs, f.int(self.filled));
        let within = i64::from(self.vectors.ilog2());
        let across = if across_lanes { i64::from(self.lanes.ilog2()) } else { 0 };
        f.each(self.stages + 1, within + across + 1, |level| {
            let (size, is_within) = (f.int(1) << level, level.le(within));
            if within > self.stages {
                f.when(is_within, || self.begin_merge(size));
            }
            (1..=across).for_each(|bits| f.when(level.eq(within + bits), || self.begin_lane_merge(1 << bits)));
            // Padding stays where it is until the lanes are merged.
            let end = is_within.select(f.int(self.filled), self.vectors);
            self.clean(is_within.select(size >> self.stages, self.vectors / self.mirrored_pairs()), end);
        });
    }
}

#[cfg(test)]
mod tests {
    /// A network that sorts all sequences of zeros and ones sorts everything.
    #[test]
    fn the_first_pass_sorts() {
        for count in [2, 4, 8, 16] {
            let pairs = super::sorting_pairs(count);
            for input in 0..1u32 << count {
                let swapped = |bits: u32, &(low, high): &(usize, usize)| {
                    if bits >> low & 1 > bits >> high & 1 { bits ^ (1 << low | 1 << high) } else { bits }
                };
                assert_eq!(
                    pairs.iter().fold(input, swapped),
                    (1 << count) - (1 << (count as u32 - input.count_ones()))
                );
            }
        }
    }
}
