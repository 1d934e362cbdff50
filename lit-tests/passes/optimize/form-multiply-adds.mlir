// RUN: hloc opt %s --form-multiply-adds | FileCheck %s

// CHECK-LABEL: @private_product
// CHECK-NEXT: %[[MINUS:.*]] = stablehlo.negate %arg0
// CHECK-NEXT: stablehlo.fma %[[MINUS]], %arg1, %arg2
func.func @private_product(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) -> tensor<4xf32> {
  %p = stablehlo.multiply %a, %b : tensor<4xf32>
  %r = stablehlo.subtract %c, %p : tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @shared_product
// CHECK-NOT: stablehlo.fma
func.func @shared_product(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %p = stablehlo.multiply %a, %b : tensor<4xf32>
  %m = stablehlo.maximum %p, %b : tensor<4xf32>
  %r = stablehlo.subtract %p, %m : tensor<4xf32>
  return %r : tensor<4xf32>
}
