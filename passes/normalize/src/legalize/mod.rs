//! The passes of the `legalize` stage, which leaves one function in the core set that code generation takes.

pub mod bitcasts;
pub mod checks;
pub mod complex;
pub mod externs;
pub mod narrow_arithmetic;
pub mod narrow_storage;
pub mod operand_types;
pub mod random;
pub mod reducers;
mod state;
