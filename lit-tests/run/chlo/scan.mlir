// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<[0.0, 100.0]> : tensor<2xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x3xf32>, tensor<2xf32>
  %r0:2 = chlo.scan(%in0#0) inits(%in0#1) dimension=1 attributes {is_reverse = true} {
  ^bb0(%column: tensor<2xf32>, %sum: tensor<2xf32>):
    %next = stablehlo.add %column, %sum : tensor<2xf32>
    stablehlo.return %sum, %next : tensor<2xf32>, tensor<2xf32>
  } : (tensor<2x3xf32>, tensor<2xf32>) -> (tensor<2x3xf32>, tensor<2xf32>)
  check.expect_eq_const %r0#0, dense<[[1.0, 3.0, 0.0], [94.5, 94.0, 100.0]]> : tensor<2x3xf32>
  check.expect_eq_const %r0#1, dense<[2.0, 98.5]> : tensor<2xf32>
  return
}
