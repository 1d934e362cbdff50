// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<9.0> : tensor<f32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x3xf32>, tensor<f32>
  %r0 = stablehlo.pad %in0#0, %in0#1, low = [1, -1], high = [0, 0], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x4xf32>
  check.expect_eq_const %r0, dense<[[9.0, 9.0, 9.0, 9.0], [9.0, -2.0, 9.0, 3.0], [9.0, 0.5, 9.0, -6.0]]> : tensor<3x4xf32>
  return
}
