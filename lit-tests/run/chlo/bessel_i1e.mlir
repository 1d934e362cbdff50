// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-30.0, -2.0, 0.0, 1.0e-05, 12.0]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.bessel_i1e"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[-0.07191633, -0.21526928, 0.0, 4.99995e-06, 0.1114643]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-30.0, -2.0, 0.0, 1.0e-05, 12.0]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.bessel_i1e"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[-0.07191633059864755, -0.2152692892489377, 0.0, 4.999950000312498e-06, 0.111464299290181]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<5xf64>, tensor<5xf64>
  return
}
