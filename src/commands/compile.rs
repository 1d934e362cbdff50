//! `hloc compile`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hloc_differentiate::wrap::Flag;

use super::flags::{LiftFlag, ProgramFlags, thread_range};
use super::report::usage;
use crate::emit::depfile::depfile;
use crate::emit::outputs::Outputs;
use crate::emit::{header, library, rust};
use crate::interface::Interface;
use crate::{Export, Options, Source, device, pipeline};

const EXAMPLES: &str = "\
Examples:
  hloc compile model.mlir -o model.o --header model.h
  hloc compile loss.mlir --grad 0,1 -o libloss.so --name loss
  hloc compile model.mlir --target aarch64-unknown-linux-gnu --cpu cortex-a76 -o libmodel.a
  hloc compile model.mlir --export predict=main --export train=loss:grad=0-3 -o model.o";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    program: ProgramFlags,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "F")]
    output: PathBuf,
    /// What to write [default: from the extension of the output]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// Also write a C and C++ header
    #[arg(long, value_name = "F")]
    header: Option<PathBuf>,
    /// Also write safe Rust bindings
    #[arg(long, value_name = "F")]
    rust: Option<PathBuf>,
    /// Also write a dependency file for Make or Ninja
    #[arg(long, value_name = "F")]
    depfile: Option<PathBuf>,
    /// Also write the entry points' names, shapes and types as JSON
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,
    /// Keeps the packed constants in this file, which callers map into memory and pass as the last input
    #[arg(long, value_name = "F", conflicts_with_all = ["lift_constants", "casadi"])]
    weights: Option<PathBuf>,
    /// Sample inputs, as for `run`, at which the error of --quantize is reported
    #[arg(long, value_name = "F", requires = "quantize")]
    input: Vec<PathBuf>,
    #[command(flatten)]
    lift: LiftFlag,
    /// The prefix of the C symbols [default: the output's stem]
    #[arg(long, value_name = "N", value_parser = parse_name)]
    name: Option<String>,
    /// An entry point with the prefix N for the function F; repeat it for several in one object
    #[arg(long, value_name = "N=F[:grad=ARGS]", value_parser = parse_export, conflicts_with_all = ["name", "entry", "alias", "derivative", "lift_constants"])]
    export: Vec<Export>,
    /// This input and this output may be one buffer [default: the pairs that the module declares]
    #[arg(long, value_name = "IN=OUT", value_delimiter = ',', value_parser = parse_alias)]
    alias: Vec<(String, String)>,
    /// Also define the symbols of CasADi's external functions, with this type for `casadi_int`
    #[arg(long, value_name = "INT", num_args = 0..=1, require_equals = true, default_missing_value = "long-long")]
    casadi: Option<crate::casadi::Integer>,
    /// The most workers that scratch is sized for [default: 16, or 1 where there are no threads]
    #[arg(long, value_name = "N", value_parser = thread_range())]
    max_threads: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    Obj,
    Static,
    Shared,
    Pjrt,
    Asm,
    LlvmIr,
    Stablehlo,
}

pub fn run(args: Args) -> Result<()> {
    let (emit, options) = (args.emit()?, args.options()?);
    let source = args.program.source()?;
    let inputs = [args.program.files(), args.input.iter().map(PathBuf::as_path).collect()].concat();

    // Every destination is opened first, so that a bad one is found before the work is done.
    let mut outputs = Outputs::new(&inputs);
    let output = outputs.create(&args.output)?;
    let sidecar =
        (emit == Emit::Pjrt).then(|| outputs.create(&device::Description::path_for(&args.output))).transpose()?;
    let weights =
        args.weights.as_ref().map(|path| outputs.create(path).map(|file| (path.as_path(), file))).transpose()?;
    let mut descriptions = Vec::new();
    for (path, describe) in
        [(&args.header, header::header as fn(&Interface) -> String), (&args.rust, rust::bindings), (&args.json, json)]
    {
        if let Some(path) = path {
            descriptions.push((path, outputs.create(path)?, describe));
        }
    }
    if let Some(path) = &args.depfile {
        outputs.write(path, &depfile(&args.output, &inputs)?)?;
    }

    if !args.input.is_empty() {
        crate::quantization::try_out(&source, &options, super::run::read_inputs(&args.input)?)?;
    }
    let written = write(emit, source, &options, &args.output, &output, sidecar, weights);
    let interface = written.map_err(|error| match error.is::<std::io::Error>() {
        true => error.context(format!("cannot write {}", args.output.display())),
        false => error,
    })?;
    for (path, mut file, describe) in descriptions {
        file.write_all(describe(&interface).as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    args.lift.save(&mut outputs, &interface.entries[0])?;
    outputs.commit()
}

fn json(interface: &Interface) -> String {
    serde_json::to_string_pretty(interface).expect("an interface is plain data") + "\n"
}

fn write(
    emit: Emit,
    source: Source,
    options: &Options,
    path: &Path,
    file: &File,
    sidecar: Option<File>,
    weights: Option<(&Path, File)>,
) -> Result<Interface> {
    let lower = |source| {
        let mut lowered = pipeline::lower(source, options)?;
        if let Some((path, file)) = &weights {
            let written = lowered.write_weights(&mut BufWriter::new(file));
            written.map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))?;
        }
        anyhow::Ok(lowered)
    };
    let mut out = BufWriter::new(file);
    let interface = match emit {
        Emit::Obj => lower(source)?.write_object(&mut out)?,
        Emit::Asm => lower(source)?.write_assembly(&mut out)?,
        Emit::LlvmIr => lower(source)?.write_llvm_ir(&mut out)?,
        Emit::Static => library::write_static(lower(source)?, &options.machine, file)?,
        Emit::Shared => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            library::write_shared(lower(source)?, &options.machine, &name, file)?
        }
        Emit::Pjrt => {
            let (bytes, description) = device::compile(source, options)?;
            out.write_all(&bytes)?;
            sidecar.expect("a .pjrt file has one").write_all(description.to_json()?.as_bytes())?;
            Interface::new(options, vec![description.entry])
        }
        Emit::Stablehlo => {
            let portable = device::Portable::new(source, options)?;
            out.write_all(portable.text.as_bytes())?;
            Interface::new(options, vec![portable.entry])
        }
    };
    out.flush()?;
    Ok(interface)
}

impl Args {
    fn emit(&self) -> Result<Emit> {
        let emit = match (self.emit, self.output.extension().and_then(|extension| extension.to_str())) {
            (Some(emit), _) => emit,
            (_, Some("o" | "obj")) => Emit::Obj,
            (_, Some("a" | "lib")) => Emit::Static,
            (_, Some("so" | "dylib")) => Emit::Shared,
            (_, Some("pjrt")) => Emit::Pjrt,
            (_, Some("s")) => Emit::Asm,
            (_, Some("ll")) => Emit::LlvmIr,
            (_, Some("mlir")) => Emit::Stablehlo,
            _ => {
                bail!(usage("the output does not end in .o, .a, .so, .dylib, .pjrt, .s, .ll or .mlir; add --emit KIND"))
            }
        };
        let is_for_vendor = self.program.device()?.is_some();
        let is_portable = matches!(emit, Emit::Pjrt | Emit::Stablehlo);
        ensure!(is_portable || !is_for_vendor, usage("a vendor's target gives a .pjrt file, or StableHLO"));
        ensure!(
            emit != Emit::Pjrt || self.output != Path::new("-"),
            usage("a .pjrt file has its .json beside it, so it needs a name")
        );
        ensure!(
            emit != Emit::Stablehlo || self.program.quantize.is_none(),
            usage("--quantize is for hloc's own code, which StableHLO is not")
        );
        ensure!(
            self.export.len() < 2 || self.input.is_empty(),
            usage("--input suits one entry point, so it takes one --export")
        );
        if is_portable {
            ensure!(self.weights.is_none(), usage("--weights goes with an object or a library"));
            ensure!(
                self.header.is_none() && self.rust.is_none(),
                usage("--header and --rust describe a C interface, which this output has not")
            );
            ensure!(self.casadi.is_none(), usage("--casadi adds C symbols, which this output has not"));
            ensure!(self.export.len() < 2, usage("this kind of output has one entry point, so it takes one --export"));
        }
        Ok(emit)
    }

    fn options(&self) -> Result<Options> {
        let mut options = self.program.options_for(&self.export)?;
        options.casadi = self.casadi;
        options.max_threads = self.max_threads.unwrap_or(options.max_threads);
        options.weights_apart = self.weights.is_some();
        options.arguments.lift_constants = self.lift.file.is_some();
        if self.export.is_empty() {
            let export = &mut options.exports[0];
            export.name = self.name.clone().unwrap_or_else(|| default_name(&self.output));
            export.aliases = Some(self.alias.clone()).filter(|aliases| !aliases.is_empty());
        }
        for (index, export) in self.export.iter().enumerate() {
            // The header's macros are in capitals.
            let is_repeated = self.export[..index].iter().any(|other| other.name.eq_ignore_ascii_case(&export.name));
            ensure!(!is_repeated, usage(format!("two exports are named `{}`", export.name)));
        }
        Ok(options)
    }
}

fn default_name(output: &Path) -> String {
    let stem = output.file_stem().unwrap_or_default().to_string_lossy();
    parse_name(&stem).unwrap_or_else(|_| match header::identifier(&stem) {
        name if name.is_empty() => "model".to_owned(),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => format!("model_{name}"),
        name => name,
    })
}

pub(super) fn parse_name(text: &str) -> Result<String> {
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_word && text.starts_with(|c: char| !c.is_ascii_digit()), "it must be a C identifier");
    Ok(text.to_owned())
}

fn parse_alias(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(input, output)| !input.is_empty() && !output.is_empty());
    let (input, output) = pair.context("write an input's and an output's number or name, as in 0=1")?;
    Ok((input.to_owned(), output.to_owned()))
}

fn parse_export(text: &str) -> Result<Export> {
    let (name, rest) = text.split_once('=').context("write a prefix and a function, as in train=loss:grad=0,1")?;
    let mut export = Export::new(&parse_name(name)?);
    let mut parts = rest.split(':');
    export.function = parts.next().map(str::to_owned);
    for part in parts {
        match part.split_once('=') {
            Some(("alias", pairs)) => export.aliases = Some(pairs.split(',').map(parse_alias).collect::<Result<_>>()?),
            Some((name, arguments)) if export.derivative.is_none() => {
                let flag = Flag::ALL.into_iter().find(|flag| flag.name()[2..] == *name);
                let flag =
                    flag.with_context(|| format!("`{name}` is not grad, vjp, jvp, jacobian, hessian, hvp or alias"))?;
                export.derivative = Some((flag, arguments.parse().map_err(anyhow::Error::msg)?));
            }
            _ => bail!("`{part}` is not a derivative, such as grad=0,1, or alias=IN=OUT"),
        }
    }
    Ok(export)
}
