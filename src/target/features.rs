//! Where a running program finds each CPU feature that LLVM may use for hloc's code.
//!
//! Features that only intrinsics reach (cryptography, virtualisation, tracing) are left out, since testing them would
//! turn away CPUs that run the code well.

use super::{Arch, Machine, Os};

/// A feature's name in LLVM, the word that reports it, and its bit there. The words are named in `runtime/*.ll`.
type Bit = (&'static str, &'static str, u32);

#[rustfmt::skip]
const X86: &[Bit] = &[
    ("sse3", "leaf1_ecx", 0), ("ssse3", "leaf1_ecx", 9), ("fma", "leaf1_ecx", 12), ("cx16", "leaf1_ecx", 13),
    ("sse4.1", "leaf1_ecx", 19), ("sse4.2", "leaf1_ecx", 20), ("movbe", "leaf1_ecx", 22), ("popcnt", "leaf1_ecx", 23),
    ("avx", "leaf1_ecx", 28), ("f16c", "leaf1_ecx", 29),
    ("bmi", "leaf7_ebx", 3), ("avx2", "leaf7_ebx", 5), ("bmi2", "leaf7_ebx", 8), ("avx512f", "leaf7_ebx", 16),
    ("avx512dq", "leaf7_ebx", 17), ("avx512ifma", "leaf7_ebx", 21), ("avx512cd", "leaf7_ebx", 28),
    ("avx512bw", "leaf7_ebx", 30), ("avx512vl", "leaf7_ebx", 31),
    ("avx512vbmi", "leaf7_ecx", 1), ("avx512vbmi2", "leaf7_ecx", 6), ("gfni", "leaf7_ecx", 8),
    ("avx512vnni", "leaf7_ecx", 11), ("avx512bitalg", "leaf7_ecx", 12), ("avx512vpopcntdq", "leaf7_ecx", 14),
    ("avx512fp16", "leaf7_edx", 23),
    ("avxvnni", "leaf7_1_eax", 4), ("avx512bf16", "leaf7_1_eax", 5), ("avxifma", "leaf7_1_eax", 23),
    ("avxvnniint8", "leaf7_1_edx", 4), ("avxneconvert", "leaf7_1_edx", 5), ("avxvnniint16", "leaf7_1_edx", 10),
    ("avx10.2", "leaf7_1_edx", 19), ("egpr", "leaf7_1_edx", 21),
    ("lzcnt", "extended_ecx", 5), ("sse4a", "extended_ecx", 6), ("xop", "extended_ecx", 11),
    ("fma4", "extended_ecx", 16), ("tbm", "extended_ecx", 21),
    // The system must also save the wider registers.
    ("avx", "xcr0", 1), ("avx", "xcr0", 2), ("avx512f", "xcr0", 5), ("avx512f", "xcr0", 6), ("avx512f", "xcr0", 7),
    ("egpr", "xcr0", 19),
];

#[rustfmt::skip]
const AARCH64_LINUX: &[Bit] = &[
    ("neon", "hwcap", 1), ("lse", "hwcap", 8), ("fullfp16", "hwcap", 10), ("rdm", "hwcap", 12),
    ("complxnum", "hwcap", 14), ("sha3", "hwcap", 17), ("dotprod", "hwcap", 20), ("sve", "hwcap", 22),
    ("fp16fml", "hwcap", 23), ("rcpc-immo", "hwcap", 26),
    ("sve2", "hwcap2", 1), ("fptoint", "hwcap2", 8), ("i8mm", "hwcap2", 13), ("bf16", "hwcap2", 14),
    ("cssc", "hwcap2", 34), ("sve2p1", "hwcap2", 36), ("mops", "hwcap2", 43),
];

/// What later Apple CPUs add to the M1.
const AARCH64_MACOS: &[Bit] = &[("bf16", "apple", 0), ("i8mm", "apple", 1), ("cssc", "apple", 2)];

#[rustfmt::skip]
const RISCV_LINUX: &[Bit] = &[
    ("a", "hwcap", 0), ("c", "hwcap", 2), ("d", "hwcap", 3), ("f", "hwcap", 5), ("m", "hwcap", 12), ("v", "hwcap", 21),
    ("zba", "hwprobe", 3), ("zbb", "hwprobe", 4), ("zbs", "hwprobe", 5), ("zbkb", "hwprobe", 8),
    ("zvbb", "hwprobe", 17), ("zfhmin", "hwprobe", 28), ("zvfhmin", "hwprobe", 31), ("zfa", "hwprobe", 32),
    ("zicond", "hwprobe", 35), ("zcb", "hwprobe", 44),
];

fn table(machine: &Machine) -> &'static [Bit] {
    match (machine.arch, machine.os) {
        (Arch::X86_64, _) => X86,
        (Arch::Aarch64, Os::Linux) => AARCH64_LINUX,
        (Arch::Aarch64, Os::MacOs) => AARCH64_MACOS,
        (Arch::Riscv64, _) => RISCV_LINUX,
        _ => &[],
    }
}

/// The features that the code needs and that can be tested.
pub(crate) fn required(machine: &Machine) -> Vec<&'static str> {
    let mut names: Vec<_> = table(machine).iter().map(|bit| bit.0).filter(|name| machine.has(name)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The bits of `word` that must be set.
pub(crate) fn mask(machine: &Machine, word: &str) -> u64 {
    let needed = table(machine).iter().filter(|(name, home, _)| *home == word && machine.has(name));
    let mask = needed.fold(0, |mask, (_, _, bit)| mask | 1 << bit);
    // macOS turns on the AVX-512 state only when a thread first uses it.
    if machine.os == Os::MacOs && word == "xcr0" { mask & 0b110 } else { mask }
}
