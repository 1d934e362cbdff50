// RUN: hloc opt %s --split-long-sums | FileCheck %s

// CHECK-LABEL: @long_dot
// CHECK: stablehlo.dot_general {{.*}} (tensor<3x16x1250xf32>, tensor<16x1250x5xf32>) -> tensor<16x3x5xf32>
// CHECK: stablehlo.dot_general {{.*}} (tensor<3x3xf32>, tensor<3x5xf32>)
func.func @long_dot(%a: tensor<3x20003xf32>, %b: tensor<20003x5xf32>) -> tensor<3x5xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<3x20003xf32>, tensor<20003x5xf32>) -> tensor<3x5xf32>
  return %c : tensor<3x5xf32>
}

// CHECK-LABEL: @many_results
// CHECK-NEXT: stablehlo.dot_general %arg0, %arg1
func.func @many_results(%a: tensor<300x20000xf32>, %b: tensor<20000x50xf32>) -> tensor<300x50xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<300x20000xf32>, tensor<20000x50xf32>) -> tensor<300x50xf32>
  return %c : tensor<300x50xf32>
}
