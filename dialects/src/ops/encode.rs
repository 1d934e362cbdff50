//! From a [`Kind`] to an op's name and attributes, spelled as upstream StableHLO's generic form.

use super::*;
use crate::ir::{Attr, Element, Literal, Shape};
use crate::op;

type Attrs = Vec<(&'static str, Attr)>;

fn axes_attr(axes: &[usize]) -> Attr {
    Attr::ints(&axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>())
}

fn window_attrs(window: &Window) -> Attrs {
    let flat: Vec<i64> = window.padding.iter().flat_map(|&(low, high)| [low, high]).collect();
    let padding = Literal::from_ints(&Shape::new(&[window.padding.len() as i64, 2], Element::I64), &flat);
    vec![("window_strides", Attr::ints(&window.strides)), ("padding", padding.attr())]
}

impl Gather {
    pub fn dims_attr(&self) -> Attr {
        Record::new("gather")
            .with_axes("offset_dims", &self.offset_dims)
            .with_axes("collapsed_slice_dims", &self.collapsed_slice_dims)
            .with_axes("operand_batching_dims", &self.operand_batching_dims)
            .with_axes("start_indices_batching_dims", &self.start_indices_batching_dims)
            .with_axes("start_index_map", &self.start_index_map)
            .with_axis("index_vector_dim", self.index_vector_dim)
            .attr()
    }
}

impl Scatter {
    pub fn dims_attr(&self) -> Attr {
        Record::new("scatter")
            .with_axes("update_window_dims", &self.update_window_dims)
            .with_axes("inserted_window_dims", &self.inserted_window_dims)
            .with_axes("input_batching_dims", &self.input_batching_dims)
            .with_axes("scatter_indices_batching_dims", &self.scatter_indices_batching_dims)
            .with_axes("scatter_dims_to_operand_dims", &self.scatter_dims_to_operand_dims)
            .with_axis("index_vector_dim", self.index_vector_dim)
            .attr()
    }
}

impl DotDims {
    pub fn attr(&self) -> Attr {
        Record::new("dot")
            .with_axes("lhs_batching_dimensions", &self.lhs_batch)
            .with_axes("rhs_batching_dimensions", &self.rhs_batch)
            .with_axes("lhs_contracting_dimensions", &self.lhs_contracting)
            .with_axes("rhs_contracting_dimensions", &self.rhs_contracting)
            .attr()
    }
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Kind::Constant(_) => op::CONSTANT,
            Kind::Iota { .. } => op::IOTA,
            Kind::Unary(op) => op.name(),
            Kind::Binary(op) => op.name(),
            Kind::Compare { .. } => op::COMPARE,
            Kind::Select => op::SELECT,
            Kind::Clamp => op::CLAMP,
            Kind::Fma => op::FMA,
            Kind::Convert => op::CONVERT,
            Kind::BitcastConvert => op::BITCAST_CONVERT,
            Kind::ReducePrecision { .. } => op::REDUCE_PRECISION,
            Kind::Broadcast { .. } => op::BROADCAST_IN_DIM,
            Kind::Reshape => op::RESHAPE,
            Kind::Transpose { .. } => op::TRANSPOSE,
            Kind::Reverse { .. } => op::REVERSE,
            Kind::Slice(_) => op::SLICE,
            Kind::Pad(_) => op::PAD,
            Kind::Concatenate { .. } => op::CONCATENATE,
            Kind::DynamicSlice { .. } => op::DYNAMIC_SLICE,
            Kind::DynamicUpdateSlice => op::DYNAMIC_UPDATE_SLICE,
            Kind::Gather(_) => op::GATHER,
            Kind::Scatter(_) => op::SCATTER,
            Kind::Reduce { .. } => op::REDUCE,
            Kind::ReduceWindow(_) => op::REDUCE_WINDOW,
            Kind::SelectAndScatter(_) => op::SELECT_AND_SCATTER,
            Kind::Dot(_) => op::DOT_GENERAL,
            Kind::Convolution(_) => op::CONVOLUTION,
            Kind::Sort { .. } => op::SORT,
            Kind::TopK { .. } => op::TOP_K,
            Kind::Fft { .. } => op::FFT,
            Kind::Cholesky { .. } => op::CHOLESKY,
            Kind::TriangularSolve(_) => op::TRIANGULAR_SOLVE,
            Kind::While => op::WHILE,
            Kind::If => op::IF,
            Kind::Case => op::CASE,
            Kind::Return => op::RETURN,
            Kind::Call { .. } => op::CALL,
            Kind::Barrier => op::OPTIMIZATION_BARRIER,
            Kind::Tuple => op::TUPLE,
            Kind::GetTupleElement { .. } => op::GET_TUPLE_ELEMENT,
            Kind::CustomCall { .. } => op::CUSTOM_CALL,
            Kind::Composite { .. } => op::COMPOSITE,
            Kind::Kernel => op::KERNEL,
            Kind::Other(name) => name,
        }
    }

    pub fn attrs(&self) -> Attrs {
        let index = |axis: &usize| Attr::int(*axis as i64);
        match self {
            Kind::Constant(literal) => vec![("value", literal.attr())],
            Kind::Iota { axis } => vec![("iota_dimension", index(axis))],
            Kind::Compare { direction, total_order } => {
                let mut attrs = vec![("comparison_direction", enum_attr("comparison_direction", direction.name()))];
                attrs.extend(total_order.then(|| ("compare_type", enum_attr("comparison_type", "TOTALORDER"))));
                attrs
            }
            Kind::ReducePrecision { exponent_bits, mantissa_bits } => vec![
                ("exponent_bits", Attr::int32(*exponent_bits as i32)),
                ("mantissa_bits", Attr::int32(*mantissa_bits as i32)),
            ],
            Kind::Broadcast { axes } => vec![("broadcast_dimensions", axes_attr(axes))],
            Kind::Transpose { permutation } => vec![("permutation", axes_attr(permutation))],
            Kind::Reverse { axes } | Kind::Reduce { axes } => vec![("dimensions", axes_attr(axes))],
            Kind::Slice(slice) => vec![
                ("start_indices", Attr::ints(&slice.starts)),
                ("limit_indices", Attr::ints(&slice.limits)),
                ("strides", Attr::ints(&slice.strides)),
            ],
            Kind::Pad(padding) => vec![
                ("edge_padding_low", Attr::ints(&padding.low)),
                ("edge_padding_high", Attr::ints(&padding.high)),
                ("interior_padding", Attr::ints(&padding.interior)),
            ],
            Kind::Concatenate { axis } => vec![("dimension", index(axis))],
            Kind::DynamicSlice { sizes } => vec![("slice_sizes", Attr::ints(sizes))],
            Kind::Gather(gather) => {
                vec![("dimension_numbers", gather.dims_attr()), ("slice_sizes", Attr::ints(&gather.slice_sizes))]
            }
            Kind::Scatter(scatter) => vec![
                ("scatter_dimension_numbers", scatter.dims_attr()),
                ("unique_indices", Attr::bool(scatter.unique_indices)),
            ],
            Kind::ReduceWindow(window) => {
                let dilations =
                    [("base_dilations", &window.base_dilations), ("window_dilations", &window.window_dilations)];
                let lists = [("window_dimensions", &window.sizes)].into_iter().chain(dilations);
                lists.map(|(name, values)| (name, Attr::ints(values))).chain(window_attrs(window)).collect()
            }
            Kind::SelectAndScatter(window) => {
                [("window_dimensions", Attr::ints(&window.sizes))].into_iter().chain(window_attrs(window)).collect()
            }
            Kind::Dot(dims) => vec![("dot_dimension_numbers", dims.attr())],
            Kind::Convolution(conv) => {
                let own = [
                    ("dimension_numbers", conv.dims.attr()),
                    ("lhs_dilation", Attr::ints(&conv.window.base_dilations)),
                    ("rhs_dilation", Attr::ints(&conv.window.window_dilations)),
                    ("window_reversal", Attr::bools(&conv.reversal)),
                    ("feature_group_count", Attr::int(conv.feature_groups)),
                    ("batch_group_count", Attr::int(conv.batch_groups)),
                ];
                let precision = conv.precision.map(|precision| ("precision_config", precision));
                own.into_iter().chain(window_attrs(&conv.window)).chain(precision).collect()
            }
            Kind::Sort { axis, stable } => vec![("dimension", index(axis)), ("is_stable", Attr::bool(*stable))],
            Kind::TopK { k } => vec![("k", Attr::int(*k))],
            Kind::Fft { kind, lengths } => {
                vec![("fft_type", enum_attr("fft_type", kind.name())), ("fft_length", Attr::ints(lengths))]
            }
            Kind::Cholesky { lower } => vec![("lower", Attr::bool(*lower))],
            Kind::TriangularSolve(solve) => vec![
                ("left_side", Attr::bool(solve.left_side)),
                ("lower", Attr::bool(solve.lower)),
                ("unit_diagonal", Attr::bool(solve.unit_diagonal)),
                ("transpose_a", enum_attr("transpose", solve.transpose_a.name())),
            ],
            Kind::Call { callee } => vec![("callee", Attr::symbol(callee))],
            Kind::GetTupleElement { index } => vec![("index", Attr::int32(*index as i32))],
            Kind::CustomCall { target } => vec![("call_target_name", Attr::string(target))],
            Kind::Composite { name, decomposition } => {
                vec![("name", Attr::string(name)), ("decomposition", Attr::symbol(decomposition))]
            }
            _ => Vec::new(),
        }
    }
}
