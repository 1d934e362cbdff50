//! How the process ends: with a command's status, on an interrupt, or on a fault of hloc's own.

use std::io::{Read, Write};
use std::os::fd::IntoRawFd;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, ffi::c_int, fs, io, ptr::null_mut, sync::Once};

use super::flags::INPUT;
use crate::tools;

/// `EX_SOFTWARE`, to tell a bug in hloc from a refusal.
const INTERNAL_ERROR: i32 = 70;

/// Where the interrupt handler writes the signal's number.
static INTERRUPTS: AtomicI32 = AtomicI32::new(-1);

/// Runs a command on a big stack, while another thread waits to clean up after an interrupt.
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
    watch_interrupts();
    crate::with_big_stack(|| {
        catch_faults();
        exit(panic::catch_unwind(AssertUnwindSafe(command)).unwrap_or(INTERNAL_ERROR))
    })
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

fn watch_interrupts() {
    extern "C" fn note(signal: c_int) {
        // SAFETY: `write` is async-signal-safe.
        unsafe { libc::write(INTERRUPTS.load(Ordering::Relaxed), [signal as u8].as_ptr().cast(), 1) };
    }
    let Ok((mut reader, writer)) = io::pipe() else { return };
    INTERRUPTS.store(writer.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: the handler only writes to a pipe. A signal that the parent ignores stays ignored.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            if libc::signal(signal, note as *const () as usize) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    std::thread::spawn(move || {
        let mut signal = [0];
        if reader.read_exact(&mut signal).is_ok() {
            tools::abandon_workspaces();
            // SAFETY: ends the process as the signal would have.
            unsafe {
                libc::signal(signal[0].into(), libc::SIG_DFL);
                libc::raise(signal[0].into());
            }
        }
    });
}

fn catch_faults() {
    extern "C" fn fault(signal: c_int) {
        // SAFETY: the process is lost anyway. If the report hangs on a lock, the alarm ends it.
        unsafe {
            libc::alarm(10);
            report_fault(&std::ffi::CStr::from_ptr(libc::strsignal(signal)).to_string_lossy());
            tools::abandon_workspaces();
            libc::_exit(INTERNAL_ERROR);
        }
    }
    let stack = vec![0u8; 1 << 17].leak();
    // SAFETY: the stack is never freed, and a zeroed `sigaction` is a valid one.
    unsafe {
        libc::sigaltstack(
            &libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() },
            null_mut(),
        );
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = fault as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP] {
            libc::sigaction(signal, &action, null_mut());
        }
    }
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
    let word = |argument: std::ffi::OsString| match input.is_some_and(|input| input.path == argument) {
        true => "\"$here/module\"".to_owned(),
        false => quote(&argument.to_string_lossy()),
    };
    let words: Vec<_> = env::args_os().skip(1).map(word).collect();
    let start = quote(&env::current_dir()?.to_string_lossy());
    let script =
        format!("here=$(cd \"$(dirname \"$0\")\" && pwd)\ncd {start}\nexec \"${{HLOC:-hloc}}\" {}\n", words.join(" "));
    fs::write(folder.path().join("reproduce.sh"), script)?;
    fs::write(folder.path().join("failure.txt"), format!("hloc {}\n{cause}\n", super::VERSION))?;
    Ok(folder.keep())
}
