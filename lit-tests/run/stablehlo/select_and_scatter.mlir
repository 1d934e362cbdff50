// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 2.0, 9.0, 3.0, 4.0, 8.0, 8.0]> : tensor<7xf32>
  %y0 = stablehlo.constant dense<[10.0, 20.0, 40.0]> : tensor<3xf32>
  %z0 = stablehlo.constant dense<0.0> : tensor<f32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<7xf32>, tensor<3xf32>, tensor<f32>
  %r0 = "stablehlo.select_and_scatter"(%in0#0, %in0#1, %in0#2) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {window_dimensions = array<i64: 3>, window_strides = array<i64: 2>} : (tensor<7xf32>, tensor<3xf32>, tensor<f32>) -> tensor<7xf32>
  check.expect_eq_const %r0, dense<[0.0, 0.0, 30.0, 0.0, 0.0, 40.0, 0.0]> : tensor<7xf32>
  return
}
