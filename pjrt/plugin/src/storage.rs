//! Aligned memory for arrays and scratch, and copies between layouts.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::{NonNull, copy_nonoverlapping};

use hloc_pjrt_api::Code;

use crate::edge::{Failure, Result};

/// Uninitialised at first, so it is only ever reached through its pointer.
pub struct Storage {
    start: NonNull<u8>,
    layout: Layout,
}

// It is written only before it is shared, or by its last owner.
unsafe impl Send for Storage {}
unsafe impl Sync for Storage {}

impl Storage {
    pub fn new(bytes: usize) -> Result<Self> {
        let allocate = || {
            let layout = Layout::from_size_align(bytes.max(1), 64).ok()?;
            Some(Self { start: NonNull::new(unsafe { alloc(layout) })?, layout })
        };
        allocate().ok_or_else(|| Failure::new(Code::ResourceExhausted, format!("cannot allocate {bytes} bytes")))
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        unsafe { dealloc(self.start(), self.layout) }
    }
}

/// One axis of a copy. Strides are in bytes.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: i64,
    pub from_stride: i64,
    pub to_stride: i64,
}

/// # Safety
/// Both arrays are there as `axes` describes them, and do not overlap.
pub unsafe fn copy_strided(from: *const u8, to: *mut u8, mut axes: &[Axis], mut run: i64) {
    if axes.iter().any(|axis| axis.size == 0) {
        return;
    }
    while let [outer @ .., last] = axes
        && (last.size == 1 || last.from_stride == run && last.to_stride == run)
    {
        (axes, run) = (outer, run * last.size);
    }
    unsafe { copy_runs(from, to, axes, run as usize) }
}

unsafe fn copy_runs(from: *const u8, to: *mut u8, axes: &[Axis], run: usize) {
    let Some((axis, inner)) = axes.split_first() else { return unsafe { copy_nonoverlapping(from, to, run) } };
    for index in 0..axis.size {
        let (from_offset, to_offset) = ((index * axis.from_stride) as isize, (index * axis.to_stride) as isize);
        unsafe { copy_runs(from.offset(from_offset), to.offset(to_offset), inner, run) }
    }
}
