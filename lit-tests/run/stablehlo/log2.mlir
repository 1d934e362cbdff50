// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0e-20, 0.3, 1.0, 2.5, 1.0e+06, 0.0, -1.0, 0x7F800000]> : tensor<8xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<8xf32>
  %r0 = stablehlo.log2 %in0 : (tensor<8xf32>) -> tensor<8xf32>
  %want0 = stablehlo.constant dense<[-66.43856, -1.7369655, 0.0, 1.3219281, 19.931568, 0xFF800000, 0x7FC00000, 0x7F800000]> : tensor<8xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<8xf32>, tensor<8xf32>

  %x1 = stablehlo.constant dense<[1.0e-20, 0.3, 1.0, 2.5, 1000000.0, 0.0, -1.0, 0x7FF0000000000000]> : tensor<8xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<8xf64>
  %r1 = stablehlo.log2 %in1 : (tensor<8xf64>) -> tensor<8xf64>
  %want1 = stablehlo.constant dense<[-66.43856189774725, -1.7369655941662063, 0.0, 1.3219280948873624, 19.931568569324174, 0xFFF0000000000000, 0x7FF8000000000000, 0x7FF0000000000000]> : tensor<8xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<8xf64>, tensor<8xf64>

  %x2 = stablehlo.constant dense<[0.300048828125, 1.0, 2.5]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.log2 %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[-1.736328125, 0.0, 1.322265625]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.log2 %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.42899048, 1.7172254), (1.0028123, 4.442309), (1.5899545, -2.3861275)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
