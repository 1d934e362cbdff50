//! The targets that a vendor's plugin compiles for: `xla-cpu`, `cuda:sm_90`, `rocm:gfx90a`, `tpu:v5e:2x2`.

use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::gpus::{AMD, Gpu, NVIDIA};
use crate::{Parallelism, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Vendor {
    XlaCpu,
    Cuda,
    Rocm,
    Tpu,
}

/// Each generation, and the axes of its slices.
const TPUS: [(&str, usize); 7] = [("v2", 2), ("v3", 2), ("v4", 3), ("v5e", 2), ("v5p", 3), ("v6e", 2), ("tpu7x", 3)];

impl Vendor {
    pub const ALL: [Self; 4] = [Self::XlaCpu, Self::Cuda, Self::Rocm, Self::Tpu];

    pub fn name(self) -> &'static str {
        ["xla-cpu", "cuda", "rocm", "tpu"][self as usize]
    }

    fn gpus(self) -> &'static [Gpu] {
        match self {
            Self::Cuda => NVIDIA,
            Self::Rocm => AMD,
            Self::XlaCpu | Self::Tpu => &[],
        }
    }

    /// Each target's name, and the hardware that it is tuned for. TPUs come in larger slices too.
    pub fn targets(self) -> Vec<(String, &'static str)> {
        let slice = |&(generation, axes): &(&str, usize)| match (generation, axes) {
            ("v5e" | "v6e", _) => format!("tpu:{generation}:1x1"),
            (_, 2) => format!("tpu:{generation}:2x2"),
            _ => format!("tpu:{generation}:2x2x1"),
        };
        match self {
            Self::XlaCpu => vec![(self.name().into(), "this CPU")],
            Self::Tpu => TPUS.iter().map(|tpu| (slice(tpu), "or a larger slice")).collect(),
            _ => self.gpus().iter().map(|gpu| (format!("{}:{}", self.name(), gpu.architecture), gpu.card)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub vendor: Vendor,
    /// What follows the vendor's name.
    pub model: String,
}

impl Device {
    /// `None` for a name that is no vendor's, such as an LLVM triple.
    pub fn parse(target: &str) -> Result<Option<Self>> {
        let (prefix, model) = target.split_once(':').unwrap_or((target, ""));
        let Some(vendor) = Vendor::ALL.into_iter().find(|vendor| vendor.name() == prefix) else { return Ok(None) };
        let device = Self { vendor, model: model.to_owned() };
        let is_known = match vendor {
            Vendor::XlaCpu => model.is_empty(),
            Vendor::Cuda | Vendor::Rocm => device.gpu().is_some(),
            Vendor::Tpu => device.slice().is_some(),
        };
        if !is_known {
            let mut names: Vec<String> = vendor.targets().into_iter().map(|(name, _)| name).collect();
            names.sort_by_key(|name| strsim::levenshtein(name, target));
            names.truncate(3);
            bail!("unknown target `{target}`; did you mean {}? `hloc targets` lists them all", names.join(" or "));
        }
        Ok(Some(device))
    }

    fn gpu(&self) -> Option<&'static Gpu> {
        self.vendor.gpus().iter().find(|gpu| gpu.architecture == self.model)
    }

    /// A TPU slice's chips along each axis.
    fn slice(&self) -> Option<Vec<usize>> {
        let (generation, shape) = self.model.split_once(':')?;
        let size = |text: &str| text.parse().ok().filter(|size| (1..=256).contains(size));
        let sizes: Vec<usize> = shape.split('x').map(size).collect::<Option<_>>()?;
        TPUS.contains(&(generation, sizes.len())).then_some(sizes)
    }

    pub fn ensure_fits(&self, parallelism: Parallelism) -> Result<()> {
        let Some(slice) = self.slice() else { return Ok(()) };
        let has_two_cores = ["v2:", "v3:", "tpu7x:"].iter().any(|generation| self.model.starts_with(generation));
        let (needed, present) = (parallelism.devices(), slice.iter().product::<usize>() << usize::from(has_two_cores));
        ensure!(needed <= present, "the program is sharded over {needed} devices, and {self} has {present}");
        Ok(())
    }

    pub fn client_settings(&self, parallelism: Parallelism) -> Vec<Setting> {
        match (self.vendor, parallelism.devices()) {
            (Vendor::XlaCpu, devices) => vec![Setting::Integer("cpu_device_count", devices as i64)],
            // By default XLA takes three quarters of the card, however small the program.
            (Vendor::Cuda | Vendor::Rocm, _) => vec![Setting::Boolean("preallocate", false)],
            (Vendor::Tpu, _) => Vec::new(),
        }
    }

    /// The topology's name and settings, for a plugin that compiles without its device.
    pub fn topology(&self, parallelism: Parallelism) -> Option<(&str, Vec<Setting>)> {
        match self.vendor {
            Vendor::XlaCpu => None,
            Vendor::Cuda | Vendor::Rocm => {
                let hosts = Setting::Text("topology", format!("1x1x{}", parallelism.devices()));
                Some(("", vec![hosts, Setting::Text("target_config", self.gpu()?.target_config())]))
            }
            Vendor::Tpu => Some((&self.model, Vec::new())),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}{}", self.vendor.name(), if self.model.is_empty() { "" } else { ":" }, self.model)
    }
}
