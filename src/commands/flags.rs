//! The flags of every command that compiles a module.

use crate::arguments::Size;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use hloc_differentiate::wrap::Flag;

use super::derivative_flags::DerivativeFlags;
use super::report::usage;
use crate::arguments::Binding;
use crate::device::Device;
use crate::emit::outputs::Outputs;
use crate::interface::EntryPoint;
use crate::pipeline::STAGES;
use crate::target::{Choice, Machine};
use crate::{Bytes, Export, Options, PrintIr, Source, arrays};

#[derive(clap::Args)]
pub struct ProgramFlags {
    /// StableHLO, MHLO or CHLO, as text or portable bytecode; `-` is standard input
    pub file: PathBuf,
    /// The function to compile [default: @main, or else the only public one]
    #[arg(long, value_name = "F")]
    pub entry: Option<String>,
    /// Fixes the symbolic shape of argument I, as in `0=8x128`, or gives ranges, as in `0=1..8x128`; `run` takes shapes from its inputs
    #[arg(long, value_name = "I=DIMS", value_parser = parse_shape)]
    shape: Vec<(String, Vec<Size>)>,
    /// Lets every other symbolic size, and every size that depends on data, be from 0 to N at run time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..i64::from(i32::MAX)))]
    max_size: Option<i64>,
    /// Makes argument I a constant; the arrays of an .npz or .safetensors go by their names, or else to I and the arguments after it
    #[arg(long, value_name = "I=F.npy", value_parser = parse_binding)]
    bind: Vec<(String, PathBuf)>,
    /// Lets custom calls of this name call a C function that you link
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = super::compile::parse_name)]
    allow_extern: Vec<String>,
    /// Stores large constant weights in this form; w8a8, w7a7 and w4a8 also round activations as they arrive
    #[arg(long, value_name = "FORM", value_parser = crate::quantization::FORMS)]
    pub quantize: Option<String>,
    /// 0 is the plain, unfused lowering, with no constant folding
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    pub level: u8,
    /// Treats subnormal numbers as zero during a call, as XLA does; many CPUs are slow on them
    #[arg(long)]
    flush_subnormals: bool,
    /// An LLVM triple, xla-cpu, cuda:sm_90, rocm:gfx90a or tpu:v5e:1x1 [default: this machine]
    #[arg(long, value_name = "T")]
    pub target: Option<String>,
    /// An LLVM CPU name [default: native, or with --target the triple's baseline]
    #[arg(long, value_name = "C")]
    pub cpu: Option<String>,
    /// Turns LLVM's features of the CPU on and off, as in `+avx2,-avx512f`
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    features: Vec<String>,
    /// Builds for the CPU, features and float ABI that these flags of a C compiler choose; `@F` reads them from a file
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Option<String>,
    /// A PJRT plugin's library, to use instead of the pinned one
    #[arg(long, value_name = "F")]
    pub plugin: Option<PathBuf>,
    /// Print the IR after this stage or pass
    #[arg(long, value_name = "NAME", value_delimiter = ',', alias = "mlir-print-ir-after", help_heading = "Debugging")]
    print_ir_after: Vec<String>,
    /// Print the IR after every pass
    #[arg(long, alias = "mlir-print-ir-after-all", help_heading = "Debugging")]
    print_ir_after_all: bool,
    /// Verify the IR after every pass
    #[arg(long, env = "HLOC_VERIFY_EACH", value_parser = clap::builder::FalseyValueParser::new(), help_heading = "Debugging")]
    verify_each: bool,
    #[command(flatten)]
    pub derivative: DerivativeFlags,
}

impl ProgramFlags {
    pub fn source(&self) -> Result<Source<'static>> {
        read_source(&self.file)
    }

    /// `--target`, if it is a vendor's.
    pub fn device(&self) -> Result<Option<Device>> {
        Ok(self.target.as_deref().map(Device::parse).transpose()?.flatten())
    }

    fn names_a_cpu(&self) -> bool {
        self.cpu.is_some() || !self.features.is_empty() || self.cflags.is_some()
    }

    fn machine(&self, triple: Option<&str>) -> Result<Machine> {
        let mut choice = Choice { triple: triple.map(str::to_owned), cpu: self.cpu.clone(), features: Vec::new() };
        if let Some(flags) = &self.cflags {
            let read = |path| std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"));
            choice.follow_c_flags(&flags.strip_prefix('@').map_or_else(|| Ok(flags.clone()), read)?)?;
        }
        choice.features.extend(self.features.iter().cloned());
        choice.machine()
    }

    /// Whether any flag says what to compile, or how.
    pub fn changes_the_program(&self) -> bool {
        self.entry.is_some()
            || self.names_a_cpu()
            || self.level == 0
            || self.flush_subnormals
            || self.quantize.is_some()
            || !self.bind.is_empty()
            || !self.shape.is_empty()
            || self.derivative.sparse
            || self.max_size.is_some()
            || self.derivative.chosen().is_some()
    }

    /// The module and the arrays bound into it.
    pub fn files(&self) -> Vec<&Path> {
        let bound = self.bind.iter().map(|(_, path)| path.as_path());
        [self.file.as_path()].into_iter().filter(|path| *path != "-").chain(bound).collect()
    }

    pub fn options(&self) -> Result<Options> {
        self.options_for(&[])
    }

    /// With `exports`, unless there are none, in place of the entry function.
    pub fn options_for(&self, exports: &[Export]) -> Result<Options> {
        let device = self.device()?;
        ensure!(
            device.is_none() || !self.names_a_cpu(),
            usage("--cpu goes with an LLVM triple, not a vendor's target")
        );
        ensure!(
            device.is_some() || self.plugin.is_none(),
            usage("--plugin goes with a vendor's --target, or a .pjrt file")
        );
        ensure!(
            device.is_none() || self.quantize.is_none(),
            usage("--quantize is for hloc's own code, not a vendor's target")
        );
        let triple = self.target.as_deref().filter(|_| device.is_none());
        let mut options = Options::new(self.machine(triple)?);
        (options.device, options.plugin) = (device, self.plugin.clone());
        options.optimize = self.level > 0;
        options.flush_subnormals = self.flush_subnormals;
        options.quantize.clone_from(&self.quantize);
        options.exports[0].function.clone_from(&self.entry);
        options.arguments.shapes.clone_from(&self.shape);
        options.arguments.max_size = self.max_size;
        options.arguments.externs.clone_from(&self.allow_extern);
        for (argument, path) in &self.bind {
            let (argument, file) = (argument.clone(), path.display().to_string());
            options.arguments.bindings.push(Binding { argument, file, arrays: arrays::read_file(path)?.into() });
        }
        options.exports[0].derivative = self.derivative.chosen();
        if !exports.is_empty() {
            options.exports = exports.to_vec();
        }
        options.sparse = self.derivative.sparse;
        let has_blocks = |export: &Export| matches!(export.derivative, Some((Flag::Jacobian | Flag::Hessian, _)));
        ensure!(
            !options.sparse || options.exports.iter().any(has_blocks),
            usage("--sparse goes with --jacobian or --hessian")
        );
        options.verify_each = self.verify_each;
        options.checkpoint = self.derivative.checkpoint;
        for name in &self.print_ir_after {
            let known =
                STAGES.iter().any(|stage| stage.name == name || stage.passes.iter().any(|pass| pass.name == name));
            ensure!(known, usage(format!("no stage or pass is called `{name}`; -vv lists them")));
        }
        options.print_ir = match self.print_ir_after_all {
            true => PrintIr::AfterAll,
            false => PrintIr::After(self.print_ir_after.clone()),
        };
        Ok(options)
    }
}

#[derive(clap::Args)]
pub struct LiftFlag {
    /// Turns the module's weights into last arguments, and writes their values to this .npz or .safetensors
    #[arg(id = "lift_constants", long = "lift-constants", value_name = "F.npz")]
    pub file: Option<PathBuf>,
}

impl LiftFlag {
    pub fn save(&self, outputs: &mut Outputs, entry: &EntryPoint) -> Result<()> {
        let Some(path) = &self.file else { return Ok(()) };
        let weights = entry.lifted.iter().enumerate().map(|(index, weight)| (format!("arr_{index}"), &**weight));
        arrays::write_archive(path, &outputs.create(path)?, weights)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn argument(text: &str) -> Option<String> {
    let is_name = text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
    (is_name || text.parse::<usize>().is_ok()).then(|| text.to_owned())
}

fn parse_shape(text: &str) -> Result<(String, Vec<Size>)> {
    let number = |text: &str| text.parse().ok().filter(|&size: &i64| size >= 0);
    let size = |text: &str| match text.split_once("..") {
        Some((low, high)) => {
            let high = number(high).filter(|&high| high < i32::MAX.into())?;
            Some(Size::Range(number(low).filter(|&low| low <= high)?, high))
        }
        None => number(text).map(Size::Fixed),
    };
    let sizes =
        |dims: &str| if dims.is_empty() { Some(Vec::new()) } else { dims.split(['x', ',']).map(size).collect() };
    let shape = text.split_once('=').and_then(|(index, dims)| argument(index).zip(sizes(dims)));
    shape.context("write an argument's number or name and all its sizes, as in 0=8x128 or 0=1..8x128")
}

fn parse_binding(text: &str) -> Result<(String, PathBuf)> {
    let binding = text.split_once('=').and_then(|(index, path)| Some((argument(index)?, path.into())));
    binding.context("write an argument's number or name and a file, as in 1=weights.npy")
}

/// The first module that this process read, for source lines in errors and for reproducers.
pub(super) static INPUT: OnceLock<Input> = OnceLock::new();

pub(super) struct Input {
    pub name: String,
    pub path: PathBuf,
    /// What came through a pipe, and cannot be read twice.
    pub piped: Option<&'static [u8]>,
}

pub fn read_source(path: &Path) -> Result<Source<'static>> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    let keep = |pipe: &mut dyn Read| {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).map(|_| Bytes::Borrowed(bytes.leak()))
    };
    let bytes = match is_stdin {
        true => keep(&mut std::io::stdin()),
        false => {
            File::open(path).and_then(|mut file| if path.is_file() { Bytes::of_file(file) } else { keep(&mut file) })
        }
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    let piped = if let Bytes::Borrowed(kept) = bytes { Some(kept) } else { None };
    let _ = INPUT.set(Input { name: name.clone(), path: path.to_owned(), piped });
    Ok(Source { name, bytes })
}

/// `--threads`, or else every core.
pub fn thread_count(given: Option<u32>) -> u32 {
    given.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32))
}

pub fn thread_range() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=1024)
}
