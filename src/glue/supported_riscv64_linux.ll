; NAME_supported on riscv64 Linux: AT_HWCAP for the lettered extensions, riscv_hwprobe for the rest.

@need.hwcap = external constant i64
@need.hwprobe = external constant i64

declare i64 @getauxval(i64)

define internal i1 @has_all(i64 %word, ptr %need) alwaysinline {
  %mask = load i64, ptr %need
  %present = and i64 %word, %mask
  %all = icmp eq i64 %present, %mask
  ret i1 %all
}

define i32 @hloc_supported() {
  ; Key 4 is RISCV_HWPROBE_KEY_IMA_EXT_0. A kernel without the call leaves the value 0.
  %pair = alloca [2 x i64]
  store [2 x i64] [i64 4, i64 0], ptr %pair
  call i64 asm sideeffect "ecall", "={x10},{x17},0,{x11},{x12},{x13},{x14},~{memory}"(i64 258, ptr %pair, i64 1, i64 0, i64 0, i64 0)
  %value = getelementptr i64, ptr %pair, i64 1
  %extensions = load i64, ptr %value
  %letters = call i64 @getauxval(i64 16)
  %first = call i1 @has_all(i64 %letters, ptr @need.hwcap)
  %second = call i1 @has_all(i64 %extensions, ptr @need.hwprobe)
  %both = and i1 %first, %second
  %answer = zext i1 %both to i32
  ret i32 %answer
}
