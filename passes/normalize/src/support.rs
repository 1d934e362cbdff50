//! What cannot be compiled for a CPU, and why.

use hloc_dialects::ir::{Op, Type};
use hloc_dialects::ops::Kind;
use hloc_dialects::{Error, Result, op};
use rustc_hash::FxHashSet;

use crate::shapes::dynamic_ops;
use crate::{custom_calls, upstream};

/// Why an op of this name is always refused for a CPU object.
pub fn op_refusal(name: &str) -> Option<String> {
    if op::class(name) == Some(op::Class::Collective) {
        Some(format!("{name} is a collective, and a CPU object runs on one device"))
    } else if op::class(name) == Some(op::Class::Transfer) {
        Some(format!("{name} talks to the host or another device; pass the data as an argument or a result"))
    } else {
        None
    }
}

/// Why a custom call is refused; `None` if some pass takes it.
pub fn custom_call_refusal(op: Op) -> Option<String> {
    let Kind::CustomCall { target } = op.kind() else { return None };
    if custom_calls::is_known(target)
        || dynamic_ops::CUSTOM_CALLS.contains(&target)
        || hloc_expand::linalg::implements_call(target)
    {
        return None;
    }
    if op.is_python_callback() || target.starts_with("tf.call_tf_function") {
        return Some(format!(
            "@{target} calls back into Python, which a compiled object cannot do; remove jax.debug.print, pure_callback \
             or io_callback before exporting, or call a C function with jax.ffi.ffi_call and --allow-extern"
        ));
    }
    if op.is_allowed_extern() {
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
    if (element.as_element().is_some() || element.quantized().is_some()) && !ty.is_vector() || ty.is_token() {
        return None;
    }
    let text = element.to_string();
    if text.starts_with("!shape.") {
        None
    } else if text.starts_with("!quant.") {
        Some(format!(
            "the quantized type {text} is not supported; hloc reads uniform ones of 2 to 32 bits, for a tensor or along an axis"
        ))
    } else {
        Some(format!("the type {ty} is not supported"))
    }
}

/// The custom calls that become generated code, for the manual.
pub fn known_custom_calls() -> Vec<String> {
    let shapes = dynamic_ops::CUSTOM_CALLS.iter().map(|&name| name.to_owned());
    hloc_expand::linalg::call_names().chain(shapes).chain(custom_calls::call_names()).collect()
}

/// Whether some pass takes ops of this name.
pub fn is_known_op(op: Op) -> bool {
    match op.dialect() {
        "builtin" | "func" => matches!(op.name(), op::MODULE | op::FUNCTION | op::CALL | op::FUNCTION_RETURN),
        "sdy" => op::SHARDY.contains(&op.name()),
        _ if upstream::is_upstream(op) => upstream::is_supported(op),
        _ => op::find(op.name()).is_some(),
    }
}

fn refusal(op: Op) -> Option<String> {
    if !is_known_op(op) {
        return Some(format!("{} is not supported", op.name()));
    }
    op_refusal(op.name()).or_else(|| custom_call_refusal(op).filter(|_| !op.is_guarded_callback()))
}

fn type_refusals(op: Op) -> impl Iterator<Item = String> {
    op.defined_values().into_iter().filter_map(|value| type_refusal(value.ty()))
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
    let transfer = |op: Op| op_refusal(op.name()).filter(|_| op::class(op.name()) == Some(op::Class::Transfer));
    report(collect(module, |op| transfer(op).into_iter().chain(type_refusals(op)).collect()))
}

pub fn refuse_unsupported(module: Op) -> Result<()> {
    report(unsupported(module))
}
