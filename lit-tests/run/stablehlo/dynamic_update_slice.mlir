// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<[[-1, -2]]> : tensor<1x2xi32>
  %z0 = stablehlo.constant dense<9> : tensor<i32>
  %u0 = stablehlo.constant dense<1> : tensor<i32>
  %in0:4 = stablehlo.optimization_barrier %x0, %y0, %z0, %u0 : tensor<3x4xi32>, tensor<1x2xi32>, tensor<i32>, tensor<i32>
  %r0 = stablehlo.dynamic_update_slice %in0#0, %in0#1, %in0#2, %in0#3 : (tensor<3x4xi32>, tensor<1x2xi32>, tensor<i32>, tensor<i32>) -> tensor<3x4xi32>
  check.expect_eq_const %r0, dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, -1, -2, 11]]> : tensor<3x4xi32>
  return
}
