// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3x4xi32>
  %r0 = stablehlo.reshape %in0 : (tensor<3x4xi32>) -> tensor<2x6xi32>
  check.expect_eq_const %r0, dense<[[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11]]> : tensor<2x6xi32>
  return
}
