//! Calls of functions, composites and custom calls.

use rustc_hash::FxHashMap;

use super::checked::{Checked, distinct_axes, list};
use super::{Verdict, require};
use crate::ir::{Attr, Op, Type};
use crate::op;
use crate::ops::{Record, types_of};

type Symbols<'a> = FxHashMap<&'a str, Op>;

fn function(name: &str, symbols: &Symbols) -> Verdict<Op> {
    let found = symbols.get(name).copied().filter(|op| op.name() == op::FUNCTION);
    found.ok_or_else(|| format!("names @{}, which is no function of this module", name.escape_debug()))
}

fn matches_signature(op: Op, name: &str, symbols: &Symbols) -> Verdict {
    let (takes, returns) = function(name, symbols)?.signature();
    let (given, declared) = (types_of(&op.operands()), op.result_types());
    require!(given == takes, "passes {}, but @{name} takes {}", list(&given), list(&takes));
    require!(declared == returns, "declares {}, but @{name} returns {}", list(&declared), list(&returns));
    Ok(())
}

pub fn call(op: Op, symbols: &Symbols) -> Verdict {
    matches_signature(op, op.attr("callee").and_then(Attr::as_symbol).unwrap_or_default(), symbols)
}

pub fn composite(op: &Checked, symbols: &Symbols) -> Verdict {
    let name = op.required("name", "a string", Attr::as_str)?;
    let is_namespaced =
        name.split_once('.').is_some_and(|(_, rest)| !rest.is_empty()) && crate::syntax::is_bare_word(name);
    require!(is_namespaced, "needs a name such as \"namespace.op\", not {name:?}");
    op.optional("composite_attributes", "a dictionary", Attr::as_dictionary)?;
    op.optional("version", "an integer", Attr::as_int)?;
    matches_signature(**op, op.required("decomposition", "a function's name", Attr::as_symbol)?, symbols)
}

pub fn custom_call(op: &Checked, symbols: &Symbols) -> Verdict {
    op.required("call_target_name", "a string", Attr::as_str)?;
    op.optional_flags(&["has_side_effect"])?;
    let is_typed = op.optional("api_version", "an integer", Attr::as_int)? == Some(4);
    if let Some(config) = op.attr("backend_config") {
        let fits = if is_typed { config.as_dictionary().is_some() } else { config.as_bytes().is_some() };
        require!(fits, "needs a dictionary as its backend_config with api_version 4, and a string otherwise");
    }
    let names = |attr: Attr| attr.as_array()?.into_iter().map(Attr::as_symbol).collect::<Option<Vec<_>>>();
    for name in op.optional("called_computations", "a list of functions", names)?.unwrap_or_default() {
        function(name, symbols)?;
    }
    let (operands, results) = (types_of(&op.operands()), op.result_types());
    let has_layouts = op.attr("operand_layouts").is_some();
    require!(
        has_layouts == op.attr("result_layouts").is_some(),
        "needs layouts for operands and results, or for neither"
    );
    let flat_results =
        if let [only] = results[..] { only.as_tuple().unwrap_or(results.clone()) } else { results.clone() };
    if has_layouts {
        layouts(op, "operand_layouts", &operands)?;
        layouts(op, "result_layouts", &flat_results)?;
    }
    let records = |attr: Attr| attr.as_array()?.into_iter().map(Record::from_attr).collect::<Option<Vec<_>>>();
    let whole = if let [only] = results[..] { only } else { Type::tuple(&results) };
    for alias in op.optional("output_operand_aliases", "a list of aliases", records)?.unwrap_or_default() {
        let operand = operands.get(alias.axis("operand_index")).ok_or("aliases an operand that it does not have")?;
        let operand = member(*operand, &alias.axes("operand_tuple_indices"))?;
        let result = member(whole, &alias.axes("output_tuple_indices"))?;
        require!(operand == result, "aliases an operand of {operand} with a result of {result}");
    }
    Ok(())
}

fn layouts(op: &Checked, name: &str, types: &[Type]) -> Verdict {
    let lists = |attr: Attr| attr.as_array()?.into_iter().map(Attr::as_ints).collect::<Option<Vec<_>>>();
    let layouts = op.required(name, "a list of layouts", lists)?;
    require!(layouts.len() == types.len(), "has {} {name} for {} values", layouts.len(), types.len());
    for (layout, ty) in layouts.into_iter().zip(types) {
        require!(ty.as_tuple().is_none(), "cannot give a layout to {ty}");
        let rank = ty.dims().unwrap_or_default().len();
        require!(layout.len() == rank, "has the layout {layout:?} for {ty}");
        distinct_axes(name, &layout.into_iter().map(|axis| axis as usize).collect::<Vec<_>>(), rank)?;
    }
    Ok(())
}

fn member(whole: Type, path: &[usize]) -> Verdict<Type> {
    let found = path.iter().try_fold(whole, |ty, &index| ty.as_tuple()?.get(index).copied());
    found.ok_or_else(|| format!("has an alias with tuple indices that {whole} does not have"))
}
