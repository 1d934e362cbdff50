//! `--verify-diagnostics`: comments such as `// expected-error @+1 {{part of the message}}` say what must go wrong.

use hloc_dialects::Error;
use hloc_dialects::error::Position;

struct Expectation<'a> {
    severity: &'a str,
    /// Where the comment is, and the line it speaks of.
    written: u32,
    line: u32,
    message: &'a str,
}

fn expectations(text: &str, first_line: usize) -> Vec<Expectation<'_>> {
    let lines: Vec<&str> = text.lines().collect();
    let is_code = |index: &usize| !lines[*index].trim_start().starts_with("//");
    let parse = |index: usize| {
        let (_, rest) = lines[index].split_once("// expected-")?;
        let (head, message) = rest.trim_end().strip_suffix("}}")?.split_once("{{")?;
        let (severity, place) = head.split_once('@').unwrap_or((head, "0"));
        let line = match place.trim() {
            "below" => (index + 1..lines.len()).find(is_code)?,
            "above" => (0..index).rfind(is_code)?,
            offset => index.checked_add_signed(offset.parse().ok()?)?,
        };
        Some(Expectation {
            severity: severity.trim(),
            written: (first_line + index) as u32,
            line: (first_line + line) as u32,
            message,
        })
    };
    (0..lines.len()).filter_map(parse).collect()
}

/// The differences between `error` and what the comments in `text` expect. Notes need not be expected.
pub fn mismatches(file: &str, text: &str, first_line: usize, error: Option<&Error>) -> Vec<Error> {
    let mut problems = Vec::new();
    let mut is_expected = false;
    for expected in expectations(text, first_line) {
        let fits = |message: &str, position: &Option<Position>| {
            message.contains(expected.message) && position.as_ref().is_some_and(|at| at.line == expected.line)
        };
        let is_met = error.is_some_and(|error| match expected.severity {
            "error" => fits(&error.message, &error.position),
            "note" => {
                error.notes.iter().any(|note| fits(&note.message, &note.position.clone().or(error.position.clone())))
            }
            _ => false,
        });
        is_expected |= is_met && expected.severity == "error";
        if !is_met {
            let position = Some(Position { file: file.to_owned(), line: expected.written, column: 1 });
            let message = format!("expected {} \"{}\" was not produced", expected.severity, expected.message);
            problems.push(Error { position, ..Error::new(message) });
        }
    }
    if let Some(error) = error.filter(|_| !is_expected) {
        problems.push(Error { message: format!("unexpected error: {}", error.message), ..error.clone() });
    }
    problems
}
