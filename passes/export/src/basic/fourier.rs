//! Fourier transforms as products with small matrices of roots of unity, on real and imaginary parts.
//!
//! A line of `rows * columns` is folded into a matrix, whose columns and then rows are transformed.

use std::f64::consts::TAU;

use hloc_dialects::ir::{Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, DotDims, FftKind, Padding};

/// Lines up to this long take one product.
const SHORT_LINE: i64 = 64;
/// A prime factor needs a matrix of its own size squared. Beyond this the op is left as it is.
const LARGEST_FACTOR: i64 = 4096;

type Parts = [Value; 2];

pub fn expand(b: &Builder, op: Op, kind: FftKind, lengths: &[i64]) -> Option<Value> {
    let (x, &n) = (op.operand(0), lengths.last()?);
    if x.shape().count() == 0 || op.result(0).shape().count() == 0 || lengths.iter().any(|&n| !is_smooth(n)) {
        return None;
    }
    let last = x.rank() - 1;
    let others = |x: Parts| (last + 1 - lengths.len()..last).fold(x, |x, axis| along(b, x, axis));
    let scaled = |x: Value| b.mul(x, b.like(x, 1.0 / lengths.iter().product::<i64>() as f64));
    // An inverse transform is a forward one with the parts exchanged.
    let [re, im] = match kind {
        FftKind::Fft => along(b, others([b.real(x), b.imag(x)]), last),
        FftKind::Ifft => {
            let [im, re] = along(b, others([b.imag(x), b.real(x)]), last);
            [re, im].map(scaled)
        }
        FftKind::Rfft => others(along(b, [x, b.like(x, 0.0)], last).map(|part| b.slice_axis(part, last, 0, n / 2 + 1))),
        FftKind::Irfft => {
            let whole = others([b.imag(x), b.real(x)]).map(|part| with_mirror_folded_in(b, part, n));
            return Some(scaled(along(b, whole, last)[1]));
        }
    };
    Some(b.complex(re, im))
}

fn is_smooth(mut n: i64) -> bool {
    for factor in 2..=LARGEST_FACTOR {
        while n % factor == 0 {
            n /= factor;
        }
    }
    n == 1
}

/// Half a spectrum as a whole one with the same real inverse: the bins that stand for two count twice.
fn with_mirror_folded_in(b: &Builder, half: Value, n: i64) -> Value {
    let last = half.rank() - 1;
    let bin = b.iota(&half.shape().with_element(Element::I64), last);
    let has_mirror = b.and(b.gt(bin, b.like_int(bin, 0)), b.lt(bin, b.like_int(bin, (n + 1) / 2)));
    let mut padding = Padding { low: vec![0; last + 1], high: vec![0; last + 1], interior: vec![0; last + 1] };
    padding.high[last] = n - half.dims()[last];
    b.pad(b.select(has_mirror, b.add(half, half), half), b.scalar(half.element(), 0.0), padding)
}

/// The matrix of `exp(-2 pi i row column / n)`.
fn roots(b: &Builder, dims: [i64; 2], n: i64, element: Element) -> Parts {
    let shape = Shape::new(&dims, Element::I64);
    let (size, half) = (b.full_int(&shape, n), b.full_int(&shape, n / 2));
    // Small angles are the more accurate.
    let turn = b.sub(b.rem(b.add(b.mul(b.iota(&shape, 0), b.iota(&shape, 1)), half), size), half);
    let angle = b.mul(b.convert(turn, element), b.full(&shape.with_element(element), -TAU / n as f64));
    [b.cos(angle), b.sin(angle)]
}

fn product(b: &Builder, [x, y]: Parts, [u, v]: Parts, times: impl Fn(Value, Value) -> Value) -> Parts {
    [b.sub(times(x, u), times(y, v)), b.add(times(x, v), times(y, u))]
}

fn along(b: &Builder, x: Parts, axis: usize) -> Parts {
    let mut exchange: Vec<usize> = (0..x[0].rank()).collect();
    exchange.swap(axis, x[0].rank() - 1);
    let turned = x.map(|part| b.transpose(part, &exchange));
    let (dims, n) = (turned[0].dims(), x[0].dims()[axis]);
    let lines = turned.map(|part| b.reshape(part, &[part.shape().count() / n, n]));
    of_lines(b, lines).map(|part| b.transpose(b.reshape(part, &dims), &exchange))
}

/// Transforms each row of a matrix.
fn of_lines(b: &Builder, x: Parts) -> Parts {
    let (lines, n, element) = (x[0].dims()[0], x[0].dims()[1], x[0].element());
    let Some(rows) = (2..=n.isqrt()).rev().find(|rows| n > SHORT_LINE && n % rows == 0) else {
        let dims = DotDims { lhs_contracting: vec![1], rhs_contracting: vec![0], ..DotDims::default() };
        return product(b, x, roots(b, [n, n], n, element), |x, y| b.dot(x, y, dims.clone()));
    };
    let dims = [lines, rows, n / rows];
    let twiddles = roots(b, [rows, n / rows], n, element).map(|part| b.broadcast(part, &dims, &[1, 2]));
    let twiddled = product(b, along(b, x.map(|part| b.reshape(part, &dims)), 1), twiddles, |x, y| b.mul(x, y));
    along(b, twiddled, 2).map(|part| b.reshape(b.transpose(part, &[0, 2, 1]), &[lines, n]))
}
