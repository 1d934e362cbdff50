// RUN: hloc opt --expand-progressions %s | FileCheck %s
// RUN: hloc run %s

// Frames of a signal: inside it, starting before it, and at uneven places.
// CHECK-NOT: dense<{{\[\[}}0], [2], [4]]>
// CHECK: dense<{{\[+}}0{{]?}}, {{\[?}}1{{]?}}, {{\[?}}4{{]+}}>
func.func @main() {
  %values = stablehlo.constant dense<[10, 11, 12, 13, 14, 15, 16, 17]> : tensor<8xi32>
  %signal = stablehlo.optimization_barrier %values : tensor<8xi32>
  %offsets = stablehlo.iota dim = 1 : tensor<3x4xi32>
  %zero = stablehlo.constant dense<0> : tensor<3x4xi32>
  %length = stablehlo.constant dense<8> : tensor<3x4xi32>

  %even = stablehlo.constant dense<[[0], [2], [4]]> : tensor<3x1xi32>
  %0 = stablehlo.broadcast_in_dim %even, dims = [0, 1] : (tensor<3x1xi32>) -> tensor<3x4xi32>
  %1 = stablehlo.add %0, %offsets : tensor<3x4xi32>
  %2 = "stablehlo.gather"(%signal, %1) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>} : (tensor<8xi32>, tensor<3x4xi32>) -> tensor<3x4xi32>
  check.expect_eq_const %2, dense<[[10, 11, 12, 13], [12, 13, 14, 15], [14, 15, 16, 17]]> : tensor<3x4xi32>

  %early = stablehlo.constant dense<[[-2], [2], [6]]> : tensor<3x1xi32>
  %3 = stablehlo.broadcast_in_dim %early, dims = [0, 1] : (tensor<3x1xi32>) -> tensor<3x4xi32>
  %4 = stablehlo.add %3, %offsets : tensor<3x4xi32>
  %negative = stablehlo.compare LT, %4, %zero : (tensor<3x4xi32>, tensor<3x4xi32>) -> tensor<3x4xi1>
  %wrapped = stablehlo.add %4, %length : tensor<3x4xi32>
  %5 = stablehlo.select %negative, %wrapped, %4 : tensor<3x4xi1>, tensor<3x4xi32>
  %6 = "stablehlo.gather"(%signal, %5) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2>, slice_sizes = array<i64: 1>} : (tensor<8xi32>, tensor<3x4xi32>) -> tensor<3x4xi32>
  check.expect_eq_const %6, dense<[[16, 17, 10, 11], [12, 13, 14, 15], [16, 17, 17, 17]]> : tensor<3x4xi32>

  %uneven = stablehlo.constant dense<[[0], [1], [4]]> : tensor<3x1xi32>
  %7 = stablehlo.broadcast_in_dim %uneven, dims = [0, 1] : (tensor<3x1xi32>) -> tensor<3x4xi32>
  %8 = stablehlo.add %7, %offsets : tensor<3x4xi32>
  check.expect_eq_const %8, dense<[[0, 1, 2, 3], [1, 2, 3, 4], [4, 5, 6, 7]]> : tensor<3x4xi32>
  return
}
