// RUN: hloc opt --form-contractions --schedule-contractions %s | FileCheck %s

// CHECK-LABEL: @a_large_product_is_packed
// CHECK: rhs = "packed", {{.*}} tile = array<i64: {{4, 24|6, 16}}>
// CHECK: family = "dense"
func.func @a_large_product_is_packed(%x: tensor<960x960xf32>) -> tensor<960x960xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<960x960xf32>, tensor<960x960xf32>) -> tensor<960x960xf32>
  return %0 : tensor<960x960xf32>
}

// CHECK-LABEL: @a_matrix_that_is_read_once_stays_in_place
// CHECK: schedule = {along_depth, {{.*}} rhs = "in_place"
// CHECK: schedule = {block = array<i64: 8, 512>, {{.*}} rhs = "in_place"
func.func @a_matrix_that_is_read_once_stays_in_place(%m: tensor<512x512xf32>, %v: tensor<512xf32>) -> tensor<512xf32> {
  %0 = stablehlo.dot_general %m, %v, contracting_dims = [1] x [0] : (tensor<512x512xf32>, tensor<512xf32>) -> tensor<512xf32>
  %1 = stablehlo.dot_general %0, %m, contracting_dims = [0] x [0] : (tensor<512xf32>, tensor<512x512xf32>) -> tensor<512xf32>
  return %1 : tensor<512xf32>
}

// CHECK-LABEL: @weights_are_packed_before_a_loop
// CHECK: "hloc.pack"
// CHECK: stablehlo.while
// CHECK: rhs = "prepacked"
func.func @weights_are_packed_before_a_loop(%w: tensor<96x96xf32>, %x: tensor<8x96xf32>, %more: tensor<i1>) -> tensor<8x96xf32> {
  %y = stablehlo.while(%state = %x) : tensor<8x96xf32> cond {
    stablehlo.return %more : tensor<i1>
  } do {
    %0 = stablehlo.dot_general %state, %w, contracting_dims = [1] x [1] : (tensor<8x96xf32>, tensor<96x96xf32>) -> tensor<8x96xf32>
    stablehlo.return %0 : tensor<8x96xf32>
  }
  return %y : tensor<8x96xf32>
}

// CHECK-LABEL: @one_layer_of_a_stack_is_not_copied
// CHECK: "hloc.kernel"
// CHECK-NEXT: ^bb0
// CHECK-NEXT: stablehlo.dynamic_slice
// CHECK-NEXT: "hloc.contract"
func.func @one_layer_of_a_stack_is_not_copied(%stack: tensor<9x64x64xf32>, %x: tensor<64xf32>, %i: tensor<i32>) -> tensor<64xf32> {
  %0 = stablehlo.dynamic_slice %stack, %i, %i, %i, sizes = [1, 64, 64]
      : (tensor<9x64x64xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x64x64xf32>
  %w = stablehlo.reshape %0 : (tensor<1x64x64xf32>) -> tensor<64x64xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<64xf32>, tensor<64x64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}
