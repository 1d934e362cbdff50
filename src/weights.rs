//! `--weights`: keeps the large constants in a file, which callers map into memory and pass as the last input.
//!
//! The file is a header of 64 bytes and then each constant, as packed for the kernels, at a multiple of 64. The header
//! is `HLOCWTS`, the format's version, and a hash of the rest. The object holds the same bytes, and compares them.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape, Type};
use hloc_dialects::ops::Builder;
use sha2::{Digest, Sha256};

use crate::interface::{EntryPoint, Slot};
use crate::llvm::module::{Context, Linkage, Module};
use crate::llvm::object::Backend;

const MAGIC: &[u8; 8] = b"HLOCWTS1";
const ALIGNMENT: usize = 64;
/// Smaller constants stay with the code.
const LEAST_BYTES: i64 = 1 << 10;

/// What the object knows of its file.
#[derive(Clone)]
pub struct Identity {
    words: [u64; 4],
    pub bytes: usize,
}

/// Gives an optimised `@main` its last input. Its size is known only once all exports are lowered.
pub(crate) fn add_input(module: Op, entry: &mut EntryPoint) {
    let main = module.function("main").expect("every stage keeps @main");
    main.insert_argument(entry.inputs.len(), Shape::new(&[0], Element::U8).ty(), main.loc(), &[]);
    main.update_signature();
    entry.inputs.push(Slot { name: Some("weights".into()), element: Element::U8, dims: vec![0], sparse: None });
}

/// The large constants that the entry hands to kernels: each one's global, and the ops that take its address.
fn constants(module: Op) -> Vec<(Op, Literal, Vec<Op>)> {
    let mut addresses = HashMap::<_, Vec<Op>>::new();
    for op in module.walk().into_iter().filter(|op| op.name() == "llvm.mlir.addressof") {
        addresses.entry(op.attr("global_name").and_then(Attr::as_symbol)).or_default().push(op);
    }
    // Only these functions take the list of inputs.
    let is_in_entry = |op: &Op| op.parent().is_some_and(|function| hloc_codegen::takes_inputs(function.symbol_name()));
    let movable = |global: Op| {
        let literal = global.attr("value")?.as_literal().filter(|literal| literal.shape().bytes() >= LEAST_BYTES)?;
        let users = addresses.remove(&Some(global.symbol_name()))?;
        users.iter().all(is_in_entry).then_some((global, literal, users))
    };
    module.body().ops().into_iter().filter(|op| op.name() == "llvm.mlir.global").filter_map(movable).collect()
}

/// Writes the file, and points the modules at it.
pub(crate) fn move_out(modules: &mut [(Op, EntryPoint)], out: &mut dyn Write) -> Result<Identity> {
    let (mut stored, mut offsets, mut end) = (Vec::new(), HashMap::new(), ALIGNMENT);
    for (module, entry) in modules.iter() {
        for (global, literal, users) in constants(*module) {
            let offset = *offsets.entry(literal).or_insert_with(|| {
                let bytes = literal.bytes();
                let next = (end + bytes.len()).next_multiple_of(ALIGNMENT);
                stored.push(bytes);
                std::mem::replace(&mut end, next)
            });
            users.into_iter().for_each(|address| read_from_input(address, entry.inputs.len() - 1, offset));
            global.erase();
        }
    }
    let mut hash = Sha256::new();
    stored.iter().for_each(|bytes| {
        [&(bytes.len() as u64).to_le_bytes(), &bytes[..]].into_iter().for_each(|part| hash.update(part))
    });
    let header = [MAGIC, &hash.finalize()[..24]].concat();
    for part in [&header[..]].into_iter().chain(stored.iter().map(|bytes| &bytes[..])) {
        out.write_all(part)?;
        out.write_all(&[0; ALIGNMENT][..part.len().next_multiple_of(ALIGNMENT) - part.len()])?;
    }
    out.flush()?;
    modules.iter_mut().filter_map(|(_, entry)| entry.inputs.last_mut()).for_each(|slot| slot.dims = vec![end as i64]);
    Ok(Identity { words: std::array::from_fn(|at| u64::from_le_bytes(header.as_chunks().0[at])), bytes: end })
}

fn read_from_input(address: Op, input: usize, offset: usize) {
    let b = Builder::before(address);
    let advance = |pointer, count: usize, ty: Type| {
        let count = b.op("llvm.mlir.constant", &[], &[Type::integer(64)], &[("value", Attr::int(count as i64))], &[]);
        let attrs = [("rawConstantIndices", Attr::ints32(&[i32::MIN])), ("elem_type", Attr::of_type(ty))];
        b.op("llvm.getelementptr", &[pointer, count.result(0)], &[Type::pointer()], &attrs, &[]).result(0)
    };
    let inputs = address.parent().expect("an op in a function").body().argument(0);
    let file = b.op("llvm.load", &[advance(inputs, input, Type::pointer())], &[Type::pointer()], &[], &[]).result(0);
    address.replace_with(&[advance(file, offset, Type::integer(8))]);
}

/// Makes `hloc_entry` turn away any other file, and adds `NAME_weights_match`.
pub(crate) fn add_check<'c>(
    context: &'c Context,
    backend: &Backend,
    module: &Module<'c>,
    (entry, identity): (&EntryPoint, &Identity),
) -> Result<()> {
    let check = context.parse(include_str!("glue/weights.ll"))?;
    identity.words.iter().enumerate().for_each(|(at, &word)| check.define_integer(&format!("word{at}"), word));
    check.define_integer("file_bytes", identity.bytes as u64);
    check.define_integer("position", entry.inputs.len() as u64 - 1);
    check.redirect("hloc_weights_match", &format!("{}_weights_match", entry.name));
    module.redirect("hloc_entry", "hloc.unchecked");
    [module, &check].into_iter().for_each(|part| part.set_target(&backend.target));
    module.link(check)?;
    module.symbol("hloc.unchecked").expect("the generated code has an entry").set_linkage(Linkage::Internal);
    Ok(())
}
