//! The `hloc` command: one file for each subcommand, and what they share.

mod bench;
mod check_grad;
mod compile;
mod completions;
mod derivative_flags;
mod doctor;
mod expectations;
pub mod flags;
mod inspect;
mod ops;
mod opt;
mod process;
pub mod report;
mod run;
mod setup;
mod subnormals;
mod targets;

use std::sync::LazyLock;

use anyhow::Result;
use clap::{ArgAction, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  hloc compile model.mlir -o model.o --header model.h
  hloc compile loss.mlir --grad 0,1 -o libloss.so
  hloc run loss.mlir --grad 0,1 --input in.npz --output out.npz";

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let (hloc, llvm) = (env!("CARGO_PKG_VERSION"), env!("HLOC_LLVM_VERSION"));
    format!("{hloc} (LLVM {llvm}, Enzyme {})", hloc_differentiate::enzyme::VERSION)
});

/// An ahead-of-time compiler from StableHLO to object files, with gradients
#[derive(Parser)]
#[command(name = "hloc", version = VERSION.as_str(), after_help = EXAMPLES)]
struct Cli {
    /// Show each stage and its time; twice, each pass and its decisions
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a module to an object, a library or a PJRT executable
    Compile(compile::Args),
    /// Compile a module and run it once
    Run(run::Args),
    /// Compare a derivative with finite differences, and show the worst element
    CheckGrad(check_grad::Args),
    /// Show a module's signature, op counts, FLOPs and scratch size, and all that is unsupported in it
    Inspect(inspect::Args),
    /// List the ops, types and custom calls that hloc compiles
    Ops,
    /// Compile a module and time it
    Bench(bench::Args),
    /// Read a module, run passes on it, and print it
    Opt(opt::Args),
    /// List the targets and what each still needs here, or one target's CPUs
    Targets(targets::Args),
    /// Install an outside tool at its pinned version
    Setup(setup::Args),
    /// Try the compiler and each outside tool
    Doctor,
    /// Print a shell's completion script
    Completions(completions::Args),
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Compile(args) => compile::run(args),
        Command::Run(args) => run::run(args),
        Command::CheckGrad(args) => check_grad::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Ops => ops::run(),
        Command::Bench(args) => bench::run(args),
        Command::Opt(args) => opt::run(args),
        Command::Targets(args) => targets::run(args),
        Command::Setup(args) => setup::run(args),
        Command::Doctor => doctor::run(),
        Command::Completions(args) => completions::run(args),
    }
}

pub fn main() -> ! {
    crate::tools::enzyme::serve_if_asked();
    crate::device::worker::serve_if_asked();
    let cli = Cli::parse_from(opt::accept_single_dashes(std::env::args_os().collect()));
    report::start_logging(cli.verbose);
    process::run_to_exit(move || dispatch(cli.command).map_or_else(|error| report::failure(&error), |()| 0))
}
