// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[0, 37]> : tensor<2xui8>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xui8>
  %r0 = stablehlo.not %in0 : (tensor<2xui8>) -> tensor<2xui8>
  check.expect_eq_const %r0, dense<[255, 218]> : tensor<2xui8>

  %x1 = stablehlo.constant dense<[false, true]> : tensor<2xi1>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xi1>
  %r1 = stablehlo.not %in1 : (tensor<2xi1>) -> tensor<2xi1>
  check.expect_eq_const %r1, dense<[true, false]> : tensor<2xi1>
  return
}
