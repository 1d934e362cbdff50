//! Putting a separate line of an array in each vector lane, so that scalar algorithms run on several at once.

use super::{Array, Number, Operand};

/// Transposes a square of vectors whose side is a power of two.
pub fn transpose(mut rows: Vec<Number>) -> Vec<Number> {
    let side = rows.len();
    // Interleaving is one instruction only within 128 bits. Whole blocks of that size are then exchanged.
    let block = side.min(16 / rows[0].element.bytes() as usize);
    for _ in 0..block.ilog2() {
        let interleaved = |row: usize| {
            let (first, half) = (row / block * block + row % block / 2, row % 2 * block / 2);
            rows[first].shuffle(rows[first + block / 2], |lane| {
                lane % 2 * side + lane / block * block + half + lane % block / 2
            })
        };
        rows = (0..side).map(interleaved).collect();
    }
    for distance in (block.ilog2()..side.ilog2()).map(|bit| 1 << bit) {
        let exchanged = |row: usize| {
            let source =
                |lane: usize| (lane & !distance | row & distance) + if lane & distance == 0 { 0 } else { side };
            rows[row & !distance].shuffle(rows[row | distance], source)
        };
        rows = (0..side).map(exchanged).collect();
    }
    rows
}

/// The most lanes, up to `widest`, that `count` things fill.
pub fn lanes_for(count: i64, widest: i64) -> i64 {
    widest.min(1 << count.max(1).ilog2())
}

/// `lanes` lines of `length` elements.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub start: Array<'a>,
    pub length: i64,
    pub lanes: i64,
    pub line_stride: i64,
    pub element_stride: i64,
}

impl<'a> Lines<'a> {
    /// Consecutive rows of a dense matrix, from row `first`.
    pub fn rows(matrix: Array<'a>, first: Number<'a>, length: i64, lanes: i64) -> Self {
        Self { start: matrix.at(first * length), length, lanes, line_stride: length, element_stride: 1 }
    }

    fn is_interleaved(self) -> bool {
        self.lanes == 1 || self.line_stride == 1
    }

    /// How many positions are moved at once.
    fn tile(self) -> i64 {
        if self.is_interleaved() || self.length < self.lanes { 1 } else { self.lanes }
    }

    fn load_tile(self, position: impl Operand<'a>) -> Vec<Number<'a>> {
        let start = self.start.at(self.start.flow().int(position) * self.element_stride);
        if self.is_interleaved() {
            return vec![start.load(0, self.lanes)];
        }
        let pieces: Vec<_> = (0..self.lanes).map(|line| start.load(line * self.line_stride, self.tile())).collect();
        if self.tile() == 1 { vec![Number::from_lanes(&pieces)] } else { transpose(pieces) }
    }

    fn store_tile(self, position: impl Operand<'a>, vectors: Vec<Number<'a>>) {
        let start = self.start.at(self.start.flow().int(position) * self.element_stride);
        if self.is_interleaved() {
            return start.set(0, vectors[0]);
        }
        let pieces = if self.tile() == 1 {
            (0..self.lanes).map(|line| vectors[0].lane(line)).collect()
        } else {
            transpose(vectors)
        };
        (0..self.lanes).zip(pieces).for_each(|(line, piece)| start.set(line * self.line_stride, piece));
    }

    /// The lines of vector number `vector`, of which these are the first.
    fn later(self, vector: Number<'a>) -> Self {
        Self { start: self.start.at(vector * (self.lanes * self.line_stride)), ..self }
    }

    /// Runs `body` on each tile of `vectors` vectors of lines, in the order of memory.
    fn each_in_block(self, vectors: i64, body: impl Fn(Number<'a>, Number<'a>)) {
        let f = self.start.flow();
        if self.line_stride != 1 {
            return f.each(0, vectors, |vector| f.tiles(self.length, self.tile(), |position| body(vector, position)));
        }
        let bytes = self.start.element.bytes();
        f.each(0, self.length, |position| {
            // The hardware does not follow strides of a page or so.
            if self.element_stride * bytes >= 1024 {
                for offset in (0..vectors * self.lanes).step_by(64 / bytes as usize) {
                    self.start.prefetch((position + 8) * self.element_stride + offset);
                }
            }
            (0..vectors).for_each(|vector| body(f.int(vector), position));
        });
    }

    /// A loop that gives `take` the number, the position and the value of each vector, some of them twice.
    pub fn load_block(self, vectors: i64, take: impl Fn(Number<'a>, Number<'a>, Number<'a>)) {
        self.each_in_block(vectors, |vector, position| {
            let tile = self.later(vector).load_tile(position);
            (0..self.tile()).zip(tile).for_each(|(offset, x)| take(vector, position + offset, x));
        });
    }

    pub fn store_block(self, vectors: i64, give: impl Fn(Number<'a>, Number<'a>) -> Number<'a>) {
        self.each_in_block(vectors, |vector, position| {
            self.later(vector)
                .store_tile(position, (0..self.tile()).map(|offset| give(vector, position + offset)).collect());
        });
    }

    fn tile_starts(self) -> impl Iterator<Item = i64> {
        (0..self.length).step_by(self.tile() as usize).map(move |position| position.min(self.length - self.tile()))
    }

    /// The vector at each position, without a loop.
    pub fn load_all(self) -> Vec<Number<'a>> {
        self.tile_starts().fold(Vec::new(), |mut vectors, position| {
            vectors.truncate(position as usize);
            vectors.extend(self.load_tile(position));
            vectors
        })
    }

    pub fn store_all(self, vectors: &[Number<'a>]) {
        self.tile_starts().for_each(|position| {
            self.store_tile(position, vectors[position as usize..][..self.tile() as usize].to_vec())
        });
    }
}
