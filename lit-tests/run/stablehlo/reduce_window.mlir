// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1, 2, 4, 8]> : tensor<4xi32>
  %y0 = stablehlo.constant dense<0> : tensor<i32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xi32>, tensor<i32>
  %r0 = "stablehlo.reduce_window"(%in0#0, %in0#1) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {
    window_dimensions = array<i64: 2>, window_strides = array<i64: 3>, base_dilations = array<i64: 2>,
    window_dilations = array<i64: 2>, padding = dense<[[2, 1]]> : tensor<1x2xi64>
  } : (tensor<4xi32>, tensor<i32>) -> tensor<3xi32>
  check.expect_eq_const %r0, dense<[1, 0, 12]> : tensor<3xi32>
  return
}
