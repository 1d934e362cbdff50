// RUN: hloc opt %s --widen-integer-sums --form-contractions --form-narrow-kernels | FileCheck %s

// CHECK-LABEL: @groups_are_scaled_after_their_sums
// CHECK: "hloc.narrow_contract"
// CHECK: stablehlo.return %{{.*}}, %{{.*}} : tensor<f32>, tensor<f32>
// CHECK: axes = array<i64: 1, 1, 1>{{.*}}bits = 8{{.*}}product = "float"{{.*}}sizes = array<i64: 4, 32, 2, 32>
// CHECK: family = "narrow"
// CHECK-NOT: stablehlo.multiply
func.func @groups_are_scaled_after_their_sums(%x: tensor<4x64xf32>, %q: tensor<32x2x32xi8>, %s: tensor<32x2xf32>) -> tensor<4x32xf32> {
  %0 = stablehlo.convert %q : (tensor<32x2x32xi8>) -> tensor<32x2x32xf32>
  %1 = stablehlo.broadcast_in_dim %s, dims = [0, 1] : (tensor<32x2xf32>) -> tensor<32x2x32xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<32x2x32xf32>
  %w = stablehlo.reshape %2 : (tensor<32x2x32xf32>) -> tensor<32x64xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [1] : (tensor<4x64xf32>, tensor<32x64xf32>) -> tensor<4x32xf32>
  return %y : tensor<4x32xf32>
}

// CHECK-LABEL: @bytes_are_summed_in_words
// CHECK: product = "pairs"
// CHECK: stablehlo.convert {{.*}}tensor<32x32xi32>) -> tensor<32x32xi8>
func.func @bytes_are_summed_in_words(%x: tensor<32x32xi8>, %w: tensor<32x32xi8>) -> tensor<32x32xi8> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<32x32xi8>, tensor<32x32xi8>) -> tensor<32x32xi8>
  return %y : tensor<32x32xi8>
}

// CHECK-LABEL: @wide_factors_stay_dense
// CHECK-NOT: narrow_contract
// CHECK: "hloc.contract"
func.func @wide_factors_stay_dense(%x: tensor<32x32xi32>) -> tensor<32x32xi32> {
  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<32x32xi32>, tensor<32x32xi32>) -> tensor<32x32xi32>
  return %y : tensor<32x32xi32>
}
