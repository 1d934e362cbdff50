//! The error that every stage returns: a message and the place in the user's file.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Holds no MLIR handle, so it may outlive its context.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    pub position: Option<Position>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub message: String,
    pub position: Option<Position>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), position: None, notes: Vec::new() }
    }

    pub fn at(loc: impl Into<Vec<Position>>, message: impl Into<String>) -> Self {
        let mut positions = loc.into().into_iter();
        let mut error = Self { position: positions.next(), ..Self::new(message) };
        if let Some(origin) = positions.find(|next| error.position.as_ref().is_some_and(|at| at.file != next.file)) {
            error.notes.push(Note { message: "exported from here".into(), position: Some(origin) });
        }
        error
    }

    pub fn note(mut self, message: impl Into<String>) -> Self {
        self.notes.push(Note { message: message.into(), position: None });
        self
    }

    pub fn note_at(mut self, loc: impl Into<Vec<Position>>, message: impl Into<String>) -> Self {
        self.notes.push(Note { message: message.into(), position: loc.into().into_iter().next() });
        self
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = |position: &Option<Position>| position.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
        write!(f, "{}error: {}", place(&self.position), self.message)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{}note: {}", place(&note.position), note.message))
    }
}

impl std::error::Error for Error {}

/// Returns an error located at an op: `refuse!(op, "format {args}")`.
#[macro_export]
macro_rules! refuse {
    ($op:expr, $($message:tt)*) => {
        return Err($crate::Error::at($op.loc(), format!($($message)*)))
    };
}

/// `1 result`, `2 results`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
