//! The API's functions on executables.

use std::ptr::copy_nonoverlapping;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hloc_pjrt_api::arguments::{self, Compile, Dimensions, Execute, Load, Properties, Query, Texts};
use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Code, Handle, Span, Versioned};

use crate::buffer::Buffer;
use crate::client::Client;
use crate::edge::{Failure, Functions, Result, borrow, give, give_bytes, read_versioned};
use crate::program::{OutputLists, Program};

const FORMAT: &[u8] = b"mlir";

/// XLA's `DeviceAssignmentProto` for one replica and one partition, on device 0.
const ASSIGNMENT: [u8; 9] = [0x08, 1, 0x10, 1, 0x1a, 3, 0x0a, 1, 0];

type Executable = Arc<Program>;

struct Loaded {
    program: Executable,
    is_deleted: AtomicBool,
}

fn give_loaded(program: Program) -> Handle {
    give(Loaded { program: program.into(), is_deleted: false.into() })
}

fn load(request: &mut Load) -> Result {
    let (client, bytes) = unsafe { (borrow(request.client)?, request.bytes.get()) };
    request.loaded = give_loaded(Program::load(client, bytes.to_vec())?);
    Ok(())
}

/// The options say how to spread a program over devices and tune XLA, so none of them applies.
fn compile(request: &mut Compile) -> Result {
    let client: &Client = unsafe { borrow(request.client)? };
    let program =
        unsafe { request.program.as_ref() }.ok_or_else(|| Failure::invalid("the program is a null pointer"))?.body;
    let (format, code) = unsafe { (program.format.get(), program.code.get()) };
    if format != FORMAT {
        let advice = "with PyTorch/XLA, set XLA_STABLEHLO_COMPILE=1";
        let message = format!("hloc compiles the format `mlir`, not `{}`; {advice}", format.escape_ascii());
        return Err(Failure::new(Code::Unimplemented, message));
    }
    request.loaded = give_loaded(Program::compile(client, code)?);
    Ok(())
}

/// Hosts call this twice: with no room, to learn the length, and then with room.
fn optimized_program(query: &mut Query<*mut Versioned<arguments::Program>>) -> Result {
    let text = unsafe { borrow::<Executable>(query.object)? }.optimized();
    let program = unsafe { query.answer.as_mut() }.ok_or_else(|| Failure::invalid("the program is a null pointer"))?;
    let Span { data, length } = program.body.code;
    if !data.is_null() {
        if length < text.len() {
            return Err(Failure::invalid(format!(
                "the program takes {} bytes, and there is room for {length}",
                text.len()
            )));
        }
        unsafe { copy_nonoverlapping(text.as_ptr(), data.cast_mut(), text.len()) };
    }
    (program.body.code.length, program.body.format) = (text.len(), Span::of(FORMAT));
    Ok(())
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
    if targets.is_none() && !loaded.program.outputs.ranks.is_empty() {
        return Err(Failure::invalid("the list of outputs is a null pointer"));
    }
    let options = (!request.options.is_null()).then(|| unsafe { read_versioned(request.options) }.body);
    let (outputs, event) = loaded.program.run(&inputs, unsafe { options.unwrap_or_default().not_donated.get() })?;
    let handles: Vec<Handle> = outputs.into_iter().map(give).collect();
    if let Some(targets) = targets {
        unsafe { copy_nonoverlapping(handles.as_ptr(), targets, handles.len()) };
    }
    if let Some(done) = unsafe { request.done.as_mut() } {
        *done = event.into_handle();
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
    all.answer(EXECUTABLE_NUM_OUTPUTS, |program: &Executable| program.outputs.ranks.len());
    all.answer(EXECUTABLE_SIZE_OF_GENERATED_CODE_IN_BYTES, |program: &Executable| program.memory_use().code);
    all.answer(EXECUTABLE_GET_COMPILED_MEMORY_STATS, |program: &Executable| program.memory_use());
    all.answer(EXECUTABLE_GET_COST_ANALYSIS, |program: &Executable| Properties {
        length: program.costs.0.len(),
        data: program.costs.0.as_ptr(),
    });
    all.set(EXECUTABLE_OPTIMIZED_PROGRAM, optimized_program);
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
