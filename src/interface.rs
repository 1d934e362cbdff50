//! What a caller must know of a compiled object. The header, `run` and the JSON descriptions all come from this.

use std::sync::Arc;

use hloc_dialects::ir::{Element, Shape};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::arrays::Array;
use crate::target::Machine;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub machine: Machine,
    pub max_threads: u32,
    pub entries: Vec<EntryPoint>,
    /// Whether any work is large enough to go to the pool.
    pub uses_pool: bool,
    /// The size of the file of `--weights`, which is each entry's last input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EntryPoint {
    /// The prefix of its C symbols.
    pub name: String,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub aliases: Vec<Alias>,
    pub scratch_bytes: u64,
    /// The `?`s of the signature. The slots have their largest sizes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes: Option<hloc_common::sizes::Signature>,
    /// Whether the last input is the seed of `stablehlo.rng`.
    #[serde(default)]
    pub is_seeded: bool,
    #[serde(default)]
    pub externs: Vec<Extern>,
    /// Set if it has CasADi's symbols too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub casadi: Option<crate::casadi::Integer>,
    /// The values of the inputs that `--lift-constants` added.
    #[serde(skip)]
    pub lifted: Vec<Arc<Array>>,
    #[serde(skip)]
    pub first_lifted: usize,
    /// The inputs that a derivative flag chose; -1 for an argument that `jax.export` dropped.
    #[serde(skip)]
    pub chosen: Vec<i64>,
    #[serde(skip)]
    pub checks: hloc_legalize::checks::Checks,
}

/// A C function that the code calls, and one set of arrays that it is called with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extern {
    pub name: String,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
}

/// One array that an entry point takes or gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// As the module gives it, so it may hold any character.
    pub name: Option<String>,
    #[serde(with = "element_name")]
    pub element: Element,
    pub dims: Vec<i64>,
    /// For a block under `--sparse`, where its elements are in the matrix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sparse: Option<crate::sparse::Pattern>,
}

/// An input and an output that may be one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    pub input: usize,
    pub output: usize,
}

impl Interface {
    pub fn new(options: &Options, entries: Vec<EntryPoint>) -> Self {
        Self {
            machine: options.machine.clone(),
            max_threads: options.max_threads,
            entries,
            uses_pool: false,
            weights_bytes: None,
        }
    }
}

impl Slot {
    pub fn shape(&self) -> Shape {
        Shape::new(&self.dims, self.element)
    }

    pub fn bytes(&self) -> usize {
        self.shape().bytes() as usize
    }
}

/// A name from a user's file, safe to show on a terminal.
pub fn printable(name: &str) -> String {
    let shown =
        |letter: char| if "'\"\\".contains(letter) { letter.to_string() } else { letter.escape_debug().to_string() };
    name.chars().map(shown).collect()
}

mod element_name {
    use hloc_dialects::ir::Element;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(element: &Element, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(element.name())
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(deserializer: D) -> Result<Element, D::Error> {
        let name = String::deserialize(deserializer)?;
        Element::from_name(&name).ok_or_else(|| Error::custom(format!("unknown element type `{name}`")))
    }
}
