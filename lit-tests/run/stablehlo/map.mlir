// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<[[3.0, -6.0, 9.0], [12.0, 1.5, -18.0]]> : tensor<2x3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x3xf32>, tensor<2x3xf32>
  %r0 = "stablehlo.map"(%in0#0, %in0#1) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[-2.0, 4.0, -6.0], [-8.0, -1.0, 12.0]]> : tensor<2x3xf32>
  return
}
