//! Linear algebra and Fourier transforms, from the frontends' spellings to the ops that kernels implement.
//!
//! The factorisations that StableHLO lacks are ops of the `hloc` dialect. They are batched over leading axes,
//! real or complex, and follow LAPACK's conventions. `hloc_dialects::op` lists them.
//!
//! Where LAPACK would report a failure, the eigenvalues, the singular values or the solution are NaN.

mod expand;
mod fourier;
mod lapack;
mod lapack_general;
mod matrix;
mod portable;

pub use expand::EXPAND;
pub use lapack::{NAME, call_names, implements_call};
pub use portable::{GENERAL, PORTABLE, TRIANGULAR};
