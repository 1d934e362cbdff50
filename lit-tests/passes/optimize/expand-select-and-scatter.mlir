// RUN: hloc opt %s --expand-select-and-scatter | FileCheck %s

// CHECK-LABEL: @windows_that_tile
// CHECK: stablehlo.reduce_window
// CHECK-NOT: scatter
// CHECK: stablehlo.compare EQ
func.func @windows_that_tile(%x: tensor<8xf32>, %source: tensor<4xf32>, %init: tensor<f32>) -> tensor<8xf32> {
  %r = "stablehlo.select_and_scatter"(%x, %source, %init) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %keep : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>} : (tensor<8xf32>, tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @windows_that_overlap
// CHECK: stablehlo.reduce_window
// CHECK: "stablehlo.scatter"
func.func @windows_that_overlap(%x: tensor<8xf32>, %source: tensor<7xf32>, %init: tensor<f32>) -> tensor<8xf32> {
  %r = "stablehlo.select_and_scatter"(%x, %source, %init) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %keep : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 1>} : (tensor<8xf32>, tensor<7xf32>, tensor<f32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
