// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<> : tensor<2x0xf32>
  %z0 = stablehlo.constant dense<[[1.0], [4.0]]> : tensor<2x1xf32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<2x3xf32>, tensor<2x0xf32>, tensor<2x1xf32>
  %r0 = stablehlo.concatenate %in0#0, %in0#1, %in0#2, dim = 1 : (tensor<2x3xf32>, tensor<2x0xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
  check.expect_eq_const %r0, dense<[[1.0, -2.0, 3.0, 1.0], [4.0, 0.5, -6.0, 4.0]]> : tensor<2x4xf32>
  return
}
