//! The data caches of each kind of core. They go by the CPU's name, so a build is the same on any machine.

use super::Machine;

/// The starts of LLVM's names, and the KiB of first-level and second-level cache that one core can count on.
/// The first match holds.
const CACHES: &[(&[&str], i64, i64)] = &[
    (&["skylake-avx512", "skx", "cascadelake", "cooperlake", "x86-64-v4", "znver4"], 32, 1024),
    (&["icelake-server", "tigerlake"], 48, 1280),
    (&["icelake", "rocketlake"], 48, 512),
    (&["sapphirerapids", "emeraldrapids", "graniterapids", "diamondrapids"], 48, 2048),
    (&["alderlake", "raptorlake", "meteorlake", "arrowlake", "lunarlake", "pantherlake"], 32, 1024),
    (&["nehalem", "westmere", "sandybridge", "ivybridge", "haswell", "broadwell", "skylake"], 32, 256),
    (&["znver5"], 48, 1024),
    (&["apple-m"], 128, 2048),
    (&["neoverse-n1", "neoverse-n2", "neoverse-v", "grace", "ampere1"], 64, 1024),
];

impl Machine {
    /// The bytes of the two levels, for a CPU that is known.
    pub fn cache_bytes(&self) -> Option<(i64, i64)> {
        let known = CACHES.iter().find(|(names, ..)| names.iter().any(|name| self.cpu.starts_with(name)));
        known.map(|(_, first, second)| (first << 10, second << 10))
    }
}
