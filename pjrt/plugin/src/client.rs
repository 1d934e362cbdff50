//! The plugin itself, its clients, and their one device with its one memory.

use std::sync::{Arc, LazyLock, OnceLock};

use hloc::Pool;
use hloc_dialects::read::{NEWEST_VERSION, OLDEST_VERSION};
use hloc_pjrt_api::arguments::{Properties, Request};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Handle, Named, NamedValue, Span};

use crate::edge::{Failure, Functions, ONLY, Result, STATELESS, give, give_bytes};

pub const MEMORY_KIND_NAME: &[u8] = b"device";
const PLATFORM: Span<u8> = Span::of(b"hloc");
const PLATFORM_VERSION: Span<u8> = Span::of(concat!("hloc ", env!("CARGO_PKG_VERSION")).as_bytes());

/// Shared with the client's executables, which may outlive its handle.
pub type Client = Arc<Workers>;

pub struct Workers {
    pub threads: usize,
    pool: OnceLock<Option<Pool>>,
}

impl Workers {
    /// The option `threads`, else `HLOC_THREADS`, else every core.
    fn new(options: &[NamedValue]) -> Result<Self> {
        let is_threads = |option: &&NamedValue| unsafe { option.body.name.get() } == b"threads";
        let threads = match (options.iter().find(is_threads).map(|option| option.body), std::env::var("HLOC_THREADS")) {
            (Some(option), _) => (option.kind == Named::INTEGER).then_some(option.value as usize),
            (None, Ok(text)) => text.parse().ok(),
            (None, Err(_)) => Some(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(1024))),
        };
        let threads = threads.filter(|threads| (1..=1024).contains(threads));
        let threads = threads.ok_or_else(|| Failure::invalid("the number of threads must be from 1 to 1024"))?;
        Ok(Self { threads, pool: OnceLock::new() })
    }

    /// Started by the first program that has use for it.
    pub fn pool(&self) -> Option<&Pool> {
        self.pool.get_or_init(|| (self.threads > 1).then(|| Pool::new(self.threads).ok()).flatten()).as_ref()
    }
}

struct Attributes([NamedValue; 2]);

// They point only at data that lives, unchanged, as long as the process.
unsafe impl Send for Attributes {}
unsafe impl Sync for Attributes {}

static ATTRIBUTES: LazyLock<Attributes> = LazyLock::new(|| {
    let version = |name, parts: [u32; 3]| Named::integers(name, parts.map(i64::from).to_vec().leak());
    Attributes([
        version("stablehlo_current_version", NEWEST_VERSION),
        version("stablehlo_minimum_version", OLDEST_VERSION),
    ])
});

fn look_up(request: &mut Request<i32, Handle>) -> Result {
    if request.argument != 0 {
        return Err(Failure::invalid(format!("there is no device {}: hloc has only device 0", request.argument)));
    }
    request.answer = STATELESS;
    Ok(())
}

pub fn register(all: &mut Functions) {
    all.set(PLUGIN_INITIALIZE, |_| Ok(()));
    all.set(PLUGIN_ATTRIBUTES, |attributes| {
        *attributes = Span::of(&ATTRIBUTES.0);
        Ok(())
    });
    all.set(CLIENT_CREATE, |request| {
        request.client = give(Client::new(Workers::new(unsafe { request.options.get() })?));
        Ok(())
    });
    all.destroy::<Client>(CLIENT_DESTROY);
    all.set(CLIENT_LOOKUP_DEVICE, look_up);
    all.set(CLIENT_LOOKUP_ADDRESSABLE_DEVICE, look_up);
    all.set(CLIENT_DEFAULT_DEVICE_ASSIGNMENT, |request| {
        if (request.replicas, request.partitions) != (1, 1) || request.length == 0 || request.devices.is_null() {
            return Err(Failure::invalid("hloc has one device, so it assigns one replica and one partition"));
        }
        unsafe { request.devices.write(0) };
        Ok(())
    });
    register_device(all);
}

/// Answers that are the same for every client.
fn register_device(all: &mut Functions) {
    macro_rules! constant {
        ($($($function:ident)* => $answer:expr,)*) => { $($(all.answer($function, |_: &()| $answer);)*)* };
    }
    constant! {
        CLIENT_PLATFORM_NAME TOPOLOGY_PLATFORM_NAME DESCRIPTION_KIND => PLATFORM,
        CLIENT_PLATFORM_VERSION TOPOLOGY_PLATFORM_VERSION => PLATFORM_VERSION,
        CLIENT_PROCESS_INDEX DESCRIPTION_ID DESCRIPTION_PROCESS_INDEX DEVICE_LOCAL_HARDWARE_ID MEMORY_ID MEMORY_KIND_ID => 0,
        CLIENT_DEVICES CLIENT_ADDRESSABLE_DEVICES CLIENT_ADDRESSABLE_MEMORIES DEVICE_ADDRESSABLE_MEMORIES => ONLY,
        MEMORY_ADDRESSABLE_BY_DEVICES TOPOLOGY_GET_DEVICE_DESCRIPTIONS LOADED_ADDRESSABLE_DEVICES => ONLY,
        CLIENT_TOPOLOGY DEVICE_GET_DESCRIPTION DEVICE_DEFAULT_MEMORY BUFFER_DEVICE BUFFER_MEMORY => STATELESS,
        DEVICE_IS_ADDRESSABLE BUFFER_IS_ON_CPU => true,
        DEVICE_MEMORY_STATS => crate::storage::statistics(),
        DESCRIPTION_ATTRIBUTES => Properties::default(),
        TOPOLOGY_ATTRIBUTES => Span::default(),
        TOPOLOGY_SERIALIZE => give_bytes(topology_identity()),
        DESCRIPTION_DEBUG_STRING => Span::of(b"hloc:0"),
        DESCRIPTION_TO_STRING => Span::of(b"HlocDevice(id=0)"),
        MEMORY_KIND => Span::of(MEMORY_KIND_NAME),
        MEMORY_DEBUG_STRING MEMORY_TO_STRING => Span::of(b"HlocMemory(id=0)"),
    }
    all.set(TOPOLOGY_DESTROY, |_| Ok(()));
    all.set(EXECUTE_CONTEXT_CREATE, |context| {
        *context = STATELESS;
        Ok(())
    });
    all.set(EXECUTE_CONTEXT_DESTROY, |_| Ok(()));
}

/// Hosts key their caches of executables by this, so it names the CPU.
fn topology_identity() -> Vec<u8> {
    format!("{:?}", hloc::target::Machine::new(None, None).ok()).into_bytes()
}
