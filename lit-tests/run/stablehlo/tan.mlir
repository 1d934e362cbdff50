// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<6xf32>
  %r0 = stablehlo.tan %in0 : (tensor<6xf32>) -> tensor<6xf32>
  %want0 = stablehlo.constant dense<[0.7470223, -0.39362657, 0.0, 0.0010000004, 1.0296385, 1.4492795]> : tensor<6xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<6xf32>, tensor<6xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<6xf64>
  %r1 = stablehlo.tan %in1 : (tensor<6xf64>) -> tensor<6xf64>
  %want1 = stablehlo.constant dense<[0.7470222972386603, -0.39362657592563277, 0.0, 0.0010000003333334668, 1.0296385570503641, 1.4492795301268253]> : tensor<6xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<6xf64>, tensor<6xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.tan %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[-0.3935546875, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.tan %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.12610857, 0.9067248), (2.0033448, 0.6686944), (-0.002366444, -0.995656)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
