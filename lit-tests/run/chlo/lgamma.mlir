// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.5, 0.0, 1.0e-09, 1.0, 1.25, 2.0, 6.5, 10000.0]> : tensor<8xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<8xf32>
  %r0 = "chlo.lgamma"(%in0) : (tensor<8xf32>) -> tensor<8xf32>
  %want0 = stablehlo.constant dense<[0.86004704, 0x7F800000, 20.723267, 0.0, -0.09827184, 0.0, 5.662562, 82099.72]> : tensor<8xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<8xf32>, tensor<8xf32>

  %x1 = stablehlo.constant dense<[-1.5, 0.0, 1.0e-09, 1.0, 1.25, 2.0, 6.5, 10000.0]> : tensor<8xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<8xf64>
  %r1 = "chlo.lgamma"(%in1) : (tensor<8xf64>) -> tensor<8xf64>
  %want1 = stablehlo.constant dense<[0.860047015376481, 0x7FF0000000000000, 20.723265836369194, 0.0, -0.09827183642181311, 0.0, 5.662562059857141, 82099.71749644238]> : tensor<8xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<8xf64>, tensor<8xf64>
  return
}
