; One libm function, which the driver renames. Arguments that the function does not take are ignored by the host.

@index = external constant i64

declare double @harness_ask(i64, double, double, double)

define double @function(double %a, double %b, double %c) "no-builtins" {
  %index = load i64, ptr @index
  %answer = call double @harness_ask(i64 %index, double %a, double %b, double %c)
  ret double %answer
}
