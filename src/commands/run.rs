//! `hloc run`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::flags::{LiftFlag, ProgramFlags, thread_count, thread_range};
use super::report::usage;
use crate::arrays::{self, Array};
use crate::emit::outputs::Outputs;
use crate::interface::{EntryPoint, Slot};
use crate::pipeline::timed;
use crate::target::Machine;
use crate::{Artifact, Executable, Pool, device, foreign, guard, quantization, trap};

const EXAMPLES: &str = "\
Examples:
  hloc run model.mlir --input x.npy --input y.npy
  hloc run loss.mlir --grad 0,1 --input in.npz --output out.npz
  hloc run model.mlir --target aarch64-unknown-linux-gnu --runner qemu-aarch64 --input in.npz";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    program: ProgramFlags,
    /// An .npz or .safetensors with the arrays in argument order, or one .npy for each
    #[arg(long, value_name = "F")]
    input: Vec<PathBuf>,
    /// An .npz or .safetensors for all results, or one .npy for each [default: print them]
    #[arg(short, long, value_name = "F")]
    output: Vec<PathBuf>,
    #[command(flatten)]
    lift: LiftFlag,
    /// How many threads to run on [default: all cores]
    #[arg(long, value_name = "N", value_parser = thread_range())]
    threads: Option<u32>,
    /// As for `compile` [default: 16, or --threads if that is more]
    #[arg(long, value_name = "N", value_parser = thread_range())]
    max_threads: Option<u32>,
    /// A shared library that defines the C functions which the module calls
    #[arg(long, value_name = "F")]
    link: Vec<PathBuf>,
    /// Runs another target's code, as in `qemu-aarch64`, or `node` for wasm32
    #[arg(long, value_name = "CMD", conflicts_with_all = ["link", "guard"])]
    runner: Option<String>,
    /// Also run with guard pages, dirty scratch, a small stack and eight callers at once
    #[arg(long, help_heading = "Debugging")]
    guard: bool,
    /// Fail at the first op that makes a NaN or an infinity which reaches a result
    #[arg(long, help_heading = "Debugging")]
    trap_nan: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (program, inputs) = (&args.program, read_inputs(&args.input)?);
    let read: Vec<&Path> = args.input.iter().chain(&args.link).map(PathBuf::as_path).chain(program.files()).collect();
    let mut outputs = Outputs::new(&read);
    let files = args.output.iter().map(|path| outputs.create(path)).collect::<Result<Vec<_>>>()?;

    let (entry, results) =
        if device::is_executable(&program.file) { run_executable(&args, inputs)? } else { run_module(&args, inputs)? };

    // As an input, the file holds weights that may have been trained since.
    let real = |path: &PathBuf| path.canonicalize().ok();
    if !args.input.iter().any(|input| real(input).is_some() && real(input) == args.lift.file.as_ref().and_then(real)) {
        args.lift.save(&mut outputs, &entry)?;
    }
    if files.is_empty() {
        print(&entry.outputs, &results)?;
    } else {
        save(&mut outputs, (&args.output, &files), &entry.outputs, &results)?;
    }
    outputs.commit()
}

fn run_module(args: &Args, inputs: Vec<Array>) -> Result<(EntryPoint, Vec<Array>)> {
    let mut options = args.program.options()?;
    options.max_threads = args.max_threads.unwrap_or(options.max_threads.max(args.threads.unwrap_or(1)));
    options.arguments.expect(&inputs);
    options.arguments.lift_constants = args.lift.file.is_some();
    if let Some(device) = &options.device {
        args.ensure_suits_a_plugin()?;
        return device::run_module(args.program.source()?, &options, device, inputs);
    }
    options.evaluate_checks = true;
    let runner = args.runner(&options.machine)?;
    let source = args.program.source()?;
    if options.quantize.is_some() && !args.trap_nan {
        return quantization::compare(&source, &options, inputs, |artifact, inputs| {
            run_artifact(args, runner.clone(), artifact, inputs)
        });
    }
    if !args.trap_nan {
        return run_artifact(args, runner, &crate::compile(source, &options)?, inputs);
    }
    let artifact = crate::compile(source.borrowed(), &options)?;
    let entry = &artifact.interface.entries[0];
    let inputs = args.accepted(entry, inputs)?;
    let run = |artifact: &Artifact| run_accepted(args, runner.as_deref(), artifact, &inputs);
    let results = run(&artifact)?;
    trap::explain((&entry.outputs, &results), source, &options, &run)?;
    Ok((entry.clone(), results))
}

fn run_executable(args: &Args, inputs: Vec<Array>) -> Result<(EntryPoint, Vec<Array>)> {
    let program = &args.program;
    ensure!(
        !program.changes_the_program() && args.lift.file.is_none() && !args.trap_nan,
        usage("a .pjrt file is already compiled, so flags for that do not apply")
    );
    match device::Stored::read(&program.file)? {
        device::Stored::Own(artifact, _) if program.plugin.is_none() => {
            run_artifact(args, args.runner(&artifact.interface.machine)?, &artifact, inputs)
        }
        stored => {
            args.ensure_suits_a_plugin()?;
            stored.run_through_plugin(program.plugin.as_deref(), inputs)
        }
    }
}

fn run_artifact(
    args: &Args,
    runner: Option<Vec<String>>,
    artifact: &Artifact,
    inputs: Vec<Array>,
) -> Result<(EntryPoint, Vec<Array>)> {
    let entry = &artifact.interface.entries[0];
    Ok((entry.clone(), run_accepted(args, runner.as_deref(), artifact, &args.accepted(entry, inputs)?)?))
}

fn run_accepted(args: &Args, runner: Option<&[String]>, artifact: &Artifact, inputs: &[Array]) -> Result<Vec<Array>> {
    let mut results = match runner {
        Some(runner) => timed("run", || foreign::run(runner, artifact, inputs))?,
        None => run_here(args, artifact, inputs)?,
    };
    artifact.interface.entries[0].take_verdict(&mut results)?;
    Ok(results)
}

impl Args {
    fn accepted(&self, entry: &EntryPoint, inputs: Vec<Array>) -> Result<Vec<Array>> {
        let files: Vec<String> = self.input.iter().map(|path| path.display().to_string()).collect();
        let accepted = entry.accept(inputs);
        if files.is_empty() {
            accepted
        } else {
            accepted.map_err(|error| anyhow!("{error} (from {})", files.join(", ")))
        }
    }

    fn ensure_suits_a_plugin(&self) -> Result<()> {
        let is_plain = self.runner.is_none() && self.link.is_empty() && !self.guard && !self.trap_nan;
        ensure!(is_plain, usage("--runner, --link, --guard and --trap-nan do not reach into a plugin"));
        Ok(())
    }

    /// The runner's words, or `None` to run in this process.
    fn runner(&self, machine: &Machine) -> Result<Option<Vec<String>>> {
        let Some(runner) = &self.runner else {
            machine.ensure_runs_here().map_err(|error| anyhow!("{error}; name an emulator with --runner"))?;
            return Ok(None);
        };
        foreign::ensure_can_run(machine)?;
        let words = shlex::split(runner).filter(|words| !words.is_empty());
        Ok(Some(words.ok_or_else(|| usage("--runner takes a command"))?))
    }
}

fn run_here(args: &Args, artifact: &Artifact, inputs: &[Array]) -> Result<Vec<Array>> {
    args.link.iter().try_for_each(|path| load_library(path))?;
    let executable = timed("load", || Executable::load(&artifact.object, artifact.interface.clone()))?;
    let pool = Pool::for_program(&artifact.interface, thread_count(args.threads) as usize)?;
    let results = timed("run", || executable.run(inputs, pool.as_ref()))?;
    if args.guard {
        guard::check(&executable, inputs, &results, pool.as_ref())?;
    }
    Ok(results)
}

pub fn read_inputs(paths: &[PathBuf]) -> Result<Vec<Array>> {
    let files = paths.iter().map(|path| arrays::read_file(path)).collect::<Result<Vec<_>>>()?;
    Ok(files.into_iter().flatten().collect())
}

/// Makes a library's functions visible to the objects loaded after it, for the rest of the process.
pub fn load_library(path: &Path) -> Result<()> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
    // SAFETY: the user asked for this library's code to run.
    let library = unsafe { Library::open(Some(std::path::absolute(path)?), RTLD_NOW | RTLD_GLOBAL) };
    std::mem::forget(library.with_context(|| format!("cannot load {}", path.display()))?);
    Ok(())
}

fn print(slots: &[Slot], results: &[Array]) -> Result<()> {
    let _context = hloc_dialects::ir::Context::new();
    let mut out = BufWriter::new(std::io::stdout().lock());
    for (index, (slot, result)) in slots.iter().zip(results).enumerate() {
        let shape = slot.shape().with_dims(&result.dims);
        write!(out, "result {index}: {shape} = ")?;
        arrays::print_values(&mut out, &shape, &result.data)?;
        writeln!(out)?;
        for (name, numbers) in slot.sparse.iter().flat_map(|pattern| pattern.parts()) {
            writeln!(out, "  {name} = {numbers:?}")?;
        }
    }
    Ok(out.flush()?)
}

fn save(outputs: &mut Outputs, (paths, files): (&[PathBuf], &[File]), slots: &[Slot], results: &[Array]) -> Result<()> {
    let patterns = slots.iter().map(crate::sparse::arrays).collect::<Result<Vec<_>>>()?;
    let failure = |path: &Path| format!("cannot write {}", path.display());
    if let [path] = paths
        && path.extension().is_none_or(|extension| extension != "npy")
    {
        let values = results.iter().enumerate().map(|(index, result)| (format!("arr_{index}"), result));
        let parts = patterns
            .iter()
            .enumerate()
            .flat_map(|(index, parts)| parts.iter().map(move |(name, part)| (format!("arr_{index}_{name}"), part)));
        return arrays::write_archive(path, &files[0], values.chain(parts)).with_context(|| failure(path));
    }
    let (wanted, given) = (results.len(), paths.len());
    ensure!(
        wanted == given,
        "the function gives {wanted} results, but --output names {given} .npy files; one .npz takes all"
    );
    for ((path, file), result) in paths.iter().zip(files).zip(results) {
        arrays::write_npy(file, result).with_context(|| failure(path))?;
    }
    for (path, parts) in paths.iter().zip(&patterns).filter(|(_, parts)| !parts.is_empty()) {
        let (path, parts) =
            (path.with_extension("pattern.npz"), parts.iter().map(|(name, part)| (name.to_string(), part)));
        arrays::write_named(&outputs.create(&path)?, parts).with_context(|| failure(&path))?;
    }
    Ok(())
}
