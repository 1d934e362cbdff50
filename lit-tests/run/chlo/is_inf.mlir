// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = "chlo.is_inf"(%in0) : (tensor<4xf32>) -> tensor<4xi1>
  check.expect_eq_const %r0, dense<[false, true, true, false]> : tensor<4xi1>
  return
}
