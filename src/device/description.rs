//! `FILE.pjrt.json`: which plugin made an executable, for what, and how to call it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hloc_dialects::limits;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::plugins::Library;
use super::portable::{Layout, Portable};
use super::{Device, Vendor};
use crate::interface::{EntryPoint, Interface};
use crate::target::Machine;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub format_version: u32,
    pub plugin: Identity,
    /// As `--target` spells it.
    pub target: String,
    /// The CPU that the code is for, unless it is for an accelerator.
    pub machine: Option<Machine>,
    pub bytes: usize,
    pub sha256: String,
    #[serde(flatten)]
    pub entry: EntryPoint,
    pub layout: Layout,
}

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// Unknown for a library named with `--plugin`.
    pub version: Option<String>,
    /// Of the library that must load the executable. hloc's own has none, as any later release may.
    pub fingerprint: Option<String>,
}

impl Description {
    fn new(
        bytes: &[u8],
        plugin: Identity,
        target: String,
        machine: Option<Machine>,
        entry: EntryPoint,
        layout: Layout,
    ) -> Self {
        let sha256 = format!("{:x}", Sha256::digest(bytes));
        Self { format_version: VERSION, plugin, target, machine, bytes: bytes.len(), sha256, entry, layout }
    }

    pub(super) fn of_own(bytes: &[u8], interface: &Interface) -> Self {
        let plugin =
            Identity { name: "hloc".into(), version: Some(env!("CARGO_PKG_VERSION").into()), fingerprint: None };
        let (machine, entry) = (interface.machine.clone(), interface.entries[0].clone());
        Self::new(bytes, plugin, machine.triple.clone(), Some(machine), entry, Layout::ONE_DEVICE)
    }

    pub(super) fn of_vendor(
        bytes: &[u8],
        device: &Device,
        library: &Library,
        program: Portable,
        host: &Machine,
    ) -> Result<Self> {
        let (name, version) = (library.name.clone(), library.version.map(str::to_owned));
        let plugin = Identity { name, version, fingerprint: Some(crate::tools::fingerprint(&library.path)?) };
        let machine = (device.vendor == Vendor::XlaCpu).then(|| host.clone());
        Ok(Self::new(bytes, plugin, device.to_string(), machine, program.entry, program.layout))
    }

    pub fn path_for(executable: &Path) -> PathBuf {
        let mut path = executable.as_os_str().to_owned();
        path.push(".json");
        path.into()
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let text =
            std::fs::read(path).with_context(|| format!("a vendor's executable needs its description, {name}"))?;
        let json: serde_json::Value = serde_json::from_slice(&text).with_context(|| format!("{name} is not JSON"))?;
        let version = &json["format_version"];
        ensure!(*version == VERSION, "{name} has format version {version}, and this hloc reads version {VERSION}");
        let description: Self = serde_json::from_value(json).with_context(|| format!("{name} is damaged"))?;
        check_entry(&description.entry)?;
        ensure!(
            description.layout.fits(&description.entry),
            "{name} is damaged: its layout does not fit its signature"
        );
        Ok(description)
    }

    pub(super) fn check_bytes(&self, bytes: &[u8]) -> Result<()> {
        ensure!(
            bytes.len() >= self.bytes,
            "the executable is truncated: it has {} of its {} bytes",
            bytes.len(),
            self.bytes
        );
        let is_intact = format!("{:x}", Sha256::digest(bytes)) == self.sha256;
        ensure!(is_intact, "the executable is damaged, or its description is another's: the checksum is wrong");
        Ok(())
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

/// What the rest of hloc takes for granted of a signature, for one that comes from a file.
pub(super) fn check_entry(entry: &EntryPoint) -> Result<()> {
    for slot in entry.inputs.iter().chain(&entry.outputs) {
        ensure!(slot.dims.iter().all(|&size| size >= 0), "the signature has a negative size");
        limits::check_shape(&slot.dims, slot.element.bytes() as u64).map_err(|reason| anyhow!(reason))?;
    }
    for alias in &entry.aliases {
        let pair = entry.inputs.get(alias.input).zip(entry.outputs.get(alias.output));
        ensure!(pair.is_some_and(|(from, to)| from.bytes() == to.bytes()), "the signature has an impossible alias");
    }
    Ok(())
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.name.escape_debug())?;
        self.version.iter().try_for_each(|version| write!(f, " {}", version.escape_debug()))
    }
}

/// What `hloc inspect` prints.
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "plugin:   {}\ntarget:   {}", self.plugin, self.target.escape_debug())?;
        self.machine.iter().try_for_each(|machine| writeln!(f, "cpu:      {}", machine.cpu.escape_debug()))?;
        writeln!(f, "devices:  {}\nsize:     {} bytes", self.layout.parallelism.devices(), self.bytes)?;
        if self.plugin.fingerprint.is_none() {
            writeln!(f, "scratch:  {} bytes", self.entry.scratch_bytes)?;
        }
        let sides =
            [("input", &self.entry.inputs, &self.layout.inputs), ("output", &self.entry.outputs, &self.layout.outputs)];
        for (side, slots, placements) in sides {
            for (index, slot) in slots.iter().enumerate() {
                write!(f, "{:<10}{}", format!("{side} {index}:"), slot.shape())?;
                slot.name.iter().try_for_each(|name| write!(f, "  {}", name.escape_debug()))?;
                if let Some(placement) = placements.get(index).filter(|placement| placement.part != slot.dims) {
                    write!(f, "  in parts of {:?}", placement.part)?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
