// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xf32>
  %r0 = func.call @twice(%in0) : (tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[2.0, 4.0]> : tensor<2xf32>
  return
}

func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
