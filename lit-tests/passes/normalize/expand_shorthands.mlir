// RUN: hloc opt %s --split-input-file --verify-diagnostics --expand-shorthands | FileCheck %s

// An elementwise region is applied to whole tensors, also through a call.
// CHECK-LABEL: @mapped
// CHECK-NEXT: stablehlo.multiply %arg0, %arg0 : tensor<2x3xf32>
// CHECK-NEXT: return
func.func @mapped(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    %b = func.call @square(%a) : (tensor<f32>) -> tensor<f32>
    stablehlo.return %b : tensor<f32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func private @square(%a: tensor<f32>) -> tensor<f32> {
  %b = stablehlo.multiply %a, %a : tensor<f32>
  return %b : tensor<f32>
}

// -----

// CHECK-LABEL: @deprecated
// CHECK-NEXT: stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0]
// CHECK-NEXT: stablehlo.broadcast_in_dim {{.*}} dims = [1]
func.func @deprecated(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<4x2xf32> {
  %0 = stablehlo.dot %x, %y : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast %0, sizes = [4] : (tensor<2xf32>) -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}
