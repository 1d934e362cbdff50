// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[0, 11, -1]> : tensor<3xi64>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xi64>
  %r0 = stablehlo.count_leading_zeros %in0 : tensor<3xi64>
  check.expect_eq_const %r0, dense<[64, 60, 0]> : tensor<3xi64>
  return
}
