// RUN: hloc opt %s --form-contractions --fuse-epilogues --schedule-contractions --form-multiply-adds | FileCheck %s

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

// CHECK-LABEL: @in_an_epilogue
// CHECK: "hloc.contract"
// CHECK: stablehlo.fma {{.*}} tensor<f32>
func.func @in_an_epilogue(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %z = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %p = stablehlo.multiply %z, %z : tensor<64x64xf32>
  %r = stablehlo.add %p, %z : tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}
