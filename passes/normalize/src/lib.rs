//! The `normalize` and `legalize` stages.
