//! Downloads pinned wheels from PyPI or a mirror of it, through its "simple" pages (PEP 503).

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, Result};
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, ResponseExt};

const PYPI: &str = "https://pypi.org/simple";
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Index {
    url: String,
    agent: Agent,
}

impl Index {
    /// The index that pip would use. Proxies and certificates are the system's.
    pub fn configured() -> Self {
        let variables = ["HLOC_INDEX_URL", "PIP_INDEX_URL"].into_iter().filter_map(|name| env::var(name).ok());
        let url = variables.chain(iter::once_with(pips_index).flatten()).find(|url| !url.is_empty());
        #[allow(deprecated, reason = "ring has no post-quantum ciphers, but a wheel is public and its hash is pinned")]
        let ciphers = rustls::crypto::ring::default_provider().into();
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(ciphers);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(20 * PATIENCE));
        Self { url: url.as_deref().unwrap_or(PYPI).trim_end_matches('/').to_owned(), agent: config.build().into() }
    }

    /// Saves the wheel of `package` that is for this platform and is listed with one of `hashes`.
    pub fn download(&self, package: &str, hashes: &[&str], folder: &Path) -> Result<PathBuf> {
        // An index's address may hold a password.
        let host = self.url.rsplit('@').next().unwrap_or_default();
        let failed = || format!("cannot download {package} from {host}; with no network, give the wheel with --from");
        let url = self.find(package, hashes).with_context(failed)?;
        let name = url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        eprintln!("downloading {}", name.escape_debug());
        let path = folder.join(format!("{package}.whl"));
        let save = || {
            let body = self.agent.get(&url).call()?.into_body().into_reader();
            anyhow::Ok(io::copy(&mut BufReader::with_capacity(1 << 20, body), &mut File::create(&path)?)?)
        };
        save().with_context(failed)?;
        Ok(path)
    }

    fn find(&self, package: &str, hashes: &[&str]) -> Result<String> {
        let mut page = self.agent.get(format!("{}/{package}/", self.url)).header("Accept", "text/html").call()?;
        let text = page.body_mut().read_to_string()?;
        let links =
            text.split("href=").skip(1).filter_map(|rest| rest.split(['"', '\'']).nth(1)?.split_once("#sha256="));
        let mut pinned = links.filter(|(link, hash)| hashes.contains(hash) && is_for_this_platform(link));
        let platform = || format!("it lists no pinned wheel for {} on {}", env::consts::OS, env::consts::ARCH);
        Ok(resolve(page.get_uri(), &pinned.next().with_context(platform)?.0.replace("&amp;", "&")))
    }
}

fn pips_index() -> Option<String> {
    let home = env::home_dir().unwrap_or_default();
    let own = env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from).join("pip/pip.conf");
    let usual = [own, home.join(".pip/pip.conf"), "/etc/pip.conf".into()];
    let files = env::var_os("PIP_CONFIG_FILE").map(PathBuf::from).into_iter().chain(usual);
    files.filter_map(|file| fs::read_to_string(file).ok()).find_map(|text| {
        let mut settings = text.lines().filter_map(|line| line.split_once(['=', ':']));
        settings.find(|(key, _)| matches!(key.trim(), "index-url" | "index_url")).map(|(_, url)| url.trim().to_owned())
    })
}

fn is_for_this_platform(link: &str) -> bool {
    let (system, processor) = if cfg!(target_os = "macos") {
        ("macosx", env::consts::ARCH.replace("aarch64", "arm64"))
    } else {
        ("manylinux", env::consts::ARCH.into())
    };
    link.contains(&format!("-{system}")) && link.contains(&format!("_{processor}."))
}

/// Mirrors link relative to their page.
fn resolve(page: &Uri, link: &str) -> String {
    let scheme = page.scheme_str().unwrap_or_default();
    if link.starts_with("http://") || link.starts_with("https://") {
        return link.to_owned();
    } else if link.starts_with("//") {
        return format!("{scheme}:{link}");
    }
    let mut parts: Vec<&str> = if link.starts_with('/') { Vec::new() } else { page.path().split('/').collect() };
    parts.pop();
    for part in link.split('/') {
        match part {
            ".." => parts.truncate(parts.len().saturating_sub(1).max(1)),
            "." => {}
            _ => parts.push(part),
        }
    }
    format!("{scheme}://{}{}", page.authority().map_or("", |authority| authority.as_str()), parts.join("/"))
}
