//! Where Enzyme and the command that runs it are.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The version of the `enzyme-ad` wheel that the allow-list is tested against.
pub const VERSION: &str = "0.0.16";

/// The hidden subcommand of `hloc` that holds Enzyme.
pub const WORKER: &str = "enzyme-worker";

static COMMAND: OnceLock<PathBuf> = OnceLock::new();

#[derive(Clone, Debug)]
pub struct Installation {
    pub library: PathBuf,
    pub command: PathBuf,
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
    let command = path_from("HLOC_WORKER").or_else(|| COMMAND.get().cloned()).unwrap_or_else(|| "hloc".into());
    Ok(Installation { library, command })
}

/// Says where `hloc` is, since this process may be a host of the PJRT plugin. Otherwise `PATH` is searched.
pub fn use_command(hloc: PathBuf) {
    COMMAND.get_or_init(|| hloc);
}
