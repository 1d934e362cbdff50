//! The executables of hloc's own plugin. Later releases must go on reading every version of this format.
//!
//! | bytes | what, with numbers little-endian |
//! | --- | --- |
//! | 8 | `HLOCPJRT` |
//! | 4 | the format's version |
//! | 4, 8 | the lengths of the interface and of the object |
//! | 32 | the SHA-256 of all other bytes |
//! | | the [`Interface`] and its [`Hosting`] as JSON, padded with spaces so that the object starts at a multiple of 64 |
//! | | the object file |
//!
//! The checksum finds damage, not malice: an executable is machine code, and must be trusted like any other.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::hosting::Hosting;
use crate::Artifact;
use crate::interface::Interface;

pub const MAGIC: &[u8; 8] = b"HLOCPJRT";
const VERSION: u32 = 1;
const FIELDS_BYTES: usize = 24;
const HEADER_BYTES: usize = FIELDS_BYTES + 32;

#[derive(Serialize, Deserialize)]
struct Json {
    #[serde(flatten)]
    interface: Interface,
    #[serde(default)]
    hosting: Hosting,
}

pub struct Decoded<'a> {
    pub interface: Interface,
    pub hosting: Hosting,
    pub object: &'a [u8],
    /// In hexadecimal.
    pub checksum: String,
}

fn checksum(bytes: &[u8]) -> sha2::digest::Output<Sha256> {
    Sha256::new().chain_update(&bytes[..FIELDS_BYTES]).chain_update(&bytes[HEADER_BYTES..]).finalize()
}

pub fn encode(artifact: &Artifact, hosting: &Hosting) -> Result<Vec<u8>> {
    let mut interface = serde_json::to_vec(&Json { interface: artifact.interface.clone(), hosting: hosting.clone() })?;
    interface.resize((HEADER_BYTES + interface.len()).next_multiple_of(64) - HEADER_BYTES, b' ');
    let lengths = (u32::try_from(interface.len())?.to_le_bytes(), (artifact.object.len() as u64).to_le_bytes());
    let mut bytes =
        [MAGIC, &VERSION.to_le_bytes()[..], &lengths.0, &lengths.1, &[0; 32], &interface, &artifact.object].concat();
    let sum = checksum(&bytes);
    bytes[FIELDS_BYTES..HEADER_BYTES].copy_from_slice(&sum);
    Ok(bytes)
}

/// Checks the version, the length and the checksum. [`crate::Executable::load`] checks the target and the CPU.
pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>> {
    ensure!(bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes), "this is no executable of hloc's plugin");
    ensure!(bytes.len() >= HEADER_BYTES, "the executable is truncated: it has only {} bytes", bytes.len());
    let number = |range: std::ops::Range<usize>| bytes[range].iter().rfold(0, |high, &low| high << 8 | u128::from(low));
    let (version, interface_bytes, object_bytes) = (number(8..12), number(12..16), number(16..24));
    ensure!(
        version == VERSION.into(),
        "the executable has format version {version}, and hloc {} reads version {VERSION}",
        env!("CARGO_PKG_VERSION")
    );
    let (length, expected) = (bytes.len() as u128, HEADER_BYTES as u128 + interface_bytes + object_bytes);
    ensure!(length >= expected, "the executable is truncated: it has {length} of its {expected} bytes");
    let sum = checksum(bytes);
    ensure!(
        length == expected && sum[..] == bytes[FIELDS_BYTES..HEADER_BYTES],
        "the executable is damaged: its checksum is wrong"
    );

    let (interface, object) = bytes[HEADER_BYTES..].split_at(interface_bytes as usize);
    let Json { interface, hosting } =
        serde_json::from_slice(interface).context("the executable's interface is unreadable")?;
    ensure!(interface.entries.len() == 1, "the executable has {} entry points, not one", interface.entries.len());
    super::description::check_entry(&interface.entries[0])?;
    Ok(Decoded { interface, hosting, object, checksum: format!("{sum:x}") })
}
