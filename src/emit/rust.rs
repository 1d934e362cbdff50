//! Safe Rust bindings, for `include!`. Array lengths are in the types, so a wrong size does not compile.

use hloc_common::sizes::Varying;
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
    let declare = |slots: &[Slot], names: &[String], borrow: &str, varying: &[Varying]| -> String {
        let line = |(at, (slot, name)): (usize, (&Slot, &String))| {
            let is_slice = entry.varies() && varying.iter().any(|it| it.array == at);
            let ty = if is_slice { format!("[{}]", rust_element(slot.element)) } else { rust_type(slot) };
            format!("        {name}: {borrow}{ty}, // {}\n", crate::sizes::describe(slot, at, varying))
        };
        slots.iter().zip(names).enumerate().map(line).collect()
    };
    let pointers = |names: &[String], convert: &str| {
        names.iter().map(|name| format!("::core::ptr::{convert}({name}).cast()")).collect::<Vec<_>>().join(", ")
    };
    let misfits = [
        misfits(&entry.inputs, &inputs, entry.varying_inputs(), "!=", "input_dims"),
        misfits(&entry.outputs, &outputs, entry.varying_outputs(), "<", "room"),
    ];
    [include_str!("model.rs.in"), if entry.varies() { include_str!("sized.rs.in") } else { include_str!("call.rs.in") }]
        .concat()
        .replace("@GIVEN@", &entry.varying_inputs().len().to_string())
        .replace("@FOUND@", &entry.varying_outputs().len().to_string())
        .replace("@MISFITS@", &misfits.concat().join(", "))
        .replace("@NAME@", &entry.name)
        .replace("@SCRATCH_BYTES@", &entry.scratch_bytes.to_string())
        .replace(
            "@PARAMETERS@\n",
            &(declare(&entry.inputs, &inputs, "&", entry.varying_inputs())
                + &declare(&entry.outputs, &outputs, "&mut ", entry.varying_outputs())),
        )
        .replace("@INPUTS@", &pointers(&inputs, "from_ref"))
        .replace("@OUTPUTS@", &pointers(&outputs, "from_mut"))
}

/// For each slice, the test that its length is wrong for the sizes in `list`.
fn misfits(slots: &[Slot], names: &[String], varying: &[Varying], test: &str, list: &str) -> Vec<String> {
    let misfit = |array: usize| {
        let size = |(axis, size): (usize, &i64)| {
            varying
                .iter()
                .position(|it| (it.array, it.axis) == (array, axis))
                .map_or(size.to_string(), |at| format!("{list}[{at}]"))
        };
        format!(
            "{}.len() {test} [{}].iter().product()",
            names[array],
            slots[array].dims.iter().enumerate().map(size).collect::<Vec<_>>().join(", ")
        )
    };
    (0..slots.len()).filter(|&array| varying.iter().any(|it| it.array == array)).map(misfit).collect()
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
