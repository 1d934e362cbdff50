//! What code generation needs to know of the machine, kept in the module's `hloc.target` attribute.

use crate::ir::{Attr, Element, Op};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub triple: String,
    pub cpu: String,
    /// LLVM's feature list, as in `+avx2,+fma`.
    pub features: String,
    /// Width of a vector register; 0 where there are none.
    pub vector_bits: i64,
    pub vector_registers: i64,
    pub pointer_bits: i64,
    pub has_fma: bool,
    /// The most tasks that scratch is sized for.
    pub max_threads: i64,
    /// False under `-O0`: one plain loop nest per op.
    pub optimize: bool,
}

impl Default for Target {
    /// A fixed machine, so that `hloc opt` prints the same everywhere.
    fn default() -> Self {
        Self {
            triple: "x86_64-unknown-linux-gnu".into(),
            cpu: "x86-64-v3".into(),
            features: "+avx,+avx2,+fma,+f16c".into(),
            vector_bits: 256,
            vector_registers: 16,
            pointer_bits: 64,
            has_fma: true,
            max_threads: 1,
            optimize: true,
        }
    }
}

impl Target {
    const ATTRIBUTE: &str = "hloc.target";

    /// The target of the module that holds `op`; missing fields take their defaults.
    pub fn of(op: Op) -> Self {
        let default = Self::default();
        let Some(fields) = op.root().attr(Self::ATTRIBUTE) else { return default };
        let text = |name| fields.get(name).and_then(Attr::as_str).map(str::to_owned);
        let int = |name| fields.get(name).and_then(Attr::as_int);
        let flag = |name| fields.get(name).and_then(Attr::as_bool);
        Self {
            triple: text("triple").unwrap_or(default.triple),
            cpu: text("cpu").unwrap_or(default.cpu),
            features: text("features").unwrap_or(default.features),
            vector_bits: int("vector_bits").unwrap_or(default.vector_bits),
            vector_registers: int("vector_registers").unwrap_or(default.vector_registers),
            pointer_bits: int("pointer_bits").unwrap_or(default.pointer_bits),
            has_fma: flag("has_fma").unwrap_or(default.has_fma),
            max_threads: int("max_threads").unwrap_or(default.max_threads),
            optimize: flag("optimize").unwrap_or(default.optimize),
        }
    }

    pub fn attach(&self, module: Op) {
        let fields = [
            ("triple", Attr::string(&self.triple)),
            ("cpu", Attr::string(&self.cpu)),
            ("features", Attr::string(&self.features)),
            ("vector_bits", Attr::int(self.vector_bits)),
            ("vector_registers", Attr::int(self.vector_registers)),
            ("pointer_bits", Attr::int(self.pointer_bits)),
            ("has_fma", Attr::bool(self.has_fma)),
            ("max_threads", Attr::int(self.max_threads)),
            ("optimize", Attr::bool(self.optimize)),
        ];
        module.set_attr(Self::ATTRIBUTE, Attr::dictionary(&fields));
    }

    /// How many elements fill one vector register; 1 without vectors.
    pub fn lanes(&self, element: Element) -> i64 {
        (self.vector_bits / (8 * element.bytes())).max(1)
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features.split(',').any(|feature| feature.strip_prefix('+') == Some(name))
    }

    /// Whether LLVM's `maximum` and `minimum` are worth using. They are slow on x86, and on 32-bit Arm LLVM 22 cannot
    /// select them for f64.
    pub fn has_ieee_extrema(&self) -> bool {
        !self.is_x86() && !self.triple.starts_with("thumb")
    }

    pub fn is_x86(&self) -> bool {
        self.triple.starts_with("x86_64")
    }

    pub fn is_aarch64(&self) -> bool {
        self.triple.starts_with("aarch64") || self.triple.starts_with("arm64")
    }
}
