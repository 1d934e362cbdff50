// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<-1.0> : tensor<f32>
  %y0 = stablehlo.constant dense<[-3.0, 0.5, 9.0, 0x7FC00000]> : tensor<4xf32>
  %z0 = stablehlo.constant dense<2.0> : tensor<f32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<f32>, tensor<4xf32>, tensor<f32>
  %r0 = stablehlo.clamp %in0#0, %in0#1, %in0#2 : (tensor<f32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  check.expect_eq_const %r0, dense<[-1.0, 0.5, 2.0, 0x7FC00000]> : tensor<4xf32>

  %x1 = stablehlo.constant dense<[0, 5]> : tensor<2xi32>
  %y1 = stablehlo.constant dense<[3, 3]> : tensor<2xi32>
  %z1 = stablehlo.constant dense<[2, 9]> : tensor<2xi32>
  %in1:3 = stablehlo.optimization_barrier %x1, %y1, %z1 : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
  %r1 = stablehlo.clamp %in1#0, %in1#1, %in1#2 : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %r1, dense<[2, 5]> : tensor<2xi32>
  return
}
