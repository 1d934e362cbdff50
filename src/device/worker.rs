//! Runs a vendor's plugin in a child process, `hloc pjrt-worker FOLDER`, since a plugin can abort.
//!
//! The two talk through files in a temporary folder. The child's chatter is kept in a log, and shown only under `-vv`
//! or if it dies.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hloc_pjrt_client::{Buffer, Loaded, Placement, Plugin};
use serde::{Deserialize, Serialize};

use super::plugins::{self, Library};
use super::portable::Layout;
use super::{Device, Vendor};
use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot};
use crate::pipeline::timed;
use crate::tools::{Workspace, die_with_parent};

const COMMAND: &str = "pjrt-worker";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Program {
    Module,
    Executable,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    #[serde(skip)]
    library: PathBuf,
    device: Device,
    layout: Layout,
    /// What to run and its signature. Without this, the job is to compile a module.
    call: Option<(Program, EntryPoint)>,
}

fn array_file(folder: &Path, side: &str, index: usize) -> PathBuf {
    folder.join(format!("{side}{index}"))
}

impl Job {
    pub fn new(library: &Library, device: &Device, layout: &Layout) -> Self {
        Self { library: library.path.clone(), device: device.clone(), layout: layout.clone(), call: None }
    }

    pub fn compile(self, module: &str) -> Result<Vec<u8>> {
        let workspace = Workspace::new()?;
        self.start(workspace.path(), module.as_bytes())?;
        Ok(fs::read(workspace.path().join("executable"))?)
    }

    pub fn run(mut self, kind: Program, program: &[u8], entry: &EntryPoint, inputs: &[Array]) -> Result<Vec<Array>> {
        let replicas = self.layout.parallelism.replicas;
        ensure!(
            replicas == 1,
            "the program has {replicas} replicas, each with inputs of its own, and `hloc run` has one set"
        );
        let workspace = Workspace::new()?;
        for (index, input) in inputs.iter().enumerate() {
            fs::write(array_file(workspace.path(), "input", index), &*input.data)
                .context("cannot pass on the inputs")?;
        }
        self.call = Some((kind, entry.clone()));
        self.start(workspace.path(), program)?;
        let mut outputs = entry.new_outputs()?;
        for (index, output) in outputs.iter_mut().enumerate() {
            File::open(array_file(workspace.path(), "output", index))?.read_exact(&mut output.data)?;
        }
        Ok(outputs)
    }

    fn start(&self, folder: &Path, program: &[u8]) -> Result<()> {
        fs::write(folder.join("job"), serde_json::to_vec(self)?).context("cannot pass on the job")?;
        fs::write(folder.join("program"), program).context("cannot pass on the program")?;
        let log = File::create(folder.join("log"))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND).arg(folder).arg(&self.library).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.set_environment(&mut command, folder)?;
        let status =
            timed("plugin", || die_with_parent(&mut command).status()).context("cannot start the plugin's process")?;

        let log = String::from_utf8_lossy(&fs::read(folder.join("log"))?).into_owned();
        log.lines().for_each(|line| tracing::debug!("{line}"));
        if let Ok(complaint) = fs::read_to_string(folder.join("error")) {
            bail!("{complaint}");
        }
        // The frames of a native stack trace push the reason out of sight.
        let mut last: Vec<&str> =
            log.lines().filter(|line| !line.trim_start().starts_with('@')).rev().take(8).collect();
        last.reverse();
        ensure!(status.success(), "the plugin {} crashed, with {status}\n{}", self.library.display(), last.join("\n"));
        Ok(())
    }

    fn set_environment(&self, command: &mut Command, folder: &Path) -> Result<()> {
        // libtpu would ask a cloud's metadata server, and `--plugin` can name it under any target.
        command.env("TPU_SKIP_MDS_QUERY", "1").env("TMPDIR", folder);
        let mut default = |name: &str, value: &str| {
            if std::env::var_os(name).is_none() {
                command.env(name, value);
            }
        };
        default("TPU_LOG_DIR", "disabled");
        if self.device.vendor == Vendor::Tpu && self.call.is_none() {
            // Compiling takes no chip, so builds may run side by side, and any host description will do.
            default("ALLOW_MULTIPLE_LIBTPU_LOAD", "1");
            default("TPU_WORKER_HOSTNAMES", "localhost");
            default("TPU_WORKER_ID", "0");
            default("TPU_ACCELERATOR_TYPE", "v5litepod-4");
        }
        if self.device.vendor == Vendor::Cuda && plugins::is_installed(Vendor::Cuda) {
            let toolkit = std::path::absolute(plugins::folder(Vendor::Cuda).join("nvidia/cu13"))?;
            let theirs = std::env::var("XLA_FLAGS").unwrap_or_default();
            command.env("XLA_FLAGS", format!("--xla_gpu_cuda_data_dir='{}' {theirs}", toolkit.display()));
        }
        Ok(())
    }

    fn work(&self, folder: &Path) -> Result<()> {
        let plugin = Plugin::load(&self.library).map_err(|error| match self.device.vendor {
            Vendor::Rocm => anyhow!("cannot load {}, which needs ROCm 7 installed: {error:#}", self.library.display()),
            _ => anyhow!("cannot load {}: {error:#}", self.library.display()),
        })?;
        let (program, parallelism) = (fs::read(folder.join("program"))?, self.layout.parallelism);
        let options = parallelism.compile_options();
        let refused = || format!("the plugin cannot compile the program for {}{}", self.device, version_advice(plugin));
        let client = || {
            let client = plugin.client(&self.device.client_settings(parallelism));
            client.with_context(|| format!("the plugin finds no {} device to run on", self.device.vendor.name()))
        };
        let Some((kind, entry)) = &self.call else {
            let executable = match self.device.topology(parallelism) {
                Some((name, settings)) => plugin.compile_ahead(name, &settings, &program, &options),
                None => client()?.compile(&program, &options).and_then(|loaded| loaded.serialize()),
            };
            return Ok(fs::write(folder.join("executable"), executable.with_context(refused)?)?);
        };
        let loaded = match kind {
            Program::Module => client()?.compile(&program, &options).with_context(refused)?,
            Program::Executable => client()?.load(&program).context("the plugin cannot load the executable")?,
        };
        let inputs = self.upload(&loaded, &entry.inputs, folder)?;
        self.download(&loaded.execute(&inputs).context("the program failed")?, &entry.outputs, folder)
    }

    fn upload(&self, loaded: &Loaded, slots: &[Slot], folder: &Path) -> Result<Vec<Vec<Buffer>>> {
        let mut buffers: Vec<Vec<Buffer>> = (0..self.layout.parallelism.devices()).map(|_| Vec::new()).collect();
        for (index, slot) in slots.iter().enumerate() {
            let (whole, placement) =
                (fs::read(array_file(folder, "input", index))?, placement(&self.layout.inputs, index, slot));
            for (device, list) in buffers.iter_mut().enumerate() {
                let runs: Vec<&[u8]> =
                    placement.runs(device, &slot.dims, slot.element.bytes() as usize).map(|run| &whole[run]).collect();
                list.push(loaded.upload(device, slot.element.name(), &placement.part, &runs.concat())?);
            }
        }
        Ok(buffers)
    }

    fn download(&self, buffers: &[Vec<Buffer>], slots: &[Slot], folder: &Path) -> Result<()> {
        ensure!(
            buffers.iter().all(|list| list.len() == slots.len()),
            "the executable does not give {} results",
            slots.len()
        );
        for (index, slot) in slots.iter().enumerate() {
            let (mut whole, placement) = (vec![0; slot.bytes()], placement(&self.layout.outputs, index, slot));
            let mut part = vec![0; slot.shape().with_dims(&placement.part).bytes() as usize];
            for (device, list) in buffers.iter().enumerate() {
                list[index].download(slot.element.name(), &placement.part, &mut part)?;
                let mut rest = part.as_slice();
                for run in placement.runs(device, &slot.dims, slot.element.bytes() as usize) {
                    rest.read_exact(&mut whole[run])?;
                }
            }
            fs::write(array_file(folder, "output", index), whole)?;
        }
        Ok(())
    }
}

fn placement(placements: &[Placement], index: usize, slot: &Slot) -> Placement {
    placements
        .get(index)
        .cloned()
        .unwrap_or_else(|| Placement { part: slot.dims.clone(), starts: vec![vec![0; slot.dims.len()]] })
}

fn version_advice(plugin: Plugin) -> String {
    let [major, minor] = hloc_export::VERSION;
    match plugin.stablehlo_version().ok().flatten().as_deref() {
        Some(&[theirs, their_minor, ..]) if [theirs, their_minor] < [major, minor] => {
            format!(" (it knows StableHLO {theirs}.{their_minor}, and hloc writes {major}.{minor})")
        }
        _ => String::new(),
    }
}

/// The child's side. It starts before the command's handlers do, so that a plugin's crash is not taken for hloc's.
pub fn serve_if_asked() {
    if let [_, command, folder, library] = &std::env::args_os().collect::<Vec<_>>()[..]
        && command == COMMAND
    {
        crate::with_big_stack(|| serve(Path::new(folder), library.into()));
    }
}

fn serve(folder: &Path, library: PathBuf) -> ! {
    let read = || anyhow::Ok(Job { library, ..serde_json::from_slice(&fs::read(folder.join("job"))?)? });
    let outcome = read().and_then(|job| job.work(folder));
    if let Err(error) = &outcome {
        let _ = fs::write(folder.join("error"), format!("{error:#}"));
    }
    // SAFETY: everything is written. A plugin's exit handlers and threads are better not waited for.
    unsafe { libc::_exit(outcome.is_err().into()) }
}
