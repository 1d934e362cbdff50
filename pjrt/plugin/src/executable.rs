//! Compiling, loading, describing and running executables.

use std::ffi::c_int;
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use hloc::device::format;
use hloc::interface::{EntryPoint, Slot};
use hloc::target::Machine;
use hloc::{Options, Source};
use hloc_dialects::ir::{Element, Shape};
use hloc_pjrt_api::arguments::{Compile, Dimensions, Execute, Load, MemoryUse, Properties, Texts};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Code, Handle, Span};

use crate::buffer::{Buffer, number_of};
use crate::client::{Client, MEMORY_KIND_NAME};
use crate::edge::{Failure, Functions, Result, STATELESS, borrow, give, give_bytes, read_versioned};
use crate::storage::Storage;

/// XLA's `DeviceAssignmentProto` for one replica and one partition, on device 0.
const ASSIGNMENT: [u8; 9] = [0x08, 1, 0x10, 1, 0x1a, 3, 0x0a, 1, 0];

type Executable = Arc<Program>;

struct Loaded {
    program: Executable,
    is_deleted: AtomicBool,
}

struct Program {
    client: Client,
    code: hloc::Executable,
    serialized: Vec<u8>,
    fingerprint: String,
    outputs: OutputLists,
    /// Blocks that no call is using. There are as many as there have been calls at once.
    idle_scratch: Mutex<Vec<Storage>>,
}

/// The outputs' types, in the arrays that the API hands out.
struct OutputLists {
    elements: Vec<c_int>,
    dims: Vec<i64>,
    ranks: Vec<usize>,
    memory_kinds: Vec<usize>,
    memory_kind_lengths: Vec<usize>,
}

impl OutputLists {
    fn new(slots: &[Slot]) -> Result<Self> {
        Ok(Self {
            elements: slots.iter().map(|slot| number_of(slot.element)).collect::<Result<_>>()?,
            dims: slots.iter().flat_map(|slot| slot.dims.clone()).collect(),
            ranks: slots.iter().map(|slot| slot.dims.len()).collect(),
            memory_kinds: vec![MEMORY_KIND_NAME.as_ptr() as usize; slots.len()],
            memory_kind_lengths: vec![MEMORY_KIND_NAME.len(); slots.len()],
        })
    }
}

fn load_bytes(client: &Client, serialized: Vec<u8>) -> Result<Handle> {
    let stored = format::decode(&serialized)?;
    let fingerprint = stored.checksum.clone();
    let code = hloc::with_big_stack(|| hloc::Executable::load(stored.object, stored.interface));
    let code = code.map_err(|error| Failure::new(Code::FailedPrecondition, format!("{error:#}")))?;
    let outputs = OutputLists::new(&code.entry().outputs)?;
    let program =
        Program { client: client.clone(), code, serialized, fingerprint, outputs, idle_scratch: Mutex::default() };
    Ok(give(Loaded { program: program.into(), is_deleted: false.into() }))
}

fn load(request: &mut Load) -> Result {
    request.loaded = load_bytes(unsafe { borrow(request.client)? }, unsafe { request.bytes.get() }.to_vec())?;
    Ok(())
}

/// The options say how to spread a program over devices and tune XLA, so none of them applies.
fn compile(request: &mut Compile) -> Result {
    let client: &Client = unsafe { borrow(request.client)? };
    let program =
        unsafe { request.program.as_ref() }.ok_or_else(|| Failure::invalid("the program is a null pointer"))?.body;
    let (format, code) = unsafe { (program.format.get(), program.code.get()) };
    if format != b"mlir" {
        let message = format!("hloc compiles the format `mlir`, not `{}`", format.escape_ascii());
        return Err(Failure::new(Code::Unimplemented, message));
    }
    let serialized = hloc::with_big_stack(|| {
        let mut options = Options::new(Machine::new(None, None)?);
        options.max_threads = options.max_threads.max(client.threads as u32);
        format::encode(&hloc::compile(Source { name: "<program>".into(), bytes: code.into() }, &options)?)
    });
    request.loaded = load_bytes(client, serialized?)?;
    Ok(())
}

fn fresh_seed() -> Result<Buffer> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let storage = Storage::new(size_of::<u64>())?;
    unsafe { storage.start().cast::<u64>().write(NEXT.fetch_add(1, Relaxed)) };
    Ok(Buffer::new(Shape::scalar(Element::U64), storage.into()))
}

impl Program {
    fn entry(&self) -> &EntryPoint {
        self.code.entry()
    }

    fn check_inputs(&self, inputs: &[&Buffer]) -> Result {
        let slots = &self.entry().inputs;
        if inputs.len() != slots.len() {
            return Err(Failure::invalid(format!("the program takes {} inputs, not {}", slots.len(), inputs.len())));
        }
        let differs = |&index: &usize| {
            (slots[index].element, &slots[index].dims) != (inputs[index].shape.element, &inputs[index].shape.dims)
        };
        (0..slots.len()).find(differs).map_or(Ok(()), |index| {
            Err(Failure::invalid(format!(
                "input {index} must be {}, not {}",
                slots[index].shape(),
                inputs[index].shape
            )))
        })
    }

    fn run(&self, inputs: &[&Buffer], not_donated: &[i64]) -> Result<Vec<Buffer>> {
        let entry = self.entry();
        // Hosts know nothing of the input that hloc adds for `stablehlo.rng`.
        if entry.is_seeded && inputs.len() + 1 == entry.inputs.len() {
            return self.run(&[inputs, &[&fresh_seed()?]].concat(), not_donated);
        }
        self.check_inputs(inputs)?;
        let mut sources = inputs.iter().map(|input| input.storage()).collect::<Result<Vec<_>>>()?;
        let mut targets = vec![None; entry.outputs.len()];
        for alias in entry.aliases.iter().filter(|alias| !not_donated.contains(&(alias.input as i64))) {
            inputs[alias.input].delete();
            // Storage that is also another input, or that the host or another call can see, is left as it is.
            if Arc::get_mut(&mut sources[alias.input]).is_some() {
                targets[alias.output] = Some(sources[alias.input].clone());
            }
        }
        let place =
            |(donated, slot): (Option<_>, &Slot)| donated.map_or_else(|| Storage::new(slot.bytes()).map(Arc::new), Ok);
        let targets = targets.into_iter().zip(&entry.outputs).map(place).collect::<Result<Vec<_>>>()?;

        let idle = || self.idle_scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let scratch = reused.map_or_else(|| Storage::new(entry.scratch_bytes as usize), Ok)?;
        let from: Vec<_> = sources.iter().map(|source| source.start().cast_const()).collect();
        let to: Vec<_> = targets.iter().map(|target| target.start()).collect();
        let pool = self.code.interface.uses_pool.then(|| self.client.pool()).flatten();
        let status = unsafe { self.code.call(&from, &to, scratch.start(), pool) };
        idle().push(scratch);
        if status != 0 {
            return Err(Failure::new(Code::Internal, format!("the program {}", hloc::status::describe(status))));
        }
        Ok(entry.outputs.iter().zip(targets).map(|(slot, storage)| Buffer::new(slot.shape(), storage)).collect())
    }

    fn memory_use(&self) -> MemoryUse {
        let (entry, code) = (self.entry(), self.serialized.len() as i64);
        let [inputs, outputs] =
            [&entry.inputs, &entry.outputs].map(|slots| slots.iter().map(|slot| slot.bytes() as i64).sum());
        let aliased = entry.aliases.iter().map(|alias| entry.inputs[alias.input].bytes() as i64).sum();
        let scratch = entry.scratch_bytes as i64;
        MemoryUse {
            code,
            inputs,
            outputs,
            aliased,
            scratch,
            on_host: [0; 5],
            peak: inputs + outputs - aliased + scratch,
        }
    }
}

fn execute(request: &mut Execute) -> Result {
    let loaded: &Loaded = unsafe { borrow(request.loaded)? };
    if loaded.is_deleted.load(Relaxed) {
        return Err(Failure::new(Code::FailedPrecondition, "the executable has been deleted"));
    }
    if request.device_count != 1 {
        return Err(Failure::invalid(format!("hloc runs on one device, not {}", request.device_count)));
    }
    let (sources, targets) = unsafe { (request.inputs.as_ref(), request.outputs.as_ref()) };
    let sources = unsafe { Span { data: sources.copied().unwrap_or_default(), length: request.input_count }.get() };
    let inputs = sources.iter().map(|&handle| unsafe { borrow(handle) }).collect::<Result<Vec<&Buffer>>>()?;
    let targets = targets.copied().filter(|list| !list.is_null());
    if targets.is_none() && !loaded.program.entry().outputs.is_empty() {
        return Err(Failure::invalid("the list of outputs is a null pointer"));
    }
    let options = (!request.options.is_null()).then(|| unsafe { read_versioned(request.options) }.body);
    let outputs = loaded.program.run(&inputs, unsafe { options.unwrap_or_default().not_donated.get() })?;
    let handles: Vec<Handle> = outputs.into_iter().map(give).collect();
    if let Some(targets) = targets {
        unsafe { copy_nonoverlapping(handles.as_ptr(), targets, handles.len()) };
    }
    if let Some(done) = unsafe { request.done.as_mut() } {
        *done = STATELESS;
    }
    Ok(())
}

pub fn register(all: &mut Functions) {
    all.set(CLIENT_COMPILE, compile);
    all.set(EXECUTABLE_DESERIALIZE_AND_LOAD, load);
    all.set(LOADED_EXECUTE, execute);
    all.destroy::<Loaded>(LOADED_DESTROY);
    all.set(LOADED_DELETE, |handle| {
        unsafe { borrow::<Loaded>(*handle) }.map(|loaded| loaded.is_deleted.store(true, Relaxed))
    });
    all.answer(LOADED_IS_DELETED, |loaded: &Loaded| loaded.is_deleted.load(Relaxed));
    all.answer(LOADED_GET_EXECUTABLE, |loaded: &Loaded| give(loaded.program.clone()));
    all.answer(LOADED_FINGERPRINT, |loaded: &Loaded| Span::of(loaded.program.fingerprint.as_bytes()));
    all.answer(LOADED_GET_DEVICE_ASSIGNMENT, |_: &Loaded| give_bytes(ASSIGNMENT.to_vec()));

    all.destroy::<Executable>(EXECUTABLE_DESTROY);
    all.answer(EXECUTABLE_NAME, |program: &Executable| Span::of(program.entry().name.as_bytes()));
    all.answer(EXECUTABLE_FINGERPRINT, |program: &Executable| Span::of(program.fingerprint.as_bytes()));
    all.answer(EXECUTABLE_SERIALIZE, |program: &Executable| give_bytes(program.serialized.clone()));
    all.answer(EXECUTABLE_NUM_REPLICAS, |_: &Executable| 1);
    all.answer(EXECUTABLE_NUM_PARTITIONS, |_: &Executable| 1);
    all.answer(EXECUTABLE_NUM_OUTPUTS, |program: &Executable| program.entry().outputs.len());
    all.answer(EXECUTABLE_SIZE_OF_GENERATED_CODE_IN_BYTES, |program: &Executable| program.memory_use().code);
    all.answer(EXECUTABLE_GET_COMPILED_MEMORY_STATS, |program: &Executable| program.memory_use());
    all.answer(EXECUTABLE_GET_COST_ANALYSIS, |_: &Executable| Properties::default());
    all.answer(EXECUTABLE_OUTPUT_ELEMENT_TYPES, |program: &Executable| Span::of(&program.outputs.elements));
    all.answer(EXECUTABLE_OUTPUT_DIMENSIONS, |program: &Executable| {
        let OutputLists { dims, ranks, .. } = &program.outputs;
        Dimensions { count: ranks.len(), dims: dims.as_ptr(), ranks: ranks.as_ptr() }
    });
    all.answer(EXECUTABLE_OUTPUT_MEMORY_KINDS, |program: &Executable| {
        let OutputLists { memory_kinds, memory_kind_lengths, .. } = &program.outputs;
        Texts { count: memory_kinds.len(), texts: memory_kinds.as_ptr().cast(), lengths: memory_kind_lengths.as_ptr() }
    });
}
