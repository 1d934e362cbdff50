// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[12, -1]> : tensor<2xi32>
  %y0 = stablehlo.constant dense<[10, 77]> : tensor<2xi32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xi32>, tensor<2xi32>
  %r0 = stablehlo.and %in0#0, %in0#1 : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %r0, dense<[8, 77]> : tensor<2xi32>

  %x1 = stablehlo.constant dense<[false, false, true, true]> : tensor<4xi1>
  %y1 = stablehlo.constant dense<[false, true, false, true]> : tensor<4xi1>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<4xi1>, tensor<4xi1>
  %r1 = stablehlo.and %in1#0, %in1#1 : (tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1>
  check.expect_eq_const %r1, dense<[false, false, false, true]> : tensor<4xi1>
  return
}
