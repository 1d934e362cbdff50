//! What cannot be compiled for a CPU, and why.

use hloc_dialects::ir::{Element, Op, Type, Value};
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp, table};
use hloc_dialects::{Error, Result, refuse};
use rustc_hash::FxHashSet;

use crate::legalize::externs;
use crate::legalize::reducers::has_scalar_regions;
use crate::normalize::shapes::dynamic_ops;
use crate::normalize::{custom_calls, upstream};
use crate::regions;
use crate::rewrite::{defined_values, entry};

const COLLECTIVES: &[&str] = &[
    "stablehlo.all_gather",
    "stablehlo.all_reduce",
    "stablehlo.all_to_all",
    "stablehlo.async_done",
    "stablehlo.async_start",
    "stablehlo.collective_broadcast",
    "stablehlo.collective_permute",
    "stablehlo.collective_reduce",
    "stablehlo.collective_reduce",
    "stablehlo.cross-replica-sum",
    "stablehlo.reduce_scatter",
];

const TRANSFERS: &[&str] = &["stablehlo.infeed", "stablehlo.outfeed", "stablehlo.recv", "stablehlo.send"];

/// Why an op of this name is always refused for a CPU object.
pub fn op_refusal(name: &str) -> Option<String> {
    if COLLECTIVES.contains(&name) {
        Some(format!("{name} is a collective, and a CPU object runs on one device"))
    } else if TRANSFERS.contains(&name) {
        Some(format!("{name} talks to the host or another device; pass the data as an argument or a result"))
    } else if name.starts_with("stablehlo.uniform_") {
        Some(format!("{name} is not supported; quantize with ordinary integer ops instead"))
    } else {
        None
    }
}

/// Why a custom call is refused; `None` if some pass takes it.
pub fn custom_call_refusal(op: Op) -> Option<String> {
    let Kind::CustomCall { target } = op.kind() else { return None };
    if custom_calls::is_known(target)
        || dynamic_ops::CUSTOM_CALLS.contains(&target)
        || crate::linalg::implements_call(target)
    {
        return None;
    }
    if target.contains("python") && target.contains("callback") || target.starts_with("tf.call_tf_function") {
        return Some(format!(
            "@{target} calls back into Python, which a compiled object cannot do; remove jax.debug.print, pure_callback \
             or io_callback before exporting, or call a C function with jax.ffi.ffi_call and --allow-extern"
        ));
    }
    if externs::is_allowed(op, target) {
        return None;
    }
    let is_for_accelerator =
        ["cu_", "cublas", "cusolver", "cusparse", "hip", "__cu", "__gpu$", "tpu_", "triton", "mosaic"]
            .iter()
            .any(|prefix| target.starts_with(prefix));
    Some(if is_for_accelerator {
        format!("the custom call @{target} is for a GPU or TPU; export the function with platforms=[\"cpu\"]")
    } else if target.starts_with("lapack_") {
        format!("the custom call @{target} is a LAPACK routine that hloc does not generate")
    } else {
        format!("unknown custom call @{target}; if it is a C function that you will link, pass --allow-extern {target}")
    })
}

fn type_refusal(ty: Type) -> Option<String> {
    if let Some(members) = ty.as_tuple() {
        return members.into_iter().find_map(type_refusal);
    }
    let element = ty.element_type();
    if element.as_element().is_some() && !ty.is_vector() || ty.is_token() {
        return None;
    }
    let text = element.to_string();
    if text.starts_with("!shape.") {
        None
    } else if text.starts_with("!quant.") {
        Some(format!("the quantized type {text} is not supported; dequantize the model before exporting it"))
    } else {
        Some(format!("the type {ty} is not supported"))
    }
}

/// The custom calls that become generated code, for the manual.
pub fn known_custom_calls() -> Vec<String> {
    let shapes = dynamic_ops::CUSTOM_CALLS.iter().map(|&name| name.to_owned());
    crate::linalg::call_names().chain(shapes).chain(custom_calls::call_names()).collect()
}

/// Whether some pass takes ops of this name.
pub fn is_known_op(op: Op) -> bool {
    match op.dialect() {
        "builtin" | "func" => matches!(op.name(), "builtin.module" | "func.func" | "func.call" | "func.return"),
        "sdy" => table::SHARDY.contains(&op.name()),
        _ if upstream::is_upstream(op) => upstream::is_supported(op),
        _ => table::find(op.name()).is_some(),
    }
}

fn refusal(op: Op) -> Option<String> {
    if !is_known_op(op) {
        return Some(format!("{} is not supported", op.name()));
    }
    op_refusal(op.name()).or_else(|| custom_call_refusal(op))
}

fn type_refusals(op: Op) -> impl Iterator<Item = String> {
    defined_values(op).into_iter().filter_map(|value| type_refusal(value.ty()))
}

/// Everything in a module, at any stage, that has no CPU code: each cause once, at its first place.
pub fn unsupported(module: Op) -> Vec<Error> {
    collect(module, |op| refusal(op).into_iter().chain(type_refusals(op)).collect())
}

fn collect(module: Op, causes: impl Fn(Op) -> Vec<String>) -> Vec<Error> {
    let mut seen = FxHashSet::default();
    let located = module.walk().into_iter().flat_map(|op| causes(op).into_iter().map(move |cause| (op, cause)));
    located.filter(|(_, cause)| seen.insert(cause.clone())).map(|(op, cause)| Error::at(op.loc(), cause)).collect()
}

fn report(errors: Vec<Error>) -> Result<()> {
    let others = errors.len().saturating_sub(1);
    match errors.into_iter().next() {
        Some(first) if others > 0 => Err(first.note(format!("`hloc inspect` lists this and {others} more"))),
        first => first.map_or(Ok(()), Err),
    }
}

/// No pass can look at a tensor of an unknown element type, and a transfer means nothing without its tokens.
pub fn refuse_unknown_types(module: Op) -> Result<()> {
    let transfer = |op: Op| op_refusal(op.name()).filter(|_| TRANSFERS.contains(&op.name()));
    report(collect(module, |op| transfer(op).into_iter().chain(type_refusals(op)).collect()))
}

pub fn refuse_unsupported(module: Op) -> Result<()> {
    report(unsupported(module))
}

fn is_core_type(value: Value) -> bool {
    use Element::*;
    let is_core =
        |element| matches!(element, I1 | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | BF16 | F16 | F32 | F64);
    value.ty().shape().is_some_and(|shape| shape.is_static() && is_core(shape.element))
}

/// Whatever the passes before could not lower stops here, and never reaches code generation.
pub fn check_core_set(module: Op) -> Result<()> {
    for op in entry(module)?.walk() {
        if let Some(value) = defined_values(op).into_iter().find(|&value| !is_core_type(value)) {
            refuse!(op, "{} is not supported on {}", op.name(), value.ty());
        }
        let kind = op.kind();
        let is_core = match &kind {
            Kind::Unary(UnaryOp::Real | UnaryOp::Imag) | Kind::Binary(BinaryOp::Complex) => false,
            Kind::ReducePrecision { .. } | Kind::Tuple | Kind::GetTupleElement { .. } => false,
            Kind::Call { .. } | Kind::Composite { .. } => false,
            Kind::CustomCall { target } => externs::is_allowed(op, target),
            Kind::Other(name) => *name == "func.func" || op.dialect() == "hloc",
            kind => !has_scalar_regions(kind) || op.blocks().into_iter().all(regions::is_elementwise),
        };
        if !is_core {
            refuse!(op, "this {} is not supported", op.str_attr("call_target_name").unwrap_or(op.name()));
        }
    }
    Ok(())
}
