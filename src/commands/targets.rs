//! `hloc targets`.

use std::io::Write;

use anyhow::Result;

use crate::device::{Vendor, plugins};
use crate::target::{Machine, TRIPLES};
use crate::tools::linker::Linker;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hloc targets\n  hloc targets aarch64-unknown-linux-gnu")]
pub struct Args {
    /// List this triple's CPUs
    triple: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if let Some(triple) = args.triple {
        let names = Machine::new(Some(&triple), None)?.cpu_names();
        let mut usable = names.iter().filter(|cpu| Machine::new(Some(&triple), Some(cpu)).is_ok());
        return Ok(usable.try_for_each(|cpu| writeln!(out, "{cpu}"))?);
    }
    let mut row =
        |cells: [&str; 5]| writeln!(out, "{:<28}{:<21}{:<9}{:<21}{}", cells[0], cells[1], cells[2], cells[3], cells[4]);
    row(["TARGET", "CPU", "VECTORS", "EMITS", "NEEDS"])?;
    for triple in [None].into_iter().chain(TRIPLES.map(Some)) {
        let machine = Machine::new(triple, None)?;
        let vectors = if machine.vector_bits() == 0 { "none".to_owned() } else { machine.vector_bits().to_string() };
        let emits = if machine.has_pthreads() { "obj, static, shared" } else { "obj, static" };
        let lacks_linker = machine.has_pthreads() && Linker::find(&machine).is_err();
        let needs = if lacks_linker { "`hloc setup linker`, for shared" } else { "nothing" };
        row([triple.unwrap_or("(default)"), &machine.cpu, &vectors, emits, needs])?;
    }
    for vendor in Vendor::ALL {
        let setup = (!plugins::is_installed(vendor)).then(|| format!("`hloc setup {}`", vendor.name()));
        let needs: Vec<_> = setup.into_iter().chain((vendor == Vendor::Rocm).then(|| "ROCm 7".to_owned())).collect();
        let needs = if needs.is_empty() { "nothing".to_owned() } else { needs.join(", and ") };
        for (target, hardware) in vendor.targets() {
            row([&target, hardware, "", "pjrt", &needs])?;
        }
    }
    Ok(())
}
