// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, -1.0, 0.0, 7.0]> : tensor<4xf32>
  %y0 = stablehlo.constant dense<[0.0, 0.0, 0.0, 3.0]> : tensor<4xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xf32>, tensor<4xf32>
  %r0 = stablehlo.divide %in0#0, %in0#1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %want0 = stablehlo.constant dense<[0x7F800000, 0xFF800000, 0x7FC00000, 2.3333333]> : tensor<4xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<4xf32>, tensor<4xf32>

  %x1 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0), (1.0e+30, 1.0e+30)]> : tensor<4xcomplex<f32>>
  %y1 = stablehlo.constant dense<[(-0.25, -3.0), (-2.0, 0.125), (0.5, 1.25), (2.0e+30, 1.0e+30)]> : tensor<4xcomplex<f32>>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>
  %r1 = stablehlo.divide %in1#0, %in1#1 : (tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  %want1 = stablehlo.constant dense<[(-0.4275862, 0.13103448), (1.0, -0.0), (-2.137931, -0.6551724), (0.6, 0.2)]> : tensor<4xcomplex<f32>>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>

  // As in XLA, division by zero gives all ones, and overflow wraps.
  %x2 = stablehlo.constant dense<[7, -7, 5, -2147483648]> : tensor<4xi32>
  %y2 = stablehlo.constant dense<[2, 2, 0, -1]> : tensor<4xi32>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<4xi32>, tensor<4xi32>
  %r2 = stablehlo.divide %in2#0, %in2#1 : tensor<4xi32>
  check.expect_eq_const %r2, dense<[3, -3, -1, -2147483648]> : tensor<4xi32>
  return
}
