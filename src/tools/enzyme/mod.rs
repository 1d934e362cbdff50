//! `hloc enzyme-worker LIBRARY PIPELINE SECONDS`: runs Enzyme in a process of its own, because Enzyme can abort.
//!
//! A request is a line with a byte count, then that much MLIR. The reply is all that the pipeline printed, a NUL, then
//! `+` or `-` for success or failure. `hloc_differentiate::enzyme` has the other end.

mod library;

use std::ffi::{CString, OsStr};
use std::io::{self, BufRead, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use hloc_differentiate::enzyme;
pub use hloc_differentiate::enzyme::use_command;
use library::Library;

/// Becomes the worker if the command line says so. Otherwise, has derivatives start this command as their worker.
pub fn serve_if_asked() {
    if let [_, command, library, pipeline, seconds] = &std::env::args_os().collect::<Vec<_>>()[..]
        && command == enzyme::WORKER
    {
        if let Err(error) = crate::with_big_stack(|| serve(Path::new(library), pipeline, seconds)) {
            let _ = reply(&format!("{error:#}"), false);
        }
        // SAFETY: everything is written, and the library's destructors only take time.
        unsafe { libc::_exit(0) }
    }
    std::env::current_exe().into_iter().for_each(use_command);
}

fn serve(library: &Path, pipeline: &OsStr, seconds: &OsStr) -> Result<()> {
    let seconds = seconds.to_string_lossy().parse().context("the time limit is no number")?;
    let pipeline = CString::new(pipeline.as_bytes())?;
    // SAFETY: this only keeps an abort from leaving a core file in the user's folder.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let library = Library::load(library)?;
    let mut input = io::stdin().lock();
    loop {
        let (mut count, mut module) = (String::new(), Vec::new());
        if input.read_line(&mut count)? == 0 {
            return Ok(());
        }
        input.by_ref().take(count.trim_end().parse()?).read_to_end(&mut module)?;
        // SAFETY: the alarm ends this process if Enzyme hangs, even when hloc is no longer there to do so.
        unsafe { libc::alarm(seconds) };
        let is_success = library.run(&module, &pipeline);
        // SAFETY: as above.
        unsafe { libc::alarm(0) };
        reply("", is_success)?;
    }
}

fn reply(text: &str, is_success: bool) -> io::Result<()> {
    write!(io::stdout(), "{text}\0{}", if is_success { '+' } else { '-' })?;
    io::stdout().flush()
}
