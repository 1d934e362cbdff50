// RUN: hloc opt --form-library-kernels %s | FileCheck %s

// CHECK-LABEL: func.func @sorts_run_along_the_last_axis
// CHECK: stablehlo.transpose %arg0
// CHECK: stablehlo.transpose %arg1
// CHECK: %[[SORTED:[0-9]+]] = "hloc.kernel"
// CHECK: "stablehlo.sort"
// CHECK: dimension = 1
// CHECK: {family = "sort"} : (tensor<2x5xf32>, tensor<2x5xi32>) -> tensor<2x5xi32>
// CHECK: stablehlo.transpose %[[SORTED]]
func.func @sorts_run_along_the_last_axis(%keys: tensor<5x2xf32>, %values: tensor<5x2xi32>) -> tensor<5x2xi32> {
  %r:2 = "stablehlo.sort"(%keys, %values) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<i32>, %d: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 0 : i64} : (tensor<5x2xf32>, tensor<5x2xi32>) -> (tensor<5x2xf32>, tensor<5x2xi32>)
  return %r#1 : tensor<5x2xi32>
}

// CHECK-LABEL: @unused_vectors_are_left_out
// CHECK: {family = "linalg"} : (tensor<4x3xf64>) -> (tensor<3xf64>, tensor<3x3xf64>)
func.func @unused_vectors_are_left_out(%a: tensor<4x3xf64>) -> tensor<3x3xf64> {
  %r:3 = "hloc.svd"(%a) : (tensor<4x3xf64>) -> (tensor<3xf64>, tensor<4x3xf64>, tensor<3x3xf64>)
  return %r#2 : tensor<3x3xf64>
}
