//! The structs that the API's functions take, without their [`Versioned`] heads. All zeros is a valid value of each.

use std::ffi::{c_int, c_void};

use crate::{Handle, NamedValue, Span, Versioned};

/// One object, and what the plugin answers about it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Query<T> {
    pub object: Handle,
    pub answer: T,
}

/// The same with one more argument.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Request<A, T> {
    pub object: Handle,
    pub argument: A,
    pub answer: T,
}

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $($(#[$field_doc])* pub $field: $ty),* }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers, raw pointers and optional functions.
                unsafe { std::mem::zeroed() }
            }
        }
    )*};
}

structs! {
    /// A list whose count comes first.
    Properties {
        length: usize,
        data: *const NamedValue,
    }

    /// Bytes that the caller frees by calling `free(owner)`.
    Owned {
        bytes: Span<u8>,
        owner: Handle,
        free: Option<unsafe extern "C" fn(Handle)>,
    }

    Callback {
        function: Option<unsafe extern "C" fn(error: Handle, context: *mut c_void)>,
        context: *mut c_void,
    }

    CreateClient {
        options: Span<NamedValue>,
        /// Callbacks and their contexts, for clients that span several hosts.
        key_value_store: [usize; 4],
        client: Handle,
        more_key_value_store: [usize; 2],
    }

    Program {
        code: Span<u8>,
        format: Span<u8>,
    }

    /// Through a client, which also loads the executable.
    Compile {
        client: Handle,
        program: *const Versioned<Program>,
        /// XLA's `CompileOptionsProto`.
        options: Span<u8>,
        loaded: Handle,
    }

    /// For a topology, whose devices need not be present.
    CompileAhead {
        topology: Handle,
        program: *const Versioned<Program>,
        options: Span<u8>,
        client: Handle,
        executable: Handle,
    }

    CreateTopology {
        name: Span<u8>,
        options: Span<NamedValue>,
        topology: Handle,
    }

    AssignDevices {
        client: Handle,
        replicas: c_int,
        partitions: c_int,
        length: usize,
        devices: *mut c_int,
    }

    Load {
        client: Handle,
        bytes: Span<u8>,
        loaded: Handle,
        options: Span<u8>,
    }

    /// An order of axes with tiles, or byte strides.
    Layout {
        inner_size: usize,
        inner_extensions: *const c_void,
        /// The axes from minor to major, or the strides.
        numbers: Span<i64>,
        tile_dims: *const i64,
        tile_ranks: Span<usize>,
        kind: c_int,
    }

    FromHost {
        client: Handle,
        data: *const u8,
        element: c_int,
        dims: Span<i64>,
        byte_strides: Span<i64>,
        /// 0 lends `data` for this call only.
        lending: c_int,
        device: Handle,
        memory: Handle,
        layout: *const Versioned<Layout>,
        done: Handle,
        buffer: Handle,
    }

    CreateUninitialized {
        client: Handle,
        dims: Span<i64>,
        element: c_int,
        layout: *const Versioned<Layout>,
        device: Handle,
        memory: Handle,
        buffer: Handle,
    }

    /// Of memory that stays the caller's, until `release(data, context)` is called.
    CreateView {
        client: Handle,
        data: *mut u8,
        dims: Span<i64>,
        element: c_int,
        layout: *const Versioned<Layout>,
        device: Handle,
        release: Option<unsafe extern "C" fn(data: *mut u8, context: *mut c_void)>,
        context: *mut c_void,
        stream: isize,
        buffer: Handle,
        memory: Handle,
    }

    ShapeSpec {
        dims: Span<i64>,
        element: c_int,
    }

    CreateTransfers {
        client: Handle,
        shapes: Span<Versioned<ShapeSpec>>,
        layouts: Span<*const Versioned<Layout>>,
        memory: Handle,
        transfers: Handle,
    }

    Transfer {
        transfers: Handle,
        index: c_int,
        data: *const u8,
        offset: i64,
        length: i64,
        is_last: bool,
        done: Handle,
    }

    FailTransfer {
        transfers: Handle,
        index: c_int,
        code: c_int,
        message: Span<u8>,
    }

    Statistic {
        value: i64,
        is_set: bool,
    }

    /// In bytes.
    MemoryStatistics {
        in_use: i64,
        peak: Statistic,
        allocations: [Statistic; 2],
        limit: Statistic,
        pools: [Statistic; 6],
    }

    /// With a null `destination`, asks for the `length`.
    ToHost {
        buffer: Handle,
        layout: *const Versioned<Layout>,
        destination: *mut u8,
        length: usize,
        done: Handle,
    }

    RawToHost {
        buffer: Handle,
        destination: *mut u8,
        offset: i64,
        length: i64,
        done: Handle,
    }

    ExecuteOptions {
        host_callbacks: [usize; 4],
        launch: c_int,
        not_donated: Span<i64>,
        context: Handle,
        call_location: *const u8,
        tasks: [usize; 3],
    }

    /// `inputs`, `outputs` and `done` have one member for each device.
    Execute {
        loaded: Handle,
        options: *const Versioned<ExecuteOptions>,
        inputs: *const *const Handle,
        device_count: usize,
        input_count: usize,
        outputs: *const *mut Handle,
        done: *mut Handle,
        device: Handle,
    }

    /// One list for each output, laid end to end.
    Dimensions {
        count: usize,
        dims: *const i64,
        ranks: *const usize,
    }

    Texts {
        count: usize,
        texts: *const *const u8,
        lengths: *const usize,
    }

    /// In bytes.
    MemoryUse {
        code: i64,
        inputs: i64,
        outputs: i64,
        aliased: i64,
        scratch: i64,
        on_host: [i64; 5],
        peak: i64,
    }
}

impl Layout {
    pub const TILED: c_int = 0;
    pub const STRIDED: c_int = 1;

    pub fn untiled(minor_to_major: &[i64]) -> Versioned<Self> {
        let inner_size = std::mem::offset_of!(Self, kind);
        Versioned::new(Self { inner_size, numbers: Span::of(minor_to_major), ..Self::default() })
    }
}
