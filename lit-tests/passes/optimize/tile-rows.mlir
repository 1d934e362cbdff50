// RUN: hloc opt %s --fuse-loops --tile-rows | FileCheck %s

// CHECK-LABEL: @rows_are_normalised_tile_by_tile
// CHECK: family = "tiles", tiles = 256
// CHECK-SAME: -> tensor<512x1024xf32>
func.func @rows_are_normalised_tile_by_tile(%x: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %e = stablehlo.exponential %x : tensor<512x1024xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<512x1024xf32>, tensor<f32>) -> tensor<512xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<512xf32>) -> tensor<512x1024xf32>
  %r = stablehlo.divide %e, %b : tensor<512x1024xf32>
  return %r : tensor<512x1024xf32>
}

// CHECK-LABEL: @columns_need_every_row_first
// CHECK-NOT: "tiles"
func.func @columns_need_every_row_first(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<512x512xf32>, tensor<f32>) -> tensor<512xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<512xf32>) -> tensor<512x512xf32>
  %r = stablehlo.divide %x, %b : tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}
