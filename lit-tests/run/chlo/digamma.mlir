// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-0.3, 1.0e-09, 1.0, 3.25, 50.0]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.digamma"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[2.1133096, -1.0e+09, -0.5772157, 1.0169909, 3.9019897]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-0.3, 1.0e-09, 1.0, 3.25, 50.0]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.digamma"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[2.1133097796353972, -1000000000.5772156, -0.5772156649015329, 1.016990911068179, 3.9019896734278925]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<5xf64>, tensor<5xf64>
  return
}
