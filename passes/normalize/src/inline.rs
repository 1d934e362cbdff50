//! Inlines every call into `@main`, and removes the functions that nothing reaches.
//!
//! The size of the result is worked out first, so a module that would explode is refused before it does. Calls are
//! then replaced from the top down, which takes time in proportion to the result.

use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::ops::Builder;
use hloc_dialects::{Result, limits, refuse};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewrite::entry;

const MAX_ADDED_OPS: u64 = limits::INLINED_OPS;
const MAX_REGION_DEPTH: u64 = limits::NESTING as u64;

pub type Functions = FxHashMap<&'static str, Op>;

pub fn functions_by_name(module: Op) -> Functions {
    module.functions().into_iter().map(|function| (function.symbol_name(), function)).collect()
}

/// The attribute that names the function which a call or a composite runs.
pub fn callee_attribute(op: Op) -> Option<&'static str> {
    match op.name() {
        "func.call" => Some("callee"),
        "stablehlo.composite" => Some("decomposition"),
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

/// Of a function with its calls inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    ops: u64,
    depth: u64,
}

/// Refuses recursion, and calls that would inline to more than the limits.
pub fn check_growth(root: Op, functions: &Functions) -> Result<()> {
    let limit = MAX_ADDED_OPS + root.root().walk().len() as u64;
    let mut extents: FxHashMap<Op, Extent> = FxHashMap::default();
    let mut open = FxHashSet::default();
    let mut pending = vec![root];
    while let Some(&function) = pending.last() {
        if extents.contains_key(&function) {
            pending.pop();
        } else if open.insert(function) {
            for op in function.walk() {
                match callee(op, functions)? {
                    Some(target) if open.contains(&target) => {
                        refuse!(op, "@{} is recursive; write the recursion as a loop", target.symbol_name())
                    }
                    target => pending.extend(target),
                }
            }
        } else {
            let mut extent = Extent::default();
            for op in function.walk().into_iter().skip(1) {
                let inner = callee(op, functions)?.map(|target| extents[&target]).unwrap_or_default();
                let around = std::iter::successors(op.parent(), |op| op.parent()).take_while(|&op| op != function);
                extent = Extent {
                    ops: extent.ops + 1 + inner.ops,
                    depth: extent.depth.max(around.count() as u64 + inner.depth),
                };
                if extent.ops > limit {
                    refuse!(op, "inlining would add more than {MAX_ADDED_OPS} ops; write repeated calls as a loop");
                }
                if extent.depth > MAX_REGION_DEPTH {
                    refuse!(op, "inlining would nest regions more than {MAX_REGION_DEPTH} deep");
                }
            }
            open.remove(&function);
            extents.insert(function, extent);
        }
    }
    Ok(())
}

/// Inlines the calls and composites in `root`, and those that they bring in.
pub fn inline_within(root: Op, functions: &Functions) -> Result<()> {
    inline_where(root, functions, |op| callee_attribute(op).is_some())
}

pub fn inline_where(root: Op, functions: &Functions, wanted: fn(Op) -> bool) -> Result<()> {
    let calls_in = |op: Op| op.walk().into_iter().filter(move |&op| wanted(op));
    let mut pending: Vec<Op> = calls_in(root).collect();
    while let Some(call) = pending.pop() {
        let Some(function) = callee(call, functions)? else { continue };
        let b = Builder::before(call);
        let mut mapping = function.body().arguments().into_iter().zip(call.operands()).collect();
        let terminator = function.body().terminator();
        for op in function.body().ops().into_iter().filter(|&op| op != terminator) {
            pending.extend(calls_in(b.copy(op, &mut mapping)));
        }
        call.replace_with(&terminator.operands().iter().map(|value| mapping[value]).collect::<Vec<_>>());
    }
    Ok(())
}

pub fn inline_calls(module: Op) -> Result<()> {
    let (main, functions) = (entry(module)?, functions_by_name(module));
    check_growth(main, &functions)?;
    inline_within(main, &functions)?;
    for stop in main.walk().into_iter().filter(|op| op.name() == "gradient.stop") {
        stop.replace_with(&stop.operands());
    }
    module.body().ops().into_iter().filter(|&op| op != main).for_each(Op::erase);
    Ok(())
}

fn symbols_in(attr: Attr, found: &mut Vec<&'static str>) {
    found.extend(attr.as_symbol());
    let fields = attr.as_dictionary().into_iter().flatten().map(|(_, field)| field);
    attr.as_array().into_iter().flatten().chain(fields).for_each(|member| symbols_in(member, found));
}

/// Keeps the public functions and what their ops and attributes name.
pub fn remove_dead_functions(module: Op) -> Result<()> {
    let mut unreached = functions_by_name(module);
    let mut pending: Vec<&str> =
        unreached.values().filter(|function| function.is_public()).map(|f| f.symbol_name()).collect();
    pending.push("main");
    while let Some(name) = pending.pop() {
        for op in unreached.remove(name).into_iter().flat_map(Op::walk) {
            op.attrs().into_iter().for_each(|(_, attr)| symbols_in(attr, &mut pending));
        }
    }
    unreached.into_values().for_each(Op::erase);
    Ok(())
}
