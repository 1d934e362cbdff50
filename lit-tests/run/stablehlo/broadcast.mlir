// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xi32>
  %r0 = stablehlo.broadcast %in0, sizes = [2] : (tensor<3xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %r0, dense<[[1, 2, 3], [1, 2, 3]]> : tensor<2x3xi32>
  return
}
