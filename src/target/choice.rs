//! From what users write to a [`Machine`]: `--target`, `--cpu`, `--features`, and the flags of their C compiler.

use anyhow::{Context, Result, bail, ensure};

use super::{Arch, HOST_TRIPLE, Machine, suggest};
use crate::target::ffi;

pub struct Choice {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    /// `+name` or `-name`, in order.
    pub features: Vec<String>,
}

/// What `-mfpu` leaves of a Cortex-M's floating-point unit.
const FPUS: [(&str, &str); 7] = [
    ("auto", ""),
    ("none", "-fpregs"),
    ("fpv4-sp-d16", "+vfp4d16sp,-fp64,-fp-armv8d16sp,-mve"),
    ("fpv5-sp-d16", "+fp-armv8d16sp,-fp64,-mve.fp"),
    ("fpv5-d16", "+fp-armv8d16,-mve.fp"),
    ("fp-armv8-fullfp16-sp-d16", "+fullfp16,-fp64"),
    ("fp-armv8-fullfp16-d16", "+fullfp16,+fp-armv8d16"),
];

/// LLVM's name for an extension that C compilers spell otherwise.
fn extension(arch: Arch, name: &str) -> &str {
    match (arch, name) {
        (Arch::Aarch64, "fp") => "fp-armv8",
        (Arch::Aarch64, "simd") => "neon",
        (Arch::Aarch64, "fp16") => "fullfp16",
        (Arch::Aarch64, "rdma") => "rdm",
        (Arch::Aarch64, "memtag") => "mte",
        (Arch::Aarch64, "rng") => "rand",
        (Arch::Aarch64, "profile") => "spe",
        (Arch::Aarch64, "fcma") => "complxnum",
        (Arch::Thumb, "fp") => "vfp2sp",
        (Arch::Thumb, "fp.dp" | "dp") => "fp64",
        (Arch::X86_64, "sse4") => "sse4.1",
        (Arch::X86_64, "bmi1") => "bmi",
        _ => name,
    }
}

/// The architecture of a Cortex-M core, as a triple spells it.
fn thumb_version(cpu: &str) -> Option<&'static str> {
    Some(match cpu.strip_prefix("cortex-m")? {
        "3" => "thumbv7m",
        "33" | "35p" => "thumbv8m.main",
        "52" | "55" | "85" => "thumbv8.1m.main",
        _ => "thumbv7em",
    })
}

impl Choice {
    pub fn machine(mut self) -> Result<Machine> {
        self.complete_bare_metal()?;
        let mut machine = Machine::new(self.triple.as_deref(), self.cpu.as_deref())?;
        let known = ffi::feature_names(&machine.triple, machine.baseline_cpu());
        for feature in self.features.iter().filter(|feature| !feature.is_empty()) {
            let name =
                feature.strip_prefix(['+', '-']).with_context(|| format!("write `+{feature}` or `-{feature}`"))?;
            let near = || suggest(name, known.iter().map(String::as_str));
            ensure!(known.iter().any(|other| other == name), "{} has no feature `{name}`; {}", machine.triple, near());
            machine.tuning = format!("{},{feature}", machine.tuning).trim_start_matches(',').to_owned();
        }
        machine.features = ffi::cpu_features(&machine.triple, &machine.cpu, &machine.tuning).into_iter().collect();
        let needed = match machine.arch {
            Arch::X86_64 => Some("sse2"),
            Arch::Riscv64 => Some("d"),
            Arch::Thumb => machine.triple.ends_with("hf").then_some("fpregs"),
            Arch::Aarch64 | Arch::Wasm32 => None,
        };
        match needed.filter(|feature| !machine.has(feature)) {
            Some(feature) => {
                bail!("{} passes floats in registers, so it needs the feature `{feature}`", machine.triple)
            }
            None => Ok(machine),
        }
    }

    /// `arm-none-eabi` leaves the architecture to the CPU's name.
    fn complete_bare_metal(&mut self) -> Result<()> {
        let Some((first, rest)) = self.triple.as_deref().and_then(|triple| triple.split_once('-')) else {
            return Ok(());
        };
        let version = match first {
            "arm" | "thumb" if rest.contains("none") => {
                let version = self.cpu.as_deref().and_then(thumb_version);
                version.context("this triple needs a Cortex-M core, as in --cpu cortex-m4")?
            }
            "armv7m" | "armv7-m" => "thumbv7m",
            "armv7em" => "thumbv7em",
            "thumbv8m" | "armv8m" | "armv8m.main" => "thumbv8m.main",
            "thumbv8.1m" | "armv8.1m.main" => "thumbv8.1m.main",
            _ => return Ok(()),
        };
        self.triple = Some(format!("{version}-{rest}"));
        Ok(())
    }

    /// As in a C compiler, a later flag overrides an earlier one. `--cpu` overrides them all.
    pub fn follow_c_flags(&mut self, text: &str) -> Result<()> {
        let flags: Vec<&str> = text.split_whitespace().map(|flag| flag.trim_matches(['"', '\''])).collect();
        let last = |prefix: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(prefix));
        let triple = self.triple.clone().unwrap_or_else(|| HOST_TRIPLE.to_owned());
        let is_arm32 = triple.starts_with("thumb") || triple.starts_with("arm") && !triple.starts_with("arm64");
        let probe = Machine::new(Some(if is_arm32 { "thumbv7em-none-eabi" } else { &triple }), None)?;
        let (arch, known) = (probe.arch, ffi::feature_names(&probe.triple, probe.baseline_cpu()));
        let is_known = |name: &str| known.iter().any(|other| other == name);

        let march = last("-march=").map(|text| text.split('+').collect::<Vec<_>>());
        let mcpu = last("-mcpu=").filter(|_| arch != Arch::X86_64).map(|text| text.split('+').collect::<Vec<_>>());
        let (version, mut features) = (march.as_ref().map(|parts| parts[0]), Vec::new());
        let cpu = match (arch, version) {
            (Arch::X86_64, None) => last("/arch:").or(last("-arch:")).and_then(|level| match level {
                "AVX" => Some("sandybridge"),
                "AVX2" => Some("x86-64-v3"),
                "AVX512" => Some("x86-64-v4"),
                _ => None,
            }),
            (Arch::X86_64, _) | (Arch::Aarch64, Some("native")) => version,
            (Arch::Thumb, Some(version)) if mcpu.is_none() => Some(match version {
                "armv7-m" => "cortex-m3",
                "armv7e-m" => "cortex-m4",
                "armv8-m.main" => "cortex-m33",
                "armv8.1-m.main" => "cortex-m55",
                _ => bail!("hloc has no code for -march={version}"),
            }),
            // Beside `-march`, a CPU's name only tunes.
            (Arch::Aarch64, Some(version)) => {
                let name = version.trim_start_matches("arm").replace('-', "");
                ensure!(is_known(&name), "hloc has no code for -march={version}");
                features.push(format!("+{name}"));
                Some("generic")
            }
            (Arch::Riscv64, Some(version)) => {
                let mut parts = version.trim_start_matches("rv64").split('_');
                let letters = parts.next().unwrap_or_default().replace('g', "imafd");
                features.extend(
                    "macfdv".chars().map(|one| format!("{}{one}", if letters.contains(one) { '+' } else { '-' })),
                );
                features.extend(parts.filter(|name| is_known(name)).map(|name| format!("+{name}")));
                Some("generic-rv64")
            }
            _ => mcpu.as_ref().map(|parts| parts[0]),
        };
        if self.cpu.is_some() {
            features.clear();
        }
        self.cpu = self.cpu.take().or(cpu.map(str::to_owned));

        let extensions: Vec<&str> = mcpu.iter().chain(&march).flat_map(|parts| &parts[1..]).copied().collect();
        for &written in &extensions {
            let (sign, name) = written.strip_prefix("no").map_or(('+', written), |name| ('-', name));
            let name = extension(arch, name);
            // Code that leaves an extension unused runs all the same.
            ensure!(is_known(name) || sign == '+', "hloc does not know the extension `+{written}`");
            features.extend(is_known(name).then(|| format!("{sign}{name}")));
        }
        for flag in flags.iter().filter_map(|flag| flag.strip_prefix("-m")) {
            let (sign, name) = flag.strip_prefix("no-").map_or(('+', flag), |name| ('-', name));
            match extension(arch, name) {
                "general-regs-only" if arch == Arch::Aarch64 => features.push("-fp-armv8".to_owned()),
                name if is_known(name) => features.push(format!("{sign}{name}")),
                _ => {}
            }
        }
        if arch == Arch::Thumb {
            let has_unit = mcpu.is_some() || march.is_none() || extensions.iter().any(|name| name.contains("fp"));
            let fpu = last("-mfpu=").unwrap_or(if has_unit { "auto" } else { "none" });
            let unit = FPUS
                .iter()
                .find(|(name, _)| *name == fpu)
                .with_context(|| format!("hloc has no code for -mfpu={fpu}"))?;
            features.extend(unit.1.split(',').map(str::to_owned));
            if mcpu.is_none() && march.is_some() && !extensions.iter().any(|name| name.starts_with("mve")) {
                features.extend(["-mve".to_owned(), "-fullfp16".to_owned()]);
            }
            let abi = last("-mfloat-abi=").unwrap_or(if triple.ends_with("hf") { "hard" } else { "soft" });
            if abi == "soft" {
                features.extend(["-fpregs".to_owned(), "+soft-float".to_owned()]);
            }
            self.triple = Some(format!("{}{}", triple.trim_end_matches("hf"), if abi == "hard" { "hf" } else { "" }));
        }
        self.features = features;
        Ok(())
    }
}
