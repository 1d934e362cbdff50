//! What each stage needs and leaves, as checks.

use hloc_dialects::ir::{Element, Op, Type};
use hloc_dialects::op::Form;
use hloc_dialects::ops::Kind;
use hloc_dialects::read::reachable;
use hloc_dialects::{Error, Result, keys, op};

use crate::regions;

/// The first form that does not have this type.
fn type_ends_at(ty: Type) -> Option<Form> {
    match ty.shape().filter(|shape| shape.is_static()).map(|shape| shape.element) {
        None => Some(Form::Normal),
        Some(element) if element.is_complex() || element == Element::Index => Some(Form::Core),
        Some(element) => {
            (element.bits() < 8 + u32::from(element.is_float()) && !element.is_bool()).then_some(Form::Core)
        }
    }
}

/// Whether this is a large constant of 4-bit integers. It keeps its type until it is packed, and is only converted.
pub fn holds_many_nibbles(op: Op) -> bool {
    let Kind::Constant(literal) = op.kind() else { return false };
    matches!(literal.element(), Element::I4 | Element::U4) && literal.count() >= 1 << 14 && !literal.is_splat()
}

/// Whether an op that may be core in general is so with these operands and regions.
fn is_core(op: Op) -> bool {
    let (kind, x) = (op.kind(), op.operands());
    let has_half = || x.iter().chain(&op.results()).any(|x| matches!(x.element(), Element::F16 | Element::BF16));
    match kind {
        Kind::CustomCall { .. } => op.is_allowed_extern(),
        Kind::BitcastConvert => x[0].element().bits() == op.result(0).element().bits(),
        Kind::Convert | Kind::Select => true,
        Kind::Dot(_) | Kind::Convolution(_) => !has_half() && x.iter().all(|x| x.element() == op.result(0).element()),
        _ if kind.is_elementwise() => !has_half(),
        Kind::While | Kind::If | Kind::Case | Kind::Kernel | Kind::Other(_) => true,
        _ => op.blocks().into_iter().all(regions::is_elementwise),
    }
}

/// The first form, up to `wanted`, that does not have this op, and what about the op is to blame.
fn ends_at(op: Op, wanted: Form) -> Option<(Form, String)> {
    if wanted == Form::Core
        && holds_many_nibbles(op)
        && op.result(0).uses().iter().all(|at| at.op.name() == op::CONVERT)
    {
        return None;
    }
    let last = match op.name() {
        op::FUNCTION | op::FUNCTION_RETURN => Form::Kernels,
        op::CALL => Form::Differentiated,
        name if op::SHARDY.contains(&name) && op.root().has(keys::KEEP_SHARDING) => Form::Differentiated,
        name => op::find(name).map_or(Form::Input, |known| known.last),
    };
    let is_held = || std::iter::successors(op.parent(), |op| op.parent()).any(|outer| outer.name() == op::KERNEL);
    let types = op.defined_values().into_iter().filter_map(|value| Some((type_ends_at(value.ty())?, value.ty())));
    let name = op.str_attr("call_target_name").unwrap_or(op.name());
    match types.filter(|(form, _)| *form <= wanted).min_by_key(|(form, _)| *form) {
        Some((form, ty)) => Some((form, format!("{name} on {ty}"))),
        None if last < wanted.min(Form::Core) => Some((last.next(), name.to_owned())),
        None if wanted >= Form::Core && !is_core(op) => Some((Form::Core, format!("this {name}"))),
        None => (last < wanted && !is_held()).then(|| (Form::Kernels, name.to_owned())),
    }
}

/// The op that keeps a module furthest from `wanted`, the form that lacks it, and why. Dead code does not count.
pub fn obstacle(module: Op, wanted: Form) -> Option<(Op, Form, String)> {
    let entries = module.function("main").map_or_else(|| module.functions(), |main| vec![main]);
    let ops = reachable(module, &entries).into_iter().filter(|op| op.name() == op::FUNCTION).flat_map(Op::walk);
    let found = ops.filter_map(|op| ends_at(op, wanted).map(|(form, cause)| (op, form, cause)));
    found.filter(|(op, ..)| !op.is_unused() || !op.is_pure()).min_by_key(|(_, form, _)| *form)
}

/// Whatever the passes before could not lower stops here, and never reaches code generation.
pub fn refuse_beyond_core(module: Op) -> Result<()> {
    obstacle(module, Form::Core)
        .map_or(Ok(()), |(op, _, cause)| Err(Error::at(op.loc(), format!("{cause} is not supported"))))
}
