// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.125, 1.375, -1.4, 230.0, 250.0, 0.01, 0x7FC00000]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.reduce_precision %in0, format = e4m2 : tensor<7xf32>
  check.expect_eq_const %r0, dense<[1.0, 1.5, -1.5, 224.0, 0x7F800000, 0.0, 0x7FC00000]> : tensor<7xf32>
  return
}
