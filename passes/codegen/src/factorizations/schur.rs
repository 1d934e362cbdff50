//! The Schur form by the shifted QR algorithm (Golub and Van Loan, "Matrix Computations", 7.5), and the eigenvectors
//! of a triangle. The matrix has been scaled so that its largest entry is near 1.
//!
//! A real matrix takes double shifts and keeps a 2x2 block, with equal diagonal entries, for each conjugate pair.

use hloc_dialects::ir::Element;

use super::householder::Reflection;
use super::matrix::{Matrix, Space, round_up};
use super::reductions::reduce_to_hessenberg;
use crate::formulas::{Complex, Number};

/// How many sweeps an eigenvalue may take.
const PATIENCE: i64 = 300;
/// The columns of a window. The rows above a window take all its reflectors at once, transposed into vectors.
const WINDOW: i64 = 16;

/// The unit roundoff, and the size under which an entry is negligible.
fn limits(space: Space) -> (f64, f64) {
    if space.element == Element::F64 { (f64::EPSILON, 1e-290) } else { (f32::EPSILON.into(), 1e-30) }
}

fn one_if_zero(x: Number) -> Number {
    x.ne(0.0).select(x, 1.0)
}

fn complex_root(z: Complex) -> Complex {
    let (scale, unscale) = z.largest_part().normalising_powers();
    let larger = ((z.scaled(scale).norm_squared().sqrt() * unscale + z.re.abs()) * 0.5).sqrt();
    let smaller = z.imaginary() / one_if_zero(larger * 2.0);
    Complex::select(z.re.ge(0.0), Complex::new(larger, smaller), Complex::new(smaller, larger))
}

/// `x - tau v (v^H x)`, where `reflector` holds `tau` in place of the leading 1 of `v`.
fn reflected<'a>(reflector: &[Complex<'a>], x: Vec<Complex<'a>>) -> Vec<Complex<'a>> {
    let spread: Vec<Complex> = reflector.iter().map(|part| part.splat(x[0].re.lanes)).collect();
    let (tau, tail) = (spread[0], &spread[1..]);
    let factor = tau * tail.iter().zip(&x[1..]).fold(x[0], |sum, (v, &x)| sum.plus_product(v.conjugate(), x));
    [x[0] - factor].into_iter().chain(tail.iter().zip(&x[1..]).map(|(&v, x)| x.minus_product(factor, v))).collect()
}

/// Replaces a few entries of a column, from `row` down, in `lanes` columns.
fn reflect<'a>(matrix: Matrix<'a>, [row, column]: [Number<'a>; 2], lanes: i64, reflector: &[Complex<'a>]) {
    let entries = (0..reflector.len() as i64).map(|line| matrix.load(row + line, column, lanes)).collect();
    (0i64..).zip(reflected(reflector, entries)).for_each(|(line, entries)| matrix.set(row + line, column, entries));
}

struct Iteration<'a> {
    space: Space<'a>,
    /// With spare rows and columns of zeros, which keep the last steps of a sweep inside it.
    h: Matrix<'a>,
    size: i64,
    /// The Schur vectors, as rows.
    vectors: Option<Matrix<'a>>,
    /// Whether more than the diagonal blocks is wanted.
    is_whole: bool,
    /// The reflectors of a window, as they apply to columns.
    log: Matrix<'a>,
    turned: Matrix<'a>,
}

/// `values` are real and imaginary parts. `info` is 0 if the iteration has converged.
pub fn schur<'a>(
    space: Space<'a>,
    a: Matrix<'a>,
    [t, z]: [Option<Matrix<'a>>; 2],
    values: [Matrix<'a>; 2],
    info: Matrix<'a>,
) {
    let (f, n, strip) = (space.f, a.rows, space.lanes.max(8));
    let h = Matrix { rows: n, columns: n, ..space.matrix(n + 2, n + if n > WINDOW { WINDOW } else { 2 }) };
    let vectors = z.map(|_| Matrix { rows: n, ..space.matrix(n + 2, n) });
    let poison = space.constant(0.0).variable();
    space.workspace.scoped(|| {
        let columns = space.copy_of(a.transposed());
        let reflectors = reduce_to_hessenberg(space, columns);
        h.copy_from(columns.transposed());
        if let Some(vectors) = vectors {
            f.each(0, n, |at| vectors.set(at, at, space.constant(1.0)));
            reflectors.apply_all(vectors, true);
        }
    });
    f.each(0, n, |row| f.each(0, n, |column| poison.set(poison.get() + a.get(row, column).norm1() * 0.0)));
    let (log, turned) = (space.padded_to(WINDOW, 3, 1), space.padded_to(WINDOW, strip, strip));
    let has_converged =
        Iteration { space, h, size: n, vectors, is_whole: t.is_some(), log, turned }.run(poison.get().eq(0.0));
    info.set(0, 0, (!has_converged).cast(Element::I32));
    f.each(0, n, |at| {
        let pair = |at: Number<'a>| h.get(at + 1, at).re.abs().sqrt() * h.get(at, at + 1).re.abs().sqrt();
        let of_pairs = || pair(at) - at.gt(0).select(pair((at - 1).max(0)), 0.0);
        values[0].set(0, at, h.get(at, at).re);
        values[1].set(0, at, h.get(at, at).im.unwrap_or_else(of_pairs));
    });
    t.into_iter().for_each(|t| t.copy_from(h));
    z.zip(vectors).into_iter().for_each(|(z, vectors)| z.copy_from(vectors.transposed()));
}

impl<'a> Iteration<'a> {
    fn block(&self, at: Number<'a>) -> [Complex<'a>; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| self.h.get(at + row, at + column))
    }

    /// Works on the last unreduced block until there is none. Says whether it got there.
    fn run(&self, is_finite: Number<'a>) -> Number<'a> {
        let (f, h) = (self.space.f, self.h);
        let (remaining, spent) = (f.int(self.size - 1).variable(), f.int(0).variable());
        let round = || {
            let (last, first) = (remaining.get(), remaining.get().variable());
            f.repeat_while(
                || first.get().gt(0) & !self.splits((first.get() - 1).max(0)),
                || first.set(first.get() - 1),
            );
            let first = first.get();
            f.when(first.gt(0), || h.set(first, first - 1, self.space.constant(0.0)));
            let mut is_done = first.eq(last);
            if !self.space.is_complex {
                let [p, q, r, s] = self.block(first).map(|x| x.re);
                is_done = is_done | (last - first).eq(1) & p.eq(s) & (q.lt(0.0) & r.gt(0.0) | q.gt(0.0) & r.lt(0.0));
            }
            let sweep = || self.sweep(first, last, &self.first_column(first, last, spent.get()));
            f.when(!is_done, || match self.space.is_complex {
                true => sweep(),
                false => f.either((last - first).eq(1), || self.standardise(first), sweep),
            });
            remaining.set(is_done.select(first - 1, last));
            spent.set((!is_done).select(spent.get() + 1, 0));
        };
        f.repeat_while(|| remaining.get().gt(0) & spent.get().lt(PATIENCE) & is_finite, round);
        remaining.get().le(0) & is_finite
    }

    /// Whether the entry under the diagonal in column `at` is negligible, by Ahues and Tisseur's test.
    fn splits(&self, at: Number<'a>) -> Number<'a> {
        let ((ulp, tiny), [upper, over, under, lower]) = (limits(self.space), self.block(at));
        let (under, beside) = (under.norm1(), upper.norm1() + lower.norm1());
        let around = at.gt(0).select(self.h.get(at, (at - 1).max(0)).norm1(), 0.0) + self.h.get(at + 2, at + 1).norm1();
        let is_small = under.le(beside.eq(0.0).select(around, beside) * ulp);
        let is_harmless = (under * over.norm1()).le((lower.norm1() * (upper - lower).norm1() * ulp).at_least(tiny));
        is_small & is_harmless | under.le(tiny)
    }

    /// The direction of the first column of the shifted block. Every tenth sweep takes an unrelated shift, to end cycles.
    fn first_column(&self, first: Number<'a>, last: Number<'a>, spent: Number<'a>) -> Vec<Complex<'a>> {
        let (corner, is_stuck) = (self.block(last - 1), (spent % 10).eq(9));
        let scale = one_if_zero(corner[1..].iter().fold(corner[0].norm1(), |sum, x| sum + x.norm1()));
        let [p, q, r, s] = corner.map(|x| x.map(|part| part / scale));
        let half_gap = (p - s).map(|part| part * 0.5);
        let (discriminant, unrelated) = (half_gap * half_gap + q * r, s + (r.norm1() * 0.75).into());
        // The eigenvalue of the corner that is nearer to its last entry.
        let nearer = |root: Complex<'a>| {
            let sum = half_gap + Complex::select((half_gap.conjugate() * root).re.lt(0.0), -root, root);
            s - q * r / Complex::select(sum.norm1().eq(0.0), scale.like(1.0).into(), sum)
        };
        let [h11, h12, h21, h22] = self.block(first);
        if self.space.is_complex {
            return vec![
                h11 - Complex::select(is_stuck, unrelated, nearer(complex_root(discriminant))).scaled(scale),
                h21,
            ];
        }
        let (root, is_real) = (discriminant.re.abs().sqrt(), discriminant.re.ge(0.0));
        let re = is_stuck.select(unrelated.re, is_real.select(nearer(root.into()).re, (s + half_gap).re)) * scale;
        let im = is_stuck.select(r.re.abs() * 0.4375_f64.sqrt(), (!is_real).select(root, 0.0)) * scale;
        let gap = h11.re - re;
        let size = one_if_zero(gap.abs() + im + h21.re.abs());
        let lead = h21.re / size;
        let top = lead * h12.re + gap * (gap / size) + im * (im / size);
        [top, lead * (gap + (h22.re - re)), lead * self.h.get(first + 2, first + 1).re].map(Complex::from).to_vec()
    }

    /// Starts a bulge in the direction of `bulge` at row `first`, and chases it down to `last`.
    fn sweep(&self, first: Number<'a>, last: Number<'a>, bulge: &[Complex<'a>]) {
        let Self { space, h, log, turned, .. } = *self;
        let (f, lanes, width, strip) = (space.f, space.lanes, bulge.len() as i64, turned.columns);
        let (top, end) = if self.is_whole { (f.int(0), f.int(self.size)) } else { (first, last + 1) };
        let steps = WINDOW + 1 - width;
        f.stride(first, last, steps, |window| {
            let near = if self.size > WINDOW { window & -strip } else { top };
            let stop = (window + steps).min(last);
            f.each(window, stop, |row| {
                let (is_start, column) = (row.eq(first), (row - 1).max(0));
                let before: Vec<Complex> = (0..width).map(|line| h.get(row + line, column)).collect();
                let x: Vec<Complex> =
                    bulge.iter().zip(&before).map(|(&new, &old)| Complex::select(is_start, new, old)).collect();
                let (reflection, tail) = Reflection::of_entries(x[0], &x[1..]);
                let from_left = [vec![reflection.tau.conjugate()], tail].concat();
                let from_right: Vec<Complex> = from_left.iter().map(|part| part.conjugate()).collect();
                // The columns before `row` hold zeros in these rows, apart from the one that is cleared here.
                f.stride(row & -lanes, end, lanes, |column| reflect(h, [row, column], lanes, &from_left));
                f.when(!is_start, || {
                    (0..width).for_each(|line| {
                        h.set(row + line, column, if line == 0 { reflection.beta } else { space.constant(0.0) })
                    });
                });
                f.each(near.max(top), (row + width).min(last) + 1, |line| {
                    reflect(h.transposed(), [row, line], 1, &from_right)
                });
                if let Some(vectors) = self.vectors {
                    space.each_vector(0, self.size, |column| reflect(vectors, [row, column], lanes, &from_right));
                }
                (0i64..).zip(from_right).for_each(|(at, part)| log.set(row - window, at, part));
            });
            if self.size > WINDOW {
                f.stride(top & -strip, near, strip, |line| {
                    let part = Matrix { rows: strip, columns: WINDOW, ..h.row(line).moved(window) };
                    turned.copy_from(part.transposed());
                    f.each(0, stop - window, |step| {
                        let reflector: Vec<Complex> = (0..width).map(|at| log.get(step, at)).collect();
                        (0..strip / lanes).for_each(|at| reflect(turned, [step, f.int(at * lanes)], lanes, &reflector));
                    });
                    part.copy_from(turned.transposed());
                });
            }
        });
    }

    /// Rotates the real 2x2 block at `at` until it is triangular or has equal diagonal entries.
    fn standardise(&self, at: Number<'a>) {
        let (f, h, [p, q, r, s]) = (self.space.f, self.h, self.block(at).map(|x| x.re));
        let scale = one_if_zero((p - s).abs() + q.abs() + r.abs());
        let (half_gap, q, r) = ((p - s) * 0.5 / scale, q / scale, r / scale);
        let signed = |x: Number<'a>, by: Number<'a>| by.lt(0.0).select(-x, x);
        let (discriminant, mean) = (half_gap * half_gap + q * r, (q + r) * 0.5);
        let (is_real, radius) = (discriminant.ge(0.0), (mean * mean + half_gap * half_gap).sqrt());
        let x = is_real.select(half_gap + signed(discriminant.abs().sqrt(), half_gap), radius + mean.abs());
        let y = is_real.select(r, -signed(half_gap, mean));
        let size = x.abs() + y.abs();
        let (x, y) = (size.gt(0.0).select(x / size, 1.0), size.gt(0.0).select(y / size, 0.0));
        let [cos, sin] = [x, y].map(|part| part / (x * x + y * y).sqrt());
        let rotate = |matrix: Matrix<'a>, start: Number<'a>, end: Number<'a>| {
            f.each(start, end, |column| {
                let [u, v] = [0, 1].map(|line| matrix.get(at + line, column).re);
                matrix.set(at, column, cos * u + sin * v);
                matrix.set(at + 1, column, cos * v - sin * u);
            });
        };
        let (top, end) = if self.is_whole { (f.int(0), f.int(self.size)) } else { (at, at + 2) };
        rotate(h, at, end);
        rotate(h.transposed(), top, at + 2);
        self.vectors.into_iter().for_each(|vectors| rotate(vectors, f.int(0), f.int(self.size)));

        // What the rotation was for must hold exactly.
        let [p, _, r, s] = self.block(at).map(|x| x.re);
        h.set(at, at, is_real.select(p, (p + s) * 0.5));
        h.set(at + 1, at + 1, is_real.select(s, (p + s) * 0.5));
        h.set(at + 1, at, (!is_real).select(r, 0.0));
    }
}

/// As `gehrd`.
pub fn hessenberg<'a>(space: Space<'a>, a: Matrix<'a>, packed: Matrix<'a>, taus: Matrix<'a>) {
    let columns = space.copy_of(a.transposed());
    let reflectors = reduce_to_hessenberg(space, columns);
    reflectors.pack_into(columns);
    packed.copy_from(columns.transposed());
    taus.copy_from(reflectors.taus);
}

/// Back substitution for the eigenvectors of an upper triangle, a vector of columns at a time. Their lengths are arbitrary.
pub fn triangular_vectors<'a>(space: Space<'a>, t: Matrix<'a>, vectors: Matrix<'a>) {
    let (f, n, lanes, (ulp, tiny)) = (space.f, t.rows, space.lanes, limits(space));
    let (x, values) = (space.matrix(n, n), space.vector(n));
    f.each(0, n, |at| {
        values.set(0, at, t.get(at, at));
        x.set(at, at, space.constant(1.0));
    });
    let count = round_up(n, lanes) / lanes;
    space.each_shared(f.int(count), f.int(n * n * count / 2), |item| {
        // Cheap and costly columns take turns, so that tasks get equal shares.
        let column = (item & 1).eq(0).select(item / 2, f.int(count - 1) - item / 2) * lanes;
        let (end, own) = ((column + lanes).min(n), values.load(0, column, lanes));
        let least = (own.norm1() * ulp).at_least(tiny);
        f.down(0, end - 1, |row| {
            let sums = [space.zeros(); 2].map(Complex::variable);
            f.each(row + 1, end, |k| {
                // The two sums take turns, which halves the chain.
                let (older, newer) = (sums[0].get(), sums[1].get());
                sums[0].set(newer);
                sums[1].set(older.plus_product(t.get(row, k).splat(lanes), x.load(k, column, lanes)));
            });
            let gap = own - values.get(0, row).splat(lanes);
            let solved = (sums[0].get() + sums[1].get()) / Complex::select(gap.norm1().lt(least), least.into(), gap);
            let entries = Complex::select(space.columns_past(column, row).gt(0), solved, x.load(row, column, lanes));
            x.set(row, column, entries);
            let is_large = entries.norm1().gt(100.0);
            f.when(is_large.any(), || {
                let shrink = is_large.select(entries.norm1().reciprocal(), 1.0);
                f.each(row, end, |k| x.set(k, column, x.load(k, column, lanes).scaled(shrink)));
            });
        });
    });
    vectors.copy_from(x);
}
