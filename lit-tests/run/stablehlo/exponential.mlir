// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 0xFF800000, 200.0]> : tensor<8xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<8xf32>
  %r0 = stablehlo.exponential %in0 : (tensor<8xf32>) -> tensor<8xf32>
  %want0 = stablehlo.constant dense<[0.082085, 0.6872893, 1.0, 1.0010005, 2.2255409, 1408.1049, 0.0, 0x7F800000]> : tensor<8xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<8xf32>, tensor<8xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 0xFFF0000000000000, 200.0]> : tensor<8xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<8xf64>
  %r1 = stablehlo.exponential %in1 : (tensor<8xf64>) -> tensor<8xf64>
  %want1 = stablehlo.constant dense<[0.0820849986238988, 0.6872892787909722, 1.0, 1.0010005001667084, 2.225540928492468, 1408.1048482046956, 0.0, 7.225973768125749e+86]> : tensor<8xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<8xf64>, tensor<8xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.exponential %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[0.6875, 1.0, 1.0009765625]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.exponential %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.5198787, 1.5646111), (0.13427936, 0.01687289), (-0.77100694, -0.10990437)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
