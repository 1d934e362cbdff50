//! How the process ends: with a command's status, on an interrupt, or on a fault of hloc's own.

use std::ffi::{CStr, OsString, c_int};
use std::io::{Read, Write};
use std::os::fd::IntoRawFd;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, fs, io};

use super::flags::INPUT;
use crate::tools;

/// `EX_SOFTWARE`, to tell a bug in hloc from a refusal.
const INTERNAL_ERROR: i32 = 70;

const INTERRUPTS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
const FAULTS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

/// The pipe through which the handler passes a signal to a thread that is free to act on it.
static SIGNALS: AtomicI32 = AtomicI32::new(-1);

/// Runs a command on a big stack, while another thread waits to clean up after a signal.
pub(super) fn run_to_exit(command: impl FnOnce() -> i32 + Send) -> ! {
    panic::set_hook(Box::new(|info| {
        let message = info.payload_as_str().unwrap_or("a panic");
        // `println!` panics when the reader of a pipe has gone, or the disk is full.
        if message.starts_with("failed printing to") {
            if !message.contains("Broken pipe") {
                let _ = writeln!(io::stderr(), "error: {message}");
            }
            tools::abandon_workspaces();
            exit(1);
        }
        report_fault(&format!("{message} ({})", info.location().map(ToString::to_string).unwrap_or_default()));
    }));
    watch_signals();
    crate::with_big_stack(|| exit(panic::catch_unwind(AssertUnwindSafe(command)).unwrap_or(INTERNAL_ERROR)))
}

/// Skips LLVM's static destructors, which only take time.
fn exit(status: i32) -> ! {
    let flushed = io::stdout().flush().is_ok();
    // SAFETY: flushes what C code called by the program has printed, and ends the process.
    unsafe {
        libc::fflush(null_mut());
        libc::_exit(if status == 0 && !flushed { 1 } else { status })
    }
}

fn watch_signals() {
    extern "C" fn forward(signal: c_int) {
        // SAFETY: these calls are async-signal-safe. If the report hangs on a lock that this thread holds, the alarm
        // ends the process.
        unsafe {
            libc::write(SIGNALS.load(Ordering::Relaxed), [signal as u8].as_ptr().cast(), 1);
            if FAULTS.contains(&signal) {
                libc::alarm(10);
                loop {
                    libc::pause();
                }
            }
        }
    }
    let Ok((mut reader, writer)) = io::pipe() else { return };
    SIGNALS.store(writer.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: a zeroed `sigaction` is a valid one.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let [mut action, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = forward as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        for signal in INTERRUPTS.into_iter().chain(FAULTS) {
            libc::sigaction(signal, &action, &mut previous);
            // As under nohup.
            if previous.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    std::thread::spawn(move || {
        let mut byte = [0];
        let Ok(signal) = reader.read_exact(&mut byte).map(|()| c_int::from(byte[0])) else { return };
        if FAULTS.contains(&signal) {
            // SAFETY: `strsignal` gives a terminated string.
            report_fault(&unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy());
        }
        tools::abandon_workspaces();
        // SAFETY: an interrupt ends the process as it would have with no handler.
        unsafe {
            if INTERRUPTS.contains(&signal) {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            libc::_exit(INTERNAL_ERROR)
        }
    });
}

fn report_fault(cause: &str) {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        let mut out = io::stderr();
        let _ = writeln!(out, "error: internal failure: {cause}");
        let trace = std::backtrace::Backtrace::capture();
        if trace.status() == std::backtrace::BacktraceStatus::Captured {
            let _ = writeln!(out, "{trace}");
        }
        let _ = match write_reproducer(cause) {
            Ok(folder) => writeln!(out, "note: this is a bug in hloc; a reproducer is in {}", folder.display()),
            Err(error) => writeln!(out, "note: this is a bug in hloc; no reproducer could be written: {error}"),
        };
    });
}

/// A folder with the module, and a script that runs the same command on that copy.
fn write_reproducer(cause: &str) -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("hloc-reproducer-").tempdir()?;
    let (input, copy) = (INPUT.get(), folder.path().join("module"));
    match input.map(|input| (&input.path, input.piped)) {
        Some((_, Some(bytes))) => fs::write(&copy, bytes)?,
        Some((path, None)) => drop(fs::copy(path, &copy)?),
        None => {}
    }
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let word = |argument: OsString| match input.is_some_and(|input| input.path == argument) {
        true => "\"$here/module\"".to_owned(),
        false => quote(&argument.to_string_lossy()),
    };
    let words: Vec<_> = env::args_os().skip(1).map(word).collect();
    let start = quote(&env::current_dir()?.to_string_lossy());
    let script =
        format!("here=$(cd \"$(dirname \"$0\")\" && pwd)\ncd {start}\nexec \"${{HLOC:-hloc}}\" {}\n", words.join(" "));
    fs::write(folder.path().join("reproduce.sh"), script)?;
    fs::write(folder.path().join("failure.txt"), format!("hloc {}\n{cause}\n", *super::VERSION))?;
    Ok(folder.keep())
}
