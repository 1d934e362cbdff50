//! The `differentiate` stage.
