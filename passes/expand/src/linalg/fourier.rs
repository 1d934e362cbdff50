//! Reduces `stablehlo.fft` to `hloc.fft`, which transforms many short lines at once, one in each vector lane.
//!
//! ```mlir
//! %re, %im = "hloc.fft"(%x_re, %x_im, %cos, %sin) {kind = "FFT", axis = 2, result_axis = 2, scale = 1.0}
//! ```
//!
//! Its tensors have three axes, and the lines run along `axis` (1 or 2) of the operands and `result_axis` of the
//! results. The last two operands are the roots of unity. `RFFT` has one data operand and `IRFFT` one result;
//! both need an even length. Everything else is built here from ordinary ops:
//!
//! - An inverse transform is a forward one with the real and imaginary parts exchanged.
//! - A long line, or a lone one, is folded into a matrix, whose columns and then rows are transformed.
//! - A length with a large prime factor becomes a convolution of a convenient length (Bluestein's algorithm).

use std::f64::consts::{FRAC_PI_2, TAU};

use hloc_dialects::ir::{Attr, Element, Literal, Shape, Value};
use hloc_dialects::op;
use hloc_dialects::ops::{Builder, FftKind, Padding};

/// A vector of lines this long, twice, fits in the second-level cache.
const LONGEST_LINE: i64 = 2048;
/// The kernel's code grows with the square of each prime factor.
const LARGEST_RADIX: i64 = 31;
/// Fewer lines than this waste most of a vector.
const FEWEST_LINES: i64 = 4;
/// Larger tables are computed at run time, to keep the object small.
const LARGEST_CONSTANT: i64 = 1024;

#[derive(Clone, Copy)]
struct Parts {
    re: Value,
    im: Value,
}

impl Parts {
    fn map(self, change: impl Fn(Value) -> Value) -> Self {
        Self { re: change(self.re), im: change(self.im) }
    }

    fn exchanged(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    fn dims(self) -> Vec<i64> {
        self.re.dims()
    }
}

pub fn expand(b: &Builder, x: Value, kind: FftKind, lengths: &[i64]) -> Value {
    let planner = Planner { b, element: x.element().real() };
    let (last, n) = (x.rank() - 1, lengths[lengths.len() - 1]);
    let other_axes = x.rank() - lengths.len()..last;
    let forward = |x: Parts| other_axes.clone().fold(x, |x, axis| planner.along(x, axis, 1.0));
    let inverse_scale = 1.0 / lengths.iter().product::<i64>() as f64;
    let parts = || Parts { re: b.real(x), im: b.imag(x) };
    let result = match kind {
        FftKind::Fft => forward(planner.along(parts(), last, 1.0)),
        FftKind::Ifft => forward(planner.along(parts().exchanged(), last, inverse_scale)).exchanged(),
        FftKind::Rfft => forward(planner.of_real(x)),
        FftKind::Irfft => return planner.to_real(forward(parts().exchanged()).exchanged(), n, inverse_scale),
    };
    b.complex(result.re, result.im)
}

fn has_only_factors_up_to(n: i64, largest: i64) -> bool {
    (2..=largest).fold(n, |mut rest, factor| {
        while rest % factor == 0 {
            rest /= factor;
        }
        rest
    }) == 1
}

/// The largest divisor of `n` that is at most its square root, and short enough for a line.
fn balanced_divisor(n: i64) -> i64 {
    (1..=n.isqrt().min(LONGEST_LINE)).rev().find(|divisor| n % divisor == 0).unwrap_or(1)
}

/// The rows and columns into which a real line can be folded, so that its columns take real transforms.
fn real_fold(n: i64) -> Option<(i64, i64)> {
    let rows = 2 * balanced_divisor(n / 2);
    (n % 2 == 0 && rows >= 8 && suits_kernel(rows / 2, n / rows) && suits_kernel(n / rows, rows))
        .then_some((rows, n / rows))
}

fn suits_kernel(n: i64, lines: i64) -> bool {
    n <= LONGEST_LINE && has_only_factors_up_to(n, LARGEST_RADIX) && (lines >= FEWEST_LINES || n < 64)
}

/// The least `2^a 3^b 5^c` that is at least `n`.
fn convenient_length(n: i64) -> i64 {
    let powers = |base: i64| std::iter::successors(Some(1), move |&power: &i64| (power < n).then(|| power * base));
    let odd_parts = powers(3).flat_map(|threes| powers(5).filter_map(move |fives| threes.checked_mul(fives)));
    odd_parts.map(|odd| odd * (n as u64).div_ceil(odd as u64).next_power_of_two() as i64).min().unwrap_or(n)
}

/// The cosine and sine of `-2 pi k / n`, exact at quarter turns.
fn root_of_unity(k: i64, n: i64) -> (f64, f64) {
    let quarters = (4 * k + n / 2) / n;
    let (sin, cos) = (FRAC_PI_2 * (4 * k - quarters * n) as f64 / n as f64).sin_cos();
    [(cos, -sin), (-sin, -cos), (-cos, sin), (sin, cos)][quarters as usize % 4]
}

struct Planner<'a> {
    b: &'a Builder,
    element: Element,
}

impl Planner<'_> {
    fn multiply(&self, x: Parts, factors: Parts) -> Parts {
        let (b, y) = (self.b, factors.map(|part| self.b.broadcast_to(part, &x.dims())));
        Parts { re: b.sub(b.mul(x.re, y.re), b.mul(x.im, y.im)), im: b.add(b.mul(x.re, y.im), b.mul(x.im, y.re)) }
    }

    /// `exp(-2 pi i k / n)` for each integer `k` of a tensor, between 0 and `n`.
    fn roots(&self, k: Value, n: i64) -> Parts {
        let b = self.b;
        let k = b.convert(k, Element::F64);
        let centred = b.select(b.gt(k, b.like(k, n as f64 / 2.0)), b.sub(k, b.like(k, n as f64)), k);
        let angle = b.mul(centred, b.like(k, -TAU / n as f64));
        Parts { re: b.cos(angle), im: b.sin(angle) }.map(|part| b.convert(part, self.element))
    }

    /// The matrix of `exp(-2 pi i (first + row) column step / n)`.
    fn root_table(&self, rows: std::ops::Range<i64>, columns: i64, step: i64, n: i64) -> Parts {
        let (b, shape) = (self.b, Shape::new(&[rows.end - rows.start, columns], self.element));
        if shape.count() <= LARGEST_CONSTANT {
            let roots = rows.flat_map(|row| (0..columns).map(move |column| root_of_unity(row * column * step, n)));
            let (re, im): (Vec<f64>, Vec<f64>) = roots.unzip();
            return Parts {
                re: b.constant(Literal::from_floats(&shape, &re)),
                im: b.constant(Literal::from_floats(&shape, &im)),
            };
        }
        let shape = shape.with_element(Element::F64);
        let row = b.add(b.iota(&shape, 0), b.full(&shape, rows.start as f64));
        self.roots(b.mul(b.mul(row, b.iota(&shape, 1)), b.full(&shape, step as f64)), n)
    }

    fn kernel(&self, kind: FftKind, data: &[Value], n: i64, axes: (usize, usize), scale: f64) -> Vec<Value> {
        let from = data[0].dims();
        let mut dims = vec![from[0], from[3 - axes.0], from[3 - axes.0]];
        dims[axes.1] = if kind == FftKind::Rfft { n / 2 + 1 } else { n };
        let results = vec![Shape::new(&dims, self.element).ty(); if kind == FftKind::Irfft { 1 } else { 2 }];
        let roots = self.root_table(1..2, n, 1, n);
        let attrs = [
            ("kind", Attr::string(kind.name())),
            ("axis", Attr::int(axes.0 as i64)),
            ("result_axis", Attr::int(axes.1 as i64)),
            ("scale", Attr::float(scale, Element::F64.ty())),
        ];
        self.b.op(op::REAL_FFT, &[data, &[roots.re, roots.im]].concat(), &results, &attrs, &[]).results()
    }

    fn complex_kernel(&self, x: Parts, axes: (usize, usize), scale: f64) -> Parts {
        let results = self.kernel(FftKind::Fft, &[x.re, x.im], x.dims()[axes.0], axes, scale);
        Parts { re: results[0], im: results[1] }
    }

    /// The forward transform along one axis, times `scale`.
    fn along(&self, x: Parts, axis: usize, scale: f64) -> Parts {
        let (b, dims) = (self.b, x.dims());
        let (outer, n, inner): (i64, i64, i64) =
            (dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product());
        let shaped = |x: Parts, dims: &[i64]| x.map(|part| b.reshape(part, dims));
        let result = if inner >= FEWEST_LINES && suits_kernel(n, inner) {
            self.complex_kernel(shaped(x, &[outer, n, inner]), (1, 1), scale)
        } else if inner > 1 {
            let turned = |x: Parts| x.map(|part| b.transpose(part, &[0, 2, 1]));
            turned(self.along(turned(shaped(x, &[outer, n, inner])), 2, scale))
        } else if suits_kernel(n, outer) {
            self.complex_kernel(shaped(x, &[1, outer, n]), (2, 2), scale)
        } else if has_only_factors_up_to(n, LARGEST_RADIX) {
            self.folded(shaped(x, &[outer, n]), scale)
        } else {
            self.by_convolution(shaped(x, &[outer, n]), scale)
        };
        shaped(result, &dims)
    }

    /// Multiplies each matrix of `x` by `exp(-2 pi i row column / n)`.
    fn twiddled(&self, x: Parts, n: i64) -> Parts {
        let (b, [lines, rows, columns]) = (self.b, [0, 1, 2].map(|axis| x.dims()[axis]));
        if rows * columns <= LARGEST_CONSTANT {
            return self.multiply(x, self.root_table(0..rows, columns, 1, n));
        }
        // Two thin tables multiply out to the whole one, for far fewer sines.
        let coarse = balanced_divisor(columns);
        let dims = [rows, coarse, columns / coarse];
        let high = self.root_table(0..rows, coarse, dims[2], n).map(|part| b.broadcast(part, &dims, &[0, 1]));
        let low = self.root_table(0..rows, dims[2], 1, n).map(|part| b.broadcast(part, &dims, &[0, 2]));
        let x = x.map(|part| b.reshape(part, &[&[lines], &dims[..]].concat()));
        self.multiply(self.multiply(x, high), low).map(|part| b.reshape(part, &[lines, rows, columns]))
    }

    /// The four-step algorithm on `[lines, n]`.
    fn folded(&self, x: Parts, scale: f64) -> Parts {
        let (b, lines, n) = (self.b, x.dims()[0], x.dims()[1]);
        let rows = balanced_divisor(n);
        let columns = n / rows;
        let x =
            self.twiddled(self.complex_kernel(x.map(|part| b.reshape(part, &[lines, rows, columns])), (1, 1), 1.0), n);
        if columns <= LONGEST_LINE {
            self.complex_kernel(x, (2, 1), scale)
        } else {
            self.along(x, 2, scale).map(|part| b.transpose(part, &[0, 2, 1]))
        }
    }

    /// Bluestein's algorithm on `[lines, n]`, from `2 j k = j^2 + k^2 - (k - j)^2`.
    fn by_convolution(&self, x: Parts, scale: f64) -> Parts {
        let (b, n) = (self.b, x.dims()[1]);
        let length = convenient_length(2 * n - 1);
        let k = b.iota(&Shape::new(&[1, n], Element::I64), 1);
        let chirp = self.roots(b.rem(b.mul(k, k), b.like_int(k, 2 * n)), 2 * n);
        let pad = |part: Value, high: i64| {
            b.pad(
                part,
                b.scalar(self.element, 0.0),
                Padding { low: vec![0, 0], high: vec![0, high], interior: vec![0, 0] },
            )
        };
        let wrap =
            |part| b.concatenate(&[pad(part, length - (2 * n - 1)), b.reverse(b.slice_axis(part, 1, 1, n), &[1])], 1);
        let filter = self.along(Parts { re: chirp.re, im: b.neg(chirp.im) }.map(wrap), 1, scale / length as f64);
        let spectrum = self.along(self.multiply(x, chirp).map(|part| pad(part, length - n)), 1, 1.0);
        let convolved = self.along(self.multiply(spectrum, filter).exchanged(), 1, 1.0).exchanged();
        self.multiply(convolved.map(|part| b.slice_axis(part, 1, 0, n)), chirp)
    }

    /// `x`, and then along the last axis the conjugates of `mirror`.
    fn with_conjugates(&self, x: Parts, mirror: Parts) -> Parts {
        let (b, last) = (self.b, x.re.rank() - 1);
        Parts { re: b.concatenate(&[x.re, mirror.re], last), im: b.concatenate(&[x.im, b.neg(mirror.im)], last) }
    }

    /// The first half of the spectrum along the last axis.
    fn of_real(&self, x: Value) -> Parts {
        let (b, mut dims, last) = (self.b, x.dims(), x.rank() - 1);
        let (n, lines) = (dims[last], x.shape().count() / dims[last]);
        dims[last] = n / 2 + 1;
        if n % 2 == 0 && suits_kernel(n / 2, lines) {
            let results = self.kernel(FftKind::Rfft, &[b.reshape(x, &[1, lines, n])], n, (2, 2), 1.0);
            return Parts { re: results[0], im: results[1] }.map(|part| b.reshape(part, &dims));
        }
        if let Some((rows, columns)) = real_fold(n) {
            let half = self.kernel(FftKind::Rfft, &[b.reshape(x, &[lines, rows, columns])], rows, (1, 1), 1.0);
            let y = self.complex_kernel(self.twiddled(Parts { re: half[0], im: half[1] }, n), (2, 1), 1.0);
            // Each row of the result lacks its second half, which is mirrored in the opposite row.
            let kept = columns / 2 + 1;
            let mirror =
                y.map(|part| b.reverse(b.slice(part, &[0, columns - kept, 1], &[lines, columns, rows / 2]), &[1, 2]));
            let whole = self.with_conjugates(y.map(|part| b.slice_axis(part, 1, 0, kept)), mirror);
            return whole
                .map(|part| b.reshape(b.slice_axis(b.reshape(part, &[lines, kept * rows]), 1, 0, n / 2 + 1), &dims));
        }
        self.along(Parts { re: x, im: b.like(x, 0.0) }, last, 1.0).map(|part| b.slice_axis(part, last, 0, dims[last]))
    }

    /// The real lines of length `n` with these half spectra, times `n * scale`.
    fn to_real(&self, x: Parts, n: i64, scale: f64) -> Value {
        let (b, mut dims, last) = (self.b, x.dims(), x.re.rank() - 1);
        let lines = x.re.shape().count() / dims[last];
        dims[last] = n;
        if n % 2 == 0 && suits_kernel(n / 2, lines) {
            let x = x.map(|part| b.reshape(part, &[1, lines, n / 2 + 1]));
            return b.reshape(self.kernel(FftKind::Irfft, &[x.re, x.im], n, (2, 2), scale)[0], &dims);
        }
        // The imaginary parts of the terms that are their own mirror image do not count.
        let k = b.iota(&x.re.shape().with_element(Element::I64), last);
        let own_image = b.or(b.eq(k, b.like_int(k, 0)), b.eq(b.add(k, k), b.like_int(k, n)));
        let x = Parts { re: x.re, im: b.select(own_image, b.like(x.im, 0.0), x.im) };
        let mirror = x.map(|part| b.reverse(b.slice_axis(part, last, 1, (n + 1) / 2), &[last]));
        let whole = self.with_conjugates(x, mirror);
        if let Some((rows, columns)) = real_fold(n) {
            let half = whole.map(|part| b.slice_axis(b.reshape(part, &[lines, columns, rows]), 2, 0, rows / 2 + 1));
            let y = self.twiddled(self.complex_kernel(half.exchanged(), (1, 2), 1.0), n).exchanged();
            return b.reshape(self.kernel(FftKind::Irfft, &[y.re, y.im], rows, (1, 1), scale)[0], &dims);
        }
        self.along(whole.exchanged(), last, scale).im
    }
}
