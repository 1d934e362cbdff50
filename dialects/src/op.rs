//! The table of ops: the name of each, how it behaves, and how far down the pipeline it may go.
//!
//! The facts that depend on an op's attributes are methods of its view: see `ops::axes` and `ops::infer`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Pure, and each element of the result depends only on the operands' elements at its own index.
    Elementwise,
    Pure,
    /// As pure as the ops in its regions.
    Nesting,
    /// Nesting, with regions that work on whole tensors and run as the data decides.
    Control,
    /// Nesting, with regions that use no value from outside.
    Isolated,
    Effect,
    /// An effect that involves other devices.
    Collective,
    /// An effect that involves the host.
    Transfer,
    Terminator,
}

/// What the stages leave, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Input,
    Normal,
    Differentiated,
    Core,
    Kernels,
}

pub struct Definition {
    pub name: &'static str,
    pub class: Class,
    /// The last form that may have it outside a kernel.
    pub last: Form,
    pub internal: Option<Internal>,
}

/// An op that only hloc's passes make. A complex operand or result counts once, also where it is `split` in two.
pub struct Internal {
    pub summary: &'static str,
    pub operands: RangeInclusive<usize>,
    pub results: RangeInclusive<usize>,
}

const MANY: usize = usize::MAX;

macro_rules! table {
    ($($class:ident until $last:ident: $($op:ident $name:literal),+;)+ ---
     $(#[doc = $doc:literal] $own:ident $own_name:literal $own_class:ident until $own_last:ident,
       $operands:expr => $results:expr;)+) => {
        $($(pub const $op: &str = $name;)+)+
        $(#[doc = $doc] pub const $own: &str = $own_name;)+

        pub const ALL: &[Definition] = &[
            $($(Definition { name: $name, class: Class::$class, last: Form::$last, internal: None },)+)+
            $(Definition {
                name: $own_name,
                class: Class::$own_class,
                last: Form::$own_last,
                internal: Some(Internal { summary: $doc, operands: $operands, results: $results }),
            },)+
        ];
    };
}

table! {
    Elementwise until Core:
        ABS "stablehlo.abs", ADD "stablehlo.add", AND "stablehlo.and", ATAN2 "stablehlo.atan2",
        BITCAST_CONVERT "stablehlo.bitcast_convert", CBRT "stablehlo.cbrt", CEIL "stablehlo.ceil",
        CLAMP "stablehlo.clamp", COMPARE "stablehlo.compare", CONVERT "stablehlo.convert", COSINE "stablehlo.cosine",
        COUNT_LEADING_ZEROS "stablehlo.count_leading_zeros", DIVIDE "stablehlo.divide", EXP2 "stablehlo.exp2",
        EXPONENTIAL "stablehlo.exponential", EXPONENTIAL_MINUS_ONE "stablehlo.exponential_minus_one",
        FLOOR "stablehlo.floor", FMA "stablehlo.fma", IS_FINITE "stablehlo.is_finite", LOG "stablehlo.log",
        LOG2 "stablehlo.log2", LOG_PLUS_ONE "stablehlo.log_plus_one", LOGISTIC "stablehlo.logistic",
        MAXIMUM "stablehlo.maximum", MINIMUM "stablehlo.minimum", MULTIPLY "stablehlo.multiply",
        NEGATE "stablehlo.negate", NOT "stablehlo.not", OR "stablehlo.or", POPCNT "stablehlo.popcnt",
        POWER "stablehlo.power", REMAINDER "stablehlo.remainder", ROUND_NEAREST_AFZ "stablehlo.round_nearest_afz",
        ROUND_NEAREST_EVEN "stablehlo.round_nearest_even", RSQRT "stablehlo.rsqrt", SELECT "stablehlo.select",
        SHIFT_LEFT "stablehlo.shift_left", SHIFT_RIGHT_ARITHMETIC "stablehlo.shift_right_arithmetic",
        SHIFT_RIGHT_LOGICAL "stablehlo.shift_right_logical", SIGN "stablehlo.sign", SINE "stablehlo.sine",
        SQRT "stablehlo.sqrt", SUBTRACT "stablehlo.subtract", TAN "stablehlo.tan", TANH "stablehlo.tanh",
        XOR "stablehlo.xor", ERF "chlo.erf";
    Elementwise until Differentiated:
        COMPLEX "stablehlo.complex", IMAG "stablehlo.imag", REAL "stablehlo.real",
        REDUCE_PRECISION "stablehlo.reduce_precision", ASIN_ACOS_KERNEL "chlo._asin_acos_kernel", ACOS "chlo.acos",
        ACOSH "chlo.acosh", ASIN "chlo.asin", ASINH "chlo.asinh", ATAN "chlo.atan", ATANH "chlo.atanh",
        BESSEL_I1E "chlo.bessel_i1e", BROADCAST_ADD "chlo.broadcast_add", BROADCAST_AND "chlo.broadcast_and",
        BROADCAST_ATAN2 "chlo.broadcast_atan2", BROADCAST_COMPARE "chlo.broadcast_compare",
        BROADCAST_COMPLEX "chlo.broadcast_complex", BROADCAST_DIVIDE "chlo.broadcast_divide",
        BROADCAST_MAXIMUM "chlo.broadcast_maximum", BROADCAST_MINIMUM "chlo.broadcast_minimum",
        BROADCAST_MULTIPLY "chlo.broadcast_multiply", BROADCAST_NEXT_AFTER "chlo.broadcast_next_after",
        BROADCAST_OR "chlo.broadcast_or", BROADCAST_POLYGAMMA "chlo.broadcast_polygamma",
        BROADCAST_POWER "chlo.broadcast_power", BROADCAST_REMAINDER "chlo.broadcast_remainder",
        BROADCAST_SELECT "chlo.broadcast_select", BROADCAST_SHIFT_LEFT "chlo.broadcast_shift_left",
        BROADCAST_SHIFT_RIGHT_ARITHMETIC "chlo.broadcast_shift_right_arithmetic",
        BROADCAST_SHIFT_RIGHT_LOGICAL "chlo.broadcast_shift_right_logical",
        BROADCAST_SUBTRACT "chlo.broadcast_subtract", BROADCAST_XOR "chlo.broadcast_xor",
        BROADCAST_ZETA "chlo.broadcast_zeta", CONJ "chlo.conj", CONSTANT_LIKE "chlo.constant_like", COSH "chlo.cosh",
        DIGAMMA "chlo.digamma", ERF_INV "chlo.erf_inv", ERFC "chlo.erfc", IS_INF "chlo.is_inf",
        IS_NEG_INF "chlo.is_neg_inf", IS_POS_INF "chlo.is_pos_inf", LGAMMA "chlo.lgamma", MULHI "chlo.mulhi",
        NEXT_AFTER "chlo.next_after", POLYGAMMA "chlo.polygamma", SINH "chlo.sinh", SQUARE "chlo.square",
        CHLO_TAN "chlo.tan", ZETA "chlo.zeta";
    Pure until Kernels:
        CONSTANT "stablehlo.constant", RESHAPE "stablehlo.reshape";
    Pure until Core:
        BROADCAST_IN_DIM "stablehlo.broadcast_in_dim", CONCATENATE "stablehlo.concatenate",
        CONVOLUTION "stablehlo.convolution", DOT_GENERAL "stablehlo.dot_general",
        DYNAMIC_SLICE "stablehlo.dynamic_slice", DYNAMIC_UPDATE_SLICE "stablehlo.dynamic_update_slice",
        GATHER "stablehlo.gather", IOTA "stablehlo.iota", OPTIMIZATION_BARRIER "stablehlo.optimization_barrier",
        PAD "stablehlo.pad", REVERSE "stablehlo.reverse", SLICE "stablehlo.slice", TRANSPOSE "stablehlo.transpose",
        TOP_K "chlo.top_k";
    Pure until Differentiated:
        CHOLESKY "stablehlo.cholesky", FFT "stablehlo.fft", PARTITION_ID "stablehlo.partition_id",
        REPLICA_ID "stablehlo.replica_id", RNG_BIT_GENERATOR "stablehlo.rng_bit_generator",
        TRIANGULAR_SOLVE "stablehlo.triangular_solve", UNIFORM_DEQUANTIZE "stablehlo.uniform_dequantize",
        UNIFORM_QUANTIZE "stablehlo.uniform_quantize", CHLO_CONSTANT "chlo.constant", RAGGED_DOT "chlo.ragged_dot",
        STOP "gradient.stop";
    Pure until Normal:
        GRAD "gradient.grad", JVP "gradient.jvp", VALUE_AND_GRAD "gradient.value_and_grad", VJP "gradient.vjp";
    Pure until Input:
        AFTER_ALL "stablehlo.after_all", BATCH_NORM_GRAD "stablehlo.batch_norm_grad",
        BATCH_NORM_INFERENCE "stablehlo.batch_norm_inference", BATCH_NORM_TRAINING "stablehlo.batch_norm_training",
        BROADCAST "stablehlo.broadcast", CREATE_TOKEN "stablehlo.create_token", DOT "stablehlo.dot",
        DYNAMIC_BROADCAST_IN_DIM "stablehlo.dynamic_broadcast_in_dim", DYNAMIC_CONV "stablehlo.dynamic_conv",
        DYNAMIC_GATHER "stablehlo.dynamic_gather", DYNAMIC_IOTA "stablehlo.dynamic_iota",
        DYNAMIC_PAD "stablehlo.dynamic_pad", DYNAMIC_RESHAPE "stablehlo.dynamic_reshape", EINSUM "stablehlo.einsum",
        GET_DIMENSION_SIZE "stablehlo.get_dimension_size", GET_TUPLE_ELEMENT "stablehlo.get_tuple_element",
        REAL_DYNAMIC_SLICE "stablehlo.real_dynamic_slice", SET_DIMENSION_SIZE "stablehlo.set_dimension_size",
        TORCH_INDEX_SELECT "stablehlo.torch_index_select", TUPLE "stablehlo.tuple",
        UNARY_EINSUM "stablehlo.unary_einsum";
    Nesting until Core:
        REDUCE "stablehlo.reduce", REDUCE_WINDOW "stablehlo.reduce_window", SCATTER "stablehlo.scatter",
        SELECT_AND_SCATTER "stablehlo.select_and_scatter", SORT "stablehlo.sort";
    Nesting until Differentiated:
        SCAN "chlo.scan";
    Nesting until Input:
        MAP "stablehlo.map";
    Control until Kernels:
        CASE "stablehlo.case", IF "stablehlo.if", WHILE "stablehlo.while";
    Terminator until Kernels:
        RETURN "stablehlo.return";
    Effect until Core:
        CUSTOM_CALL "stablehlo.custom_call";
    Effect until Differentiated:
        COMPOSITE "stablehlo.composite", RNG "stablehlo.rng", EXPECT_ALMOST_EQ "check.expect_almost_eq",
        EXPECT_ALMOST_EQ_CONST "check.expect_almost_eq_const", EXPECT_CLOSE "check.expect_close",
        EXPECT_EQ "check.expect_eq", EXPECT_EQ_CONST "check.expect_eq_const";
    Collective until Differentiated:
        ALL_GATHER "stablehlo.all_gather", ALL_REDUCE "stablehlo.all_reduce", ALL_TO_ALL "stablehlo.all_to_all",
        ASYNC_DONE "stablehlo.async_done", ASYNC_START "stablehlo.async_start",
        COLLECTIVE_BROADCAST "stablehlo.collective_broadcast", COLLECTIVE_PERMUTE "stablehlo.collective_permute",
        COLLECTIVE_REDUCE "stablehlo.collective_reduce", CROSS_REPLICA_SUM "stablehlo.cross-replica-sum",
        REDUCE_SCATTER "stablehlo.reduce_scatter";
    Transfer until Input:
        INFEED "stablehlo.infeed", OUTFEED "stablehlo.outfeed", RECV "stablehlo.recv", SEND "stablehlo.send";
    ---
    /// `a[m,n]` to `lu[m,n]` and `pivots[k]`: row swaps counted from 0.
    LU "hloc.lu" Pure until Core, 1..=1 => 2..=2;
    /// `a[m,n]` to `packed[m,n]` and `taus[k]`.
    QR "hloc.qr" Pure until Core, 1..=1 => 2..=2;
    /// `packed[m,n]` and `taus[k]` to `q[m,n]`.
    HOUSEHOLDER_PRODUCT "hloc.householder_product" Pure until Core, 2..=2 => 1..=1;
    /// The lower triangle of `a[n,n]` to `vectors[n,n]` and `values[n]`, ascending.
    EIGH "hloc.eigh" Pure until Core, 1..=1 => 2..=2;
    /// `a[m,n]` to `s[k]`, descending, `u[m,k or m]` and `vt[k or n,n]`.
    SVD "hloc.svd" Pure until Core, 1..=1 => 1..=3;
    /// `dl[n]`, `d[n]`, `du[n]` and `b[n,r]` to `x[n,r]`.
    TRIDIAGONAL_SOLVE "hloc.tridiagonal_solve" Pure until Core, 4..=4 => 1..=1;
    /// `a[n,n]` to `packed[n,n]` and `taus[n-1]`.
    HESSENBERG "hloc.hessenberg" Pure until Core, 1..=1 => 2..=2;
    /// A Hermitian `a[n,n]` to `packed[n,n]` and `taus[n-1]`.
    TRIDIAGONALIZE "hloc.tridiagonalize" Pure until Differentiated, 1..=1 => 2..=2;
    /// `a[m,n]` to `packed[m,n]`, `order[n]` counted from 0, and `taus[k]`.
    PIVOTED_QR "hloc.pivoted_qr" Pure until Differentiated, 1..=1 => 3..=3;
    /// `packed[m,n]`, `taus[k]` and `c[m,r]` to `q c`, or `q^H c` with `adjoint`.
    APPLY_REFLECTORS "hloc.apply_reflectors" Pure until Differentiated, 3..=3 => 1..=1;
    /// `a[n,n]` to `t[n,n]`, `z[n,n]`, complex `values[n]` and `info`.
    SCHUR "hloc.schur" Pure until Differentiated, 1..=1 => 4..=4;
    /// `a[n,n]` to complex `values[n]`, `left[n,n]`, `right[n,n]` and `info`.
    EIG "hloc.eig" Pure until Differentiated, 1..=1 => 4..=4;
    /// `a[n,n]`, of size near 1, to `t[n,n]`, `z[n,n]`, the two parts of `values[n]`, and `info[1]`.
    SCHUR_FORM "hloc.schur_form" Pure until Core, 1..=1 => 5..=5;
    /// An upper triangle `t[n,n]` to its eigenvectors, as columns of any length.
    TRIANGULAR_VECTORS "hloc.triangular_vectors" Pure until Core, 1..=1 => 1..=1;
    /// `a[n,n]` to its lower factor, and where it failed.
    REAL_CHOLESKY "hloc.cholesky" Pure until Core, 1..=1 => 1..=2;
    /// A triangle `a[n,n]` and `b[n,r]` to `x[n,r]`.
    REAL_TRIANGULAR_SOLVE "hloc.triangular_solve" Pure until Core, 2..=2 => 1..=1;
    /// Real and imaginary parts, and tables of twiddles, to the parts of a transform along one axis.
    REAL_FFT "hloc.fft" Pure until Core, 1..=MANY => 1..=2;
    /// A dot or a convolution as a loop nest over strided buffers. Its region is the epilogue.
    CONTRACT "hloc.contract" Nesting until Core, 2..=MANY => 1..=MANY;
    /// A contraction that decodes its weights in registers. Its regions are the epilogue and the decoding.
    NARROW_CONTRACT "hloc.narrow_contract" Nesting until Core, 2..=MANY => 1..=MANY;
    /// Copies a contraction's right operand into panels: `[outer..., panel, depth..., column in the panel]`.
    PACK "hloc.pack" Nesting until Core, 1..=1 => 1..=1;
    /// Multiplies small tiles by constant `matrices` from the left and the right.
    TRANSFORM "hloc.transform" Nesting until Core, 1..=MANY => 1..=MANY;
    /// Scalar programs, each run for many instances, that give the nonzeros of a derivative.
    STAGES "hloc.stages" Pure until Core, 0..=MANY => 1..=MANY;
    /// Ops that become one function on buffers, written by the emitter of its `family`.
    KERNEL "hloc.kernel" Isolated until Kernels, 0..=MANY => 0..=MANY;
    /// Calls a kernel's function, the `callee`.
    LAUNCH "hloc.launch" Effect until Kernels, 0..=MANY => 0..=MANY;
    /// Its operand, in another buffer.
    COPY "hloc.copy" Effect until Kernels, 1..=1 => 1..=1;
    /// An `if` or a `case` that hands its further operands to its regions, to be updated in place.
    BRANCH "hloc.branch" Effect until Kernels, 1..=MANY => 0..=MANY;
    /// Makes the call return its `status`, unless an earlier one has failed. No loop makes another trip.
    FAIL "hloc.fail" Effect until Kernels, 0..=0 => 0..=0;
    /// A size at run time within its `range`: its operand, or without one the input size of this `number`.
    SIZE "hloc.size" Pure until Kernels, 0..=1 => 1..=1;
    /// Takes an input, dense at the sizes that follow it, to the places that it has in its largest shape.
    SPREAD "hloc.spread" Effect until Core, 1..=MANY => 1..=1;
    /// The inverse of `hloc.spread`, for a result.
    COMPACT "hloc.compact" Effect until Core, 1..=MANY => 1..=1;
    /// Hides a value from the sweep under way, and from no other.
    FREEZE "gradient.freeze" Pure until Normal, 1..=1 => 1..=1;
    /// The value of its first operand with the derivative of its second, for the sweep under way.
    ATTACH "gradient.attach" Pure until Normal, 2..=2 => 1..=1;
    /// Holds ops whose derivative is a rule of the user.
    CUSTOM "gradient.custom" Nesting until Normal, 0..=MANY => 0..=MANY;
    /// Holds a derivative while it is worked out.
    SCOPE "gradient.scope" Nesting until Normal, 0..=0 => 0..=0;
}

pub const MODULE: &str = "builtin.module";
pub const FUNCTION: &str = "func.func";
pub const CALL: &str = "func.call";
pub const FUNCTION_RETURN: &str = "func.return";

/// Shardy's ops, which are read and carried along but not registered: MLIR keeps their attributes as text only so.
pub const SHARDY: &[&str] = &[
    "sdy.manual_computation",
    "sdy.mesh",
    "sdy.named_computation",
    "sdy.propagation_barrier",
    "sdy.reshard",
    "sdy.return",
    "sdy.sharding_constraint",
    "sdy.sharding_group",
];

pub fn find(name: &str) -> Option<&'static Definition> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Definition>> =
        LazyLock::new(|| ALL.iter().map(|op| (op.name, op)).collect());
    BY_NAME.get(name).copied()
}

pub fn class(name: &str) -> Option<Class> {
    find(name).map(|op| op.class)
}

impl Class {
    pub fn is_effect(self) -> bool {
        matches!(self, Self::Effect | Self::Collective | Self::Transfer)
    }

    /// The number of the class that `cpp/dialects.cpp` registers such an op with.
    pub(crate) fn traits(self) -> i32 {
        match self {
            Self::Elementwise | Self::Pure => 0,
            Self::Nesting | Self::Control => 1,
            Self::Isolated => 2,
            Self::Effect | Self::Collective | Self::Transfer => 3,
            Self::Terminator => 4,
        }
    }
}

impl Form {
    pub fn next(self) -> Self {
        [Self::Normal, Self::Differentiated, Self::Core].into_iter().find(|&form| form > self).unwrap_or(Self::Kernels)
    }
}
