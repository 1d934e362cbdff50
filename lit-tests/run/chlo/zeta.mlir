// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[2.0, 3.5, 1.0, 0.5]> : tensor<4xf64>
  %y0 = stablehlo.constant dense<[1.0, 0.25, 2.0, 2.0]> : tensor<4xf64>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xf64>, tensor<4xf64>
  %r0 = "chlo.zeta"(%in0#0, %in0#1) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %want0 = stablehlo.constant dense<[1.6449340668482266, 128.54695896428433, 0x7FF0000000000000, 0x7FF8000000000000]> : tensor<4xf64>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<4xf64>, tensor<4xf64>
  return
}
