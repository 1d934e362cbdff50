// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[0, 11, -1]> : tensor<3xi32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xi32>
  %r0 = stablehlo.popcnt %in0 : tensor<3xi32>
  check.expect_eq_const %r0, dense<[0, 3, 32]> : tensor<3xi32>
  return
}
