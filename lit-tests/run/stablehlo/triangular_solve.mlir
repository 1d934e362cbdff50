// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[2.0, 0.0, 0.0], [1.0, 3.0, 0.0], [-1.0, 2.0, 4.0]]> : tensor<3x3xf32>
  %y0 = stablehlo.constant dense<[[-3.0, 14.5], [0.0, -10.5], [12.0, -24.0]]> : tensor<3x2xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x3xf32>, tensor<3x2xf32>
  %r0 = "stablehlo.triangular_solve"(%in0#0, %in0#1) {
    left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose TRANSPOSE>
  } : (tensor<3x3xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  check.expect_almost_eq_const %r0, dense<[[1.0, 4.0], [-2.0, 0.5], [3.0, -6.0]]> : tensor<3x2xf32> {tolerance = 1.0e-05 : f64}
  return
}
