//! `flush-subnormals`: on request, the entry runs with subnormals taken as zero, and gives the caller its mode back.
//!
//! Tasks take on the mode of the call. The program stays a function of its own, so no arithmetic can cross the change.

use hloc_dialects::ir::{Attr, Op, Type};
use hloc_dialects::{Error, Result};

use crate::builder::{Inlining, Unit};

const ENTRY: &str = "hloc_entry";
/// x86's flush-to-zero and denormals-are-zero bits, and Arm's one bit for both.
const X86_BITS: i64 = 0x8040;
const ARM_BITS: i64 = 1 << 24;

pub fn flush_subnormals(module: Op) -> Result<()> {
    let unit = Unit::new(module);
    let entry = module.body().ops().into_iter().find(|op| op.symbol_name() == ENTRY);
    let Some(program) = entry.filter(|_| unit.target.flushes_subnormals) else { return Ok(()) };
    if !(unit.target.is_x86() || unit.target.is_aarch64() && unit.target.has_feature("fp-armv8")) {
        let message = format!("--flush-subnormals needs x86-64 or AArch64, and the target is {}", unit.target.triple);
        return Err(Error::at(program.loc(), message));
    }
    // Named as the other pieces of the entry are, whose calls a profile times.
    let name = unit.fresh_name("part");
    program.set_attr("sym_name", Attr::string(&name));
    Inlining::Never.apply(program);
    unit.define_public(
        ENTRY,
        &vec![Type::pointer(); program.body().argument_count()],
        program.loc(),
        |b, arguments| {
            let own = b.float_mode()?;
            b.set_float_mode(b.or(own, if b.target().is_x86() { X86_BITS } else { ARM_BITS }));
            let status = b.call(&name, arguments, Some(Type::integer(32)));
            b.set_float_mode(own);
            status
        },
    );
    Ok(())
}
