// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %a = stablehlo.constant dense<[-8, -3, 0, 7]> : tensor<4xi4>
  %b = stablehlo.constant dense<[1, 2, -1, 1]> : tensor<4xi4>
  %c = stablehlo.constant dense<[-9.5, -1.9, 0x7FC00000, 300.0]> : tensor<4xf32>
  %x, %n, %f = stablehlo.optimization_barrier %a, %b, %c : tensor<4xi4>, tensor<4xi4>, tensor<4xf32>
  %sum = stablehlo.add %x, %n : tensor<4xi4>
  check.expect_eq_const %sum, dense<[-7, -1, -1, -8]> : tensor<4xi4>
  %logical = stablehlo.shift_right_logical %x, %n : tensor<4xi4>
  check.expect_eq_const %logical, dense<[4, 3, 0, 3]> : tensor<4xi4>
  %ones = stablehlo.popcnt %x : tensor<4xi4>
  check.expect_eq_const %ones, dense<[1, 3, 0, 3]> : tensor<4xi4>
  %zeros = stablehlo.count_leading_zeros %x : tensor<4xi4>
  check.expect_eq_const %zeros, dense<[0, 0, 4, 1]> : tensor<4xi4>
  %saturated = stablehlo.convert %f : (tensor<4xf32>) -> tensor<4xi4>
  check.expect_eq_const %saturated, dense<[-8, -1, 0, 7]> : tensor<4xi4>

  %unsigned = stablehlo.bitcast_convert %x : (tensor<4xi4>) -> tensor<4xui4>
  %amounts = stablehlo.convert %n : (tensor<4xi4>) -> tensor<4xui4>
  %arithmetic = stablehlo.shift_right_arithmetic %unsigned, %amounts : tensor<4xui4>
  check.expect_eq_const %arithmetic, dense<[12, 15, 0, 3]> : tensor<4xui4>
  %packed = stablehlo.bitcast_convert %x : (tensor<4xi4>) -> tensor<ui16>
  check.expect_eq_const %packed, dense<0x70D8> : tensor<ui16>
  %floats = stablehlo.bitcast_convert %packed : (tensor<ui16>) -> tensor<4xf4E2M1FN>
  check.expect_eq_const %floats, dense<[-0.0, -3.0, 0.0, 6.0]> : tensor<4xf4E2M1FN>
  return
}
