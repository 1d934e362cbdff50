//! Buffers that the host fills piece by piece, while it may already use them.

use std::ffi::c_int;
use std::ptr::{copy_nonoverlapping, null};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hloc_dialects::ir::Shape;
use hloc_pjrt_api::arguments::{CreateTransfers, FailTransfer, Transfer};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Code, Handle};

use crate::buffer::{Buffer, ensure_row_major, shape_of};
use crate::edge::{Failure, Functions, Result, STATELESS, borrow, give};
use crate::event::Event;
use crate::storage::Storage;

struct Transfers(Vec<Destination>);

struct Destination {
    shape: Shape,
    ready: Event,
    holders: Mutex<Holders>,
}

struct Holders {
    /// Until the last piece is there.
    unfinished: Option<Arc<Storage>>,
    /// Until the host has retrieved it.
    buffer: Option<Buffer>,
}

impl Destination {
    fn new(shape: Shape) -> Result<Self> {
        let (storage, ready) = (Arc::new(Storage::zeroed(shape.bytes() as usize)?), Event::pending());
        let buffer = Buffer::new(shape.clone(), storage.clone()).once(ready.clone());
        Ok(Self { shape, ready, holders: Mutex::new(Holders { unfinished: Some(storage), buffer: Some(buffer) }) })
    }

    fn of<'a>(transfers: Handle, index: c_int) -> Result<&'a Self> {
        let Transfers(all) = unsafe { borrow(transfers)? };
        let found = usize::try_from(index).ok().and_then(|index| all.get(index));
        found.ok_or_else(|| Failure::invalid(format!("there is no buffer {index} among these {}", all.len())))
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.holders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn finish(&self, outcome: Result) {
        self.holders().unfinished = None;
        self.ready.finish(outcome);
    }
}

/// Whoever waits for a buffer must not wait for ever.
impl Drop for Destination {
    fn drop(&mut self) {
        self.finish(Err(Failure::new(Code::FailedPrecondition, "the transfer was destroyed before its last piece")));
    }
}

fn create(request: &mut CreateTransfers) -> Result {
    let (specs, layouts) = unsafe { (request.shapes.get(), request.layouts.get()) };
    let mut destinations = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let shape = shape_of(spec.body.element, spec.body.dims)?;
        ensure_row_major(layouts.get(index).copied().unwrap_or(null()), &shape)?;
        destinations.push(Destination::new(shape)?);
    }
    request.transfers = give(Transfers(destinations));
    Ok(())
}

fn transfer(request: &mut Transfer) -> Result {
    let destination = Destination::of(request.transfers, request.index)?;
    let (offset, length, size) = (request.offset, request.length, destination.shape.bytes());
    if !(0..=size).contains(&offset) || !(0..=size - offset).contains(&length) || request.data.is_null() && length > 0 {
        return Err(Failure::invalid(format!("cannot copy {length} bytes at {offset} into a buffer of {size}")));
    }
    // The lock is held throughout, so a last piece cannot overtake one that another thread is still copying.
    let holders = destination.holders();
    let finished = || Failure::new(Code::FailedPrecondition, "the buffer has had its last piece");
    let storage = holders.unfinished.as_ref().ok_or_else(finished)?;
    if length > 0 {
        unsafe { copy_nonoverlapping(request.data, storage.start().add(offset as usize), length as usize) };
    }
    drop(holders);
    if request.is_last {
        destination.finish(Ok(()));
    }
    request.done = STATELESS;
    Ok(())
}

fn fail(request: &mut FailTransfer) -> Result {
    let message = String::from_utf8_lossy(unsafe { request.message.get() }).into_owned();
    Destination::of(request.transfers, request.index)?.finish(Err(Failure { code: request.code, message }));
    Ok(())
}

pub fn register(all: &mut Functions) {
    all.set(CLIENT_CREATE_BUFFERS_FOR_ASYNC_HOST_TO_DEVICE, create);
    all.set(TRANSFERS_TRANSFER_DATA, transfer);
    all.set(TRANSFERS_SET_BUFFER_ERROR, fail);
    all.destroy::<Transfers>(TRANSFERS_DESTROY);
    all.answer(TRANSFERS_DEVICE, |_: &Transfers| STATELESS);
    all.answer(TRANSFERS_BUFFER_COUNT, |transfers: &Transfers| transfers.0.len());
    all.set(TRANSFERS_BUFFER_SIZE, |request| {
        Destination::of(request.object, request.argument).map(|one| request.answer = one.shape.bytes() as usize)
    });
    all.set(TRANSFERS_RETRIEVE_BUFFER, |request| {
        let buffer = Destination::of(request.object, request.argument)?.holders().buffer.take();
        request.answer = give(buffer.ok_or_else(|| Failure::invalid("the buffer has already been retrieved"))?);
        Ok(())
    });
    // Metadata is for profilers, and the device's memory is the host's, so there is nothing to pin.
    all.set(TRANSFERS_ADD_METADATA, |_| Ok(()));
    all.set(CLIENT_DMA_MAP, |_| Ok(()));
    all.set(CLIENT_DMA_UNMAP, |_| Ok(()));
}
