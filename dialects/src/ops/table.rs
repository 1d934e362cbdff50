//! Every op that hloc registers with MLIR.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{BinaryOp, UnaryOp};
use crate::ir::Op;

/// What MLIR may assume of an op. `cpp/dialects.cpp` has a class for each, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traits {
    Pure,
    /// As pure as the ops in its regions.
    Nesting,
    /// Nesting, and its regions use no value from outside.
    Isolated,
    Effect,
    Terminator,
}

#[derive(Clone, Copy, Debug)]
pub struct OpDefinition {
    pub name: &'static str,
    pub traits: Traits,
}

const PURE: &str = "
    stablehlo.after_all stablehlo.batch_norm_grad stablehlo.batch_norm_inference stablehlo.batch_norm_training
    stablehlo.bitcast_convert stablehlo.broadcast stablehlo.broadcast_in_dim stablehlo.cholesky stablehlo.clamp
    stablehlo.compare stablehlo.concatenate stablehlo.constant stablehlo.convert stablehlo.convolution
    stablehlo.create_token stablehlo.dot stablehlo.dot_general stablehlo.dynamic_broadcast_in_dim
    stablehlo.dynamic_conv stablehlo.dynamic_gather stablehlo.dynamic_iota stablehlo.dynamic_pad
    stablehlo.dynamic_reshape stablehlo.dynamic_slice stablehlo.dynamic_update_slice stablehlo.einsum stablehlo.fft
    stablehlo.fma stablehlo.gather stablehlo.get_dimension_size stablehlo.get_tuple_element stablehlo.iota
    stablehlo.optimization_barrier stablehlo.pad stablehlo.partition_id stablehlo.real_dynamic_slice
    stablehlo.reduce_precision stablehlo.replica_id stablehlo.reshape stablehlo.reverse stablehlo.rng_bit_generator
    stablehlo.select stablehlo.set_dimension_size stablehlo.slice stablehlo.torch_index_select stablehlo.transpose
    stablehlo.triangular_solve stablehlo.tuple stablehlo.unary_einsum stablehlo.uniform_dequantize
    stablehlo.uniform_quantize

    chlo._asin_acos_kernel chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.bessel_i1e
    chlo.broadcast_add chlo.broadcast_and chlo.broadcast_atan2 chlo.broadcast_compare chlo.broadcast_complex
    chlo.broadcast_divide chlo.broadcast_maximum chlo.broadcast_minimum chlo.broadcast_multiply
    chlo.broadcast_next_after chlo.broadcast_or chlo.broadcast_polygamma chlo.broadcast_power chlo.broadcast_remainder
    chlo.broadcast_select chlo.broadcast_shift_left chlo.broadcast_shift_right_arithmetic
    chlo.broadcast_shift_right_logical chlo.broadcast_subtract chlo.broadcast_xor chlo.broadcast_zeta chlo.conj
    chlo.constant chlo.constant_like chlo.cosh chlo.digamma chlo.erf_inv chlo.erfc chlo.is_inf chlo.is_neg_inf
    chlo.is_pos_inf chlo.lgamma chlo.mulhi chlo.next_after chlo.polygamma chlo.ragged_dot chlo.sinh chlo.square
    chlo.tan chlo.top_k chlo.zeta

    gradient.grad gradient.jvp gradient.stop gradient.value_and_grad gradient.vjp

    hloc.cholesky hloc.eigh hloc.fft hloc.householder_product hloc.apply_reflectors hloc.eig hloc.hessenberg hloc.pivoted_qr hloc.schur hloc.tridiagonalize
    hloc.lu hloc.qr hloc.svd hloc.triangular_solve
    hloc.tridiagonal_solve
";

const NESTING: &str = "
    stablehlo.case stablehlo.if stablehlo.map stablehlo.reduce stablehlo.reduce_window stablehlo.scatter
    stablehlo.select_and_scatter stablehlo.sort stablehlo.while chlo.scan

    hloc.contract hloc.pack hloc.transform
";

const ISOLATED: &str = "hloc.kernel";

const EFFECT: &str = "
    stablehlo.all_gather stablehlo.all_reduce stablehlo.all_to_all stablehlo.async_done stablehlo.async_start
    stablehlo.collective_broadcast stablehlo.collective_permute stablehlo.collective_reduce stablehlo.composite
    stablehlo.cross-replica-sum stablehlo.custom_call stablehlo.infeed stablehlo.outfeed stablehlo.recv
    stablehlo.reduce_scatter stablehlo.rng stablehlo.send

    check.expect_almost_eq check.expect_almost_eq_const check.expect_close check.expect_eq check.expect_eq_const

    hloc.branch hloc.copy hloc.launch
";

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

const TERMINATOR: &str = "stablehlo.return";

static ALL: LazyLock<Vec<OpDefinition>> = LazyLock::new(|| {
    let lists = [
        (PURE, Traits::Pure),
        (NESTING, Traits::Nesting),
        (ISOLATED, Traits::Isolated),
        (EFFECT, Traits::Effect),
        (TERMINATOR, Traits::Terminator),
    ];
    let listed = lists.into_iter().flat_map(|(names, traits)| names.split_whitespace().map(move |name| (name, traits)));
    let elementwise = UnaryOp::ALL.iter().map(|op| op.name()).chain(BinaryOp::ALL.iter().map(|op| op.name()));
    let mut all: Vec<_> = listed.chain(elementwise.map(|name| (name, Traits::Pure))).collect();
    all.sort_by_key(|&(name, _)| name);
    all.into_iter().map(|(name, traits)| OpDefinition { name, traits }).collect()
});

/// Sorted by name.
pub fn all() -> &'static [OpDefinition] {
    &ALL
}

pub fn find(name: &str) -> Option<OpDefinition> {
    static BY_NAME: LazyLock<FxHashMap<&str, OpDefinition>> =
        LazyLock::new(|| ALL.iter().map(|&op| (op.name, op)).collect());
    BY_NAME.get(name).copied()
}

impl Op {
    /// Whether the op may be deleted when unused, or merged with an equal one. Calls and unknown ops may not.
    pub fn is_pure(self) -> bool {
        let pure_itself = |op: Op| match (op.name(), find(op.name())) {
            ("stablehlo.custom_call", _) => op.attr("has_side_effect").and_then(|flag| flag.as_bool()) != Some(true),
            (_, Some(definition)) => definition.traits != Traits::Effect,
            (_, None) => false,
        };
        self.name() != "stablehlo.return" && self.walk().into_iter().all(pure_itself)
    }
}
