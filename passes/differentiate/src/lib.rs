//! Replaces the `gradient` dialect by plain StableHLO.
//!
//! Enzyme applies the chain rule. It runs in a child process and sees only straight-line code made of the ops in
//! [`enzyme::allowed`]. Every other op is rewritten into those (`rules`, `rewrites`), or is left out of what Enzyme
//! sees and has a local rule (`rules::linear`, `control`, `custom`), or is an error at its source line.

mod activity;
mod batch;
mod build;
mod control;
mod custom;
pub mod enzyme;
mod expand;
mod finite;
mod jacobian;
mod rewrites;
mod rules;
mod scope;
mod sums;
mod sweep;
mod tidy;
pub mod wrap;

pub use control::{Tape, tapes};
pub use expand::CHECKPOINT;
use hloc_dialects::pass::Pass;

pub const DIFFERENTIATE: &[Pass] = &[
    Pass { name: "wrap-derivative", summary: "Apply a derivative flag to @main", run: wrap::wrap_derivative },
    Pass {
        name: "expand-derivatives",
        summary: "Replace gradient ops and their markers by StableHLO, innermost derivative first",
        run: expand::expand_derivatives,
    },
];

pub const PASSES: &[Pass] = DIFFERENTIATE;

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
