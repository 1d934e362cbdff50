//! Dependency files, in the syntax that Make, Ninja and CMake share.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

pub fn depfile(target: &Path, inputs: &[&Path]) -> Result<Vec<u8>> {
    // Make would take a bare `%` in a target for a pattern, and no other reader takes a quoted one.
    let is_for_make = std::env::var_os("MAKELEVEL").is_some();
    let mut text = escape(target, if is_for_make { b" #:%" } else { b" #:" })?;
    text.push(b':');
    for input in inputs {
        text.push(b' ');
        text.extend(escape(input, b" #:")?);
    }
    text.push(b'\n');
    Ok(text)
}

fn escape(path: &Path, special: &[u8]) -> Result<Vec<u8>> {
    let name = path.as_os_str().as_bytes();
    // Make would read these as the start of a command, an assignment or another line, however they were quoted.
    let unspeakable = name.iter().any(|byte| byte.is_ascii_control() || b";=|".contains(byte)) || name.ends_with(b"\\");
    ensure!(
        !unspeakable,
        "a depfile cannot name {path:?}: Make has no way to quote control characters, `;`, `=` or `|`"
    );
    let mut text = Vec::new();
    for (index, &byte) in name.iter().enumerate() {
        if special.contains(&byte) {
            let backslashes = name[..index].iter().rev().take_while(|&&byte| byte == b'\\').count();
            text.extend(std::iter::repeat_n(b'\\', backslashes + 1));
        } else if byte == b'$' {
            text.push(b'$');
        }
        text.push(byte);
    }
    Ok(text)
}
