// RUN: hloc opt %s --split-input-file --bound-sizes | FileCheck %s

// A sum masks what is dead, and an elementwise op does not.
// CHECK-LABEL: func.func @main(%arg0: tensor<8xf32>
// CHECK: %[[X:.*]] = stablehlo.exponential %arg0 : tensor<8xf32>
// CHECK: "hloc.size"() {number = 0 : i64, range = array<i64: 0, 8>}
// CHECK: %[[LIVE:.*]] = stablehlo.compare LT
// CHECK: %[[MASKED:.*]] = stablehlo.select %[[LIVE]], %[[X]], %{{.*}} {hloc.mask}
// CHECK: stablehlo.reduce(%[[MASKED]]
func.func @main(%x: tensor<?xf32, #stablehlo.bounds<8>>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.exponential %x : tensor<?xf32, #stablehlo.bounds<8>>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<?xf32, #stablehlo.bounds<8>>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// -----

// A size from data is checked when the program runs, and returned after the arrays.
// CHECK-LABEL: func.func @main(%arg0: tensor<4xf32>, %arg1: tensor<i32>) -> (tensor<4xf32>, tensor<i64>)
// CHECK: "hloc.fail"() {status = 3 : i64}
func.func @main(%x: tensor<4xf32>, %size: tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>> {
  %0 = stablehlo.set_dimension_size %x, %size, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>>
  return %0 : tensor<?xf32, #stablehlo.bounds<4>>
}
