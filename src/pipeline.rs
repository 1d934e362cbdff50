//! The whole compiler, in order.
//!
//! ```text
//! text or bytecode ─ read ─ normalize ─ differentiate ─┬─ legalize ─ optimize ─ lower ─ LLVM ─ object
//!                                                      └─ export ─ portable StableHLO, for XLA and vendors' plugins
//! ```

use hloc_common::sizes::Signature;
use std::time::Instant;

use anyhow::{Result, ensure};
use hloc_common::contract::obstacle;
use hloc_dialects::ir::{Context, Mapping, Op, PrintOptions};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::op::Form;
use hloc_dialects::pass::Pass;
use hloc_dialects::{Error, keys, verify};

use crate::interface::EntryPoint;
use crate::{Export, Lowered, Options, Source, arguments, entry};

/// An ordered list of passes. The names of stages are public; those of single passes are not.
pub struct Stage {
    pub name: &'static str,
    pub passes: &'static [Pass],
    pub needs: Form,
    /// `None` where that is none of hloc's forms.
    pub leaves: Option<Form>,
}

const fn stage(name: &'static str, passes: &'static [Pass], needs: Form, leaves: Option<Form>) -> Stage {
    Stage { name, passes, needs, leaves }
}

/// Not public: it only applies the flags of `compile` and `run`.
pub const PREPARE: Stage = stage("prepare", hloc_normalize::PREPARE, Form::Input, Some(Form::Input));
/// Not public either. It runs for sizes at run time, and wraps derivatives early so that their sizes are known too.
pub const BOUND: Stage = stage("bound", &BOUND_PASSES, Form::Input, Some(Form::Input));
pub const NORMALIZE: Stage = stage("normalize", hloc_normalize::NORMALIZE, Form::Input, Some(Form::Normal));
pub const DIFFERENTIATE: Stage =
    stage("differentiate", hloc_differentiate::DIFFERENTIATE, Form::Normal, Some(Form::Differentiated));
pub const LEGALIZE: Stage = stage("legalize", hloc_legalize::LEGALIZE, Form::Differentiated, Some(Form::Core));
pub const OPTIMIZE: Stage = stage("optimize", hloc_optimize::OPTIMIZE, Form::Core, Some(Form::Kernels));
pub const LOWER: Stage = stage("lower", hloc_codegen::LOWER, Form::Kernels, None);
/// Takes the place of the last three when another compiler generates the code.
pub const EXPORT: Stage = stage("export", hloc_export::EXPORT, Form::Differentiated, None);

const BOUND_PASSES: [Pass; hloc_normalize::BEFORE_SHAPES + 2] = {
    let mut passes = [hloc_normalize::BOUND_SIZES; hloc_normalize::BEFORE_SHAPES + 2];
    let (shared, own) = passes.split_at_mut(hloc_normalize::BEFORE_SHAPES);
    shared.copy_from_slice(hloc_normalize::NORMALIZE.split_at(shared.len()).0);
    own[0] = hloc_differentiate::DIFFERENTIATE[0];
    passes
};

pub const STAGES: [Stage; 8] = [PREPARE, BOUND, NORMALIZE, DIFFERENTIATE, LEGALIZE, OPTIMIZE, LOWER, EXPORT];

/// Takes each export to a module of the `llvm` dialect.
pub fn lower<'o>(source: Source, options: &'o Options) -> Result<Lowered<'o>> {
    let context = Context::new();
    let original = read(source)?;
    let mut modules = Vec::new();
    for (index, export) in options.exports.iter().enumerate() {
        let module = if index + 1 < options.exports.len() { duplicate(original) } else { original };
        let mut entry = to_stablehlo(module, export, options)?;
        to_llvm_dialect(module, &mut entry, options)?;
        modules.push((module, entry));
    }
    options.quantize.iter().for_each(|form| crate::quantization::report_size(modules.iter().map(|one| one.0), form));
    Ok(Lowered::new(context, modules, options))
}

/// Reads and verifies a module, in the thread's current [`Context`]. What only passes may say is dropped.
pub fn read(source: Source) -> Result<Op> {
    Ok(timed("read", || source.bytes.scan(|bytes| hloc_dialects::read::read_public(&source.name, bytes)))?)
}

/// The front half: leaves one export as `@main`, with static shapes and its derivatives expanded.
pub fn to_stablehlo(module: Op, export: &Export, options: &Options) -> Result<EntryPoint> {
    attach_requests(module, export, options);
    PREPARE.run(module, options)?;
    if hloc_normalize::sizes::is_wanted(module) {
        BOUND.run(module, options)?;
        let varies =
            Signature::of(module).is_some_and(|it| it.inputs.iter().chain(&it.outputs).any(|it| it.low < it.high));
        ensure!(
            !(varies && (options.sparse || options.casadi.is_some())),
            "--sparse and --casadi need fixed sizes; give each with --shape, as in 0=8x128"
        );
    }
    NORMALIZE.run(module, options)?;
    DIFFERENTIATE.run(module, options)?;
    entry::describe(module, export)
}

/// Writes the options on the module, where passes read them.
fn attach_requests(module: Op, export: &Export, options: &Options) {
    target(options).attach(module);
    options.arguments.attach(module);
    export.function.iter().for_each(|function| module.set(keys::ENTRY, function.clone()));
    if let Some((flag, arguments)) = &export.derivative {
        module.set(keys::DERIVATIVE, vec![flag.name().to_owned(), arguments.0.clone()]);
    }
    if options.sparse {
        module.set(keys::SPARSE, Vec::new());
    }
    if options.checkpoint {
        module.set(keys::CHECKPOINT, ());
    }
}

/// The back half: from what [`to_stablehlo`] leaves to the `llvm` dialect.
pub fn to_llvm_dialect(module: Op, entry: &mut EntryPoint, options: &Options) -> Result<()> {
    entry.casadi = options.casadi;
    entry::attach_aliases(module, entry)?;
    arguments::add_seed(module, entry)?;
    if !options.evaluate_checks {
        arguments::drop_checks(module);
    }
    LEGALIZE.run(module, options)?;
    arguments::describe_legalized(module, entry);
    options.quantize.iter().for_each(|form| module.set(keys::QUANTIZE, form.clone()));
    OPTIMIZE.run(module, options)?;
    if options.weights_apart {
        crate::weights::add_input(module, entry);
    }
    LOWER.run(module, options)?;
    entry.scratch_bytes = module.get(keys::SCRATCH_BYTES).expect("lower sets it") as u64;
    Ok(())
}

/// Verifies the module after a pass.
pub fn verify_after(pass: &str, module: Op) -> hloc_dialects::Result<()> {
    verify::module(module).map_err(|error| error.note(format!("the pass {pass} left the IR in this state")))
}

impl Stage {
    /// Refuses a module that this stage cannot take, and names the stage to run first.
    pub fn admit(&self, module: Op) -> hloc_dialects::Result<()> {
        let Some((op, form, cause)) = obstacle(module, self.needs) else { return Ok(()) };
        let first = STAGES.iter().find(|stage| stage.leaves == Some(form)).map_or("", |stage| stage.name);
        Err(Error::at(op.loc(), format!("the {} stage does not take {cause}; run {first} first", self.name)))
    }

    fn verify_outcome(&self, module: Op) -> hloc_dialects::Result<()> {
        let Some((op, _, cause)) = self.leaves.and_then(|form| obstacle(module, form)) else { return Ok(()) };
        Err(Error::at(op.loc(), format!("the {} stage left {cause}", self.name)))
    }

    pub fn run(&self, module: Op, options: &Options) -> hloc_dialects::Result<()> {
        let print = |name: &str| {
            eprintln!("// -----// IR Dump After {name} //----- //\n{}", module.print(PrintOptions::default()));
        };
        timed(self.name, || {
            for (index, pass) in self.passes.iter().enumerate() {
                let start = Instant::now();
                (pass.run)(module)?;
                tracing::debug!("  {:<28}{:>9.1} ms", pass.name, start.elapsed().as_secs_f64() * 1e3);
                let ends_stage = index + 1 == self.passes.len();
                if options.print_ir.wants(pass.name) || ends_stage && options.print_ir.wants(self.name) {
                    print(pass.name);
                }
                if options.verify_each {
                    verify_after(pass.name, module)?;
                }
            }
            if options.verify_each { self.verify_outcome(module) } else { Ok(()) }
        })
    }
}

/// Runs one step, and gives its time under `-v`.
pub fn timed<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = step();
    tracing::info!("{name:<30}{:>9.1} ms", start.elapsed().as_secs_f64() * 1e3);
    result
}

fn target(options: &Options) -> MachineModel {
    let machine = &options.machine;
    let unknown = MachineModel::default();
    let (l1_bytes, l2_bytes) = machine.cache_bytes().unwrap_or((unknown.l1_bytes, unknown.l2_bytes));
    MachineModel {
        l1_bytes,
        l2_bytes,
        flushes_subnormals: options.flush_subnormals,
        triple: machine.triple.clone(),
        cpu: machine.cpu.clone(),
        features: machine.features.iter().map(|feature| format!("+{feature}")).collect::<Vec<_>>().join(","),
        vector_bits: machine.vector_bits().into(),
        vector_registers: machine.vector_registers().into(),
        pointer_bits: machine.pointer_bits().into(),
        has_fma: machine.has_fma(),
        max_threads: options.max_threads.into(),
        optimize: options.optimize,
        ..unknown
    }
}

pub(crate) fn duplicate(module: Op) -> Op {
    let copy = Op::new_module(module.loc());
    module.attrs().into_iter().for_each(|(name, value)| copy.set_attr(name, value));
    module.body().ops().into_iter().for_each(|op| copy.body().append(op.copy(&mut Mapping::default())));
    copy
}
