// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 0x7F800000]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.tanh %in0 : (tensor<7xf32>) -> tensor<7xf32>
  %want0 = stablehlo.constant dense<[-0.9866143, -0.3583574, 0.0, 0.0009999997, 0.66403675, 0.999999, 1.0]> : tensor<7xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<7xf32>, tensor<7xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 0x7FF0000000000000]> : tensor<7xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<7xf64>
  %r1 = stablehlo.tanh %in1 : (tensor<7xf64>) -> tensor<7xf64>
  %want1 = stablehlo.constant dense<[-0.9866142981514303, -0.35835739835078595, 0.0, 0.0009999996666668, 0.664036770267849, 0.9999989913051837, 1.0]> : tensor<7xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<7xf64>, tensor<7xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.tanh %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[-0.3583984375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.tanh %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(1.5839635, 0.8066347), (-0.9650874, 0.008749255), (-0.24959107, 0.13383274)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
