// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<1000> : tensor<i32>
  %y0 = stablehlo.constant dense<0> : tensor<i32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<i32>, tensor<i32>
  %r0:2 = stablehlo.while(%n = %in0#0, %steps = %in0#1) : tensor<i32>, tensor<i32>
  cond {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %more = stablehlo.compare GT, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %half = stablehlo.shift_right_logical %n, %one : tensor<i32>
    %next = stablehlo.add %steps, %one : tensor<i32>
    stablehlo.return %half, %next : tensor<i32>, tensor<i32>
  }
  check.expect_eq_const %r0#0, dense<1> : tensor<i32>
  check.expect_eq_const %r0#1, dense<9> : tensor<i32>
  return
}
