// RUN: hloc opt %s --expand-small-dots | FileCheck %s

// CHECK: stablehlo.multiply {{.*}} : tensor<2x3x4xf32>
// CHECK: applies stablehlo.add across dimensions = [1]
// CHECK-NOT: dot_general
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}
