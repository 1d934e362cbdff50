// MHLO and the spellings of 2023 become today's StableHLO.
// RUN: hloc opt %s | FileCheck %s --implicit-check-not=mhlo

!M = tensor<2x3xf32>

func.func @main(%m: !M, %s: tensor<f32>, %i: tensor<1xsi32>, %token: !mhlo.token) -> !M {
  // CHECK: !stablehlo.token
  // CHECK-NEXT: stablehlo.broadcast_in_dim %arg1, dims = [] :
  %0 = "mhlo.broadcast_in_dim"(%s) {broadcast_dimensions = dense<> : tensor<0xi64>} : (tensor<f32>) -> !M
  // CHECK-NEXT: stablehlo.slice %arg0 [1:2, 1:3] :
  %1 = "mhlo.slice"(%m) {start_indices = dense<1> : tensor<2xi64>, limit_indices = dense<[2, 3]> : tensor<2xi64>,
                         strides = dense<1> : tensor<2xi64>} : (!M) -> tensor<1x2xf32>
  // CHECK-NEXT: stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [1], precision = [HIGHEST, DEFAULT] :
  %2 = "mhlo.dot_general"(%m, %0) {
    dot_dimension_numbers = #mhlo.dot<lhs_batching_dimensions = [], rhs_contracting_dimensions = [1],
                                      lhs_contracting_dimensions = [1]>,
    precision_config = [#mhlo<precision HIGHEST>, #mhlo<"precision DEFAULT">]} : (!M, !M) -> tensor<2x2xf32>
  // CHECK-NEXT: stablehlo.compare GE, %arg0, %0 :
  %3 = "mhlo.compare"(%m, %0) {comparison_direction = "GE"} : (!M, !M) -> tensor<2x3xi1>
  // CHECK-NEXT: dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>, slice_sizes = array<i64: 1, 3>
  %4 = "mhlo.gather"(%m, %i) {slice_sizes = dense<[1, 3]> : tensor<2xi64>, dimension_numbers = #mhlo.gather<
    start_index_map = [0], offset_dims = [0], collapsed_slice_dims = [0]>} : (!M, tensor<1xi32>) -> tensor<3xf32>
  // CHECK-NEXT: chlo.erf %arg0 : tensor<2x3xf32> -> tensor<2x3xf32>
  %5 = mhlo.erf %m : !M
  // CHECK-NEXT: chlo.top_k(%arg0, k = 1)
  %6:2 = mhlo.topk(%m, k = 1, largest = true) : !M -> (tensor<2x1xf32>, tensor<2x1xi32>)
  // CHECK-NEXT: applies stablehlo.add across dimensions = [1]
  %7 = mhlo.reduce(%m init: %s) applies mhlo.add across dimensions = [1] : (!M, tensor<f32>) -> tensor<2xf32>
  // CHECK-NEXT: stablehlo.convert %5 : tensor<2x3xf32>
  %8 = mhlo.copy %5 : !M
  // CHECK-NEXT: {{^ *}}return %8
  mhlo.return %8 : !M
}
