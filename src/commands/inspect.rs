//! `hloc inspect`: what a module takes, gives and costs, and everything in it that hloc cannot compile.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use hloc_dialects::ir::{Attr, Context, Op, Type};
use hloc_dialects::{Error, keys, op, read};
use hloc_differentiate::Tape;
use serde_json::{Value, json};

use super::flags::{LiftFlag, ProgramFlags, thread_range};
use super::report::render;
use crate::emit::outputs::Outputs;
use crate::interface::{EntryPoint, Slot, printable};
use crate::{Options, device, flops, pipeline};

const EXAMPLES: &str = "\
Examples:
  hloc inspect model.mlir
  hloc inspect loss.mlir --grad 0,1 --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    lift: LiftFlag,
    /// Print JSON, for other tools
    #[arg(long)]
    json: bool,
    /// The most workers that scratch is sized for [default: 16, or 1 where there are no threads]
    #[arg(long, value_name = "N", value_parser = thread_range())]
    max_threads: Option<u32>,
}

#[derive(Default)]
struct Report {
    function: &'static str,
    /// As the file declares it.
    signature: (Vec<Type>, Vec<Type>),
    ops: BTreeMap<String, usize>,
    constant_bytes: i64,
    /// Known once shapes are fixed and derivatives expanded.
    work: Option<flops::Work>,
    tapes: Vec<Tape>,
    /// Present if the module compiles.
    entry: Option<EntryPoint>,
    unsupported: Vec<Error>,
}

pub fn run(args: Args) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if device::is_executable(&args.program.file) {
        let description = device::Stored::read(&args.program.file)?.describe()?;
        let text = if args.json { description.to_json()? } else { description.to_string() };
        return Ok(out.write_all(text.as_bytes())?);
    }
    let mut options = args.program.options()?;
    options.max_threads = args.max_threads.unwrap_or(options.max_threads);
    options.arguments.lift_constants = args.lift.file.is_some();
    let _context = Context::new();
    let report = Report::of(pipeline::read(args.program.source()?)?, &options)?;
    match args.json {
        true => writeln!(out, "{:#}", report.json(&options))?,
        false => report.write(&mut out, &options)?,
    }
    let mut outputs = Outputs::new(&args.program.files());
    report.entry.iter().try_for_each(|entry| args.lift.save(&mut outputs, entry))?;
    outputs.commit()
}

impl Report {
    fn of(module: Op, options: &Options) -> Result<Self> {
        let function = hloc_normalize::entry::find(module, options.exports[0].function.as_deref())?;
        let reached: HashSet<Op> = read::reachable(module, &[function]).into_iter().collect();
        module.body().ops().into_iter().filter(|op| !reached.contains(op)).for_each(Op::erase);
        let mut report = Self { function: function.symbol_name(), signature: function.signature(), ..Self::default() };
        report.count_ops(module);

        let compiled = pipeline::duplicate(module);
        if let Err(error) = report.compile(compiled, options) {
            // The pipeline stops at its first error. It has put the allowed externs on the module by then.
            compiled.attrs().into_iter().for_each(|(name, value)| module.set_attr(name, value));
            report.unsupported = unsupported(module, error.downcast()?, options);
        }
        Ok(report)
    }

    fn count_ops(&mut self, module: Op) {
        let is_structure = |op: &Op| op.name().ends_with(".return") || matches!(op.name(), op::MODULE | op::FUNCTION);
        let mut constants = HashSet::new();
        for op in module.walk().into_iter().filter(|op| !is_structure(op)) {
            let name = match op.str_attr("call_target_name") {
                Some(target) => format!("{} @{target}", op.name()),
                None => op.name().to_owned(),
            };
            *self.ops.entry(name).or_default() += 1;
            constants.extend(op.attr("value").and_then(Attr::as_literal).filter(|literal| !literal.is_splat()));
        }
        self.constant_bytes = constants.iter().map(|literal| literal.shape().bytes()).sum();
    }

    fn compile(&mut self, module: Op, options: &Options) -> Result<()> {
        if options.device.is_some() {
            module.set(keys::KEEP_SHARDING, ());
            module.set(keys::PORTABLE, ());
        }
        let mut entry = pipeline::to_stablehlo(module, &options.exports[0], options)?;
        self.work = Some(flops::count(module));
        self.tapes = hloc_differentiate::tapes(module);
        match options.device {
            Some(_) => pipeline::EXPORT.run(module, options)?,
            None => pipeline::to_llvm_dialect(module, &mut entry, options)?,
        }
        self.entry = Some(entry);
        Ok(())
    }

    fn write(&self, out: &mut impl Write, options: &Options) -> std::io::Result<()> {
        writeln!(out, "function   @{}", self.function.escape_debug())?;
        let slots = |slots: &[Slot]| {
            let name = |slot: &Slot| slot.name.as_ref().map(|name| format!("  {}", printable(name)));
            slots.iter().map(|slot| format!("{}{}", slot.shape(), name(slot).unwrap_or_default())).collect()
        };
        let types = |types: &[Type]| types.iter().map(Type::to_string).collect();
        let (inputs, outputs): (Vec<String>, Vec<String>) = match &self.entry {
            Some(entry) => (slots(&entry.inputs), slots(&entry.outputs)),
            None => (types(&self.signature.0), types(&self.signature.1)),
        };
        for (heading, lines) in [("input", inputs), ("output", outputs)] {
            for (index, line) in lines.iter().enumerate() {
                writeln!(out, "{:<10} {line}", format!("{heading} {index}"))?;
            }
        }
        for alias in self.entry.iter().flat_map(|entry| &entry.aliases) {
            writeln!(out, "alias      input {} may be output {}", alias.input, alias.output)?;
        }
        if let Some(work) = self.work {
            let caveat = if work.is_lower_bound { " or more: a loop's trip count depends on the inputs" } else { "" };
            writeln!(out, "FLOPs      {:.0}{caveat}", work.flops)?;
        }
        writeln!(out, "constants  {}", bytes(self.constant_bytes as u64))?;
        if let (Some(entry), None) = (&self.entry, &options.device) {
            writeln!(out, "scratch    {}, with --max-threads {}", bytes(entry.scratch_bytes), options.max_threads)?;
        }

        for tape in &self.tapes {
            let place =
                tape.position.as_ref().map(|at| format!(" at {}", at.to_string().escape_debug())).unwrap_or_default();
            writeln!(out, "tape       {} in {} rows, for the loop{place}", bytes(tape.bytes as u64), tape.rows)?;
        }

        for (index, slot) in self.entry.iter().flat_map(|entry| entry.outputs.iter().enumerate()) {
            if let Some(pattern) = &slot.sparse {
                writeln!(out, "\noutput {index}: {}", pattern.drawing().join("\n  "))?;
            }
        }

        writeln!(out, "\nops ({})", self.ops.values().sum::<usize>())?;
        let mut ops: Vec<_> = self.ops.iter().collect();
        ops.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        ops.iter().try_for_each(|(name, count)| writeln!(out, "{count:>9}  {}", name.escape_debug()))?;
        if !self.unsupported.is_empty() {
            writeln!(out, "\nunsupported ({})", self.unsupported.len())?;
        }
        self.unsupported.iter().try_for_each(|error| out.write_all(render(error).as_bytes()))
    }

    fn json(&self, options: &Options) -> Value {
        let types = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>();
        let problem = |error: &Error| {
            let at = error.position.as_ref();
            json!({
                "message": error.message,
                "notes": error.notes.iter().map(|note| &note.message).collect::<Vec<_>>(),
                "file": at.map(|at| &at.file),
                "line": at.map(|at| at.line),
                "column": at.map(|at| at.column),
            })
        };
        let tape = |tape: &Tape| json!({ "bytes": tape.bytes, "rows": tape.rows, "line": tape.position.as_ref().map(|at| at.line) });
        json!({
            "function": self.function,
            "signature": { "arguments": types(&self.signature.0), "results": types(&self.signature.1) },
            "machine": options.machine,
            "max_threads": options.max_threads,
            "entries": self.entry.as_slice(),
            "flops": self.work.map(|work| work.flops.round() as u64),
            "flops_is_lower_bound": self.work.map(|work| work.is_lower_bound),
            "constant_bytes": self.constant_bytes,
            "tapes": self.tapes.iter().map(tape).collect::<Vec<_>>(),
            "ops": self.ops,
            "unsupported": self.unsupported.iter().map(problem).collect::<Vec<_>>(),
        })
    }
}

/// Each cause once, in the file's order. `first` is what stopped the pipeline.
fn unsupported(module: Op, first: Error, options: &Options) -> Vec<Error> {
    let mut names = HashSet::new();
    let unknown = module.walk().into_iter().filter(|&op| !op.is_known() && names.insert(op.name()));
    let mut errors: Vec<Error> = unknown.map(read::unknown_op).collect();
    let mut others = if options.device.is_none() { hloc_normalize::support::unsupported(module) } else { Vec::new() };
    others.retain(|error| !names.iter().any(|name| error.message.starts_with(&format!("{name} "))));
    errors.extend(others);
    if errors.iter().all(|error| error.message != first.message) {
        errors.push(first);
    }
    errors.sort_by_key(|error| error.position.as_ref().map(|at| (at.line, at.column)));
    errors
}

fn bytes(count: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| count >> bits > 0) {
        Some((bits, unit)) => format!("{count} bytes ({:.1} {unit})", count as f64 / f64::from(1 << bits)),
        None => format!("{count} bytes"),
    }
}
