// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<6xf32>
  %r0 = "chlo.erfc"(%in0) : (tensor<6xf32>) -> tensor<6xf32>
  %want0 = stablehlo.constant dense<[1.999593, 1.4041169, 1.0, 0.9988716, 0.25789902, 1.1466901e-24]> : tensor<6xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<6xf32>, tensor<6xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<6xf64>
  %r1 = "chlo.erfc"(%in1) : (tensor<6xf64>) -> tensor<6xf64>
  %want1 = stablehlo.constant dense<[1.999593047982555, 1.4041169094348223, 1.0, 0.9988716212090307, 0.2578990352923395, 1.1466900814815008e-24]> : tensor<6xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<6xf64>, tensor<6xf64>
  return
}
