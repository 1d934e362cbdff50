//! Floats of at most 8 bits as codes in a `ui8`, and rounding to fewer bits within a wider type.

use hloc_dialects::ir::Element;

use super::term::Term;

/// Which codes are not finite numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// The top exponent holds the infinities and the NaNs.
    Ieee,
    /// All ones is NaN.
    TopIsNan,
    /// What would be negative zero is NaN.
    NegativeZeroIsNan,
    None,
}

#[derive(Clone, Copy)]
pub struct Minifloat {
    exponent_bits: u64,
    mantissa_bits: u64,
    bias: u64,
    specials: Specials,
}

/// The numbers of exponent and of mantissa bits of f16, f32 or f64.
fn layout(element: Element) -> (u64, u64) {
    match element {
        Element::F64 => (11, 52),
        Element::F16 => (5, 10),
        _ => (8, 23),
    }
}

fn standard_bias(exponent_bits: u64) -> u64 {
    (1 << (exponent_bits - 1)) - 1
}

/// Adds to `bits` what makes dropping the `dropped` low ones round to nearest, ties to even.
fn prepare_rounding(bits: Term, dropped: u64) -> Term {
    bits + ((1 << (dropped - 1)) - 1u64) + ((bits >> dropped) & 1)
}

impl Minifloat {
    pub fn of(element: Element) -> Option<Self> {
        let (exponent_bits, mantissa_bits, bias, specials) = match element {
            Element::F4E2M1FN => (2, 1, 1, Specials::None),
            Element::F6E2M3FN => (2, 3, 1, Specials::None),
            Element::F6E3M2FN => (3, 2, 3, Specials::None),
            Element::F8E3M4 => (3, 4, 3, Specials::Ieee),
            Element::F8E4M3 => (4, 3, 7, Specials::Ieee),
            Element::F8E5M2 => (5, 2, 15, Specials::Ieee),
            Element::F8E4M3FN => (4, 3, 7, Specials::TopIsNan),
            Element::F8E8M0FNU => (8, 0, 127, Specials::TopIsNan),
            Element::F8E4M3FNUZ => (4, 3, 8, Specials::NegativeZeroIsNan),
            Element::F8E4M3B11FNUZ => (4, 3, 11, Specials::NegativeZeroIsNan),
            Element::F8E5M2FNUZ => (5, 2, 16, Specials::NegativeZeroIsNan),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, bias, specials })
    }

    /// 256, which no code has, for the type without a sign.
    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// This type has no sign, no zero and no subnormals.
    fn is_power_of_two(self) -> bool {
        self.mantissa_bits == 0
    }

    fn largest_code(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::TopIsNan => self.sign_bit() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit() - 1,
        }
    }

    fn smallest_normal(self) -> f64 {
        2f64.powi(1 - self.bias as i32)
    }

    fn smallest_subnormal(self) -> f64 {
        self.smallest_normal() / f64::from(1u32 << self.mantissa_bits)
    }

    /// The f32 that a code stands for.
    pub fn decode(self, code: Term) -> Term {
        let code = code.convert(Element::U32);
        let size = code & (self.sign_bit() - 1);
        let normal = ((size << (23 - self.mantissa_bits)) + ((127 - self.bias) << 23)).bitcast(Element::F32);
        let small = if self.is_power_of_two() {
            normal.like(2f64.powi(-127))
        } else {
            size.bitcast(Element::I32).convert(Element::F32) * self.smallest_subnormal()
        };
        let finite = normal.except(size.lt(1u64 << self.mantissa_bits), small);
        let top = self.largest_code();
        let value = match self.specials {
            Specials::Ieee => finite.except(size.gt(top), f64::NAN).except(size.eq(top + 1), f64::INFINITY),
            Specials::TopIsNan => finite.except(size.gt(top), f64::NAN),
            Specials::NegativeZeroIsNan => finite.except(code.eq(self.sign_bit()), f64::NAN),
            Specials::None => finite,
        };
        value.negate_if((code & self.sign_bit()).ne(0))
    }

    /// The code nearest to an f32 or f64. Overflow gives infinity, else NaN, else the largest number.
    pub fn encode(self, x: Term) -> Term {
        let (wide_exponent, wide_mantissa) = layout(x.element());
        let (size, dropped) = (x.abs(), wide_mantissa - self.mantissa_bits);
        let bits = size.bits();
        // The implicit bit, which is odd, decides ties when there is no mantissa.
        let rounded =
            if self.is_power_of_two() { bits + (1u64 << (dropped - 1)) } else { prepare_rounding(bits, dropped) };
        let normal = (rounded >> dropped) - ((standard_bias(wide_exponent) - self.bias) << self.mantissa_bits);
        let is_small = size.lt(self.smallest_normal());
        let small = if self.is_power_of_two() {
            size.gt(2f64.powi(-127))
        } else {
            (is_small.select(size, 0.0) * (1.0 / self.smallest_subnormal())).round().convert(Element::I32)
        };
        let code = normal.except(is_small, small.convert(bits.element()));

        let (top, sign_bit) = (self.largest_code(), self.sign_bit());
        let sign = (x.bits() >> (wide_exponent + wide_mantissa)) << (self.exponent_bits + self.mantissa_bits);
        let code = match self.specials {
            Specials::Ieee => code.min(top + 1).except(x.is_nan(), top + 1 + (1 << (self.mantissa_bits - 1))) | sign,
            Specials::TopIsNan if self.is_power_of_two() => code.min(top + 1).except(!x.gt(0.0), top + 1),
            Specials::TopIsNan => code.min(top + 1) | sign,
            Specials::NegativeZeroIsNan => (code | sign).except(code.eq(0), 0).except(code.gt(top), sign_bit),
            Specials::None => (code.min(top) | sign).except(x.is_nan(), sign_bit),
        };
        code.convert(Element::U8)
    }
}

/// `stablehlo.reduce_precision` of an f16, f32 or f64. What would be subnormal becomes zero.
pub fn reduce_precision(x: Term, exponent_bits: u64, mantissa_bits: u64) -> Term {
    let (wide_exponent, wide_mantissa) = layout(x.element());
    let mut bits = x.bits();
    if mantissa_bits < wide_mantissa {
        let dropped = wide_mantissa - mantissa_bits;
        bits = prepare_rounding(bits, dropped) & (u64::MAX << dropped);
    }
    if exponent_bits < wide_exponent {
        let (wide_bias, bias) = (standard_bias(wide_exponent), standard_bias(exponent_bits));
        let infinity = ((1 << wide_exponent) - 1u64) << wide_mantissa;
        let (exponent, zero) = (bits & infinity, bits & (1u64 << (wide_exponent + wide_mantissa)));
        bits = bits
            .except(exponent.gt((wide_bias + bias) << wide_mantissa), zero | infinity)
            .except(exponent.le((wide_bias - bias) << wide_mantissa), zero);
    }
    let instead_of_nan = if mantissa_bits == 0 { x.like(f64::INFINITY) } else { x };
    let is_nan = x.convert(x.by_precision(Element::F32, Element::F64)).is_nan();
    bits.bitcast(x.element()).except(is_nan, instead_of_nan)
}
