; As libm_f64.ll, for floats.

@index = external constant i64

declare double @harness_ask(i64, double, double, double)

define float @function(float %a, float %b, float %c) "no-builtins" {
  %index = load i64, ptr @index
  %x = fpext float %a to double
  %y = fpext float %b to double
  %z = fpext float %c to double
  %wide = call double @harness_ask(i64 %index, double %x, double %y, double %z)
  %answer = fptrunc double %wide to float
  ret float %answer
}
