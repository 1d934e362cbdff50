// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, -60.0]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.logistic %in0 : (tensor<7xf32>) -> tensor<7xf32>
  %want0 = stablehlo.constant dense<[0.07585818, 0.4073334, 0.5, 0.50025, 0.6899745, 0.99929035, 8.756511e-27]> : tensor<7xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<7xf32>, tensor<7xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, -60.0]> : tensor<7xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<7xf64>
  %r1 = stablehlo.logistic %in1 : (tensor<7xf64>) -> tensor<7xf64>
  %want1 = stablehlo.constant dense<[0.07585818002124355, 0.40733340004593027, 0.5, 0.5002499999791666, 0.6899744811276125, 0.9992903296008995, 8.75651076269652e-27]> : tensor<7xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<7xf64>, tensor<7xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.logistic %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[0.4072265625, 0.5, 0.50048828125]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.logistic %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.6805662, 0.32883528), (0.118578, 0.013111529), (-2.5493557, -1.7035002)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
