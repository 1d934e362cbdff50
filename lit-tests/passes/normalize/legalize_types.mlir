// RUN: hloc opt %s --split-input-file --legalize | FileCheck %s

// CHECK-LABEL: @main(%arg0: tensor<3x2xf32>) -> tensor<2xf32>
// CHECK-COUNT-2: applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
// CHECK-NOT: complex
func.func @main(%z: tensor<3xcomplex<f32>>) -> tensor<complex<f32>> {
  %zero = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
  %0 = stablehlo.reduce(%z init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xcomplex<f32>>, tensor<complex<f32>>) -> tensor<complex<f32>>
  return %0 : tensor<complex<f32>>
}

// -----

// Moving bf16 costs no conversion; computing on it does.
// CHECK-LABEL: @main(%arg0: tensor<2x3xbf16>)
// CHECK-NEXT: stablehlo.transpose {{.*}} -> tensor<3x2xbf16>
// CHECK-COUNT-2: stablehlo.convert {{.*}}xf32>
// CHECK-NEXT: stablehlo.dot_general {{.*}} -> tensor<2x2xf32>
// CHECK-NEXT: stablehlo.convert {{.*}} -> tensor<2x2xbf16>
func.func @main(%x: tensor<2x3xbf16>) -> tensor<2x2xbf16> {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xbf16>) -> tensor<3x2xbf16>
  %1 = stablehlo.dot_general %x, %0, contracting_dims = [1] x [0] : (tensor<2x3xbf16>, tensor<3x2xbf16>) -> tensor<2x2xbf16>
  return %1 : tensor<2x2xbf16>
}

// -----

// CHECK-LABEL: @main(%arg0: tensor<3xui8>, %arg1: tensor<3xi8>) -> (tensor<3xui8>, tensor<3xi8>)
// CHECK-NOT: {{f8E|xi4}}
func.func @main(%x: tensor<3xf8E5M2>, %n: tensor<3xi4>) -> (tensor<3xf8E5M2>, tensor<3xi4>) {
  %0 = stablehlo.add %x, %x : tensor<3xf8E5M2>
  %1 = stablehlo.multiply %n, %n : tensor<3xi4>
  return %0, %1 : tensor<3xf8E5M2>, tensor<3xi4>
}

// -----

// CHECK-LABEL: @main(%arg0: tensor<3xf16>)
// CHECK-NOT: chlo.sinh
// CHECK: stablehlo.exponential_minus_one {{.*}} : tensor<3xf32>
// CHECK: chlo.erf {{.*}} : tensor<3xf32>
func.func @main(%x: tensor<3xf16>) -> tensor<3xf16> {
  %0 = chlo.sinh %x : tensor<3xf16> -> tensor<3xf16>
  %1 = chlo.erf %0 : tensor<3xf16> -> tensor<3xf16>
  return %1 : tensor<3xf16>
}
