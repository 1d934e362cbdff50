//! Compiles a StableHLO module from `build.rs`, links it, and writes safe, typed bindings to `$OUT_DIR/NAME.rs`.
//!
//! ```no_run
//! // build.rs
//! hloc_build::Module::new("loss.mlir").grad("0-2").compile("loss")?;
//!
//! // main.rs
//! mod loss { include!(concat!(env!("OUT_DIR"), "/loss.rs")); }
//! ```
//!
//! This crate only runs the `hloc` command, which is `$HLOC` or else found on `PATH`. It has no dependencies.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

/// A module to compile, and how.
pub struct Module {
    file: PathBuf,
    bound: Vec<PathBuf>,
    cpu: Option<String>,
    flags: Vec<OsString>,
}

/// Why a module was not compiled: hloc's own message, where it ran.
pub struct Error(String);

impl Module {
    pub fn new(file: impl AsRef<Path>) -> Self {
        Self { file: file.as_ref().to_owned(), bound: Vec::new(), cpu: None, flags: Vec::new() }
    }

    /// Adds the gradient for these arguments: `"0,2"`, `"2-11"`, `"params"` or `"all"`.
    pub fn grad(self, arguments: &str) -> Self {
        self.flag(format!("--grad={arguments}"))
    }

    pub fn entry(self, function: &str) -> Self {
        self.flag(format!("--entry={function}"))
    }

    /// Fixes the `?` dimensions of an argument, given by number or name.
    pub fn shape(self, argument: impl fmt::Display, dims: &[usize]) -> Self {
        let dims: Vec<_> = dims.iter().map(usize::to_string).collect();
        self.flag(format!("--shape={argument}={}", dims.join("x")))
    }

    /// Turns an argument, or all those under a name, into constants from a file of arrays.
    pub fn bind(mut self, argument: impl fmt::Display, file: impl AsRef<Path>) -> Self {
        let mut flag = OsString::from(format!("--bind={argument}="));
        flag.push(file.as_ref());
        self.bound.push(file.as_ref().to_owned());
        self.flag(flag)
    }

    /// An LLVM CPU name. The default is rustc's `-C target-cpu`; without one, it is this machine's CPU, or the target's
    /// baseline when cross-compiling.
    pub fn cpu(mut self, name: &str) -> Self {
        self.cpu = Some(name.to_owned());
        self
    }

    /// Any other flag of `hloc compile`.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// `name` is the prefix of the C symbols, and the stem of the bindings' file.
    pub fn compile(self, name: &str) -> Result<(), Error> {
        let cargo =
            |variable| env::var(variable).map_err(|_| Error(format!("{variable} is not set: call this from build.rs")));
        let (folder, target) = (PathBuf::from(cargo("OUT_DIR")?), cargo("TARGET")?);
        let hloc = find_hloc()?;
        println!("cargo::rerun-if-env-changed=HLOC");
        for path in self.bound.iter().chain([&self.file, &hloc]) {
            // Cargo reads one instruction from each line.
            let text = path.to_str().filter(|text| !text.contains(['\n', '\r']));
            println!("cargo::rerun-if-changed={}", text.ok_or_else(|| Error(format!("cargo cannot watch {path:?}")))?);
        }

        let archive = if target.ends_with("-msvc") { format!("{name}.lib") } else { format!("lib{name}.a") };
        let mut command = Command::new(&hloc);
        command.args(["compile", "--emit=static", &format!("--name={name}")]).args(&self.flags);
        command.arg("-o").arg(folder.join(archive)).arg("--rust").arg(folder.join(format!("{name}.rs")));
        command.args((target != cargo("HOST")?).then(|| format!("--target={target}")));
        command.args(self.cpu.or_else(rustc_cpu).map(|cpu| format!("--cpu={cpu}")));
        command.args(rustc_features().map(|flags| format!("--cflags={flags}")));
        let output = command.arg("--").arg(&self.file).output();
        let output = output.map_err(|error| Error(format!("cannot run {}: {error}", hloc.display())))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(Error(format!("hloc failed, with {}\n{messages}", output.status)));
        }
        messages.lines().for_each(|line| println!("cargo::warning={line}"));
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static={name}");
        Ok(())
    }
}

fn find_hloc() -> Result<PathBuf, Error> {
    let name = PathBuf::from(env::var_os("HLOC").unwrap_or_else(|| "hloc".into()));
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = match name.components().count() {
        1 => env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| path.is_file()),
        _ => Some(name),
    };
    found.ok_or_else(|| Error("the hloc command is not on PATH; install it, or set HLOC".to_owned()))
}

fn rustc_cpu() -> Option<String> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").ok()?;
    flags.rsplit('\x1f').find_map(|flag| Some(flag.split_once("target-cpu=")?.1.to_owned()))
}

/// `-C target-feature`, as a C compiler's flags: hloc skips those that are not about the CPU, such as `crt-static`.
fn rustc_features() -> Option<String> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").ok()?;
    let features =
        flags.split('\x1f').filter_map(|flag| Some(flag.split_once("target-feature=")?.1.split(','))).flatten();
    let spelled =
        |feature: &str| feature.strip_prefix('-').map_or(feature.replace('+', "-m"), |name| format!("-mno-{name}"));
    let abi = if env::var("TARGET").ok()?.ends_with("eabi") { " -mfloat-abi=softfp" } else { "" };
    Some(features.map(spelled).collect::<Vec<_>>().join(" ")).filter(|flags| !flags.is_empty()).map(|flags| flags + abi)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// As `Display`, since this is what a failing `main` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
