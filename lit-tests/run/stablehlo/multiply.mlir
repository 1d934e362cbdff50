// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.5, 0.0]> : tensor<2xf32>
  %y0 = stablehlo.constant dense<[-3.0, 0x7F800000]> : tensor<2xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xf32>, tensor<2xf32>
  %r0 = stablehlo.multiply %in0#0, %in0#1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[-4.5, 0x7FC00000]> : tensor<2xf32>

  %x1 = stablehlo.constant dense<[65536, -3]> : tensor<2xi32>
  %y1 = stablehlo.constant dense<[65537, 4]> : tensor<2xi32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2xi32>, tensor<2xi32>
  %r1 = stablehlo.multiply %in1#0, %in1#1 : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %r1, dense<[65536, -12]> : tensor<2xi32>

  %x2 = stablehlo.constant dense<[true, true, false]> : tensor<3xi1>
  %y2 = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<3xi1>, tensor<3xi1>
  %r2 = stablehlo.multiply %in2#0, %in2#1 : (tensor<3xi1>, tensor<3xi1>) -> tensor<3xi1>
  check.expect_eq_const %r2, dense<[true, false, false]> : tensor<3xi1>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f64>>
  %y3 = stablehlo.constant dense<[(-0.25, -3.0), (-2.0, 0.125), (0.5, 1.25)]> : tensor<3xcomplex<f64>>
  %in3:2 = stablehlo.optimization_barrier %x3, %y3 : tensor<3xcomplex<f64>>, tensor<3xcomplex<f64>>
  %r3 = stablehlo.multiply %in3#0, %in3#1 : (tensor<3xcomplex<f64>>, tensor<3xcomplex<f64>>) -> tensor<3xcomplex<f64>>
  check.expect_eq_const %r3, dense<[(3.625, -1.8125), (3.984375, -0.5), (3.625, -1.8125)]> : tensor<3xcomplex<f64>>

  %x4 = stablehlo.constant dense<[300.0, 0.0999755859375]> : tensor<2xf16>
  %y4 = stablehlo.constant dense<[300.0, 3.0]> : tensor<2xf16>
  %in4:2 = stablehlo.optimization_barrier %x4, %y4 : tensor<2xf16>, tensor<2xf16>
  %r4 = stablehlo.multiply %in4#0, %in4#1 : (tensor<2xf16>, tensor<2xf16>) -> tensor<2xf16>
  check.expect_eq_const %r4, dense<[0x7C00, 0.2998046875]> : tensor<2xf16>
  return
}
