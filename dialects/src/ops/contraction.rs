//! `hloc.contract`: a dot or a convolution as a loop nest over flat buffers.
//!
//! Every buffer (the operands, then the results) is addressed by an offset plus one stride per axis, so layouts,
//! windows, groups and views are all just strides. At each point of the kept axes, the op sums `lhs * rhs` over the
//! depth axes, and its region turns that sum and the further operands into the results:
//!
//! ```mlir
//! %y = "hloc.contract"(%x, %w, %scale) ({
//! ^bb0(%sum: tensor<f32>, %s: tensor<f32>):
//!   %0 = stablehlo.multiply %sum, %s : tensor<f32>
//!   stablehlo.return %0 : tensor<f32>
//! }) {sizes = array<i64: 8, 32, 16>, depth = 1, offsets = array<i64: 0, 0, 0, 0>,
//!     strides = [array<i64: 16, 0, 1>, array<i64: 0, 1, 32>, array<i64: 0, 1, 0>, array<i64: 32, 1, 0>]}
//! ```
//!
//! With the `addend` attribute, the third operand is added to the sum first and has no block argument.

use super::Extent;
use crate::ir::{Attr, Op};
pub use crate::op::{CONTRACT, PACK, TRANSFORM};

pub const LHS: usize = 0;
pub const RHS: usize = 1;
pub const ADDEND: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: i64,
    /// In elements, one for each buffer.
    pub strides: Vec<i64>,
    /// How far it runs at run time: at least so far if it is kept, and exactly if it is summed.
    pub limit: Option<Extent>,
}

impl Axis {
    pub fn new(size: i64, strides: Vec<i64>) -> Self {
        Self { size, strides, limit: None }
    }

    /// The outer and the inner axis that together walk this one. `inner` divides the size.
    pub fn split(&self, inner: i64) -> (Axis, Axis) {
        let outer = Axis::new(self.size / inner, self.strides.iter().map(|s| s * inner).collect());
        (
            Axis { limit: self.limit.as_ref().map(|limit| limit.divided(inner)), ..outer },
            Axis::new(inner, self.strides.clone()),
        )
    }

    /// Whether, in `buffer`, this axis picks up exactly where `inner` ends.
    pub fn continues(&self, inner: &Axis, buffer: usize) -> bool {
        inner.limit.is_none() && self.strides[buffer] == inner.size * inner.strides[buffer]
    }
}

pub fn count(axes: &[Axis]) -> i64 {
    axes.iter().map(|axis| axis.size).product()
}

/// Every place in `buffer` that these axes reach from `start`, in order.
pub fn offsets(axes: &[Axis], buffer: usize, start: i64) -> Vec<i64> {
    axes.iter().fold(vec![start], |offsets, axis| {
        offsets.iter().flat_map(|offset| (0..axis.size).map(move |i| offset + i * axis.strides[buffer])).collect()
    })
}

/// Drops unit axes and joins the neighbours that are contiguous in all of `buffers`.
pub fn merge(axes: &[Axis], buffers: impl Iterator<Item = usize> + Clone) -> Vec<Axis> {
    let mut merged: Vec<Axis> = vec![];
    for axis in axes.iter().filter(|axis| axis.size != 1) {
        match merged.last_mut() {
            Some(outer) if buffers.clone().all(|buffer| outer.continues(axis, buffer)) => {
                let limit = outer.limit.as_ref().map(|limit| limit.stepped(axis.size, 0));
                *outer = Axis { size: outer.size * axis.size, strides: axis.strides.clone(), limit };
            }
            _ => merged.push(axis.clone()),
        }
    }
    merged
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    /// The axes that the results keep.
    pub axes: Vec<Axis>,
    /// The axes that are summed over.
    pub depth: Vec<Axis>,
    pub offsets: Vec<i64>,
}

impl Contraction {
    pub fn of(op: Op) -> Option<Self> {
        let sizes = op.attr("sizes")?.as_ints()?;
        let strides: Vec<Vec<i64>> =
            op.attr("strides")?.as_array()?.into_iter().map(Attr::as_ints).collect::<Option<_>>()?;
        let axis = |(index, &size): (usize, &i64)| {
            Some(Axis::new(size, strides.iter().map(|row| row.get(index).copied()).collect::<Option<_>>()?))
        };
        let mut axes: Vec<Axis> = sizes.iter().enumerate().map(axis).collect::<Option<_>>()?;
        let limits = op.attr("limits").and_then(Attr::as_array).unwrap_or_default();
        axes.iter_mut().zip(limits).for_each(|(axis, limit)| axis.limit = Extent::from_attr(limit));
        let depth = axes.split_off(axes.len().checked_sub(op.attr("depth")?.as_int()? as usize)?);
        Some(Self { axes, depth, offsets: op.attr("offsets")?.as_ints()? })
    }

    pub fn attrs(&self) -> Vec<(&'static str, Attr)> {
        let list = |field: &dyn Fn(&Axis) -> i64| Attr::ints(&self.all_axes().map(field).collect::<Vec<_>>());
        let strides: Vec<Attr> = (0..self.offsets.len()).map(|buffer| list(&|axis| axis.strides[buffer])).collect();
        let limits: Vec<Attr> = self.all_axes().map(|axis| Extent::attr(axis.limit.as_ref())).collect();
        let mut attrs = vec![
            ("sizes", list(&|axis| axis.size)),
            ("depth", Attr::int(self.depth.len() as i64)),
            ("strides", Attr::array(&strides)),
            ("offsets", Attr::ints(&self.offsets)),
        ];
        attrs.extend(self.all_axes().any(|axis| axis.limit.is_some()).then(|| ("limits", Attr::array(&limits))));
        attrs
    }

    pub fn all_axes(&self) -> impl Iterator<Item = &Axis> {
        self.axes.iter().chain(&self.depth)
    }

    pub fn multiply_adds(&self) -> f64 {
        self.all_axes().map(|axis| axis.size as f64).product()
    }

    /// The same nest over a new list of buffers, each a copy of the old one named.
    pub fn select(&self, buffers: &[usize]) -> Self {
        let pick = |values: &[i64]| buffers.iter().map(|&buffer| values[buffer]).collect();
        let each =
            |axes: &[Axis]| axes.iter().map(|axis| Axis { strides: pick(&axis.strides), ..axis.clone() }).collect();
        Self { axes: each(&self.axes), depth: each(&self.depth), offsets: pick(&self.offsets) }
    }
}

/// Where the tiles read the right operand from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    InPlace,
    /// Each block is copied into panels in the workspace.
    Packed,
    /// The operand is already in panels; its strides are those inside a panel.
    Prepacked,
}

const SOURCES: [(Source, &str); 3] =
    [(Source::InPlace, "in_place"), (Source::Packed, "packed"), (Source::Prepacked, "prepacked")];

/// How a contraction runs. Its kept axes are by now in the order: outer axes, row axes, the column axis.
///
/// Only `along_depth`, `lanes` and the depth blocks decide the order of the additions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub row_axes: usize,
    pub lanes: i64,
    /// Vectors run along the last depth axis instead of the columns.
    pub along_depth: bool,
    /// The sums that stay in registers.
    pub tile_rows: i64,
    pub tile_columns: i64,
    /// The part of the right operand that stays in cache: whole tiles of columns, `block_depth` steps of the depth
    /// axis `block_axis`, and all of the depth axes inside that one.
    pub block_columns: i64,
    pub block_axis: usize,
    pub block_depth: i64,
    /// Each strip of the left operand is copied into the workspace.
    pub pack_lhs: bool,
    pub rhs: Source,
    /// The result that holds the sums until the epilogue; without one they wait in the workspace.
    pub sums: Option<usize>,
    /// The most tasks worth starting.
    pub tasks: i64,
}

impl Schedule {
    pub fn of(op: Op) -> Option<Self> {
        let fields = op.attr("schedule")?;
        let int = |name| fields.get(name)?.as_int();
        let [tile_rows, tile_columns] = fields.get("tile")?.as_ints()?.try_into().ok()?;
        let [block_depth, block_columns] = fields.get("block")?.as_ints()?.try_into().ok()?;
        let rhs = fields.get("rhs")?.as_str()?;
        Some(Self {
            row_axes: int("row_axes")? as usize,
            lanes: int("lanes")?,
            along_depth: fields.get("along_depth").is_some(),
            tile_rows,
            tile_columns,
            block_columns,
            block_axis: int("block_axis")? as usize,
            block_depth,
            pack_lhs: fields.get("pack_lhs").is_some(),
            rhs: SOURCES.iter().find(|(_, name)| *name == rhs)?.0,
            sums: int("sums").map(|result| result as usize),
            tasks: int("tasks")?,
        })
    }

    pub fn attr(&self) -> Attr {
        let rhs = SOURCES.iter().find(|(source, _)| *source == self.rhs).expect("every source is listed").1;
        let mut fields = vec![
            ("row_axes", Attr::int(self.row_axes as i64)),
            ("lanes", Attr::int(self.lanes)),
            ("tile", Attr::ints(&[self.tile_rows, self.tile_columns])),
            ("block", Attr::ints(&[self.block_depth, self.block_columns])),
            ("block_axis", Attr::int(self.block_axis as i64)),
            ("rhs", Attr::string(rhs)),
            ("tasks", Attr::int(self.tasks)),
        ];
        fields.extend(self.along_depth.then(|| ("along_depth", Attr::unit())));
        fields.extend(self.pack_lhs.then(|| ("pack_lhs", Attr::unit())));
        fields.extend(self.sums.map(|result| ("sums", Attr::int(result as i64))));
        Attr::dictionary(&fields)
    }

    /// The outer axes, the row axes and the column axis.
    pub fn roles<'a>(&self, contraction: &'a Contraction) -> (&'a [Axis], &'a [Axis], &'a Axis) {
        let (column, others) = contraction.axes.split_last().expect("a scheduled contraction has a column axis");
        let (outer, rows) = others.split_at(others.len() - self.row_axes);
        (outer, rows, column)
    }

    /// How many steps of depth a whole block has.
    pub fn block_steps(&self, contraction: &Contraction) -> i64 {
        self.block_depth * count(&contraction.depth[self.block_axis + 1..])
    }

    pub fn depth_blocks(&self, contraction: &Contraction) -> i64 {
        let chunks = ceil_div(contraction.depth[self.block_axis].size, self.block_depth);
        count(&contraction.depth[..self.block_axis]) * chunks
    }
}

pub fn ceil_div(value: i64, by: i64) -> i64 {
    (value + by - 1) / by
}

pub fn round_up(value: i64, to: i64) -> i64 {
    ceil_div(value, to) * to
}

/// The matrices of an `hloc.transform`, row by row, for the two axes of its tiles.
///
/// Its kept axes end with the two axes of a result tile and the axis that fills the vectors. A source tile has the
/// same two strides, and as many entries as the matrices have columns. With two more operands and depth axes, each
/// result that is not finite is replaced by the contraction of those operands.
pub fn transform_matrices(op: Op) -> Option<[Vec<Vec<f64>>; 2]> {
    let rows = |matrix: Attr| {
        let literal = matrix.as_literal()?;
        Some(literal.floats().chunks(*literal.shape().dims.last()? as usize).map(<[f64]>::to_vec).collect())
    };
    op.attr("matrices")?.as_array()?.into_iter().map(rows).collect::<Option<Vec<_>>>()?.try_into().ok()
}
