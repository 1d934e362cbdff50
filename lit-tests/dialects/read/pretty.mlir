// Pretty forms print as they were written, also after a trip through the generic form.
// RUN: hloc opt %s | FileCheck %s
// RUN: hloc opt %s --mlir-print-op-generic | hloc opt | FileCheck %s

!V = tensor<4xf32>
!M = tensor<2x3xf32>
!S = tensor<f32>
!I = tensor<i32>

// CHECK-LABEL: func.func public @elementwise(%arg0: tensor<4xf32> {jax.arg_info = "x"}) -> (tensor<4xf32> {a.b})
func.func public @elementwise(%x: !V {jax.arg_info = "x"}) -> (!V {a.b}) {
  // CHECK-NEXT: %0 = stablehlo.constant dense<[1.000000e+00, -2.500000e+00, 0x7F800000, 0.000000e+00]> : tensor<4xf32>
  %c = stablehlo.constant dense<[1.0, -2.5, 0x7F800000, 0.0]> : !V
  // CHECK-NEXT: %1 = stablehlo.add %arg0, %0 {"odd name" = 1 : i32} : tensor<4xf32>
  %sum = stablehlo.add %x, %c {"odd name" = 1 : i32} : !V
  // CHECK-NEXT: %2 = stablehlo.compare LT, %1, %0, TOTALORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %less = stablehlo.compare LT, %sum, %c, TOTALORDER : (!V, !V) -> tensor<4xi1>
  // CHECK-NEXT: %3 = stablehlo.select %2, %arg0, %0 : tensor<4xi1>, tensor<4xf32>
  %pick = stablehlo.select %less, %x, %c : tensor<4xi1>, !V
  // CHECK-NEXT: %4 = stablehlo.complex %3, %arg0 : tensor<4xcomplex<f32>>
  %z = stablehlo.complex %pick, %x : tensor<4xcomplex<f32>>
  // CHECK-NEXT: %5 = stablehlo.abs %4 : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %size = stablehlo.abs %z : (tensor<4xcomplex<f32>>) -> !V
  // CHECK-NEXT: %6 = stablehlo.reduce_precision %5, format = e5m10 : tensor<4xf32>
  %half = stablehlo.reduce_precision %size, format = e5m10 : !V
  // CHECK-NEXT: %7 = chlo.next_after %6, %arg0 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  %next = chlo.next_after %half, %x : !V, !V -> !V
  // CHECK-NEXT: %8:2 = chlo.top_k(%7, k = 2) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  %values, %indices = chlo.top_k(%next, k = 2) : !V -> (tensor<2xf32>, tensor<2xi32>)
  // CHECK-NEXT: check.expect_almost_eq_const %8#0, dense<1.000000e+00> : tensor<2xf32>, tolerance = 1.000000e-02
  check.expect_almost_eq_const %values, dense<1.0> : tensor<2xf32>, tolerance = 1e-2
  // CHECK-NEXT: check.expect_close %7, %arg0, max_ulp_difference = 3 : tensor<4xf32>, tensor<4xf32>
  check.expect_close %next, %x, max_ulp_difference = 3 : !V, !V
  return %next : !V
}

// CHECK-LABEL: @shapes
func.func @shapes(%m: !M, %s: !S, %i: !I) {
  // CHECK-NEXT: stablehlo.slice %arg0 [0:2, 0:3:2] : (tensor<2x3xf32>) -> tensor<2x2xf32>
  %0 = stablehlo.slice %m [0:2, 0:3:2] : (!M) -> tensor<2x2xf32>
  // CHECK-NEXT: stablehlo.pad %arg0, %arg1, low = [1, -1], high = [0, 0], interior = [0, 1] :
  %1 = stablehlo.pad %m, %s, low = [1, -1], high = [0, 0], interior = [0, 1] : (!M, !S) -> tensor<3x4xf32>
  // CHECK-NEXT: stablehlo.dynamic_slice %arg0, %arg2, %arg2, sizes = [1, 2] :
  %2 = stablehlo.dynamic_slice %m, %i, %i, sizes = [1, 2] : (!M, !I, !I) -> tensor<1x2xf32>
  // CHECK-NEXT: stablehlo.iota dim = 1 : tensor<2x3xf32>
  %3 = stablehlo.iota dim = 1 : !M
  // CHECK-NEXT: stablehlo.concatenate %arg0, %3, dim = 0 :
  %4 = stablehlo.concatenate %m, %3, dim = 0 : (!M, !M) -> tensor<4x3xf32>
  // CHECK-NEXT: stablehlo.tuple %arg0, %arg1 : tuple<tensor<2x3xf32>, tensor<f32>>
  %5 = stablehlo.tuple %m, %s : tuple<!M, !S>
  // CHECK-NEXT: stablehlo.get_tuple_element %5[1] :
  %6 = stablehlo.get_tuple_element %5[1] : (tuple<!M, !S>) -> !S
  // CHECK-NEXT: stablehlo.fft %arg0, type = RFFT, length = [3] :
  %7 = stablehlo.fft %m, type = RFFT, length = [3] : (!M) -> tensor<2x2xcomplex<f32>>
  // CHECK-NEXT: stablehlo.custom_call @"my op"(%arg1) {has_side_effect = true} : (tensor<f32>) -> ()
  stablehlo.custom_call @"my op"(%s) {has_side_effect = true} : (!S) -> ()
  // CHECK-NEXT: stablehlo.optimization_barrier %arg0, %arg1 : tensor<2x3xf32>, tensor<f32>
  %8:2 = stablehlo.optimization_barrier %m, %s : !M, !S
  return
}

// CHECK-LABEL: @contractions
func.func @contractions(%m: !M, %image: tensor<1x5x2xf32>, %kernel: tensor<3x2x4xf32>) {
  // CHECK-NEXT: stablehlo.dot_general %arg0, %arg0, batching_dims = [0] x [0], contracting_dims = [1] x [1], precision = [HIGH, DEFAULT] :
  %0 = stablehlo.dot_general %m, %m, batching_dims = [0] x [0], contracting_dims = [1] x [1],
    precision = [HIGH, DEFAULT] : (!M, !M) -> tensor<2xf32>
  // CHECK-NEXT: stablehlo.convolution(%arg1, %arg2) dim_numbers = [b, 0, f]x[0, i, o]->[b, f, 0], window = {stride = [2], pad = {{\[\[}}1, 1]], reverse = [true]}
  %1 = stablehlo.convolution(%image, %kernel) dim_numbers = [b, 0, f]x[0, i, o]->[b, f, 0],
    window = {reverse = [1], stride = [2], pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x5x2xf32>, tensor<3x2x4xf32>) -> tensor<1x4x3xf32>
  return
}

// CHECK-LABEL: @regions
func.func @regions(%v: !V, %s: !S, %n: tensor<4xi32>, %i: !I) {
  // CHECK-NEXT: stablehlo.reduce(%arg0 init: %arg1) applies stablehlo.maximum across dimensions = [0] :
  %0 = stablehlo.reduce(%v init: %s) applies stablehlo.maximum across dimensions = [0] : (!V, !S) -> !S
  // CHECK-NEXT: stablehlo.reduce(%arg0 init: %arg1), (%arg2 init: %arg3) across dimensions = [0] :
  // CHECK-NEXT: reducer(%arg4: tensor<f32>, %arg6: tensor<f32>) (%arg5: tensor<i32>, %arg7: tensor<i32>) {
  // CHECK-NEXT: stablehlo.return %arg6, %arg5 : tensor<f32>, tensor<i32>
  %1:2 = stablehlo.reduce(%v init: %s), (%n init: %i) across dimensions = [0] : (!V, tensor<4xi32>, !S, !I) -> (!S, !I)
    reducer(%a: !S, %b: !S) (%c: !I, %d: !I) {
      stablehlo.return %b, %c : !S, !I
    }
  // CHECK: stablehlo.while(%arg4 = %1#1, %arg5 = %0) : tensor<i32>, tensor<f32> attributes {note}
  // CHECK-NEXT: cond {
  // CHECK-NEXT: stablehlo.compare GT, %arg4, %arg3 :
  // CHECK: } do {
  // CHECK-NEXT: stablehlo.return %arg3, %arg5 :
  %2:2 = stablehlo.while(%k = %1#1, %x = %0) : !I, !S attributes {note} cond {
    %more = stablehlo.compare GT, %k, %i : (!I, !I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    stablehlo.return %i, %x : !I, !S
  }
  return
}
