//! `hloc.narrow_contract`: a contraction whose weights stay in their stored type until they are in a register.
//!
//! It has the strides of a [`Contraction`]. Its kept axes are in the order batch, rows, columns, and its depth axes
//! begin with those that number the groups. Its operands are the activations, the weights' codes, their sides (scales
//! and zero points, which are constant over a group), perhaps a scale for each row and group, perhaps
//! [`Limits`] as `[batch, group, long run]`, and the inputs of the epilogue.
//! The first region is that epilogue. The second turns a code and the sides into a weight, and may return a
//! second value, which scales the sum of the whole group:
//!
//! ```mlir
//! %y = "hloc.narrow_contract"(%x, %codes, %scales) ({
//! ^bb0(%sum: tensor<f32>):
//!   stablehlo.return %sum : tensor<f32>
//! }, {
//! ^bb0(%code: tensor<i8>, %scale: tensor<f32>):
//!   %0 = stablehlo.convert %code : (tensor<i8>) -> tensor<f32>
//!   stablehlo.return %0, %scale : tensor<f32>, tensor<f32>
//! }) {plan = {product = "float", bits = 4, ...}, sizes = ..., strides = ...}
//! ```

use super::contraction::{Axis, Contraction, ceil_div, count};
use crate::ir::{Attr, Op};

pub const CODES: usize = 1;
pub const FIRST_SIDE: usize = 2;
/// Longer sums in 16 bits would save little more.
pub const MOST_SHORT_STEPS: i64 = 8;
/// The steps that [`Product::Bytes`] sums in 16 bits. Its groups are whole long runs.
pub const LONG_RUN: i64 = 8;
pub const SHORT_RUN: i64 = LONG_RUN / 2;
/// Its codes are unsigned, and such a sum is of their distances from this one.
pub const MIDDLE_CODE: i64 = 128;

/// How activations meet weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    Float,
    /// Two 16-bit products in each lane, as in `pmaddwd`.
    Pairs,
    /// Four products of bytes in each lane, as in `vpdpbusd` and `sdot`.
    Quads,
    /// `pmaddubsw`, on factors too small to saturate it. Its results are summed in 16 bits for as long as they fit.
    Short,
    /// `pmaddubsw` on whole constant bytes. The activations that could overflow it are found as they arrive, and set aside.
    Bytes,
}

const PRODUCTS: [(Product, &str); 5] = [
    (Product::Float, "float"),
    (Product::Pairs, "pairs"),
    (Product::Quads, "quads"),
    (Product::Short, "short"),
    (Product::Bytes, "bytes"),
];

impl Product {
    /// How much depth one instruction sums.
    pub fn depth(self) -> i64 {
        match self {
            Self::Float => 1,
            Self::Pairs => 2,
            Self::Quads | Self::Short | Self::Bytes => 4,
        }
    }
}

/// For one long run of [`Product::Bytes`]: what the squares of the activations may add up to, so that a sum in 16 bits
/// cannot overflow in any column. A 16-bit lane takes the first or the second half of each step, and has a limit of its own.
/// These are for the two short runs, and then twice for the long one.
pub struct Limits(pub [[u16; 2]; Self::WORDS as usize]);

impl Limits {
    pub const WORDS: i64 = 4;

    /// From the largest sums of squares of the codes' distances. By Cauchy and Schwarz, a sum of products is at most
    /// the root of that times the limit.
    pub fn new([first, second, long]: [[u32; 2]; 3]) -> Self {
        // A saturated sum of squares must be over the limit.
        let limit = |squares: u32| ((i16::MAX as u32).pow(2) / squares.max(1)).min(u32::from(u16::MAX) - 1) as u16;
        Self([first, second, long, long].map(|halves| halves.map(limit)))
    }
}

/// Codes in panels, as `[batch, panel, group, word, column]`. A word holds a run of one column's codes, and each group
/// is padded to whole words. Nothing here depends on the rows, so all uses of a constant share its panels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    pub product: Product,
    /// The columns of a panel.
    pub width: i64,
    /// Of a stored code.
    pub bits: i64,
    /// The codes in a word.
    pub run: i64,
    /// What is added to a code before it is stored.
    pub bias: i64,
    /// Whether stored integers are signed.
    pub is_signed: bool,
}

impl Packing {
    pub fn word_bytes(&self) -> i64 {
        self.bits * self.run / 8
    }

    /// Where code `index` starts in its word. Nibbles are dealt out so that a shift and a mask give one product's.
    pub fn bit_of(&self, index: i64) -> i64 {
        let depth = self.product.depth();
        if self.bits == 4 { index / depth * 4 + index % depth * (32 / depth) } else { index * self.bits }
    }

    pub fn panel_bytes(&self, roles: &Roles) -> i64 {
        count(roles.groups) * ceil_div(count(roles.within), self.run) * self.width * self.word_bytes()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub packing: Packing,
    pub row_axes: usize,
    pub column_axes: usize,
    pub group_axes: usize,
    /// The operands that are in panels already, whose strides no longer count. A side's are `[batch, panel, group, column]`.
    pub packed: Vec<i64>,
    /// For integer products: a weight is its stored code less this.
    pub zero: i64,
    pub has_row_scale: bool,
    /// For [`Product::Short`], how many of its results fit in 16 bits.
    pub short_steps: i64,
}

pub struct Roles<'a> {
    pub batch: &'a [Axis],
    pub rows: &'a [Axis],
    pub columns: &'a [Axis],
    pub groups: &'a [Axis],
    /// The depth of one group.
    pub within: &'a [Axis],
}

impl Plan {
    pub fn of(op: Op) -> Option<Self> {
        let fields = op.attr("plan")?;
        let int = |name| fields.get(name)?.as_int();
        let product = fields.get("product")?.as_str()?;
        let [row_axes, column_axes, group_axes] = fields.get("axes")?.as_ints()?.try_into().ok()?;
        let packing = Packing {
            product: PRODUCTS.iter().find(|(_, name)| *name == product)?.0,
            width: int("width")?,
            bits: int("bits")?,
            run: int("run")?,
            bias: int("bias")?,
            is_signed: fields.get("signed")?.as_bool()?,
        };
        Some(Self {
            packing,
            row_axes: row_axes.try_into().ok()?,
            column_axes: column_axes.try_into().ok()?,
            group_axes: group_axes.try_into().ok()?,
            packed: fields.get("packed")?.as_ints()?,
            zero: int("zero")?,
            has_row_scale: fields.get("row_scale")?.as_bool()?,
            short_steps: int("short_steps").unwrap_or(1).clamp(1, MOST_SHORT_STEPS),
        })
    }

    pub fn attr(&self) -> Attr {
        let Packing { product, width, bits, run, bias, is_signed } = self.packing;
        let product = PRODUCTS.iter().find(|(known, _)| *known == product).expect("every product is listed").1;
        Attr::dictionary(&[
            ("axes", Attr::ints(&[self.row_axes, self.column_axes, self.group_axes].map(|axes| axes as i64))),
            ("bias", Attr::int(bias)),
            ("bits", Attr::int(bits)),
            ("packed", Attr::ints(&self.packed)),
            ("product", Attr::string(product)),
            ("row_scale", Attr::bool(self.has_row_scale)),
            ("run", Attr::int(run)),
            ("short_steps", Attr::int(self.short_steps)),
            ("signed", Attr::bool(is_signed)),
            ("width", Attr::int(width)),
            ("zero", Attr::int(self.zero)),
        ])
    }

    pub fn is_packed(&self, operand: usize) -> bool {
        self.packed.contains(&(operand as i64))
    }

    pub fn roles<'a>(&self, nest: &'a Contraction) -> Roles<'a> {
        let (others, columns) = nest.axes.split_at(nest.axes.len() - self.column_axes);
        let (batch, rows) = others.split_at(others.len() - self.row_axes);
        let (groups, within) = nest.depth.split_at(self.group_axes);
        Roles { batch, rows, columns, groups, within }
    }
}
