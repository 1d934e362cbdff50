// RUN: hloc opt --apply-winograd %s | FileCheck %s

!Image = tensor<1x32x32x64xf32>
!Kernel = tensor<3x3x64x64xf32>

// CHECK-LABEL: @tiles_of_four_by_four
// CHECK-COUNT-2: "hloc.transform"
// CHECK: stablehlo.dot_general {{.*}} (tensor<36x64x64xf32>, tensor<36x64x64xf32>) -> tensor<36x64x64xf32>
// CHECK: "hloc.transform"
func.func @tiles_of_four_by_four(%x: !Image, %w: !Kernel) -> !Image {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!Image, !Kernel) -> !Image
  return %y : !Image
}

// CHECK-LABEL: @highest_precision_is_direct
// CHECK-NEXT: stablehlo.convolution
func.func @highest_precision_is_direct(%x: !Image, %w: !Kernel) -> !Image {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64,
       precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]} : (!Image, !Kernel) -> !Image
  return %y : !Image
}

// CHECK-LABEL: @a_result_that_decides_a_mask_is_direct
// CHECK-NEXT: stablehlo.convolution
func.func @a_result_that_decides_a_mask_is_direct(%x: !Image, %w: !Kernel) -> tensor<1x32x32x64xi1> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!Image, !Kernel) -> !Image
  %sum = stablehlo.add %y, %x : !Image
  %mask = stablehlo.compare GT, %sum, %x : (!Image, !Image) -> tensor<1x32x32x64xi1>
  return %mask : tensor<1x32x32x64xi1>
}
