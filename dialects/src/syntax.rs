//! The pretty forms that follow the common pattern, shared by the reader and the printer:
//!
//! ```mlir
//! %r = dialect.op %a, %b, keyword = value, ... {other attributes} : types
//! ```

/// How the value after a keyword is spelled, and the attribute it becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// `[1, 0]`, an `array<i64>`
    Integers,
    I64,
    U64,
    F64,
    Bool,
    String,
    /// A bare case of the named enum.
    Enum(&'static str),
    /// `[DEFAULT, HIGHEST]`
    Precisions,
    /// `<lhs_precision_type = ...>`
    DotAlgorithm,
    /// `e5m10`, two attributes
    FloatFormat,
}

pub struct Field {
    pub keyword: &'static str,
    pub attribute: &'static str,
    pub spelling: Spelling,
}

macro_rules! fields {
    ($($keyword:literal $attribute:literal $spelling:expr),*) => {
        &[$(Field { keyword: $keyword, attribute: $attribute, spelling: $spelling }),*]
    };
}

/// The keyword fields of the op named `name`, in their order.
pub fn fields(name: &str) -> &'static [Field] {
    use Spelling::*;
    match name.split_once('.').unwrap_or_default() {
        ("stablehlo" | "mhlo", name) => match name {
            "broadcast" => fields!["sizes" "broadcast_sizes" Integers],
            "broadcast_in_dim" | "dynamic_broadcast_in_dim" => fields!["dims" "broadcast_dimensions" Integers],
            "cholesky" => fields!["lower" "lower" Bool],
            "concatenate" | "get_dimension_size" | "set_dimension_size" => fields!["dim" "dimension" I64],
            "dot" => fields!["precision" "precision_config" Precisions],
            "dot_general" => fields!["precision" "precision_config" Precisions, "algorithm" "algorithm" DotAlgorithm],
            "dynamic_slice" => fields!["sizes" "slice_sizes" Integers],
            "einsum" | "unary_einsum" => fields!["config" "einsum_config" String],
            "fft" => fields!["type" "fft_type" Enum("fft_type"), "length" "fft_length" Integers],
            "iota" | "dynamic_iota" => fields!["dim" "iota_dimension" I64],
            "pad" => fields![
                "low" "edge_padding_low" Integers,
                "high" "edge_padding_high" Integers,
                "interior" "interior_padding" Integers
            ],
            "reduce_precision" => fields!["format" "exponent_bits" FloatFormat],
            "reverse" => fields!["dims" "dimensions" Integers],
            "rng" => fields!["distribution" "rng_distribution" Enum("rng_distribution")],
            "rng_bit_generator" => fields!["algorithm" "rng_algorithm" Enum("rng_algorithm")],
            "topk" => fields!["k" "k" I64, "largest" "largest" Bool, "is_stable" "is_stable" Bool],
            "transpose" => fields!["dims" "permutation" Integers],
            _ => &[],
        },
        ("chlo", "top_k") => fields!["k" "k" I64, "is_stable" "is_stable" Bool],
        ("check", "expect_almost_eq" | "expect_almost_eq_const") => fields!["tolerance" "tolerance" F64],
        ("check", "expect_close") => fields![
            "max_ulp_difference" "max_ulp_difference" U64,
            "min_ulp_difference" "min_ulp_difference" U64
        ],
        _ => &[],
    }
}

/// The cases of the enum named `name`, as in `#stablehlo<precision HIGH>`.
pub fn enum_cases(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "comparison_direction" => &["EQ", "NE", "GE", "GT", "LE", "LT"],
        "comparison_type" => &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"],
        "fft_type" => &["FFT", "IFFT", "RFFT", "IRFFT"],
        "precision" => &["DEFAULT", "HIGH", "HIGHEST"],
        "rng_algorithm" => &["DEFAULT", "THREE_FRY", "PHILOX"],
        "rng_distribution" => &["UNIFORM", "NORMAL"],
        "transpose" => &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"],
        _ => return None,
    })
}

/// The fields of the record named `name`, as in `#stablehlo.dot<...>`, in their order. `[]` marks a list.
pub fn record_fields(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "channel_handle" => &["handle", "type"],
        "conv" => &[
            "input_batch_dimension",
            "input_feature_dimension",
            "input_spatial_dimensions[]",
            "kernel_input_feature_dimension",
            "kernel_output_feature_dimension",
            "kernel_spatial_dimensions[]",
            "output_batch_dimension",
            "output_feature_dimension",
            "output_spatial_dimensions[]",
        ],
        "dot" => &[
            "lhs_batching_dimensions[]",
            "rhs_batching_dimensions[]",
            "lhs_contracting_dimensions[]",
            "rhs_contracting_dimensions[]",
        ],
        "gather" => &[
            "offset_dims[]",
            "collapsed_slice_dims[]",
            "operand_batching_dims[]",
            "start_indices_batching_dims[]",
            "start_index_map[]",
            "index_vector_dim",
        ],
        "output_operand_alias" => &["output_tuple_indices[]", "operand_index", "operand_tuple_indices[]"],
        "ragged_dot" => &[
            "lhs_batching_dimensions[]",
            "rhs_batching_dimensions[]",
            "lhs_contracting_dimensions[]",
            "rhs_contracting_dimensions[]",
            "lhs_ragged_dimensions[]",
            "rhs_group_dimensions[]",
        ],
        "scatter" => &[
            "update_window_dims[]",
            "inserted_window_dims[]",
            "input_batching_dims[]",
            "scatter_indices_batching_dims[]",
            "scatter_dims_to_operand_dims[]",
            "index_vector_dim",
        ],
        _ => return None,
    })
}

/// Whether `name` can be written without quotes.
pub fn is_bare_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.bytes().all(continues_word)
}

pub fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}
