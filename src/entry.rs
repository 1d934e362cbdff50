//! Chooses the entry function, and reads its signature as callers will see it.

use hloc_dialects::ir::{Attr, Op, Type};
use hloc_dialects::{Error, Result, refuse};

use crate::interface::{Alias, EntryPoint, Slot};

const ALIASING_OUTPUT: &str = "tf.aliasing_output";

/// Makes the chosen function the public `@main`, and drops all that it cannot reach.
pub(crate) fn select(module: Op, wanted: Option<&str>) -> Result<()> {
    let entry = find(module, wanted)?;
    if entry.region(0).first_block().is_none() {
        refuse!(entry, "@{} is only declared: it has no body to compile", entry.symbol_name());
    }
    hloc_dialects::read::keep_reachable(module, &[entry])?;
    if entry.symbol_name() == "main" {
        adopt_module_aliases(module, entry);
    } else if let Some(other) = module.function("main") {
        rename(module, other, &module.fresh_symbol("called_main"));
    }
    entry.set_attr("sym_name", Attr::string("main"));
    for function in module.functions() {
        function.set_attr("sym_visibility", Attr::string(if function == entry { "public" } else { "private" }));
    }
    Ok(())
}

pub(crate) fn find(module: Op, wanted: Option<&str>) -> Result<Op> {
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
    let mut attrs = attribute_list(entry, "arg_attrs");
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

fn attribute_list(function: Op, name: &str) -> Vec<Attr> {
    function.attr(name).and_then(Attr::as_array).unwrap_or_default()
}

fn main_of(module: Op) -> Op {
    module.function("main").expect("every stage keeps @main")
}

/// The inputs, outputs and declared aliases of a normalised module's `@main`.
pub(crate) fn describe(module: Op) -> Result<EntryPoint> {
    let main = main_of(module);
    let (input_types, output_types) = main.signature();
    let (input_attrs, output_attrs) = (attribute_list(main, "arg_attrs"), attribute_list(main, "res_attrs"));
    let field = |attrs: &[Attr], index: usize, name| attrs.get(index).and_then(|attr| attr.get(name));
    let slot = |ty: Type, name: Option<&str>| match ty.shape().filter(|shape| shape.is_static()) {
        Some(shape) => Ok(Slot { name: name.map(str::to_owned), element: shape.element, dims: shape.dims }),
        None => refuse!(main, "the entry function takes or gives {ty}, which is not a tensor of a fixed shape"),
    };
    let mut entry = EntryPoint::default();
    for (input, &ty) in input_types.iter().enumerate() {
        let given = field(&input_attrs, input, "jax.arg_info").and_then(Attr::as_str);
        entry.inputs.push(slot(ty, given.or_else(|| main.body().argument(input).loc().name()))?);
        let output = field(&input_attrs, input, ALIASING_OUTPUT).and_then(Attr::as_int);
        entry.aliases.extend(output.map(|output| Alias { input, output: output as usize }));
    }
    for (output, &ty) in output_types.iter().enumerate() {
        let name = field(&output_attrs, output, "jax.result_info").and_then(Attr::as_str);
        entry.outputs.push(slot(ty, name.filter(|name| !name.is_empty()))?);
    }
    Ok(entry)
}

/// `lower()` in JAX passes large constants as arguments whose values are not in the file.
pub(crate) fn warn_of_hoisted_constants(module: Op) {
    let attrs = attribute_list(main_of(module), "arg_attrs");
    let count = attrs.iter().filter(|attr| attr.get("jax.const").is_some()).count();
    if count > 0 {
        tracing::warn!(
            "{count} of the arguments are constants that JAX left out of the module (`jax.const`), so callers must \
             pass them; `jax.export` keeps them in"
        );
    }
}

/// Checks the pairs that may share a buffer, and tells the memory plan of them.
pub(crate) fn attach_aliases(module: Op, entry: &EntryPoint) -> Result<()> {
    let main = main_of(module);
    for (index, &Alias { input, output }) in entry.aliases.iter().enumerate() {
        let problem = match (entry.inputs.get(input), entry.outputs.get(output)) {
            (None, _) => "there is no such input".to_owned(),
            (_, None) => "there is no such output".to_owned(),
            (Some(from), Some(to)) if from.bytes() != to.bytes() => format!("{} is not {}", from.shape(), to.shape()),
            _ if entry.aliases[..index].iter().any(|other| other.input == input || other.output == output) => {
                "one of them is already in another pair".to_owned()
            }
            _ => continue,
        };
        refuse!(main, "input {input} cannot alias output {output}: {problem}");
    }
    let pairs: Vec<_> = entry.aliases.iter().flat_map(|alias| [alias.input as i64, alias.output as i64]).collect();
    module.set_attr("hloc.aliases", Attr::ints(&pairs));
    Ok(())
}
