// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 1.0, -1.0, 0.0, 0x7F800000]> : tensor<5xf32>
  %y0 = stablehlo.constant dense<[2.0, -2.0, 0.0, -1.0, 0x7F800000]> : tensor<5xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<5xf32>, tensor<5xf32>
  %r0 = stablehlo.atan2 %in0#0, %in0#1 : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[0.4636476, 2.6779451, -1.5707964, 3.1415927, 0.7853982]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[0.3, -4.0]> : tensor<2xf64>
  %y1 = stablehlo.constant dense<[-0.7, 1.0e-09]> : tensor<2xf64>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xf64>, tensor<2xf64>
  %r1 = stablehlo.atan2 %in1#0, %in1#1 : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  %want1 = stablehlo.constant dense<[2.7367008673047097, -1.5707963265448965]> : tensor<2xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<2xf64>, tensor<2xf64>
  return
}
