// RUN: hloc opt %s --drop-tiny-weights | FileCheck %s

// The first exponential only weighs a dot. The second is returned, so it stays exact.
// CHECK: stablehlo.compare LT
// CHECK: %[[EXP:.*]] = stablehlo.exponential
// CHECK-NEXT: stablehlo.select {{.*}}, %[[EXP]]
// CHECK-NEXT: stablehlo.dot_general
// CHECK-NEXT: stablehlo.exponential
// CHECK-NEXT: return
func.func @main(%x: tensor<4x8xf32>, %v: tensor<8x2xf32>) -> (tensor<4x2xf32>, tensor<4x8xf32>) {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %max = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1] : (tensor<4x8xf32>, tensor<f32>) -> tensor<4xf32>
  %rows = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<4xf32>) -> tensor<4x8xf32>
  %shifted = stablehlo.subtract %x, %rows : tensor<4x8xf32>
  %weights = stablehlo.exponential %shifted : tensor<4x8xf32>
  %mixed = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0] : (tensor<4x8xf32>, tensor<8x2xf32>) -> tensor<4x2xf32>
  %shown = stablehlo.exponential %shifted : tensor<4x8xf32>
  return %mixed, %shown : tensor<4x2xf32>, tensor<4x8xf32>
}
