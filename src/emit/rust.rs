//! Safe Rust bindings, for `include!`. Array lengths are in the types, so a wrong size does not compile.

use hloc_dialects::ir::Element;

use super::header::parameter_names;
use crate::interface::{EntryPoint, Interface, Slot};

pub fn bindings(interface: &Interface) -> String {
    let items = |entry| {
        let pool = if interface.machine.has_pthreads() { include_str!("pool.rs.in") } else { "" };
        model(entry) + pool + &super::catalog::rust(entry) + &crate::sparse::write_rust(entry)
    };
    match &interface.entries[..] {
        [entry] => items(entry),
        // A prefix may be one of Rust's keywords.
        entries => entries.iter().map(|entry| format!("pub mod r#{} {{\n{}}}\n", entry.name, items(entry))).collect(),
    }
}

fn model(entry: &EntryPoint) -> String {
    let (inputs, outputs) = (parameter_names("in", &entry.inputs), parameter_names("out", &entry.outputs));
    let declare = |slots: &[Slot], names: &[String], borrow: &str| -> String {
        let line = |(slot, name)| format!("        {name}: {borrow}{}, // {}\n", rust_type(slot), slot.shape());
        slots.iter().zip(names).map(line).collect()
    };
    let pointers = |names: &[String], convert: &str| {
        names.iter().map(|name| format!("::core::ptr::{convert}({name}).cast()")).collect::<Vec<_>>().join(", ")
    };
    include_str!("model.rs.in")
        .replace("@NAME@", &entry.name)
        .replace("@SCRATCH_BYTES@", &entry.scratch_bytes.to_string())
        .replace(
            "@PARAMETERS@\n",
            &(declare(&entry.inputs, &inputs, "&") + &declare(&entry.outputs, &outputs, "&mut ")),
        )
        .replace("@INPUTS@", &pointers(&inputs, "from_ref"))
        .replace("@OUTPUTS@", &pointers(&outputs, "from_mut"))
}

/// A flat array, or for rank 0 the element itself.
fn rust_type(slot: &Slot) -> String {
    let element = rust_element(slot.element);
    if slot.dims.is_empty() { element } else { format!("[{element}; {}]", slot.shape().count()) }
}

/// A float that Rust lacks is its bits.
pub(super) fn rust_element(element: Element) -> String {
    match element {
        Element::I1 => "bool".to_owned(),
        Element::F32 | Element::F64 => element.name().to_owned(),
        Element::C64 | Element::C128 => format!("[{}; 2]", element.real()),
        other => format!("{}{}", if other.is_signed() { 'i' } else { 'u' }, 8 * other.bytes()),
    }
}
