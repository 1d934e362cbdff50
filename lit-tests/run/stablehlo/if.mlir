// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<true> : tensor<i1>
  %y0 = stablehlo.constant dense<4.0> : tensor<f32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<i1>, tensor<f32>
  %r0 = "stablehlo.if"(%in0#0) ({
    %t = stablehlo.negate %in0#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }, {
    %t = stablehlo.sqrt %in0#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  check.expect_eq_const %r0, dense<-4.0> : tensor<f32>

  %x1 = stablehlo.constant dense<false> : tensor<i1>
  %y1 = stablehlo.constant dense<4.0> : tensor<f32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<i1>, tensor<f32>
  %r1 = "stablehlo.if"(%in1#0) ({
    %t = stablehlo.negate %in1#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }, {
    %t = stablehlo.sqrt %in1#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  check.expect_eq_const %r1, dense<2.0> : tensor<f32>
  return
}
