// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %y0 = stablehlo.constant dense<[1, 1]> : tensor<2xi64>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3x4xi32>, tensor<2xi64>
  %span0 = stablehlo.constant dense<[2, 3]> : tensor<2xi64>
  %strides0 = stablehlo.constant dense<[1, 2]> : tensor<2xi64>
  %limit = stablehlo.add %in0#1, %span0 : tensor<2xi64>
  %r0 = stablehlo.real_dynamic_slice %in0#0, %in0#1, %limit, %strides0 : (tensor<3x4xi32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<2x2xi32>
  check.expect_eq_const %r0, dense<[[5, 7], [9, 11]]> : tensor<2x2xi32>
  return
}
