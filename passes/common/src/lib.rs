//! Analyses and clean-ups that several stages need.
//!
//! Internal to hloc: this API changes without notice.

pub mod batch;
pub mod contract;
pub mod dead;
pub mod fold;
pub mod identity;
pub mod inline;
pub mod loops;
pub mod names;
pub mod ranges;
pub mod regions;
pub mod rewrite;
pub mod sizes;
pub mod split;
pub mod updates;
