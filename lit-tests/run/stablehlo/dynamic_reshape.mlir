// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x3xf32>
  %shape0 = stablehlo.constant dense<[3, 2]> : tensor<2xi64>
  %r0 = stablehlo.dynamic_reshape %in0, %shape0 : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<3x2xf32>
  check.expect_eq_const %r0, dense<[[1.0, -2.0], [3.0, 4.0], [0.5, -6.0]]> : tensor<3x2xf32>
  return
}
