//! Functions written out as elementwise StableHLO, shared by the passes that expand ops.

mod coefficients;
pub mod complex;
pub mod elementary;
pub mod minifloat;
pub mod special;
pub mod term;
