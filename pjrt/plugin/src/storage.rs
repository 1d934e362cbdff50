//! Aligned memory for arrays and scratch, and copies between layouts.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use hloc_pjrt_api::Code;
use hloc_pjrt_api::arguments::{MemoryStatistics, Statistic};

use crate::edge::{Failure, Result};

static BYTES_IN_USE: AtomicI64 = AtomicI64::new(0);
static PEAK_BYTES: AtomicI64 = AtomicI64::new(0);

/// Uninitialised at first, so it is only ever reached through its pointer.
pub struct Storage {
    start: *mut u8,
    owner: Owner,
}

enum Owner {
    Plugin(Layout),
    /// With the call that gives it back.
    Host(Box<dyn Fn()>),
}

// It is written only before its buffer is ready, or by its last owner. A host's callback may come from any thread.
unsafe impl Send for Storage {}
unsafe impl Sync for Storage {}

impl Storage {
    pub fn new(bytes: usize) -> Result<Self> {
        let allocate = || {
            let layout = Layout::from_size_align(bytes.max(1), 64).ok()?;
            let start = Some(unsafe { alloc(layout) }).filter(|start| !start.is_null())?;
            let size = layout.size() as i64;
            PEAK_BYTES.fetch_max(BYTES_IN_USE.fetch_add(size, Relaxed) + size, Relaxed);
            Some(Self { start, owner: Owner::Plugin(layout) })
        };
        allocate().ok_or_else(|| Failure::new(Code::ResourceExhausted, format!("cannot allocate {bytes} bytes")))
    }

    pub fn zeroed(bytes: usize) -> Result<Self> {
        Self::new(bytes).inspect(|storage| unsafe { storage.start.write_bytes(0, bytes) })
    }

    /// The host's memory, which the plugin never writes.
    pub fn lent(start: *mut u8, release: impl Fn() + 'static) -> Self {
        Self { start, owner: Owner::Host(Box::new(release)) }
    }

    pub fn is_lent(&self) -> bool {
        matches!(self.owner, Owner::Host(_))
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match &self.owner {
            Owner::Plugin(layout) => {
                BYTES_IN_USE.fetch_sub(layout.size() as i64, Relaxed);
                unsafe { dealloc(self.start, *layout) }
            }
            Owner::Host(release) => release(),
        }
    }
}

/// Of all clients' buffers and scratch.
pub fn statistics() -> MemoryStatistics {
    let known = |value| Statistic { value, is_set: true };
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    MemoryStatistics {
        in_use: BYTES_IN_USE.load(Relaxed),
        peak: known(PEAK_BYTES.load(Relaxed)),
        limit: known(physical),
        ..MemoryStatistics::default()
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
