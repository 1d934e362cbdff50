// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0e-20, 0.3, 1.0, 2.5, 1.0e+06, 0.0, -1.0, 0x7F800000]> : tensor<8xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<8xf32>
  %r0 = stablehlo.cbrt %in0 : (tensor<8xf32>) -> tensor<8xf32>
  %want0 = stablehlo.constant dense<[2.1544346e-07, 0.66943294, 1.0, 1.3572088, 100.0, 0.0, -1.0, 0x7F800000]> : tensor<8xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<8xf32>, tensor<8xf32>

  %x1 = stablehlo.constant dense<[1.0e-20, 0.3, 1.0, 2.5, 1000000.0, 0.0, -1.0, 0x7FF0000000000000]> : tensor<8xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<8xf64>
  %r1 = stablehlo.cbrt %in1 : (tensor<8xf64>) -> tensor<8xf64>
  %want1 = stablehlo.constant dense<[2.1544346900318838e-07, 0.6694329500821694, 1.0, 1.3572088082974532, 100.0, 0.0, -1.0, 0x7FF0000000000000]> : tensor<8xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<8xf64>, tensor<8xf64>

  %x2 = stablehlo.constant dense<[0.300048828125, 1.0, 2.5]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.cbrt %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[0.66943359375, 1.0, 1.357421875]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.cbrt %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(1.0184187, 0.4267003), (0.65294886, 1.0784818), (1.2299805, -0.75633043)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
