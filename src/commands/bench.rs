//! `hloc bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use hloc_dialects::ir::Context;
use serde::Serialize;

use super::flags::{ProgramFlags, thread_count, thread_range};
use super::run::read_inputs;
use super::subnormals;
use crate::arrays::{Array, Buffer};
use crate::execute::check_status;
use crate::interface::Slot;
use crate::profile::{self, Site};
use crate::{Executable, Lowered, Pool, flops, pipeline};

const EXAMPLES: &str = "\
Examples:
  hloc bench model.mlir --threads 1
  hloc bench loss.mlir --grad 0,1 --input in.npz --profile
  hloc bench model.mlir --json > times.json";

const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 1_000_000;
/// The table ends where the rest is under this share of the time; `--json` has every row.
const SHOWN_SHARE: f64 = 0.99;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    program: ProgramFlags,
    /// An .npz with the arrays in argument order, or one .npy for each [default: random floats, zero integers]
    #[arg(long, value_name = "F")]
    input: Vec<PathBuf>,
    /// How many threads to run on [default: all cores]
    #[arg(long, value_name = "N", value_parser = thread_range())]
    threads: Option<u32>,
    /// How long to keep calling; there are at least five calls
    #[arg(long, value_name = "S", default_value_t = 1.0, value_parser = seconds)]
    seconds: f64,
    /// Also show the time by kernel and source line, at some 50 ns a kernel call
    #[arg(long)]
    profile: bool,
    /// Print the figures as JSON, in seconds and bytes
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).ok_or("expected a number of seconds")
}

#[derive(Serialize)]
struct Report {
    cpu: String,
    threads: u32,
    compile: f64,
    scratch: u64,
    runs: usize,
    min: f64,
    median: f64,
    p99: f64,
    /// Absent where the count depends on the data.
    gflops: Option<f64>,
    /// Whether the program meets subnormal numbers that it does not flush.
    subnormals: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    profile: Vec<Site>,
}

pub fn run(args: Args) -> Result<()> {
    let mut options = args.program.options()?;
    options.machine.ensure_runs_here()?;
    options.max_threads = thread_count(args.threads);
    let source = args.program.source()?;
    let given = read_inputs(&args.input)?;
    if !args.input.is_empty() {
        options.arguments.expect(&given);
    }

    let start = Instant::now();
    let context = Context::new();
    let module = pipeline::read(source)?;
    let mut entry = pipeline::to_stablehlo(module, &options.exports[0], &options)?;
    let work = flops::count(module);
    let inputs =
        if args.input.is_empty() { entry.with_sizes(random_inputs(&entry.inputs)?)? } else { entry.accept(given)? };
    pipeline::to_llvm_dialect(module, &mut entry, &options)?;
    let sites = if args.profile { profile::instrument(module) } else { Vec::new() };
    let artifact = Lowered::new(context, vec![(module, entry)], &options).to_artifact()?;
    let compile = start.elapsed().as_secs_f64();

    let executable = Executable::load(&artifact.object, artifact.interface.clone())?;
    let pool = Pool::for_program(&artifact.interface, options.max_threads as usize)?;
    // The flags belong to a thread, so this call has no pool.
    let subnormals = !options.flush_subnormals && subnormals::are_met_by(|| drop(executable.run(&inputs, None)));
    let times = measure(&executable, &inputs, pool.as_ref(), args.seconds, &sites)?;
    let median = times[times.len() / 2];
    let report = Report {
        cpu: options.machine.cpu.clone(),
        threads: options.max_threads,
        compile,
        scratch: executable.entry().scratch_bytes,
        runs: times.len(),
        min: times[0],
        median,
        p99: times[(times.len() * 99).div_ceil(100) - 1],
        gflops: (!work.is_lower_bound && !executable.entry().varies()).then_some(work.flops / median / 1e9),
        subnormals,
        profile: profile::collect(sites, times.len()),
    };
    let mut out = std::io::stdout().lock();
    match args.json {
        true => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
        false => print(&mut out, &report)?,
    }
    Ok(())
}

/// Floats lie between -0.5 and 0.5. Everything else is zero, which is a safe index and trip count.
fn random_inputs(slots: &[Slot]) -> Result<Vec<Array>> {
    let mut state = 0_u64;
    let fill = |slot: &Slot| {
        let (mut array, part) = (Array::zeroed(&slot.shape())?, slot.element.real());
        for bytes in array.data.chunks_mut(part.bytes() as usize).filter(|_| part.is_float()) {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let bits = part.encode((state >> 32) as f64 / 2f64.powi(32) - 0.5);
            bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        }
        Ok(array)
    };
    slots.iter().map(fill).collect()
}

/// The time of each call after the first, in ascending order.
fn measure(
    executable: &Executable,
    inputs: &[Array],
    pool: Option<&Pool>,
    seconds: f64,
    sites: &[Site],
) -> Result<Vec<f64>> {
    let mut outputs = executable.entry().outputs_for(inputs)?;
    let mut scratch = Buffer::zeroed(executable.entry().scratch_bytes as usize)?;
    let sources: Vec<_> = inputs.iter().map(|input| input.data.as_ptr()).collect();
    let targets: Vec<_> = outputs.iter_mut().map(|output| output.data.as_mut_ptr()).collect();
    let mut call = || {
        profile::start_run();
        let start = Instant::now();
        // SAFETY: the inputs were checked against the interface, and the other buffers are made from it.
        let status = unsafe { executable.call(&sources, &targets, scratch.as_mut_ptr(), pool) };
        let time = start.elapsed().as_secs_f64();
        check_status(status).map(|()| time)
    };
    call()?;
    profile::reset(sites);
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_RUNS || times.len() < MOST_RUNS && start.elapsed().as_secs_f64() < seconds {
        times.push(call()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.3} s"),
        1e-3.. => format!("{:.3} ms", seconds * 1e3),
        _ => format!("{:.3} us", seconds * 1e6),
    }
}

fn print(out: &mut dyn Write, report: &Report) -> std::io::Result<()> {
    let Report { cpu, threads, runs, scratch, .. } = report;
    writeln!(out, "median   {}", duration(report.median))?;
    writeln!(out, "p99      {}", duration(report.p99))?;
    writeln!(out, "min      {}", duration(report.min))?;
    report.gflops.map_or(Ok(()), |gflops| writeln!(out, "GFLOP/s  {gflops:.1}"))?;
    writeln!(out, "compile  {}", duration(report.compile))?;
    writeln!(out, "scratch  {scratch} bytes")?;
    writeln!(out, "{runs} calls on {threads} thread{} of {cpu}", if *threads == 1 { "" } else { "s" })?;
    if report.subnormals {
        writeln!(out, "note: this run meets subnormal numbers, which are slow on many CPUs; try --flush-subnormals")?;
    }
    if report.profile.is_empty() {
        return Ok(());
    }
    let total: f64 = report.profile.iter().map(|site| site.seconds).sum();
    let width = report.profile.iter().map(|site| site.kernel.len()).max().unwrap_or(0);
    writeln!(out, "\n share        time    calls  {:width$}  source", "kernel")?;
    let mut shown = 0.0;
    for site in &report.profile {
        if shown > SHOWN_SHARE * total {
            break;
        }
        shown += site.seconds;
        let (share, time) = (100.0 * site.seconds / total, duration(site.seconds));
        writeln!(
            out,
            "{share:5.1}% {time:>11} {:8.0}  {:width$}  {}",
            site.calls,
            site.kernel,
            site.sources.join(", ")
        )?;
    }
    Ok(())
}
