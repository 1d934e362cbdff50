// RUN: hloc opt --form-contractions --fuse-epilogues %s | FileCheck %s

// CHECK-LABEL: @bias_and_relu
// CHECK-NEXT: %[[Y:.*]]:2 = "hloc.contract"(%arg0, %arg0, %arg1)
// CHECK-NEXT: ^bb0(%[[SUM:.*]]: tensor<f32>):
// CHECK: %[[RELU:.*]] = stablehlo.maximum %[[SUM]]
// CHECK-NEXT: stablehlo.return %[[SUM]], %[[RELU]]
// CHECK-NEXT: {addend,
// CHECK-NEXT: return %[[Y]]#0, %[[Y]]#1
func.func @bias_and_relu(%x: tensor<32x32xf32>, %bias: tensor<32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %1 = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<32xf32>) -> tensor<32x32xf32>
  %2 = stablehlo.add %0, %1 : tensor<32x32xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<32x32xf32>
  %3 = stablehlo.maximum %2, %zero : tensor<32x32xf32>
  return %2, %3 : tensor<32x32xf32>, tensor<32x32xf32>
}

// CHECK-LABEL: @heads_are_written_interleaved
// CHECK-NEXT: "hloc.contract"
// CHECK: array<i64: 32, 128, 1, 0>]} : {{.*}} -> tensor<32x4x32xf32>
// CHECK-NEXT: return
func.func @heads_are_written_interleaved(%x: tensor<4x32x32xf32>) -> tensor<32x4x32xf32> {
  %0 = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [2] x [1]
      : (tensor<4x32x32xf32>, tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0, 2] : (tensor<4x32x32xf32>) -> tensor<32x4x32xf32>
  return %1 : tensor<32x4x32xf32>
}

// CHECK-LABEL: @an_operand_that_needs_all_the_sums_stays_outside
// CHECK: stablehlo.reduce
// CHECK: stablehlo.divide {{.*}} : tensor<32x32xf32>
func.func @an_operand_that_needs_all_the_sums_stays_outside(%x: tensor<32x32xf32>, %zero: tensor<f32>) -> tensor<32x32xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<32x32xf32>, tensor<f32>) -> tensor<32xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<32xf32>) -> tensor<32x32xf32>
  %3 = stablehlo.divide %0, %2 : tensor<32x32xf32>
  return %3 : tensor<32x32xf32>
}

// CHECK-LABEL: @a_sum_meets_its_own_transpose_outside
// CHECK: stablehlo.add {{.*}} : tensor<32x32xf32>
func.func @a_sum_meets_its_own_transpose_outside(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %2 = stablehlo.add %0, %1 : tensor<32x32xf32>
  return %2 : tensor<32x32xf32>
}

// CHECK-LABEL: @what_is_only_reduced_is_no_second_result
// CHECK-NEXT: %[[Y:[0-9]+]] = "hloc.contract"
// CHECK: stablehlo.multiply %[[Y]], %[[Y]] : tensor<32x32xf32>
func.func @what_is_only_reduced_is_no_second_result(%x: tensor<32x32xf32>, %zero: tensor<f32>) -> (tensor<32x32xf32>, tensor<32xf32>) {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %1 = stablehlo.multiply %0, %0 : tensor<32x32xf32>
  %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<32x32xf32>, tensor<f32>) -> tensor<32xf32>
  return %0, %2 : tensor<32x32xf32>, tensor<32xf32>
}
