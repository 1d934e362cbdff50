//! Matrices in memory, and the workspace that the factorisations of one matrix run in.
//!
//! A workspace matrix is padded with zeros to whole tiles, so no loop over it has a remainder or a mask.

use std::ops::Range;

use hloc_dialects::ir::{Element, Value};

use crate::formulas::{Array, Complex, Flow, Number, Operand, Workspace, lanes_for, transpose};

/// Rows that the inner loops work on together.
pub const GROUP: i64 = 4;

pub fn round_up(size: i64, multiple: i64) -> i64 {
    (size + multiple - 1) / multiple * multiple
}

/// A view with any strides. A vector is a matrix of one row.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub re: Array<'a>,
    pub im: Option<Array<'a>>,
    pub rows: i64,
    pub columns: i64,
    pub row_stride: i64,
    pub column_stride: i64,
}

impl<'a> Matrix<'a> {
    pub fn dense(re: Array<'a>, im: Option<Array<'a>>, rows: i64, columns: i64) -> Self {
        Self { re, im, rows, columns, row_stride: columns, column_stride: 1 }
    }

    fn offset(self, row: impl Operand<'a>, column: impl Operand<'a>) -> Number<'a> {
        let f = self.re.flow();
        f.int(row) * self.row_stride + f.int(column) * self.column_stride
    }

    pub fn moved(self, offset: Number<'a>) -> Self {
        Self { re: self.re.at(offset), im: self.im.map(|im| im.at(offset)), ..self }
    }

    pub fn row(self, row: impl Operand<'a>) -> Self {
        Self { rows: 1, ..self.moved(self.offset(row, 0)) }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    pub fn upside_down(self) -> Self {
        Self { row_stride: -self.row_stride, ..self.moved(self.offset(self.rows - 1, 0)) }
    }

    /// `lanes` entries of a row, which must be contiguous if there are several.
    pub fn load(self, row: impl Operand<'a>, column: impl Operand<'a>, lanes: i64) -> Complex<'a> {
        let offset = self.offset(row, column);
        Complex { re: self.re.load(offset, lanes), im: self.im.map(|im| im.load(offset, lanes)) }
    }

    pub fn get(self, row: impl Operand<'a>, column: impl Operand<'a>) -> Complex<'a> {
        self.load(row, column, 1)
    }

    /// Stores a scalar or a vector.
    pub fn set(self, row: impl Operand<'a>, column: impl Operand<'a>, value: impl Into<Complex<'a>>) {
        let (offset, value) = (self.offset(row, column), value.into());
        self.re.set(offset, value.re);
        if let Some(im) = self.im {
            im.set(offset, value.imaginary());
        }
    }

    /// Asks for an entry, which need not exist, that will soon be read.
    pub fn prefetch(self, row: impl Operand<'a>, column: impl Operand<'a>) {
        let offset = self.offset(row, column);
        [self.re].into_iter().chain(self.im).for_each(|plane| plane.prefetch(offset));
    }

    /// Like [`prefetch`](Self::prefetch), for one that will be written.
    pub fn claim(self, row: impl Operand<'a>, column: impl Operand<'a>) {
        let offset = self.offset(row, column);
        [self.re].into_iter().chain(self.im).for_each(|plane| plane.claim(offset));
    }

    /// Copies as many rows and columns as both have.
    pub fn copy_from(self, source: Self) {
        if self.column_stride != 1 && self.row_stride == 1 {
            return self.transposed().copy_from(source.transposed());
        }
        let (f, rows, columns) = (self.re.flow(), self.rows.min(source.rows), self.columns.min(source.columns));
        let fitting = |size: i64| lanes_for(size, f.lanes(self.re.element));
        if self.column_stride == 1 && source.column_stride == 1 {
            let lanes = fitting(columns);
            f.each(0, rows, |row| {
                f.tiles(columns, lanes, |column| self.set(row, column, source.load(row, column, lanes)))
            });
        } else if self.column_stride == 1 && source.row_stride == 1 {
            let side = fitting(rows.min(columns));
            f.tiles(rows, side, |row| {
                f.tiles(columns, side, |column| {
                    for (to, from) in [(self.re, source.re)].into_iter().chain(self.im.zip(source.im)) {
                        let tile = (0..side).map(|line| from.load(source.offset(row, column + line), side)).collect();
                        (0..side)
                            .zip(transpose(tile))
                            .for_each(|(line, entries)| to.set(self.offset(row + line, column), entries));
                    }
                })
            });
        } else {
            f.each(0, rows, |row| f.each(0, columns, |column| self.set(row, column, source.get(row, column))));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub f: Flow<'a>,
    pub workspace: &'a Workspace<'a>,
    pub element: Element,
    pub is_complex: bool,
    pub lanes: i64,
    pub pool: Value,
    /// The most tasks that may work on this one matrix.
    pub tasks: i64,
}

impl<'a> Space<'a> {
    pub fn real(self) -> Self {
        Self { is_complex: false, ..self }
    }

    /// `body` gets the number of a task and its part of `0..count`. It must not share work in turn.
    pub fn share(self, count: Number<'a>, cycles: Number<'a>, body: impl FnOnce(Number<'a>, Range<Number<'a>>)) {
        self.f.share((self.pool, self.tasks), count, cycles, body);
    }

    pub fn each_shared(self, count: Number<'a>, cycles: Number<'a>, body: impl FnOnce(Number<'a>)) {
        self.share(count, cycles, |_, items| self.f.each(items.start, items.end, body));
    }

    /// Like [`Matrix::copy_from`], on several threads.
    pub fn copy(self, target: Matrix<'a>, source: Matrix<'a>) {
        let (rows, band) = (target.rows.min(source.rows), 32);
        if self.tasks == 1 || rows < band {
            return target.copy_from(source);
        }
        let copy =
            |row: Number<'a>, rows| Matrix { rows, ..target.row(row) }.copy_from(Matrix { rows, ..source.row(row) });
        self.each_shared(self.f.int(rows / band), self.f.int(rows * source.columns), |at| copy(at * band, band));
        if rows % band > 0 {
            copy(self.f.int(rows / band * band), rows % band);
        }
    }

    /// Columns in a tile: with [`GROUP`] rows, eight accumulators, which keep two FMA units busy.
    pub fn tile(self) -> i64 {
        if self.is_complex { self.lanes } else { 2 * self.lanes }
    }

    /// What the length of a row in memory is a multiple of.
    pub fn padding(self) -> i64 {
        self.real().tile().max(GROUP)
    }

    pub fn conjugate(self, matrix: Matrix<'a>) {
        if let Some(im) = matrix.im {
            let im = Matrix { re: im, im: None, ..matrix };
            self.f.each(0, im.rows, |row| {
                self.each_vector(0, im.columns, |column| im.set(row, column, -im.load(row, column, self.lanes)))
            });
        }
    }

    /// The offsets of the vectors in a tile.
    pub fn tile_vectors(self) -> Vec<i64> {
        (0..self.tile()).step_by(self.lanes as usize).collect()
    }

    pub fn constant(self, value: f64) -> Number<'a> {
        self.f.constant(self.element, value)
    }

    /// A vector of zeros.
    pub fn zeros(self) -> Complex<'a> {
        let zero = self.constant(0.0).splat(self.lanes);
        Complex { re: zero, im: self.is_complex.then_some(zero) }
    }

    /// A matrix of zeros whose rows are padded to a multiple of `multiple`.
    pub fn padded_to(self, rows: i64, columns: i64, multiple: i64) -> Matrix<'a> {
        let matrix = self.uninitialised(rows, columns, multiple);
        let count = if rows == 1 { 1 } else { round_up(rows, GROUP) } * matrix.row_stride;
        self.f.stride(0, count, self.lanes, |offset| matrix.set(0, offset, self.zeros()));
        matrix
    }

    pub fn uninitialised(self, rows: i64, columns: i64, multiple: i64) -> Matrix<'a> {
        let mut stride = round_up(columns, multiple);
        // Rows a few apart must not have nearly the same place in a page, or they share cache sets and stall each other.
        let collides = |bytes: i64| bytes >= 1024 && (1..=GROUP).any(|rows| (rows * bytes + 191) % 4096 < 383);
        while rows > 1 && multiple > 1 && collides(stride * self.element.bytes()) {
            stride += multiple;
        }
        let count = if rows == 1 { stride } else { round_up(rows, GROUP) * stride };
        let plane = || self.workspace.array(self.element, count);
        Matrix { row_stride: stride, ..Matrix::dense(plane(), self.is_complex.then(plane), rows, columns) }
    }

    /// A matrix of zeros with at least [`GROUP`] rows of storage.
    pub fn matrix(self, rows: i64, columns: i64) -> Matrix<'a> {
        Matrix { rows, ..self.padded_to(rows.max(2), columns, self.padding()) }
    }

    pub fn vector(self, size: i64) -> Matrix<'a> {
        self.padded_to(1, size, self.padding())
    }

    pub fn copy_of(self, source: Matrix<'a>) -> Matrix<'a> {
        self.padded_copy(source, GROUP, self.padding())
    }

    /// A copy with zeros up to a multiple of `height` rows and of `width` columns.
    pub fn padded_copy(self, source: Matrix<'a>, height: i64, width: i64) -> Matrix<'a> {
        let (f, rows) = (self.f, round_up(source.rows.max(2), height));
        let copy = Matrix { rows: source.rows, ..self.uninitialised(rows, source.columns, width) };
        f.each(0, rows, |row| {
            let start = row.lt(source.rows).select(f.int(source.columns), 0);
            self.each_vector(start, round_up(source.columns, width), |column| copy.set(row, column, self.zeros()));
        });
        self.copy(copy, source);
        copy
    }

    /// Runs `body` on each vector of columns, from the one that holds `start`.
    pub fn each_vector(self, start: impl Operand<'a>, columns: impl Operand<'a>, body: impl FnOnce(Number<'a>)) {
        self.f.stride(self.f.int(start) & -self.lanes, columns, self.lanes, body);
    }

    /// Each lane's column minus `other`, for the vector at `column`.
    pub fn columns_past(self, column: Number<'a>, other: impl Operand<'a>) -> Number<'a> {
        let element = if self.element == Element::F32 { Element::I32 } else { Element::I64 };
        (column - other).cast(element).splat(self.lanes) + self.f.iota(element, self.lanes)
    }
}
