//! What `--quantize` saved, and what it cost.

use std::collections::HashMap;
use std::sync::Once;

use anyhow::Result;
use hloc_dialects::ir::{Attr, Context, Element, Op};
use hloc_dialects::keys;

use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot, printable};
use crate::target::Machine;
use crate::{Artifact, Executable, Options, Source};

pub const FORMS: [&str; 7] = ["f16", "bf16", "int8", "int4", "w8a8", "w7a7", "w4a8"];

/// Says how much the weights shrank. Exports share their constants, so each counts once.
pub(crate) fn report_size(modules: impl Iterator<Item = Op>, form: &str) {
    let sizes = |weight: Attr| Some((weight.get("original")?.as_literal()?, weight.get("bytes")?.as_int()?));
    let weights: HashMap<_, _> =
        modules.filter_map(|module| module.take(keys::QUANTIZED)).flatten().filter_map(sizes).collect();
    if weights.is_empty() {
        return tracing::warn!(
            "--quantize found no large constant weights to shrink; --bind makes arguments constants"
        );
    }
    let mebibytes = |bytes: i64| bytes as f64 / f64::from(1 << 20);
    let (before, after) =
        (mebibytes(weights.keys().map(|x| x.shape().bytes()).sum()), mebibytes(weights.values().sum()));
    let count = hloc_dialects::error::counted(weights.len(), "weight");
    // With --input the program is compiled twice.
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        eprintln!("{form}: {count} of {before:.2} MiB now take {after:.2} MiB, which saves {:.2} MiB", before - after)
    });
}

/// Runs the program with its weights as given and then quantized, reports the errors, and gives the second run.
pub(crate) fn compare(
    source: &Source,
    options: &Options,
    inputs: Vec<Array>,
    run: impl Fn(&Artifact, Vec<Array>) -> Result<(EntryPoint, Vec<Array>)>,
) -> Result<(EntryPoint, Vec<Array>)> {
    let compile = |options: &Options| crate::compile(source.borrowed(), options);
    let copies = inputs.iter().map(Array::try_clone).collect::<Result<_>>()?;
    let (_, exact) = run(&compile(&Options { quantize: None, ..options.clone() })?, copies)?;
    let (entry, rounded) = run(&compile(options)?, inputs)?;
    report_errors(&entry.outputs, &exact, &rounded);
    Ok((entry, rounded))
}

/// [`compare`] on this machine, whichever the object is for.
pub(crate) fn try_out(source: &Source, options: &Options, inputs: Vec<Array>) -> Result<()> {
    let mut options = Options { machine: Machine::new(None, None)?, weights_apart: false, ..options.clone() };
    options.arguments.expect(&inputs);
    let run = |artifact: &Artifact, inputs| {
        let executable = Executable::load(&artifact.object, artifact.interface.clone())?;
        Ok((executable.entry().clone(), executable.run(&executable.entry().accept(inputs)?, None)?))
    };
    compare(source, &options, inputs, run).map(drop)
}

fn report_errors(slots: &[Slot], exact: &[Array], rounded: &[Array]) {
    let _context = Context::new();
    for (index, (slot, (exact, rounded))) in slots.iter().zip(exact.iter().zip(rounded)).enumerate() {
        let name = slot.name.as_ref().map(|name| format!(" ({})", printable(name))).unwrap_or_default();
        let pairs = numbers(exact, slot.element).zip(numbers(rounded, slot.element));
        let summary = match slot.element.real().is_float() {
            _ if exact.dims != rounded.dims => format!("its shape changes from {:?} to {:?}", exact.dims, rounded.dims),
            true => distance(pairs),
            false => format!(
                "{} of {} elements differ",
                pairs.filter(|(x, y)| x != y).count(),
                exact.dims.iter().product::<i64>()
            ),
        };
        eprintln!("result {index}{name}: {summary}");
    }
}

fn numbers(array: &Array, element: Element) -> impl Iterator<Item = f64> {
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    array.data.chunks(element.real().bytes() as usize).map(move |bytes| element.real().decode(bits(bytes)))
}

fn distance(pairs: impl Iterator<Item = (f64, f64)>) -> String {
    let (mut largest, mut errors, mut squares, mut lost) = (0f64, 0.0, 0.0, 0);
    for (exact, rounded) in pairs {
        if exact.is_finite() && rounded.is_finite() {
            largest = largest.max((exact - rounded).abs());
            (errors, squares) = (errors + (exact - rounded).powi(2), squares + exact * exact);
        } else if exact != rounded && !(exact.is_nan() && rounded.is_nan()) {
            lost += 1;
        }
    }
    let relative = if errors == 0.0 { 0.0 } else { (errors / squares).sqrt() };
    let lost = if lost > 0 { format!(", and {lost} elements differ in not being finite") } else { String::new() };
    format!("relative error {relative:.2e}, largest error {largest:.2e}{lost}")
}
