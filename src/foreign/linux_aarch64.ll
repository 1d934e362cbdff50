module asm ".globl _start"
module asm "_start: mov x0, sp; b harness_start"

define internal i64 @syscall(ptr %call, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  %number = load i64, ptr %call
  %result = call i64 asm sideeffect "svc 0", "={x0},{x8},0,{x1},{x2},{x3},{x4},{x5},~{memory}"
      (i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 0)
  ret i64 %result
}
