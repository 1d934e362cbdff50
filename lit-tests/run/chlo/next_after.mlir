// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, -1.0, 0.0, 3.4028235e+38, 2.0, 0x7FC00000]> : tensor<6xf32>
  %y0 = stablehlo.constant dense<[2.0, 0.0, -1.0, 0x7F800000, 2.0, 1.0]> : tensor<6xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<6xf32>, tensor<6xf32>
  %r0 = "chlo.next_after"(%in0#0, %in0#1) : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  check.expect_eq_const %r0, dense<[1.0000001, -0.99999994, -1.0e-45, 0x7F800000, 2.0, 0x7FC00000]> : tensor<6xf32>
  return
}
