// RUN: hloc opt --form-contractions %s | FileCheck %s

// CHECK-LABEL: @views_become_strides
// CHECK-NEXT: "hloc.contract"(%arg0, %arg1)
// CHECK: offsets = array<i64: 64, 0, 0>, sizes = array<i64: 24, 48, 32>
// CHECK-SAME: strides = [array<i64: 32, 0, 1>, array<i64: 0, 32, 1>, array<i64: 48, 1, 0>]
func.func @views_become_strides(%x: tensor<30x32xf32>, %w: tensor<48x32xf16>) -> tensor<24x48xf32> {
  %rows = stablehlo.slice %x [2:26, 0:32] : (tensor<30x32xf32>) -> tensor<24x32xf32>
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<48x32xf16>) -> tensor<32x48xf16>
  %wide = stablehlo.convert %t : (tensor<32x48xf16>) -> tensor<32x48xf32>
  %y = stablehlo.dot_general %rows, %wide, contracting_dims = [1] x [0] : (tensor<24x32xf32>, tensor<32x48xf32>) -> tensor<24x48xf32>
  return %y : tensor<24x48xf32>
}

// CHECK-LABEL: @a_window_is_two_axes_with_related_strides
// CHECK: %[[PADDED:.*]] = stablehlo.pad %arg0, {{.*}} low = [0, 1, 0], high = [0, 0, 0]
// CHECK: "hloc.contract"(%[[PADDED]], %arg1)
// CHECK: depth = 2 {{.*}} sizes = array<i64: 1, 1, 16, 10, 8, 3>, strides = [array<i64: 8, 168, 0, 16, 1, 8>,
func.func @a_window_is_two_axes_with_related_strides(%x: tensor<1x20x8xf32>, %w: tensor<3x8x16xf32>) -> tensor<1x10x16xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x20x8xf32>, tensor<3x8x16xf32>) -> tensor<1x10x16xf32>
  return %y : tensor<1x10x16xf32>
}

// Even outputs meet one tap and odd ones two; the holes are never multiplied.
// CHECK-LABEL: @a_dilated_input_splits_into_phases
// CHECK: sizes = array<i64: 1, 1, 16, 20, 16, 1>
// CHECK: sizes = array<i64: 1, 1, 16, 20, 16, 2>
// CHECK: stablehlo.concatenate
func.func @a_dilated_input_splits_into_phases(%x: tensor<1x20x16xf32>, %w: tensor<3x16x16xf32>) -> tensor<1x39x16xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]], lhs_dilate = [2]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x20x16xf32>, tensor<3x16x16xf32>) -> tensor<1x39x16xf32>
  return %y : tensor<1x39x16xf32>
}

// CHECK-LABEL: @only_tiny_and_vector_dots_are_left
// CHECK: stablehlo.dot_general
// CHECK: hloc.contract
// CHECK: stablehlo.dot_general
func.func @only_tiny_and_vector_dots_are_left(%a: tensor<4x4xf64>, %n: tensor<64x64xi32>, %v: tensor<9000xf32>)
    -> (tensor<4x4xf64>, tensor<64x64xi32>, tensor<f32>) {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (tensor<4x4xf64>, tensor<4x4xf64>) -> tensor<4x4xf64>
  %1 = stablehlo.dot_general %n, %n, contracting_dims = [1] x [0] : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi32>
  %2 = stablehlo.dot_general %v, %v, contracting_dims = [0] x [0] : (tensor<9000xf32>, tensor<9000xf32>) -> tensor<f32>
  return %0, %1, %2 : tensor<4x4xf64>, tensor<64x64xi32>, tensor<f32>
}
