//! The code that goes into users' programs beside a model. It is kept as LLVM IR, so every target gets it.

mod sized;

use anyhow::{Result, ensure};

use crate::interface::EntryPoint;
use crate::llvm::module::{Context, Linkage, Module};
use crate::llvm::object::Backend;
use crate::target::{Arch, Machine, Os, features};

/// Wraps a module's `hloc_entry` in `NAME_call`, and adds `NAME_scratch_bytes` and `NAME_supported`.
pub(crate) fn add_c_interface<'c>(
    context: &'c Context,
    backend: &Backend,
    module: &Module<'c>,
    entry: &EntryPoint,
) -> Result<()> {
    let names = ["call", "scratch_bytes", "supported", "program", "call_sized", "output_dims"]
        .map(|suffix| format!("{}_{suffix}", entry.name));
    for name in &names {
        ensure!(module.symbol(name).is_none(), "the module already uses the name `{name}`; choose another --name");
    }
    let [call, scratch_bytes, test, program, call_sized, output_dims] = &names;
    module.redirect("hloc_entry", program);
    module.define_getter(scratch_bytes, backend.machine.pointer_bits(), entry.scratch_bytes);
    module.set_target(&backend.target);

    let sized = entry.sizes.as_ref().map(|signature| sized::text(entry, signature)).unwrap_or_default();
    let wrapper = context.parse(&[include_str!("call.ll"), &sized].concat())?;
    wrapper.define_integer("scratch_bytes", entry.scratch_bytes);
    wrapper.redirect("hloc_entry", program);
    if entry.sizes.is_some() {
        wrapper.redirect("hloc_call_sized", call_sized);
        wrapper.redirect("hloc_output_dims", output_dims);
    }
    if !entry.varies() {
        wrapper.redirect(if entry.sizes.is_some() { "hloc_call_fixed" } else { "hloc_call" }, call);
    }
    let helpers = ["hloc_call", "hloc_call_fixed"].into_iter().filter(|name| name != call);
    helpers.filter_map(|name| wrapper.symbol(name)).for_each(|helper| helper.set_linkage(Linkage::Internal));
    for addition in [wrapper, supported(context, backend.machine, test)?] {
        addition.set_target(&backend.target);
        module.link(addition)?;
    }
    module.symbol(program).expect("the generated code has an entry").set_linkage(Linkage::Internal);
    Ok(())
}

/// A module that defines `int32_t name(void)`, which tests the CPU.
fn supported<'c>(context: &'c Context, machine: &Machine, name: &str) -> Result<Module<'c>> {
    let text = match (machine.arch, machine.os) {
        _ if features::required(machine).is_empty() => "",
        (Arch::X86_64, _) => include_str!("supported_x86_64.ll"),
        (Arch::Aarch64, Os::MacOs) => include_str!("supported_aarch64_macos.ll"),
        (Arch::Aarch64, _) => include_str!("supported_aarch64_linux.ll"),
        _ => include_str!("supported_riscv64_linux.ll"),
    };
    let module = context.parse(text)?;
    let Some(function) = module.symbol("hloc_supported") else {
        module.define_getter(name, 32, 1);
        return Ok(module);
    };
    function.rename(name);
    for global in module.globals().into_iter().map(|global| global.name()) {
        if let Some(word) = global.strip_prefix("need.") {
            module.define_integer(&global, features::mask(machine, word));
        }
    }
    // The test itself must run on any CPU.
    let baseline = Machine::new(Some(&machine.triple), None)?;
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        function.add_string_attribute("target-cpu", &baseline.cpu);
        function.add_string_attribute("target-features", &baseline.tuning);
    }
    Ok(module)
}

/// An object that defines `hloc_pool_new` and `hloc_pool_free`.
pub(crate) fn pool_object(machine: &Machine) -> Result<Vec<u8>> {
    // One model's copy serves all the others in a program, so it assumes nothing of the CPU.
    let machine = Machine::new(Some(&machine.triple), None)?;
    let hint = match machine.arch {
        Arch::X86_64 => include_str!("spin_x86_64.ll"),
        Arch::Aarch64 => include_str!("spin_aarch64.ll"),
        _ => include_str!("spin_riscv64.ll"),
    };
    let (context, backend) = (Context::new(), Backend::new(&machine, false)?);
    let cores = if machine.os == Os::MacOs { include_str!("cores_macos.ll") } else { include_str!("cores_linux.ll") };
    let module = context.parse(&[include_str!("pool.ll"), hint, cores].concat())?;
    backend.prepare(&module)?;
    backend.compile(&module)
}
