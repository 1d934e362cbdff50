// RUN: hloc opt %s --form-scan-kernels | FileCheck %s

// CHECK-LABEL: @from_the_end
// CHECK: axis = 1 : i64, backward = true, family = "scan"
func.func @from_the_end(%x: tensor<2x40xf32>) -> tensor<2x40xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %r = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) {window_dimensions = array<i64: 1, 40>, padding = dense<[[0, 0], [0, 39]]> : tensor<2x2xi64>} : (tensor<2x40xf32>, tensor<f32>) -> tensor<2x40xf32>
  return %r : tensor<2x40xf32>
}

// Each padding element adds 1, so this is no running sum.
// CHECK-LABEL: @padded_with_ones
// CHECK-NOT: hloc.kernel
func.func @padded_with_ones(%x: tensor<40xf32>) -> tensor<40xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %r = "stablehlo.reduce_window"(%x, %one) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) {window_dimensions = array<i64: 40>, padding = dense<[[39, 0]]> : tensor<1x2xi64>} : (tensor<40xf32>, tensor<f32>) -> tensor<40xf32>
  return %r : tensor<40xf32>
}
