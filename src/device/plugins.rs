//! Vendors' plugins on this machine: installing them, finding them, and telling their versions apart.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Vendor;
use crate::tools::{self, wheel};

struct Pin {
    requirements: &'static str,
    /// Inside the first wheel.
    library: &'static str,
}

fn pin(vendor: Vendor) -> Pin {
    let (requirements, library) = match vendor {
        Vendor::XlaCpu => {
            (include_str!("../../third_party/xla-cpu/requirements.txt"), "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
        }
        Vendor::Cuda => {
            (include_str!("../../third_party/cuda/requirements.txt"), "jax_plugins/xla_cuda13/xla_cuda_plugin.so")
        }
        Vendor::Rocm => {
            (include_str!("../../third_party/rocm/requirements.txt"), "jax_plugins/xla_rocm7/xla_rocm_plugin.so")
        }
        Vendor::Tpu => (include_str!("../../third_party/tpu/requirements.txt"), "libtpu/libtpu.so"),
    };
    Pin { requirements, library }
}

/// The name and version of the plugin's own wheel.
pub fn package(vendor: Vendor) -> (&'static str, &'static str) {
    let first = pin(vendor).requirements.lines().find_map(|line| line.trim_end_matches([' ', '\\']).split_once("=="));
    first.expect("a requirements file pins a wheel")
}

/// Where `hloc setup` unpacks the wheels.
pub fn folder(vendor: Vendor) -> PathBuf {
    tools::home().join(format!("{}-{}", vendor.name(), package(vendor).1))
}

pub fn is_installed(vendor: Vendor) -> bool {
    folder(vendor).join(pin(vendor).library).is_file()
}

/// `files` are the wheels, where they cannot be downloaded.
pub fn install(vendor: Vendor, files: &[PathBuf]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the {} plugin is published for Linux only", vendor.name());
    if vendor == Vendor::Tpu {
        eprintln!("libtpu is Google's, and its use falls under the Google Cloud Platform Terms of Service");
    }
    wheel::install(pin(vendor).requirements, files, &folder(vendor))
}

pub struct Library {
    pub path: PathBuf,
    pub name: String,
    /// Known only for the pinned one.
    pub version: Option<&'static str>,
}

impl Library {
    /// The one that `--plugin` names, or else the pinned one.
    pub fn find(vendor: Vendor, chosen: Option<&Path>) -> Result<Self> {
        if let Some(path) = chosen {
            ensure!(path.is_file(), "there is no plugin at {}", path.display());
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Self { path: std::path::absolute(path)?, name, version: None });
        }
        let name = vendor.name();
        ensure!(
            is_installed(vendor),
            "the {name} plugin is not installed; run `hloc setup {name}`, or name one with --plugin"
        );
        let (package, version) = package(vendor);
        Ok(Self {
            path: std::path::absolute(folder(vendor).join(pin(vendor).library))?,
            name: package.into(),
            version: Some(version),
        })
    }
}
