//! Writes a command's files all together or not at all.
//!
//! Each output is built in a file that has no name, so neither an error nor a kill leaves anything behind. Only
//! [`Outputs::commit`] touches the destinations.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempPath;

use crate::tools;

pub struct Outputs {
    inputs: Vec<PathBuf>,
    pending: Vec<Pending>,
}

struct Pending {
    /// As the user wrote it.
    given: PathBuf,
    /// The regular file to replace; `None` for standard output, a device or a pipe.
    destination: Option<PathBuf>,
    file: File,
}

impl Outputs {
    /// None of `inputs` will be overwritten.
    pub fn new(inputs: &[&Path]) -> Self {
        Self { inputs: inputs.iter().map(PathBuf::from).collect(), pending: Vec::new() }
    }

    /// The file in which to build `path`; `-` is standard output. The first one created is the last to appear, so a
    /// build system that sees it can trust the others.
    pub fn create(&mut self, path: &Path) -> Result<File> {
        self.open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.create(path)?.write_all(bytes).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(&mut self, path: &Path) -> Result<File> {
        let existing = fs::metadata(path).ok();
        let destination = match &existing {
            _ if path == Path::new("-") || path.starts_with("/dev/fd") || path == Path::new("/dev/stdout") => None,
            Some(metadata) if metadata.is_dir() => bail!("it is a folder"),
            Some(metadata) if !metadata.is_file() => None,
            _ => Some(resolve(path)?),
        };
        let file = match &destination {
            None => tempfile::tempfile()?,
            Some(destination) => {
                let identity = |metadata: &fs::Metadata| (metadata.dev(), metadata.ino());
                let mut inputs = self.inputs.iter().filter_map(|input| fs::metadata(input).ok());
                ensure!(
                    !inputs.any(|input| Some(identity(&input)) == existing.as_ref().map(identity)),
                    "it is an input"
                );
                let is_taken = self.pending.iter().any(|other| other.destination.as_ref() == Some(destination));
                ensure!(!is_taken, "two outputs have this name");
                nameless_file(folder_of(destination))?
            }
        };
        self.pending.push(Pending { given: path.to_owned(), destination, file: file.try_clone()? });
        Ok(file)
    }

    pub fn commit(self) -> Result<()> {
        let failure = |output: &Pending| format!("cannot write {}", output.given.display());
        for output in self.pending.iter().filter(|output| output.destination.is_none()) {
            output.stream().with_context(|| failure(output))?;
        }
        let _uninterrupted = tools::defer_interrupts();
        let mut staged = Vec::new();
        for output in self.pending.iter().rev() {
            let Some(destination) = &output.destination else { continue };
            let new = beside(destination, |name| name_file(&output.file, name)).with_context(|| failure(output))?;
            let old = beside(destination, |name| fs::hard_link(destination, name));
            staged.push((output, destination, new, old));
        }
        let mut replaced: Vec<(&PathBuf, io::Result<TempPath>)> = Vec::new();
        for (output, destination, new, old) in staged {
            if let Err(error) = new.persist(destination) {
                for (destination, old) in replaced {
                    let _ = old.and_then(|old| Ok(old.persist(destination)?)).or_else(|_| fs::remove_file(destination));
                }
                return Err(error.error).with_context(|| failure(output));
            }
            replaced.push((destination, old));
        }
        Ok(())
    }
}

impl Pending {
    fn stream(&self) -> io::Result<()> {
        let mut file = &self.file;
        file.rewind()?;
        let mut out: Box<dyn Write> = match self.given.to_str() {
            Some("-") => Box::new(io::stdout().lock()),
            _ => Box::new(OpenOptions::new().append(true).open(&self.given)?),
        };
        io::copy(&mut file, &mut out)?;
        out.flush()
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that `path` names, through any links, whether or not it exists yet.
fn resolve(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else {
            ensure!(!path.as_os_str().as_encoded_bytes().ends_with(b"/"), "it is a folder");
            return Ok(fs::canonicalize(folder_of(&path))?.join(path.file_name().context("it has no file name")?));
        };
        path = folder_of(&path).join(target);
    }
    bail!("it is a loop of symbolic links")
}

/// A temporary name in the destination's folder, from where a rename is atomic.
fn beside(destination: &Path, create: impl FnMut(&Path) -> io::Result<()>) -> io::Result<TempPath> {
    Ok(tempfile::Builder::new().prefix(".hloc-").make_in(folder_of(destination), create)?.into_temp_path())
}

fn nameless_file(folder: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::OpenOptionsExt;
        if let Ok(file) = OpenOptions::new().read(true).write(true).custom_flags(libc::O_TMPFILE).open(folder) {
            return Ok(file);
        }
    }
    tempfile::tempfile_in(folder)
}

/// Gives a nameless file a name: by a link where the system can, and else by a copy.
fn name_file(mut file: &File, name: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::CString;
        use std::os::fd::AsRawFd;
        let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_encoded_bytes())?;
        // SAFETY: both paths are terminated strings.
        if unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) }
            == 0
        {
            return Ok(());
        }
    }
    file.rewind()?;
    let mut copy = File::create_new(name)?;
    io::copy(&mut file, &mut copy).map(drop).inspect_err(|_| drop(fs::remove_file(name)))
}
