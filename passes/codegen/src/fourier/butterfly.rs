//! Short discrete Fourier transforms as straight-line code.

use std::f64::consts::TAU;

use crate::formulas::Complex;

/// The forward transform of a power of two, or an odd number, of points.
pub fn transform<'a>(x: &[Complex<'a>]) -> Vec<Complex<'a>> {
    match x.len() {
        1 => x.to_vec(),
        n if n % 2 == 0 => by_halves(x),
        _ => by_symmetry(x),
    }
}

fn by_halves<'a>(x: &[Complex<'a>]) -> Vec<Complex<'a>> {
    let n = x.len();
    let [even, odd] = [0, 1].map(|first| transform(&x[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
    let combine = |k: usize| {
        let (quarter, rest) = (4 * k / n, 4 * k % n);
        let turned = if quarter == 1 { odd[k].times_minus_i() } else { odd[k] };
        if rest == 0 {
            return (even[k] + turned, even[k] - turned);
        }
        // With the cosine factored out, the twiddle and the butterfly are six multiply-adds.
        let angle = TAU * rest as f64 / (4 * n) as f64;
        let sheared = plus_multiple(turned, angle.tan(), turned.times_minus_i());
        (plus_multiple(even[k], angle.cos(), sheared), plus_multiple(even[k], -angle.cos(), sheared))
    };
    let (low, high): (Vec<_>, Vec<_>) = (0..n / 2).map(combine).unzip();
    [low, high].concat()
}

/// Points `j` and `n - j` share their cosines and sines, and so do the outputs `k` and `n - k`.
fn by_symmetry<'a>(x: &[Complex<'a>]) -> Vec<Complex<'a>> {
    let n = x.len();
    let (sums, differences): (Vec<_>, Vec<_>) = (1..=n / 2).map(|j| (x[j] + x[n - j], x[j] - x[n - j])).unzip();
    let mut output = vec![sums.iter().fold(x[0], |total, &sum| total + sum); n];
    for k in 1..=n / 2 {
        let angle = |index: usize| {
            let turns = ((index + 1) * k + n / 2) % n;
            TAU * (turns as f64 - (n / 2) as f64) / n as f64
        };
        let even = (0..n / 2).fold(x[0], |total, index| plus_multiple(total, angle(index).cos(), sums[index]));
        let first = differences[0].map(|part| part * angle(0).sin());
        let odd = (1..n / 2).fold(first, |total, index| plus_multiple(total, angle(index).sin(), differences[index]));
        (output[k], output[n - k]) = (even + odd.times_minus_i(), even - odd.times_minus_i());
    }
    output
}

fn plus_multiple<'a>(sum: Complex<'a>, factor: f64, x: Complex<'a>) -> Complex<'a> {
    sum.plus_product(x.re.like(factor).into(), x)
}
