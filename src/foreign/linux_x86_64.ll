module asm ".globl _start"
module asm "_start: mov %rsp, %rdi; call harness_start"

define internal i64 @syscall(ptr %call, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  %number = load i64, ptr %call
  %result = call i64 asm sideeffect "syscall", "={rax},0,{rdi},{rsi},{rdx},{r10},{r8},{r9},~{rcx},~{r11},~{memory}"
      (i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 0)
  ret i64 %result
}
