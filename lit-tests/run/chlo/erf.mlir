// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<6xf32>
  %r0 = "chlo.erf"(%in0) : (tensor<6xf32>) -> tensor<6xf32>
  %want0 = stablehlo.constant dense<[-0.999593, -0.4041169, 0.0, 0.0011283788, 0.74210095, 1.0]> : tensor<6xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<6xf32>, tensor<6xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<6xf64>
  %r1 = "chlo.erf"(%in1) : (tensor<6xf64>) -> tensor<6xf64>
  %want1 = stablehlo.constant dense<[-0.999593047982555, -0.40411690943482226, 0.0, 0.0011283787909692363, 0.7421009647076605, 1.0]> : tensor<6xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<6xf64>, tensor<6xf64>
  return
}
