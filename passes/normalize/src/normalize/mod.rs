//! The passes of the `normalize` stage, which leaves static shapes and the StableHLO that differentiation knows.

pub mod composites;
pub mod custom_calls;
pub mod precision;
pub mod shapes;
pub mod shardings;
pub mod shorthands;
pub mod tuples;
pub mod upstream;
