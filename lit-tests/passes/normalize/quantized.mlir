// RUN: hloc opt %s --expand-quantized-types --split-input-file --verify-diagnostics | FileCheck %s

!q = !quant.uniform<i8:f32, 0.5:3>
// CHECK-LABEL: @main(%arg0: tensor<2x3xi8>) -> tensor<6xi8>
// CHECK-NEXT: stablehlo.reshape %arg0
// CHECK: chlo.broadcast_subtract
// CHECK: stablehlo.tanh {{.*}} : tensor<6xf32>
// CHECK: stablehlo.round_nearest_even
func.func @main(%x: tensor<2x3x!q>) -> tensor<6x!q> {
  %0 = stablehlo.reshape %x : (tensor<2x3x!q>) -> tensor<6x!q>
  %1 = stablehlo.tanh %0 : tensor<6x!q>
  return %1 : tensor<6x!q>
}

// -----

// expected-error @+1 {{a tensor has 2 scales along axis 0, but its dimensions are [4]}}
func.func @main(%x: tensor<4x!quant.uniform<i8:f32:0, {0.5, 2.0}>>) {
  return
}
