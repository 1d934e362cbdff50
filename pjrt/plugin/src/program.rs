//! Loaded machine code, what hosts ask about it, and one call of it.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hloc::device::hosting::{Hosting, with_tokens};
use hloc::device::{Device, Portable, Vendor, format};
use hloc::interface::{EntryPoint, Slot};
use hloc::target::Machine;
use hloc::{Options, Source};
use hloc_dialects::ir::{Element, Shape};
use hloc_pjrt_api::arguments::MemoryUse;
use hloc_pjrt_api::{Code, Named, NamedValue, TOKEN};

use crate::buffer::{Buffer, number_of};
use crate::client::{Client, MEMORY_KIND_NAME};
use crate::edge::{Failure, Result};
use crate::event::Event;
use crate::storage::Storage;

/// A module over this size is mostly weights, which the machine code holds already.
const MOST_KEPT_SOURCE_BYTES: usize = 16 << 20;

pub struct Program {
    client: Client,
    code: hloc::Executable,
    hosting: Hosting,
    source: Option<Vec<u8>>,
    optimized: OnceLock<String>,
    pub serialized: Vec<u8>,
    pub fingerprint: String,
    pub outputs: OutputLists,
    pub costs: Costs,
    /// Blocks that no call is using. There are as many as there have been calls at once.
    idle_scratch: Mutex<Vec<Storage>>,
}

/// The outputs' types, in the arrays that the API hands out.
pub struct OutputLists {
    pub elements: Vec<c_int>,
    pub dims: Vec<i64>,
    pub ranks: Vec<usize>,
    pub memory_kinds: Vec<usize>,
    pub memory_kind_lengths: Vec<usize>,
}

impl OutputLists {
    fn new(slots: &[Option<&Slot>]) -> Result<Self> {
        let element = |slot: &Option<&Slot>| slot.map_or(Ok(TOKEN), |slot| number_of(slot.element));
        Ok(Self {
            elements: slots.iter().map(element).collect::<Result<_>>()?,
            dims: slots.iter().flatten().flat_map(|slot| slot.dims.clone()).collect(),
            ranks: slots.iter().map(|slot| slot.map_or(0, |slot| slot.dims.len())).collect(),
            memory_kinds: vec![MEMORY_KIND_NAME.as_ptr() as usize; slots.len()],
            memory_kind_lengths: vec![MEMORY_KIND_NAME.len(); slots.len()],
        })
    }
}

/// Under XLA's names.
pub struct Costs(pub Vec<NamedValue>);

// They point only at static names.
unsafe impl Send for Costs {}
unsafe impl Sync for Costs {}

impl Costs {
    fn new(entry: &EntryPoint, hosting: &Hosting) -> Self {
        let bytes: f32 = entry.inputs.iter().chain(&entry.outputs).map(|slot| slot.bytes() as f32).sum();
        let flops = hosting.flops.map(|flops| Named::float("flops", flops as f32));
        Self(flops.into_iter().chain([Named::float("bytes accessed", bytes)]).collect())
    }
}

fn source_of(code: &[u8]) -> Source<'_> {
    Source { name: "<program>".into(), bytes: code.into() }
}

fn fresh_seed() -> Result<Buffer> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let storage = Storage::new(size_of::<u64>())?;
    unsafe { storage.start().cast::<u64>().write(NEXT.fetch_add(1, Relaxed)) };
    Ok(Buffer::new(Shape::scalar(Element::U64), storage.into()))
}

impl Program {
    pub fn compile(client: &Client, code: &[u8]) -> Result<Self> {
        let serialized = hloc::with_big_stack(|| {
            let mut options = Options::new(Machine::new(None, None)?);
            options.max_threads = options.max_threads.max(client.threads as u32);
            let (artifact, hosting) = Hosting::compile(source_of(code), &options)?;
            format::encode(&artifact, &hosting)
        });
        let source = (code.len() <= MOST_KEPT_SOURCE_BYTES).then(|| code.to_vec());
        Ok(Self { source, ..Self::load(client, serialized?)? })
    }

    pub fn load(client: &Client, serialized: Vec<u8>) -> Result<Self> {
        let format::Decoded { interface, hosting, object, checksum } = format::decode(&serialized)?;
        if interface.entries.iter().any(|entry| entry.varies()) {
            return Err(Failure::new(
                Code::Unimplemented,
                "this executable takes sizes at run time, which PJRT cannot pass",
            ));
        }
        let code = hloc::with_big_stack(|| hloc::Executable::load(object, interface));
        let code = code.map_err(|error| Failure::new(Code::FailedPrecondition, format!("{error:#}")))?;
        Ok(Self {
            client: client.clone(),
            outputs: OutputLists::new(&with_tokens(&code.entry().outputs, &hosting.token_outputs))?,
            costs: Costs::new(code.entry(), &hosting),
            code,
            hosting,
            source: None,
            optimized: OnceLock::new(),
            serialized,
            fingerprint: checksum,
            idle_scratch: Mutex::default(),
        })
    }

    pub fn entry(&self) -> &EntryPoint {
        self.code.entry()
    }

    /// The last form of the program that is still StableHLO. Where there is none to give, only its outline.
    pub fn optimized(&self) -> &str {
        let portable = |code: &[u8]| {
            let mut options = Options::new(Machine::new(None, None).ok()?);
            options.device = Some(Device { vendor: Vendor::XlaCpu, model: String::new() });
            Some(Portable::new(source_of(code), &options).ok()?.text)
        };
        let source = self.source.as_deref().filter(|_| !self.hosting.has_tokens());
        let (hosting, entry) = (&self.hosting, self.entry());
        self.optimized.get_or_init(|| {
            hloc::with_big_stack(|| source.and_then(portable).unwrap_or_else(|| hosting.outline(entry)))
        })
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

    /// The outputs, and the event of their being computed. The lists are the host's, with tokens.
    pub fn run(self: &Arc<Self>, given: &[&Buffer], not_donated: &[i64]) -> Result<(Vec<Buffer>, Event)> {
        let (entry, tokens) = (self.entry(), &self.hosting.token_inputs);
        let positions: Vec<usize> = (0..given.len()).filter(|position| !tokens.contains(position)).collect();
        // Hosts know nothing of the input that hloc adds for `stablehlo.rng`.
        let seed = (entry.is_seeded && positions.len() + 1 == entry.inputs.len()).then(fresh_seed).transpose()?;
        let inputs: Vec<&Buffer> = positions.iter().map(|&position| given[position]).chain(&seed).collect();
        self.check_inputs(&inputs)?;
        let mut sources = inputs.iter().map(|input| input.storage()).collect::<Result<Vec<_>>>()?;
        let mut targets = vec![None; entry.outputs.len()];
        let is_donated = |input: usize| positions.get(input).is_some_and(|&at| !not_donated.contains(&(at as i64)));
        for alias in entry.aliases.iter().filter(|alias| is_donated(alias.input)) {
            inputs[alias.input].delete();
            // Storage that is also another input, or that the host or another call can see, is left as it is.
            if Arc::get_mut(&mut sources[alias.input]).is_some_and(|storage| !storage.is_lent()) {
                targets[alias.output] = Some(sources[alias.input].clone());
            }
        }
        let place =
            |(donated, slot): (Option<_>, &Slot)| donated.map_or_else(|| Storage::new(slot.bytes()).map(Arc::new), Ok);
        let targets = targets.into_iter().zip(&entry.outputs).map(place).collect::<Result<Vec<_>>>()?;

        let (program, written) = (self.clone(), targets.clone());
        let awaited = given.iter().map(|input| input.ready.clone()).collect();
        let done = Event::after(awaited, move || program.call(&sources, &written))?;
        let arrays = entry.outputs.iter().zip(targets).map(|(slot, storage)| Buffer::new(slot.shape(), storage));
        let outputs = with_tokens(arrays, &self.hosting.token_outputs).into_iter();
        let outputs = outputs.map(|array| Ok(array.map_or_else(Buffer::token, Ok)?.once(done.clone())));
        Ok((outputs.collect::<Result<_>>()?, done))
    }

    fn call(&self, sources: &[Arc<Storage>], targets: &[Arc<Storage>]) -> Result {
        let entry = self.entry();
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
        Ok(())
    }

    pub fn memory_use(&self) -> MemoryUse {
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
