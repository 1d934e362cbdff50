//! The specification's constraints, so that no ill-formed op reaches a pass and typed views can trust the IR.
//!
//! A `?` dimension fits any size, so a module must be verified again once its shapes are fixed. Where upstream's
//! verifier is looser than the specification and frontends rely on that, this one is as loose.

mod calls;
mod checked;
mod chlo;
mod contraction;
mod control;
mod elementwise;
mod indexing;
mod internal;
mod multidevice;
mod numeric;
mod reduction;
mod shaping;

use checked::Checked;
use elementwise::Domain;
use rustc_hash::FxHashMap;

use crate::error::counted;
use crate::ir::Op;
use crate::ops::gradient::{self, Derivative};
use crate::ops::{BinaryOp, UnaryOp};
use crate::{Error, Result, op, refuse};

/// A broken constraint, worded to follow the op's name.
type Verdict<T = ()> = std::result::Result<T, String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
use require;

/// Verifies every function that holds only known ops. The others are refused whole, if they are ever reached.
pub fn module(module: Op) -> Result<()> {
    internal::attributes(module).map_err(|broken| Error::at(module.loc(), format!("the module {broken}")))?;
    let mut symbols = FxHashMap::default();
    for op in module.body().ops().into_iter().filter(|op| op.attr("sym_name").is_some()) {
        if let Some(first) = symbols.insert(op.symbol_name(), op) {
            let error = Error::at(op.loc(), format!("@{} is defined twice", op.symbol_name().escape_debug()));
            return Err(error.note_at(first.loc(), "it is first defined here"));
        }
    }
    let members: Vec<(Op, Vec<Op>)> = module.body().ops().into_iter().map(|op| (op, op.walk())).collect();
    let (known, unknown): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|(_, ops)| ops.iter().all(|&op| op.is_known()));
    for &op in known.iter().flat_map(|(_, ops)| ops) {
        if let Some(block) =
            op.blocks().into_iter().find(|_| op.name() == op::FUNCTION || op::find(op.name()).is_some())
            && block.ops().last().is_none_or(|&last| !is_terminator(last))
        {
            refuse!(op, "the body of {} must end with a return", op.name());
        }
    }
    if unknown.is_empty() {
        module.verify_structure()?;
    } else {
        known.iter().try_for_each(|(member, _)| member.verify_structure())?;
    }
    for (member, ops) in known {
        if op::find(member.name()).is_some() {
            refuse!(member, "{} must be inside a function, such as 'func.func @main(...) {{ ... }}'", member.name());
        } else if member.name() != op::MODULE {
            ops.into_iter().try_for_each(|inner| op(inner, &symbols))?;
        }
    }
    Ok(())
}

/// Verifies one op by itself: not the ops inside it, nor the functions that it names.
pub fn op_alone(checked: Op) -> Result<()> {
    match checked.name() {
        op::CALL | op::COMPOSITE | op::CUSTOM_CALL | op::FUNCTION => Ok(()),
        _ if checked.dialect() == "gradient" => Ok(()),
        _ => op(checked, &FxHashMap::default()),
    }
}

/// In words, the element types that an elementwise op takes.
pub fn element_types(name: &str) -> Option<&'static str> {
    let domain = UnaryOp::from_name(name).map(Domain::of_unary).or(BinaryOp::from_name(name).map(Domain::of_binary));
    domain.filter(|_| name.starts_with("stablehlo.")).map(Domain::description)
}

fn is_terminator(op: Op) -> bool {
    op.name().ends_with(".return") || matches!(op.dialect(), "cf" | "llvm" | "scf")
}

fn op(op: Op, symbols: &FxHashMap<&str, Op>) -> Result<()> {
    let function = |name: &str| symbols.get(name).copied().filter(|symbol| symbol.name() == op::FUNCTION);
    let verdict = match op.name().split_once('.').unwrap_or_default() {
        ("stablehlo", name) => Checked::new(op).and_then(|op| stablehlo(&op, name, symbols)),
        ("chlo", name) => Checked::new(op).and_then(|op| chlo::verify(&op, name)),
        ("check", name) => Checked::new(op).and_then(|op| elementwise::check(&op, name)),
        ("func", "call") => calls::call(op, symbols),
        ("func", "func") => return gradient::check_custom_rules(op, function),
        ("gradient", "stop") if op.operand_count() != 1 || op.result_types() != [op.operand(0).ty()] => {
            Err("takes one operand and returns its type".to_owned())
        }
        ("gradient", "grad" | "value_and_grad" | "jvp" | "vjp") => return Derivative::of(op, function).map(drop),
        _ => op::find(op.name())
            .and_then(|known| known.internal.as_ref())
            .map_or(Ok(()), |own| internal::verify(op, own)),
    };
    verdict
        .and_then(|()| internal::attributes(op))
        .map_err(|broken| Error::at(op.loc(), format!("{} {broken}", op.name())))
}

fn stablehlo(op: &Checked, name: &str, symbols: &FxHashMap<&str, Op>) -> Verdict {
    let regions = match name {
        "if" | "while" | "select_and_scatter" => 2,
        "map" | "reduce" | "reduce_window" | "scatter" | "sort" => 1,
        "all_reduce" | "reduce_scatter" | "collective_reduce" | "async_start" => 1,
        "case" | "composite" => op.regions().len(),
        _ => 0,
    };
    require!(op.regions().len() == regions, "takes {}, not {}", counted(regions, "region"), op.regions().len());
    match name {
        "return" => op.result_arity(0),
        "constant" => shaping::constant(op),
        "iota" => shaping::iota(op),
        "dynamic_iota" => shaping::dynamic_iota(op),
        "broadcast" => shaping::broadcast(op),
        "broadcast_in_dim" => shaping::broadcast_in_dim(op),
        "dynamic_broadcast_in_dim" => shaping::dynamic_broadcast_in_dim(op),
        "reshape" => shaping::reshape(op),
        "dynamic_reshape" => shaping::dynamic_reshape(op),
        "transpose" => shaping::transpose(op),
        "reverse" => shaping::reverse(op),
        "concatenate" => shaping::concatenate(op),
        "pad" => shaping::pad(op),
        "dynamic_pad" => shaping::dynamic_pad(op),
        "get_dimension_size" => shaping::get_dimension_size(op),
        "set_dimension_size" => shaping::set_dimension_size(op),

        "slice" => indexing::slice(op),
        "real_dynamic_slice" => indexing::real_dynamic_slice(op),
        "dynamic_slice" => indexing::dynamic_slice(op),
        "dynamic_update_slice" => indexing::dynamic_update_slice(op),
        "gather" => indexing::gather(op),
        "dynamic_gather" => indexing::dynamic_gather(op),
        "scatter" => indexing::scatter(op),
        "torch_index_select" => indexing::torch_index_select(op),

        "reduce" => reduction::reduce(op),
        "reduce_window" => reduction::reduce_window(op),
        "select_and_scatter" => reduction::select_and_scatter(op),
        "map" => reduction::map(op),
        "sort" => reduction::sort(op),

        "dot" => contraction::dot(op),
        "dot_general" => contraction::dot_general(op),
        "einsum" => contraction::einsum(op, 2),
        "unary_einsum" => contraction::einsum(op, 1),
        "convolution" => contraction::convolution(op),
        "dynamic_conv" => contraction::dynamic_conv(op),

        "batch_norm_training" => numeric::batch_norm(op, &[true, false, false], &[true, false, false]),
        "batch_norm_inference" => numeric::batch_norm(op, &[true, false, false, false, false], &[true]),
        "batch_norm_grad" => numeric::batch_norm(op, &[true, false, false, false, true], &[true, false, false]),
        "cholesky" => numeric::cholesky(op),
        "triangular_solve" => numeric::triangular_solve(op),
        "fft" => numeric::fft(op),
        "rng" => numeric::rng(op),
        "rng_bit_generator" => numeric::rng_bit_generator(op),

        "if" | "case" => control::branches(op),
        "while" => control::while_loop(op),
        "tuple" => control::tuple(op),
        "get_tuple_element" => control::get_tuple_element(op),
        "optimization_barrier" => control::optimization_barrier(op),
        "after_all" | "create_token" => control::token(op),
        "custom_call" => calls::custom_call(op, symbols),
        "composite" => calls::composite(op, symbols),

        _ => multidevice::verify(op, name).unwrap_or_else(|| elementwise::verify(op, name)),
    }
}
