// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x3xf32>
  %size0 = stablehlo.constant dense<3> : tensor<i32>
  %r0 = stablehlo.set_dimension_size %in0, %size0, dim = 1 : (tensor<2x3xf32>, tensor<i32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  return
}
