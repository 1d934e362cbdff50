// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[7.5, -7.5, 1.0]> : tensor<3xf32>
  %y0 = stablehlo.constant dense<[2.0, 2.0, 0.0]> : tensor<3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3xf32>, tensor<3xf32>
  %r0 = stablehlo.remainder %in0#0, %in0#1 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  check.expect_eq_const %r0, dense<[1.5, -1.5, 0x7FC00000]> : tensor<3xf32>

  %x1 = stablehlo.constant dense<[7, -7, 7]> : tensor<3xi32>
  %y1 = stablehlo.constant dense<[3, 3, -3]> : tensor<3xi32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<3xi32>, tensor<3xi32>
  %r1 = stablehlo.remainder %in1#0, %in1#1 : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  check.expect_eq_const %r1, dense<[1, -1, 1]> : tensor<3xi32>
  return
}
