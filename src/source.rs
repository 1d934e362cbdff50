//! A module's bytes, before they are read.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use memmap2::{Mmap, UncheckedAdvice};

/// Files from this size up are mapped, not copied.
const MAPPED_BYTES: u64 = 16 << 20;

/// A module as text or bytecode.
pub struct Source<'a> {
    /// The file that errors name.
    pub name: String,
    pub bytes: Bytes<'a>,
}

impl Source<'_> {
    pub fn borrowed(&self) -> Source<'_> {
        Source { name: self.name.clone(), bytes: Bytes::Borrowed(&self.bytes) }
    }
}

pub enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Owned(Vec<u8>),
    Mapped(Mmap),
}

impl Bytes<'_> {
    /// The contents of a regular file.
    pub fn of_file(mut file: File) -> io::Result<Self> {
        // SAFETY: as for any compiler, the input must not be rewritten while it is read.
        if file.metadata()?.len() >= MAPPED_BYTES
            && let Ok(pages) = unsafe { Mmap::map(&file) }
        {
            return Ok(Self::Mapped(pages));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Owned(bytes))
    }

    /// Runs a reader, and meanwhile hands a mapped file's pages back to the system's cache. Weights as text take twice
    /// their own size, and are passed over only once.
    pub(crate) fn scan<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        let Self::Mapped(pages) = self else { return reader(self) };
        thread::scope(|scope| {
            let (_reading, finished) = mpsc::channel::<()>();
            scope.spawn(move || {
                while finished.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
                    // SAFETY: the mapping is read-only and shared, so a page comes back unchanged when it is touched.
                    let _ = unsafe { pages.unchecked_advise(UncheckedAdvice::DontNeed) };
                }
            });
            reader(pages)
        })
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
            Self::Mapped(pages) => pages,
        }
    }
}

impl<'a> From<&'a [u8]> for Bytes<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Borrowed(bytes)
    }
}
