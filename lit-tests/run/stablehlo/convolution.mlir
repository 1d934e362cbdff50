// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[[1.0, 10.0], [2.0, 20.0], [3.0, 30.0], [4.0, 40.0]]]> : tensor<1x4x2xf32>
  %y0 = stablehlo.constant dense<[[[1.0, 2.0]], [[-1.0, 3.0]]]> : tensor<2x1x2xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<1x4x2xf32>, tensor<2x1x2xf32>
  %r0 = stablehlo.convolution(%in0#0, %in0#1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x4x2xf32>, tensor<2x1x2xf32>) -> tensor<1x3x2xf32>
  check.expect_eq_const %r0, dense<[[[-1.0, 30.0], [-1.0, 130.0], [4.0, 80.0]]]> : tensor<1x3x2xf32>
  return
}
