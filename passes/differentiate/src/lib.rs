//! Replaces the `gradient` dialect by plain StableHLO.
//!
//! Enzyme applies the chain rule. It runs in a child process and sees only straight-line code made of the ops in
//! [`enzyme::allowed`]. Every other op is rewritten into those (`rules`, `rewrites`), or is left out of what Enzyme
//! sees and has a local rule (`rules::linear`, `control`, `custom`), or is an error at its source line.

mod activity;
mod build;
mod control;
mod custom;
mod engine;
pub mod enzyme;
mod expand;
mod finite;
mod jacobian;
mod rewrites;
mod rules;
mod scope;
mod sparse;
mod sums;
mod sweep;
mod tidy;
pub mod wrap;

pub use control::{Tape, tapes};
use hloc_dialects::pass::{Pass, pass};
pub use sparse::Pattern;

pub const DIFFERENTIATE: &[Pass] = &[
    pass("wrap-derivative", "Apply a derivative flag to @main", wrap::wrap_derivative),
    pass(
        "expand-derivatives",
        "Replace gradient ops and their markers by StableHLO, innermost derivative first",
        expand::expand_derivatives,
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Forward,
    Reverse,
}

impl Mode {
    fn name(self) -> &'static str {
        if self == Self::Forward { "forward" } else { "reverse" }
    }
}
