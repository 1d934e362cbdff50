//! What an entry function can reach, and the checks that apply only to that.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attr, Op};
use crate::{Error, Result, limits, op, refuse};

/// The error for an op that is not [known](is_known).
pub fn unknown_op(op: Op) -> Error {
    let name = op.name();
    let error = Error::at(op.loc(), format!("unknown op '{}'", name.escape_debug()));
    let advice = match op.dialect() {
        "quantum" | "catalyst" => "hloc compiles classical Catalyst programs only".to_owned(),
        "torch" => "export with torch-mlir's output_type=\"stablehlo\"".to_owned(),
        "tf" | "tf_executor" | "tfl" | "onnx" | "tosa" | "linalg" => "convert the model to StableHLO first".to_owned(),
        "vhlo" => "hloc reads VHLO as bytecode only; give it the serialized artifact itself".to_owned(),
        _ => {
            let wanted = name.replace("mhlo.", "stablehlo.");
            let distances = op::ALL
                .iter()
                .filter(|known| known.internal.is_none())
                .map(|known| (strsim::levenshtein(&wanted, known.name), known.name));
            let longer = || {
                op::ALL
                    .iter()
                    .filter(|known| known.internal.is_none())
                    .map(|known| known.name)
                    .find(|known| known.starts_with(&wanted))
            };
            let near = (name.len() < 100).then(|| distances.min()).flatten().filter(|(distance, _)| *distance <= 2);
            match longer().or(near.map(|(_, known)| known)) {
                Some(known) => format!("did you mean '{known}'?"),
                None => return error,
            }
        }
    };
    error.note(advice)
}

/// The symbols that an op's attributes name.
pub fn callees(op: Op) -> Vec<&'static str> {
    let mut pending: Vec<Attr> = op.attrs().into_iter().map(|(_, value)| value).collect();
    let mut symbols = Vec::new();
    while let Some(attr) = pending.pop() {
        symbols.extend(attr.as_symbol());
        pending.extend(attr.as_array().unwrap_or_default());
        pending.extend(attr.as_dictionary().unwrap_or_default().into_iter().map(|(_, value)| value));
    }
    symbols
}

fn symbols(module: Op) -> FxHashMap<&'static str, Op> {
    module.body().ops().into_iter().map(|op| (op.symbol_name(), op)).collect()
}

/// `entries` and the symbols that they use, directly or not, in the module's order.
pub fn reachable(module: Op, entries: &[Op]) -> Vec<Op> {
    let symbols = symbols(module);
    let (mut seen, mut pending) = (entries.iter().copied().collect::<FxHashSet<Op>>(), entries.to_vec());
    while let Some(function) = pending.pop() {
        let used = function.walk().into_iter().flat_map(callees).filter_map(|name| symbols.get(name).copied());
        pending.extend(used.filter(|&callee| seen.insert(callee)));
    }
    // Shardings name their mesh in text, where no walk finds it.
    module.body().ops().into_iter().filter(|op| seen.contains(op) || op.name() == "sdy.mesh").collect()
}

/// Erases what `entries` cannot reach. Refuses unknown ops, recursion, and calls that inlining would blow up.
pub fn keep_reachable(module: Op, entries: &[Op]) -> Result<()> {
    let kept = reachable(module, entries);
    if let Some(unknown) = kept.iter().flat_map(|function| function.walk()).find(|&op| !op.is_known()) {
        return Err(unknown_op(unknown));
    }
    for op in kept.iter().flat_map(|function| function.walk()) {
        if op::find(op.name()).is_some_and(|known| known.internal.is_some()) {
            refuse!(op, "{} is internal to hloc, and only `hloc opt` takes it as input", op.name());
        } else if matches!(op.name(), op::REDUCE | op::REDUCE_WINDOW) && op.body().argument(0).rank() > 0 {
            refuse!(op, "{} combines whole tensors in its body, and hloc compiles only scalar bodies", op.name());
        }
    }
    entries.iter().try_for_each(|&entry| check_growth(entry))?;
    let kept: FxHashSet<Op> = kept.into_iter().collect();
    module.body().ops().into_iter().filter(|op| !kept.contains(op)).for_each(Op::erase);
    Ok(())
}

/// Refuses recursion, and calls in `root` that would inline to more than the limits.
pub fn check_growth(root: Op) -> Result<()> {
    Calls { symbols: symbols(root.root()), sizes: FxHashMap::default(), active: Vec::new() }.inlined(root).map(drop)
}

/// A function once every call in it is inlined.
#[derive(Clone, Copy, Default)]
struct Inlined {
    ops: u64,
    call_depth: usize,
    nesting: usize,
}

struct Calls {
    symbols: FxHashMap<&'static str, Op>,
    sizes: FxHashMap<Op, Inlined>,
    active: Vec<Op>,
}

impl Calls {
    fn inlined(&mut self, function: Op) -> Result<Inlined> {
        if let Some(&size) = self.sizes.get(&function) {
            return Ok(size);
        }
        self.active.push(function);
        let mut size = Inlined::default();
        for op in function.walk().into_iter().skip(1) {
            size.ops += 1;
            let nesting = std::iter::successors(op.parent(), |outer| outer.parent()).take_while(|&at| at != function);
            let nesting = nesting.count();
            size.nesting = size.nesting.max(nesting);
            if let Some(inner) = self.callee(op)? {
                size.ops += inner.ops;
                size.call_depth = size.call_depth.max(inner.call_depth + 1);
                size.nesting = size.nesting.max(nesting + inner.nesting);
            }
            if size.ops > limits::INLINED_OPS {
                let (name, limit) = (function.symbol_name(), limits::INLINED_OPS);
                refuse!(
                    op,
                    "@{name} grows past {limit} ops when its calls are inlined, which is hloc's limit; use a loop"
                );
            } else if size.nesting > limits::NESTING {
                refuse!(op, "once calls are inlined, {}", limits::too_deep());
            }
        }
        self.active.pop();
        self.sizes.insert(function, size);
        Ok(size)
    }

    fn callee(&mut self, op: Op) -> Result<Option<Inlined>> {
        let name = ["callee", "decomposition"].iter().find_map(|name| op.attr(name)?.as_symbol());
        let Some(&callee) = name.and_then(|name| self.symbols.get(name)) else { return Ok(None) };
        let name = callee.symbol_name();
        if self.active.contains(&callee) {
            refuse!(op, "@{name} is recursive, and hloc needs a call graph without cycles; use a while loop");
        }
        let depth = self.active.len() + self.sizes.get(&callee).map_or(0, |size| size.call_depth);
        if depth >= limits::CALL_DEPTH {
            refuse!(op, "calls are nested more than {} deep here, which is hloc's limit", limits::CALL_DEPTH);
        }
        self.inlined(callee).map(Some)
    }
}
