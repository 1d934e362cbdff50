//! Writes one op as others: CHLO, special functions, linear algebra and shorthands. Several stages use these.
//!
//! Internal to hloc: this API changes without notice.

pub mod chlo;
pub mod linalg;
pub mod math;
pub mod quantized;
pub mod shorthands;
