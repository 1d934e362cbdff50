//! What to compile, and how.

use std::path::PathBuf;

use hloc_differentiate::wrap;

use crate::arguments::Arguments;
use crate::device::Device;
use crate::target::Machine;

#[derive(Clone)]
pub struct Options {
    pub machine: Machine,
    /// A vendor's target, in which case `machine` is only the host.
    pub device: Option<Device>,
    /// The library to use instead of the vendor's pinned plugin.
    pub plugin: Option<PathBuf>,
    /// False under `-O0`.
    pub optimize: bool,
    /// Whether reverse sweeps recompute long loops.
    pub checkpoint: bool,
    /// Whether Jacobians and Hessians hold only their nonzeros.
    pub sparse: bool,
    pub casadi: Option<crate::casadi::Integer>,
    /// Whether a call takes subnormal numbers as zero.
    pub flush_subnormals: bool,
    /// The form that large constant weights are given.
    pub quantize: Option<String>,
    /// Whether the large constants go to a file of their own, which is the last input.
    pub weights_apart: bool,
    pub max_threads: u32,
    pub exports: Vec<Export>,
    pub print_ir: PrintIr,
    /// Whether the module is verified after every pass, and held to what each stage promises.
    pub verify_each: bool,
    pub arguments: Arguments,
    /// Whether `check` ops are evaluated, into one more output; see [`EntryPoint::take_verdict`].
    ///
    /// [`EntryPoint::take_verdict`]: crate::interface::EntryPoint::take_verdict
    pub evaluate_checks: bool,
}

/// One entry point of the object.
#[derive(Clone)]
pub struct Export {
    /// The prefix of its C symbols.
    pub name: String,
    /// By default `@main`, or else the only public function.
    pub function: Option<String>,
    /// `None` takes the pairs that the module declares.
    pub aliases: Option<Vec<(String, String)>>,
    pub derivative: Option<(wrap::Flag, wrap::Arguments)>,
}

/// After which passes the IR goes to standard error.
#[derive(Clone, Default)]
pub enum PrintIr {
    #[default]
    Never,
    AfterAll,
    /// Names of passes or stages.
    After(Vec<String>),
}

impl Options {
    /// The module's entry function, optimised, under the prefix `model`.
    pub fn new(machine: Machine) -> Self {
        let max_threads = if machine.has_threads() { 16 } else { 1 };
        Self {
            machine,
            device: None,
            plugin: None,
            optimize: true,
            checkpoint: false,
            flush_subnormals: false,
            sparse: false,
            casadi: None,
            quantize: None,
            weights_apart: false,
            max_threads,
            exports: vec![Export::new("model")],
            print_ir: PrintIr::Never,
            verify_each: false,
            arguments: Arguments::default(),
            evaluate_checks: false,
        }
    }
}

impl Export {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), function: None, aliases: None, derivative: None }
    }
}

impl PrintIr {
    pub(crate) fn wants(&self, name: &str) -> bool {
        match self {
            Self::Never => false,
            Self::AfterAll => true,
            Self::After(names) => names.iter().any(|wanted| wanted == name),
        }
    }
}
