//! The secular equation `1 + sum z_i^2 / (p_i - x) = 0` of a divide-and-conquer merge, in `f64`.
//!
//! For singular values the poles `p_i` and the roots are squares. A root is kept as an offset from its nearer pole, so
//! that its distance to every pole is accurate. The weights are then computed again from the roots, which makes the
//! vectors orthogonal (Gu and Eisenstat, 1995).

use hloc_dialects::ir::Element;

use super::matrix::{Matrix, Space};
use crate::formulas::{Array, Number};

/// A pole that fills the last vector, with a weight of zero.
const FAR_AWAY: f64 = 1e30;
const MOST_STEPS: i64 = 200;

/// The poles may be in any order. Root `i` is the one just above pole `i`.
#[derive(Clone, Copy)]
pub struct Secular<'a> {
    space: Space<'a>,
    is_squared: bool,
    pub poles: Array<'a>,
    pub weights: Array<'a>,
    /// The next pole, or for the highest its own.
    pub above: Array<'a>,
    origins: Array<'a>,
    offsets: Array<'a>,
}

impl<'a> Secular<'a> {
    pub fn new(space: Space<'a>, size: i64, is_squared: bool) -> Self {
        let space = Space { element: Element::F64, lanes: space.f.lanes(Element::F64), ..space.real() };
        let [poles, weights, above, origins, offsets] = [(); 5].map(|()| space.vector(size + space.lanes).re);
        Self { space, is_squared, poles, weights, above, origins, offsets }
    }

    fn gap(self, pole: Number<'a>, origin: Number<'a>) -> Number<'a> {
        if self.is_squared { (pole - origin) * (pole + origin) } else { pole - origin }
    }

    /// Each pole of the vector at `at`, minus `origin + offset`.
    fn distances(self, at: Number<'a>, origin: Number<'a>, offset: Number<'a>) -> Number<'a> {
        let lanes = self.space.lanes;
        self.gap(self.poles.load(at, lanes), origin.splat(lanes)) - offset.splat(lanes)
    }

    fn sums<const N: usize>(
        self,
        count: Number<'a>,
        terms: impl FnOnce(Number<'a>) -> [Number<'a>; N],
    ) -> [Number<'a>; N] {
        let sums = [self.space.zeros().re; N].map(Number::variable);
        self.space.f.stride(0, count, self.space.lanes, |at| {
            sums.iter().zip(terms(at)).for_each(|(sum, term)| sum.set(sum.get() + term));
        });
        sums.map(|sum| sum.get().sum_lanes())
    }

    /// Finds all roots, and replaces the weights by those that have exactly these roots.
    pub fn solve(self, count: Number<'a>) {
        let (space, f, lanes) = (self.space, self.space.f, self.space.lanes);
        self.poles.set(count, space.constant(FAR_AWAY).splat(lanes));
        self.weights.set(count, space.zeros().re);
        let [total] = self.sums(count, |at| [self.weights.load(at, lanes) * self.weights.load(at, lanes)]);
        space.each_shared(count, count * count * 8, |root| self.find_root(root, count, total));
        space.each_shared((count + (lanes - 1)) / lanes, count * count, |vector| {
            let (at, product) = (vector * lanes, space.constant(1.0).splat(lanes).variable());
            f.each(0, count, |root| {
                let gap = self.gap(self.poles.load(at, lanes), self.poles.get(root).splat(lanes));
                let distance = self.distances(at, self.origins.get(root), self.offsets.get(root));
                product.set(product.get() * (distance / gap.ne(0.0).select(gap, 1.0)));
            });
            let weight = product.get().abs().sqrt().copy_sign(self.weights.load(at, lanes));
            self.weights.set(at, space.columns_past(at, count).lt(0).select(weight, 0.0));
        });
    }

    /// Each step fits a constant and the two nearest poles to the value and the slopes, or else halves the bracket.
    fn find_root(self, root: Number<'a>, count: Number<'a>, total: Number<'a>) {
        let (f, lanes) = (self.space.f, self.space.lanes);
        let (below, above, zero) = (self.poles.get(root), self.above.get(root), total.like(0.0));
        let is_last = above.eq(below);
        let width = is_last.select(total * 2.0, self.gap(above, below));
        let [origin, shift, offset, low, high] = [below, zero, width * 0.5, zero, width].map(Number::variable);
        let steps = f.int(0).variable();
        let step = || {
            let [sum, size, left_slope, right_slope] = self.sums(count, |at| {
                let (weight, distance) = (self.weights.load(at, lanes), self.distances(at, origin.get(), offset.get()));
                let (ratio, is_left) = (weight / distance, distance.lt(0.0));
                let (term, slope) = (ratio * weight, ratio * ratio);
                [term, term.abs(), is_left.select(slope, 0.0), (!is_left).select(slope, 0.0)]
            });
            let value = sum + 1.0;
            let moves = steps.get().eq(0) & value.lt(0.0) & !is_last;
            origin.set(moves.select(above, origin.get()));
            [shift, offset, low, high].iter().for_each(|x| x.set(moves.select(x.get() - width, x.get())));
            let (here, left, right) = (offset.get(), shift.get(), shift.get() + width);
            low.set(value.lt(0.0).select(here, low.get()));
            high.set(value.lt(0.0).select(high.get(), here));

            let (to_left, to_right) = (left - here, right - here);
            let constant = value - to_left * left_slope - to_right * right_slope;
            let (left_weight, right_weight) = (to_left * to_left * left_slope, to_right * to_right * right_slope);
            let linear = constant * (left + right) + left_weight + right_weight;
            let absolute = left_weight * right + right_weight * left;
            let radical = (linear * linear - absolute * constant * 4.0).abs().sqrt();
            let is_positive = linear.gt(0.0);
            let fitted = is_positive.select(absolute * 2.0, linear - radical)
                / is_positive.select(linear + radical, constant * 2.0);
            let next = (fitted.gt(low.get()) & fitted.lt(high.get())).select(fitted, (low.get() + high.get()) * 0.5);
            let goes_on = value.abs().gt((size + 1.0) * (2.0 * f64::EPSILON))
                & (fitted - here).abs().gt(here.abs() * f64::EPSILON)
                & next.gt(low.get())
                & next.lt(high.get());
            // A fit that is no number says nothing about convergence.
            let goes_on = goes_on | fitted.is_nan() & !value.is_nan();
            offset.set(goes_on.select(next, here));
            steps.set(goes_on.select(steps.get() + 1, MOST_STEPS));
        };
        f.repeat_while(|| steps.get().lt(MOST_STEPS), step);
        self.origins.set(root, origin.get());
        self.offsets.set(root, offset.get());
    }

    pub fn root(self, root: Number<'a>) -> Number<'a> {
        let (origin, offset) = (self.origins.get(root), self.offsets.get(root));
        if self.is_squared { origin.mul_add(origin, offset).sqrt() } else { origin + offset }
    }

    /// Writes the unit vector of each root as a row of `target`. `is_left` asks for left singular vectors.
    pub fn write_vectors(self, count: Number<'a>, is_left: Number<'a>, target: Matrix<'a>) {
        let (space, lanes) = (self.space, self.space.lanes);
        space.each_shared(count, count * count * 2, |root| {
            let (origin, offset) = (self.origins.get(root), self.offsets.get(root));
            let entries = |at: Number<'a>| {
                let (right, pole) =
                    (self.weights.load(at, lanes) / self.distances(at, origin, offset), self.poles.load(at, lanes));
                if self.is_squared { is_left.select(pole.ne(0.0).select(pole * right, -1.0), right) } else { right }
            };
            let [squares] = self.sums(count, |at| [entries(at)].map(|x| x * x));
            let scale = squares.sqrt().reciprocal().splat(lanes);
            space.f.stride(0, count, lanes, |at| target.set(root, at, (entries(at) * scale).cast(target.re.element)));
        });
    }
}
