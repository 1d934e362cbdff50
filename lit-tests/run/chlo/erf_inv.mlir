// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.erf_inv"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[0xFF800000, -0.59511614, 8.862269e-11, 2.3267562, 0x7FC00000]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.erf_inv"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[0xFFF0000000000000, -0.5951160814499948, 8.862269254527581e-11, 2.326753765513524, 0x7FF8000000000000]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 8 : tensor<5xf64>, tensor<5xf64>
  return
}
