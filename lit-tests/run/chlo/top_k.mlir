// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, 7.0, 7.0, 3.0]]> : tensor<1x4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<1x4xf32>
  %r0:2 = chlo.top_k(%in0, k = 2) : tensor<1x4xf32> -> (tensor<1x2xf32>, tensor<1x2xi32>)
  check.expect_eq_const %r0#0, dense<[[7.0, 7.0]]> : tensor<1x2xf32>
  check.expect_eq_const %r0#1, dense<[[1, 2]]> : tensor<1x2xi32>
  return
}
