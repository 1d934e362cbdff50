//! Safe calls into a plugin. Objects live until the process ends, which is soon.

use std::ffi::c_int;
use std::path::Path;
use std::ptr::null;

use anyhow::{Context, Result, bail, ensure};
use hloc_pjrt_api::arguments::*;
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Function, Handle, NULL, Named, NamedValue, RawFunction, Span, Table, Versioned, element_number};

#[derive(Clone, Copy)]
pub struct Plugin {
    functions: &'static [Option<RawFunction>],
}

/// An option of a client or a topology.
pub enum Setting {
    Text(&'static str, String),
    Integer(&'static str, i64),
    Boolean(&'static str, bool),
}

#[derive(Clone, Copy)]
pub struct Client {
    plugin: Plugin,
    handle: Handle,
}

pub struct Loaded {
    client: Client,
    handle: Handle,
}

pub struct Buffer {
    plugin: Plugin,
    handle: Handle,
}

fn named_values(settings: &[Setting]) -> Vec<NamedValue> {
    let value = |setting: &Setting| match setting {
        Setting::Text(name, text) => Named::text(name, text),
        Setting::Integer(name, integer) => Named::integer(name, *integer),
        Setting::Boolean(name, is_set) => Named::boolean(name, *is_set),
    };
    settings.iter().map(value).collect()
}

fn program(code: &[u8]) -> Versioned<Program> {
    Versioned::new(Program { code: Span::of(code), format: Span::of(b"mlir") })
}

impl Plugin {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the user chose this library as a plugin, and it is never unloaded.
        let functions = unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            let get = library.get::<unsafe extern "C" fn() -> *const Versioned<Table>>(b"GetPjrtApi");
            let table = get.ok().context("it is no PJRT plugin: it has no `GetPjrtApi`")?();
            ensure!(!table.is_null(), "its `GetPjrtApi` gave nothing");
            let [major, minor] = (*table).body.version.body;
            ensure!(major == 0, "it has version {major}.{minor} of the PJRT API, and hloc knows version 0");
            let first = (&raw const (*table).body.functions).cast::<Option<RawFunction>>();
            let count = (*table).size.saturating_sub(first.addr() - table.addr()) / size_of::<RawFunction>();
            std::slice::from_raw_parts(first, count)
        };
        let plugin = Self { functions };
        plugin.call(PLUGIN_INITIALIZE, ())?;
        Ok(plugin)
    }

    /// Returns the struct as the plugin left it, and the raw error.
    fn call_raw<T>(self, function: Function<T>, arguments: T) -> Result<(T, Handle)> {
        let raw = self.functions.get(function.index).copied().flatten();
        let raw = raw.with_context(|| format!("the plugin lacks the function {}", function.name))?;
        let mut arguments = Versioned::new(arguments);
        // SAFETY: `function` names this struct, and every caller in this file keeps what it points at alive.
        let error = unsafe { raw((&raw mut arguments).cast()) };
        Ok((arguments.body, error))
    }

    fn call<T>(self, function: Function<T>, arguments: T) -> Result<T> {
        let (arguments, error) = self.call_raw(function, arguments)?;
        if error.is_null() {
            return Ok(arguments);
        }
        let (message, _) = self.call_raw(ERROR_MESSAGE, Query { object: error, answer: Span::default() })?;
        // SAFETY: the error is never destroyed.
        bail!("{}", String::from_utf8_lossy(unsafe { message.answer.get() }).trim_end())
    }

    fn ask<T: Default>(self, function: Function<Query<T>>, object: Handle) -> Result<T> {
        Ok(self.call(function, Query { object, answer: T::default() })?.answer)
    }

    fn ask_list<T: Clone>(self, function: Function<Query<Span<T>>>, object: Handle) -> Result<Vec<T>> {
        // SAFETY: an answer lives as long as the object.
        Ok(unsafe { self.ask(function, object)?.get() }.to_vec())
    }

    fn wait(self, event: Handle) -> Result<()> {
        if !event.is_null() {
            self.call(EVENT_AWAIT, event)?;
        }
        Ok(())
    }

    fn serialize(self, executable: Handle) -> Result<Vec<u8>> {
        // SAFETY: the bytes are never freed.
        Ok(unsafe { self.ask(EXECUTABLE_SERIALIZE, executable)?.bytes.get() }.to_vec())
    }

    /// The newest StableHLO that the plugin says it reads.
    pub fn stablehlo_version(self) -> Result<Option<Vec<i64>>> {
        // SAFETY: a plugin's attributes live as long as it does, and a list of integers points at its members.
        unsafe {
            let mut attributes = self.call(PLUGIN_ATTRIBUTES, Span::default())?.get().iter().map(|value| value.body);
            let found =
                attributes.find(|one| one.kind == Named::INTEGERS && one.name.get() == b"stablehlo_current_version");
            Ok(found.map(|one| Span { data: one.value as *const i64, length: one.length }.get().to_vec()))
        }
    }

    /// Needs the devices to be present.
    pub fn client(self, settings: &[Setting]) -> Result<Client> {
        let options = named_values(settings);
        let created = self.call(CLIENT_CREATE, CreateClient { options: Span::of(&options), ..Default::default() })?;
        Ok(Client { plugin: self, handle: created.client })
    }

    /// Compiles for devices that need not be present, to the bytes that [`Client::load`] takes.
    pub fn compile_ahead(self, topology: &str, settings: &[Setting], code: &[u8], options: &[u8]) -> Result<Vec<u8>> {
        let values = named_values(settings);
        let request =
            CreateTopology { name: Span::of(topology.as_bytes()), options: Span::of(&values), topology: NULL };
        let topology = self.call(TOPOLOGY_CREATE, request).context("the plugin does not know this device")?.topology;
        let program = program(code);
        let request = CompileAhead { topology, program: &program, options: Span::of(options), ..Default::default() };
        self.serialize(self.call(COMPILE, request)?.executable)
    }
}

impl Client {
    pub fn compile(self, code: &[u8], options: &[u8]) -> Result<Loaded> {
        let program = program(code);
        let request = Compile { client: self.handle, program: &program, options: Span::of(options), loaded: NULL };
        Ok(Loaded { client: self, handle: self.plugin.call(CLIENT_COMPILE, request)?.loaded })
    }

    pub fn load(self, bytes: &[u8]) -> Result<Loaded> {
        let request = Load { client: self.handle, bytes: Span::of(bytes), ..Default::default() };
        Ok(Loaded { client: self, handle: self.plugin.call(EXECUTABLE_DESERIALIZE_AND_LOAD, request)?.loaded })
    }
}

impl Loaded {
    fn executable(&self) -> Result<Handle> {
        self.client.plugin.ask(LOADED_GET_EXECUTABLE, self.handle)
    }

    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.client.plugin.serialize(self.executable()?)
    }

    /// Copies a row-major array to one of the executable's devices. `element` is in MLIR's spelling.
    pub fn upload(&self, device: usize, element: &str, dims: &[i64], data: &[u8]) -> Result<Buffer> {
        let plugin = self.client.plugin;
        let devices = plugin.ask_list(LOADED_ADDRESSABLE_DEVICES, self.handle)?;
        let request = FromHost {
            client: self.client.handle,
            data: data.as_ptr(),
            element: element_number(element).with_context(|| format!("PJRT has no buffers of {element}"))? as c_int,
            dims: Span::of(dims),
            device: *devices
                .get(device)
                .with_context(|| format!("the executable has only {} devices here", devices.len()))?,
            ..Default::default()
        };
        let copied = plugin.call(CLIENT_BUFFER_FROM_HOST_BUFFER, request)?;
        plugin.wait(copied.done)?;
        Ok(Buffer { plugin, handle: copied.buffer })
    }

    /// Takes and gives one list for each device.
    pub fn execute(&self, inputs: &[Vec<Buffer>]) -> Result<Vec<Vec<Buffer>>> {
        let plugin = self.client.plugin;
        let sources: Vec<Vec<Handle>> = inputs.iter().map(|list| list.iter().map(|one| one.handle).collect()).collect();
        let mut targets = vec![vec![NULL; plugin.ask(EXECUTABLE_NUM_OUTPUTS, self.executable()?)?]; inputs.len()];
        let source_lists: Vec<_> = sources.iter().map(|list| list.as_ptr()).collect();
        let target_lists: Vec<_> = targets.iter_mut().map(|list| list.as_mut_ptr()).collect();
        let (options, mut done) = (Versioned::new(ExecuteOptions::default()), vec![NULL; inputs.len()]);
        let request = Execute {
            loaded: self.handle,
            options: &options,
            inputs: source_lists.as_ptr(),
            device_count: inputs.len(),
            input_count: inputs.first().map_or(0, Vec::len),
            outputs: target_lists.as_ptr(),
            done: done.as_mut_ptr(),
            device: NULL,
        };
        plugin.call(LOADED_EXECUTE, request)?;
        done.into_iter().try_for_each(|event| plugin.wait(event))?;
        Ok(targets.into_iter().map(|list| list.into_iter().map(|handle| Buffer { plugin, handle }).collect()).collect())
    }
}

impl Buffer {
    /// Fills `data` in row-major order, after checking that the buffer is what the caller takes it for.
    pub fn download(&self, element: &str, dims: &[i64], data: &mut [u8]) -> Result<()> {
        let actual = self.plugin.ask_list(BUFFER_DIMENSIONS, self.handle)?;
        ensure!(actual == dims, "a result has the shape {actual:?}, where {dims:?} was expected");
        let number = self.plugin.ask(BUFFER_ELEMENT_TYPE, self.handle)?;
        ensure!(Some(number) == element_number(element), "a result is not of the expected type, {element}");
        if data.is_empty() {
            return Ok(());
        }
        let minor_to_major: Vec<i64> = (0..dims.len() as i64).rev().collect();
        let layout = Layout::untiled(&minor_to_major);
        let layout = if dims.len() < 2 { null() } else { &raw const layout };
        let request =
            ToHost { buffer: self.handle, layout, destination: data.as_mut_ptr(), length: data.len(), done: NULL };
        self.plugin.wait(self.plugin.call(BUFFER_TO_HOST_BUFFER, request)?.done)
    }
}
