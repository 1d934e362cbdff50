//! The QR iterations that diagonalise a tridiagonal or bidiagonal matrix, always in `f64`.
//!
//! The matrix has been scaled so that its largest entry is near 1. Every test is written so that a NaN
//! counts as converged.

use hloc_dialects::ir::Element;

use super::matrix::{Space, round_up};
use crate::formulas::{Array, Number, Variable};

/// Sweeps logged before they are applied.
const LOGGED_SWEEPS: i64 = 16;
const SWEEPS_PER_VALUE: i64 = 60;

/// The cosine, the sine and the length of the rotation that takes `(f, g)` to `(length, 0)`.
pub fn rotation<'a>(f: Number<'a>, g: Number<'a>) -> [Number<'a>; 3] {
    let square = f.mul_add(f, g * g);
    let (vanishes, length) = (square.lt(1e-290), square.sqrt());
    [vanishes.select(f.like(1.0), f / length), vanishes.select(f.like(0.0), g / length), vanishes.select(f, length)]
}

/// A product of rotations. They are logged, and then applied to one cache-sized panel of columns at a time.
///
/// In a sweep each rotation shares a row with the one before, so that row is carried in registers.
pub struct Basis<'a> {
    space: Space<'a>,
    size: i64,
    width: i64,
    /// Indexed by panel, row and column.
    panels: Array<'a>,
    /// The row that each step brings in. The one that it carried goes back to memory.
    logged_rows: Array<'a>,
    logged_angles: Array<'a>,
    count: Variable<'a>,
}

impl<'a> Basis<'a> {
    pub fn identity(space: Space<'a>, size: i64) -> Self {
        let (f, width) = (space.f, round_up(size, space.lanes).min(8 * space.lanes));
        let (entries, capacity) = (round_up(size, width) * size, (LOGGED_SWEEPS + 2) * size);
        let basis = Self {
            space,
            size,
            width,
            panels: space.workspace.array(space.element, entries),
            logged_rows: space.workspace.array(Element::I64, capacity + 1).at(1),
            logged_angles: space.workspace.array(space.element, 2 * capacity),
            count: f.int(0).variable(),
        };
        basis.logged_rows.set(-1, f.int(0));
        f.stride(0, entries, space.lanes, |at| basis.panels.set(at, space.zeros().re));
        f.each(0, size, |row| basis.panels.set(basis.offset(row, row), space.constant(1.0)));
        basis
    }

    fn offset(&self, row: Number<'a>, column: Number<'a>) -> Number<'a> {
        (column / self.width * self.size + row) * self.width + column % self.width
    }

    fn log(&self, row: Number<'a>, angle: [Number<'a>; 2]) {
        let at = self.count.get();
        self.logged_rows.set(at, row);
        (0..2)
            .zip(angle)
            .for_each(|(index, part)| self.logged_angles.set(at * 2 + index, part.cast(self.space.element)));
        self.count.set(at + 1);
    }

    /// Row `a` becomes `cos a + sin b`, and row `b` becomes `cos b - sin a`.
    fn rotate(&self, [a, b]: [Number<'a>; 2], angle: [Number<'a>; 2]) {
        let carried = self.logged_rows.get(self.count.get() - 1);
        self.space.f.when(carried.ne(a), || self.log(a, [1.0, 0.0].map(|part| self.space.constant(part))));
        self.log(b, angle);
    }

    fn apply_log(&self) {
        let (f, lanes) = (self.space.f, self.space.lanes);
        let offsets = || (0..self.width).step_by(lanes as usize);
        f.stride(0, self.size, self.width, |column| {
            let row = |step: Number<'a>| self.panels.at(column * self.size + self.logged_rows.get(step) * self.width);
            let carried: Vec<_> = offsets().map(|at| row(f.int(-1)).load(at, lanes).variable()).collect();
            f.each(0, self.count.get(), |step| {
                let (leaving, entering) = (row(step - 1), row(step));
                let [cos, sin] = [0, 1].map(|index| self.logged_angles.get(step * 2 + index).splat(lanes));
                for (at, carried) in offsets().zip(&carried) {
                    let (x, y) = (carried.get(), entering.load(at, lanes));
                    leaving.set(at, cos.mul_add(x, sin * y));
                    carried.set((-sin).mul_add(x, cos * y));
                }
            });
            let last = row(self.count.get() - 1);
            offsets().zip(&carried).for_each(|(at, carried)| last.set(at, carried.get()));
        });
        self.count.set(f.int(0));
    }

    /// A vector of entries of one row.
    pub fn load(&self, row: Number<'a>, column: Number<'a>) -> Number<'a> {
        self.panels.load(self.offset(row, column), self.space.lanes)
    }
}

fn rotate<'a>(basis: Option<&Basis<'a>>, rows: [Number<'a>; 2], angle: [Number<'a>; 2]) {
    if let Some(basis) = basis {
        basis.rotate(rows, angle);
    }
}

/// A diagonal `d` and the band `e` beside it, which has a zero past each end.
#[derive(Clone, Copy)]
pub struct Band<'a> {
    space: Space<'a>,
    pub size: i64,
    pub d: Array<'a>,
    pub e: Array<'a>,
}

impl<'a> Band<'a> {
    pub fn new(space: Space<'a>, size: i64) -> Self {
        let [d, e] = [(); 2].map(|()| space.workspace.array(Element::F64, size + 2).at(1));
        for (array, at) in [(d, -1), (d, size), (e, -1), (e, size - 1)] {
            array.set(at, space.f.constant(Element::F64, 0.0));
        }
        Self { space, size, d, e }
    }

    /// Whether `entry` counts beside its two neighbours.
    fn matters(self, entry: Number<'a>, neighbours: [Number<'a>; 2]) -> Number<'a> {
        let epsilon = if self.space.element == Element::F32 { f32::EPSILON.into() } else { f64::EPSILON } / 2.0;
        entry.abs().gt((neighbours[0].abs() + neighbours[1].abs()).mul_add(epsilon, epsilon * epsilon))
    }

    fn couples(self, at: Number<'a>) -> Number<'a> {
        self.matters(self.e.get(at), [self.d.get(at), self.d.get(at + 1)])
    }

    /// Repeats `step` until `remaining` is zero. If that takes too long, the diagonal becomes NaN.
    fn iterate(self, remaining: Variable<'a>, bases: &[&Basis<'a>], step: impl FnOnce()) {
        let f = self.space.f;
        let budget = f.int(SWEEPS_PER_VALUE * self.size).variable();
        let active = || remaining.get().gt(0) & budget.get().gt(0);
        let has_room =
            || bases.iter().fold(active(), |all, basis| all & basis.count.get().lt(LOGGED_SWEEPS * self.size));
        f.repeat_while(active, || {
            f.repeat_while(has_room, || {
                step();
                budget.set(budget.get() - 1);
            });
            bases.iter().for_each(|basis| basis.apply_log());
        });
        f.when(remaining.get().gt(0), || f.each(0, self.size, |at| self.d.set(at, f.constant(Element::F64, f64::NAN))));
    }

    /// Implicit QL with Wilkinson's shift. The rows of `basis` become the eigenvectors.
    pub fn diagonalise_symmetric(self, basis: Option<&Basis<'a>>) {
        let (f, remaining) = (self.space.f, self.space.f.int(self.size - 1).variable());
        self.iterate(remaining, basis.as_slice(), || {
            let first = f.int(self.size - 1) - remaining.get();
            let last = first.variable();
            f.repeat_while(|| self.couples(last.get()), || last.set(last.get() + 1));
            let last = last.get();
            f.either(
                last.eq(first),
                || remaining.set(remaining.get() - 1),
                || self.symmetric_sweep(first, last, basis),
            );
        });
    }

    fn symmetric_sweep(self, first: Number<'a>, last: Number<'a>, basis: Option<&Basis<'a>>) {
        let Self { d, e, .. } = self;
        let ratio = (d.get(first + 1) - d.get(first)) / (e.get(first) * 2.0);
        let shifted =
            d.get(last) - d.get(first) + e.get(first) / (ratio + ratio.mul_add(ratio, 1.0).sqrt().copy_sign(ratio));
        let [lead, cosine, sine, moved] =
            [shifted, ratio.like(1.0), ratio.like(1.0), ratio.like(0.0)].map(Number::variable);
        self.space.f.down(first, last, |at| {
            let kept = cosine.get() * e.get(at);
            let [cos, sin, length] = rotation(lead.get(), sine.get() * e.get(at));
            e.set(at + 1, length);
            let below = d.get(at + 1) - moved.get();
            let mixed = (d.get(at) - below).mul_add(sin, cos * (kept * 2.0));
            moved.set(sin * mixed);
            d.set(at + 1, below + moved.get());
            lead.set(cos.mul_add(mixed, -kept));
            cosine.set(cos);
            sine.set(sin);
            rotate(basis, [at + 1, at], [cos, sin]);
        });
        d.set(first, d.get(first) - moved.get());
        e.set(first, lead.get());
        e.set(last, ratio.like(0.0));
    }

    /// Golub and Kahan's iteration on an upper bidiagonal matrix. The singular values may come out negative.
    pub fn diagonalise_bidiagonal(self, left: Option<&Basis<'a>>, right: Option<&Basis<'a>>) {
        let Self { d, e, space: Space { f, .. }, .. } = self;
        let remaining = f.int(self.size - 1).variable();
        self.iterate(remaining, &[left.as_slice(), right.as_slice()].concat(), || {
            let last = remaining.get();
            let first = last.variable();
            f.repeat_while(|| self.couples(first.get() - 1), || first.set(first.get() - 1));
            let first = first.get();
            let sweep = || {
                let zero = last.variable();
                let is_regular =
                    |at: Number<'a>| self.matters(d.get(at.max(0)), [e.get(at.max(0) - 1), e.get(at.max(0))]);
                f.repeat_while(|| zero.get().ge(first) & is_regular(zero.get()), || zero.set(zero.get() - 1));
                let zero = zero.get();
                let split = || {
                    f.either(
                        zero.eq(last),
                        || self.clear_column(first, last, right),
                        || self.clear_row(zero, last, left),
                    )
                };
                f.either(zero.lt(first), || self.bidiagonal_sweep(first, last, left, right), split);
            };
            f.either(first.eq(last), || remaining.set(last - 1), sweep);
            e.set(first - 1, f.constant(Element::F64, 0.0));
        });
    }

    /// Takes the band's entry at `at`, beside the negligible diagonal entry `zero`.
    fn take_beside(self, zero: Number<'a>, at: Number<'a>) -> Variable<'a> {
        let entry = self.e.get(at);
        self.e.set(at, entry.like(0.0));
        self.d.set(zero, entry.like(0.0));
        entry.variable()
    }

    /// Rotates `stray` into the diagonal at `at`, which makes a new one out of the band's entry at `band`.
    fn absorb(self, stray: Variable<'a>, at: Number<'a>, band: Number<'a>) -> [Number<'a>; 2] {
        let [cos, sin, length] = rotation(self.d.get(at), stray.get());
        self.d.set(at, length);
        stray.set(-sin * self.e.get(band));
        self.e.set(band, cos * self.e.get(band));
        [cos, sin]
    }

    fn clear_column(self, first: Number<'a>, last: Number<'a>, right: Option<&Basis<'a>>) {
        let stray = self.take_beside(last, last - 1);
        self.space.f.down(first, last, |at| rotate(right, [at, last], self.absorb(stray, at, at - 1)));
    }

    fn clear_row(self, zero: Number<'a>, last: Number<'a>, left: Option<&Basis<'a>>) {
        let stray = self.take_beside(zero, zero);
        self.space.f.each(zero + 1, last + 1, |at| rotate(left, [at, zero], self.absorb(stray, at, at)));
    }

    fn bidiagonal_sweep(
        self,
        first: Number<'a>,
        last: Number<'a>,
        left: Option<&Basis<'a>>,
        right: Option<&Basis<'a>>,
    ) {
        let Self { d, e, .. } = self;
        let (top, corner, previous, coupling) = (d.get(first), d.get(last), d.get(last - 1), e.get(last - 1));
        let half_gap = (previous + corner).mul_add(previous - corner, coupling * coupling) * 0.5;
        let product = (corner * coupling) * (corner * coupling);
        let shift = product / (half_gap + half_gap.mul_add(half_gap, product).sqrt().copy_sign(half_gap));
        let [lead, bulge] = [(top + corner).mul_add(top - corner, shift), top * e.get(first)].map(Number::variable);
        self.space.f.each(first, last, |at| {
            let (here, beside, next) = (d.get(at), e.get(at), d.get(at + 1));
            let [cos, sin, length] = rotation(lead.get(), bulge.get());
            e.set(at - 1, length);
            rotate(right, [at, at + 1], [cos, sin]);
            let (here, beside, below, next) =
                (cos.mul_add(here, sin * beside), cos.mul_add(beside, -sin * here), sin * next, cos * next);
            let [cos, sin, length] = rotation(here, below);
            d.set(at, length);
            rotate(left, [at, at + 1], [cos, sin]);
            lead.set(cos.mul_add(beside, sin * next));
            d.set(at + 1, cos.mul_add(next, -sin * beside));
            bulge.set(sin * e.get(at + 1));
            e.set(at + 1, cos * e.get(at + 1));
        });
        e.set(last - 1, lead.get());
    }

    /// The positions of the diagonal's entries, by ascending `key`.
    pub fn order_by(self, key: impl Fn(Number<'a>) -> Number<'a>) -> Array<'a> {
        let (f, order) = (self.space.f, self.space.workspace.array(Element::I64, self.size));
        f.each(0, self.size, |next| {
            let place = next.variable();
            order.set(next, next);
            let before = || order.get((place.get() - 1).max(0));
            f.repeat_while(
                || place.get().gt(0) & key(self.d.get(next)).lt(key(self.d.get(before()))),
                || {
                    order.set(place.get(), before());
                    place.set(place.get() - 1);
                },
            );
            order.set(place.get(), next);
        });
        order
    }
}
