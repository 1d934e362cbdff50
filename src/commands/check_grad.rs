//! `hloc check-grad`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use hloc_differentiate::wrap::{Arguments, Flag};

use super::flags::ProgramFlags;
use super::report::usage;
use super::run::{load_library, read_inputs};
use crate::check_grad::{Settings, check};

const EXAMPLES: &str = "\
Without a derivative flag, this checks --vjp all with random cotangents.

Examples:
  hloc check-grad loss.mlir
  hloc check-grad loss.mlir --grad 0,1 --input in.npz
  hloc check-grad loss.mlir --hessian 0 --samples 1000";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    program: ProgramFlags,
    /// The function's own inputs: an .npz in argument order, or one .npy for each [default: random]
    #[arg(long, value_name = "F")]
    input: Vec<PathBuf>,
    /// Chooses the random inputs, directions and elements
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most elements of each argument to move
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// The relative error allowed beyond that of the differences [default: 1e-6 for f64, 1e-3 for f32]
    #[arg(long, value_name = "R")]
    rtol: Option<f64>,
    /// A shared library that defines the C functions which the module calls
    #[arg(long, value_name = "F")]
    link: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    ensure!(args.program.device()?.is_none(), usage("check-grad runs on this machine's CPU, not through a plugin"));
    ensure!(args.rtol.is_none_or(|rtol| rtol >= 0.0), usage("--rtol must not be negative"));
    ensure!(!args.program.derivative.sparse, usage("check-grad compares dense blocks; leave --sparse out"));
    let mut options = args.program.options()?;
    let inputs = (!args.input.is_empty()).then(|| read_inputs(&args.input)).transpose()?;
    inputs.iter().for_each(|inputs| options.arguments.expect(inputs));
    args.link.iter().try_for_each(|path| load_library(path))?;
    let (flag, arguments) = args.program.derivative.chosen().unwrap_or((Flag::Vjp, Arguments("all".to_owned())));
    let settings = Settings { flag, arguments, seed: args.seed, samples: args.samples as usize, rtol: args.rtol };
    let report = check(&args.program.source()?, options, inputs, &settings)?;

    let mut out = std::io::stdout().lock();
    writeln!(out, "compared {} elements of {} with central differences", report.compared, flag.name())?;
    if report.undecided > 0 {
        let count = report.undecided;
        writeln!(out, "{count} more could not be judged: the function is not finite, not smooth or too noisy there")?;
    }
    let Some(worst) = report.worst else { bail!("no element could be judged; try other inputs, or f64") };
    writeln!(out, "worst: {}", worst.place)?;
    writeln!(out, "  derivative   {:.10e}", worst.derivative)?;
    writeln!(out, "  differences  {:.10e}", worst.differences)?;
    writeln!(out, "  error        {:.1e}, where {:.1e} is allowed", worst.error(), worst.allowed)?;
    let failed = report.failed;
    ensure!(
        failed == 0,
        "the derivative disagrees with finite differences at {failed} of {} elements",
        report.compared
    );
    Ok(())
}
