// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[4, 5]> : tensor<2xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xi32>
  %shape0 = stablehlo.constant dense<[2, 3]> : tensor<2xi64>
  %r0 = stablehlo.dynamic_broadcast_in_dim %in0, %shape0, dims = [0] : (tensor<2xi32>, tensor<2xi64>) -> tensor<2x3xi32>
  check.expect_eq_const %r0, dense<[[4, 4, 4], [5, 5, 5]]> : tensor<2x3xi32>
  return
}
