//! Optimises an LLVM module and turns it into one object file.
//!
//! A large module is cut into parts that compile side by side. The cut depends only on the module, so the bytes are
//! the same on any number of cores.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

pub(crate) use super::elf::Blob;
use super::module::{Context, Linkage, Module, TargetMachine};
use crate::stack;
use crate::target::Machine;

/// Settles what is a function of its own, before the module is cut.
const WHOLE_MODULE_PASSES: &str = "always-inline,globaldce,constmerge";

/// Kernels arrive vectorised and unrolled, so only clean-up pays. Nothing here reorders floating-point arithmetic.
const FUNCTION_PASSES: &str = "function(lower-expect,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
     loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg),globaldce";
const PLAIN_FUNCTION_PASSES: &str = "function(sroa,early-cse,simplifycfg),globaldce";

/// A part costs a few milliseconds to set up, which this many instructions repay.
const INSTRUCTIONS_PER_PART: usize = 1200;
const MOST_PARTS: usize = 8;

pub(crate) struct Backend<'a> {
    pub machine: &'a Machine,
    pub target: TargetMachine,
    optimize: bool,
}

impl<'a> Backend<'a> {
    pub fn new(machine: &'a Machine, optimize: bool) -> Result<Self> {
        Ok(Self { machine, target: TargetMachine::new(machine, optimize)?, optimize })
    }

    /// Whether objects for this machine can be made of parts and blobs.
    pub fn can_merge(&self) -> bool {
        super::elf::can_merge(self.machine)
    }

    pub fn prepare(&self, module: &Module) -> Result<()> {
        module.set_target(&self.target);
        for function in module.functions().into_iter().filter(|function| function.is_defined()) {
            function.add_attribute("nounwind", 0);
            if self.machine.has_threads() {
                // Unwind tables give perf and gdb their call stacks.
                function.add_attribute("uwtable", 2);
            }
        }
        module.verify();
        module.run_passes(WHOLE_MODULE_PASSES, &self.target)
    }

    /// Leaves one of each set of equal kernels, where several entry points brought their own.
    pub fn share_equal_functions(&self, module: &Module) -> Result<()> {
        module
            .functions()
            .into_iter()
            .filter(|function| function.is_internal())
            .for_each(|function| function.forget_address());
        module.run_passes("mergefunc,globaldce", &self.target)
    }

    pub fn optimize(&self, module: &Module) -> Result<()> {
        module.run_passes(if self.optimize { FUNCTION_PASSES } else { PLAIN_FUNCTION_PASSES }, &self.target)
    }

    /// Compiles a prepared module in one piece.
    pub fn compile(&self, module: &Module) -> Result<Vec<u8>> {
        self.optimize(module)?;
        module.to_object(&self.target)
    }

    /// Compiles a prepared module. `blobs` define its hidden declarations.
    pub fn write_object(&self, module: &Module, blobs: &[Blob], out: &mut dyn Write) -> Result<()> {
        let parts = if self.can_merge() { partition(module) } else { Vec::new() };
        let objects = if parts.len() > 1 { self.compile_parts(module, &parts)? } else { vec![self.compile(module)?] };
        if objects.len() == 1 && blobs.is_empty() {
            return Ok(out.write_all(&objects[0])?);
        }
        super::elf::merge(&objects, blobs, out)
    }

    fn compile_parts(&self, module: &Module, parts: &[Vec<bool>]) -> Result<Vec<Vec<u8>>> {
        for symbol in module.functions().into_iter().chain(module.globals()).filter(|symbol| symbol.is_internal()) {
            symbol.set_linkage(Linkage::Hidden);
        }
        tracing::debug!("  compiling in {} parts", parts.len());
        let (bitcode, next) = (module.to_bitcode(), AtomicUsize::new(0));
        let (machine, optimize) = (self.machine, self.optimize);
        let work = || -> Result<Vec<(usize, Vec<u8>)>> {
            let (backend, mut done) = (Backend::new(machine, optimize)?, Vec::new());
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(keep) = parts.get(index) else { return Ok(done) };
                let context = Context::new();
                let part = context.read_part(&bitcode, keep)?;
                for global in part.globals().into_iter().filter(|global| index > 0 && global.is_defined()) {
                    global.set_linkage(Linkage::Borrowed);
                }
                done.push((index, backend.compile(&part)?));
            }
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(parts.len());
        let mut objects = stack::on_threads(threads, work).into_iter().collect::<Result<Vec<_>>>()?.concat();
        objects.sort_by_key(|&(index, _)| index);
        Ok(objects.into_iter().map(|(_, object)| object).collect())
    }
}

/// For each part, which functions it holds: the largest first, each into the lightest part.
fn partition(module: &Module) -> Vec<Vec<bool>> {
    let sizes: Vec<_> = module.functions().into_iter().map(|function| function.instruction_count()).collect();
    let count = (sizes.iter().sum::<usize>() / INSTRUCTIONS_PER_PART).clamp(1, MOST_PARTS);
    // An odd number of equal parts would leave one of two cores idle at the end.
    let count = 1 << count.ilog2();
    let mut order: Vec<_> = (0..sizes.len()).filter(|&function| sizes[function] > 0).collect();
    order.sort_by_key(|&function| std::cmp::Reverse(sizes[function]));
    let mut parts = vec![(0, vec![false; sizes.len()]); count];
    for function in order {
        let (load, keep) = parts.iter_mut().min_by_key(|(load, _)| *load).expect("there is a part");
        *load += sizes[function];
        keep[function] = true;
    }
    parts.into_iter().filter(|(load, _)| *load > 0).map(|(_, keep)| keep).collect()
}
