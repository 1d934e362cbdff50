// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[0.0, 1.0, 2.0, 5.0]> : tensor<4xf64>
  %y0 = stablehlo.constant dense<[3.0, 0.5, 2.0, 10.0]> : tensor<4xf64>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xf64>, tensor<4xf64>
  %r0 = "chlo.polygamma"(%in0#0, %in0#1) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %want0 = stablehlo.constant dense<[0.9227843350984671, 4.93480220054468, -0.4041138063191886, 0.0003059451621172682]> : tensor<4xf64>
  check.expect_close %r0, %want0, max_ulp_difference = 8 : tensor<4xf64>, tensor<4xf64>
  return
}
