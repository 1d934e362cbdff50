//! Analyses and clean-ups that several stages need.
//!
//! Internal to hloc: this API changes without notice.

pub mod fold;
pub mod names;
