//! `hloc setup`: the only command that downloads.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use hloc_differentiate::enzyme;

use super::report::usage;
use crate::device::{Vendor, plugins};
use crate::emit::outputs::Outputs;
use crate::target::Machine;
use crate::tools::linker::Linker;
use crate::tools::{self, wheel};

const EXAMPLES: &str = "\
Tools go into $HLOC_HOME, by default ~/.local/share/hloc. Nothing needs root.

Examples:
  hloc setup enzyme
  hloc setup enzyme --from enzyme_ad-0.0.16-py311-none-manylinux2014_x86_64.whl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    tool: Tool,
    /// Install from this file, with no network; repeat it where a tool has several
    #[arg(long, value_name = "F")]
    from: Vec<PathBuf>,
    /// Install even if it is already there
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tool {
    /// The engine behind every derivative
    Enzyme,
    /// Nothing: build scripts for earlier releases ask for it
    #[value(hide = true)]
    Python,
    /// lld, for shared libraries, from conda-forge
    Linker,
    /// The CMake package, beside this command
    Cmake,
    /// XLA's PJRT plugin for the CPU
    XlaCpu,
    /// The PJRT plugin for NVIDIA's GPUs, and its assembler
    Cuda,
    /// The PJRT plugin for AMD's GPUs
    Rocm,
    /// The PJRT plugin for TPUs
    Tpu,
}

pub fn run(args: Args) -> Result<()> {
    match args.tool {
        Tool::Enzyme => install_enzyme(&args),
        Tool::Python => {
            println!("hloc needs no Python");
            Ok(())
        }
        Tool::Linker => install_linker(&args),
        Tool::Cmake => install_cmake_package(),
        Tool::XlaCpu => install_plugin(&args, Vendor::XlaCpu),
        Tool::Cuda => install_plugin(&args, Vendor::Cuda),
        Tool::Rocm => install_plugin(&args, Vendor::Rocm),
        Tool::Tpu => install_plugin(&args, Vendor::Tpu),
    }
}

fn install_enzyme(args: &Args) -> Result<()> {
    let folder = tools::home().join(format!("enzyme-{}", enzyme::VERSION));
    if args.force || !folder.is_dir() {
        wheel::install(include_str!("../../third_party/enzyme/requirements.txt"), &args.from, &folder)?;
    }
    if let Err(problem) = enzyme::self_test() {
        bail!("{problem}\nEnzyme is in {}; --force installs it again", folder.display());
    }
    println!("Enzyme {} is ready in {}", enzyme::VERSION, folder.display());
    Ok(())
}

fn install_plugin(args: &Args, vendor: Vendor) -> Result<()> {
    if args.force || !plugins::is_installed(vendor) {
        plugins::install(vendor, &args.from)?;
    }
    println!("the {} plugin is in {}", vendor.name(), plugins::folder(vendor).display());
    Ok(())
}

fn install_linker(args: &Args) -> Result<()> {
    let lld = match Linker::find(&Machine::new(None, None)?) {
        Ok(Linker::Lld(lld)) if !args.force && args.from.is_empty() && lld.is_file() => lld,
        _ => install_lld(args)?,
    };
    println!("the linker is {}", lld.display());
    Ok(())
}

/// Returns the path of lld, in a conda environment of its own. With `--from`, that is a link to the given program.
fn install_lld(args: &Args) -> Result<PathBuf> {
    let prefix = tools::home().join("linker");
    let program = prefix.join("bin/lld");
    ensure!(args.from.len() < 2, usage("--from takes the one program to use"));
    if let Some(given) = args.from.first() {
        ensure!(given.is_file(), "{} is not a program", given.display());
        fs::create_dir_all(prefix.join("bin"))?;
        let _ = fs::remove_file(&program);
        std::os::unix::fs::symlink(std::path::absolute(given)?, &program)?;
    } else if args.force || !program.is_file() {
        let manager = ["micromamba", "mamba", "conda"].into_iter().find_map(tools::on_path);
        let advice = "this needs micromamba, mamba or conda; or name a program that you have with --from";
        let mut command = Command::new(manager.context(advice)?);
        let _ = fs::remove_dir_all(&prefix);
        command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        let status = tools::die_with_parent(command.arg(&prefix).arg("lld=22")).stdin(Stdio::null()).status()?;
        if !status.success() {
            let _ = fs::remove_dir_all(&prefix);
            bail!("installing lld failed");
        }
    }
    Ok(program)
}

/// `find_package` looks in the `lib/cmake` beside each `bin` on `PATH`.
fn install_cmake_package() -> Result<()> {
    let command = env::current_exe()?;
    let folder = command.ancestors().nth(2).context("the command has no prefix")?.join("lib/cmake/hloc");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut outputs = Outputs::new(&[]);
    outputs.write(&folder.join("hlocConfig.cmake"), include_bytes!("../../cmake/hlocConfig.cmake"))?;
    outputs.write(&folder.join("hlocConfigVersion.cmake"), include_bytes!("../../cmake/hlocConfigVersion.cmake"))?;
    outputs.commit()?;
    println!("the CMake package is in {}", folder.display());
    Ok(())
}
