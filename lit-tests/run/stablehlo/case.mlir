// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<0> : tensor<i32>
  %y0 = stablehlo.constant dense<4.0> : tensor<f32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<i32>, tensor<f32>
  %r0 = "stablehlo.case"(%in0#0) ({
    %t = stablehlo.negate %in0#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }, {
    %t = stablehlo.sqrt %in0#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }) : (tensor<i32>) -> tensor<f32>
  check.expect_eq_const %r0, dense<-4.0> : tensor<f32>

  // An index out of range takes the last branch.
  %x1 = stablehlo.constant dense<-3> : tensor<i32>
  %y1 = stablehlo.constant dense<4.0> : tensor<f32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<i32>, tensor<f32>
  %r1 = "stablehlo.case"(%in1#0) ({
    %t = stablehlo.negate %in1#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }, {
    %t = stablehlo.sqrt %in1#1 : tensor<f32>
    stablehlo.return %t : tensor<f32>
  }) : (tensor<i32>) -> tensor<f32>
  check.expect_eq_const %r1, dense<2.0> : tensor<f32>
  return
}
