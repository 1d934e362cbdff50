//! Buffers: dense, row-major arrays in the process's own memory, one byte to an element under 9 bits.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hloc_dialects::ir::{Element, Shape};
use hloc_dialects::limits;
use hloc_pjrt_api::arguments::{CreateUninitialized, CreateView, FromHost, Layout, RawToHost, Request, ToHost};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Code, Handle, Span, TOKEN, Versioned, element_name, element_number};

use crate::edge::{Failure, Functions, Result, STATELESS, borrow, give};
use crate::event::Event;
use crate::storage::{Axis, Storage, copy_strided};

pub struct Buffer {
    pub shape: Shape,
    /// Until then the storage holds nothing.
    pub ready: Event,
    is_token: bool,
    minor_to_major: Vec<i64>,
    holders: Mutex<Holders>,
}

/// Running programs hold the storage too, so deleting a buffer never frees what is in use.
struct Holders {
    /// `None` once the buffer is deleted or donated.
    own: Option<Arc<Storage>>,
    /// One for each pointer that the host has taken.
    external: Vec<Arc<Storage>>,
}

impl Buffer {
    pub fn new(shape: Shape, storage: Arc<Storage>) -> Self {
        let holders = Mutex::new(Holders { own: Some(storage), external: Vec::new() });
        Self {
            minor_to_major: (0..shape.rank() as i64).rev().collect(),
            shape,
            ready: Event::default(),
            is_token: false,
            holders,
        }
    }

    pub fn token() -> Result<Self> {
        Ok(Self {
            is_token: true,
            minor_to_major: Vec::new(),
            ..Self::new(Shape::new(&[0], Element::I1), Storage::new(0)?.into())
        })
    }

    pub fn once(self, ready: Event) -> Self {
        Self { ready, ..self }
    }

    fn dims(&self) -> Span<i64> {
        Span::of(if self.is_token { &[] } else { &self.shape.dims })
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.holders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn storage(&self) -> Result<Arc<Storage>> {
        self.holders().own.clone().ok_or_else(|| Failure::invalid("the buffer has been deleted or donated"))
    }

    pub fn delete(&self) {
        self.holders().own = None;
    }

    fn when_ready(&self, read: impl FnOnce(*const u8) + Send + 'static) -> Result<Event> {
        let storage = self.storage()?;
        Event::after(vec![self.ready.clone()], move || {
            read(storage.start());
            Ok(())
        })
    }

    fn bytes(&self) -> usize {
        self.shape.bytes() as usize
    }

    /// The address stays good after deletion for as long as the host holds a reference.
    fn address(&self) -> Result<usize> {
        let held = self.holders().external.first().cloned();
        Ok(held.map_or_else(|| self.storage(), Ok)?.start() as usize)
    }
}

pub fn number_of(element: Element) -> Result<c_int> {
    element_number(element.name())
        .ok_or_else(|| Failure::new(Code::Unimplemented, format!("PJRT has no type {element}")))
}

pub fn shape_of(element: c_int, dims: Span<i64>) -> Result<Shape> {
    let known = element_name(element).and_then(Element::from_name);
    let element =
        known.ok_or_else(|| Failure::new(Code::Unimplemented, format!("hloc has no element type {element}")))?;
    let dims = unsafe { dims.get() };
    if dims.iter().any(|&size| size < 0) {
        return Err(Failure::invalid(format!("{dims:?} is no shape")));
    }
    limits::check_shape(dims, element.bytes() as u64).map_err(Failure::invalid)?;
    Ok(Shape::new(dims, element))
}

fn dense_strides(shape: &Shape) -> Vec<i64> {
    shape.strides().into_iter().map(|stride| stride * shape.element.bytes()).collect()
}

/// The byte strides of a dense array in this layout, which by default is row-major.
fn strides_in(layout: *const Versioned<Layout>, shape: &Shape) -> Result<Vec<i64>> {
    let Some(layout) = (unsafe { layout.as_ref() }).map(|layout| layout.body) else { return Ok(dense_strides(shape)) };
    let numbers = unsafe { layout.numbers.get() };
    let mut order: Vec<i64> = (0..shape.rank() as i64).collect();
    if layout.kind == Layout::STRIDED && numbers.len() == order.len() {
        order.sort_by_key(|&axis| (numbers[axis as usize], shape.dims[axis as usize]));
    } else if layout.kind == Layout::TILED && layout.tile_ranks.length == 0 && is_permutation(numbers, &order) {
        order = numbers.to_vec();
    } else {
        return Err(Failure::new(Code::Unimplemented, "hloc's layouts are an order of the axes, without tiles"));
    }
    let (mut strides, mut stride) = (vec![0; shape.rank()], shape.element.bytes());
    for axis in order {
        strides[axis as usize] = stride;
        stride *= shape.dims[axis as usize];
    }
    if layout.kind == Layout::STRIDED && !same_strides(shape, &strides, numbers) {
        return Err(Failure::new(Code::Unimplemented, "hloc's layouts have no gaps"));
    }
    Ok(strides)
}

fn is_permutation(numbers: &[i64], sorted: &[i64]) -> bool {
    numbers.len() == sorted.len() && sorted.iter().all(|axis| numbers.contains(axis))
}

fn same_strides(shape: &Shape, one: &[i64], other: &[i64]) -> bool {
    shape.count() == 0 || (0..shape.rank()).all(|axis| shape.dims[axis] == 1 || one[axis] == other[axis])
}

pub fn ensure_row_major(layout: *const Versioned<Layout>, shape: &Shape) -> Result {
    match same_strides(shape, &strides_in(layout, shape)?, &dense_strides(shape)) {
        true => Ok(()),
        false => Err(Failure::new(Code::Unimplemented, "hloc's buffers are row-major")),
    }
}

unsafe fn copy(shape: &Shape, (from, from_strides): (*const u8, &[i64]), (to, to_strides): (*mut u8, &[i64])) {
    let axis =
        |axis: usize| Axis { size: shape.dims[axis], from_stride: from_strides[axis], to_stride: to_strides[axis] };
    unsafe { copy_strided(from, to, &(0..shape.rank()).map(axis).collect::<Vec<_>>(), shape.element.bytes()) }
}

unsafe fn copy_bytes(from: *const u8, to: *mut u8, length: i64) {
    unsafe { copy_strided(from, to, &[Axis { size: length, from_stride: 1, to_stride: 1 }], 1) }
}

fn from_host(request: &mut FromHost) -> Result {
    if request.element == TOKEN {
        (request.buffer, request.done) = (give(Buffer::token()?), STATELESS);
        return Ok(());
    }
    let shape = shape_of(request.element, request.dims)?;
    ensure_row_major(request.layout, &shape)?;
    let (dense, given) = (dense_strides(&shape), unsafe { request.byte_strides.get() });
    let strides = if given.is_empty() { &dense } else { given };
    if strides.len() != shape.rank() || request.data.is_null() && shape.count() > 0 {
        return Err(Failure::invalid(format!("a {shape} needs its data, and a stride for each axis or for none")));
    }
    let storage = Storage::new(shape.bytes() as usize)?;
    unsafe { copy(&shape, (request.data, strides), (storage.start(), &dense)) };
    if shape.element.is_bool() {
        // NumPy takes any other byte for true, and compiled code only 1.
        let flags = unsafe { std::slice::from_raw_parts_mut(storage.start(), shape.bytes() as usize) };
        flags.iter_mut().for_each(|flag| *flag = u8::from(*flag != 0));
    }
    (request.buffer, request.done) = (give(Buffer::new(shape, storage.into())), STATELESS);
    Ok(())
}

fn uninitialized(request: &mut CreateUninitialized) -> Result {
    let shape = shape_of(request.element, request.dims)?;
    ensure_row_major(request.layout, &shape)?;
    let storage = Storage::zeroed(shape.bytes() as usize)?;
    request.buffer = give(Buffer::new(shape, storage.into()));
    Ok(())
}

fn view(request: &mut CreateView) -> Result {
    let shape = shape_of(request.element, request.dims)?;
    ensure_row_major(request.layout, &shape)?;
    let (CreateView { data, release, context, .. }, alignment) = (*request, shape.element.real().bytes() as usize);
    if shape.count() > 0 && (data.is_null() || !data.addr().is_multiple_of(alignment)) {
        return Err(Failure::invalid(format!("a view of a {shape} needs data that is aligned to {alignment} bytes")));
    }
    let storage =
        Storage::lent(data, move || release.into_iter().for_each(|release| unsafe { release(data, context) }));
    request.buffer = give(Buffer::new(shape, storage.into()));
    Ok(())
}

fn to_host(request: &mut ToHost) -> Result {
    let buffer: &Buffer = unsafe { borrow(request.buffer)? };
    let (shape, bytes) = (&buffer.shape, buffer.bytes());
    if request.destination.is_null() {
        (request.length, request.done) = (bytes, STATELESS);
    } else if request.length < bytes {
        return Err(Failure::invalid(format!(
            "a {shape} takes {bytes} bytes, and there is room for {}",
            request.length
        )));
    } else {
        let layout = if buffer.is_token { std::ptr::null() } else { request.layout };
        let (shape, strides, to) = (shape.clone(), strides_in(layout, shape)?, request.destination as usize);
        let read = move |from| unsafe { copy(&shape, (from, &dense_strides(&shape)), (to as *mut u8, &strides)) };
        request.done = buffer.when_ready(read)?.into_handle();
    }
    Ok(())
}

fn raw_to_host(request: &mut RawToHost) -> Result {
    let buffer: &Buffer = unsafe { borrow(request.buffer)? };
    let (offset, length, size) = (request.offset, request.length, buffer.shape.bytes());
    if !(0..=size).contains(&offset) || !(0..=size - offset).contains(&length) || request.destination.is_null() {
        return Err(Failure::invalid(format!("cannot copy {length} bytes at {offset} from a buffer of {size}")));
    }
    let to = request.destination as usize;
    let read = move |from: *const u8| unsafe { copy_bytes(from.wrapping_add(offset as usize), to as *mut u8, length) };
    request.done = buffer.when_ready(read)?.into_handle();
    Ok(())
}

/// The host may write to a view, or through a pointer that it has taken, so a copy cannot share the storage.
fn duplicate(request: &mut Request<Handle, Handle>) -> Result {
    let buffer: &Buffer = unsafe { borrow(request.object)? };
    let (storage, bytes) = (Arc::new(Storage::new(buffer.bytes())?), buffer.shape.bytes());
    let copy = Buffer { is_token: buffer.is_token, ..Buffer::new(buffer.shape.clone(), storage.clone()) };
    request.answer =
        give(copy.once(buffer.when_ready(move |from| unsafe { copy_bytes(from, storage.start(), bytes) })?));
    Ok(())
}

pub fn register(all: &mut Functions) {
    all.set(CLIENT_BUFFER_FROM_HOST_BUFFER, from_host);
    all.set(CLIENT_CREATE_UNINITIALIZED_BUFFER, uninitialized);
    all.set(CLIENT_CREATE_VIEW_OF_DEVICE_BUFFER, view);
    all.set(BUFFER_TO_HOST_BUFFER, to_host);
    all.set(BUFFER_COPY_RAW_TO_HOST, raw_to_host);
    all.set(BUFFER_COPY_TO_DEVICE, duplicate);
    all.set(BUFFER_COPY_TO_MEMORY, duplicate);
    all.destroy::<Buffer>(BUFFER_DESTROY);
    all.set(BUFFER_DELETE, |handle| unsafe { borrow(*handle) }.map(Buffer::delete));
    all.answer(BUFFER_IS_DELETED, |buffer: &Buffer| buffer.holders().own.is_none());
    all.try_answer(
        BUFFER_ELEMENT_TYPE,
        |buffer: &Buffer| if buffer.is_token { Ok(TOKEN) } else { number_of(buffer.shape.element) },
    );
    all.answer(BUFFER_DIMENSIONS, Buffer::dims);
    all.answer(BUFFER_UNPADDED_DIMENSIONS, Buffer::dims);
    all.answer(BUFFER_DYNAMIC_DIMENSION_INDICES, |_: &Buffer| Span::default());
    all.answer(BUFFER_GET_MEMORY_LAYOUT, |buffer: &Buffer| Layout::untiled(&buffer.minor_to_major));
    all.answer(BUFFER_ON_DEVICE_SIZE_IN_BYTES, Buffer::bytes);
    all.answer(BUFFER_READY_EVENT, |buffer: &Buffer| buffer.ready.clone().into_handle());
    all.try_answer(BUFFER_UNSAFE_POINTER, Buffer::address);
    all.try_answer(BUFFER_OPAQUE_DEVICE_MEMORY_DATA_POINTER, Buffer::address);
    all.set(BUFFER_INCREASE_EXTERNAL_REFERENCE_COUNT, |handle| {
        let buffer: &Buffer = unsafe { borrow(*handle)? };
        buffer.storage().map(|storage| buffer.holders().external.push(storage))
    });
    all.set(BUFFER_DECREASE_EXTERNAL_REFERENCE_COUNT, |handle| {
        let released = unsafe { borrow::<Buffer>(*handle)? }.holders().external.pop();
        released.map(drop).ok_or_else(|| Failure::invalid("the buffer has no external reference"))
    });
}
