//! Complex arithmetic and elementary functions on (real, imaginary) pairs of f32 or f64.
//!
//! Each component is good to a few ulps from the subnormals to the largest finite numbers. Branch cuts follow the sign
//! of zero, as in C. The inverse functions use Kahan's formulas ("Branch Cuts for Complex Elementary Functions").

use std::f64::consts::{FRAC_PI_2, LN_2};
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::elementary::{self, exp_factors};
use super::term::Term;

#[derive(Clone, Copy)]
pub struct Complex {
    pub re: Term,
    pub im: Term,
}

fn complex(re: Term, im: Term) -> Complex {
    Complex { re, im }
}

/// `sqrt(x^2 + y^2)`, scaled by a power of two where a square would overflow or vanish.
fn hypot(x: Term, y: Term) -> Term {
    let (limit, step) = x.by_precision((2f64.powi(45), 2f64.powi(90)), (2f64.powi(400), 2f64.powi(600)));
    let larger = x.abs().max(y.abs());
    let (is_huge, is_tiny) = (larger.gt(limit), larger.lt(1.0 / limit));
    let scale = |down: f64| x.like(1.0).except(is_huge, down).except(is_tiny, 1.0 / down);
    let factor = scale(1.0 / step);
    let (u, v) = (x * factor, y * factor);
    (u.fma(u, v * v).sqrt() * scale(step)).except(x.is_infinite() | y.is_infinite(), f64::INFINITY)
}

/// `log(hypot(x, y))`, where `excess` is `|x| - 1` without rounding error.
fn log_hypot(x: Term, y: Term, excess: Term) -> Term {
    let (larger, smaller) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    let ratio = (smaller / larger).except(smaller.eq(larger), 1.0);
    let square_minus_one = excess.fma(excess, y.fma(y, excess + excess));
    let near_one = square_minus_one.gt(-0.5) & square_minus_one.lt(3.0);
    let rest = 0.5 * near_one.select(square_minus_one, ratio * ratio).log1p();
    near_one.select(rest, larger.log() + rest).except(x.is_infinite() | y.is_infinite(), f64::INFINITY)
}

impl Complex {
    pub fn real(re: Term) -> Self {
        complex(re, re.like(0.0))
    }

    fn constant(self, re: f64, im: f64) -> Self {
        complex(self.re.like(re), self.re.like(im))
    }

    pub fn except(self, condition: Term, other: Self) -> Self {
        complex(self.re.except(condition, other.re), self.im.except(condition, other.im))
    }

    pub fn conj(self) -> Self {
        complex(self.re, -self.im)
    }

    pub fn scale(self, factor: f64) -> Self {
        complex(self.re * factor, self.im * factor)
    }

    /// `i conj(z)`, which turns the circular functions into the hyperbolic ones and back.
    fn swap(self) -> Self {
        complex(self.im, self.re)
    }

    fn times_i(self) -> Self {
        complex(-self.im, self.re)
    }

    fn is_zero(self) -> Term {
        self.re.eq(0.0) & self.im.eq(0.0)
    }

    fn is_infinite(self) -> Term {
        self.re.is_infinite() | self.im.is_infinite()
    }

    pub fn abs(self) -> Term {
        hypot(self.re, self.im)
    }

    pub fn sign(self) -> Self {
        let size = self.abs();
        complex(self.re / size, self.im / size).except(size.eq(0.0), self)
    }

    /// A cheaper division, in which NaN spreads from one part to the other as it does in the full one.
    pub fn divide_by_real(self, divisor: Term) -> Self {
        let Complex { re: x, im: y } = self;
        let is_special = (self.is_infinite() & !x.is_finite() & !y.is_finite()) | divisor.eq(0.0);
        let spread = complex(x + y * 0.0, y - x * 0.0).except(is_special, self);
        complex(spread.re / divisor, spread.im / divisor)
    }

    pub fn square(self) -> Self {
        let Complex { re: x, im: y } = self;
        let cancels = x.is_finite() & x.abs().eq(y.abs());
        complex(((x - y) * (x + y)).except(cancels, 0.0), 2.0 * (x * y))
    }

    pub fn sqrt(self) -> Self {
        let Complex { re: x, im: y } = self;
        let (limit, step) = x.by_precision((2f64.powi(60), 2f64.powi(30)), (2f64.powi(500), 2f64.powi(60)));
        let larger = x.abs().max(y.abs());
        let (is_huge, is_tiny) = (larger.gt(limit), larger.lt(1.0 / limit));
        let scale = |down: f64| x.like(1.0).except(is_huge, down).except(is_tiny, 1.0 / down);
        let factor = scale(1.0 / (step * step));
        let (u, v) = (x.abs() * factor, y * factor);
        let major = ((u + hypot(u, v)) * 0.5).sqrt() * scale(step);
        let minor = (y.abs() / (major + major)).except(major.eq(0.0), 0.0).except(y.is_infinite(), f64::INFINITY);
        let left = x.lt(0.0);
        complex(left.select(minor, major), left.select(major, minor).with_sign_of(y))
    }

    pub fn rsqrt(self) -> Self {
        let (root, size) = (self.sqrt(), self.abs());
        complex(root.re / size, -root.im / size)
            .except(self.is_infinite(), self.constant(0.0, 0.0))
            .except(self.is_zero(), self.constant(f64::INFINITY, f64::NAN))
    }

    pub fn cbrt(self) -> Self {
        let (size, angle) = (self.abs().cbrt(), self.im.atan2(self.re) / 3.0);
        complex(size * angle.cos(), size * angle.sin())
    }

    pub fn exp(self) -> Self {
        let Complex { re: x, im: y } = self;
        let (first, second) = exp_factors(x);
        complex((first * y.cos()) * second, ((first * y.sin()) * second).except(y.eq(0.0), y))
    }

    pub fn exp2(self) -> Self {
        let (size, angle) = (self.re.exp2(), self.im * LN_2);
        complex(size * angle.cos(), (size * angle.sin()).except(angle.eq(0.0), angle))
    }

    pub fn expm1(self) -> Self {
        let Complex { re: x, im: y } = self;
        let (exponential, half_sine) = (self.exp(), (y * 0.5).sin());
        let small = x.expm1() * y.cos() - 2.0 * (half_sine * half_sine);
        complex(small.except(x.gt(1.0), exponential.re - 1.0), exponential.im)
    }

    pub fn log(self) -> Self {
        let (x, y) = (self.re.abs(), self.im.abs());
        let larger = x.max(y);
        complex(log_hypot(larger, x.min(y), larger - 1.0), self.im.atan2(self.re))
    }

    pub fn log1p(self) -> Self {
        let Complex { re: x, im: y } = self;
        complex(log_hypot(x + 1.0, y, x.except(x.lt(-1.0), -2.0 - x)), y.atan2(x + 1.0))
    }

    pub fn logistic(self) -> Self {
        let one = self.constant(1.0, 0.0);
        let left = self.re.lt(0.0);
        let small = (-self).except(left, self).exp();
        one.except(left, small) / (one + small)
    }

    pub fn pow(self, exponent: Self) -> Self {
        let (size, angle) = (self.abs(), self.im.atan2(self.re));
        let is_real = exponent.im.eq(0.0);
        let length = size.pow(exponent.re) * (-exponent.im * angle).exp();
        let turn = exponent.re * angle + (exponent.im * size.log()).except(is_real, 0.0);
        let is_one = self.re.eq(1.0) & self.im.eq(0.0);
        complex(length * turn.cos(), (length * turn.sin()).except(turn.eq(0.0), turn))
            .except(self.is_zero() & exponent.re.gt(0.0), self.constant(0.0, 0.0))
            .except(exponent.is_zero() | is_one, self.constant(1.0, 0.0))
    }

    /// `-i log((x + i y) / sqrt(x^2 + y^2))`, where `self` is `y`.
    pub fn atan2(self, x: Self) -> Self {
        -((x + self.times_i()) / (x * x + self * self).sqrt()).log().times_i()
    }

    /// `(a cosh(x), b sinh(x))`, which overflows only if the products do, and keeps exact zeros.
    fn hyperbolic_products(x: Term, a: Term, b: Term) -> (Term, Term) {
        let near_overflow = x.abs().gt(x.by_precision(88.0, 709.0));
        let t = x.abs().except(near_overflow, x.abs() * 0.5).expm1();
        let e = t + 1.0;
        let sinh = (0.5 * (t + t / e)).except(near_overflow, 0.5 * e);
        let cosh = 0.5 * e + 0.5 / e;
        let rest = near_overflow.select(e, 1.0);
        (((a * cosh) * rest).except(a.eq(0.0), a), ((b * sinh) * rest).except(b.eq(0.0), b).negate_if(x.is_negative()))
    }

    pub fn sinh(self) -> Self {
        let (im, re) = Self::hyperbolic_products(self.re, self.im.sin(), self.im.cos());
        complex(re, im)
    }

    pub fn cosh(self) -> Self {
        let (re, im) = Self::hyperbolic_products(self.re, self.im.cos(), self.im.sin());
        complex(re, im)
    }

    pub fn tanh(self) -> Self {
        let Complex { re: x, im: y } = self;
        let (t, s) = (y.tan(), elementary::sinh(x));
        let secant_squared = t.fma(t, 1.0);
        let denominator = (secant_squared * s).fma(s, 1.0);
        let near = complex(secant_squared * s.fma(s, 1.0).sqrt() * s / denominator, t / denominator);
        let decay = (-2.0 * x.abs()).exp();
        let far = complex(x.like(1.0).with_sign_of(x), (4.0 * t / secant_squared * decay).except(x.is_infinite(), 0.0));
        near.except(x.abs().gt(x.by_precision(10.0, 20.0)), far)
    }

    pub fn sin(self) -> Self {
        self.swap().sinh().swap()
    }

    pub fn cos(self) -> Self {
        self.times_i().cosh()
    }

    pub fn tan(self) -> Self {
        self.swap().tanh().swap()
    }

    /// `(k, m)` such that `asin(z) = atan2(re, k) + i m` and `acos(z) = atan2(k, re) - i m`.
    pub fn asin_acos_kernel(self) -> Self {
        let (x, y) = (self.re.abs(), self.im.abs());
        let (below, above) = (complex(1.0 - x, y).sqrt(), complex(1.0 + x, y).sqrt());
        let k = below.re.fma(above.re, below.im * above.im);
        let m = elementary::asinh(below.re.fma(above.im, below.im * above.re));
        let far = complex(y, complex(x, y).log().re + LN_2);
        let kernel = complex(k, m).except(x.max(y).gt(elementary::large(x)) | self.is_infinite(), far);
        complex(kernel.re, kernel.im.with_sign_of(self.im))
    }

    pub fn asin(self) -> Self {
        let kernel = self.asin_acos_kernel();
        complex(self.re.atan2(kernel.re), kernel.im)
    }

    pub fn acos(self) -> Self {
        let kernel = self.asin_acos_kernel();
        complex(kernel.re.atan2(self.re), -kernel.im)
    }

    pub fn asinh(self) -> Self {
        self.swap().asin().swap()
    }

    pub fn acosh(self) -> Self {
        let angle = self.acos();
        complex(angle.im.abs(), angle.re.with_sign_of(self.im))
    }

    pub fn atanh(self) -> Self {
        let (x, y) = (self.re.abs(), self.im.abs());
        let gap = 1.0 - x;
        let near_re = 0.25 * (4.0 * x / gap.fma(gap, y * y)).log1p();
        let beside_pole = gap.eq(0.0) & y.lt(1.0 / elementary::large(x));
        let near = complex(
            near_re.except(beside_pole, 0.5 * (LN_2 - y.log())),
            0.5 * (y + y).atan2(gap.fma(1.0 + x, -(y * y))),
        );
        let half_size = hypot(0.5 * x, 0.5 * y);
        let far = complex(((0.25 * x / half_size) / half_size).except(self.is_infinite(), 0.0), x.like(FRAC_PI_2));
        let result = near.except(x.max(y).gt(elementary::large(x).powi(2)) | self.is_infinite(), far);
        complex(result.re.with_sign_of(self.re), result.im.with_sign_of(self.im))
    }

    pub fn atan(self) -> Self {
        self.swap().atanh().swap()
    }
}

impl Neg for Complex {
    type Output = Self;
    fn neg(self) -> Self {
        complex(-self.re, -self.im)
    }
}

impl Add for Complex {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        complex(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Complex {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        complex(self.re - other.re, self.im - other.im)
    }
}

impl Mul for Complex {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

impl Div for Complex {
    type Output = Self;

    /// Smith's method, with C's answers where it would give NaN for a zero or an infinity.
    fn div(self, divisor: Self) -> Self {
        let flip = divisor.re.abs().lt(divisor.im.abs());
        let Complex { re: a, im: b } = self.except(flip, self.swap());
        let Complex { re: c, im: d } = divisor.except(flip, divisor.swap());
        let ratio = d / c;
        let denominator = c + d * ratio;
        let quotient = complex((a + b * ratio) / denominator, ((b - a * ratio) / denominator).negate_if(flip));

        let is_finite = |z: Self| z.re.is_finite() & z.im.is_finite();
        let direction = |z: Self| {
            let [re, im] = [z.re, z.im].map(|x| x.is_infinite().select(x.like(1.0), 0.0).with_sign_of(x));
            complex(re, im)
        };
        let infinity = a.like(f64::INFINITY).with_sign_of(divisor.re);
        let special = quotient
            .except(is_finite(self) & divisor.is_infinite(), (self * direction(divisor).conj()).scale(0.0))
            .except(self.is_infinite() & is_finite(divisor), (direction(self) * divisor.conj()).scale(f64::INFINITY))
            .except(divisor.is_zero(), complex(self.re * infinity, self.im * infinity));
        quotient.except(quotient.re.is_nan() & quotient.im.is_nan(), special)
    }
}
