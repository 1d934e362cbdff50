// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = stablehlo.is_finite %in0 : (tensor<4xf32>) -> tensor<4xi1>
  check.expect_eq_const %r0, dense<[true, false, false, false]> : tensor<4xi1>

  %x1 = stablehlo.constant dense<[65504.0, 0x7C00]> : tensor<2xf16>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xf16>
  %r1 = stablehlo.is_finite %in1 : (tensor<2xf16>) -> tensor<2xi1>
  check.expect_eq_const %r1, dense<[true, false]> : tensor<2xi1>
  return
}
