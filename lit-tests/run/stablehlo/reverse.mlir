// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3x4xi32>
  %r0 = stablehlo.reverse %in0, dims = [1] : tensor<3x4xi32>
  check.expect_eq_const %r0, dense<[[3, 2, 1, 0], [7, 6, 5, 4], [11, 10, 9, 8]]> : tensor<3x4xi32>
  return
}
