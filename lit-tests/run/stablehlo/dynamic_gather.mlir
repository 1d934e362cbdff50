// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<[[2, 1], [0, 3], [7, -1]]> : tensor<3x2xi32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x4xi32>, tensor<3x2xi32>
  %sizes0 = stablehlo.constant dense<[1, 2]> : tensor<2xi64>
  %r0 = "stablehlo.dynamic_gather"(%in0#0, %in0#1, %sizes0) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0, 1], index_vector_dim = 1>
  } : (tensor<3x4xi32>, tensor<3x2xi32>, tensor<2xi64>) -> tensor<3x2xi32>
  check.expect_eq_const %r0, dense<[[9, 10], [2, 3], [8, 9]]> : tensor<3x2xi32>
  return
}
