// RUN: hloc opt %s --fuse-loops | FileCheck %s

// CHECK-LABEL: @views_and_arithmetic_are_one_kernel
// CHECK-NEXT: hloc.kernel
// CHECK-NOT: hloc.kernel
// CHECK: domain = array<i64: 30, 20>, family = "loop"
// CHECK-NEXT: return
func.func @views_and_arithmetic_are_one_kernel(%x: tensor<20x30xf32>, %bias: tensor<20xf32>) -> tensor<30x20xf32> {
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<20x30xf32>) -> tensor<30x20xf32>
  %b = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<20xf32>) -> tensor<30x20xf32>
  %s = stablehlo.add %t, %b : tensor<30x20xf32>
  %r = stablehlo.tanh %s : tensor<30x20xf32>
  return %r : tensor<30x20xf32>
}

// CHECK-LABEL: @a_value_and_its_sum_share_a_loop
// CHECK-NEXT: %{{.*}}:2 = "hloc.kernel"
// CHECK-NOT: hloc.kernel
func.func @a_value_and_its_sum_share_a_loop(%x: tensor<20x30xf32>) -> (tensor<20x30xf32>, tensor<20xf32>) {
  %e = stablehlo.exponential %x : tensor<20x30xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<20x30xf32>, tensor<f32>) -> tensor<20xf32>
  return %e, %s : tensor<20x30xf32>, tensor<20xf32>
}

// CHECK-LABEL: @costly_work_is_not_repeated_under_a_broadcast
// CHECK: stablehlo.exponential
// CHECK: domain = array<i64: 30>
// CHECK: stablehlo.broadcast_in_dim
// CHECK: domain = array<i64: 20, 30>
func.func @costly_work_is_not_repeated_under_a_broadcast(%x: tensor<30xf32>) -> tensor<20x30xf32> {
  %e = stablehlo.exponential %x : tensor<30xf32>
  %b = stablehlo.broadcast_in_dim %e, dims = [1] : (tensor<30xf32>) -> tensor<20x30xf32>
  return %b : tensor<20x30xf32>
}

// CHECK-LABEL: @a_short_last_axis_is_unrolled
// CHECK-NEXT: %{{.*}}:2 = "hloc.kernel"
// CHECK: domain = array<i64: 100>
// CHECK-NEXT: return
func.func @a_short_last_axis_is_unrolled(%x: tensor<100x3xf32>) -> (tensor<100xf32>, tensor<100x3xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<100x3xf32>, tensor<f32>) -> tensor<100xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<100xf32>) -> tensor<100x3xf32>
  %r = stablehlo.divide %x, %b : tensor<100x3xf32>
  return %s, %r : tensor<100xf32>, tensor<100x3xf32>
}

// CHECK-LABEL: @a_row_is_read_before_its_buffer_is_updated
// CHECK: stablehlo.dynamic_slice
// CHECK: hloc.kernel
// CHECK: stablehlo.dynamic_update_slice
func.func @a_row_is_read_before_its_buffer_is_updated(%x: tensor<99xf32>, %new: tensor<9xf32>, %i: tensor<i32>) -> (tensor<99xf32>, tensor<9xf32>) {
  %updated = stablehlo.dynamic_update_slice %x, %new, %i : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
  %old = stablehlo.dynamic_slice %x, %i, sizes = [9] : (tensor<99xf32>, tensor<i32>) -> tensor<9xf32>
  return %updated, %old : tensor<99xf32>, tensor<9xf32>
}

// CHECK-LABEL: @two_updates_share_what_they_write
// CHECK-NEXT: %{{.*}}:2 = "hloc.kernel"
// CHECK-NOT: hloc.kernel
func.func @two_updates_share_what_they_write(%x: tensor<99xf32>, %y: tensor<99xf32>, %new: tensor<9xf32>, %i: tensor<i32>) -> (tensor<99xf32>, tensor<99xf32>) {
  %e = stablehlo.exponential %new : tensor<9xf32>
  %a = stablehlo.dynamic_update_slice %x, %e, %i : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
  %b = stablehlo.dynamic_update_slice %y, %e, %i : (tensor<99xf32>, tensor<9xf32>, tensor<i32>) -> tensor<99xf32>
  return %a, %b : tensor<99xf32>, tensor<99xf32>
}
