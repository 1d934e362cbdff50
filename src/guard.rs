//! `run --guard`: calls a program under the worst conditions that the C interface allows.
//!
//! Eight threads call it at once, each on a stack of the promised size, with dirty scratch and outputs and read-only
//! inputs. Each thread's buffers end at a page that faults, or start at one, or have only their element's alignment.
//! Half of the threads pass aliased pairs as one pointer. All must get the bits of an ordinary call.

use std::thread;

use anyhow::{Context, Result, ensure};

use crate::arrays::{Array, Buffer};
use crate::execute::check_status;
use crate::{Executable, Pool};

const CALLERS: usize = 8;
const STACK_BYTES: usize = 256 << 10;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;
/// What scratch and outputs start as: NaNs, wild indices, and neither true nor false.
const DIRT: [u8; 4] = [0xff, 0x7f, 0xa5, 0x02];

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
    /// Before, with a gap of one element: the least alignment that a caller may give.
    Misaligned,
}

struct Guarded {
    buffer: Buffer,
    start: usize,
    length: usize,
}

impl Guarded {
    fn new(length: usize, alignment: usize, side: Side, dirt: u8) -> Result<Self> {
        let inner = (length + alignment).next_multiple_of(PAGE);
        let mut buffer = Buffer::zeroed(inner + 2 * PAGE)?;
        buffer[PAGE..PAGE + inner].fill(dirt);
        let start = match side {
            Side::Before => PAGE,
            Side::After => PAGE + inner - length.next_multiple_of(alignment),
            Side::Misaligned => PAGE + alignment,
        };
        let mut guarded = Self { buffer, start, length };
        guarded.protect(0, PAGE, libc::PROT_NONE);
        guarded.protect(PAGE + inner, PAGE, libc::PROT_NONE);
        Ok(guarded)
    }

    fn protect(&mut self, start: usize, length: usize, access: i32) {
        // SAFETY: the range is whole pages of this buffer, and Rust code touches only `bytes`.
        let status = unsafe { libc::mprotect(self.buffer[start..].as_mut_ptr().cast(), length, access) };
        assert_eq!(status, 0, "mprotect failed");
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..self.start + self.length]
    }
}

/// `expected` are the results of an ordinary call.
pub fn check(executable: &Executable, inputs: &[Array], expected: &[Array], pool: Option<&Pool>) -> Result<()> {
    thread::scope(|scope| {
        let start = |caller| {
            let call =
                move || call_guarded(executable, inputs, expected, pool.filter(|_| caller < CALLERS / 2), caller);
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, call)
        };
        let callers = (0..CALLERS).map(start).collect::<Result<Vec<_>, _>>().context("cannot start a thread")?;
        callers.into_iter().try_for_each(|caller| caller.join().expect("a caller does not panic"))
    })
}

fn call_guarded(
    executable: &Executable,
    inputs: &[Array],
    expected: &[Array],
    pool: Option<&Pool>,
    caller: usize,
) -> Result<()> {
    let (side, dirt) = ([Side::After, Side::Before, Side::Misaligned][caller % 3], DIRT[caller % DIRT.len()]);
    let place = |array: &Array| {
        let alignment = if array.dtype.kind == 'c' { array.dtype.size / 2 } else { array.dtype.size };
        Guarded::new(array.data.len(), alignment, side, dirt)
    };
    let mut sources = inputs.iter().map(place).collect::<Result<Vec<_>>>()?;
    let mut targets = expected.iter().map(place).collect::<Result<Vec<_>>>()?;
    let mut scratch = Guarded::new(executable.entry().scratch_bytes as usize, 64, side, dirt)?;
    let mut outputs: Vec<_> = targets.iter_mut().map(|target| target.bytes().as_mut_ptr()).collect();
    let aliases = if caller.is_multiple_of(2) { &executable.entry().aliases[..] } else { &[] };
    let mut pointers = Vec::new();
    for (index, (source, input)) in sources.iter_mut().zip(inputs).enumerate() {
        source.bytes().copy_from_slice(&input.data);
        pointers.push(source.bytes().as_ptr());
        match aliases.iter().find(|alias| alias.input == index && expected[alias.output].data.len() == input.data.len())
        {
            Some(alias) => {
                targets[alias.output].bytes().copy_from_slice(&input.data);
                outputs[alias.output] = targets[alias.output].bytes().as_mut_ptr();
                pointers[index] = outputs[alias.output];
            }
            None => source.protect(PAGE, source.buffer.len() - 2 * PAGE, libc::PROT_READ),
        }
    }
    // SAFETY: every buffer has the size and alignment that the interface gives.
    check_status(unsafe { executable.call(&pointers, &outputs, scratch.bytes().as_mut_ptr(), pool) })?;
    for (index, (target, expected)) in targets.iter_mut().zip(expected).enumerate() {
        let difference = target.bytes().iter().zip(expected.data.iter()).position(|(got, wanted)| got != wanted);
        ensure!(difference.is_none(), "under --guard, result {index} differs at byte {}", difference.unwrap_or(0));
    }
    Ok(())
}
