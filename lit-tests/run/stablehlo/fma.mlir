// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[2.0, -1.5]> : tensor<2xf32>
  %y0 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %z0 = stablehlo.constant dense<[0.25, 6.0]> : tensor<2xf32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
  %r0 = stablehlo.fma %in0#0, %in0#1, %in0#2 : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[6.25, 0.0]> : tensor<2xf32>
  return
}
