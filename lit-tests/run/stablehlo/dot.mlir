// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x3xf32>, tensor<3xf32>
  %r0 = stablehlo.dot %in0#0, %in0#1 : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[6.0, -13.0]> : tensor<2xf32>
  return
}
