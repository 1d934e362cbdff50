// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.5, 0x7F800000, 1.0e+08]> : tensor<3xf32>
  %y0 = stablehlo.constant dense<[2.25, 0xFF800000, 1.0]> : tensor<3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<3xf32>, tensor<3xf32>
  %r0 = stablehlo.add %in0#0, %in0#1 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  check.expect_eq_const %r0, dense<[3.75, 0x7FC00000, 1.0e+08]> : tensor<3xf32>

  %x1 = stablehlo.constant dense<[127, -3]> : tensor<2xi8>
  %y1 = stablehlo.constant dense<[1, -4]> : tensor<2xi8>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xi8>, tensor<2xi8>
  %r1 = stablehlo.add %in1#0, %in1#1 : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
  check.expect_eq_const %r1, dense<[-128, -7]> : tensor<2xi8>

  %x2 = stablehlo.constant dense<[true, true, false]> : tensor<3xi1>
  %y2 = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<3xi1>, tensor<3xi1>
  %r2 = stablehlo.add %in2#0, %in2#1 : (tensor<3xi1>, tensor<3xi1>) -> tensor<3xi1>
  check.expect_eq_const %r2, dense<[true, true, false]> : tensor<3xi1>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %y3 = stablehlo.constant dense<[(-0.25, -3.0), (-2.0, 0.125), (0.5, 1.25)]> : tensor<3xcomplex<f32>>
  %in3:2 = stablehlo.optimization_barrier %x3, %y3 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  %r3 = stablehlo.add %in3#0, %in3#1 : (tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %r3, dense<[(0.25, -1.75), (-4.0, 0.25), (0.25, -1.75)]> : tensor<3xcomplex<f32>>

  %x4 = stablehlo.constant dense<[256.0, 1.0]> : tensor<2xbf16>
  %y4 = stablehlo.constant dense<[1.0, 0.5]> : tensor<2xbf16>
  %in4:2 = stablehlo.optimization_barrier %x4, %y4 : tensor<2xbf16>, tensor<2xbf16>
  %r4 = stablehlo.add %in4#0, %in4#1 : (tensor<2xbf16>, tensor<2xbf16>) -> tensor<2xbf16>
  check.expect_eq_const %r4, dense<[256.0, 1.5]> : tensor<2xbf16>
  return
}
