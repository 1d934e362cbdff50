//! `--runner`: runs another target's object under an emulator, with no sysroot for that target.
//!
//! The object is linked with `harness.ll` into a static program that talks over standard input and output. It reads a
//! plan and a block of inputs, and writes messages: a number and three doubles. A number from 0 up asks this machine's
//! libm for a value, since the program has none. The last message is followed by the outputs.

use std::ffi::OsString;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};

use crate::Artifact;
use crate::arrays::Array;
use crate::execute::check_status;
use crate::interface::EntryPoint;
use crate::llvm::jit::undefined_symbols;
use crate::llvm::module::Context;
use crate::llvm::object::Backend;
use crate::target::{Arch, Machine, Os};
use crate::tools::linker::Linker;
use crate::tools::{self, Workspace};

const FINISHED: i64 = -1;
const UNSUPPORTED: i64 = -2;

/// A libm function's name for doubles, and the function for doubles and for floats.
type Function = (&'static str, fn(f64, f64, f64) -> f64, fn(f32, f32, f32) -> f32);

macro_rules! libm {
    ($($name:literal => $function:expr,)*) => { &[$(($name, $function, $function)),*] };
}

const LIBM: &[Function] = libm! {
    "ceil" => |x, _, _| x.ceil(),
    "cos" => |x, _, _| x.cos(),
    "floor" => |x, _, _| x.floor(),
    "fma" => |x, y, z| x.mul_add(y, z),
    "fmax" => |x, y, _| x.max(y),
    "fmin" => |x, y, _| x.min(y),
    "fmod" => |x, y, _| x % y,
    "nearbyint" => |x, _, _| x.round_ties_even(),
    "rint" => |x, _, _| x.round_ties_even(),
    "round" => |x, _, _| x.round(),
    "sin" => |x, _, _| x.sin(),
    "sqrt" => |x, _, _| x.sqrt(),
    "tan" => |x, _, _| x.tan(),
    "trunc" => |x, _, _| x.trunc(),
};

/// In the order that messages count them: each for doubles, then for floats.
fn libm_names() -> impl Iterator<Item = String> {
    LIBM.iter().flat_map(|(name, ..)| [(*name).to_owned(), format!("{name}f")])
}

pub fn ensure_can_run(machine: &Machine) -> Result<()> {
    let is_possible = machine.os == Os::Linux || machine.arch == Arch::Wasm32;
    ensure!(is_possible, "--runner runs code for Linux and WebAssembly, not for {}", machine.triple);
    Ok(())
}

/// `runner` is a program and its arguments.
pub fn run(runner: &[String], artifact: &Artifact, inputs: &[Array]) -> Result<Vec<Array>> {
    let (machine, entry) = (&artifact.interface.machine, &artifact.interface.entries[0]);
    let workspace = Workspace::new()?;
    let mut command = Command::new(&runner[0]);
    command.args(&runner[1..]).args(link(artifact, workspace.path())?);
    let child = tools::die_with_parent(&mut command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start the runner `{}`", runner[0]))?;
    let outcome =
        converse(&mut child, machine, entry, inputs).and_then(|mut outputs| entry.trim(&mut outputs).map(|()| outputs));
    let status = child.wait()?;
    match outcome {
        Err(error) if error.is::<std::io::Error>() => {
            bail!("`{}` stopped before the program finished, with {status}", runner[0])
        }
        outcome => outcome,
    }
}

/// Builds the program in `folder`, and returns the arguments that run it.
fn link(artifact: &Artifact, folder: &Path) -> Result<Vec<OsString>> {
    let machine = &artifact.interface.machine;
    let [model, harness, program, script] =
        ["model.o", "harness.o", "program", "node.cjs"].map(|name| folder.join(name));
    fs::write(&model, &artifact.object)?;
    fs::write(&harness, harness_object(artifact)?)?;
    let mut linker = Linker::find(machine)?.command(machine);
    linker.args([&model, &harness]).arg("-o").arg(&program);
    if machine.arch != Arch::Wasm32 {
        tools::run(linker.arg("-static"), "the linker")?;
        return Ok(vec![program.into()]);
    }
    linker.args(["--no-entry", "--allow-undefined", "--export=harness_main", "--export=harness_ask"]);
    tools::run(linker.args(["--stack-first", "-z", "stack-size=524288"]), "the linker")?;
    fs::write(&script, include_str!("node.js"))?;
    Ok([script.into(), program.into()].into_iter().chain(libm_names().map(OsString::from)).collect())
}

fn harness_object(artifact: &Artifact) -> Result<Vec<u8>> {
    let machine = Machine::new(Some(&artifact.interface.machine.triple), None)?;
    let linux = include_str!("linux.ll");
    let (platform, cpu, system_calls) = match machine.arch {
        Arch::X86_64 => (linux, include_str!("linux_x86_64.ll"), &[0, 1, 9, 231][..]),
        Arch::Aarch64 => (linux, include_str!("linux_aarch64.ll"), &[63, 64, 222, 94][..]),
        Arch::Riscv64 => (linux, include_str!("linux_riscv64.ll"), &[63, 64, 222, 94][..]),
        _ => (include_str!("wasm.ll"), "", &[][..]),
    };
    let (context, backend) = (Context::new(), Backend::new(&machine, false)?);
    let module = context.parse(&[include_str!("harness.ll"), platform, cpu].concat())?;
    module.set_target(&backend.target);
    for (name, &number) in ["call.read", "call.write", "call.mmap", "call.exit"].into_iter().zip(system_calls) {
        module.define_integer(name, number);
    }
    let entry = &artifact.interface.entries[0];
    if entry.varies() {
        let adapter = context.parse(include_str!("sized.ll"))?;
        adapter.set_target(&backend.target);
        adapter.define_integer("input_count", entry.inputs.len() as u64);
        adapter.define_integer("output_count", entry.outputs.len() as u64);
        module.link(adapter)?;
    }
    for suffix in [if entry.varies() { "call_sized" } else { "call" }, "supported"] {
        module.redirect(&format!("model_{suffix}"), &format!("{}_{suffix}", entry.name));
    }
    let needed = if machine.arch == Arch::Wasm32 { Vec::new() } else { undefined_symbols(&artifact.object)? };
    for (index, name) in libm_names().enumerate().filter(|(_, name)| needed.contains(name)) {
        let stub = context.parse([include_str!("libm_f64.ll"), include_str!("libm_f32.ll")][index % 2])?;
        stub.set_target(&backend.target);
        stub.define_integer("index", index as u64);
        stub.redirect("function", &name);
        module.link(stub)?;
    }
    backend.prepare(&module)?;
    backend.compile(&module)
}

fn converse(child: &mut Child, machine: &Machine, entry: &EntryPoint, inputs: &[Array]) -> Result<Vec<Array>> {
    let (mut to, mut from) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let mut outputs = entry.outputs_for(inputs)?;
    let padded = |length: usize| length.next_multiple_of(64);
    let count = inputs.len() + outputs.len();
    let mut offsets = vec![padded(8 * count)];
    for array in inputs.iter().chain(&outputs) {
        offsets.push(offsets[offsets.len() - 1] + padded(array.data.len()));
    }
    let (results, scratch) = (offsets[inputs.len()], offsets[count]);
    let plan = [
        scratch + entry.scratch_bytes as usize + 64,
        results,
        inputs.len(),
        count,
        scratch,
        results,
        scratch - results,
    ];
    let words =
        |numbers: &[usize]| numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect::<Vec<_>>();
    to.write_all(&words(&plan))?;
    for part in [words(&offsets[..count]).as_slice()].into_iter().chain(inputs.iter().map(|input| &*input.data)) {
        to.write_all(part)?;
        to.write_all(&[0; 64][..padded(part.len()) - part.len()])?;
    }
    loop {
        let mut message = [[0; 8]; 4];
        from.read_exact(message.as_flattened_mut())?;
        let [_, x, y, z] = message.map(f64::from_le_bytes);
        let answer = match i64::from_le_bytes(message[0]) {
            FINISHED => break check_status(x as i32)?,
            UNSUPPORTED => bail!("the runner's CPU lacks features that code for `{}` needs", machine.cpu),
            index => match LIBM.get(index as usize / 2) {
                Some((_, wide, _)) if index % 2 == 0 => wide(x, y, z),
                Some((.., narrow)) => narrow(x as f32, y as f32, z as f32).into(),
                None => bail!("the runner wrote something of its own to standard output"),
            },
        };
        to.write_all(&answer.to_le_bytes())?;
    }
    for output in &mut outputs {
        from.read_exact(&mut output.data)?;
        from.read_exact(&mut [0; 64][..padded(output.data.len()) - output.data.len()])?;
    }
    Ok(outputs)
}
