//! From an op's attributes to its [`Kind`].

use super::*;
use crate::ir::{Attr, Literal, Op, Value};
use crate::op;

impl Op {
    /// The typed view. An op that lacks an attribute it needs is [`Kind::Other`]; verifiers refuse those.
    pub fn kind(self) -> Kind {
        decode(self).unwrap_or(Kind::Other(self.name()))
    }

    pub fn ints_attr(self, name: &str) -> Option<Vec<i64>> {
        self.attr(name)?.as_ints()
    }

    /// A negative axis becomes a huge one, which verifiers find out of range.
    pub fn axes_attr(self, name: &str) -> Option<Vec<usize>> {
        Some(self.ints_attr(name)?.into_iter().map(|axis| axis as usize).collect())
    }

    pub fn int_attr(self, name: &str) -> Option<i64> {
        self.attr(name)?.as_int()
    }

    pub fn str_attr(self, name: &str) -> Option<&'static str> {
        self.attr(name)?.as_str()
    }

    /// False when absent.
    pub fn flag(self, name: &str) -> bool {
        self.attr(name).and_then(Attr::as_bool).unwrap_or(false)
    }

    /// The dimension numbers of `gather` or `dynamic_gather`, which has no `slice_sizes`.
    pub fn gather_dims(self) -> Option<Gather> {
        let dims = Record::from_attr(self.attr("dimension_numbers")?)?;
        Some(Gather {
            offset_dims: dims.axes("offset_dims"),
            collapsed_slice_dims: dims.axes("collapsed_slice_dims"),
            operand_batching_dims: dims.axes("operand_batching_dims"),
            start_indices_batching_dims: dims.axes("start_indices_batching_dims"),
            start_index_map: dims.axes("start_index_map"),
            index_vector_dim: dims.axis("index_vector_dim"),
            slice_sizes: self.ints_attr("slice_sizes").unwrap_or_default(),
        })
    }

    /// The attributes of `convolution` or `dynamic_conv`.
    pub fn convolution(self) -> Option<Convolution> {
        let dims = ConvDims::from_attr(self.attr("dimension_numbers")?)?;
        let kernel = self.operands().get(1)?.dims();
        let size = |&axis: &usize| kernel.get(axis).copied().unwrap_or(crate::ir::DYNAMIC);
        let sizes: Vec<i64> = dims.kernel_spatial.iter().map(size).collect();
        let reversal = self.ints_attr("window_reversal").filter(|flags| !flags.is_empty());
        Some(Convolution {
            window: window(self, &sizes, ["lhs_dilation", "rhs_dilation"]),
            reversal: reversal.unwrap_or(vec![0; sizes.len()]).into_iter().map(|flag| flag != 0).collect(),
            feature_groups: self.int_attr("feature_group_count").unwrap_or(1),
            batch_groups: self.int_attr("batch_group_count").unwrap_or(1),
            precision: self.attr("precision_config"),
            dims,
        })
    }
}

impl Value {
    /// The view of the op that defines it; `None` for a block argument.
    pub fn kind(self) -> Option<Kind> {
        self.defining_op().map(Op::kind)
    }

    pub fn literal(self) -> Option<Literal> {
        self.defining_op().filter(|op| op.name() == op::CONSTANT)?.attr("value")?.as_literal()
    }

    /// A splat constant, also behind broadcasts and reshapes. The literal keeps its own shape.
    pub fn splat(self) -> Option<Literal> {
        let mut op = self.defining_op()?;
        while matches!(op.name(), op::BROADCAST_IN_DIM | op::RESHAPE) {
            op = op.operand(0).defining_op()?;
        }
        op.results().first()?.literal().filter(|literal| literal.is_splat())
    }

    /// The one real number that fills this tensor.
    pub fn splat_float(self) -> Option<f64> {
        self.splat().filter(|literal| !literal.element().is_complex()).map(|literal| literal.float(0))
    }

    /// The one integer or boolean that fills this tensor.
    pub fn splat_int(self) -> Option<i64> {
        let is_integral = |literal: &Literal| literal.element().is_integer() || literal.element().is_bool();
        self.splat().filter(is_integral).map(|literal| literal.int(0))
    }
}

fn window(op: Op, sizes: &[i64], [base_dilations, window_dilations]: [&str; 2]) -> Window {
    let list = |name: &str| op.ints_attr(name).filter(|values| !values.is_empty());
    let plain = Window::new(sizes);
    let pairs = |flat: Vec<i64>| flat.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect();
    Window {
        strides: list("window_strides").unwrap_or(plain.strides),
        padding: list("padding").map_or(plain.padding, pairs),
        base_dilations: list(base_dilations).unwrap_or(plain.base_dilations),
        window_dilations: list(window_dilations).unwrap_or(plain.window_dilations),
        sizes: plain.sizes,
    }
}

fn decode(op: Op) -> Option<Kind> {
    let name = op.name();
    if let Some(elementwise) = BinaryOp::from_name(name).map(Kind::Binary).or(UnaryOp::from_name(name).map(Kind::Unary))
    {
        return Some(elementwise);
    }
    let axis = |name: &str| op.int_attr(name).map(|axis| axis as usize);
    let choice = |name: &str| enum_value(op.attr(name)?);
    let record = |name: &str| Record::from_attr(op.attr(name)?);
    let pooling = || {
        let rank = op.operands().first()?.rank();
        let sizes = op.ints_attr("window_dimensions").unwrap_or(vec![1; rank]);
        Some(window(op, &sizes, ["base_dilations", "window_dilations"]))
    };
    Some(match name {
        op::CONSTANT => Kind::Constant(op.attr("value")?.as_literal()?),
        op::IOTA => Kind::Iota { axis: axis("iota_dimension")? },
        op::COMPARE => Kind::Compare {
            direction: Direction::from_name(choice("comparison_direction")?)?,
            total_order: choice("compare_type") == Some("TOTALORDER"),
        },
        op::SELECT => Kind::Select,
        op::CLAMP => Kind::Clamp,
        op::FMA => Kind::Fma,
        op::CONVERT => Kind::Convert,
        op::BITCAST_CONVERT => Kind::BitcastConvert,
        op::REDUCE_PRECISION => Kind::ReducePrecision {
            exponent_bits: op.int_attr("exponent_bits")? as u32,
            mantissa_bits: op.int_attr("mantissa_bits")? as u32,
        },
        op::BROADCAST_IN_DIM => Kind::Broadcast { axes: op.axes_attr("broadcast_dimensions")? },
        op::RESHAPE => Kind::Reshape,
        op::TRANSPOSE => Kind::Transpose { permutation: op.axes_attr("permutation")? },
        op::REVERSE => Kind::Reverse { axes: op.axes_attr("dimensions")? },
        op::SLICE => Kind::Slice(Slice {
            starts: op.ints_attr("start_indices")?,
            limits: op.ints_attr("limit_indices")?,
            strides: op.ints_attr("strides")?,
        }),
        op::PAD => Kind::Pad(Padding {
            low: op.ints_attr("edge_padding_low")?,
            high: op.ints_attr("edge_padding_high")?,
            interior: op.ints_attr("interior_padding")?,
        }),
        op::CONCATENATE => Kind::Concatenate { axis: axis("dimension")? },
        op::DYNAMIC_SLICE => Kind::DynamicSlice { sizes: op.ints_attr("slice_sizes")? },
        op::DYNAMIC_UPDATE_SLICE => Kind::DynamicUpdateSlice,
        op::GATHER => Kind::Gather(op.gather_dims()?),
        op::SCATTER => {
            let dims = record("scatter_dimension_numbers")?;
            Kind::Scatter(Scatter {
                update_window_dims: dims.axes("update_window_dims"),
                inserted_window_dims: dims.axes("inserted_window_dims"),
                input_batching_dims: dims.axes("input_batching_dims"),
                scatter_indices_batching_dims: dims.axes("scatter_indices_batching_dims"),
                scatter_dims_to_operand_dims: dims.axes("scatter_dims_to_operand_dims"),
                index_vector_dim: dims.axis("index_vector_dim"),
                unique_indices: op.flag("unique_indices"),
            })
        }
        op::REDUCE => Kind::Reduce { axes: op.axes_attr("dimensions")? },
        op::REDUCE_WINDOW => Kind::ReduceWindow(pooling()?),
        op::SELECT_AND_SCATTER => Kind::SelectAndScatter(pooling()?),
        op::DOT_GENERAL => {
            let dims = record("dot_dimension_numbers")?;
            Kind::Dot(DotDims {
                lhs_batch: dims.axes("lhs_batching_dimensions"),
                rhs_batch: dims.axes("rhs_batching_dimensions"),
                lhs_contracting: dims.axes("lhs_contracting_dimensions"),
                rhs_contracting: dims.axes("rhs_contracting_dimensions"),
            })
        }
        op::CONVOLUTION => Kind::Convolution(Box::new(op.convolution()?)),
        op::SORT => {
            let (axis, rank) = (op.int_attr("dimension").unwrap_or(-1), op.operands().first()?.rank() as i64);
            Kind::Sort { axis: if axis < 0 { axis + rank } else { axis } as usize, stable: op.flag("is_stable") }
        }
        op::TOP_K => Kind::TopK { k: op.int_attr("k")? },
        op::FFT => Kind::Fft { kind: FftKind::from_name(choice("fft_type")?)?, lengths: op.ints_attr("fft_length")? },
        op::CHOLESKY => Kind::Cholesky { lower: op.flag("lower") },
        op::TRIANGULAR_SOLVE => Kind::TriangularSolve(TriangularSolve {
            left_side: op.flag("left_side"),
            lower: op.flag("lower"),
            unit_diagonal: op.flag("unit_diagonal"),
            transpose_a: TransposeA::from_name(choice("transpose_a")?)?,
        }),
        op::WHILE => Kind::While,
        op::IF => Kind::If,
        op::CASE => Kind::Case,
        op::RETURN | op::FUNCTION_RETURN => Kind::Return,
        op::CALL => Kind::Call { callee: op.attr("callee")?.as_symbol()? },
        op::OPTIMIZATION_BARRIER => Kind::Barrier,
        op::TUPLE => Kind::Tuple,
        op::GET_TUPLE_ELEMENT => Kind::GetTupleElement { index: axis("index")? },
        op::CUSTOM_CALL => Kind::CustomCall { target: op.str_attr("call_target_name")? },
        op::COMPOSITE => {
            Kind::Composite { name: op.str_attr("name")?, decomposition: op.attr("decomposition")?.as_symbol()? }
        }
        op::KERNEL => Kind::Kernel,
        _ => return None,
    })
}
