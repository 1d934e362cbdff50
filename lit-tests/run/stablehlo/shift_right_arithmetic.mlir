// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // A shift by the width or more moves every bit out.
  %x0 = stablehlo.constant dense<[-100, 5, 5, -1]> : tensor<4xi8>
  %y0 = stablehlo.constant dense<[2, 1, 8, -1]> : tensor<4xi8>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xi8>, tensor<4xi8>
  %r0 = stablehlo.shift_right_arithmetic %in0#0, %in0#1 : tensor<4xi8>
  check.expect_eq_const %r0, dense<[-25, 2, 0, -1]> : tensor<4xi8>
  return
}
