//! The C boundary: argument structs of any version, handles, errors and panics.

use std::ffi::{c_int, c_void};
use std::mem::{size_of, zeroed};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::copy_nonoverlapping;

use hloc_pjrt_api::arguments::{Owned, Query};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Code, Function, Handle, NULL, Span, Table, VERSION, Versioned};

#[derive(Clone)]
pub struct Failure {
    pub code: c_int,
    pub message: String,
}

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code: code as c_int, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::invalid(format!("{error:#}"))
    }
}

pub struct Functions(pub Table);

/// The caller's struct, cut or padded with zeros to the size that hloc knows.
///
/// # Safety
/// `raw` points at as many bytes as its first field says, and all zeros is a valid `T`.
pub unsafe fn read_versioned<T>(raw: *const Versioned<T>) -> Versioned<T> {
    unsafe {
        let mut known: Versioned<T> = zeroed();
        copy_nonoverlapping(raw.cast::<u8>(), (&raw mut known).cast(), (*raw).size.min(size_of::<Versioned<T>>()));
        known
    }
}

unsafe extern "C" fn enter<T, F: Fn(&mut T) -> Result + Copy>(raw: *mut c_void) -> Handle {
    let call = || {
        if raw.is_null() {
            return Err(Failure::invalid("the arguments are a null pointer"));
        }
        // SAFETY: `set` takes only closures of no size, so any value of `F` is that closure.
        let (body, mut arguments) = unsafe { (zeroed::<F>(), read_versioned::<T>(raw.cast())) };
        let size = arguments.size.min(size_of::<Versioned<T>>());
        if size < size_of::<Versioned<()>>() {
            return Err(Failure::invalid("`struct_size` is not set"));
        }
        body(&mut arguments.body)?;
        unsafe { copy_nonoverlapping((&raw const arguments).cast::<u8>(), raw.cast(), size) };
        Ok(())
    };
    catching(call).map_or_else(give, |()| NULL)
}

/// Turns a panic into a failure.
pub fn catching(work: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::new(Code::Internal, format!("hloc failed, which is a bug in it: {}", cause.unwrap_or("a panic"))))
    })
}

unsafe extern "C" fn unimplemented(_: *mut c_void) -> Handle {
    give(Failure::new(Code::Unimplemented, "hloc's plugin does not implement this function"))
}

impl Functions {
    /// With errors, and every other function unimplemented.
    pub fn new() -> Self {
        let mut all = Self(Table { version: Versioned::new(VERSION), functions: [Some(unimplemented); COUNT] });
        all.destroy::<Failure>(ERROR_DESTROY);
        all.answer(ERROR_MESSAGE, |failure: &Failure| Span::of(failure.message.as_bytes()));
        all.answer(ERROR_GET_CODE, |failure: &Failure| failure.code);
        all
    }

    pub fn set<T, F: Fn(&mut T) -> Result + Copy>(&mut self, function: Function<T>, _body: F) {
        const { assert!(size_of::<F>() == 0, "a C function captures nothing") };
        self.0.functions[function.index] = Some(enter::<T, F>);
    }

    pub fn try_answer<O, T>(&mut self, function: Function<Query<T>>, answer: impl Fn(&O) -> Result<T> + Copy) {
        self.set(function, move |query| answer(unsafe { borrow(query.object)? }).map(|answer| query.answer = answer));
    }

    pub fn answer<O, T>(&mut self, function: Function<Query<T>>, answer: impl Fn(&O) -> T + Copy) {
        self.try_answer(function, move |object| Ok(answer(object)));
    }

    pub fn destroy<O>(&mut self, function: Function<Handle>) {
        self.set(function, |handle| {
            unsafe { free::<O>(*handle) };
            Ok(())
        });
    }
}

/// Hands an object to the caller, who will destroy it.
pub fn give<O>(object: O) -> Handle {
    Box::into_raw(Box::new(object)).cast()
}

/// # Safety
/// `handle` is null, or came from [`give`] with this type and has not been freed.
pub unsafe fn borrow<'a, O>(handle: Handle) -> Result<&'a O> {
    unsafe { handle.cast::<O>().as_ref() }.ok_or_else(|| Failure::invalid("a handle is null"))
}

/// # Safety
/// As for [`borrow`].
pub unsafe extern "C" fn free<O>(handle: Handle) {
    if !handle.is_null() {
        drop(unsafe { Box::from_raw(handle.cast::<O>()) });
    }
}

pub fn give_bytes(bytes: Vec<u8>) -> Owned {
    Owned { bytes: Span::of(&bytes), owner: give(bytes), free: Some(free::<Vec<u8>>) }
}

/// The handle of an object that has no state: the device, its memory, or an event that has succeeded.
pub const STATELESS: Handle = std::ptr::without_provenance_mut(64);

/// The one device, memory or description, as a list.
pub const ONLY: Span<Handle> = Span::of(&[STATELESS]);
