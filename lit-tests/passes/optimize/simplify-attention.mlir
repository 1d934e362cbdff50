// RUN: hloc opt %s --simplify-attention --split-input-file | FileCheck %s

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

// -----

// The mask's positions are counted, the whole dot is left for when the fill has a weight, and the division comes last.
// CHECK: "hloc.size"{{.*}}range = array<i64: 1, 64>
// CHECK: %[[DOT:.*]] = "stablehlo.if"
// CHECK: stablehlo.select {{.*}}tensor<64x8xf32>
// CHECK-NEXT: stablehlo.dot_general
// CHECK: stablehlo.dot_general {{.*}}%arg1
// CHECK: stablehlo.divide %[[DOT]], {{.*}} : tensor<2x8xf32>
func.func @main(%x: tensor<2x64xf32>, %v: tensor<64x8xf32>, %visible: tensor<2x64xi1>) -> tensor<2x8xf32> {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %fill = stablehlo.constant dense<-1.0e9> : tensor<2x64xf32>
  %scores = stablehlo.select %visible, %x, %fill : tensor<2x64xi1>, tensor<2x64xf32>
  %max = stablehlo.reduce(%scores init: %least) applies stablehlo.maximum across dimensions = [1] : (tensor<2x64xf32>, tensor<f32>) -> tensor<2xf32>
  %rows = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<2xf32>) -> tensor<2x64xf32>
  %shifted = stablehlo.subtract %scores, %rows : tensor<2x64xf32>
  %weights = stablehlo.exponential %shifted : tensor<2x64xf32>
  %sum = stablehlo.reduce(%weights init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x64xf32>, tensor<f32>) -> tensor<2xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<2xf32>) -> tensor<2x64xf32>
  %shares = stablehlo.divide %weights, %sums : tensor<2x64xf32>
  %mixed = stablehlo.dot_general %shares, %v, contracting_dims = [1] x [0] : (tensor<2x64xf32>, tensor<64x8xf32>) -> tensor<2x8xf32>
  return %mixed : tensor<2x8xf32>
}
