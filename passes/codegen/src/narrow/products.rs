//! The instructions that multiply. Every operand is a vector of 32-bit lanes, each holding one step's depth.

use hloc_dialects::ir::{Attr, Element, Type, Value};
use hloc_dialects::ops::narrow::Product;

use super::Nest;
use crate::builder::{Code, lanes_of};

fn as_parts(b: &Code, x: Value, bits: u32) -> Value {
    b.bitcast(x, Type::vector(lanes_of(x.ty()) * 32 / i64::from(bits), Type::integer(bits)))
}

/// `x`, in a register as it is. LLVM would else regroup a chain of integer sums into a tree that spills.
fn pinned(b: &Code, x: Value) -> Value {
    if b.target().is_x86() { through_register(b, x, &[]) } else { x }
}

/// `x` on x86, computed in the order of these calls and before any later load. LLVM's own order can spill.
pub fn finished(b: &Code, x: Value) -> Value {
    through_register(b, x, &[("has_side_effects", Attr::unit())])
}

fn through_register(b: &Code, x: Value, more: &[(&'static str, Attr)]) -> Value {
    let attrs = [("asm_string", Attr::string("")), ("constraints", Attr::string("=v,0"))];
    b.op("llvm.inline_asm", &[x], &[x.ty()], &[&attrs, more].concat()).result(0)
}

/// `pmaddwd`, or the same in plain ops.
fn multiply_pairs(b: &Code, x: Value, y: Value) -> Value {
    let (target, ty) = (b.target(), x.ty());
    let name = match target.vector_bits {
        512 if target.has_feature("avx512bw") => "llvm.x86.avx512.pmaddw.d.512",
        256 if target.has_feature("avx2") => "llvm.x86.avx2.pmadd.wd",
        128 if target.is_x86() => "llvm.x86.sse2.pmadd.wd",
        _ => {
            let [x, y] = [x, y].map(|pairs| b.sext(as_parts(b, pairs, 16), Type::integer(32)));
            let products = b.mul(x, y);
            let every_other = |first: i32| (0..lanes_of(ty) as i32).map(|lane| 2 * lane + first).collect::<Vec<_>>();
            return b
                .add(b.shuffle(products, products, &every_other(0)), b.shuffle(products, products, &every_other(1)));
        }
    };
    b.intrinsic(name, &[as_parts(b, x, 16), as_parts(b, y, 16)], ty)
}

/// `pmaddubsw`, on unsigned bytes and signed ones.
pub fn multiply_byte_pairs(b: &Code, factors: [Value; 2]) -> Value {
    let count = lanes_of(factors[0].ty());
    let (bytes, name) = match b.target().vector_bits.min(8 * count) {
        512 => (64, "llvm.x86.avx512.pmaddubs.w.512"),
        256 => (32, "llvm.x86.avx2.pmadd.ub.sw"),
        _ => (16, "llvm.x86.ssse3.pmadd.ub.sw.128"),
    };
    let part = |at: i64| {
        b.intrinsic(name, &factors.map(|x| b.subvector(x, at, bytes)), Type::vector(bytes / 2, Type::integer(16)))
    };
    b.concatenate(&(0..count).step_by(bytes as usize).map(part).collect::<Vec<_>>())
}

impl Nest<'_> {
    /// With `pmaddubsw`, `sum` has 16-bit lanes, and [`widen_short_sums`] must follow.
    pub(super) fn multiply_add(&self, b: &Code, x: Value, weights: Value, sum: Value) -> Value {
        let (bytes, bits) = (|words: Value| as_parts(b, words, 8), b.target().vector_bits);
        let is_signed = self.activation_element() == Element::I8;
        match self.packing.product {
            Product::Float => b.fma(x, weights, sum),
            Product::Pairs => add_pairs(b, x, weights, sum),
            Product::Quads if b.target().is_x86() => {
                let [unsigned, signed] = self.by_sign(b, x, weights);
                b.intrinsic(&format!("llvm.x86.avx512.vpdpbusd.{bits}"), &[sum, unsigned, signed], sum.ty())
            }
            Product::Quads => {
                let name = if is_signed { "llvm.aarch64.neon.sdot" } else { "llvm.aarch64.neon.udot" };
                b.intrinsic(name, &[sum, bytes(weights), bytes(x)], sum.ty())
            }
            Product::Short | Product::Bytes => pinned(b, b.add(sum, self.multiply_bytes(b, x, weights))),
        }
    }

    /// The one of `x` and `weights` that is unsigned, then the other.
    fn by_sign(&self, b: &Code, x: Value, weights: Value) -> [Value; 2] {
        let has_sign = self.activation_element() == Element::I8 && !self.packing.is_signed;
        let ordered = if has_sign { [weights, x] } else { [x, weights] };
        ordered.map(|words| as_parts(b, words, 8))
    }

    pub(super) fn multiply_bytes(&self, b: &Code, x: Value, weights: Value) -> Value {
        multiply_byte_pairs(b, self.by_sign(b, x, weights))
    }
}

pub fn add_pairs(b: &Code, x: Value, y: Value, sum: Value) -> Value {
    pinned(b, b.add(sum, multiply_pairs(b, x, y)))
}

pub fn widen_short_sums(b: &Code, short: Value, sum: Value) -> Value {
    add_pairs(b, b.bitcast(short, sum.ty()), b.int(0x0001_0001, sum.ty()), sum)
}
