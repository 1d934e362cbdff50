// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.5, 0.49999997, 1.5, 2.5, 0x7F800000, 1.6777215e+07]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.floor %in0 : (tensor<7xf32>) -> tensor<7xf32>
  check.expect_eq_const %r0, dense<[-3.0, -1.0, 0.0, 1.0, 2.0, 0x7F800000, 1.6777215e+07]> : tensor<7xf32>
  return
}
