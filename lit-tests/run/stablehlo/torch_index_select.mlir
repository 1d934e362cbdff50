// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<[[3, 0], [1, 1], [0, 2]]> : tensor<3x2xi32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x4xi32>, tensor<3x2xi32>
  %r0 = "stablehlo.torch_index_select"(%in0#0, %in0#1) {dim = 1 : i64, batch_dims = 1 : i64} : (tensor<3x4xi32>, tensor<3x2xi32>) -> tensor<3x2xi32>
  check.expect_eq_const %r0, dense<[[3, 0], [5, 5], [8, 10]]> : tensor<3x2xi32>

  %x1 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y1 = stablehlo.constant dense<[2, 0]> : tensor<2xi32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<3x4xi32>, tensor<2xi32>
  %r1 = "stablehlo.torch_index_select"(%in1#0, %in1#1) {dim = 0 : i64, batch_dims = 0 : i64} : (tensor<3x4xi32>, tensor<2xi32>) -> tensor<2x4xi32>
  check.expect_eq_const %r1, dense<[[8, 9, 10, 11], [0, 1, 2, 3]]> : tensor<2x4xi32>
  return
}
