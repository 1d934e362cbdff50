//! Modules of the `llvm` dialect, one for each export, and the ways to turn them into one object.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, ensure};
use hloc_dialects::ir::{self, Attr, Op};
use hloc_dialects::keys;

use crate::interface::{EntryPoint, Interface};
use crate::llvm::module::{Context, Linkage, Module};
use crate::llvm::object::{Backend, Blob};
use crate::pipeline::timed;
use crate::{Options, glue, weights};

/// Constants of this size and above go into the object without passing through LLVM.
const BLOB_BYTES: usize = 1 << 14;

/// Code reaches its constants by signed 32-bit offsets.
const MOST_CONSTANT_BYTES: usize = 2000 << 20;

pub struct Lowered<'o> {
    modules: Vec<(Op, EntryPoint)>,
    options: &'o Options,
    weights: Option<weights::Identity>,
    /// `None` where the caller keeps it.
    _context: Option<ir::Context>,
}

/// An object file in memory, and how to call it.
#[derive(Clone)]
pub struct Artifact {
    pub object: Vec<u8>,
    pub interface: Interface,
}

/// A large constant, by the attribute that holds it. Equal attributes are one, so exports share it.
struct Lifted {
    value: Attr,
    name: String,
    bytes: Cow<'static, [u8]>,
}

impl<'o> Lowered<'o> {
    pub(crate) fn new(
        context: impl Into<Option<ir::Context>>,
        modules: Vec<(Op, EntryPoint)>,
        options: &'o Options,
    ) -> Self {
        Self { modules, options, weights: None, _context: context.into() }
    }

    /// Writes the file of `--weights`. It must come before the code, for options that ask for it.
    pub fn write_weights(&mut self, out: &mut dyn Write) -> Result<()> {
        self.weights = Some(weights::move_out(&mut self.modules, out)?);
        Ok(())
    }

    pub fn to_artifact(self) -> Result<Artifact> {
        let mut object = Vec::new();
        let interface = self.write_object(&mut object)?;
        Ok(Artifact { object, interface })
    }

    pub fn write_object(self, out: &mut dyn Write) -> Result<Interface> {
        let (context, backend) = (Context::new(), Backend::new(&self.options.machine, self.options.optimize)?);
        let lifted = if backend.can_merge() { self.lift_constants()? } else { Vec::new() };
        let (module, interface) = timed("translate", || self.translate(&context, &backend, &lifted))?;
        let blobs: Vec<_> = lifted.iter().map(|one| Blob { name: one.name.clone(), bytes: &one.bytes }).collect();
        timed("llvm", || backend.write_object(&module, &blobs, out))?;
        Ok(interface)
    }

    pub fn write_assembly(self, out: &mut dyn Write) -> Result<Interface> {
        self.write_text(out, |module, backend| module.to_assembly(&backend.target))
    }

    pub fn write_llvm_ir(self, out: &mut dyn Write) -> Result<Interface> {
        self.write_text(out, |module, _| Ok(module.to_text().into_bytes()))
    }

    fn write_text(self, out: &mut dyn Write, print: fn(&Module, &Backend) -> Result<Vec<u8>>) -> Result<Interface> {
        let (context, backend) = (Context::new(), Backend::new(&self.options.machine, self.options.optimize)?);
        let (module, interface) = timed("translate", || self.translate(&context, &backend, &[]))?;
        out.write_all(&timed("llvm", || backend.optimize(&module).and_then(|()| print(&module, &backend)))?)?;
        Ok(interface)
    }

    /// Turns the large globals into declarations, and returns their values.
    fn lift_constants(&self) -> Result<Vec<Lifted>> {
        let mut lifted: Vec<Lifted> = Vec::new();
        let external = Attr::parse("#llvm.linkage<external>")?;
        for global in self.modules.iter().flat_map(|(module, _)| module.body().ops()) {
            let Some(value) = global.attr("value").filter(|_| global.name() == "llvm.mlir.global") else { continue };
            let literal = || value.as_literal().filter(|literal| !literal.is_splat()).map(|literal| literal.bytes());
            let bytes = value.as_bytes().map(Cow::Borrowed).or_else(literal);
            let Some(bytes) = bytes.filter(|bytes| bytes.len() >= BLOB_BYTES) else { continue };
            let index = lifted.iter().position(|earlier| earlier.value == value).unwrap_or_else(|| {
                lifted.push(Lifted { value, name: format!("hloc.constant.{}", lifted.len()), bytes });
                lifted.len() - 1
            });
            global.remove_attr("value");
            global.set_attr("linkage", external);
            global.set(keys::BLOB, lifted[index].name.clone());
        }
        let total: usize = lifted.iter().map(|one| one.bytes.len()).sum();
        ensure!(
            total <= MOST_CONSTANT_BYTES,
            "the constants take {} MiB, and an object holds at most {} MiB; keep them in a file with --weights, or pass them as arguments with --lift-constants",
            total >> 20,
            MOST_CONSTANT_BYTES >> 20
        );
        Ok(lifted)
    }

    /// One LLVM module with every export and its C symbols.
    fn translate<'c>(
        &self,
        context: &'c Context,
        backend: &Backend,
        lifted: &[Lifted],
    ) -> Result<(Module<'c>, Interface)> {
        let (mut whole, mut uses_pool) = (None::<Module>, false);
        for (source, entry) in &self.modules {
            let renames = take_blob_names(*source);
            let module = context.translate(*source);
            for (old, new) in renames {
                module.redirect(old, new);
            }
            uses_pool |= module.functions().into_iter().any(|function| function.calls_through_pointer());
            for global in module.globals().into_iter().filter(|global| global.is_defined()) {
                global.forget_address();
            }
            if let Some(identity) = &self.weights {
                weights::add_check(context, backend, &module, (entry, identity))?;
            }
            glue::add_c_interface(context, backend, &module, entry)?;
            crate::casadi::add_symbols(context, backend, &module, entry)?;
            match &whole {
                Some(whole) => whole.link(module)?,
                None => whole = Some(module),
            }
        }
        let module = whole.expect("there is an export");
        lifted.iter().filter_map(|one| module.symbol(&one.name)).for_each(|blob| blob.set_linkage(Linkage::Hidden));
        backend.prepare(&module)?;
        if self.modules.len() > 1 {
            backend.share_equal_functions(&module)?;
        }
        let entries = self.modules.iter().map(|(_, entry)| entry.clone()).collect();
        let weights_bytes = self.weights.as_ref().map(|identity| identity.bytes as u64);
        Ok((module, Interface { uses_pool, weights_bytes, ..Interface::new(self.options, entries) }))
    }
}

/// Each lifted global's name in its module, and the name of its blob.
fn take_blob_names(module: Op) -> Vec<(&'static str, &'static str)> {
    let named = |global: Op| {
        let blob = global.attr(keys::BLOB.name)?.as_str()?;
        global.remove_attr(keys::BLOB.name);
        Some((global.symbol_name(), blob))
    };
    module.body().ops().into_iter().filter_map(named).collect()
}
