module asm ".globl _start"
module asm "_start: mv a0, sp; tail harness_start"

define internal i64 @syscall(ptr %call, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  %number = load i64, ptr %call
  %result = call i64 asm sideeffect "ecall", "={x10},{x17},0,{x11},{x12},{x13},{x14},{x15},~{memory}"
      (i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 0)
  ret i64 %result
}
