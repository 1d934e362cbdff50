//! Static and shared libraries: a model's object, and the pool beside it. Neither needs a sysroot.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::write::elf::{FileHeader, Writer};
use object::{Endianness, elf};

use crate::interface::Interface;
use crate::pipeline::timed;
use crate::target::{Arch, MACOS_VERSION, Machine, Os, ffi};
use crate::tools::linker::Linker;
use crate::tools::{Workspace, run};
use crate::{Lowered, glue};

pub fn write_static(lowered: Lowered, machine: &Machine, out: &File) -> Result<Interface> {
    let workspace = Workspace::new()?;
    let (objects, interface) = write_objects(lowered, machine, workspace.path())?;
    timed("archive", || ffi::write_archive(out, &objects))?;
    Ok(interface)
}

/// `file_name` is what programs on macOS will look for.
pub fn write_shared(lowered: Lowered, machine: &Machine, file_name: &str, mut out: &File) -> Result<Interface> {
    if !machine.has_pthreads() {
        bail!("hloc cannot link a shared library for {}; link `--emit obj` with that platform's tools", machine.triple);
    }
    let mut command = Linker::find(machine)?.command(machine);
    let workspace = Workspace::new()?;
    let (objects, interface) = write_objects(lowered, machine, workspace.path())?;
    let linked = workspace.path().join("library");
    command.arg("-o").arg(&linked).args(objects);
    if machine.os == Os::MacOs {
        command.args(["-dylib", "-arch", if machine.arch == Arch::X86_64 { "x86_64" } else { "arm64" }]);
        command.args(["-platform_version", "macos", MACOS_VERSION, MACOS_VERSION]);
        command.arg("-install_name").arg(format!("@rpath/{file_name}")).args(["-undefined", "dynamic_lookup"]);
        let stub = workspace.path().join("libSystem.tbd");
        fs::write(&stub, include_str!("libSystem.tbd"))?;
        command.arg(stub);
    } else {
        command.args(["-shared", "--eh-frame-hdr", "--hash-style=gnu", "-z", "noexecstack", "-z", "now"]);
        for name in system_libraries(machine) {
            let stub = workspace.path().join(name);
            fs::write(&stub, empty_library(machine, name)?)?;
            command.arg(stub);
        }
    }
    timed("link", || run(&mut command, "the linker"))?;
    std::io::copy(&mut File::open(linked)?, &mut out)?;
    Ok(interface)
}

fn write_objects(lowered: Lowered, machine: &Machine, folder: &Path) -> Result<(Vec<PathBuf>, Interface)> {
    let mut objects = vec![folder.join("model.o")];
    let mut file = BufWriter::new(File::create(&objects[0])?);
    let (interface, pool) = std::thread::scope(|scope| {
        let pool = machine.has_pthreads().then(|| scope.spawn(|| glue::pool_object(machine)));
        (lowered.write_object(&mut file), pool.map(|pool| pool.join().expect("the pool compiles")))
    });
    file.flush()?;
    if let Some(pool) = pool {
        objects.push(folder.join("hloc_pool.o"));
        fs::write(&objects[1], pool?)?;
    }
    Ok((objects, interface?))
}

/// The libraries that the loader must bring in, so that `dlopen` works from a program that uses none of them.
fn system_libraries(machine: &Machine) -> &'static [&'static str] {
    if machine.triple.contains("musl") {
        &["libc.so"]
    } else if machine.triple.contains("android") {
        &["libm.so", "libc.so"]
    } else {
        &["libm.so.6", "libpthread.so.0", "libc.so.6"]
    }
}

/// A shared library with nothing but a name. Linking against it records the dependency without the real file.
fn empty_library(machine: &Machine, name: &str) -> Result<Vec<u8>> {
    let (e_machine, e_flags) = match machine.arch {
        Arch::X86_64 => (elf::EM_X86_64, 0),
        Arch::Aarch64 => (elf::EM_AARCH64, 0),
        _ => (elf::EM_RISCV, elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE),
    };
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    let soname = writer.add_dynamic_string(name.as_bytes());
    writer.reserve_null_dynamic_symbol_index();
    writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_dynsym();
    writer.reserve_dynstr();
    writer.reserve_dynamic(2);
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: 0,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine,
        e_entry: 0,
        e_flags,
    })?;
    writer.write_null_dynamic_symbol();
    writer.write_dynstr();
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, soname);
    writer.write_dynamic(elf::DT_NULL, 0);
    writer.write_shstrtab();
    writer.write_null_section_header();
    writer.write_dynsym_section_header(0, 1);
    writer.write_dynstr_section_header(0);
    writer.write_dynamic_section_header(0);
    writer.write_shstrtab_section_header();
    Ok(bytes)
}
