//! `select-entry`: makes the chosen function the public `@main`, and drops all that it cannot reach.

use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::{Error, Result, keys, refuse};

pub const ALIASING_OUTPUT: &str = "tf.aliasing_output";

pub fn select_entry(module: Op) -> Result<()> {
    let entry = find(module, module.take(keys::ENTRY).as_deref())?;
    if entry.region(0).first_block().is_none() {
        refuse!(entry, "@{} is only declared: it has no body to compile", entry.symbol_name());
    }
    hloc_dialects::read::keep_reachable(module, &[entry])?;
    if entry.symbol_name() == "main" {
        adopt_module_aliases(module, entry);
    } else {
        module.take(keys::DROPPED);
        module
            .function("main")
            .into_iter()
            .for_each(|other| rename(module, other, &module.fresh_symbol("called_main")));
    }
    entry.set_attr("sym_name", Attr::string("main"));
    for function in module.functions() {
        function.set_attr("sym_visibility", Attr::string(if function == entry { "public" } else { "private" }));
    }
    warn_of_hoisted_constants(entry);
    Ok(())
}

pub fn find(module: Op, wanted: Option<&str>) -> Result<Op> {
    let functions = module.functions();
    let public: Vec<Op> = functions.iter().copied().filter(|function| function.is_public()).collect();
    let list = |functions: &[Op]| {
        let names: Vec<_> = functions.iter().take(8).map(|function| format!("@{}", function.symbol_name())).collect();
        names.join(", ") + if functions.len() > 8 { ", ..." } else { "" }
    };
    if functions.is_empty() {
        refuse!(module, "the module has no function to compile");
    }
    if let Some(name) = wanted.map(|name| name.strip_prefix('@').unwrap_or(name)) {
        let missing =
            || Error::at(module.loc(), format!("there is no function @{name}; there is {}", list(&functions)));
        return module.function(name).ok_or_else(missing);
    }
    let with_results: Vec<Op> = public.iter().copied().filter(|function| !function.signature().1.is_empty()).collect();
    match (module.function("main"), &public[..], &with_results[..]) {
        (Some(entry), ..) | (_, &[entry], _) | (.., &[entry]) => Ok(entry),
        (_, [], _) => refuse!(module, "no function is public; choose one of {} with --entry", list(&functions)),
        _ => refuse!(public[0], "there is no @main; choose one of {} with --entry", list(&public)),
    }
}

fn rename(module: Op, function: Op, new: &str) {
    let old = function.symbol_name();
    for op in module.walk() {
        for (name, _) in op.attrs().into_iter().filter(|(_, value)| value.as_symbol() == Some(old)) {
            op.set_attr(name, Attr::symbol(new));
        }
    }
    function.set_attr("sym_name", Attr::string(new));
}

/// Moves MHLO's list of aliases onto the arguments, where it survives their renumbering.
fn adopt_module_aliases(module: Op, entry: Op) {
    let Some(aliases) = module.attr("mhlo.input_output_alias").and_then(Attr::as_array) else { return };
    let (inputs, results) = entry.signature();
    if !inputs.iter().chain(&results).all(|ty| ty.is_tensor()) {
        return;
    }
    let mut attrs = entry.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    attrs.resize(inputs.len(), Attr::dictionary(&[]));
    for alias in aliases {
        let input = alias.get("alias").and_then(|alias| alias.get("parameter_number")?.as_int());
        let output = alias.get("output_index").and_then(Attr::as_ints).and_then(|path| path.first().copied());
        if let Some(attr) = input.and_then(|input| attrs.get_mut(input as usize)) {
            let mut fields = attr.as_dictionary().unwrap_or_default();
            fields.retain(|(name, _)| *name != ALIASING_OUTPUT);
            fields.push((ALIASING_OUTPUT, Attr::int(output.unwrap_or(0))));
            *attr = Attr::dictionary(&fields);
        }
    }
    entry.set_attr("arg_attrs", Attr::array(&attrs));
}

/// `lower()` in JAX passes large constants as arguments whose values are not in the file.
fn warn_of_hoisted_constants(main: Op) {
    let attrs = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let count = attrs.iter().filter(|attr| attr.get("jax.const").is_some()).count();
    if count > 0 {
        tracing::warn!(
            "{count} of the arguments are constants that JAX left out of the module (`jax.const`), so callers must \
             pass them; `jax.export` keeps them in"
        );
    }
}
