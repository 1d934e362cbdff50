//! Reads the entry function's signature as callers will see it.

use hloc_common::sizes::Signature;
use std::sync::Arc;

use hloc_common::names;
use hloc_dialects::ir::{Attr, Op, Type};
use hloc_dialects::{Error, Result, keys, refuse};
use hloc_normalize::entry::ALIASING_OUTPUT;

use crate::Export;
use crate::arrays::Array;
use crate::interface::{Alias, EntryPoint, Slot};

fn attribute_list(function: Op, name: &str) -> Vec<Attr> {
    function.attr(name).and_then(Attr::as_array).unwrap_or_default()
}

fn main_of(module: Op) -> Op {
    module.function("main").expect("every stage keeps @main")
}

/// The inputs, outputs and declared aliases of a normalised module's `@main`.
pub(crate) fn describe(module: Op, export: &Export) -> anyhow::Result<EntryPoint> {
    let main = main_of(module);
    let ((input_types, mut output_types), sizes) = (main.signature(), Signature::of(module));
    output_types.truncate(sizes.as_ref().map_or(usize::MAX, |sizes| sizes.arrays));
    let (input_attrs, output_attrs) = (attribute_list(main, "arg_attrs"), attribute_list(main, "res_attrs"));
    let field = |attrs: &[Attr], index: usize, name| attrs.get(index).and_then(|attr| attr.get(name));
    let slot = |ty: Type, name: Option<&str>| match ty.shape().filter(|shape| shape.is_static()) {
        Some(shape) => {
            Ok(Slot { name: name.map(str::to_owned), element: shape.element, dims: shape.dims, sparse: None })
        }
        None => Err(Error::at(
            main.loc(),
            format!("the entry function takes or gives {ty}, which is not a tensor of a fixed shape"),
        )),
    };
    let chosen = module.take(keys::CHOSEN).unwrap_or_default();
    let mut entry = EntryPoint { name: export.name.clone(), sizes, chosen, ..EntryPoint::default() };
    for (input, name) in main.argument_names().into_iter().enumerate() {
        entry.inputs.push(slot(input_types[input], name)?);
        let output = field(&input_attrs, input, ALIASING_OUTPUT).and_then(Attr::as_int);
        entry.aliases.extend(output.map(|output| Alias { input, output: output as usize }));
    }
    for (output, &ty) in output_types.iter().enumerate() {
        let name = field(&output_attrs, output, "jax.result_info").and_then(Attr::as_str);
        entry.outputs.push(slot(ty, name.filter(|name| !name.is_empty()))?);
    }
    crate::sparse::describe(module, &mut entry);
    for weight in module.take(keys::LIFTED).unwrap_or_default() {
        entry.lifted.push(Arc::new(Array::from_bytes(&weight.shape(), &weight.bytes())?));
    }
    entry.first_lifted = entry.inputs.iter().rposition(|slot| slot.name.as_deref() == Some("weight_0")).unwrap_or(0);
    if let Some(pairs) = &export.aliases {
        entry.aliases = named_aliases(&entry, pairs).map_err(|problem| Error::at(main.loc(), problem))?;
    }
    Ok(entry)
}

/// Two subtrees pair their leaves in order.
fn named_aliases(entry: &EntryPoint, pairs: &[(String, String)]) -> Result<Vec<Alias>, String> {
    let select = |slots: &[Slot], wanted| {
        names::select(&slots.iter().map(|slot| slot.name.as_deref()).collect::<Vec<_>>(), wanted)
    };
    let mut aliases = Vec::new();
    for (from, to) in pairs {
        let (inputs, outputs) = (select(&entry.inputs, from)?, select(&entry.outputs, to)?);
        if inputs.len() != outputs.len() {
            return Err(format!(
                "`{from}` is {} arrays, so it cannot alias the {} of `{to}`",
                inputs.len(),
                outputs.len()
            ));
        }
        aliases.extend(inputs.into_iter().zip(outputs).map(|(input, output)| Alias { input, output }));
    }
    Ok(aliases)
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
    module.set(keys::ALIASES, entry.aliases.iter().map(|alias| (alias.input, alias.output)).collect());
    Ok(())
}
