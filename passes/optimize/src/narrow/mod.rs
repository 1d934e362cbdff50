//! Low-bit weights and integer products. Contractions that have them become kernels of the `narrow` family.

mod balance;
mod decoding;
mod form;
mod integers;
mod layout;
mod lookups;
mod pack;
mod quantize;
mod rounding;

use hloc_dialects::pass::{Pass, pass};

pub const QUANTIZE_WEIGHTS: Pass = pass("quantize-weights", "Apply --quantize", quantize::run);

pub const WIDEN_INTEGER_SUMS: Pass =
    pass("widen-integer-sums", "Sum dots and convolutions of small integers in i32", integers::widen_sums);

pub const FORM_NARROW_KERNELS: Pass = pass(
    "form-narrow-kernels",
    "Give a kernel to each contraction of low-bit weights or integers, and pack its constants",
    form::run,
);
