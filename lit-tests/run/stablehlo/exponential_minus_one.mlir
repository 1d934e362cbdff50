// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<6xf32>
  %r0 = stablehlo.exponential_minus_one %in0 : (tensor<6xf32>) -> tensor<6xf32>
  %want0 = stablehlo.constant dense<[-0.917915, -0.31271073, 0.0, 0.0010005002, 1.225541, 1407.1049]> : tensor<6xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<6xf32>, tensor<6xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<6xf64>
  %r1 = stablehlo.exponential_minus_one %in1 : (tensor<6xf64>) -> tensor<6xf64>
  %want1 = stablehlo.constant dense<[-0.9179150013761013, -0.31271072120902776, 0.0, 0.0010005001667083417, 1.2255409284924677, 1407.1048482046956]> : tensor<6xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<6xf64>, tensor<6xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.exponential_minus_one %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[-0.312744140625, 0.0, 0.0010013580322265625]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.exponential_minus_one %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(-0.4801213, 1.5646111), (-0.8657206, 0.01687289), (-1.771007, -0.10990437)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
