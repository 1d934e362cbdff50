//! The machines that hloc generates code for: from `--target` and `--cpu` to what the passes and LLVM need.

mod caches;
mod choice;
pub(crate) mod features;
pub(crate) mod ffi;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
pub use choice::Choice;
use serde::{Deserialize, Serialize};

/// The triples that hloc lists and tests. Other spellings of them, and close relatives, are accepted too.
pub const TRIPLES: [&str; 10] = [
    "x86_64-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-gnu",
    "aarch64-unknown-linux-musl",
    "x86_64-apple-darwin",
    "arm64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "riscv64-unknown-linux-gnu",
    "wasm32-unknown-unknown",
    "thumbv7em-none-eabihf",
];

pub const HOST_TRIPLE: &str = env!("HLOC_HOST_TRIPLE");

/// The oldest macOS that objects are marked for: the first on arm64.
pub(crate) const MACOS_VERSION: &str = "11.0";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arch {
    X86_64,
    Aarch64,
    Riscv64,
    Wasm32,
    Thumb,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Os {
    Linux,
    MacOs,
    Windows,
    /// Bare metal, or a WebAssembly host.
    None,
}

impl Arch {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "x86_64" | "amd64" => Self::X86_64,
            "aarch64" | "arm64" => Self::Aarch64,
            "riscv64" => Self::Riscv64,
            "wasm32" => Self::Wasm32,
            "thumbv7m" | "thumbv7em" | "thumbv8m.main" | "thumbv8.1m.main" => Self::Thumb,
            _ => return None,
        })
    }

    pub fn host() -> Self {
        Self::parse(std::env::consts::ARCH).expect("hloc runs on an architecture that it generates code for")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// As LLVM spells it.
    pub triple: String,
    pub arch: Arch,
    pub os: Os,
    pub cpu: String,
    /// LLVM's `+a,-b` list, on top of what the CPU's name implies.
    pub tuning: String,
    /// Every feature in force.
    pub features: BTreeSet<String>,
}

impl Machine {
    /// Without a target the CPU defaults to this machine's; with one, to the triple's portable baseline.
    pub fn new(target: Option<&str>, cpu: Option<&str>) -> Result<Self> {
        let (triple, arch, os) = parse_triple(target.unwrap_or(HOST_TRIPLE))?;
        ffi::initialize(arch);
        let (baseline, baseline_tuning) = baseline(&triple, arch, os);
        let (cpu, tuning) = match cpu.unwrap_or(if target.is_some() { baseline } else { "native" }) {
            "native" => {
                ensure!(arch == Arch::host(), "`--cpu native` means this machine's CPU, which cannot run {triple}");
                (ffi::host_cpu(), ffi::host_features())
            }
            name => {
                let known = ffi::cpu_names(&triple, baseline);
                if !known.iter().any(|cpu| cpu == name) {
                    let list = format!("`hloc targets {triple}` lists them all");
                    bail!(
                        "unknown CPU `{name}` for {triple}; {}{list}",
                        suggest(name, known.iter().map(String::as_str))
                    );
                }
                (name.to_owned(), baseline_tuning.to_owned())
            }
        };
        let features = ffi::cpu_features(&triple, &cpu, &tuning).into_iter().collect();
        let machine = Self { triple, arch, os, cpu, tuning, features };
        let fits = match arch {
            Arch::X86_64 | Arch::Riscv64 => machine.has("64bit") && !machine.has("32bit"),
            Arch::Thumb => machine.has("mclass") && machine.has("thumb2"),
            Arch::Aarch64 | Arch::Wasm32 => true,
        };
        ensure!(fits, "the CPU `{}` cannot run code for {}", machine.cpu, machine.triple);
        Ok(machine)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    pub fn baseline_cpu(&self) -> &'static str {
        baseline(&self.triple, self.arch, self.os).0
    }

    pub fn cpu_names(&self) -> Vec<String> {
        ffi::cpu_names(&self.triple, self.baseline_cpu())
    }

    pub(crate) fn abi(&self) -> &'static str {
        if self.arch == Arch::Riscv64 { "lp64d" } else { "" }
    }

    pub fn pointer_bits(&self) -> u32 {
        if matches!(self.arch, Arch::Wasm32 | Arch::Thumb) { 32 } else { 64 }
    }

    /// Zero where there is no vector unit to use.
    pub fn vector_bits(&self) -> u32 {
        match self.arch {
            Arch::X86_64 if self.has("avx512vl") => 512,
            Arch::X86_64 if self.has("avx") => 256,
            Arch::X86_64 => 128,
            Arch::Riscv64 if self.has("v") && self.has("zvl256b") => 256,
            _ if ["neon", "v", "simd128", "mve.fp"].iter().any(|feature| self.has(feature)) => 128,
            _ => 0,
        }
    }

    /// The registers that hold vectors, or else floats.
    pub fn vector_registers(&self) -> u32 {
        match self.arch {
            Arch::X86_64 if self.has("avx512vl") => 32,
            Arch::Aarch64 | Arch::Riscv64 => 32,
            Arch::Thumb if self.has("mve.fp") => 8,
            Arch::X86_64 | Arch::Wasm32 | Arch::Thumb => 16,
        }
    }

    /// Whether fused multiply-add is an instruction, for both f32 and f64.
    pub fn has_fma(&self) -> bool {
        match self.arch {
            Arch::X86_64 => self.has("fma"),
            Arch::Aarch64 => self.has("fp-armv8"),
            Arch::Riscv64 => true,
            Arch::Thumb => self.has("vfp4d16"),
            Arch::Wasm32 => false,
        }
    }

    pub fn has_threads(&self) -> bool {
        self.os != Os::None
    }

    /// Whether `hloc_pool_new` exists there.
    pub fn has_pthreads(&self) -> bool {
        matches!(self.os, Os::Linux | Os::MacOs)
    }

    /// Whether the code can be loaded into this process, given the CPU features.
    pub fn is_host_platform(&self) -> bool {
        parse_triple(HOST_TRIPLE).is_ok_and(|(_, arch, os)| (arch, os) == (self.arch, self.os))
    }

    /// Refuses code that this process cannot run.
    pub fn ensure_runs_here(&self) -> Result<()> {
        ensure!(self.is_host_platform(), "code for {} cannot run on {HOST_TRIPLE}", self.triple);
        let host = Self::new(None, None)?;
        let missing: Vec<_> = features::required(self).into_iter().filter(|feature| !host.has(feature)).collect();
        ensure!(
            missing.is_empty(),
            "code for the CPU `{}` needs {}, which this CPU lacks",
            self.cpu,
            missing.join(", ")
        );
        Ok(())
    }
}

/// The CPU that every machine of a platform matches, and the features that its ABI takes for granted.
fn baseline(triple: &str, arch: Arch, os: Os) -> (&'static str, &'static str) {
    match (arch, os) {
        (Arch::X86_64, Os::MacOs) => ("penryn", ""),
        (Arch::X86_64, _) => ("x86-64", ""),
        (Arch::Aarch64, Os::MacOs) => ("apple-m1", ""),
        (Arch::Aarch64, _) => ("generic", "+neon"),
        (Arch::Riscv64, _) => ("generic-rv64", "+m,+a,+f,+d,+c"),
        (Arch::Wasm32, _) => ("generic", "+simd128"),
        (Arch::Thumb, _) if triple.starts_with("thumbv7m") => ("cortex-m3", ""),
        (Arch::Thumb, _) if triple.starts_with("thumbv8m") => ("cortex-m33", ""),
        (Arch::Thumb, _) if triple.starts_with("thumbv8.1m") => ("cortex-m55", ""),
        (Arch::Thumb, _) => ("cortex-m4", ""),
    }
}

fn parse_triple(given: &str) -> Result<(String, Arch, Os)> {
    // Rust's names for the same platforms.
    let spelled = given.replace("riscv64gc-", "riscv64-");
    let mut triple = ffi::normalize_triple(&spelled);
    let parts: Vec<_> = triple.split('-').collect();
    let part = |index| parts.get(index).copied().unwrap_or("unknown");
    let unversioned = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned();
    let arch = Arch::parse(part(0));
    let os = match (arch, unversioned(part(2)).as_str(), unversioned(part(3)).as_str()) {
        (Some(Arch::X86_64 | Arch::Aarch64 | Arch::Riscv64), "linux", "gnu" | "musl" | "android" | "unknown") => {
            Os::Linux
        }
        (Some(Arch::X86_64 | Arch::Aarch64), "darwin" | "macos" | "macosx", "unknown") => Os::MacOs,
        (Some(Arch::X86_64 | Arch::Aarch64), "windows", "msvc" | "gnu") => Os::Windows,
        (Some(Arch::Wasm32), "unknown" | "wasi" | "wasip" | "emscripten", "unknown") => Os::None,
        (Some(Arch::Thumb), "none" | "unknown", "eabi" | "eabihf") => Os::None,
        _ => bail!("unknown target `{given}`; {}`hloc targets` lists them all", suggest(given, target_names())),
    };
    if os == Os::MacOs && unversioned(part(2)) == part(2) {
        triple = format!("{}-apple-macosx{MACOS_VERSION}", part(0));
    }
    Ok((triple, arch.expect("every accepted triple has one"), os))
}

fn target_names() -> impl Iterator<Item = &'static str> {
    TRIPLES.into_iter().chain(["xla-cpu", "cuda:sm_90", "rocm:gfx90a", "tpu:v5e:1x1"])
}

/// The three nearest names, as the first half of a sentence.
fn suggest<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mut scored: Vec<_> = known.map(|name| (strsim::jaro_winkler(given, name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near: Vec<_> = scored.iter().take(3).filter(|(score, _)| *score > 0.7).map(|(_, name)| *name).collect();
    if near.is_empty() { String::new() } else { format!("did you mean {}? ", near.join(" or ")) }
}
