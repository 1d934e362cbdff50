//! From a file's bytes to a verified module. MHLO, VHLO, Enzyme's ops and old spellings end here.
//!
//! An op that hloc does not know is kept, and the function around it is not verified: it may never be called.
//! [`keep_reachable`] refuses it if it is.

mod bytecode;
pub mod draft;
mod encoding;
mod enzyme;
mod reachable;
mod text;

pub use bytecode::{NEWEST_VERSION, OLDEST_VERSION};
pub use encoding::decode as decode_text;
pub use enzyme::STRONG_ZERO;
pub use reachable::{callees, check_growth, keep_reachable, reachable, unknown_op};

use crate::error::Position;
use crate::ir::Op;
use crate::{Error, Result, keys, verify};

/// Reads text or bytecode, told apart by content. `name` is the file's name in locations.
pub fn read(name: &str, bytes: &[u8]) -> Result<Op> {
    verified(parse(name, bytes)?)
}

/// Like [`read`], but drops what only passes may say, whatever it is.
pub fn read_public(name: &str, bytes: &[u8]) -> Result<Op> {
    let module = parse(name, bytes)?;
    keys::strip(module, keys::is_private);
    verified(module)
}

fn parse(name: &str, bytes: &[u8]) -> Result<Op> {
    if bytecode::recognizes(bytes) {
        return bytecode::read(name, bytes);
    }
    if let Some(advice) = encoding::model_format(bytes) {
        return Err(Error::new(format!("{name}: {advice}")));
    }
    let text = encoding::decode(bytes);
    if let Some(advice) = encoding::mistaken_format(bytes, &text) {
        let position = Position { file: name.to_owned(), line: 1, column: 1 };
        return Err(Error { position: Some(position), ..Error::new(advice) });
    }
    text::parse(name, &text, 1)
}

/// Each op's location is its place in `text`, fused with any that the text gives.
pub fn read_text(name: &str, text: &str) -> Result<Op> {
    read_part(name, text, 1)
}

/// Reads a part of a file, which starts at the line `first_line`.
pub fn read_part(name: &str, text: &str, first_line: usize) -> Result<Op> {
    verified(text::parse(name, text, first_line)?)
}

fn verified(module: Op) -> Result<Op> {
    // Hand-written functions often end with the wrong one of the two returns.
    let last_ops = module.functions().into_iter().flat_map(Op::blocks).filter_map(|body| body.ops().pop());
    for last in last_ops.filter(|last| last.name() == "stablehlo.return" && last.result_count() == 0) {
        Op::new("func.return", last.loc(), &last.operands(), &[], &[], &[]).move_before(last);
        last.erase();
    }
    enzyme::rewrite(module)?;
    verify::module(module)?;
    Ok(module)
}
