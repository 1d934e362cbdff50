// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1], [2]]> : tensor<2x1xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x1xi32>
  %r0 = stablehlo.broadcast_in_dim %in0, dims = [2, 0] : (tensor<2x1xi32>) -> tensor<2x3x2xi32>
  check.expect_eq_const %r0, dense<[[[1, 2], [1, 2], [1, 2]], [[1, 2], [1, 2], [1, 2]]]> : tensor<2x3x2xi32>
  return
}
