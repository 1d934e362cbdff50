//! The typed view of an op: its name and attributes, decoded. Operands, results and regions stay on the [`Op`].
//!
//! [`Op`]: crate::ir::Op

use super::elementwise::named_enum;
use super::{BinaryOp, Direction, UnaryOp};
use crate::ir::{Attr, Literal};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(Literal),
    Iota {
        axis: usize,
    },

    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare {
        direction: Direction,
        total_order: bool,
    },
    /// The predicate may be a scalar until the program is legalized.
    Select,
    /// Operands: minimum, value, maximum. The bounds may be scalars until the program is legalized.
    Clamp,
    Fma,
    Convert,
    BitcastConvert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },

    /// `broadcast_in_dim`: the result axis of each operand axis.
    Broadcast {
        axes: Vec<usize>,
    },
    Reshape,
    Transpose {
        permutation: Vec<usize>,
    },
    Reverse {
        axes: Vec<usize>,
    },
    Slice(Slice),
    Pad(Padding),
    Concatenate {
        axis: usize,
    },
    DynamicSlice {
        sizes: Vec<i64>,
    },
    DynamicUpdateSlice,
    Gather(Gather),
    Scatter(Scatter),

    Reduce {
        axes: Vec<usize>,
    },
    ReduceWindow(Window),
    SelectAndScatter(Window),
    Dot(DotDims),
    Convolution(Box<Convolution>),

    /// The axis is never negative here.
    Sort {
        axis: usize,
        stable: bool,
    },
    TopK {
        k: i64,
    },
    Fft {
        kind: FftKind,
        lengths: Vec<i64>,
    },
    Cholesky {
        lower: bool,
    },
    TriangularSolve(TriangularSolve),

    While,
    If,
    Case,
    /// `stablehlo.return` or `func.return`.
    Return,
    Call {
        callee: &'static str,
    },
    Barrier,
    Tuple,
    GetTupleElement {
        index: usize,
    },
    CustomCall {
        target: &'static str,
    },
    Composite {
        name: &'static str,
        decomposition: &'static str,
    },
    Kernel,

    /// An op with no view, known by its name.
    Other(&'static str),
}

impl Kind {
    /// Whether each result element depends only on the operand elements at its own index.
    /// A bitcast is so only between types of one width.
    pub fn is_elementwise(&self) -> bool {
        use Kind::*;
        matches!(
            self,
            Unary(_)
                | Binary(_)
                | Compare { .. }
                | Select
                | Clamp
                | Fma
                | Convert
                | BitcastConvert
                | ReducePrecision { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub starts: Vec<i64>,
    pub limits: Vec<i64>,
    pub strides: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Padding {
    pub low: Vec<i64>,
    pub high: Vec<i64>,
    pub interior: Vec<i64>,
}

/// Fields are named as in the specification.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gather {
    pub offset_dims: Vec<usize>,
    pub collapsed_slice_dims: Vec<usize>,
    pub operand_batching_dims: Vec<usize>,
    pub start_indices_batching_dims: Vec<usize>,
    pub start_index_map: Vec<usize>,
    pub index_vector_dim: usize,
    pub slice_sizes: Vec<i64>,
}

/// Fields are named as in the specification.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub update_window_dims: Vec<usize>,
    pub inserted_window_dims: Vec<usize>,
    pub input_batching_dims: Vec<usize>,
    pub scatter_indices_batching_dims: Vec<usize>,
    pub scatter_dims_to_operand_dims: Vec<usize>,
    pub index_vector_dim: usize,
    pub unique_indices: bool,
}

/// One entry per windowed axis; absent attributes are filled with their defaults.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub padding: Vec<(i64, i64)>,
    pub base_dilations: Vec<i64>,
    pub window_dilations: Vec<i64>,
}

impl Window {
    /// Unit strides and dilations, and no padding.
    pub fn new(sizes: &[i64]) -> Self {
        let ones = vec![1; sizes.len()];
        let padding = vec![(0, 0); sizes.len()];
        Self {
            sizes: sizes.to_vec(),
            strides: ones.clone(),
            padding,
            base_dilations: ones.clone(),
            window_dilations: ones,
        }
    }

    /// How many windows fit along `axis` of an input of this size.
    pub fn count(&self, axis: usize, input: i64) -> i64 {
        let dilated = |size: i64, by: i64| if size == 0 { 0 } else { (size - 1) * by + 1 };
        let padded = dilated(input, self.base_dilations[axis]) + self.padding[axis].0 + self.padding[axis].1;
        let span = dilated(self.sizes[axis], self.window_dilations[axis]);
        if padded <= 0 || span > padded { 0 } else { (padded - span) / self.strides[axis] + 1 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotDims {
    pub lhs_batch: Vec<usize>,
    pub rhs_batch: Vec<usize>,
    pub lhs_contracting: Vec<usize>,
    pub rhs_contracting: Vec<usize>,
}

impl DotDims {
    pub fn lhs_free(&self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|axis| !self.lhs_batch.contains(axis) && !self.lhs_contracting.contains(axis)).collect()
    }

    pub fn rhs_free(&self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|axis| !self.rhs_batch.contains(axis) && !self.rhs_contracting.contains(axis)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConvDims {
    pub input_batch: usize,
    pub input_feature: usize,
    pub input_spatial: Vec<usize>,
    pub kernel_input_feature: usize,
    pub kernel_output_feature: usize,
    pub kernel_spatial: Vec<usize>,
    pub output_batch: usize,
    pub output_feature: usize,
    pub output_spatial: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub dims: ConvDims,
    /// Over the spatial axes. `sizes` are the kernel's; `base_dilations` is `lhs_dilation`.
    pub window: Window,
    pub reversal: Vec<bool>,
    pub feature_groups: i64,
    pub batch_groups: i64,
    /// Its `precision_config`.
    pub precision: Option<Attr>,
}

named_enum!(FftKind { Fft "FFT", Ifft "IFFT", Rfft "RFFT", Irfft "IRFFT", });
named_enum!(TransposeA { No "NO_TRANSPOSE", Transpose "TRANSPOSE", Adjoint "ADJOINT", });

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transpose_a: TransposeA,
}
