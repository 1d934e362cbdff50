; `yield` takes no time on most cores; `isb` waits about as long as x86's `pause`.
define internal void @hloc_spin_hint() alwaysinline {
  call void @llvm.aarch64.isb(i32 15)
  ret void
}
