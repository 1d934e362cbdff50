; `pause`, which cores without Zihintpause take as a fence.
define internal void @hloc_spin_hint() alwaysinline {
  call void asm sideeffect ".insn i 0x0F, 0, x0, x0, 0x010", ""()
  ret void
}
