//! What the user reads on standard error: errors with their source line, warnings, and `-v`.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::fs;
use std::io::{ErrorKind, Write as _};

use hloc_dialects::error::Position;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::flags::INPUT;

/// How much of a long line is shown on each side of the caret.
const CONTEXT_BYTES: usize = 100;

/// A mistake in the command line that clap cannot see.
#[derive(Debug)]
pub struct Usage(String);

pub fn usage(message: impl Into<String>) -> Usage {
    Usage(message.into())
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Prints an error, and returns the exit status for it.
pub(super) fn failure(error: &anyhow::Error) -> i32 {
    let cause = error.root_cause().downcast_ref::<std::io::Error>();
    if cause.is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
        let text = error.downcast_ref().map_or_else(|| format!("error: {error:#}\n"), render);
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
    if error.is::<Usage>() { 2 } else { 1 }
}

/// `file:line:col: error: ...` and each note, with the lines that they point at.
pub fn render(error: &hloc_dialects::Error) -> String {
    let notes = error.notes.iter().map(|note| ("note", &note.message, &note.position));
    let mut text = String::new();
    for (severity, message, position) in [("error", &error.message, &error.position)].into_iter().chain(notes) {
        let place = position.as_ref().map(|position| format!("{position}: ")).unwrap_or_default();
        let _ = writeln!(text, "{}{severity}: {}", printable(&place), printable(message));
        text.extend(position.as_ref().and_then(excerpt));
    }
    text
}

/// Text from a file must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace('\t', " ").replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

fn excerpt(position: &Position) -> Option<String> {
    let bytes = match INPUT.get().filter(|input| input.name == position.file) {
        Some(input) => input.piped.map(Cow::Borrowed).or_else(|| fs::read(&input.path).ok().map(Cow::Owned))?,
        // A module may name any file, but only the Python that it came from is worth showing.
        None if position.file.ends_with(".py") && fs::metadata(&position.file).is_ok_and(|file| file.is_file()) => {
            Cow::Owned(fs::read(&position.file).ok()?)
        }
        None => return None,
    };
    let text = hloc_dialects::read::decode_text(&bytes);
    if text.bytes().take(256).any(|byte| byte == 0) {
        return None;
    }
    let line = text.lines().nth((position.line as usize).checked_sub(1)?)?.as_bytes().trim_ascii_end();
    let column = (position.column as usize).saturating_sub(1).min(line.len());
    let (start, end) = (column.saturating_sub(CONTEXT_BYTES), line.len().min(column + CONTEXT_BYTES));
    let part = |bytes| printable(&String::from_utf8_lossy(bytes));
    let before = format!("{}{}", if start > 0 { "..." } else { "" }, part(&line[start..column]));
    let after = format!("{}{}", part(&line[column..end]), if end < line.len() { "..." } else { "" });
    Some(format!("{before}{after}\n{:>1$}\n", "^", before.chars().count() + 1))
}

pub(super) fn start_logging(verbosity: u8) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG].get(usize::from(verbosity)).copied().unwrap_or(Level::TRACE);
    tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).event_format(Plain).init();
}

/// A log line is just its message.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<S, N>, mut writer: Writer, event: &Event) -> fmt::Result {
        if *event.metadata().level() <= Level::WARN {
            write!(writer, "warning: ")?;
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
