//! Installs pinned Python wheels as plain folders, without Python.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::Workspace;
use super::index::Index;

/// Unpacks the wheels that `requirements` pins into `folder`, which appears whole or not at all.
///
/// `requirements` is in pip's syntax, with hashes. `files` are wheels already at hand, for machines with no network.
pub fn install(requirements: &str, files: &[PathBuf], folder: &Path) -> Result<()> {
    let parent = folder.parent().context("the folder has no parent")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
    let workspace = Workspace::inside(parent)?;
    let pins = pins(requirements);
    let mut wheels = files.to_vec();
    if files.is_empty() {
        let index = Index::configured();
        for (package, hashes) in &pins {
            wheels.push(index.download(package, hashes, workspace.path())?);
        }
    }
    ensure!(wheels.len() == pins.len(), "{} wheels are needed, but {} were given", pins.len(), wheels.len());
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

/// Each package with the hashes of its wheels.
fn pins(requirements: &str) -> Vec<(&str, Vec<&str>)> {
    let mut pins: Vec<(&str, Vec<&str>)> = Vec::new();
    for word in requirements.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        if let Some((package, _)) = word.split_once("==") {
            pins.push((package, Vec::new()));
        } else if let Some((_, hashes)) = pins.last_mut() {
            hashes.extend(word.strip_prefix("--hash=sha256:"));
        }
    }
    pins
}

fn unpack(wheel: &Path, requirements: &str, folder: &Path) -> Result<()> {
    let (mut file, mut hasher) = (File::open(wheel)?, Sha256::new());
    io::copy(&mut file, &mut hasher)?;
    let hash = format!("sha256:{:x}", hasher.finalize());
    ensure!(requirements.contains(&hash), "it is not the pinned version: its hash is {hash}");
    file.rewind()?;
    Ok(zip::ZipArchive::new(io::BufReader::new(file))?.extract(folder)?)
}
