define internal void @hloc_spin_hint() alwaysinline {
  call void @llvm.x86.sse2.pause()
  ret void
}
