//! Finds a linker, which only shared libraries and `--runner` need.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{home, on_path, run};
use crate::target::{Arch, Machine, Os};

pub enum Linker {
    /// Any of lld's names: `-flavor` chooses the format.
    Lld(PathBuf),
    /// The system's, for its own platform only.
    System(PathBuf),
}

impl Linker {
    pub fn find(machine: &Machine) -> Result<Self> {
        let system = || on_path("ld").filter(|_| machine.is_host_platform()).map(Self::System);
        let found = find_lld().map(Self::Lld).or_else(system);
        found.with_context(|| {
            format!("linking for {} needs lld: run `hloc setup linker`, or set HLOC_LLD", machine.triple)
        })
    }

    pub fn path(&self) -> &Path {
        let (Self::Lld(path) | Self::System(path)) = self;
        path
    }

    pub fn command(&self, machine: &Machine) -> Command {
        let mut command = Command::new(self.path());
        if let Self::Lld(_) = self {
            let flavor = match (machine.arch, machine.os) {
                (Arch::Wasm32, _) => "wasm",
                (_, Os::MacOs) => "darwin",
                _ => "gnu",
            };
            command.args(["-flavor", flavor, "--threads=1"]);
        }
        command
    }
}

fn find_lld() -> Option<PathBuf> {
    let installed = || {
        let folders = [home().join("linker/bin"), env!("HLOC_LLVM_BIN").into()];
        folders.into_iter().map(|folder| folder.join("lld")).find(|path| path.is_file())
    };
    let rust_lld = || {
        let libraries = run(Command::new("rustc").args(["--print", "target-libdir"]), "rustc").ok()?;
        Some(Path::new(libraries.trim()).with_file_name("bin/rust-lld")).filter(|path| path.is_file())
    };
    let chosen = env::var_os("HLOC_LLD").map(PathBuf::from);
    chosen.or_else(installed).or_else(|| ["lld-22", "lld", "ld.lld"].into_iter().find_map(on_path)).or_else(rust_lld)
}
