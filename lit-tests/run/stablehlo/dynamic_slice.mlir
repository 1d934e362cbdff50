// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // Starts are clamped.
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<-5> : tensor<i32>
  %z0 = stablehlo.constant dense<7> : tensor<i32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<3x4xi32>, tensor<i32>, tensor<i32>
  %r0 = stablehlo.dynamic_slice %in0#0, %in0#1, %in0#2, sizes = [2, 2] : (tensor<3x4xi32>, tensor<i32>, tensor<i32>) -> tensor<2x2xi32>
  check.expect_eq_const %r0, dense<[[2, 3], [6, 7]]> : tensor<2x2xi32>
  return
}
