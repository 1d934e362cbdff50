// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 2.0, 0x7FC00000, -0.0]> : tensor<4xf32>
  %y0 = stablehlo.constant dense<[2.0, 2.0, 1.0, 0.0]> : tensor<4xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xf32>, tensor<4xf32>
  %r0 = stablehlo.compare LT, %in0#0, %in0#1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  check.expect_eq_const %r0, dense<[true, false, false, false]> : tensor<4xi1>

  %x1 = stablehlo.constant dense<[1.0, 2.0, 0x7FC00000, -0.0]> : tensor<4xf32>
  %y1 = stablehlo.constant dense<[2.0, 2.0, 1.0, 0.0]> : tensor<4xf32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<4xf32>, tensor<4xf32>
  %r1 = stablehlo.compare GE, %in1#0, %in1#1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  check.expect_eq_const %r1, dense<[false, true, false, true]> : tensor<4xi1>

  %x2 = stablehlo.constant dense<[1.0, 2.0, 0x7FC00000, -0.0]> : tensor<4xf32>
  %y2 = stablehlo.constant dense<[2.0, 2.0, 1.0, 0.0]> : tensor<4xf32>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<4xf32>, tensor<4xf32>
  %r2 = stablehlo.compare NE, %in2#0, %in2#1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  check.expect_eq_const %r2, dense<[true, false, true, false]> : tensor<4xi1>

  %x3 = stablehlo.constant dense<[-0.0, 0x7F800000, 0x7FC00000]> : tensor<3xf32>
  %y3 = stablehlo.constant dense<[0.0, 0x7FC00000, 1.0]> : tensor<3xf32>
  %in3:2 = stablehlo.optimization_barrier %x3, %y3 : tensor<3xf32>, tensor<3xf32>
  %r3 = stablehlo.compare LT, %in3#0, %in3#1, TOTALORDER : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
  check.expect_eq_const %r3, dense<[true, true, false]> : tensor<3xi1>

  %x4 = stablehlo.constant dense<[200, 1]> : tensor<2xui8>
  %y4 = stablehlo.constant dense<[100, 2]> : tensor<2xui8>
  %in4:2 = stablehlo.optimization_barrier %x4, %y4 : tensor<2xui8>, tensor<2xui8>
  %r4 = stablehlo.compare GT, %in4#0, %in4#1, UNSIGNED : (tensor<2xui8>, tensor<2xui8>) -> tensor<2xi1>
  check.expect_eq_const %r4, dense<[true, false]> : tensor<2xi1>

  %x5 = stablehlo.constant dense<[(1.0, 2.0), (1.0, 2.0)]> : tensor<2xcomplex<f32>>
  %y5 = stablehlo.constant dense<[(1.0, 2.0), (1.0, -2.0)]> : tensor<2xcomplex<f32>>
  %in5:2 = stablehlo.optimization_barrier %x5, %y5 : tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>
  %r5 = stablehlo.compare EQ, %in5#0, %in5#1 : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> tensor<2xi1>
  check.expect_eq_const %r5, dense<[true, false]> : tensor<2xi1>
  return
}
