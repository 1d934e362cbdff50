//! What the passes know of the machine, kept in the module's `hloc.target` attribute.

use crate::ir::{Attr, Element, Op};
use crate::keys::{self, Stored};

macro_rules! model {
    ($($(#[$doc:meta])* $field:ident: $ty:ty = $default:expr,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct MachineModel { $($(#[$doc])* pub $field: $ty),* }

        impl Default for MachineModel {
            /// A fixed machine, so that `hloc opt` prints the same everywhere.
            fn default() -> Self { Self { $($field: $default),* } }
        }

        impl MachineModel {
            /// That of the module that holds `op`; missing fields take their defaults.
            pub fn of(op: Op) -> Self {
                let field = |name| op.root().attr(keys::MACHINE.name)?.get(name);
                Self { $($field: field(stringify!($field)).and_then(Stored::load).unwrap_or_else(|| $default)),* }
            }

            pub fn attach(&self, module: Op) {
                module.set(keys::MACHINE, Attr::dictionary(&[$((stringify!($field), self.$field.store())),*]));
            }
        }
    };
}

model! {
    triple: String = "x86_64-unknown-linux-gnu".into(),
    cpu: String = "x86-64-v3".into(),
    /// LLVM's feature list, as in `+avx2,+fma`.
    features: String = "+avx,+avx2,+fma,+f16c".into(),
    /// Width of a vector register; 0 where there are none.
    vector_bits: i64 = 256,
    vector_registers: i64 = 16,
    pointer_bits: i64 = 64,
    has_fma: bool = true,
    /// The defaults of the caches are the smallest among today's server and laptop cores.
    l1_bytes: i64 = 32 << 10,
    l2_bytes: i64 = 512 << 10,
    /// The least work, in cycles, that pays for waking another thread.
    wake_cycles: i64 = 12_000,
    /// The most tasks that scratch is sized for.
    max_threads: i64 = 1,
    /// Whether a call takes subnormal numbers as zero.
    flushes_subnormals: bool = false,
    /// False under `-O0`: one plain loop nest per op.
    optimize: bool = true,
}

impl MachineModel {
    /// How many tasks this much work pays for; 0 or 1 where it is best done alone.
    pub fn tasks_for(&self, cycles: i64) -> i64 {
        cycles / self.wake_cycles
    }

    /// How many elements fill one vector register; 1 without vectors.
    pub fn lanes(&self, element: Element) -> i64 {
        (self.vector_bits / (8 * element.bytes())).max(1)
    }

    /// The machine as small kernels use it, if its vectors are wider than suits them. Vectors of 512 bits close a port
    /// and lower the clock on some cores, and leave more lanes idle on all.
    pub fn narrowed(&self) -> Option<Self> {
        (self.vector_bits > 256).then(|| Self { vector_bits: 256, ..self.clone() })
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
