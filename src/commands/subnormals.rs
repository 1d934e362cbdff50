//! Finds out whether code meets subnormal numbers, from the CPU's sticky flags.

use std::arch::asm;

/// Clears this thread's flags for an underflow and for a subnormal operand, and says whether either was set.
#[cfg(target_arch = "x86_64")]
fn take_flags() -> bool {
    const FLAGS: u32 = 0b1_0010;
    let mut status = 0_u32;
    // SAFETY: only flags change, and no mode.
    unsafe {
        asm!("stmxcsr [{}]", in(reg) &raw mut status);
        asm!("ldmxcsr [{}]", in(reg) &(status & !FLAGS));
    }
    status & FLAGS != 0
}

#[cfg(target_arch = "aarch64")]
fn take_flags() -> bool {
    const FLAGS: u64 = 0b1000_1000;
    let status: u64;
    // SAFETY: only flags change, and no mode.
    unsafe {
        asm!("mrs {}, fpsr", out(reg) status);
        asm!("msr fpsr, {}", in(reg) status & !FLAGS);
    }
    status & FLAGS != 0
}

/// `work` must stay on this thread.
pub fn are_met_by(work: impl FnOnce()) -> bool {
    take_flags();
    work();
    take_flags()
}
