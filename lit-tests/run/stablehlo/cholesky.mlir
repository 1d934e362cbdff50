// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // Only the lower triangle is specified.
  %x0 = stablehlo.constant dense<[[4.0, 2.0, -2.0], [2.0, 10.0, 5.0], [-2.0, 5.0, 21.0]]> : tensor<3x3xf32>
  %y0 = stablehlo.constant dense<[[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 1.0]]> : tensor<3x3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x3xf32>, tensor<3x3xf32>
  %factor = stablehlo.cholesky %in0#0, lower = true : tensor<3x3xf32>
  %r0 = stablehlo.multiply %factor, %in0#1 : tensor<3x3xf32>
  check.expect_almost_eq_const %r0, dense<[[2.0, 0.0, 0.0], [1.0, 3.0, 0.0], [-1.0, 2.0, 4.0]]> : tensor<3x3xf32> {tolerance = 1.0e-05 : f64}
  return
}
