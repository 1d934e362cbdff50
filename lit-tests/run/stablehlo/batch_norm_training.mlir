// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, 10.0], [2.0, 30.0], [6.0, 20.0]]> : tensor<3x2xf32>
  %y0 = stablehlo.constant dense<[2.0, 0.5]> : tensor<2xf32>
  %z0 = stablehlo.constant dense<[1.0, -1.0]> : tensor<2xf32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>
  %r0:3 = "stablehlo.batch_norm_training"(%in0#0, %in0#1, %in0#2) {epsilon = 0.25 : f32, feature_index = 1 : i64} : (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<3x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const %r0#0, dense<[[-0.8039505, -1.6112275], [0.09802476, -0.38877255], [3.7059257, -1.0]]> : tensor<3x2xf32> {tolerance = 1.0e-05 : f64}
  check.expect_almost_eq_const %r0#1, dense<[3.0, 20.0]> : tensor<2xf32> {tolerance = 1.0e-05 : f64}
  check.expect_almost_eq_const %r0#2, dense<[4.6666665, 66.666664]> : tensor<2xf32> {tolerance = 1.0e-05 : f64}
  return
}
