//! Installs pinned Python wheels as plain folders. pip downloads them, so the user's mirror and proxy settings apply.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::{Workspace, die_with_parent, on_path, run};

/// Unpacks the wheels that `requirements` pins into `folder`, which appears whole or not at all.
///
/// `requirements` is in pip's syntax, with hashes. `files` are wheels already at hand, for machines with no network.
pub fn install(requirements: &str, files: &[PathBuf], folder: &Path) -> Result<()> {
    let parent = folder.parent().context("the folder has no parent")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
    let workspace = Workspace::inside(parent)?;
    let wheels = if files.is_empty() { download(requirements, workspace.path())? } else { files.to_vec() };
    let pinned = requirements.lines().filter(|line| !line.starts_with('#') && line.contains("==")).count();
    ensure!(wheels.len() == pinned, "{pinned} wheels are needed, but {} were given", wheels.len());
    let unpacked = workspace.path().join("unpacked");
    for wheel in wheels {
        eprintln!("unpacking {}", wheel.file_name().unwrap_or_default().display());
        unpack(&wheel, requirements, &unpacked).with_context(|| format!("cannot install {}", wheel.display()))?;
    }
    let _ = fs::rename(folder, workspace.path().join("replaced"));
    // Another `hloc setup` may have got there first, with the same bytes.
    fs::rename(&unpacked, folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    Ok(())
}

fn download(requirements: &str, workspace: &Path) -> Result<Vec<PathBuf>> {
    let (list, downloads) = (workspace.join("requirements.txt"), workspace.join("downloads"));
    fs::write(&list, requirements)?;
    let has_pip = |python: &PathBuf| run(Command::new(python).args(["-m", "pip", "--version"]), "pip").is_ok();
    let python = ["python3", "python", "python3.12", "python3.11"].into_iter().filter_map(on_path).find(has_pip);
    let mut pip = Command::new(python.context("downloading needs a Python with pip; or give the wheel with --from")?);
    pip.args(["-m", "pip", "download", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]);
    pip.args(["--require-hashes", "--requirement"]).arg(list).arg("--dest").arg(&downloads);
    // A wheel is chosen by the Python that it declares, whichever one runs pip.
    let version = requirements.lines().find_map(|line| line.strip_prefix("# python-version:"));
    pip.args(["--python-version", version.unwrap_or("3.12").trim()]);
    let status = die_with_parent(&mut pip).stdin(Stdio::null()).stdout(io::stderr()).status()?;
    ensure!(status.success(), "pip could not download it; with no network, give the wheel with --from");
    fs::read_dir(downloads)?.map(|entry| Ok(entry?.path())).collect()
}

fn unpack(wheel: &Path, requirements: &str, folder: &Path) -> Result<()> {
    let (mut file, mut hasher) = (File::open(wheel)?, Sha256::new());
    io::copy(&mut file, &mut hasher)?;
    let hash = format!("sha256:{:x}", hasher.finalize());
    ensure!(requirements.contains(&hash), "it is not the pinned version: its hash is {hash}");
    file.rewind()?;
    Ok(zip::ZipArchive::new(io::BufReader::new(file))?.extract(folder)?)
}
