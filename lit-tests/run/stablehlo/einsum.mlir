// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]], [[6.0, 7.0, 8.0], [9.0, 10.0, 11.0]]]> : tensor<2x2x3xf32>
  %y0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x2x3xf32>, tensor<2x3xf32>
  %r0 = "stablehlo.einsum"(%in0#0, %in0#1) {einsum_config = "bij,kj->kbi"} : (tensor<2x2x3xf32>, tensor<2x3xf32>) -> tensor<2x2x2xf32>
  check.expect_eq_const %r0, dense<[[[4.0, 10.0], [16.0, 22.0]], [[-11.5, -16.0], [-20.5, -25.0]]]> : tensor<2x2x2xf32>
  return
}
