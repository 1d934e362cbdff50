// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]], [[6.0, 7.0, 8.0], [9.0, 10.0, 11.0]]]> : tensor<2x2x3xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x2x3xf32>
  %r0 = "stablehlo.unary_einsum"(%in0) {einsum_config = "iij->i"} : (tensor<2x2x3xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[3.0, 30.0]> : tensor<2xf32>
  return
}
