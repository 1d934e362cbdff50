//! Outside programs: finding them, running them, and leaving nothing of them behind.

pub mod enzyme;
mod index;
pub mod linker;
pub mod wheel;

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
pub use hloc_differentiate::enzyme::home;
use sha2::{Digest, Sha256};

/// A hash of a library's length and its two ends, which hold its build ID and the place of every section.
/// The whole is hundreds of megabytes.
pub fn fingerprint(library: &Path) -> Result<String> {
    const END_BYTES: u64 = 1 << 16;
    let hash = || {
        let mut file = fs::File::open(library)?;
        let length = file.metadata()?.len();
        let mut hasher = Sha256::new().chain_update(length.to_le_bytes());
        for start in [0, length.saturating_sub(END_BYTES)] {
            file.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&file).take(END_BYTES), &mut hasher)?;
        }
        io::Result::Ok(format!("{:x}", hasher.finalize()))
    };
    hash().with_context(|| format!("cannot read {}", library.display()))
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Has the system end the child if hloc is killed.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    command
}

/// Runs a program to its end, and returns what it printed. `what` names it in errors.
pub fn run(command: &mut Command, what: &str) -> Result<String> {
    tracing::debug!("running {command:?}");
    let program = Path::new(command.get_program()).display().to_string();
    let output = die_with_parent(command).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot start {what} ({program})"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{what} ({program}) failed, with {}\n{}", output.status, complaint.trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The folders to remove on an interrupt. Whoever holds the lock is not interrupted.
static WORKSPACES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub(crate) fn defer_interrupts() -> MutexGuard<'static, Vec<PathBuf>> {
    WORKSPACES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every workspace and keeps new ones from being made, for a process that is about to end.
pub(crate) fn abandon_workspaces() {
    let folders = defer_interrupts();
    folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    std::mem::forget(folders);
}

/// A temporary folder that an interrupt removes too.
pub struct Workspace(tempfile::TempDir);

impl Workspace {
    pub fn new() -> Result<Self> {
        Self::inside(&env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        let mut folders = defer_interrupts();
        let folder = tempfile::Builder::new().prefix(".hloc-").tempdir_in(parent);
        let folder = folder.with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        folders.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        defer_interrupts().retain(|folder| folder != self.0.path());
    }
}
