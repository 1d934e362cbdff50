//! Where Enzyme and a Python that can load it are.

use std::env;
use std::path::{Path, PathBuf};

/// The version of the `enzyme-ad` wheel that the allow-list is tested against.
pub const VERSION: &str = "0.0.16";

#[derive(Clone, Debug)]
pub struct Installation {
    pub library: PathBuf,
    pub python: PathBuf,
}

fn path_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder in which `hloc setup` installs outside tools.
pub fn home() -> PathBuf {
    let data =
        || path_from("XDG_DATA_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".local/share"));
    path_from("HLOC_HOME").unwrap_or_else(|| data().join("hloc"))
}

pub fn locate() -> Result<Installation, String> {
    let installed = || home().join(format!("enzyme-{VERSION}/enzyme_ad/jax/enzyme_call.so"));
    let library = path_from("HLOC_ENZYME").unwrap_or_else(installed);
    if !library.is_file() {
        let place = library.display();
        return Err(format!("derivatives need Enzyme, which is not at {place}\ninstall it with `hloc setup enzyme`"));
    }
    let python = path_from("HLOC_PYTHON").or_else(find_python).ok_or_else(|| {
        "Enzyme needs Python 3.11 or later, and none was found\ninstall one, or name it in HLOC_PYTHON".to_owned()
    })?;
    Ok(Installation { library, python })
}

/// `/usr/bin` comes before `PATH`, where a version manager's shim can take longer to start than Enzyme takes to run.
fn find_python() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = [Path::new("/usr/bin").to_owned()].into_iter().chain(env::split_paths(&path)).collect();
    let names = ["python3.11", "python3.12", "python3"];
    let candidates = names.into_iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    [home().join("python/bin/python3")].into_iter().chain(candidates).find(|candidate| candidate.is_file())
}
