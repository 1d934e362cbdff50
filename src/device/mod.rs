//! PJRT executables: hloc's own, and those that a vendor's plugin compiles from hloc's portable StableHLO.
//!
//! A `.pjrt` file holds exactly what its plugin loads. [`Description`] is the `.pjrt.json` beside it.

mod description;
pub mod format;
pub mod hosting;
pub mod plugins;
mod portable;
pub mod worker;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use description::Description;
pub use hloc_pjrt_client::{Device, Vendor};
use hosting::Hosting;
use plugins::Library;
pub use portable::Portable;
use worker::{Job, Program};

use crate::arrays::Array;
use crate::interface::EntryPoint;
use crate::{Artifact, Options, Source};

/// Compiles for `options.device`, or else for hloc's own plugin.
pub fn compile(source: Source, options: &Options) -> Result<(Vec<u8>, Description)> {
    let Some(device) = &options.device else {
        let (artifact, Hosting { flops, .. }) = Hosting::compile(source, options)?;
        // A file's signature is the one in its description, where tokens take no slot.
        let bytes = format::encode(&artifact, &Hosting { flops, ..Hosting::default() })?;
        let description = Description::of_own(&bytes, &artifact.interface);
        return Ok((bytes, description));
    };
    let library = Library::find(device.vendor, options.plugin.as_deref())?;
    let portable = Portable::new(source, options)?;
    let bytes = Job::new(&library, device, &portable.layout).compile(&portable.text)?;
    let description = Description::of_vendor(&bytes, device, &library, portable, &options.machine)?;
    Ok((bytes, description))
}

/// Compiles a module through a vendor's plugin, and runs it on that vendor's devices.
pub fn run_module(
    source: Source,
    options: &Options,
    device: &Device,
    inputs: Vec<Array>,
) -> Result<(EntryPoint, Vec<Array>)> {
    let library = Library::find(device.vendor, options.plugin.as_deref())?;
    let Portable { text, entry, layout } = Portable::new(source, options)?;
    let results =
        Job::new(&library, device, &layout).run(Program::Module, text.as_bytes(), &entry, &entry.accept(inputs)?)?;
    Ok((entry, results))
}

/// A `.pjrt` file, checked as far as can be done without running any of it.
pub enum Stored {
    /// With the file's bytes.
    Own(Artifact, Vec<u8>),
    Vendor {
        bytes: Vec<u8>,
        device: Device,
        description: Box<Description>,
    },
}

/// By its name, or by its first bytes.
pub fn is_executable(path: &Path) -> bool {
    let mut start = [0; format::MAGIC.len()];
    let mut has_magic =
        || fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok();
    path.extension().is_some_and(|extension| extension == "pjrt")
        || path.is_file() && has_magic() && start == *format::MAGIC
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::check(bytes, path).with_context(|| format!("cannot load {}", path.display()))
    }

    fn check(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        // hloc's own executables describe themselves.
        if bytes.starts_with(format::MAGIC) || format::MAGIC.starts_with(&bytes) {
            let stored = format::decode(&bytes)?;
            return Ok(Self::Own(Artifact { object: stored.object.to_vec(), interface: stored.interface }, bytes));
        }
        let description = Description::read(&Description::path_for(path))?;
        description.check_bytes(&bytes)?;
        let Some(device) = Device::parse(&description.target)? else { bail!("it is no executable of hloc's plugin") };
        Ok(Self::Vendor { bytes, device, description: description.into() })
    }

    /// For `hloc inspect`.
    pub fn describe(self) -> Result<Description> {
        Ok(match self {
            Self::Own(artifact, bytes) => Description::of_own(&bytes, &artifact.interface),
            Self::Vendor { description, .. } => *description,
        })
    }

    /// Runs in a child process, through `plugin` or the vendor's pinned one.
    pub fn run_through_plugin(self, plugin: Option<&Path>, inputs: Vec<Array>) -> Result<(EntryPoint, Vec<Array>)> {
        let (bytes, device, description) = match self {
            Self::Vendor { bytes, device, description } => (bytes, device, *description),
            Self::Own(artifact, _) => {
                let bytes = format::encode(&artifact, &Hosting::default())?;
                let description = Description::of_own(&bytes, &artifact.interface);
                (bytes, Device { vendor: Vendor::XlaCpu, model: String::new() }, description)
            }
        };
        let library = Library::find(device.vendor, plugin)?;
        if let Some(made_by) = &description.plugin.fingerprint {
            // XLA loads the executables of its other versions too, and then computes garbage.
            ensure!(
                *made_by == crate::tools::fingerprint(&library.path)?,
                "the executable was made by {}, and {} is another version; compile it again, or name that plugin with --plugin",
                description.plugin,
                library.path.display()
            );
        } else {
            ensure!(bytes.starts_with(format::MAGIC), "the description does not say which plugin made the executable");
        }
        if let Some(machine) = &description.machine {
            machine.ensure_runs_here()?;
        }
        let job = Job::new(&library, &device, &description.layout);
        let results = job.run(Program::Executable, &bytes, &description.entry, &description.entry.accept(inputs)?)?;
        Ok((description.entry, results))
    }
}
