//! `--casadi`: the symbols of CasADi's external functions, and their declarations for the header.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Result, ensure};
use hloc_dialects::ir::Element;
use serde::{Deserialize, Serialize};

use crate::emit::header::identifier;
use crate::interface::{EntryPoint, Slot};
use crate::llvm::module::{Context, Module};
use crate::llvm::object::Backend;

/// The C type of `casadi_int`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Integer {
    /// CasADi's default
    LongLong,
    /// As acados builds it
    Int,
}

/// Each symbol: what it returns, its suffix, and its parameters.
const SYMBOLS: &[(&str, &str, &str)] = &[
    ("int ", "", "const double **arg, double **res, INT *iw, double *w, int mem"),
    ("int ", "_work", "INT *sz_arg, INT *sz_res, INT *sz_iw, INT *sz_w"),
    ("INT ", "_n_in", "void"),
    ("INT ", "_n_out", "void"),
    ("const INT *", "_sparsity_in", "INT i"),
    ("const INT *", "_sparsity_out", "INT i"),
    ("const char *", "_name_in", "INT i"),
    ("const char *", "_name_out", "INT i"),
    ("double ", "_default_in", "INT i"),
    ("void ", "_incref", "void"),
    ("void ", "_decref", "void"),
    ("int ", "_alloc_mem", "void"),
    ("int ", "_init_mem", "int mem"),
    ("void ", "_free_mem", "int mem"),
    ("int ", "_checkout", "void"),
    ("void ", "_release", "int mem"),
];

impl Integer {
    fn bytes(self) -> usize {
        if self == Self::Int { 4 } else { 8 }
    }
}

pub(crate) fn declare(out: &mut String, entry: &EntryPoint) -> std::fmt::Result {
    let Some(integer) = entry.casadi else { return Ok(()) };
    let typed = |text: &str| text.replace("INT", if integer == Integer::Int { "int" } else { "long long" });
    writeln!(out, "/* The same function as CasADi generates one. Here matrices are column-major. */")?;
    for (result, suffix, parameters) in SYMBOLS {
        writeln!(out, "{}{}{suffix}({});", typed(result), entry.name, typed(parameters))?;
    }
    writeln!(out)
}

/// The rows and columns of an array's numbers. Anything but a matrix is one column.
fn extent(slot: &Slot) -> [i64; 2] {
    slot.dims.clone().try_into().unwrap_or([slot.dims.iter().product(), 1])
}

/// Its size, then where each column starts, then the row of each nonzero.
fn sparsity(slot: &Slot) -> Vec<i64> {
    if let Some(pattern) = &slot.sparse {
        return [&pattern.shape[..], &pattern.column_starts, &pattern.rows].concat();
    }
    let [rows, columns] = extent(slot);
    let starts = (0..=columns).map(|column| column * rows);
    [rows, columns].into_iter().chain(starts).chain((0..columns).flat_map(|_| 0..rows)).collect()
}

/// CasADi wants distinct names that start with a letter, and calls arrays `i0` and `o0` by default.
fn names(entry: &EntryPoint) -> Vec<String> {
    let numbered = |prefix: char, count: usize| (0..count).map(move |at| format!("{prefix}{at}"));
    let defaults: Vec<String> = numbered('i', entry.inputs.len()).chain(numbered('o', entry.outputs.len())).collect();
    let mut taken: HashSet<String> = defaults.iter().cloned().collect();
    let name = |(slot, default): (&Slot, String)| {
        let own = identifier(slot.name.as_deref().unwrap_or_default());
        if own.starts_with(|letter: char| letter.is_ascii_alphabetic()) && taken.insert(own.clone()) {
            own
        } else {
            default
        }
    };
    entry.inputs.iter().chain(&entry.outputs).zip(defaults).map(name).collect()
}

/// Adds the symbols, if they are asked for, to a module that has `NAME_call`.
pub(crate) fn add_symbols<'c>(
    context: &'c Context,
    backend: &Backend,
    module: &Module<'c>,
    entry: &EntryPoint,
) -> Result<()> {
    let Some(integer) = entry.casadi else { return Ok(()) };
    for (role, slots) in [("input", &entry.inputs), ("output", &entry.outputs)] {
        for (index, slot) in slots.iter().enumerate() {
            let is_plain = slot.element == Element::F64 && slot.shape().is_static();
            ensure!(is_plain, "--casadi needs f64 arrays of fixed shapes, but {role} {index} is {}", slot.shape());
        }
    }
    let (mut slots, mut sparsities, mut texts, mut room) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (slot, name) in entry.inputs.iter().chain(&entry.outputs).zip(names(entry)) {
        let [rows, columns] = extent(slot);
        slots.extend([room, rows, columns, sparsities.len() as i64, texts.len() as i64].map(i64::to_le_bytes));
        sparsities
            .extend(sparsity(slot).iter().flat_map(|number| number.to_le_bytes().into_iter().take(integer.bytes())));
        texts.extend(name.bytes().chain([0]));
        room += rows * columns;
    }
    let work = room as u64 + (entry.scratch_bytes + 64).div_ceil(8);
    ensure!(
        integer != Integer::Int || work <= i32::MAX as u64,
        "--casadi=int cannot count {work} numbers of work space"
    );

    let glue = context.parse(&include_str!("glue/casadi.ll").replace("INT", &format!("i{}", 8 * integer.bytes())))?;
    let (inputs, outputs) = (entry.inputs.len() as u64, entry.outputs.len() as u64);
    let counts = [("input_count", inputs), ("output_count", outputs), ("inputs", inputs), ("arrays", inputs + outputs)];
    for (name, value) in counts.into_iter().chain([("work_size", work), ("scratch_start", room as u64)]) {
        glue.define_integer(name, value);
    }
    for (name, bytes) in [("slots", slots.as_flattened()), ("sparsities", &sparsities), ("names", &texts)] {
        glue.define_bytes(name, bytes);
    }
    // The glue's own names go out of the way first: the user's name may be any of them.
    for symbol in glue.functions().into_iter().chain(glue.globals()).filter(|symbol| symbol.is_defined()) {
        symbol.rename(&format!("hloc.{}", symbol.name()));
    }
    glue.redirect("hloc_call", &format!("{}_call", entry.name));
    for (_, suffix, _) in SYMBOLS {
        let name = format!("{}{suffix}", entry.name);
        let is_free = module.symbol(&name).is_none() && !["main", "memcpy", "memmove", "memset"].contains(&&*name);
        ensure!(is_free, "--casadi cannot name a function `{name}`; choose another --name");
        glue.redirect(&format!("hloc.casadi{suffix}"), &name);
    }
    glue.set_target(&backend.target);
    module.link(glue)
}
