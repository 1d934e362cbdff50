//! Numbers that may have an imaginary part, so that one algorithm serves real and complex data.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Number, Variable};

#[derive(Clone, Copy)]
pub struct Complex<'a> {
    pub re: Number<'a>,
    /// `None` is a zero that costs nothing.
    pub im: Option<Number<'a>>,
}

#[derive(Clone, Copy)]
pub struct ComplexVariable<'a> {
    re: Variable<'a>,
    im: Option<Variable<'a>>,
}

impl<'a> ComplexVariable<'a> {
    pub fn get(self) -> Complex<'a> {
        Complex { re: self.re.get(), im: self.im.map(Variable::get) }
    }

    pub fn set(self, value: Complex<'a>) {
        self.re.set(value.re);
        if let Some(im) = self.im {
            im.set(value.imaginary());
        }
    }
}

impl<'a> From<Number<'a>> for Complex<'a> {
    fn from(re: Number<'a>) -> Self {
        Self { re, im: None }
    }
}

impl<'a> Complex<'a> {
    pub fn new(re: Number<'a>, im: Number<'a>) -> Self {
        Self { re, im: Some(im) }
    }

    pub fn variable(self) -> ComplexVariable<'a> {
        ComplexVariable { re: self.re.variable(), im: self.im.map(Number::variable) }
    }

    pub fn imaginary(self) -> Number<'a> {
        self.im.unwrap_or_else(|| self.re.like(0.0))
    }

    pub fn map(self, change: impl Fn(Number<'a>) -> Number<'a>) -> Self {
        Self { re: change(self.re), im: self.im.map(change) }
    }

    fn zip(self, other: Self, combine: impl Fn(Number<'a>, Number<'a>) -> Number<'a>) -> Self {
        Self {
            re: combine(self.re, other.re),
            im: self.im.or(other.im).map(|_| combine(self.imaginary(), other.imaginary())),
        }
    }

    pub fn splat(self, lanes: i64) -> Self {
        self.map(|part| part.splat(lanes))
    }

    pub fn select(condition: Number<'a>, yes: Self, no: Self) -> Self {
        yes.zip(no, |yes, no| condition.select(yes, no))
    }

    /// Zero elsewhere.
    pub fn only_where(self, condition: Number<'a>) -> Self {
        self.map(|part| condition.select(part, 0.0))
    }

    pub fn conjugate(self) -> Self {
        Self { im: self.im.map(Neg::neg), ..self }
    }

    pub fn times_minus_i(self) -> Self {
        Self::new(self.imaginary(), -self.re)
    }

    pub fn scaled(self, factor: Number<'a>) -> Self {
        self.map(|part| part * factor)
    }

    /// `self + x y`.
    pub fn plus_product(self, x: Self, y: Self) -> Self {
        let add = |sum: Option<Number<'a>>, (x, y): (Number<'a>, Number<'a>)| {
            Some(sum.map_or_else(|| x * y, |sum| x.mul_add(y, sum)))
        };
        let re = x.re.mul_add(y.re, self.re);
        Self {
            re: x.im.zip(y.im).map_or(re, |(x, y)| (-x).mul_add(y, re)),
            im: [y.im.map(|im| (x.re, im)), x.im.map(|im| (im, y.re))].into_iter().flatten().fold(self.im, add),
        }
    }

    /// `self - x y`.
    pub fn minus_product(self, x: Self, y: Self) -> Self {
        self.plus_product(-x, y)
    }

    /// `|re| + |im|`, by which LAPACK chooses pivots.
    pub fn norm1(self) -> Number<'a> {
        self.im.map_or_else(|| self.re.abs(), |im| self.re.abs() + im.abs())
    }

    pub fn largest_part(self) -> Number<'a> {
        self.im.map_or_else(|| self.re.abs(), |im| self.re.abs().at_least(im.abs()))
    }

    pub fn norm_squared(self) -> Number<'a> {
        self.im.map_or_else(|| self.re * self.re, |im| im.mul_add(im, self.re * self.re))
    }

    pub fn reciprocal(self) -> Self {
        Self::from(self.re.like(1.0)) / self
    }
}

impl Add for Complex<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Complex<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, Sub::sub)
    }
}

impl Neg for Complex<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Mul for Complex<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        match (self.im, other.im) {
            (Some(x), Some(y)) => Self::new(self.re.mul_add(other.re, -(x * y)), self.re.mul_add(y, x * other.re)),
            (_, None) => self.scaled(other.re),
            (None, _) => other.scaled(self.re),
        }
    }
}

impl Div for Complex<'_> {
    type Output = Self;
    fn div(self, divisor: Self) -> Self {
        if divisor.im.is_none() {
            return self.map(|part| part / divisor.re);
        }
        let (scale, _) = divisor.largest_part().normalising_powers();
        let divisor = divisor.scaled(scale);
        self.scaled(scale).mul(divisor.conjugate()).map(|part| part / divisor.norm_squared())
    }
}
