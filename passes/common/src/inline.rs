//! Inlines every call into `@main`, and removes the functions that nothing reaches.
//!
//! The size of the result is worked out first, so a module that would explode is refused before it does. Calls are
//! then replaced from the top down, which takes time in proportion to the result.

use hloc_dialects::ir::Op;
use hloc_dialects::ops::Builder;
use hloc_dialects::read::{check_growth, reachable};
use hloc_dialects::{Result, op, refuse};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewrite::entry;

pub type Functions = FxHashMap<&'static str, Op>;

pub fn functions_by_name(module: Op) -> Functions {
    module.functions().into_iter().map(|function| (function.symbol_name(), function)).collect()
}

/// The attribute that names the function which a call or a composite runs.
pub fn callee_attribute(op: Op) -> Option<&'static str> {
    match op.name() {
        op::CALL => Some("callee"),
        op::COMPOSITE => Some("decomposition"),
        _ => None,
    }
}

pub fn callee(op: Op, functions: &Functions) -> Result<Option<Op>> {
    let Some(name) = callee_attribute(op).and_then(|attribute| op.attr(attribute)?.as_symbol()) else {
        return Ok(None);
    };
    match functions.get(name) {
        Some(&function) if function.blocks().len() == 1 => Ok(Some(function)),
        Some(function) if !function.blocks().is_empty() => {
            refuse!(op, "@{name} has several blocks; use structured control flow")
        }
        _ => refuse!(op, "@{name} is called but has no body in this module"),
    }
}

/// Inlines the calls and composites in `root`, and those that they bring in.
pub fn inline_within(root: Op, functions: &Functions) -> Result<()> {
    inline_where(root, functions, |op| callee_attribute(op).is_some())
}

pub fn inline_where(root: Op, functions: &Functions, wanted: fn(Op) -> bool) -> Result<()> {
    let mut pending: Vec<Op> = root.walk().into_iter().filter(|&op| wanted(op)).collect();
    while let Some(call) = pending.pop() {
        let Some(function) = callee(call, functions)? else { continue };
        let b = Builder::before(call);
        let mut mapping = function.body().arguments().into_iter().zip(call.operands()).collect();
        let (terminator, mut copies) = (function.body().terminator(), Vec::new());
        for op in function.body().ops().into_iter().filter(|&op| op != terminator) {
            copies.extend(b.copy(op, &mut mapping).walk());
        }
        pending.extend(copies.iter().copied().filter(|&op| wanted(op)));
        call.loc().pass_to(copies);
        call.replace_with(&terminator.operands().iter().map(|value| mapping[value]).collect::<Vec<_>>());
    }
    Ok(())
}

pub fn inline_calls(module: Op) -> Result<()> {
    let (main, functions) = (entry(module)?, functions_by_name(module));
    check_growth(main)?;
    inline_within(main, &functions)?;
    for stop in main.walk().into_iter().filter(|op| op.name() == op::STOP) {
        stop.replace_with(&stop.operands());
    }
    module.body().ops().into_iter().filter(|&op| op != main).for_each(Op::erase);
    Ok(())
}

/// Keeps the public functions and what their ops and attributes name.
pub fn remove_dead_functions(module: Op) -> Result<()> {
    let is_entry = |function: &Op| function.is_public() || function.symbol_name() == "main";
    let entries: Vec<Op> = module.functions().into_iter().filter(is_entry).collect();
    let reached: FxHashSet<Op> = reachable(module, &entries).into_iter().collect();
    module.functions().into_iter().filter(|function| !reached.contains(function)).for_each(Op::erase);
    Ok(())
}
