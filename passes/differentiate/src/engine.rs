//! The state that the sweeps and the local rules share.

use hloc_common::inline::Functions;
use hloc_dialects::ir::{Mapping, Op, Value};
use hloc_dialects::ops::Builder;
use rustc_hash::FxHashMap;

use crate::enzyme::Enzyme;
use crate::rewrites::library::Known;

pub struct Engine {
    pub enzyme: Enzyme,
    pub checkpoint: bool,
    pub functions: Functions,
    pub known: FxHashMap<Op, Option<Known>>,
    pub level: usize,
    /// How many more ops may be inlined.
    pub budget: u64,
}

/// The derivatives found so far: tangents in a forward sweep, running sums of cotangents in a reverse one.
#[derive(Default)]
pub struct Derivatives {
    pub known: Mapping,
    pub adds: Vec<Op>,
    /// Ops that a rule has rebuilt, with their new results. They stay in place until the sweep ends.
    pub replaced: Vec<(Op, Vec<Value>)>,
}

impl Derivatives {
    pub fn get(&self, value: Value) -> Option<Value> {
        self.known.get(&value).copied()
    }

    pub fn take(&mut self, value: Value) -> Option<Value> {
        self.known.remove(&value)
    }

    pub fn get_or_zeros(&self, b: &Builder, value: Value) -> Value {
        self.get(value).unwrap_or_else(|| b.zeros(value))
    }

    pub fn take_or_zeros(&mut self, b: &Builder, value: Value) -> Value {
        self.take(value).unwrap_or_else(|| b.zeros(value))
    }

    pub fn add(&mut self, b: &Builder, value: Value, term: Value) {
        debug_assert_eq!(value.ty(), term.ty(), "the derivative of {value}");
        let sum = self.get(value).map_or(term, |sum| b.add(sum, term));
        self.adds.extend(sum.defining_op().filter(|_| sum != term));
        self.known.insert(value, sum);
    }

    pub fn replace(&mut self, op: Op, results: &[Value]) {
        self.replaced.push((op, results.to_vec()));
    }
}

/// A value to differentiate by, with its tangent or with a cotangent to add to.
pub type Input = (Value, Option<Value>);
