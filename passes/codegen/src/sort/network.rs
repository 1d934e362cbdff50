//! A bitonic sorting network on vectors, with eight of them in registers for three stages at a time.
//!
//! Each lane is first sorted on its own, down the vectors. To sort them all as one sequence the lanes are then
//! merged, with the lane as the most significant part of a position, so only a few stages need shuffles.
//! Each merge begins by comparing mirrored positions, which keeps every comparison ascending.

use crate::number::{Array, Flow, Number, Operand};

/// The fields of what is sorted, each a vector.
pub type Record<'a> = Vec<Number<'a>>;

/// The least number of vectors.
pub const BLOCK: i64 = 8;

/// An optimal network for eight inputs.
const SORT_EIGHT: [(usize, usize); 19] = [
    (0, 1),
    (2, 3),
    (4, 5),
    (6, 7),
    (0, 2),
    (1, 3),
    (4, 6),
    (5, 7),
    (1, 2),
    (5, 6),
    (0, 4),
    (1, 5),
    (2, 6),
    (3, 7),
    (2, 4),
    (3, 5),
    (1, 2),
    (3, 4),
    (5, 6),
];
const MIRROR: [(usize, usize); 4] = [(0, 7), (1, 6), (2, 5), (3, 4)];
const HALVE: [(usize, usize); 4] = [(0, 4), (1, 5), (2, 6), (3, 7)];
const CLEAN_HALVES: [(usize, usize); 8] = [(0, 2), (1, 3), (4, 6), (5, 7), (0, 1), (2, 3), (4, 5), (6, 7)];

pub struct Network<'a, 'b> {
    pub f: Flow<'a>,
    /// One array for each field.
    pub fields: Vec<Array<'a>>,
    /// A power of two.
    pub vectors: i64,
    /// The vectors past this many start as padding, which sorts last.
    pub filled: i64,
    pub lanes: i64,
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

    fn exchange_among(&self, vectors: [Number<'a>; 8], pairs: &[(usize, usize)]) {
        let mut records = vectors.map(|vector| self.load(vector));
        for &(low, high) in pairs {
            [records[low], records[high]] = (self.exchange)(&records[low], &records[high]);
        }
        vectors.into_iter().zip(&records).for_each(|(vector, record)| self.store(vector * self.lanes, record));
    }

    /// Runs `body` on the start of each run of `size` vectors and each offset into its first eighth.
    /// Runs from `end` on are left out.
    fn each_octet(&self, size: Number<'a>, end: Number<'a>, body: impl FnOnce(Number<'a>, Number<'a>)) {
        self.f.each(0, ((end + size - 1) & -size) >> 3, |octet| {
            let offset = octet & ((size >> 3) - 1);
            body((octet - offset) * BLOCK, offset);
        });
    }

    /// Sorts bitonic runs of `size` vectors. A stage that is already done does no harm, so the last pass may overlap.
    fn clean(&self, size: Number<'a>, end: Number<'a>) {
        let size = size.variable();
        let pass = |size: Number<'a>| {
            self.each_octet(size, end, |start, offset| {
                let vectors = std::array::from_fn(|part| start + offset + (size >> 3) * part as i64);
                self.exchange_among(vectors, &[&HALVE[..], &CLEAN_HALVES].concat());
            });
        };
        self.f.repeat_while(
            || size.get().gt(1),
            || {
                pass(size.get().max(BLOCK));
                size.set(size.get() >> 3);
            },
        );
    }

    /// Merges sorted runs into runs of `size` vectors, as far as three stages go.
    fn begin_merge(&self, size: Number<'a>) {
        self.each_octet(size, self.f.int(self.filled), |start, offset| {
            let from_start = |part: usize| offset + (size >> 3) * part as i64;
            let vector =
                |part: usize| start + if part < 4 { from_start(part) } else { size - 1 - from_start(7 - part) };
            self.exchange_among(std::array::from_fn(vector), &[&MIRROR[..], &CLEAN_HALVES].concat());
        });
    }

    /// Merges sorted runs into runs of `width` whole lanes, until each lane is bitonic.
    fn merge_lanes(&self, width: usize) {
        let permuted =
            |record: &Record<'a>, flip: usize| record.iter().map(|x| x.shuffle(*x, |lane| lane ^ flip)).collect();
        // `set` in the lanes that have `bit`, and `clear` in the others.
        let blended = |clear: &Record<'a>, set: &Record<'a>, bit: usize| -> Record<'a> {
            let source = |lane: usize| if lane & bit == 0 { lane } else { lane + self.lanes as usize };
            clear.iter().zip(set).map(|(clear, &set)| clear.shuffle(set, source)).collect()
        };
        self.f.each(0, self.vectors / 2, |near| {
            let far = self.f.int(self.vectors - 1) - near;
            let [low, high] = (self.exchange)(&self.load(near), &permuted(&self.load(far), width - 1));
            let mut pair = [blended(&low, &high, width / 2), permuted(&blended(&high, &low, width / 2), width - 1)];
            for bit in (0..width.ilog2() - 1).rev().map(|bit| 1 << bit) {
                // The lower partners of both vectors go into one, so that no comparison is made twice.
                let lower = blended(&pair[0], &permuted(&pair[1], bit), bit);
                let upper = blended(&permuted(&pair[0], bit), &pair[1], bit);
                let [low, high] = (self.exchange)(&lower, &upper);
                pair = [blended(&low, &permuted(&high, bit), bit), blended(&permuted(&low, bit), &high, bit)];
            }
            self.store(near * self.lanes, &pair[0]);
            self.store(far * self.lanes, &pair[1]);
        });
    }

    /// Sorts each lane, and with `across_lanes` then all of them as one sequence.
    pub fn sort(&self, across_lanes: bool) {
        let f = self.f;
        f.stride(0, self.filled, BLOCK, |start| {
            self.exchange_among(std::array::from_fn(|at| start + at as i64), &SORT_EIGHT)
        });
        let within = i64::from(self.vectors.ilog2());
        let across = if across_lanes { i64::from(self.lanes.ilog2()) } else { 0 };
        if within + across == 3 {
            return;
        }
        f.each(4, within + across + 1, |level| {
            let size = f.int(1) << level;
            if within > 3 {
                f.when(level.le(within), || self.begin_merge(size));
            }
            (1..=across).for_each(|bits| f.when(level.eq(within + bits), || self.merge_lanes(1 << bits)));
            // Padding stays where it is until the lanes are merged.
            let is_within = level.le(within);
            self.clean(is_within.select(size >> 3, self.vectors), is_within.select(f.int(self.filled), self.vectors));
        });
    }
}
